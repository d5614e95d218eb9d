"""`fixed` and `bounds` on the built-in terms, against SciPy."""

import numpy as np
import pytest
import scipy.optimize
from pytest import approx

import uat_keras as uat

X = np.linspace(0, 10, 150)
NOISE = np.random.default_rng(0).normal(0, 0.02, 150)
OPTIONS = {"likelihood": "normal", "outliers": False}


def compute_peaks(x, centre_1, height_1, centre_2, height_2, offset, width=0.5):
    first, second = (np.exp(-(((x - centre) / width) ** 2) / 2) for centre in (centre_1, centre_2))
    return height_1 * first + height_2 * second + offset


PEAKS = compute_peaks(X, 3, 1, 7, 2, 0.3) + NOISE


def test_bare_name_fixes_every_term_and_matches_curve_fit(tmp_path):
    fit = uat.fit(X, PEAKS, gaussians=2, sinusoids=0, fixed={"width": 0.5}, **OPTIONS)
    values, covariance = scipy.optimize.curve_fit(compute_peaks, X, PEAKS, [3, 1, 7, 2, 0])
    free = [estimate for name, estimate in fit.parameters.items() if "width" not in name]
    assert np.array(free) == approx(np.c_[values, covariance.diagonal() ** 0.5], rel=1e-4)
    assert fit.parameters["width_1"] == fit.parameters["width_2"] == (0.5, 0)
    assert [term.NAME for term in fit.terms] == ["Gaussian peak"] * 2
    fit.save(tmp_path / "fit.json")
    assert uat.load(tmp_path / "fit.json").parameters == fit.parameters


def test_other_terms_move_when_a_fixed_value_displaces_them():
    fit = uat.fit(X, PEAKS, gaussians=2, sinusoids=0, fixed={"centre_1": 7})
    assert fit.parameters["centre_2"].value == approx(3, abs=0.02)


@pytest.mark.parametrize("offset", [0, 1])
def test_fixed_offset(offset):
    y = 5 * np.exp(-X / 2) + offset + NOISE
    fit = uat.fit(X, y, fixed={"offset": offset})
    expected, _ = scipy.optimize.curve_fit(lambda x, a, t: a * np.exp(-x / t), X, y - offset)
    assert (fit.offset, fit.offset_error) == (offset, 0)
    assert fit.parameters["decay"].value == approx(expected[1])


def test_harmonics_follow_a_bounded_period_and_known_periods_stay_fixed():
    y = np.sin(3 * X) + 0.4 * np.sin(6 * X + 1) + 0.3 * X + NOISE
    fit = uat.fit(X, y, sinusoids=1, harmonics=2, degree=1, bounds={"period": (2.096, None)})
    assert [term.period for term in fit.terms[:2]] == approx([2.096, 1.048], rel=1e-12)
    assert fit.terms[2].coefficients == approx([0.3], abs=0.01) and "lower bound" in fit.warnings[0]
    known = uat.fit(X, y, periods=[2.094], sinusoids=1, harmonics=2, degree=1, fixed={"c1": 0.3})
    assert known.parameters["period_1"] == approx((2.094, 0)) and known.degrees_of_freedom == 145


def test_step_keeps_the_error_of_its_location_and_can_be_fixed():
    y = 3 * (X > 4.2) + NOISE
    fit = uat.fit(X, y, steps=1, fixed={"height": 3})
    assert fit.parameters["at"] == approx((4.195, 0.017), abs=0.005)
    assert uat.fit(X, y, steps=1, fixed={"at": 4.2}).parameters["at"] == (4.2, 0)


def test_drift_is_kept_with_the_errors_of_the_other_parameters():
    x, generator = np.arange(400), np.random.default_rng(0)
    y = np.cumsum(generator.normal(0, 0.3, 400)) + 3 * np.sin(x / 2) + generator.normal(0, 0.2, 400)
    free, fit = uat.fit(x, y), uat.fit(x, y, fixed={"amplitude": 3})
    assert fit.has_drift and fit.parameters["amplitude"] == (3, 0)
    assert fit.parameters["period"] == approx(free.parameters["period"], rel=0.05)
    assert fit.degrees_of_freedom == free.degrees_of_freedom + 1


def test_unknown_name_lists_the_selected_parameters():
    with pytest.raises(ValueError, match=r"centre_1.*did you mean 'centre'"):
        uat.fit(X, PEAKS, gaussians=2, sinusoids=0, fixed={"center": 3})
