import pickle

import numpy as np
import pytest

import uat_keras as uat
from uat_keras.articles import animation


def test_create_data_is_seeded_and_preserves_the_global_random_state():
    global_state = np.random.get_state()[1].copy()  # noqa: NPY002
    arguments = -5, 5, -7, 7, 2000, uat.sin_function, [4, 20, 0.5, 1]
    x, y, x_test, y_test = uat.create_data(*arguments, seed=0)
    assert (x[0], x[-1], x_test[0], x_test[-1]) == (-5, 5, -7, 7)
    assert np.std(y - 4 * np.sin(20 * x - 0.5) - 1) == pytest.approx(0.25, rel=0.05)
    np.testing.assert_array_equal(uat.create_data(*arguments, seed=0)[3], y_test)
    np.testing.assert_allclose(uat.create_data(*arguments, False)[1], 4 * np.sin(20 * x - 0.5) + 1)
    np.testing.assert_array_equal(np.random.get_state()[1], global_state)  # noqa: NPY002


@pytest.fixture(scope="module")
def training():
    """The data, the initial weights, and the result of two rounds of `train_basic`."""
    data = uat.create_data(-5, 5, -7, 7, 1000, uat.sin_function, [2, 1, 0.5, 0], seed=1)
    model = uat.create_periodic_model(0.5, 0.01, seed=4)
    weights = np.array([w.item() for w in model.get_layer("sinusoidal").get_weights()])
    return data, weights, *uat.train_basic(model, 2, *data, learning_rate=0.02, seed=7)


def test_train_basic_matches_adamax_in_numpy(training):
    data, weights, _, predictions = training
    assert len(set(weights)) == 4
    rng, m, u, step = np.random.default_rng(7), 0, 0, 0
    for _ in range(20):
        for rows in rng.permutation(1000).reshape(4, 250):
            x, y, (a, b, c, d) = data[0][rows], data[1][rows], weights
            sin, cos = np.sin(b * x - c), np.cos(b * x - c)
            jacobian = np.array([sin, a * x * cos, -a * cos, np.ones(250)])
            gradient = 2 * jacobian @ (a * sin + d - y) / 250 + 0.02 * weights
            m, u, step = 0.9 * m + 0.1 * gradient, np.maximum(0.999 * u, abs(gradient)), step + 1
            weights = weights - 0.02 * m / ((1 - 0.9**step) * (u + 1e-7))
    assert np.shape(predictions) == (2, 1000, 1)
    np.testing.assert_allclose(predictions[-1][:, 0], uat.sin_function(weights, data[0]), atol=1e-3)


def list_frames(*arguments, **options):
    """Return each frame's counter text, predicted curve and plotted training losses."""
    scene, frames = uat.animate(*arguments, **options)._create_scene(), []
    curve, *_, loss, counter, _ = scene.animated_artists
    for index in range(scene.frame_count):
        scene.update_frame(index)
        frames.append((counter.text, curve.get_ydata(), loss.get_ydata()))
    return zip(*frames)


def test_train_basic_predictions_animate_with_their_epochs_and_losses(training):
    (x, y, *_), _, model, predictions = training
    counters, curves, losses = list_frames(predictions, x, y)
    assert counters == ("epoch 0", "epoch 10", "epoch 20")
    np.testing.assert_allclose(curves[1:], np.squeeze(predictions))
    np.testing.assert_allclose(losses[-1], model.history.history["loss"][9::10])


def test_sliced_or_modified_predictions_lose_their_epochs(training):
    (x, y, *_), _, model, predictions = training
    assert next(list_frames(predictions[1:], x, y)) == ("snapshot 1",)
    modified = type(predictions)(predictions.prediction_history)
    modified.reverse()
    counters, curves, _ = list_frames(modified, x, y)
    assert counters == ("snapshot 1", "snapshot 2")
    np.testing.assert_allclose(curves, np.squeeze(predictions)[::-1])
    assert type(pickle.loads(pickle.dumps(predictions))) is list
    with pytest.raises(TypeError, match="Unpack the result of `train_basic`"):
        uat.animate((model, predictions), x, y)


@pytest.mark.parametrize("seed", range(4))
def test_caption_formula_matches_the_model(seed):
    model = uat.create_periodic_model(stddev=4, seed=seed)
    x = np.linspace(-1, 1, 9)
    code = animation.format_formula(model).replace(" sin", "*np.sin").replace(" x", "*x")
    np.testing.assert_allclose(eval(code), model(x[:, None])[:, 0], atol=0.1)
