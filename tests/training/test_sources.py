"""`train` interprets its data arguments as `model.fit` does."""

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from keras import layers, ops
from tensorflow.data import Dataset

import uat_keras as uat
from uat_keras.training import sources

RNG = np.random.default_rng(0)
X = RNG.normal(size=(24, 2)).astype("float32")
Y = np.sin(X[:, :1]) + X[:, 1:]
LABELS = RNG.integers(3, size=24)
WEIGHTS = RNG.uniform(0, 2, 24)
TABLE = pd.DataFrame(X, columns=["a", "b"])
ROWS = Dataset.from_tensor_slices((X, Y))


def create_model(units=1, activation=None, loss="mse", **options):
    model = keras.Sequential([keras.Input((2,)), layers.Dense(units, activation)])
    model.compile("sgd", loss, **options)
    return model


def create_two_output_model():
    inputs = {name: keras.Input((1,), name=name) for name in "ab"}
    hidden = layers.Concatenate()(list(inputs.values()))
    outputs = [layers.Dense(1, name="y")(hidden), layers.Dense(3, "softmax", name="label")(hidden)]
    model = keras.Model(inputs, outputs)
    model.compile("sgd", ["mse", "sparse_categorical_crossentropy"])
    return model


@pytest.mark.parametrize(
    "validation",
    [{"validation_split": 0.33}, {"validation_data": (X[:8], Y[:8], WEIGHTS[-8:])}],
)
def test_sample_weight_and_validation_match_fit(validation, assert_matches_fit):
    def create_weighted_model():
        return create_model(metrics=["mae"], weighted_metrics=["mse"])

    options = {"sample_weight": WEIGHTS, "validation_split": 0.5} | validation
    assert_matches_fit(create_weighted_model, X, Y, **options)


@pytest.mark.parametrize("sample_weight", [WEIGHTS, [WEIGHTS, 2 - WEIGHTS]])
def test_named_inputs_and_two_weighted_outputs_match_fit(sample_weight, assert_matches_fit):
    x = {"b": X[:, 1], "a": X[:, 0]}
    assert_matches_fit(create_two_output_model, x, [Y, LABELS], sample_weight=sample_weight)


@pytest.mark.parametrize(
    ("y", "arguments"),
    [
        (LABELS, (3, "softmax", "sparse_categorical_crossentropy")),
        (np.eye(3)[LABELS], (3, "softmax", "categorical_crossentropy")),
        (LABELS[:, None] > 0, (1, "sigmoid", "binary_crossentropy")),
    ],
)
def test_class_weight_matches_fit_and_skips_validation(y, arguments, assert_matches_fit):
    options = {"class_weight": {0: 3.0, "2": 0.25}, "validation_split": 0.33}
    assert_matches_fit(lambda: create_model(*arguments), X, y, **options)


def test_reshuffled_and_augmented_dataset_matches_fit(assert_matches_fit):
    def create_dataset():
        rng = np.random.default_rng(0)

        def generate_batches():
            for rows in np.split(rng.permutation(24), [10, 20]):
                yield X[rows] + rng.normal(), LABELS[rows]

        signature = tf.TensorSpec((None, 2)), tf.TensorSpec((None,), tf.int64)
        return Dataset.from_generator(generate_batches, output_signature=signature)

    def create_classifier():
        return create_model(3, "softmax", "sparse_categorical_crossentropy")

    validation_data = Dataset.from_tensor_slices((X, LABELS, WEIGHTS)).batch(12)
    options = {"class_weight": {1: 2.0}, "validation_data": validation_data, "epochs": 3}
    assert_matches_fit(create_classifier, create_dataset, batch_size=5, **options)


class OdeModel(keras.Sequential):
    """Solves y' = y, with a derivative that only graph mode can compute."""

    def compute_loss(self, x, y=None, y_pred=None, sample_weight=None, training=True):
        prediction = self(x)
        return ops.mean((tf.gradients(prediction, x)[0] - prediction) ** 2)


class Autoencoder(keras.Model):
    """Has a custom `train_step` and no `call`."""

    def __init__(self):
        super().__init__()
        self.network = keras.Sequential([keras.Input((2,)), layers.Dense(2)])

    def train_step(self, x):
        with tf.GradientTape() as tape:
            loss = ops.mean((self.network(x) - x) ** 2)
        self.optimizer.apply(tape.gradient(loss, self.trainable_weights), self.trainable_weights)
        return {"error": loss}


