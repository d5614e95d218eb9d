"""The complexity penalty and the plausibility penalty of a wave.

A penalty of point_count·ln(k) requires the wave to divide the RSS by k, however long the series.
"""

import math
from itertools import pairwise

import numpy as np

from ...plausibility import PROHIBITIVE_PENALTY, compute_heteroscedasticity_factor
from ...problem import Problem
from ...residuals import ResidualAnalysis
from .basis import WaveBasis
from .demodulation import MAX_STATIONARY_RATIO, RESOLUTION_CYCLES, measure_sideband_ratio

FALSE_ALARM_PROBABILITY = 2e-4  # that the highest peak of pure noise exceeds the search penalty
SEASON_PENALTY = 9.0  # a false-alarm probability of 0.01: in a monthly series a year is expected
MODULATION_PENALTY = 1.5  # in parameters, for damping and for a chirp

# Of the first harmonic, the next three and the rest: a wave with several is likely to have more.
FIRST_HARMONIC_PENALTY, EARLY_HARMONIC_PENALTY, LATE_HARMONIC_PENALTY = 12.0, 10.0, 7.0
MAX_ORDER_GAP = 3  # a multiple further from the previous one is a separate wave
MIN_STRONG_RATIO = 0.2  # of a harmonic's amplitude to the strongest, for it to shape the pattern

PARTIAL_CYCLES = 0.7  # a wave of fewer cycles costs two more parameters
MIN_HARMONIC_CYCLES = 1.7  # with fewer cycles, harmonics could fit any shape
DISTINCT_CYCLES = 4.0  # from this many cycles, nothing else resembles a wave
SMALL_AMPLITUDE_FRACTION = 0.03  # of the range of z: a smaller slow wave fits only a lack of fit
# Real cycles fluctuate. Under autocorrelated noise, a smaller modulation is taken for that.
MIN_MODULATION = {"damping": 0.3, "chirp": 1.0}
MIN_RSS_RATIO_SPLIT = 10.0  # required to count two close waves as two; squared if nonstationary


def compute_complexity_penalty(wave: WaveBasis, problem: Problem) -> float:
    total = MODULATION_PENALTY * problem.parameter_penalty * len(wave.modulations)
    if problem.options.harmonics is None:
        total += sum(list_harmonic_penalties(wave.orders, wave.is_season))
    if wave.period or wave.is_season:
        return total + SEASON_PENALTY * wave.is_season
    total += 2 * problem.parameter_penalty * (wave.cycles < PARTIAL_CYCLES)
    return total + _compute_search_penalty(problem, wave.cycles)


def list_harmonic_penalties(orders: tuple[int, ...], is_season: bool = False) -> list[float]:
    """Return the penalty of each of `orders` after the first. A season is seldom a pure sine."""
    penalties = []
    for index, (previous, order) in enumerate(pairwise(orders)):
        penalty = EARLY_HARMONIC_PENALTY if index else FIRST_HARMONIC_PENALTY
        penalty = LATE_HARMONIC_PENALTY if is_season or index > 3 else penalty
        penalty += MAX_ORDER_GAP * math.log(order - previous)  # for the choice of that order
        penalties.append(PROHIBITIVE_PENALTY if order - previous > MAX_ORDER_GAP else penalty)
    return penalties


def _compute_search_penalty(problem: Problem, cycles: float) -> float:
    """Return the false-alarm level (Scargle, 1982) up to pseudo-Nyquist, or of the whole search."""
    low, high = problem.frequencies.pseudo_nyquist, problem.frequencies.max_cycles
    return 2 * math.log(max(high if cycles > low else low, 2) / FALSE_ALARM_PROBABILITY)


def compute_plausibility_penalty(wave: WaveBasis, analysis: ResidualAnalysis) -> float:
    """Return the penalty of an optimized wave that something else may explain as well."""
    if wave.period or wave.is_season:
        return 0.0
    problem = analysis.problem
    squares = analysis.solution.get_coefficients(wave) ** 2
    total = _compute_split_penalty(wave, analysis)
    total += _compute_trend_penalty(wave, analysis, amplitude=math.sqrt(squares.sum()))
    total += analysis.series.halving_penalty * has_negligible_modulation(wave, analysis)
    powers = np.add.reduceat(squares, range(0, len(squares), 2))  # of each order
    strong_orders = np.compress(powers >= MIN_STRONG_RATIO**2 * powers.max(), wave.orders)
    if analysis.options.harmonics is None and math.gcd(*strong_orders) > 1:
        total += analysis.series.halving_penalty  # the pattern that shows has a shorter period
    # A locally higher variance can imitate a transient wave, and on irregular t any wave.
    if wave.damping or not problem.frequencies.nyquist:
        factor = compute_heteroscedasticity_factor(analysis)
        total += factor * compute_complexity_penalty(wave, problem)
    return total


def has_negligible_modulation(wave: WaveBasis, analysis: ResidualAnalysis) -> bool:
    """Return whether the search gave it a modulation too small to tell from fluctuation."""
    is_requested = {"damping": analysis.options.decay, "chirp": analysis.options.chirp}
    selected = (name for name in wave.modulations if not is_requested[name])
    is_small = any(abs(getattr(wave, name)) < MIN_MODULATION[name] for name in selected)
    return is_small and analysis.is_autocorrelated


def _compute_split_penalty(wave: WaveBasis, analysis: ResidualAnalysis) -> float:
    """Penalize the faster of two close waves, which may be one nonstationary wave."""
    exponent = 0
    for other in analysis.components:
        if not isinstance(other, WaveBasis) or other is wave:
            continue
        if 0 <= (distance := wave.cycles - other.cycles) < DISTINCT_CYCLES:
            is_modulated = wave.modulations or other.modulations
            if is_modulated or measure_sideband_ratio(analysis, wave) > MAX_STATIONARY_RATIO:
                exponent += 2
            elif distance < RESOLUTION_CYCLES:
                exponent += 1
    return exponent * analysis.series.point_count * math.log(MIN_RSS_RATIO_SPLIT)


def _compute_trend_penalty(wave: WaveBasis, analysis: ResidualAnalysis, amplitude: float) -> float:
    """Penalize a slow wave beside a drift or a trend, and a wave that may be a drift's alias."""
    others = (each for each in analysis.components if each is not wave)
    trend_size = sum(
        c.parameter_count for c in others if c.IS_APERIODIC or c.cycles < DISTINCT_CYCLES
    )
    is_autocorrelated, halving = analysis.is_autocorrelated, analysis.series.halving_penalty
    # A trend's lack of fit oscillates up to about once for each of its parameters.
    is_small = amplitude < SMALL_AMPLITUDE_FRACTION * np.ptp(analysis.series.z)
    total = halving * bool(is_small and max(wave.cycles, DISTINCT_CYCLES + 1) < trend_size)
    is_alias = is_autocorrelated and wave.cycles > analysis.problem.frequencies.pseudo_nyquist
    if not (is_alias or wave.cycles < DISTINCT_CYCLES and (is_autocorrelated or trend_size > 1)):
        return total
    penalty = _compute_search_penalty(analysis.problem, 0)
    is_aperiodic = wave.cycles < MIN_HARMONIC_CYCLES
    return total + (penalty + halving * is_autocorrelated if is_aperiodic else penalty / 2)
