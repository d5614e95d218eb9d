"""Seeded families of problems with known true terms, for `recovery.py` and the tests.

Each function in `FAMILIES` returns a `Case` and its noise-free signal. Its docstring is its row
label in the recovery table.
"""

from dataclasses import dataclass, field

import numpy as np
from scipy.signal import lfilter


@dataclass
class Case:
    """Data and their true terms, over t in [0, 1]. `cycles` are frequencies per unit of t."""

    t: np.ndarray
    cycles: list = field(default_factory=list)
    harmonics: int = 1
    degree: int = 0
    knots: list = field(default_factory=list)
    powers: list = field(default_factory=list)  # (offset, exponent)
    x: np.ndarray = None
    y: np.ndarray = None
    shapes: list = field(default_factory=list)
    max_noise: float = 0.3  # upper bound of `noise`, the standard deviation
    likelihood: str = "normal"  # of the noise; the signal is then the positive mean itself
    noise: float = 0.0  # the standard deviation, or its largest value
    rss: float = 0.0  # residual sum of squares of the true curve


def sample_log_uniform(rng, low, high, size=None):
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def sample_separated(sample, min_gap):
    """Return sorted values of `sample()` at least `min_gap` apart, by rejection sampling."""
    while np.diff(values := np.sort(sample())).min(initial=np.inf) < min_gap:
        pass
    return list(values)


def sample_sinusoid(rng, t, cycles, amplitude=1.0):
    return amplitude * np.sin(2 * np.pi * (cycles * t + rng.random()))


def sample_polynomial(rng, t, degree, amplitude):
    weights = rng.normal(size=degree + 1)
    weights[-1] += np.sign(weights[-1]) * 0.3
    values = np.polyval(weights[::-1], 2 * t - 1)
    return amplitude * values / (np.ptp(values) / 2 or 1)


def sample_gapped_times(rng, point_count):
    t = rng.random(3 * point_count)
    for start in rng.random(rng.integers(1, 5)):
        t = t[(t < start) | (t > start + rng.uniform(0.03, 0.15))]
    t = np.sort(t[:point_count])
    return (t - t[0]) / (t[-1] - t[0])


def create_sinusoid(rng, t):
    """One sinusoid, up to Nyquist"""
    cycles = rng.uniform(2, (len(t) - 1) / 2)
    return Case(t, [cycles]), sample_sinusoid(rng, t, cycles)


def create_undersampled_sinusoid(rng, t):
    """Uneven and gapped, periods of 0.1 to 1 mean spacing"""
    t, cycles = sample_gapped_times(rng, len(t)), len(t) * rng.uniform(1, 10)
    return Case(t, [cycles]), sample_sinusoid(rng, t, cycles)


def create_sinusoids_with_trend(rng, t):
    """1 to 3 sinusoids plus a polynomial up to 1,000 times larger"""
    count, degree = rng.integers(1, 4), int(rng.integers(1, 5))
    cycles = sample_separated(lambda: sample_log_uniform(rng, 3, len(t) / 2.5, count), 2)
    sinusoids = sum(sample_sinusoid(rng, t, f, rng.uniform(0.5, 1)) for f in cycles)
    trend = sample_polynomial(rng, t, degree, sample_log_uniform(rng, 1, 1000))
    return Case(t, cycles, degree=degree), sinusoids + trend


def create_close_frequencies(rng, t):
    """Two sinusoids half a cycle apart"""
    f = rng.uniform(5, len(t) / 3)
    return Case(t, [f, f + 0.5]), sample_sinusoid(rng, t, f) + sample_sinusoid(
        rng, t, f + 0.5, rng.uniform(0.5, 1)
    )


def create_low_frequency_sinusoid(rng, t):
    """Only 0.8 to 2.5 cycles"""
    cycles = rng.uniform(0.8, 2.5)
    return Case(t, [cycles]), sample_sinusoid(rng, t, cycles)


def create_timestamp_series(rng, t):
    """Unix timestamps, y scaled by 1e-9 to 1e6"""
    cycles = sample_log_uniform(rng, 3, len(t) / 2.5)
    x = 1.7e9 + np.arange(len(t)) * rng.choice([1.0, 60.0, 3600.0])
    return Case(t, [cycles], degree=1, x=x), sample_sinusoid(rng, t, cycles) + rng.normal() * t


def create_polynomial(rng, t):
    """No sinusoid: a polynomial of degree 0 to 4"""
    degree = int(rng.integers(0, 5))
    return Case(t, degree=degree), sample_polynomial(rng, t, degree, 1)


