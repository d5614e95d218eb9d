"""`discover`: formula recovery, noise handling, exports and input validation."""

import math
from functools import cache

import numpy as np
import pandas as pd
import pytest
import sympy
from pytest import approx

import uat_keras as uat

LAWS = {  # name: (range of each input, formula)
    "product": ((1, 5), "0.8*a**2*sqrt(b)/c"),
    "sinusoid": ((1, 3), "a*sin(2*b)"),
    "decay": ((0.5, 3), "3*a*exp(-b/c)"),
    "saturation": ((0.5, 5), "a*b/(b + c)"),
    "logarithm": ((1, 9), "a*log(b/c)"),
    "arcsine": ((1, 2), "c*arcsin(0.4*a/b)"),
    "signed": ((-2, 2), "a*b - c**2"),
}
VALID_COLUMN = np.linspace(1, 3, 30)


def create_table(name, row_count=70, seed=0):
    input_range, formula = LAWS[name]
    X = pd.DataFrame(
        np.random.default_rng(seed).uniform(*input_range, (row_count, 4)), columns=list("abcd")
    )
    return X, X.eval(formula)


@cache
def discover_law(name):
    return uat.discover(*create_table(name))


@pytest.mark.parametrize("name", LAWS)
def test_recovers_a_compact_formula_that_is_exact_on_held_out_rows(name):
    law = discover_law(name)
    X, y = create_table(name, seed=1)
    np.testing.assert_allclose(law.predict(X), y, rtol=1e-8, atol=1e-9)
    assert law.evidence.verdict == "exact" and "exact" in law.summary()
    assert len(law.formula()) <= 2 * len(LAWS[name][1])
    assert sympy.Symbol("d") not in law.sympy().free_symbols
    sizes = [alternative.size for alternative in law.alternatives]
    assert sizes == sorted(set(sizes)) and sizes[0] == 1


@pytest.mark.parametrize("name", LAWS)
def test_formula_sympy_keras_and_expression_match_predict(name, tmp_path):
    law = discover_law(name)
    X, _ = create_table(name, 20, seed=2)
    expected = approx(law.predict(X), rel=1e-9, abs=1e-12)
    assert law.predict(X[list("dcba")]) == expected and law.predict(X.to_numpy()) == expected
    assert eval(law.formula(), vars(np) | dict(X)).to_numpy() == expected
    assert sympy.lambdify(sympy.symbols("a b c d"), law.sympy())(*X.to_numpy().T) == expected
    law.to_keras().save(tmp_path / "law.keras")
    model = uat.load_model(tmp_path / "law.keras")
    assert np.ravel(model(X.to_numpy())) == expected
    recovered_expression = uat.expression(model, names=list("abcd"))
    values = eval(str(recovered_expression), vars(np) | dict(X) | {"Abs": abs}).to_numpy()
    assert values == approx(law.predict(X), rel=1e-6)


def test_exports_match_predict_beyond_a_pole_outside_the_data():
    t = np.random.default_rng(0).uniform(3, 9, 60)
    law = uat.discover(t, 10 / (t - 2))
    assert law.predict([1]) == approx([-10]) and eval(law.formula(), {"x": 1}) == approx(-10)
    assert np.ravel(law.to_keras()(np.ones((1, 1)))) == approx([-10])


@pytest.mark.parametrize("name", ["product", "logarithm"])
def test_exports_are_undefined_exactly_where_predict_is(name):
    law, X = (
        discover_law(name),
        np.array([[1, -1, 2, 0], [1, 2, 0, 0], [0, 0, 1, 0], [-1, 1, -2, 0.0]]),
    )
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(eval(law.formula(), vars(np) | dict(zip("abcd", X.T))), law(X))
    np.testing.assert_allclose(np.ravel(law.to_keras()(X)), law(X))


def test_series_are_aligned_by_their_index_or_refused():
    X, y = create_table("product")
    expected = discover_law("product").formula()
    assert uat.discover(X, y[::-1]).formula() == expected
    assert uat.discover({"a": X.a, "b": X.b[::-1], "c": X.c}, y).formula() == expected
    with pytest.raises(ValueError, match="`y` to have the same row labels"):
        uat.discover(X, y.set_axis(y.index + 1))


