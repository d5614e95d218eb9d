"""`fit_groups`, against separate fits and against one joint `curve_fit`."""

import json
import math
import pickle
import re
import threading

import joblib
import numpy as np
import pandas as pd
import pytest
import scipy.optimize
from matplotlib.figure import Figure
from pytest import approx

import uat_keras as uat

MODEL = "a*exp(-x/tau) + c"
OPTIONS = {"likelihood": "normal", "outliers": False}


def create_data(point_count=15, noise=(0.05, 0.05, 0.05)):
    """Return x, y and the group numbers, with the groups interleaved."""
    x, groups = np.repeat(np.linspace(0, 6, point_count), 3), np.tile([0, 1, 2], point_count)
    errors = np.random.default_rng(0).normal(0, np.take(noise, groups))
    return x, (groups + 2) * np.exp(-x / 2) + 1 + errors, groups


def fit_with_scipy(x, y, groups, **options):
    """Return the values and the covariance of three amplitudes, then of the shared tau and c."""

    def evaluate_model(_, *values):
        return np.take(values, groups) * np.exp(-x / values[3]) + values[4]

    return scipy.optimize.curve_fit(evaluate_model, x, y, [2, 3, 4, 2, 1], **options)


X, Y, GROUPS = create_data()


@pytest.mark.parametrize("options", [{"model": MODEL}, {"exponentials": 1, "sinusoids": 0}])
def test_independent_groups_equal_separate_fits(options):
    y = np.where(np.arange(45) == 4, np.nan, Y)
    fits = uat.fit_groups(X, y, np.take(["b", "a", "c"], GROUPS), x_range=(0, 5.9), **options)
    assert list(fits) == ["b", "a", "c"] and [fit.dropped for fit in fits.values()] == [0, 1, 0]
    expected = uat.fit(X[GROUPS == 1], y[GROUPS == 1], x_range=(0, 5.9), **options)
    assert fits["a"].parameters == expected.parameters
    assert fits["a"].residuals[GROUPS == 1] == approx(expected.residuals, nan_ok=True)
    name, estimate = next(iter(expected.parameters.items()))
    assert tuple(fits.to_frame().loc["a", [name, f"{name}_stderr"]]) == estimate


@pytest.mark.parametrize(("point_count", "sigma"), [(15, None), (2, None), (15, 0.06)])
def test_shared_parameters_have_the_covariance_of_one_joint_fit(point_count, sigma):
    x, y, groups = create_data(point_count)
    fits = uat.fit_groups(x, y, groups, model=MODEL, shared=["tau", "c"], sigma=sigma, **OPTIONS)
    values, covariance = fit_with_scipy(x, y, groups, sigma=sigma, absolute_sigma=bool(sigma))
    for group, fit in fits.items():
        assert not fit.warnings
        indices = [group, 3, 4]
        assert [each.value for each in fit.parameters.values()] == approx(values[indices], rel=1e-5)
        assert fit.covariance == approx(covariance[np.ix_(indices, indices)], rel=1e-3)


def test_a_noisy_group_gets_a_lower_weight():
    noise = np.array([0.01, 0.01, 0.5])
    x, y, groups = create_data(60, noise)
    fits = uat.fit_groups(x, y, groups, model=MODEL, shared=["tau", "c"], **OPTIONS)
    values, covariance = fit_with_scipy(x, y, groups, sigma=noise[groups], absolute_sigma=True)
    assert fits[2].parameters["tau"].value == approx(values[3], abs=0.002)
    errors = [each.stderr for each in fits[2].parameters.values()]
    assert errors == approx(covariance.diagonal()[2:] ** 0.5, rel=0.15)


def test_built_in_terms_share_a_parameter_despite_an_outlier():
    y = np.where(np.arange(45) == 20, 1e6, Y)
    shared = ["decay", "offset"]
    fits = uat.fit_groups(X, y, GROUPS, exponentials=1, sinusoids=0, shared=shared)
    values, _ = fit_with_scipy(*(np.delete(column, 20) for column in (X, y, GROUPS)))
    assert [fit.terms[0].decay for fit in fits.values()] == approx([values[3]] * 3, rel=1e-4)
    assert fits[2].outliers.tolist() == [20]


def test_dates_have_one_epoch_so_that_a_location_can_be_shared():
    days = np.r_[0:40, 15:55]
    y = np.exp(-(((days - 30) / 6) ** 2)) + np.random.default_rng(0).normal(0, 0.01, 80)
    dates, model = np.datetime64("2024-01-01") + days, "a*exp(-((x - m)/s)**2)"
    fits = uat.fit_groups(dates, y, np.repeat([1, 2], 40), model=model, shared="m")
    assert fits[2].parameters["m"].value == approx(30, abs=0.1)
    assert fits[2].predict(np.datetime64("2024-01-31")) == approx(1, abs=0.02)


