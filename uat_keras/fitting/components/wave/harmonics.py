"""Selection of the harmonics of a wave."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ....arrays import Array
from ...plausibility import PROHIBITIVE_PENALTY
from ...residuals import Proposal, ResidualAnalysis
from .basis import WaveBasis
from .penalties import (
    DISTINCT_CYCLES,
    MIN_HARMONIC_CYCLES,
    MIN_STRONG_RATIO,
    list_harmonic_penalties,
)

type Guess[W] = tuple[W, float]  # a wave, and its estimated RSS reduction

MAX_ORDER_COUNT = 24  # sinusoids that are selected; with gaps, the orders may go twice as high
ORDERS_PER_CYCLE = 3  # after the first cycle of a slow wave; more could fit any shape
NYQUIST_TOLERANCE = 0.4  # in cycles: a harmonic this near the Nyquist frequency lies on it
MIN_REMAINING_FRACTION = 0.02  # of the RSS: the periodogram cannot predict a larger reduction
MIN_ORDER_SNR = 3.0  # orders are tried, strongest first, until power/variance falls below this
EXTRA_ORDER_COUNT = 4  # that are tried beyond twice the highest current order
COMB_SHIFTS = np.linspace(-0.06, 0.06, 5)  # in cycles: the error of a peak's frequency
MAX_IRREGULAR_ORDER = 2.5  # of a peak on irregular t, where aliases form false combs
MAX_REQUESTED_PEAK_ORDER = 4  # the highest peak may be any of the first few requested harmonics


def get_max_order(analysis: ResidualAnalysis, cycles: float) -> int:
    """Return the highest multiple of `cycles` that the series can support."""
    is_slow = cycles <= DISTINCT_CYCLES
    order = max(int(ORDERS_PER_CYCLE * (cycles - 1)), 1) if is_slow else 2 * MAX_ORDER_COUNT
    nyquist = analysis.problem.frequencies.nyquist
    if nyquist and cycles <= nyquist:
        return min(int((nyquist + NYQUIST_TOLERANCE) / cycles), order)
    return order


def _find_nyquist_order(analysis: ResidualAnalysis, cycles: float) -> int | None:
    order, nyquist = get_max_order(analysis, cycles), analysis.problem.frequencies.nyquist
    is_at_nyquist = nyquist and order > 1 and cycles <= nyquist < order * cycles + NYQUIST_TOLERANCE
    return order if is_at_nyquist else None


def add_harmonics[W: WaveBasis](analysis: ResidualAnalysis, wave: W, powers: Array) -> Guess[W]:
    """Return `wave` with the orders that are worth their penalty, given the power at each order.

    If none is, it gets the strongest, which may reduce the RSS more once it is optimized.
    """
    point_count = analysis.series.point_count
    rss = analysis.variance * point_count
    current_penalty = sum(list_harmonic_penalties(wave.orders, wave.is_season))
    best_improvement, best_orders, best_reduction = 0.0, wave.orders, 0.0
    orders, reduction = wave.orders, 0.0
    for order in (np.argsort(-powers) + 1).tolist():
        if order in wave.orders:
            continue
        orders, reduction = tuple(sorted([*orders, order])), reduction + float(powers[order - 1])
        improvement = -point_count * math.log(max(1 - reduction / rss, MIN_REMAINING_FRACTION))
        improvement += current_penalty - sum(list_harmonic_penalties(orders, wave.is_season))
        is_first_allowed = not best_reduction and improvement > -PROHIBITIVE_PENALTY / 2
        if improvement > best_improvement or is_first_allowed:
            best_improvement, best_orders, best_reduction = improvement, orders, reduction
        is_noise = powers[order - 1] < MIN_ORDER_SNR * (rss - reduction) / point_count
        if is_noise or len(orders) >= MAX_ORDER_COUNT:
            break
    nyquist_order = _find_nyquist_order(analysis, wave.cycles)
    return replace(wave, orders=best_orders, nyquist_order=nyquist_order), best_reduction


def guess_more_harmonics[W: WaveBasis](analysis: ResidualAnalysis, wave: W) -> Iterator[Guess[W]]:
    """Yield a wave of the model with more harmonics, if it may have more."""
    max_order = get_max_order(analysis, wave.cycles)
    is_full = len(wave.orders) >= min(max_order, MAX_ORDER_COUNT)
    if is_full or (wave.cycles <= MIN_HARMONIC_CYCLES and not wave.period):
        return
    orders = np.arange(1, min(max_order, 2 * wave.orders[-1] + EXTRA_ORDER_COUNT) + 1)
    if analysis.problem.frequencies.nyquist and not wave.modulations:
        powers = analysis.periodogram.get_powers(wave.cycles * orders)
    else:
        complete = replace(wave, orders=tuple(orders.tolist()), nyquist_order=None)
        columns = analysis.series.whiten(complete.compute_columns(analysis.series.t))
        squared_norms = np.vecdot(columns, columns).reshape(-1, 2).mean(axis=1)
        powers = ((columns @ analysis.whitened_residual) ** 2).reshape(-1, 2).sum(
            axis=1
        ) / squared_norms
    yield add_harmonics(analysis, wave, powers)


def propose_fewer_harmonics(analysis: ResidualAnalysis, wave: WaveBasis) -> Iterator[Proposal]:
    """Yield models in which `wave` lacks its weakest harmonic, or all its insignificant ones."""
    solution = analysis.solution
    columns = solution.get_column_slice(wave)
    pairs = (slice(i, min(i + 2, columns.stop)) for i in range(columns.start, columns.stop, 2))
    fundamental_cost, *harmonic_costs = map(solution.estimate_rss_increase, pairs)
    costs, penalties = (
        np.array(harmonic_costs),
        list_harmonic_penalties(wave.orders, wave.is_season),
    )
    is_weak, is_weakest = costs < np.array(penalties) * analysis.variance, costs == costs.min()
    for is_dropped in (is_weak, is_weakest) if is_weak.sum() > 1 else (is_weakest,):
        reduced = replace(wave, orders=(1, *np.array(wave.orders[1:])[~is_dropped].tolist()))
        yield Proposal(analysis.replace_component(wave, reduced), -costs[is_dropped].sum())
    top_cycles = wave.cycles * wave.orders[-1]
    if len(wave.orders) == 2 and wave.chirp is None and top_cycles < wave.bounds[1]:
        harmonic_alone = replace(wave, cycles=top_cycles, orders=(1,), nyquist_order=None)
        yield Proposal(analysis.replace_component(wave, harmonic_alone), -fundamental_cost)


def guess_subharmonics[W: WaveBasis](
    analysis: ResidualAnalysis, peak: W, power: float
) -> Iterator[Guess[W]]:
    """Yield the waves that have the frequency of `peak` as one of the requested harmonics."""
    for order in peak.orders[1:MAX_REQUESTED_PEAK_ORDER]:
        wave = replace(peak, cycles=peak.cycles / order)
        is_present = analysis.periodogram.get_power(wave.cycles) > MIN_STRONG_RATIO**2 * power
        if is_present and wave.cycles > analysis.problem.frequencies.min_cycles:
            yield wave, analysis.estimate_reduction(wave.compute_columns(analysis.series.t))


def guess_harmonic_comb[W: WaveBasis](analysis: ResidualAnalysis, peak: W) -> Iterator[Guess[W]]:
    """Yield the best wave that has `peak` as one of many harmonics, by harmonic summation."""
    periodogram, orders = analysis.periodogram, np.arange(1, MAX_ORDER_COUNT + 1)
    cycles = ((peak.cycles + COMB_SHIFTS[:, None]) / orders).ravel()
    lowest = 0 if analysis.problem.frequencies.nyquist else peak.cycles / MAX_IRREGULAR_ORDER
    cycles = cycles[cycles > max(MIN_HARMONIC_CYCLES, peak.bounds[0], lowest)]
    if not len(cycles):
        return
    at_orders, between = (periodogram.get_powers(cycles[:, None] * (orders + h)) for h in (0, 0.5))
    powers = (at_orders - between).clip(0)  # a broad band of power is no comb
    remaining = np.maximum(
        1 - powers.cumsum(axis=1) / analysis.solution.rss, MIN_REMAINING_FRACTION
    )
    penalties = np.cumsum([0, *list_harmonic_penalties(tuple(orders.tolist()))])
    scores = analysis.series.point_count * np.log(remaining) + penalties
    best = int(scores.min(axis=1).argmin())
    max_order = get_max_order(analysis, cycles[best])
    if max_order > 1 and scores[best].argmin():
        fundamental = replace(peak, cycles=float(cycles[best]))
        wave, reduction = add_harmonics(analysis, fundamental, powers[best, :max_order])
        yield wave, reduction + float(powers[best, 0])