def test_quantities_are_refused_instead_of_losing_their_units():
    class Quantity(np.ndarray):  # the members that identify one in astropy
        unit, to = "km", None

    with pytest.raises(ValueError, match=r"X\['r'\]` to hold plain numbers.*km"):
        uat.discover({"r": VALID_COLUMN.view(Quantity)}, VALID_COLUMN)


def test_named_columns_are_matched_by_name():
    X, _ = create_table("product")
    law = uat.discover({"a": X.a, "b": X.b}, X.a / X.b)
    for row in (pd.Series({"b": 2.0, "a": 1.0}), {"b": 2, "a": [1]}, [1, 2]):
        assert law.predict(row) == approx([0.5])
    with pytest.raises(ValueError, match=r"to have the columns \['a'\]"):
        law.predict(pd.DataFrame({"b": [2], "A": [1]}))


def test_keras_model_is_trainable():
    X, y = create_table("product")
    model = discover_law("product").to_keras()
    model.compile("adam", "mse", run_eagerly=True)  # tracing takes longer than these steps
    x, target = X.to_numpy(), 1.01 * y.to_numpy()
    losses = [model.train_on_batch(x, target) for _ in range(6)]
    assert np.mean((np.ravel(model(x)) - target) ** 2) < losses[0] / 2


def test_noisy_data_snaps_only_statistically_supported_constants():
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 9, (500, 2))
    y = 0.023 * X[:, 0] ** 0.8 * X[:, 1] ** 2 + rng.normal(0, 0.005, 500)
    law = uat.discover(X, y, ["Re", "r"], effort=0.05)
    powers = {str(base): a for base, a in law.sympy().as_powers_dict().items()}
    assert powers["r"] == 2 and powers["Re"].is_Float and powers["Re"] == approx(0.8, abs=0.002)
    assert law.evidence.verdict == "noise" and law.evidence.error == approx(0.005, rel=0.2)


@pytest.mark.parametrize("seed", range(3))
def test_pure_noise_gives_a_constant(seed):
    rng = np.random.default_rng(seed)
    assert uat.discover(rng.normal(size=(100, 3)), rng.normal(size=100), effort=0.04).size == 1


def test_unrepresentable_target_gives_a_reproducible_approximation():
    X = np.random.default_rng(0).uniform(0, 1, (300, 2))
    y = np.floor(3 * X[:, 0]) * X[:, 1]
    first, second = (uat.discover(X, y, effort=0.02, seed=5) for _ in range(2))
    assert first.formula() == second.formula() and "only an approximation" in first.summary()


def test_interrupt_returns_the_current_best_only_if_interruptible():
    def raise_interrupt(message, fraction):
        raise KeyboardInterrupt

    law = uat.discover(*create_table("sinusoid"), progress=raise_interrupt, interruptible=True)
    assert law.evidence.verdict == "approximation" and "interrupted" in law.summary()
    with pytest.raises(KeyboardInterrupt):
        uat.discover(*create_table("sinusoid"), progress=raise_interrupt)


@pytest.mark.parametrize("scale", [1e-30, 1e25])
def test_recovery_is_invariant_to_the_scale_of_x(scale):
    X, y = create_table("saturation")
    assert uat.discover(X * scale, y).predict(X * scale) == approx(y.to_numpy(), rel=1e-8)


@pytest.mark.parametrize("scale", [1e-134, 1e143])
def test_recovery_is_exact_at_the_magnitude_limits_of_y(scale):
    X, y = create_table("product")
    law = uat.discover(X, y * scale)
    assert law.predict(X) / scale == approx(y.to_numpy(), rel=1e-8)
    assert law.evidence.verdict == "exact" and law.evidence.error < 1e-8 * scale


def test_recovers_the_volume_formula_of_the_trees_dataset(reference_directory):
    trees = pd.read_csv(reference_directory / "trees.csv", comment="#")
    law = uat.discover(trees[["Girth", "Height"]], trees["Volume"], effort=0.1)
    weight, factors = law.sympy().as_coeff_Mul()
    assert str(factors) == "Girth**2*Height" and weight == approx(0.0021, rel=0.01)