def create_kinks(rng, t):
    """A line with 1 to 4 kinks"""
    count = rng.integers(1, 5)
    knots = sample_separated(lambda: rng.uniform(0.1, 0.9, count), 0.1)
    slope_changes = rng.choice([-1, 1], count) * rng.uniform(0.5, 2, count)
    y = rng.normal() * t + np.maximum(t[:, None] - knots, 0) @ slope_changes
    return Case(t, degree=1, knots=knots), y / (np.ptp(y) / 2)


def create_power(rng, t):
    """A power term"""
    offset, exponent = (
        sample_log_uniform(rng, 0.003, 1),
        rng.choice([-1, 1]) * rng.uniform(0.2, 3.5),
    )
    y = rng.choice([-1, 1]) * (t + offset) ** exponent
    return Case(t, powers=[(offset, exponent)]), y / (np.ptp(y) / 2)


def create_harmonics(rng, t):
    """2 to 4 strong harmonics"""
    count = int(rng.integers(2, 5))
    cycles = sample_log_uniform(rng, 3, len(t) / 2.2 / count)
    amplitudes = rng.uniform(0.3, 1, count)
    amplitudes[rng.integers(2)] = 1
    y = sum(
        sample_sinusoid(rng, t, k * cycles, amplitude) for k, amplitude in enumerate(amplitudes, 1)
    )
    return Case(t, [cycles], harmonics=count), y


def _sample_shape(rng, t, shape_name):
    """Return a shape of height 1 to 2, either sign, that lies within the range of `t`."""
    sign, location = rng.choice([-1, 1]) * rng.uniform(1, 2), rng.uniform(0.15, 0.85)
    u = (t - location) / sample_log_uniform(rng, 0.01, 0.08)
    curves = {
        "exponential": lambda: np.exp(-t / sample_log_uniform(rng, 0.03, 0.4)),
        "Gaussian peak": lambda: np.exp(-(u**2) / 2),
        "Lorentzian peak": lambda: 1 / (1 + u**2),
        "sigmoid": lambda: 1 / (1 + np.exp(-u)),
        "step": lambda: 1.0 * (t > location),
    }
    return sign * curves[shape_name]()


def _create_shapes(rng, t, *shape_names):
    return Case(t, shapes=list(shape_names), max_noise=0.1), sum(
        _sample_shape(rng, t, shape_name) for shape_name in shape_names
    )


def create_damped_sinusoid(rng, t):
    """A damped or growing sinusoid"""
    cycles, rate = (
        sample_log_uniform(rng, 5, len(t) / 4),
        rng.choice([1, 1, -0.5]) * rng.uniform(1, 5),
    )
    envelope = np.exp(-rate * t)
    return Case(t, [cycles], shapes=["decay"]), sample_sinusoid(
        rng, t, cycles
    ) * envelope / envelope.max()


def create_chirp(rng, t):
    """A linear chirp"""
    cycles = sample_log_uniform(rng, 8, len(t) / 5)
    frequency_change = rng.choice([-1, 1]) * sample_log_uniform(rng, 2, cycles)
    return Case(t, [cycles], shapes=["chirp"]), sample_sinusoid(
        rng, t, cycles + frequency_change * (t - 1) / 2
    )


def create_exponentials(rng, t):
    """One or two exponentials"""
    time_constants = (
        sample_log_uniform(rng, 0.12, 0.4) / np.array([1, rng.uniform(5, 10)])[: rng.integers(1, 3)]
    )
    y = sum(rng.uniform(0.7, 1.5) * np.exp(-t / time_constant) for time_constant in time_constants)
    return Case(t, shapes=["exponential"] * len(time_constants), max_noise=0.03), y


def create_gaussian_peaks(rng, t):
    """1 to 3 Gaussian peaks"""
    count = rng.integers(1, 4)
    locations = sample_separated(lambda: rng.uniform(0.1, 0.9, count), 0.1)
    widths, heights = (
        sample_log_uniform(rng, 0.01, 0.05, len(locations)),
        rng.uniform(1, 2, len(locations)),
    )
    y = np.exp(-(((t[:, None] - locations) / widths) ** 2) / 2) @ heights
    return Case(t, shapes=["Gaussian peak"] * len(locations), max_noise=0.1), y


def create_sigmoid(rng, t):
    """A sigmoid"""
    return _create_shapes(rng, t, "sigmoid")


def create_step(rng, t):
    """A step"""
    return _create_shapes(rng, t, "step")


def create_saturation(rng, t):
    """A Hill saturation"""
    odds = (t / sample_log_uniform(rng, 0.03, 0.35)) ** rng.uniform(0.8, 4)
    return Case(t, shapes=["Hill saturation"], x=50 * t, max_noise=0.05), 2 * odds / (1 + odds)


def create_lorentzian_peak(rng, t):
    """A Lorentzian peak"""
    return _create_shapes(rng, t, "Lorentzian peak")