def test_table_reports_failures_and_unlabeled_rows_and_keeps_labels_as_text():
    labels = pd.DataFrame({"plate": 7, "well": np.take(["<b>", "$A_$", "\x1b[2J"], GROUPS)})
    labels.loc[0, "well"], labels.loc[1, "well"] = None, "single"
    fits = uat.fit_groups(X, Y, labels, model=MODEL)
    assert list(fits.failures) == [(7, "single")] and len(fits) == 3
    with pytest.raises(KeyError, match="distinct x"):
        fits[7, "single"]
    frame = fits.to_frame()
    assert frame.index.names == ["plate", "well"] and frame["points"].tolist() == [15, 14, 14, 0]
    assert "[7, single] Not fitted" in fits.summary() and "not fitted: 1" in fits.summary()
    assert "\x1b" not in fits.summary() and "&lt;b&gt;" in fits._repr_html_()
    groups = json.loads(json.dumps(fits.to_dict()))["groups"]
    assert groups[1]["label"] == {"plate": 7, "well": "<b>"} and "error" in groups[3]
    assert pickle.loads(pickle.dumps(fits)).summary() == fits.summary()
    figure = fits.plot(figure=Figure())
    figure.draw_without_rendering()
    assert "7, $A_$" in [ax.get_title() for ax in figure.axes]


def test_groups_run_on_the_configured_joblib_backend():
    thread_ids = set()

    def evaluate_model(x, a, tau, c):
        thread_ids.add(threading.get_ident())
        return a * np.exp(-x / tau) + c

    with joblib.parallel_config("threading", n_jobs=2):
        fits = uat.fit_groups(X, Y, GROUPS, model=evaluate_model, shared=["tau"])
    assert threading.get_ident() not in thread_ids
    assert fits.summary() == uat.fit_groups(X, Y, GROUPS, model=MODEL, shared=["tau"]).summary()


def test_untraceable_function_can_share_a_parameter():
    options = {"shared": ["tau", "c"], "initial": {"a": 1, "tau": 1, "c": 0}, **OPTIONS}
    fits = uat.fit_groups(
        X, Y, GROUPS, model=lambda x, a, tau, c: a * math.exp(-x / tau) + c, **options
    )
    values, covariance = fit_with_scipy(X, Y, GROUPS)
    assert fits[0].parameters["tau"] == approx((values[3], covariance[3, 3] ** 0.5), rel=1e-4)
    assert "cannot be traced" in fits[0].summary()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": [1, 2]}, "45 labels"),
        ({"groups": "well"}, "a label for each row"),
        ({"model": "a*epx(x)"}, ">>>epx<<<"),
        ({"shared": ["tua"]}, "did you mean 'tau'"),
        ({"shared": ["c"], "fixed": {"c": 1}}, "not fixed"),
        ({"shared": ["c"], "peaks": 1}, "only for the built-in terms"),
        ({"shared": ["x0"], "model": "a*(x < x0) + c"}, "at which it jumps"),
        ({"shared": ["offset"], "model": None, "y": np.where(GROUPS, Y, X)}, "the same terms"),
    ],
)
def test_invalid_argument_is_named(options, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        uat.fit_groups(**{"x": X, "y": Y, "groups": GROUPS, "model": MODEL} | options)


def test_neutralization_matches_the_published_midpoint(reference_directory):
    table = pd.read_csv(reference_directory / "neutralization.csv").query("virus == 'WT'")
    x, y = table["concentration"], table["fraction infectivity"]
    model, fixed = "bottom + (top - bottom)/(1 + (x/m)**s)", {"top": 1, "bottom": 0}
    fits = uat.fit_groups(x, y, table[["serum", "replicate"]], model=model, fixed=fixed)
    assert fits["FI6v3", 1].parameters["m"].value == approx(0.0167, abs=5e-5)


def test_errors_of_shared_parameters_cover_with_small_groups_of_unequal_noise():
    generator, groups = np.random.default_rng(1), np.repeat(np.arange(8), 3)
    x = np.tile([0.0, 1, 4], 8)
    noise = generator.normal(0, 0.02 * 1.5**groups)
    y = groups + 5 * np.exp(-x) + noise
    fits = uat.fit_groups(x, y, groups, model=MODEL, shared=["a", "tau"])
    value, stderr = fits[0].parameters["tau"]
    assert value == approx(1, abs=3 * stderr) and 0.01 < stderr < 0.1


def test_trend_in_the_residual_of_a_model_without_a_constant_has_bounded_errors(
    reference_directory,
):
    table = pd.read_csv(reference_directory / "neutralization.csv").query("virus == 'K280T'")
    fit = uat.fit(table["concentration"], table["fraction infectivity"], model="1/(1 + (x/m)**s)")
    assert fit.parameters["m"].stderr < fit.parameters["m"].value / 5


def test_group_without_measurements_is_left_out_of_a_joint_fit():
    x = np.arange(12.0)
    y = 3 * np.exp(-x / 3) + 0.03 * (-1) ** x
    data = np.tile(x, 3), np.r_[y, 2 * y, np.nan * y], np.repeat(list("ABC"), 12)
    fits = uat.fit_groups(*data, model="a*exp(-x/tau)", shared=["tau"])
    assert (list(fits), list(fits.failures)) == (["A", "B"], ["C"])