def test_column_names_are_escaped_and_incomplete_rows_are_counted():
    X, y = create_table("product")
    X.columns = ["__import__('os')", "pi", r"$\bad$ (m)", "lambda"]
    X.iloc[:3, 0] = np.nan
    law = uat.discover(X, y.rename("$x_$"))
    assert law.evidence.dropped == 3 and "3 with gaps" in law.summary()
    assert all(f"`{name}`" in law.formula() for name in X.columns[:3])
    assert r"\bad" not in law._repr_latex_()
    law.plot().figure.canvas.draw()


@pytest.mark.parametrize("value", [0, 7.25])
def test_constant_y_gives_that_constant(value):
    X, _ = create_table("product")
    assert float(uat.discover(X, np.full(len(X), value)).formula()) == value


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (
            pd.DataFrame({"a": range(30), "kind": ["x"] * 30}),
            range(30),
            "'kind'.*real numbers.*the text 'x'",
        ),
        (np.ones((4, 2)), range(4), "at least 5 complete rows. Received: 4"),
        (np.ones((30, 21)), range(30), "at most 20"),
        ({f"c{i}": range(30) for i in range(21)}, range(30), "at most 20"),
        ({"a": range(30), "b": 2.0}, range(30), "to be one column"),
        (VALID_COLUMN, 1e200 * VALID_COLUMN, "largest magnitude of `y`"),
        (VALID_COLUMN, 1e-200 * VALID_COLUMN, "largest magnitude of `y`"),
        (1e-200 * VALID_COLUMN, VALID_COLUMN**2, "too large or too small"),
        (1e200 * VALID_COLUMN, VALID_COLUMN**2, "too large or too small"),
        (
            np.full((30, 1), math.inf),
            range(30),
            "to be finite. Received: an infinite value at index 0",
        ),
        (np.ones((30, 1)), range(29), r"len\(X\)=30, len\(y\)=29"),
    ],
)
def test_invalid_input_raises_an_error_that_names_the_cause(X, y, message):
    with pytest.raises(ValueError, match=message):
        uat.discover(X, y)


def test_residual_structure_along_a_product_of_inputs_is_not_classified_as_noise():
    X = np.random.default_rng(0).uniform(1, 5, (200, 6))
    u = X[:, :3].prod(axis=1) / X[:, 3:].prod(axis=1)
    law = uat.discover(X, np.arctan(u), effort=0.01)
    assert law.evidence.verdict == "approximation"


def test_outlier_at_the_boundary_does_not_introduce_a_pole():
    rng = np.random.default_rng(0)
    x = np.append(rng.uniform(1, 9, 150), 10)
    y = 2 * x + rng.normal(0, 0.5, 151) + 12 * (x == 10)
    law = uat.discover(x, y, effort=0.1)
    assert np.abs(law.predict(np.linspace(1, 10.4, 10_000))).max() < 10 * y.max()


@pytest.mark.parametrize("formula", ["abs(a)", "sqrt(abs(a))", "b*abs(a)**1.5", "abs(a)**0.7"])
def test_power_of_a_signed_input_keeps_its_absolute_value(formula):
    X, test_X = (create_table("signed", seed=seed)[0][["a", "b"]] for seed in (0, 1))
    law = uat.discover(X, X.eval(formula), effort=0.06)
    expected = approx(test_X.eval(formula).to_numpy(), rel=1e-8)
    assert law.predict(test_X) == expected and len(law.formula()) <= 2 * len(formula)
    assert eval(law.formula(), vars(np) | dict(test_X)).to_numpy() == expected
    assert np.ravel(law.to_keras()(test_X.to_numpy())) == expected


def test_few_high_leverage_outliers_do_not_bend_the_line():
    rng = np.random.default_rng(0)
    x = np.sort(rng.lognormal(0, 0.4, 150))
    y = 1 + 2 * x + rng.normal(0, 0.2, 150)
    y[-3:] += [2.5, 3, 3.5]
    law, line = uat.discover(x[:, None], y), np.polyfit(x[:-3], y[:-3], 1)
    assert law.predict(1.3 * x[-1]) == approx(np.polyval(line, 1.3 * x[-1]), rel=0.01)
    assert law.outliers.tolist() == [147, 148, 149]
