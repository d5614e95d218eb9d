"""Spectra, decays and transients as a laboratory records them, fitted with no options."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy import arange, exp, linspace, pi, sin
from pytest import approx

import uat_keras as uat

RNG = np.random.default_rng


def evaluate_gaussian(x, centre, width):
    return exp(-(((x - centre) / width) ** 2) / 2)


def evaluate_lorentzian(x, centre, width):
    return 1 / (1 + ((x - centre) / width) ** 2)


def add_noise(y, noise_std):
    return y + RNG(0).normal(0, noise_std, len(y))


def list_term_names(fit):
    return [term.NAME for term in fit.terms]


@pytest.mark.parametrize("has_sigma", [False, True])
def test_diffraction_pattern_with_an_imperfect_line_shape_has_its_four_peaks(has_sigma):
    x, heights = linspace(20, 52, 840), {25: 66000, 35: 5700, 43: 1900, 49: 4000}
    shapes = [
        h * (0.9 * evaluate_gaussian(x, c, 0.13) + 0.1 * evaluate_lorentzian(x, c, 0.15))
        for c, h in heights.items()
    ]
    y = RNG(0).poisson(100 + sum(shapes))
    fit = uat.fit(x, y, sigma=np.sqrt(y) if has_sigma else None)
    assert [term.centre for term in fit.terms] == approx([*heights], abs=0.01)
    assert [term.height for term in fit.terms] == approx([*heights.values()], rel=0.04)


def test_counts_of_two_close_decays_give_two_exponentials():
    x = linspace(0, 48, 1700)
    fit = uat.fit(x, RNG(0).poisson(3700 * exp(-x / 4.8) + 4400 * exp(-x / 2.7) + 9))
    assert [term.decay for term in fit.terms] == approx([2.7, 4.8], rel=0.05)


def test_mixed_line_shape_is_one_voigt_peak():
    x = linspace(0, 20, 400)
    y = 6 * evaluate_gaussian(x, 9, 1.15) + 4 * evaluate_lorentzian(x, 9, 1.35)
    fit = uat.fit(x, add_noise(y, 0.15))
    assert list_term_names(fit) == ["Voigt peak"] and fit.terms[0].fraction == approx(0.4, abs=0.06)


def test_broad_bands_on_a_falling_baseline_are_peaks_on_an_exponential():
    x = linspace(580, 1380, 2000)
    y = 2e3 + 27e3 * exp(-(x - 580) / 110) + 21e3 * evaluate_lorentzian(x, 1082, 45)
    y += 4e3 * evaluate_gaussian(x, 800, 25) + 5e3 * evaluate_gaussian(x, 950, 22)
    baseline, *peaks = uat.fit(x, add_noise(y, 60)).terms
    assert [baseline.decay, *(peak.centre for peak in peaks)] == approx([110, 800, 950, 1082], 0.01)


def test_narrow_weak_peak_is_found_in_a_long_spectrum():
    x = arange(6000.0)
    y = 30 * evaluate_gaussian(x, 2000, 3) + evaluate_gaussian(x, 2050, 2)
    assert [term.centre for term in uat.fit(x, add_noise(y, 0.1)).terms] == approx(
        [2000, 2050], abs=1
    )


@pytest.mark.parametrize("name", ["onset", "pulse"])
def test_transient_has_its_start_and_time_constant(name, evaluate_formula):
    x = linspace(-1, 5, 600)
    decay = exp(-x / 0.7)
    y = add_noise(5 * (x > 0) * (1 - decay if name == "onset" else decay), 0.03)
    for fit in (uat.fit(x, y), uat.fit(x, y, **{f"{name}s": 1})):
        assert list_term_names(fit) == [name] and not fit.warnings
        for parameter, expected in (("at", 0), ("decay", 0.7)):
            value, error = fit.parameters[parameter]
            assert abs(value - expected) < 3 * error < 0.02
    assert evaluate_formula(fit.formula(), x) == approx(fit(x), abs=1e-6)


def test_harmonics_without_their_fundamental_are_one_wave():
    x = linspace(0, 10, 2000)
    y = sum(sin(2 * pi * order * x / 0.61 + order**2) for order in (2, 3, 4, 5))
    assert uat.fit(x, add_noise(y, 0.05)).periods == approx([0.61], rel=1e-4)


@pytest.mark.parametrize("seed", range(6))
def test_the_unit_of_x_does_not_affect_whether_a_weak_wave_is_found(seed):
    x = arange(60.0)
    y = 0.5 * sin(2 * pi * x / 12) + RNG(seed).normal(0, 0.6, 60)
    assert 1.7 * uat.fit(x, y).periods == approx(uat.fit(1.7 * x, y).periods)


def test_few_points_that_suit_two_shapes_give_a_warning_that_names_the_other():
    x = np.repeat([0, 1, 2, 4, 8, 16], 3)
    fit = uat.fit(x, add_noise(8 / (1 + (x / 3) ** 3), 0.5))
    assert {"sigmoid", "Hill saturation"} & {*list_term_names(fit)}
    assert "Another model fits about as well" in " ".join(fit.warnings)


def test_plot_has_error_bars_and_logarithmic_axes_where_the_data_spans_decades():
    x = np.geomspace(1, 1000, 30)
    fit = uat.fit(x, 2 * x * add_noise(np.ones(30), 0.05), sigma=0.1 * x, degree=1)
    ax, linear = fit.plot(), fit.plot(xscale="linear", yscale="linear")
    assert (ax.get_xscale(), ax.get_yscale(), linear.get_yscale()) == ("log", "log", "linear")
    lengths = [np.ptp(segment[:, 1]) for segment in ax.collections[0].get_segments()]
    assert lengths == approx(0.2 * x)
    plt.close("all")


def test_small_term_beside_another_type_gives_a_warning():
    x = linspace(0, 10, 300)
    fit = uat.fit(x, add_noise(exp(-x / 2) + 0.04 * evaluate_gaussian(x, 6, 0.3), 0.003))
    assert list_term_names(fit) == ["exponential", "Gaussian peak"]
    assert "Gaussian peak is small" in " ".join(fit.warnings)


@pytest.mark.parametrize("seed", range(3))
def test_two_waves_in_nearly_the_ratio_of_harmonics_stay_separate(seed):
    x = np.sort(RNG(seed).uniform(0, 100, 200))
    y = sin(2 * pi * x / 14.92 + seed) + 0.7 * sin(2 * pi * x / 10.17) + x / 10
    assert uat.fit(x, add_noise(y, 0.1)).periods == approx([14.92, 10.17], rel=0.005)