@pytest.mark.parametrize(
    ("create_uncompiled_model", "x", "options"),
    [
        (lambda: OdeModel([keras.Input((2,)), layers.Dense(2)]), X, {"is_eager": False}),
        (
            lambda: keras.Sequential([layers.Dense(2, activity_regularizer="l2")]),
            X,
            {"validation_split": 0.33},
        ),
        (Autoencoder, Dataset.from_tensor_slices(X).batch(8), {}),
    ],
)
def test_model_with_its_own_loss_needs_no_y(
    create_uncompiled_model, x, options, assert_matches_fit
):
    def create_compiled_model():
        model = create_uncompiled_model()
        model.compile("sgd")
        return model

    assert_matches_fit(create_compiled_model, x, **options)


def test_unbuilt_model_learns_from_flat_lists():
    model = keras.Sequential([layers.Dense(1)])
    model.compile(keras.optimizers.SGD(0.3), "mse")
    uat.train(model, X[:, 0].tolist(), (2 * X[:, 0]).tolist(), epochs=80)
    assert model(np.ones((1, 1))).numpy().item() == pytest.approx(2, abs=1e-3)


def create_generated_dataset(generate_batches):
    signature = tf.TensorSpec((None, 2)), tf.TensorSpec((None, 1))
    return Dataset.from_generator(generate_batches, output_signature=signature)


def test_dataset_that_changes_size_is_rejected():
    sizes = iter([8, 6])
    dataset = create_generated_dataset(lambda: [(X[: (size := next(sizes))], Y[:size])])
    with pytest.raises(ValueError, match=r"\(8, 8\) in every epoch. Received: \(6, 6\)"):
        uat.train(create_model(), dataset, epochs=2)


@pytest.mark.parametrize("limit", ["MAX_DATASET_BATCHES", "MAX_DATASET_BYTES"])
def test_infinite_dataset_of_unknown_cardinality_stops_at_a_limit(limit, monkeypatch):
    monkeypatch.setattr(sources, limit, 10)
    dataset = create_generated_dataset(lambda: ((X, Y) for _ in iter(int, 1)))
    with pytest.raises(ValueError, match="in the dataset to be at most 10"):
        uat.train(create_model(), dataset, epochs=1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": Y[:-1]}, r"len\(x\)=24, len\(y\)=23"),
        ({"y": np.where(Y[4] == Y, np.nan, Y)}, "`y` to be finite. Received: NaN at index 4"),
        ({"y": None}, "`y`, because the model has a compiled `loss`"),
        ({"x": X[:0], "y": Y[:0]}, "at least one row"),
        ({"x": iter(X)}, "in-memory array"),
        ({"sample_weight": WEIGHTS[1:]}, r"len\(sample_weight\)=23"),
        ({"sample_weight": WEIGHTS * np.inf}, "`sample_weight` to be finite"),
        ({"sample_weight": WEIGHTS, "class_weight": {0: 1}}, "Received: both"),
        ({"class_weight": [1, 2]}, "`class_weight` to map class indices"),
        ({"class_weight": {"cat": 2}}, "`class_weight` to map class indices"),
        ({"y": [Y, Y], "class_weight": {0: 2}}, "one output"),
        ({"validation_split": 1}, r"`validation_split` in \[0, 1\)"),
        ({"validation_split": 0.99}, "to split 24 rows"),
        ({"validation_data": X}, "`validation y`"),
        ({"x": TABLE, "validation_data": (TABLE[["b", "a"]], Y)}, "column order of `x`"),
        ({"x": ROWS.batch(8)}, "no `y`"),
        ({"x": ROWS.batch(8), "y": None, "validation_split": 0.2}, "`validation_split` with a"),
        ({"validation_data": ROWS.batch(8).repeat()}, "validation dataset to be finite"),
        ({"validation_data": ROWS.batch(8).repeat(10**9)}, "at most 100,000"),
        ({"validation_data": ROWS.batch(8).take(0)}, "at least 1"),
        ({"validation_data": ROWS.batch(10).repeat(2)}, r"\(10, 2\) and \(4, 2\)"),
        ({"validation_data": Dataset.range(3)}, "batches of dense tensors"),
    ],
)
def test_invalid_data_is_named(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        uat.train(**{"model": create_model(), "x": X, "y": Y, "epochs": 1, **arguments})
