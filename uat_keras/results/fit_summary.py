"""The summary of a fit, as text and as HTML."""

import html
import math
from typing import Any

import numpy as np

from ..expressions.rounding import round_to_tolerance
from ..expressions.terms import Drift, Polynomial, Quantity, Sinusoid, Term
from . import dates

type Fit = Any  # `fit.Fit`, which imports this module
type Row = tuple[str, list[str]]  # the name of a term, and its cells

CELLS_PER_ROW = 3
MIN_NAME_WIDTH = 12
GROWTH_LABELS = {  # for a negative length
    "decay time": "grows e-fold in",
    "time constant": "grows e-fold in",
    "half-life": "doubles in",
}
# An autocorrelation is reported above this value and this many of its standard errors.
MIN_CORRELATION, MIN_CORRELATION_Z = 0.2, 2.5
NOISELESS_ERROR_FACTOR = 20  # standard errors of a noiseless fit, within which digits are rounding
MIN_LOCATION_ERROR = 1e-8  # of the range of x: a larger error in a location is not rounding
MAX_DATE_DAYS = 1e6  # a location further from the epoch is shown as a number
MAX_LISTED_OUTLIERS = 5


def format_text(fit: Fit, formula: str) -> str:
    rows = _build_rows(fit)
    aligned = [cells for _, cells in rows if len(cells) > 1]
    widths = [max((len(cells[i]) for cells in aligned), default=0) for i in (0, 1)] + [0]
    name_width = max(MIN_NAME_WIDTH, *(len(name) + 2 for name, _ in rows))
    lines = [
        f"  {name:{name_width}}" + "  ".join(map(str.ljust, cells, widths, strict=False)).rstrip()
        for name, cells in rows
    ]
    return "\n".join([_format_heading(fit), *lines, f"y = {formula}", *_list_notes(fit)])


def format_html(fit: Fit, formula: str) -> str:
    def wrap_text(tag: str, text: str) -> str:
        return f'<{tag} style="text-align: left">{html.escape(text)}</{tag}>'

    body = "".join(
        f"<tr>{wrap_text('th', name)}{''.join(wrap_text('td', cell) for cell in cells)}</tr>"
        for name, cells in _build_rows(fit)
    )
    heading, code = wrap_text("p", _format_heading(fit)), wrap_text("code", f"y = {formula}")
    notes = "".join(wrap_text("p", note) for note in _list_notes(fit))
    return f"{heading}<table>{body}</table><p>{code}</p>{notes}"


def get_term_label(term: Term) -> str:
    is_harmonic = isinstance(term, Sinusoid) and term.harmonic > 1
    return f"harmonic {term.harmonic}" if is_harmonic else term.NAME


def format_length(fit: Fit, value: float, error: float | None = None, digits: int = 6) -> str:
    """Return a difference of x values, in a readable unit of time if x is time."""
    unit, unit_length = dates.choose_display_unit(abs(value)) if fit.data.in_days else ("", 1.0)
    if error is None:
        text = f"{float(f'{value / unit_length:.{digits}g}'):.15g}"
    else:
        text = _format_estimate(fit, value / unit_length, error / unit_length)
    return f"{text} {unit}".rstrip()


def format_with_error(value: float, error: float) -> str:
    """Return "value ± error", both to the second significant digit of `error`."""
    if not 1e-10 * abs(value) < error < math.inf:
        return f"{value:.10g}"
    last_digit = math.floor(math.log10(error)) - 1
    magnitude = math.floor(math.log10(max(abs(value), error)))
    exponent = magnitude if magnitude < -3 or last_digit > 3 else 0
    decimals = max(exponent - last_digit, 0)
    text = " ± ".join(f"{number / 10.0**exponent:z.{decimals}f}" for number in (value, error))
    return f"({text})e{exponent}" if exponent else text


def _format_estimate(fit: Fit, value: float, error: float) -> str:
    # Without noise, the error only tells which digits are rounding.
    if fit.r_squared == 1 and not fit.statistics.is_scale_known:
        return format_with_error(round_to_tolerance(value, NOISELESS_ERROR_FACTOR * error), 0)
    return format_with_error(value, error)


def _build_rows(fit: Fit) -> list[Row]:
    rows = []
    for term, errors, derived in zip(fit.terms, fit.errors, fit.derived):
        rows += _build_term_rows(fit, term, errors, derived)
    if fit.has_drift:  # the drift can take any level, so the constant has no meaningful error
        rows.append(("constant", [f"{fit.offset:.6g}"]))
    elif fit.offset or not rows:
        rows.append(("constant", [_format_estimate(fit, fit.offset, fit.offset_error)]))
    return rows


