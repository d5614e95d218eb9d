"""Initial guesses for a new wave: at peaks of the periodogram, and where a periodogram fails."""

import math
from collections.abc import Iterator
from dataclasses import replace
from operator import itemgetter

import numpy as np

from ....arrays import Array
from ....optimization.variable_projection import Solution
from ... import seasons
from ...residuals import ResidualAnalysis
from . import harmonics
from .basis import WaveBasis
from .demodulation import BLOCK_COUNT, SIDEBAND_CYCLES, demodulate_residual
from .harmonics import Guess
from .penalties import DISTINCT_CYCLES

MIN_PEAK_SNR = 12.0  # power over variance, below which a peak is not examined further
# Up to MAX_GRID_CYCLES the trend displaces a peak, so a grid of frequencies is tried on the bins.
MIN_GRID_CYCLES, MAX_GRID_CYCLES, GRID_STEP = 0.3, 6.0, 0.1
NYQUIST_MARGIN = 0.3  # in cycles: a peak this near the Nyquist frequency merges with its alias
ALIAS_COUNT = 4  # peaks that are tried on irregular t, where any may be the source of the others
DOMINANT_FRACTION = 0.55  # of the RSS: beside such a peak, no stronger one can exist
STATIONARY_FRACTION = 0.7  # of the RSS: such a peak is too sharp for a modulated wave
DAMPING_GUESSES = np.array([0, 2, 5, 12, 30, -2, -5.0])
# The corrections to the first estimate of a chirped wave's mean frequency and chirp.
CYCLES_GRID, CHIRP_GRID = (a.ravel() for a in np.meshgrid(np.arange(-2, 2.1, 0.4), range(-8, 9, 2)))
BLOCK_CENTERS = (np.arange(BLOCK_COUNT) + 0.5) / BLOCK_COUNT


def list_wave_guesses[W: WaveBasis](analysis: ResidualAnalysis, template: W) -> list[Guess[W]]:
    """Return copies of `template` at each frequency and modulation that is worth trying."""
    options, periodogram = analysis.options, analysis.periodogram
    is_selected = not options.is_sinusoid_count_fixed
    guesses = list(_guess_at_peaks(analysis, template))
    peak, power = max(guesses, key=itemgetter(1))
    has_fast_range = analysis.problem.frequencies.max_cycles > 2 * MAX_GRID_CYCLES
    if peak.cycles < DISTINCT_CYCLES - 1 and is_selected and has_fast_range:
        # The highest peak may be leakage from the trend, which hides a true wave.
        cycles, power = periodogram.find_peak_above(DISTINCT_CYCLES)
        peak = replace(template, cycles=cycles)
        guesses.append((peak, power))

    significance = power / (MIN_PEAK_SNR * analysis.variance)
    if is_selected or peak.cycles < MAX_GRID_CYCLES or significance < 1:
        guesses += _guess_slow_wave(analysis, template)
    if options.harmonics is None and significance > 0.5:  # each harmonic of a comb is weak alone
        guesses += harmonics.guess_harmonic_comb(analysis, peak)
    elif options.harmonics and significance > 1:
        guesses += harmonics.guess_subharmonics(analysis, peak, power)
    if significance > 1 and power < STATIONARY_FRACTION * analysis.solution.rss:
        if options.decay or (options.decay is None and is_selected):
            guesses += _guess_damping(analysis, peak)
        if options.chirp or (options.chirp is None and is_selected):
            guesses += _guess_chirp(analysis, peak)

    waves = (component for component in analysis.components if isinstance(component, WaveBasis))
    present = [order * wave.cycles for wave in waves for order in wave.orders]
    if is_selected and any(abs(peak.cycles - cycles) < 2 * SIDEBAND_CYCLES for cycles in present):
        # The peak may be a sideband, which the score rejects. It must not hide the other peaks.
        cycles, power = periodogram.find_peak_apart(present, 3 * SIDEBAND_CYCLES)
        guesses = [max(guesses, key=itemgetter(1)), (replace(template, cycles=cycles), power)]
    return guesses + list(_guess_annual_wave(analysis, template))


