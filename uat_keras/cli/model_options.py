"""The flags of `fit` that describe the model and the noise."""

import functools
import re
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Callable
from typing import Any

from . import outputs

OPTION_NAMES = (
    "harmonics",
    "periods",
    "period_range",
    "decay",
    "chirp",
    "shift",
    "likelihood",
    "autocorrelation",
    "absolute_sigma",
    "outliers",
    "constant",
    "x_range",
)
ASSIGNMENT_OPTIONS = "fixed", "bounds", "initial"


def add_arguments(parser: ArgumentParser) -> None:
    from ..fitting.components import TYPES_BY_OPTION
    from ..optimization.likelihoods import VARIANCE_POWERS

    add = parser.add_argument_group("the model (by default, chosen from the data)").add_argument
    for name, component_type in TYPES_BY_OPTION.items():
        add(f"--{name}", type=int, metavar="N", help=component_type.OPTIONS[name])
    add("--harmonics", type=int, metavar="N", help="highest multiple of each fundamental")
    add("--decay", action=BooleanOptionalAction, help="whether the waves fade or grow")
    add("--chirp", action=BooleanOptionalAction, help="whether their periods drift")
    add("--periods", type=float, nargs="+", metavar="P", help="known periods (for dates, in days)")
    add("--period-range", type=float, nargs=2, metavar=("LOW", "HIGH"), help="where to search")
    add("--shift", type=float, metavar="B", help="fix b of the power terms")
    add("--no-constant", dest="constant", action="store_false", default=None, help="leave it out")

    add = parser.add_argument_group("your own model, and the parameters of any model").add_argument
    add("--model-formula", metavar="TEXT", help="such as 'a*exp(-x/tau) + c'")
    add_list = functools.partial(add, nargs="+", action="extend", default=[])
    for name, metavar, parse_value, help_text in (
        ("fixed", "NAME=VALUE", float, "values to hold"),
        ("bounds", "NAME=LOW:HIGH", _parse_bounds, "either limit may be empty, as in tau=0:"),
        ("initial", "NAME=VALUE", float, "starting values, which are rarely needed"),
    ):
        parse = functools.partial(_parse_assignment, metavar, parse_value)
        add_list(f"--{name}", type=parse, metavar=metavar, help=help_text)
    add_list("--shared", metavar="NAME", help="parameters that have one value in all the groups")

    add = parser.add_argument_group("the noise and the rows").add_argument
    add("--likelihood", choices=["auto", *VARIANCE_POWERS], help="of the noise (default: auto)")
    add("--autocorrelation", action=BooleanOptionalAction, help="whether errors may be correlated")
    help_text = "whether sigma is the size of the noise (the default), or only relative"
    add("--absolute-sigma", action=BooleanOptionalAction, help=help_text)
    add("--keep-outliers", dest="outliers", action="store_false", help="fit every point")
    help_text = "fit only these x: numbers, ISO dates, or 'none' for no limit"
    add("--x-range", type=_parse_limit, nargs=2, metavar=("LOW", "HIGH"), help=help_text)


def get_options(args: Namespace) -> dict[str, Any]:
    """Return the keyword arguments of `fit` for the flags that are given."""
    from ..fitting.components import TYPES_BY_OPTION

    options = outputs.get_options(args, *TYPES_BY_OPTION, *OPTION_NAMES)
    options |= {name: dict(getattr(args, name)) or None for name in ASSIGNMENT_OPTIONS}
    return {name: value for name, value in options.items() if value is not None}


def _parse_assignment(form: str, parse_value: Callable[[str], Any], text: str) -> tuple[str, Any]:
    try:
        name, value = text.split("=")
        return name.strip(), parse_value(value)
    except ValueError:
        raise ArgumentTypeError(f"expected {form}, not {text!r}") from None


def _parse_bounds(text: str) -> tuple[float | None, ...]:
    low, high = text.split(":")
    return tuple(float(limit) if limit.strip() else None for limit in (low, high))


def _parse_limit(text: str) -> float | str | None:
    """Return a number, None, or else the text of a date, which `fit` validates."""
    try:
        return float(text)
    except ValueError:
        return None if text.lower() in ("", "none") else text


def name_input(formula: str | None, column: str) -> str | None:
    """Return `formula` with the x `column` as its input, if it uses that name and not `x`."""
    names = set(re.findall(r"\w+", formula or ""))
    has_left_side = re.search(r"(?<![<>=!])=(?!=)", formula or "")
    return (
        f"y({column}) = {formula}"
        if column in names and not ("x" in names or has_left_side)
        else formula
    )
