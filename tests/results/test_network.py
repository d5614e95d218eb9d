"""`Network`: evaluation, formulas, Keras export and plots."""

import dataclasses
import pickle

import keras
import matplotlib.pyplot as plt
import numpy as np
import pytest
import sympy
from matplotlib.mathtext import MathTextParser

import uat_keras as uat
from uat_keras.expressions.terms import Polynomial, Power, ReLU, Sinusoid
from uat_keras.fitting.components import Hill


def create_random_network(seed):
    rng = np.random.default_rng(seed)
    low = [0, -3.3, 1990.5, 1.7e9][seed % 4]
    width, height = 10 ** rng.uniform(-1, 4), 10 ** rng.uniform(-9, 6)

    def sample_weight():
        return height * rng.normal()

    def sample_location():
        return low + width * rng.random()

    terms = [
        *(
            Sinusoid(
                sample_weight(), width / 10 ** rng.uniform(0, 3), rng.normal(), sample_location()
            )
            for _ in "ab"
        ),
        *(ReLU(sample_weight() / width, sample_location()) for _ in "abc"),
        Power(sample_weight() / width**0.7, low, 0.7),
        Power(sample_weight() * width**1.5, low - width, -1.5),
        Power(sample_weight() / width**3, sample_location(), 3.0),
        Polynomial(tuple(sample_weight() for _ in range(6)), sample_location(), width),
    ]
    selected_terms = tuple(term for term in terms if rng.random() < 0.5 and seed)
    return uat.Network(
        selected_terms, sample_weight() * 10 ** rng.uniform(0, 3), (low, low + width)
    )


@pytest.mark.parametrize("seed", range(16))
def test_formula_predict_and_keras_agree(seed, evaluate_formula):
    network = create_random_network(seed)
    x = np.linspace(*network.interval, 301)
    expected = network.offset + sum((term(x) for term in network.terms), 0 * x)
    tolerances = {"rtol": 1e-14, "atol": 2e-9 * (np.ptp(expected) or abs(expected[0]))}
    np.testing.assert_allclose(network.predict(x), expected, **tolerances)
    np.testing.assert_allclose(evaluate_formula(network.formula(), x), expected, **tolerances)
    np.testing.assert_allclose(network.to_keras()(x[:, None])[:, 0], expected, **tolerances)
    np.testing.assert_allclose(
        sympy.lambdify("x", network.sympy())(x) + 0 * x, expected, **tolerances
    )
    formula_tolerance = 1e-3 * np.ptp(expected)
    np.testing.assert_allclose(
        evaluate_formula(network.formula(formula_tolerance), x),
        expected,
        rtol=0,
        atol=formula_tolerance,
    )
    assert MathTextParser("path").parse(network._repr_latex_()).width > 0
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(network))(x), network(x))


def test_keras_model_on_unix_timestamps_is_exact_trainable_and_reloadable(tmp_path, run_python):
    network = uat.interpolate(lambda x: np.sin((x - 1.7e9) / 60), (1.7e9, 1.7e9 + 600), 30)
    x = 1.7e9 + np.arange(600.0)
    model, y = network.to_keras(), network.predict(x)
    for values in (model(x), model.predict(x, verbose=0), model.predict(x[:, None], verbose=0)):
        np.testing.assert_allclose(values[:, 0], y, atol=1e-12)

    model.compile(keras.optimizers.Adam(2e-3), "mse")
    assert model.evaluate(x, y, verbose=0) < 1e-12
    history = model.fit(x, y + 0.1, epochs=8, validation_data=(x, y + 0.1), verbose=0).history
    assert history["val_loss"][-1] < 1e-3
    assert uat.train(model, x, y, epochs=30, batch_size=32).history["loss"][-1] < 1e-3

    model.save(tmp_path / "model.keras")
    code = """
import sys, numpy as np, uat_keras as uat
model, x = uat.load_model(sys.argv[1]), 1.7e9 + np.arange(600.0)[:, None]
print([model(x).numpy().tolist(), model.predict(x, verbose=0).tolist()])
"""
    np.testing.assert_allclose(
        eval(run_python(code, tmp_path / "model.keras")), [model(x)] * 2, 0, 1e-12
    )


def test_formula_with_thousands_of_neurons_can_be_evaluated(evaluate_formula):
    network, x = uat.interpolate(np.sin, (0, 6), 5000), np.linspace(0, 6, 7)
    np.testing.assert_allclose(
        evaluate_formula(network.formula(), x), network.predict(x), atol=1e-8
    )
    assert len(network._repr_latex_()) < 1000


def test_latex_formats_scientific_notation_shifts_and_exponents():
    network = uat.Network((Sinusoid(2e-7, np.pi, -1, 1990), Power(-1, 0, -0.5)), 3, (1990, 2000))
    sine = r"2 \cdot 10^{-7} \sin{\left(2 \left(x - 1990\right) + 1 \right)}"
    assert network.latex() == sine + " - x^{-0.5} + 3"


def test_predict_preserves_shape_and_nan_and_the_network_is_immutable():
    network = uat.interpolate([0, 1], [0, 2])
    assert network.predict(0.25) == 0.5 and network.predict(np.ones((2, 3))).shape == (2, 3)
    assert np.isnan(network.predict(np.nan))
    with pytest.raises(dataclasses.FrozenInstanceError):
        network.offset = 1


def test_plot_shows_target_network_error_and_neurons_on_the_given_axes():
    figure, (left, right) = plt.subplots(1, 2)
    assert uat.interpolate(np.square, (-2, 2), 3).plot(right, neurons=True) is right
    assert not left.lines and len(right.lines) == 2 + 3
    assert figure.axes[-1].lines[-1].get_ydata().max() == pytest.approx(1)
    plt.close(figure)


@pytest.mark.parametrize(("decay", "linear"), [(0.61, False), (5.0, True), (-0.61, False)])
def test_damped_sinusoid_formula_meets_the_tolerance(decay, linear, evaluate_formula):
    sinusoid = Sinusoid(1.234567, 0.87654, 0.345678, origin=5, decay=decay, linear=linear)
    x = np.linspace(0, 10, 400)
    envelope = 1 - (x - 5) / decay if linear else np.exp((5 - x) / decay)
    expected = 1.234567 * envelope * np.sin(2 * np.pi * (x - 5) / 0.87654 - 0.345678)
    formula = uat.Network((sinusoid,), 0, (0, 10)).formula(0.01)
    np.testing.assert_allclose(evaluate_formula(formula, x), expected, rtol=0, atol=0.01)


def test_layer_names_do_not_collide_with_keras_operation_names():
    terms = Power(2, 0, 1.5), ReLU(3, 2), Hill.create_term(5, 2, 3, 0)
    x = np.linspace(0.5, 4, 9)
    expected = 2 * x**1.5 + 3 * np.maximum(x - 2, 0) + 5 * x**3 / (x**3 + 2**3)
    keras.backend.clear_session()  # the first operation of each type gets no numeric suffix
    model = uat.Network(terms, 0, (0.5, 4)).to_keras()
    np.testing.assert_allclose(model(x[:, None])[:, 0], expected)
    assert model.get_layer("relus").neurons == model.get_layer("powers").neurons == 1
