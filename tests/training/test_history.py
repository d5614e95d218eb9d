import sys
from types import SimpleNamespace

import keras
import numpy as np
import pytest

import uat_keras as uat


def test_records_in_fit_and_train_and_continues_counting_across_calls():
    x = np.linspace(-1, 1, 20)
    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    history = uat.PredictionHistory(x, every=2, caption=lambda model: model.name)

    first = model.fit(x, 2 * x, epochs=3, callbacks=[history], verbose=0).history
    second = model.fit(
        x, 2 * x, epochs=1, validation_data=(x, x), callbacks=[history], verbose=0
    ).history
    np.testing.assert_allclose(history.predictions[-1], model.predict(x, verbose=0), atol=1e-6)
    third = uat.train(model, x, 2 * x, epochs=4, batch_size=5, callbacks=[history]).history

    assert history.epochs == [2, 4, 6, 8]
    assert history.losses == [first["loss"][1], second["loss"][0], *third["loss"][1::2]]
    np.testing.assert_equal(history.val_losses, [np.nan, second["val_loss"][0], np.nan, np.nan])
    assert history.captions == [model.name] * 4
    np.testing.assert_allclose(history.predictions[-1], model(x[:, None]), atol=1e-6)
    assert not np.allclose(history.predictions[0], history.predictions[-1])


@pytest.mark.parametrize(
    "layers",
    [
        lambda: [keras.layers.Dense(5, "tanh"), keras.layers.Dense(1)],
        lambda: [uat.SinusoidalLayer(5), keras.layers.Dense(1), keras.layers.Rescaling(3, 1)],
        lambda: [uat.ReLULayer(neurons=5)],
    ],
)
def test_neurons_sum_to_the_prediction_from_the_start(layers):
    x = np.linspace(-1, 1, 20)
    model = keras.Sequential([keras.Input((1,)), *layers()])
    model.compile("sgd", "mse")
    history, before = uat.PredictionHistory(x, neurons=True), model(x[:, None])
    uat.train(model, x, x**2, epochs=2, batch_size=20, callbacks=[history])
    np.testing.assert_allclose(history.start.prediction, before)
    for prediction, neurons in (history.start[:2], *zip(history.predictions, history.neurons)):
        assert neurons.shape == (20, 5) and np.ptp(prediction[:, 0] - neurons.sum(axis=1)) < 1e-5
    scene = uat.animate(history, x, x**2)._create_scene()
    scene.update_frame(2)
    lines = {line.get_label(): line for line in scene.animated_artists}
    np.testing.assert_allclose(lines["sum"].get_ydata(), history.predictions[-1][:, 0], atol=1e-5)


@pytest.mark.parametrize(
    ("inputs", "options", "message"),
    [
        (1, {"neurons": True}, "ends in a weighted sum"),
        (2, {"neurons": True}, "one input and one output"),
        (3, {"live": (np.zeros((4, 3)), np.arange(4))}, "Expected predictions at `x`"),
    ],
)
def test_unsupported_options_raise_before_training(inputs, options, message):
    model, x = keras.Sequential([keras.layers.Dense(1, "sigmoid")]), np.ones((4, inputs))
    model.compile("sgd", "mse")
    with pytest.raises(ValueError, match=message):
        model.fit(x, x[:, 0], callbacks=[uat.PredictionHistory(x, **options)], verbose=0)
    assert model.optimizer.iterations == 0


def test_live_display_updates_one_image(monkeypatch):
    images = []
    handle = SimpleNamespace(update=images.append)
    display = SimpleNamespace(Image=bytes, display=lambda png, **_: images.append(png) or handle)
    shell = SimpleNamespace(get_ipython=lambda: SimpleNamespace(kernel=None))
    monkeypatch.setitem(sys.modules, "IPython", shell)
    monkeypatch.setitem(sys.modules, "IPython.display", display)
    monkeypatch.setattr("uat_keras.drawing.live.MIN_REFRESH_SECONDS", 0)
    monkeypatch.setattr("uat_keras.drawing.live.MAX_TIME_FRACTION", np.inf)
    monkeypatch.setattr("matplotlib.backend_bases.FigureCanvasBase._fix_ipython_backend2gui", list)
    x, model = np.linspace(-1, 1, 20), keras.Sequential([keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    history = uat.PredictionHistory(x, live=(x, 5 * x))
    uat.train(model, x, 5 * x, epochs=3, batch_size=5, callbacks=[history])
    assert len(set(images)) == 4 and all(png.startswith(b"\x89PNG") for png in images)


@pytest.fixture(scope="module")
def shared_model():
    """A model whose steps are traced once for all the tests that use it."""
    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
    model.compile(keras.optimizers.SGD(0.1), "mse")
    return model


@pytest.mark.parametrize("trainer", ["fit", "train"])
@pytest.mark.parametrize(("every", "stops_early"), [(2, False), (9, False), (2, True), (3, True)])
def test_animation_ends_on_the_trained_model(trainer, every, stops_early, shared_model):
    x, model = np.linspace(-1, 1, 20), shared_model
    model.set_weights([np.ones((1, 1)), np.ones(1)])
    history = uat.PredictionHistory(x, every, neurons=True)
    early_stopping = keras.callbacks.EarlyStopping(
        "loss", patience=2, mode="max", restore_best_weights=True
    )
    options = {"epochs": 5, "batch_size": 20, "shuffle": False, "validation_data": (x, x)}
    if trainer == "fit":
        logs = model.fit(
            x, 5 * x, callbacks=[early_stopping] * stops_early + [history], verbose=0, **options
        )
    else:
        logs = uat.train(
            model, x, 5 * x, callbacks=[history] + [early_stopping] * stops_early, **options
        )
    last_epoch = 3 if stops_early else 5
    assert history.epochs == list(range(every, last_epoch + 1, every))
    assert len(history.predictions) == len(history.losses) == len(history.epochs)
    scene = uat.animate(history, x, 5 * x)._create_scene()
    scene.update_frame(scene.frame_count - 1)
    lines = {line.get_label(): line for line in scene.animated_artists}
    for name in ("prediction", "sum"):
        np.testing.assert_allclose(lines[name].get_ydata(), model(x[:, None])[:, 0], atol=1e-5)
    for name, key in (("training", "loss"), ("validation", "val_loss")):
        assert lines[name].get_xydata()[-1] == pytest.approx([last_epoch, logs.history[key][-1]])
