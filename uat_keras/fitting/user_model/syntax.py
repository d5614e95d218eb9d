"""A model as scientists type it: with a left side, `^` for powers, and any name for its input."""

import math
import re

from ...expressions.aliases import FUNCTION_NAMES
from ...expressions.functions import NAMED_FUNCTIONS
from ...expressions.nodes import Call, Constant, Expression, Variable, substitute_variables
from ...expressions.parsing import create_formula_error, parse_expression
from .curves import FormulaCurve
from .structure import X, list_variables

TYPOGRAPHY = str.maketrans(
    {"^": "**", "−": "-", "×": "*", "·": "*", "²": "**2", "³": "**3", "π": "pi"}
)
LEFT_SIDE = re.compile(r"\s*(?P<output>\w+)\s*(?:\(\s*(?P<input>\w+)\s*\))?\s*=(?!=)")
DEFAULT_INPUTS = "x", "t"
FUNCTION_ONLY_NAMES = {*NAMED_FUNCTIONS, "ln", "log10"} - {"floor", "sign"}


def parse_model(text: str) -> FormulaCurve:
    """Return the curve of a formula such as "a*exp(-x/tau)" or "I(V) = I0*(e^(V/Vt) - 1)".

    Raises:
        ValueError: If the formula has a typo, which the message marks, or no input.
    """
    text, output_name, input_name = text.translate(TYPOGRAPHY), "y", None
    if left_side := LEFT_SIDE.match(text):
        output_name, input_name = left_side.groups()
        if input_name and output_name in FUNCTION_NAMES:
            rule = "for y itself: transform the data, or solve for y"
            raise create_formula_error(rule, text, 0, left_side.end())
        text = text[left_side.end() :].strip()
    expression = parse_expression(text)
    if "e" not in list_variables(with_euler := _replace_euler_powers(expression)):
        expression = with_euler
    names = list_variables(expression)
    input_name = input_name or next((name for name in DEFAULT_INPUTS if name in names), "x")
    if input_name not in names:
        raise ValueError(
            f"Expected a formula in `{input_name}`; a left side names another input, as in "
            f"'f(T) = a*T'. Received: {text!r}"
        )
    names = tuple(name for name in names if name != input_name)
    for name in names:
        if name in FUNCTION_ONLY_NAMES:
            rule = f"in which the function `{name}` has an argument"
        elif name in ("x", output_name):
            rule = f"without a parameter called `{name}`"
        else:
            continue
        match = re.search(rf"\b{name}\b(?! *\()", text)
        raise create_formula_error(rule, text, *(match.span() if match else (0, len(text))))
    return FormulaCurve(substitute_variables(expression, {input_name: X}), names)


def _replace_euler_powers(node: Expression) -> Expression:
    """Return `node` with exp(u) for each e**u."""
    match node:
        case Call("power", (Variable("e") | Constant(math.e), exponent)):
            return Call("exp", (_replace_euler_powers(exponent),))
        case Call(function, arguments):
            return Call(function, tuple(map(_replace_euler_powers, arguments)))
    return node
