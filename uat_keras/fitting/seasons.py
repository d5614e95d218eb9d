"""The annual cycle: the one period that is expected before the data is seen.

It is expected only where x is known to be time: in dates, or in years with months or quarters.
"""

from .problem import Problem

DAYS_PER_YEAR, STEPS_PER_YEAR = 365.25, (12, 4)
MIN_YEAR, MAX_YEAR = 1600, 2200  # an x that stays between these may be a date in years
STEP_TOLERANCE = 0.01  # relative


def list_annual_cycles(problem: Problem) -> list[float]:
    """Return the number of years in the series, if it has two or more and x resolves them."""
    frequencies = problem.frequencies
    if not (problem.series.in_days or has_calendar_step(problem)):
        return []
    low, high = (
        max(frequencies.min_cycles, 2),
        min(frequencies.max_cycles, frequencies.pseudo_nyquist),
    )
    return [years] if low < (years := _count_years(problem)) < high else []


def has_calendar_step(problem: Problem) -> bool:
    """Return whether x advances by months or quarters, whose cycle is exactly one year."""
    series, nyquist = problem.series, problem.frequencies.nyquist
    if not (nyquist and (series.in_days or MIN_YEAR < series.x_origin < MAX_YEAR - series.x_span)):
        return False
    steps_per_year = 2 * nyquist / _count_years(problem)
    return any(abs(steps_per_year / count - 1) < STEP_TOLERANCE for count in STEPS_PER_YEAR)


def _count_years(problem: Problem) -> float:
    return problem.series.x_span / (DAYS_PER_YEAR if problem.series.in_days else 1)