def _guess_at_peaks[W: WaveBasis](analysis: ResidualAnalysis, template: W) -> Iterator[Guess[W]]:
    """Yield the highest peak of the periodogram, and those that may be its aliases."""
    periodogram, frequencies = analysis.periodogram, analysis.problem.frequencies
    if frequencies.is_uniform:
        cycles, power = periodogram.find_highest_peak()
        highest = frequencies.max_cycles
        if highest == frequencies.nyquist and cycles > highest - NYQUIST_MARGIN:
            yield replace(template.with_fixed_frequency(highest), nyquist_order=1), power / 2
            # The RSS is stationary at the Nyquist frequency, so a free wave starts below it.
            cycles = max(highest - NYQUIST_MARGIN, frequencies.min_cycles)
        yield replace(template, cycles=cycles), power
        return
    peaks = periodogram.find_alias_candidates(frequencies.pseudo_nyquist, ALIAS_COUNT)
    if peaks[0].power < DOMINANT_FRACTION * analysis.solution.rss:
        peaks += filter(None, [frequencies.find_high_frequency_peak(analysis.whitened_residual)])
    for cycles, power in peaks:
        wave = replace(template, cycles=cycles)
        if len(peaks) > 1 and power > MIN_PEAK_SNR * analysis.variance:
            # Irregular t biases the periodogram, so compute the RSS after one Gauss–Newton step.
            extended = Solution(analysis.series, (*analysis.components, wave))
            power = analysis.solution.rss - extended.qr_factor[-1, -1] ** 2
        yield wave, power


def _guess_slow_wave[W: WaveBasis](analysis: ResidualAnalysis, template: W) -> Iterator[Guess[W]]:
    def build_dictionary(t: Array) -> tuple[Array, Array]:
        low, high = template.bounds
        start, stop = max(low, min(MIN_GRID_CYCLES, high / 2)), min(MAX_GRID_CYCLES, high)
        cycles = np.arange(start, stop, GRID_STEP)
        angles = math.tau * cycles[:, None] * (t - 0.5)
        return cycles, np.stack([np.cos(angles), np.sin(angles)])

    cycles, dictionary = analysis.problem.get_dictionary("slow waves", build_dictionary)
    if len(cycles):
        reductions = analysis.estimate_dictionary_reductions(dictionary)
        yield replace(template, cycles=float(cycles[reductions.argmax()])), float(reductions.max())


def _guess_annual_wave[W: WaveBasis](analysis: ResidualAnalysis, template: W) -> Iterator[Guess[W]]:
    """Yield the annual wave with and without harmonics, however weak its peak is."""
    problem, options = analysis.problem, analysis.options
    for cycles in seasons.list_annual_cycles(problem) if options.harmonics is None else ():
        wave = replace(template, cycles=cycles)
        can_fix = not options.is_sinusoid_count_fixed and template.chirp is None
        if can_fix and seasons.has_calendar_step(problem):
            wave = replace(wave.with_fixed_frequency(cycles), is_season=True)
        orders = np.arange(1, harmonics.get_max_order(analysis, cycles) + 1)
        powers = analysis.periodogram.get_powers(cycles * orders)
        extended, reduction = harmonics.add_harmonics(analysis, wave, powers)
        yield from [(extended, reduction + powers[0]), (wave, powers[0])]


def _guess_damping[W: WaveBasis](analysis: ResidualAnalysis, peak: W) -> Iterator[Guess[W]]:
    """Yield `peak` with the best of `DAMPING_GUESSES`, unless that is zero."""
    sums, weights = demodulate_residual(analysis, peak)
    envelopes = np.exp(-DAMPING_GUESSES[:, None] * BLOCK_CENTERS)
    reductions = 2 * np.abs(envelopes @ sums) ** 2 / (envelopes**2 @ weights)
    if best := reductions.argmax():
        yield replace(peak, damping=float(DAMPING_GUESSES[best])), float(reductions[best])


def _guess_chirp[W: WaveBasis](analysis: ResidualAnalysis, peak: W) -> Iterator[Guess[W]]:
    """Yield a chirped wave. The two halves' peaks give its frequency at t = ¼ and t = ¾."""
    t, frequencies = analysis.series.t, analysis.problem.frequencies
    tapered = analysis.whitened_residual * np.sin(math.tau * t.clip(0, 1)) ** 2
    early, late = (
        frequencies.compute_periodogram(tapered * half).find_highest_peak().cycles
        for half in (t <= 0.5, t > 0.5)
    )
    cycles, chirp = (early + late) / 2, 2 * (late - early)
    if not 1 < abs(chirp) < 2 * cycles:
        return
    sums, weights = demodulate_residual(analysis, replace(peak, cycles=cycles, chirp=chirp))
    phases = BLOCK_CENTERS * (CYCLES_GRID[:, None] + CHIRP_GRID[:, None] / 2 * (BLOCK_CENTERS - 1))
    reductions = 2 * np.abs(np.exp(-1j * math.tau * phases) @ sums) ** 2 / weights.sum()
    best = reductions.argmax()
    wave = replace(peak, cycles=cycles + CYCLES_GRID[best], chirp=chirp + CHIRP_GRID[best])
    yield wave, float(reductions[best])
