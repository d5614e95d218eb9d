"""The warnings about a wave: whether it is stationary, resolved and free of aliases."""

from collections.abc import Iterator
from dataclasses import replace

from ....optimization.variable_projection import optimize_bases
from ...residuals import ResidualAnalysis
from ..base import LengthFormatter
from .basis import WaveBasis
from .demodulation import (
    MAX_STATIONARY_RATIO,
    RESOLUTION_CYCLES,
    SIDEBAND_CYCLES,
    measure_sideband_ratio,
)
from .guesses import ALIAS_COUNT

ALIAS_DEVIANCE_MARGIN = 10.0  # an alias whose deviance is within this is not ruled out
MIN_CARRIER_RATIO = 10.0  # of a wave's gain to its sideband ratio; a weaker wave is a sideband
WEAK_GAIN_FRACTION = 0.8  # of its penalty: a requested wave that gains less would not be selected
PEAK_WIDTH_CYCLES = 0.5  # frequencies this close are one peak of the periodogram
MAX_ALIAS_REMAINDER = 0.5  # of a peak's power; if more remains beside the wave, it is no alias


def iter_wave_warnings(
    wave: WaveBasis, analysis: ResidualAnalysis, format_length: LengthFormatter
) -> Iterator[str]:
    options, frequencies, series = analysis.options, analysis.problem.frequencies, analysis.series
    subject = f"The period {format_length(series.x_span / wave.initial_cycles)}"
    if wave.cycles < 1:
        yield f"{subject} is longer than the range of x, so it may be a trend."
    gain = analysis.estimate_removal_cost(wave) / analysis.variance
    if wave.cycles > SIDEBAND_CYCLES and not analysis.is_exact:
        ratio = measure_sideband_ratio(analysis, wave)
        if MAX_STATIONARY_RATIO < ratio < gain / MIN_CARRIER_RATIO:
            yield f"{subject} is nonstationary, or has unresolved neighbors."
    if wave.period or wave.is_season:
        return
    if options.period_range and wave.cycles in wave.bounds:
        yield f"{subject} is at the edge of period_range; a better one may lie outside."
    if frequencies.nyquist and abs(wave.cycles - frequencies.nyquist) < PEAK_WIDTH_CYCLES:
        yield f"{subject} is about two steps of x, so its alias and amplitude are uncertain."
    waves = (component for component in analysis.components if isinstance(component, WaveBasis))
    if any(0 < other.cycles - wave.cycles < RESOLUTION_CYCLES for other in waves):
        yield f"{subject} is too close to another for this range of x to resolve them."
    penalty = wave.compute_penalty(analysis.problem, analysis.components)
    if options.is_sinusoid_count_fixed and gain < WEAK_GAIN_FRACTION * penalty:
        yield f"{subject} is weak enough to come from noise."
    elif not frequencies.is_uniform and (alias := _find_alias(wave, analysis)):
        period = format_length(series.x_span / alias)
        yield f"{subject} has an alias, {period}, that fits as well."


def _find_alias(wave: WaveBasis, analysis: ResidualAnalysis) -> float | None:
    """Return another frequency that fits as well as `wave`, and whose peak `wave` removes."""
    series, frequencies = analysis.series, analysis.problem.frequencies
    curve = series.whiten(analysis.solution.evaluate_curve(series.t, [wave]))
    periodogram = frequencies.compute_periodogram(analysis.whitened_residual + curve)
    for cycles, power in periodogram.find_alias_candidates(frequencies.pseudo_nyquist, ALIAS_COUNT):
        is_own = any(abs(cycles - order * wave.cycles) < PEAK_WIDTH_CYCLES for order in wave.orders)
        if is_own or analysis.periodogram.get_power(cycles) > MAX_ALIAS_REMAINDER * power:
            continue
        components = replace(wave, cycles=cycles), *analysis.replace_component(wave)
        solution, _ = optimize_bases(series, components)
        alias = solution.bases[0].cycles
        is_likely = solution.rss < analysis.solution.rss + ALIAS_DEVIANCE_MARGIN * analysis.variance
        if is_likely and abs(alias - wave.cycles) > RESOLUTION_CYCLES:
            return alias
    return None