def create_mixture(rng, t):
    """Two of exponential, peak, sigmoid and step, often with a sinusoid or a line"""
    shape_names = ["exponential", "Gaussian peak", "sigmoid", "step"]
    case, y = _create_shapes(rng, t, *rng.choice(shape_names, 2, replace=False).tolist())
    case.max_noise, case.degree = 0.03, int(rng.random() < 0.3)
    case.cycles = [sample_log_uniform(rng, 6, len(t) / 3)] * (rng.random() < 0.6)
    return case, y + sum(sample_sinusoid(rng, t, f, 0.5) for f in case.cycles) + case.degree * t


def _sample_stratified_locations(rng, count):
    """Return one location from the central half of each of `count` strata of [0.05, 0.95]."""
    return 0.05 + 0.9 * (np.arange(count) + rng.uniform(0.25, 0.75, count)) / count


def create_spectrum(rng, t):
    """4 to 12 Gaussian peaks, often on a line"""
    count, degree = rng.integers(4, 13), int(rng.random() < 0.5)
    u = (
        (t[:, None] - _sample_stratified_locations(rng, count))
        * count
        / rng.uniform(0.08, 0.2, count)
    )
    y = np.exp(-(u**2) / 2) @ rng.uniform(0.5, 2, count) + degree * t
    return Case(t, degree=degree, shapes=["Gaussian peak"] * count, max_noise=0.05), y


def create_multiple_steps(rng, t):
    """2 to 6 steps"""
    count = rng.integers(2, 7)
    heights = rng.choice([-1, 1], count) * rng.uniform(0.7, 2, count)
    y = (t[:, None] > _sample_stratified_locations(rng, count)) @ heights
    return Case(t, shapes=["step"] * count, max_noise=0.1), y


def _sample_positive_curve(rng, t, dynamic_range):
    """Return a decay or 1 to 3 peaks, `dynamic_range` times as high as their background of 1."""
    create = create_exponentials if rng.random() < 0.5 else create_gaussian_peaks
    case, y = create(rng, t)
    return case, 1 + dynamic_range * y / y.max()


def create_counts(rng, t):
    """Poisson counts: decays or peaks on a background of 0.5 to 100"""
    background = sample_log_uniform(rng, 0.5, 100)
    case, y = _sample_positive_curve(rng, t, sample_log_uniform(rng, 500, 50_000) / background)
    case.likelihood = "poisson"
    return case, background * y


def create_relative_noise(rng, t):
    """Noise of up to 10% of y: decays or peaks over 1 to 3 decades"""
    case, y = _sample_positive_curve(rng, t, sample_log_uniform(rng, 10, 1000))
    case.likelihood, case.max_noise = "relative", 0.1
    return case, y


def create_voigt_peaks(rng, t):
    """1 or 2 pseudo-Voigt peaks"""
    count = rng.integers(1, 3)
    locations, fraction = _sample_stratified_locations(rng, count), rng.uniform(0.3, 0.7)
    squares = ((t[:, None] - locations) / sample_log_uniform(rng, 0.02, 0.06, count)) ** 2
    y = (fraction / (1 + squares) + (1 - fraction) * 2**-squares) @ rng.uniform(1, 2, count)
    return Case(t, shapes=["Voigt peak"] * count, max_noise=0.02), y


def create_onset(rng, t):
    """A rise, or a jump and its decay, that starts at an onset"""
    elapsed, name = t - rng.uniform(0.1, 0.6), str(rng.choice(["onset", "pulse"]))
    decay = np.exp(-np.maximum(elapsed, 0) / sample_log_uniform(rng, 0.03, 0.25))
    y = 1 - decay if name == "onset" else decay * (elapsed > 0)
    return Case(t, shapes=[name], max_noise=0.05), rng.choice([-2, 2]) * y


def create_unequal_peaks(rng, t):
    """3 to 5 Gaussian peaks whose heights span three decades"""
    count = rng.integers(3, 6)
    widths = sample_log_uniform(rng, 1.5 / len(t), 0.015, count)
    u = (t[:, None] - _sample_stratified_locations(rng, count)) / widths
    y = np.exp(-(u**2) / 2) @ rng.permutation(np.geomspace(0.1, 100, count))
    return Case(t, shapes=["Gaussian peak"] * count, max_noise=0.01), y


def create_missing_fundamental(rng, t):
    """Harmonics 2 to 4 or 5, without their fundamental"""
    count = int(rng.integers(4, 6))
    cycles = sample_log_uniform(rng, 4, len(t) / 2.2 / count)
    orders = range(2, count + 1)
    y = sum(sample_sinusoid(rng, t, k * cycles, rng.uniform(0.3, 1)) for k in orders)
    return Case(t, [cycles], harmonics=count), y


