"""The normal equations of many models and residuals, against central differences."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers, ops

import uat_keras as uat
from uat_keras.training.polish import dense, objectives

X = np.random.default_rng(0).uniform(0.2, 1, (40, 2))
COUPLING = np.random.default_rng(1).normal(size=(5, 40))


@pytest.fixture(autouse=True)
def use_float64():
    keras.config.set_dtype_policy("float64")
    yield
    keras.config.set_dtype_policy("float32")


def create_model(function):
    inputs = keras.Input((2,), dtype="float64")
    model = keras.Model(inputs, function(inputs))
    rng = np.random.default_rng(0)
    for variable in model.trainable_variables:
        variable.assign(rng.uniform(0.1, 0.6, variable.shape))
    return model


def apply_dense(x, output_count=1):
    return layers.Dense(output_count)(layers.Dense(3, "tanh")(x))


def apply_shared(x):
    shared = layers.Dense(2, "tanh")
    return shared(shared(x)) * shared(x**2)


def apply_package_layers(x):
    x = uat.SinusoidalLayer(2)(uat.PolynomialLayer(degree=2, interval=(0, 1))(x))
    return uat.SEULayer()(x)


class TiedAutoencoder(keras.Layer):
    def build(self, input_shape):
        self.kernel, self.log_scale = self.add_weight((2, 3)), self.add_weight(())

    def call(self, x):
        code = ops.tanh(x @ self.kernel) * ops.exp(self.log_scale)
        return code @ ops.transpose(self.kernel)


def assert_equations_match_differences(problem):
    start = problem.evaluate_variables()
    differences = [
        problem.evaluate(start.parameters - step).residuals
        - problem.evaluate(start.parameters + step).residuals
        for step in 1e-6 * np.eye(len(start.parameters))
    ]
    jacobian = np.transpose(differences) / 2e-6
    gram, multiply_transposed = problem.linearize(start)
    expected = min(jacobian.T @ jacobian, jacobian @ jacobian.T, key=len)
    np.testing.assert_allclose(np.tril(gram), np.tril(expected), atol=1e-7 * expected.max())
    expected = jacobian.T @ start.residuals
    actual = multiply_transposed(start.residuals)
    np.testing.assert_allclose(actual, expected, atol=1e-7 * np.abs(expected).max())


# Each has the number of backward passes that its Jacobian should take.
MODELS = {
    "outputs": (lambda x: [apply_dense(x, 2), apply_dense(x)], 3),
    "shared": (apply_shared, 2),
    "package": (apply_package_layers, 2),
    "tied": (lambda x: TiedAutoencoder()(x), 2),
    "sequence": (lambda x: apply_dense(x[..., None]), 2),
    "normalization": (lambda x: layers.BatchNormalization()(apply_dense(x)), 1),
    "convolution": (lambda x: layers.Conv1D(2, 2, activation="tanh")(x[..., None]), 2),
    "recurrent": (lambda x: layers.SimpleRNN(1)(x[..., None]), 1),
    "coupled": (lambda x: ops.cumsum(apply_dense(x), axis=0), 40),
}


@pytest.mark.parametrize("name", MODELS)
def test_equations_of_a_model(name):
    function, pass_count = MODELS[name]
    model = create_model(function)
    y = keras.tree.map_structure(lambda output: np.ones((40, *output.shape[1:])), model.output)
    problem = objectives.create_regression_problem(model, X, y)
    assert_equations_match_differences(problem)
    assert len(problem._batches[0].graph._blocks) == pass_count


@pytest.mark.parametrize("activation", ["linear", "relu", "sigmoid", "tanh"])
def test_a_dense_stack_has_the_values_and_the_equations_of_its_model(activation):
    model = create_model(lambda x: layers.Dense(2)(layers.Dense(3, activation)(x)))
    x = 4 * X - 2.5
    problem = objectives.create_regression_problem(model, x, x)
    assert isinstance(problem._batches[0].graph, dense.DenseStack)
    np.testing.assert_allclose(problem.evaluate_variables().residuals, np.ravel(x - model(x)))
    assert_equations_match_differences(problem)


def test_no_other_model_is_taken_for_a_dense_stack():
    shared, adapted = layers.Dense(2), layers.Dense(2, lora_rank=1)
    models = [
        create_model(lambda x: shared(shared(x))),
        create_model(lambda x: 2 * apply_dense(x)),
        create_model(lambda x: [hidden := layers.Dense(2)(x), layers.Dense(2)(hidden)]),
        create_model(lambda x: apply_dense(layers.Dense(2, trainable=False)(x))),
        create_model(layers.Dense(1, use_bias=False)),
        create_model(layers.Dense(1, dtype="float32")),
        create_model(adapted),
        keras.Sequential([keras.Input((3, 2)), layers.Dense(1)]),
    ]
    assert [dense.find_dense_layers(model) for model in models] == [[]] * len(models)


@pytest.mark.parametrize(
    ("row_count", "activation"), [(1, "elu"), (5, "tanh"), (40, "elu"), (40, "tanh")]
)
def test_equations_in_batches_without_a_stored_jacobian(row_count, activation, monkeypatch):
    monkeypatch.setattr("uat_keras.training.polish.problem.BATCH_ROWS", 16)
    monkeypatch.setattr("uat_keras.training.polish.problem.MAX_CACHED_ENTRIES", 0)
    monkeypatch.setattr("uat_keras.training.polish.graph.BLOCK_ROWS", 7)
    monkeypatch.setattr(dense, "BLOCK_ROWS", 7)
    model = create_model(lambda x: layers.Dense(2)(layers.Dense(3, activation)(x)))
    x = X[:row_count]
    assert_equations_match_differences(objectives.create_regression_problem(model, x, x))


def compute_poisson_residuals(model, x):
    with tf.GradientTape() as outer:
        outer.watch(x)
        with tf.GradientTape() as inner:
            inner.watch(x)
            u = model(x)
        slope = inner.gradient(u, x)[:, 0]
    interior = outer.gradient(slope, x)[:, :1] - np.sin(X[:, :1])
    return tf.concat([interior, model(X[:3] - 1), model(X[:1] + 1)], axis=0)


RESIDUALS = {
    "derivatives": (compute_poisson_residuals, 1),
    "stencil": (lambda model, x: (u := model(x))[2:] - 3 * u[1:-1] + u[:-2], 3),
    "system": (lambda model, x: [u := model(x), u**2, u[0], ops.mean(u)], 4),
    "dense": (lambda model, x: tf.matmul(COUPLING, model(x)), 5),
    "gather": (lambda model, x: tf.gather(model(x), [0, 0, 7]), 2),
    "constant": (lambda model, x: model(X[:1]), 1),
    "weights": (lambda model, x: [model(x), 0.1 * model.weights[0]], 6),
}


@pytest.mark.parametrize("name", RESIDUALS)
def test_equations_of_a_residual_function(name):
    function, pass_count = RESIDUALS[name]
    problem = objectives.create_residual_problem(create_model(apply_dense), X, function)
    assert_equations_match_differences(problem)
    assert len(problem._batches[0].graph._blocks) == pass_count


def test_equations_of_derivatives_of_a_sinusoidal_layer():
    model = create_model(lambda x: layers.Dense(1)(uat.SinusoidalLayer(2)(x)))
    problem = objectives.create_residual_problem(model, X, compute_poisson_residuals)
    assert_equations_match_differences(problem)


def test_equations_follow_dependencies_that_change_with_the_weights():
    model = create_model(apply_dense)
    problem = objectives.create_residual_problem(model, X, lambda m, x: ops.relu(m(x) - 0.9))
    assert_equations_match_differences(problem)
    model.weights[-1].assign([2.0])
    assert_equations_match_differences(problem)
