"""`train` makes the updates of `model.fit`, and runs its callbacks."""

import pickle
import re

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import callbacks, layers, optimizers

import uat_keras as uat

X = np.random.default_rng(0).normal(size=(24, 2)).astype("float32")
Y = np.sin(X[:, :1]) + X[:, 1:]
VALIDATION_DATA = X[:8] + 0.5, Y[:8]


def create_model(*hidden_layers, optimizer="sgd", model_class=keras.Sequential, **options):
    model = model_class([keras.Input((2,)), *hidden_layers, layers.Dense(1)])
    model.compile(optimizer, **{"loss": "mse", **options})
    return model


@pytest.fixture(scope="module")
def shared_model():
    """A model whose loop for batches of 24 rows is traced once for all tests."""
    return create_model()


@pytest.mark.parametrize(("batch_size", "jit_options"), [(10, [True, False]), (100, [False])])
def test_shuffled_batches_match_fit(batch_size, jit_options, assert_same_training):
    def create_sine_model(**options):
        keras.utils.set_random_seed(0)
        layer = uat.SinusoidalLayer(4, kernel_regularizer="l2", kernel_constraint="max_norm")
        return create_model(layer, optimizer=optimizers.SGD(0.05), metrics=["mae"], **options)

    expected = create_sine_model(run_eagerly=True)
    options = {"epochs": 3, "validation_data": VALIDATION_DATA}
    rng = np.random.default_rng(3)
    batches = [
        (X[rows], Y[rows])
        for _ in range(3)
        for rows in np.split(rng.permutation(24), range(batch_size, 24, batch_size))
    ]
    fit_options = {"steps_per_epoch": len(batches) // 3, "validation_batch_size": batch_size}
    signature = tf.TensorSpec((None, 2)), tf.TensorSpec((None, 1))
    dataset = tf.data.Dataset.from_generator(lambda: batches, output_signature=signature)
    expected.fit(dataset, shuffle=False, verbose=0, **options, **fit_options)
    for jit_compile in jit_options:
        actual = create_sine_model()
        uat.train(actual, X, Y, batch_size=batch_size, seed=3, jit_compile=jit_compile, **options)
        assert_same_training(actual, expected)


@pytest.mark.parametrize(
    "create_optimizer",
    [
        lambda: optimizers.Adamax(
            optimizers.schedules.CosineDecay(0.05, 20), clipnorm=0.1, use_ema=True
        ),
        lambda: optimizers.AdamW(0.02, gradient_accumulation_steps=2),
    ],
)
def test_optimizer_features_match_fit(create_optimizer, assert_matches_fit, force_long_job):
    assert_matches_fit(lambda: create_model(optimizer=create_optimizer()), X, Y)


@pytest.mark.parametrize("is_eager", [True, False])
def test_schedule_free_adamw_starts_from_the_initial_weights(is_eager, assert_matches_fit):
    """Graph-mode `fit` resets the weights to about 0 unless this optimizer is already built."""

    def create_schedule_free_model():
        model = create_model(optimizer=optimizers.ScheduleFreeAdamW(0.01))
        if not is_eager:
            model.optimizer.build(model.trainable_weights)
        return model

    assert_matches_fit(create_schedule_free_model, X, Y, is_eager=is_eager)


@pytest.mark.parametrize(
    "create_strategy",
    [
        lambda: tf.distribute.OneDeviceStrategy("CPU:0"),
        lambda: tf.distribute.MirroredStrategy(["CPU:0"]),
    ],
)
def test_strategy_with_one_replica_matches_fit(create_strategy, assert_same_training):
    def create_seeded_model(**options):
        keras.utils.set_random_seed(0)
        return create_model(optimizer=optimizers.AdamW(0.02), metrics=["mae"], **options)

    options = {"epochs": 2, "batch_size": 8, "shuffle": False, "validation_data": VALIDATION_DATA}
    expected = create_seeded_model(run_eagerly=True)
    expected.fit(X, Y, verbose=0, **options)
    with create_strategy().scope():
        inside, outside = create_seeded_model(), create_seeded_model()
        uat.train(inside, X, Y, callbacks=[uat.PredictionHistory(X)], **options)
    uat.train(outside, X, Y, **options)
    assert_same_training(inside, expected)
    assert_same_training(outside, expected)


class NestedMetricsModel(keras.Sequential):
    def train_step(self, data):
        with tf.GradientTape() as tape:
            prediction = self(data[0])
            loss = 2 * self.compute_loss(y=data[1], y_pred=prediction)
        self.optimizer.apply(tape.gradient(loss, self.trainable_weights), self.trainable_weights)
        for metric in self.metrics:
            metric.update_state(*[loss] if metric.name == "loss" else [data[1], prediction])
        return {metric.name: metric.result() for metric in self.metrics}


class BatchLossModel(keras.Sequential):
    def train_step(self, data):
        super().train_step(data)
        return {"loss": self.compute_loss(y=data[1], y_pred=self(data[0]))}


@pytest.mark.parametrize("model_class", [NestedMetricsModel, BatchLossModel])
def test_custom_train_step_matches_fit(model_class, assert_matches_fit):
    assert_matches_fit(lambda: create_model(model_class=model_class, metrics=["mae"]), X, Y)


def test_stateful_network_matches_fit(assert_matches_fit):
    def create_recurrent_model():
        recurrent = layers.SimpleRNN(1, stateful=True)
        model = keras.Sequential([keras.Input((2,), 8), layers.Reshape((2, 1)), recurrent])
        model.compile("sgd", "mse")
        return model

    assert_matches_fit(create_recurrent_model, X, Y)


def test_batches_of_32_by_default_are_shuffled_by_the_keras_seed():
    model, histories = create_model(), []
    initial_weights = model.get_weights()
    for seed in (0, 0, 1):
        keras.utils.set_random_seed(seed)
        model.set_weights(initial_weights)
        histories.append(uat.train(model, X.repeat(4, 0), Y.repeat(4, 0), epochs=2).history)
    assert histories[0] == histories[1] != histories[2]
    assert model.optimizer.iterations == 3 * 2 * 3  # calls, epochs and batches


def test_scheduler_and_early_stopping_match_fit(assert_matches_fit):
    def create_callbacks():
        return [
            callbacks.LearningRateScheduler(lambda epoch, rate: 0.1 * 0.5**epoch),
            callbacks.EarlyStopping(min_delta=0.05, patience=2, restore_best_weights=True),
        ]

    options = {"epochs": 30, "validation_data": VALIDATION_DATA, "callbacks": create_callbacks}
    assert 2 < len(assert_matches_fit(create_model, X, Y, **options).history.epoch) < 30


def test_terminate_on_nan_stops_in_the_same_epoch_as_fit():
    histories = []
    for function in (uat.train, keras.Model.fit):
        keras.utils.set_random_seed(0)
        model = create_model(optimizer=optimizers.SGD(1e6), run_eagerly=function is not uat.train)
        options = {"epochs": 50, "batch_size": 8, "shuffle": False, "verbose": 0}
        histories.append(function(model, X, Y, callbacks=[callbacks.TerminateOnNaN()], **options))
    np.testing.assert_allclose(*(history.history["loss"] for history in histories), rtol=1e-4)
    assert len(histories[0].epoch) < 5


def test_checkpoints_are_written_and_a_backup_is_resumed(tmp_path, shared_model):
    checkpoint = callbacks.ModelCheckpoint(tmp_path / "{epoch}.weights.h5", save_weights_only=True)
    backup = callbacks.BackupAndRestore(tmp_path / "backup", delete_checkpoint=False)
    uat.train(shared_model, X, Y, epochs=2, callbacks=[checkpoint, backup])
    assert sorted(path.name[0] for path in tmp_path.glob("*.h5")) == ["1", "2"]
    assert uat.train(create_model(), X, Y, epochs=5, callbacks=[backup]).epoch == [2, 3, 4]


def test_default_is_silent_and_verbose_1_ends_with_the_last_logs(shared_model, capsys):
    uat.train(shared_model, X, Y, epochs=3)
    assert capsys.readouterr().out == ""
    loss = uat.train(shared_model, X, Y, epochs=300, verbose=1).history["loss"][-1]
    assert re.search(f"300/300.*━.*/epoch - loss: {loss:.4f} *\n$", capsys.readouterr().out)
    stopper = callbacks.EarlyStopping("loss", min_delta=1e9)
    uat.train(shared_model, X, Y, epochs=9, verbose="auto", callbacks=[stopper])
    assert re.search("2/9.*\n$", capsys.readouterr().out)


def test_verbose_2_prints_the_lines_of_fit(assert_matches_fit, capsys):
    assert_matches_fit(create_model, X, Y, verbose=2, validation_data=VALIDATION_DATA)
    lines = re.sub(r"\d+s - \d+[mu]?s/step", "", capsys.readouterr().out).splitlines()
    assert len(lines) == 8 and lines[:4] == lines[4:] and "val_loss" in lines[1]


def test_xla_result_does_not_depend_on_the_returns_to_python(force_long_job):
    model, losses = create_model(), []
    initial_weights = model.get_weights()
    for epoch_callbacks in ([], [callbacks.EarlyStopping("loss", patience=230)]):
        model.set_weights(initial_weights)
        history = uat.train(
            model, X, Y, epochs=230, batch_size=8, callbacks=epoch_callbacks, seed=0
        )
        losses.append(history.history["loss"])
    assert losses[0] == losses[1] and len(losses[0]) == 230


def test_recording_in_the_loop_equals_recording_in_python(monkeypatch):
    monkeypatch.setattr("uat_keras.training.epochs.MAX_OBSERVED_VALUES", 200)
    model, results = create_model(), []
    initial_weights = model.get_weights()
    for caption in (None, lambda model: ""):  # a caption needs Python
        model.set_weights(initial_weights)
        recorders = [uat.PredictionHistory(X, every, caption=caption) for every in (7, 30)]
        for epochs in (230, 10):
            history = uat.train(model, X, Y, epochs=epochs, callbacks=recorders, seed=0)
            assert history.epoch == list(range(epochs))
        records = [
            (r.epochs, r.losses, r.predictions) for r in pickle.loads(pickle.dumps(recorders))
        ]
        results.append((history.history, records))
    np.testing.assert_equal(*results)
    assert recorders[1].epochs == list(range(30, 241, 30))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"epochs": 0}, "`epochs` to be an integer"),
        ({"batch_size": 2.5}, "`batch_size` to be an integer"),
        ({"seed": -1}, "`seed` to be an integer"),
        ({"verbose": 3}, "`verbose` to be one of"),
        ({"jit_compile": "yes"}, "`jit_compile` to be one of"),
        ({"steps_per_epoch": 3}, "argument 'steps_per_epoch'"),
        ({"callbacks": [print]}, "to be Keras callbacks"),
        ({"callbacks": [callbacks.LambdaCallback(on_train_batch_end=print)]}, "LambdaCallback"),
        ({"callbacks": [callbacks.ModelCheckpoint("m.keras", save_freq=5)]}, "ModelCheckpoint"),
        ({"model": create_model(run_eagerly=True)}, "run_eagerly"),
        ({"model": uat.create_periodic_model()}, "compile"),
    ],
)
def test_unsupported_arguments_are_named(arguments, message, shared_model):
    with pytest.raises((ValueError, TypeError), match=message):
        uat.train(**{"model": shared_model, "x": X, "y": Y, "epochs": 1, **arguments})