# A family's index is part of its seed, so append new families at the end.
FAMILIES = [
    create_sinusoid,
    create_undersampled_sinusoid,
    create_sinusoids_with_trend,
    create_close_frequencies,
    create_low_frequency_sinusoid,
    create_timestamp_series,
    create_polynomial,
    create_kinks,
    create_power,
    create_harmonics,
    create_damped_sinusoid,
    create_chirp,
    create_exponentials,
    create_gaussian_peaks,
    create_sigmoid,
    create_step,
    create_saturation,
    create_mixture,
    create_lorentzian_peak,
    create_spectrum,
    create_multiple_steps,
    create_counts,
    create_relative_noise,
    create_voigt_peaks,
    create_onset,
    create_unequal_peaks,
    create_missing_fundamental,
]


def create_case(family, seed, has_outliers=False):
    """Return a case of 200 to 1,500 points, with noise between 0.001 and its `max_noise`.

    With `has_outliers`, one to five points are displaced by 10 to 100 standard deviations.
    """
    rng = np.random.default_rng([FAMILIES.index(family), seed])
    case, signal = family(rng, np.linspace(0, 1, rng.integers(200, 1501)))
    case.noise = sample_log_uniform(rng, 0.001, case.max_noise)
    unit_noise = rng.normal(size=len(signal))
    truth = signal + rng.normal() * (case.likelihood == "normal")
    stds = np.full(len(signal), case.noise) * (signal if case.likelihood == "relative" else 1)
    case.y = truth + stds * unit_noise
    if case.likelihood == "poisson":
        case.y, stds = rng.poisson(signal).astype(float), np.sqrt(signal + 1)
    case.noise = stds.max()
    if case.x is None:
        case.x = (case.t + rng.uniform(-2, 2)) * sample_log_uniform(rng, 0.1, 1000)
    for index in rng.choice(len(signal), rng.integers(1, 6) * has_outliers, replace=False):
        shift = rng.choice([-1, 1]) * sample_log_uniform(rng, 10, 100) * stds[index]
        case.y[index] += round(abs(shift)) if case.likelihood == "poisson" else shift
    case.rss = np.sum((case.y - truth) ** 2)
    if family is create_timestamp_series:
        scale = sample_log_uniform(rng, 1e-9, 1e6)
        case.y, case.noise, case.rss = scale * case.y, scale * case.noise, scale**2 * case.rss
    return case


def list_term_names(fit):
    """Return the sorted term names of `fit`: one per harmonic, degree and modulation."""
    names = []
    for term in fit.terms:
        names += [term.NAME] * (term.neurons if term.NAME == "polynomial" else 1)
        if term.NAME == "sinusoid" and term.harmonic == 1:
            names += (
                ["fundamental"]
                + ["decay"] * bool(term.decay < np.inf)
                + ["chirp"] * bool(term.chirp)
            )
    return sorted(names)


def is_recovered(case, fit):
    """Return whether `fit` has exactly the true terms, with frequencies within 0.4 cycles."""
    names = ["fundamental", *["sinusoid"] * case.harmonics] * len(case.cycles) + case.shapes
    names += (
        ["polynomial"] * case.degree + ["kink"] * len(case.knots) + ["power"] * len(case.powers)
    )
    if list_term_names(fit) != sorted(names):
        return False
    cycles = np.sort(np.ptp(case.x) / fit.periods)
    return "chirp" in names or np.allclose(cycles, sorted(case.cycles), rtol=0, atol=0.4)


def sample_ar1_noise(rng, point_count, correlation):
    """Return AR(1) noise of variance 1."""
    noise = lfilter([1], [1, -correlation], rng.normal(size=point_count + 200))[200:]
    return noise * np.sqrt(1 - correlation**2)


def measure_coverage(fit, correlation, case_count):
    """Return the coverage of ±2 standard errors for each parameter of a sinusoid plus a line."""
    is_covered = []
    for seed in range(case_count):
        rng = np.random.default_rng(seed)
        x = np.arange(float(rng.integers(200, 1501)))
        period = sample_log_uniform(rng, 4, len(x) / 5)
        y = np.sin(2 * np.pi * x / period - 1) + 0.002 * x + 3
        result = fit(
            x, y + 0.25 * sample_ar1_noise(rng, len(x), correlation), sinusoids=1, degree=1
        )
        (sinusoid, line), (sinusoid_errors, line_errors) = result.terms, result.errors
        deviations = [sinusoid.period - period, sinusoid.amplitude - 1, sinusoid.phase - 1]
        deviations += [line.coefficients[0] - 0.002, result.offset - 3]
        errors = [*sinusoid_errors.values(), *line_errors["coefficients"], result.offset_error]
        is_covered.append(np.abs(deviations) < 2 * np.array(errors))
    return dict(
        zip(["period", "amplitude", "phase", "slope", "constant"], np.mean(is_covered, axis=0))
    )