def _build_term_rows(
    fit: Fit, term: Term, errors: dict[str, Any], derived: dict[str, tuple[float, float]]
) -> list[Row]:
    from ..expressions.printing import format_python, to_sympy

    if isinstance(term, Drift):
        extent = np.ptp(term.heights)
        return [(term.NAME, [f"the level wanders over {extent:.3g}, and is followed"])]
    if isinstance(term, Polynomial):
        rows = []
        for degree, estimate in enumerate(zip(term.coefficients, errors["coefficients"]), 1):
            monomial = format_python(to_sympy(term.create_monomial(degree)))
            monomial = f"({monomial})" if degree == 1 and monomial != "x" else monomial
            rows.append((term.NAME, [f"{_format_estimate(fit, *estimate)} times {monomial}"]))
        return rows
    estimates = {name: (term.values[name], error) for name, error in errors.items()} | derived
    quantities = {**term.PARAMETERS, **term.DERIVED}
    cells = [_format_cell(fit, term, quantities[name], *pair) for name, pair in estimates.items()]
    if get_term_label(term) != term.NAME:  # a harmonic's later cells repeat its fundamental's
        cells = cells[:CELLS_PER_ROW]
    return [
        ("" if start else get_term_label(term), cells[start : start + CELLS_PER_ROW])
        for start in range(0, len(cells), CELLS_PER_ROW)
    ]


def _format_cell(fit: Fit, term: Term, quantity: Quantity, value: float, error: float) -> str:
    label, role, _ = quantity
    if role == "length" and value < 0 and label in GROWTH_LABELS:
        is_linear = getattr(term, "linear", False)
        label, value = "grows linearly, doubling in" if is_linear else GROWTH_LABELS[label], -value
    if role == "length":
        return f"{label} {format_length(fit, value, error)}"
    if role == "location" and fit.epoch is not None and abs(value) < MAX_DATE_DAYS:
        resolution = "datetime64[D]" if error > 1 else "datetime64[s]"
        date = str(dates.to_dates(value, fit.epoch).astype(resolution)).replace("T", " ")
        return f"{label} {date}" + (
            f" ± {format_length(fit, error, digits=2)}" if error > 0 else ""
        )
    if role == "location" and error > MIN_LOCATION_ERROR * np.ptp(fit.interval):
        return f"{label} {format_with_error(value, error)}"  # a step is uncertain without noise too
    return f"{label} {_format_estimate(fit, value, error)}"


def _format_location(fit: Fit, x: float) -> str:
    """Return the x of a point, with the digits that distinguish it from its neighbors."""
    if fit.epoch is None:
        return f"{round_to_tolerance(x, np.ptp(fit.interval) / fit.points / 100):.15g}"
    date = str(dates.to_dates(x, fit.epoch).astype("datetime64[s]"))
    return date.removesuffix("T00:00:00").replace("T", " ")


def _format_heading(fit: Fit) -> str:
    dropped = f" ({fit.dropped:,} dropped)" if fit.dropped else ""
    weighted = "" if fit.data.sigma is None else "weighted "
    return f"{fit.points:,} points{dropped}, R² {fit.r_squared:.6g}, {weighted}RSS {fit.rss:.6g}"


def _describe_likelihood(fit: Fit) -> str:
    """Return the name of the likelihood, the size of its noise, and χ² if that size is known."""
    noise, scale = fit.noise_model, fit.statistics.noise[0]
    name = f"Student-t, ν = {noise.tail_degrees:.2g}" if noise.name == "student_t" else noise.name
    if fit.chi_square is not None:
        source = "Poisson counts" if noise.is_counting else f"{name}, with the given sigma"
        degrees = f"{fit.degrees_of_freedom:,} degree{'s' * (fit.degrees_of_freedom != 1)}"
        return f"Likelihood: {source}; χ² {fit.chi_square:.5g} for {degrees} of freedom"
    if noise.name == "poisson":
        return f"Likelihood: Poisson, scaled so that the variance is {scale**2:.3g} times y"
    if noise.name == "relative":
        return f"Likelihood: relative, with noise of {100 * scale:.2g}% of y"
    size = "unknown size" if math.isnan(scale) else f"{scale:.3g}"
    return f"Likelihood: {name}, with noise of {size}" + " at the median sigma" * (
        fit.data.sigma is not None
    )


def _list_notes(fit: Fit) -> list[str]:
    """Return the lines below the formula."""
    notes = []
    if fit.data.in_days:
        notes.append("x is in days" + ("" if fit.epoch is None else f" since {fit.epoch} 00:00"))
    if fit.data.zero:
        notes.append(f"x is counted from {fit.data.zero}")
    notes.append(_describe_likelihood(fit))
    if count := len(fit.outliers):
        listed = fit.data.x[fit.outlier_rows[:MAX_LISTED_OUTLIERS]].tolist()
        locations = ", ".join(_format_location(fit, x) for x in listed)
        more = f" and {count - len(listed):,} more" if count > len(listed) else ""
        notes.append(f"{count:,} outlier{'s' * (count > 1)} set aside, at {locations}{more}")
    if fit.correlation > max(MIN_CORRELATION, MIN_CORRELATION_Z / math.sqrt(fit.points)):
        notes.append(f"Neighbouring residuals correlate ({fit.correlation:.2f}).")
    return notes + [f"Warning: {warning}" for warning in fit.warnings]
