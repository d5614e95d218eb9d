"""Complex demodulation of the residual at a wave's frequency, which shows its sidebands."""

import math

import numpy as np

from ....arrays import Array
from ...residuals import ResidualAnalysis
from .basis import WaveBasis

BLOCK_COUNT = 64  # over which the demodulated residual is summed, as a low-pass filter
COARSE_BLOCK_COUNT = 4  # passes only what lies within two cycles of the wave
RESOLUTION_CYCLES = 0.25  # closer frequencies cannot be separated
SIDEBAND_CYCLES = 8.0  # the sidebands of a nonstationary wave lie this close, and are no new waves
MAX_STATIONARY_RATIO = 3.0  # a wave with a higher sideband ratio is not stationary
MIN_NOISE_FRACTION = 0.01  # of the residual variance: the floor of the local noise level


def demodulate_residual(
    analysis: ResidualAnalysis, wave: WaveBasis, block_count: int = BLOCK_COUNT
) -> tuple[Array, Array]:
    """Return the sum of residual·e^(−i·phase) in each block of t, and each block's total weight.

    A further sinusoid at the wave's frequency would reduce the RSS by 2·|sum|²/weight.
    """
    series = analysis.series
    angles = (math.tau * (wave.compute_phase(series.t) % 1)).astype(np.float32)
    blocks = (series.t * block_count).astype(int).clip(0, block_count - 1)
    values = series.apply_weights(analysis.whitened_residual)
    real, imaginary = (
        np.bincount(blocks, values * f(angles), block_count) for f in (np.cos, np.sin)
    )
    weights = None if series.root_weights is None else series.root_weights**2
    return real - 1j * imaginary, np.bincount(blocks, weights, block_count)


def estimate_modulation_reduction(analysis: ResidualAnalysis, wave: WaveBasis) -> float:
    """Return the RSS reduction from letting the wave's amplitude and phase vary slowly."""
    sums, weights = demodulate_residual(analysis, wave, COARSE_BLOCK_COUNT)
    has_points = weights > 0
    return (
        2 * COARSE_BLOCK_COUNT * float(np.mean(np.abs(sums[has_points]) ** 2 / weights[has_points]))
    )


def measure_sideband_ratio(analysis: ResidualAnalysis, wave: WaveBasis) -> float:
    """Return the residual power within `SIDEBAND_CYCLES` of the wave, over the noise beyond."""
    sums, weights = demodulate_residual(analysis, wave)
    powers = np.abs(np.fft.fft(sums)) ** 2 / weights.sum()
    is_sideband = np.abs(np.fft.fftfreq(BLOCK_COUNT, 1 / BLOCK_COUNT)) <= SIDEBAND_CYCLES
    noise = np.median(powers[~is_sideband]) / math.log(2)  # the mean of an exponential distribution
    noise = np.clip(noise, MIN_NOISE_FRACTION * analysis.variance, analysis.variance)
    return float(powers[is_sideband].mean() / noise)
