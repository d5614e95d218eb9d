"""`Fit`: standard errors, bands, warnings, summary, plot and GIF."""

import pickle

import families
import matplotlib.pyplot as plt
import numpy as np
import pytest
from pytest import approx

import uat_keras as uat

RNG = np.random.default_rng


def create_noisy_sinusoid(x, period, noise=0.1):
    return x, np.sin(2 * np.pi * x / period) + noise * RNG(0).normal(size=len(x))


@pytest.mark.parametrize("correlation", [0, 0.85])
@pytest.mark.monte_carlo
def test_two_standard_errors_cover_about_95_percent(correlation):
    for name, coverage in families.measure_coverage(uat.fit, correlation, 400).items():
        assert 0.9 <= coverage <= 0.985, name


NIGHTLY_TIMES = np.sort(np.arange(200) // 2 + RNG(1).uniform(-0.03, 0.03, 200))


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (create_noisy_sinusoid(NIGHTLY_TIMES, 7.7, 1.0), {}, "has an alias"),
        (
            create_noisy_sinusoid(np.linspace(0, 6, 300), 10, 0.001),
            {},
            "longer than the range of x",
        ),
        (create_noisy_sinusoid(np.arange(300), 1), {}, "no better than a constant"),
        (
            create_noisy_sinusoid(np.arange(300), 7.7),
            {"sinusoids": 2},
            "weak enough to come from noise",
        ),
        (create_noisy_sinusoid(np.append(np.arange(300), 1e7), 7.7), {}, "1 of the x lie far"),
        (
            create_noisy_sinusoid(np.arange(300), 1e3),
            {"periods": [1.000001], "degree": 1},
            "cancel each other",
        ),
        (([0, 1, 2], [1, 5, 2]), {"degree": 2}, "as many parameters as points"),
    ],
)
def test_ambiguous_fit_has_a_warning_in_its_summary(data, options, message):
    fit = uat.fit(*data, **options)
    assert message in " ".join(fit.warnings) and message in fit.summary()


def test_well_determined_fit_has_no_warning_and_round_trips_through_pickle():
    x, y = create_noisy_sinusoid(np.sort(RNG(0).uniform(0, 100, 300)), 7.7)
    fit = uat.fit(x, y)
    copy = pickle.loads(pickle.dumps(fit))
    assert not fit.warnings and copy.summary() == fit.summary() == repr(fit)
    assert fit.r_squared == approx(1 - np.var(y - fit(x)) / np.var(y))
    assert "<table>" in fit._repr_html_() and "period 7.70" in fit._repr_html_()


def test_formula_and_keras_model_are_accurate_on_unix_timestamps(evaluate_formula):
    x = 1.7e9 + np.arange(600.0)
    y = np.sin(2 * np.pi * (x - x[0]) / 60)
    fit = uat.fit(x, y)
    assert fit.periods == approx([60], rel=1e-12)
    assert evaluate_formula(fit.formula(), x) == approx(y, abs=1e-8)
    assert fit.to_keras().predict(x, verbose=0)[:, 0] == approx(y, abs=1e-10)


@pytest.mark.parametrize(("period", "label", "x_max"), [(50, "$t_$", 999), (3.3, "phase", 1)])
def test_plot_is_phase_folded_when_there_are_many_cycles(period, label, x_max):
    ax = uat.fit(*create_noisy_sinusoid(np.arange(1000), period)).plot(labels=("$t_$", "y"))
    ax.figure.canvas.draw()
    residual_ax, (data, curve) = ax.figure.axes[-1], ax.lines
    assert residual_ax.get_xlabel().startswith(label) and curve.get_xdata().max() == x_max
    residuals = data.get_ydata() - np.interp(data.get_xdata(), *curve.get_data())
    assert residual_ax.lines[-1].get_ydata() == approx(residuals, abs=1e-3)
    plt.close(ax.figure)


def test_residuals_decrease_from_the_first_gif_frame_to_the_last(tmp_path, read_gif):
    x, y = create_noisy_sinusoid(np.arange(300), 40)
    uat.fit(x, y + 0.01 * x).save_gif(tmp_path / "fit.gif")
    residual_panels = read_gif(tmp_path / "fit.gif")[0][:, 306:394, 95:].astype(int)
    pixel_row_stds = [
        np.nonzero(panel[..., 2] - panel[..., 0] > 60)[0].std() for panel in residual_panels
    ]
    assert len(pixel_row_stds) > 10 and pixel_row_stds[-1] < pixel_row_stds[0] / 5
