"""The histories and options that `animate` accepts."""

from collections import deque

import numpy as np
import pandas as pd
import pytest

import uat_keras as uat

X = np.linspace(-2, 2, 50)
Y = np.sin(3 * X)
PREDICTIONS = np.outer([0, 0.5, 0.9], Y)


@pytest.mark.parametrize(
    "predictions",
    [
        list(PREDICTIONS[..., None]),
        PREDICTIONS,
        PREDICTIONS.tolist(),
        pd.DataFrame(PREDICTIONS),
        deque(map(pd.Series, PREDICTIONS)),
        iter(PREDICTIONS[:, None]),
        [{"output": prediction} for prediction in PREDICTIONS],
    ],
    ids=["columns", "array", "lists", "DataFrame", "Series", "iterator of rows", "named outputs"],
)
def test_plain_predictions_are_numbered_and_their_mse_is_plotted(predictions, create_scene):
    curve, loss, counter, _ = create_scene(predictions, X, Y).animated_artists
    assert (counter.text, loss.axes.get_xlabel()) == ("snapshot 3", "snapshot")
    assert loss.axes.get_ylabel() == "MSE"
    np.testing.assert_allclose(curve.get_ydata(), 0.9 * Y)
    np.testing.assert_allclose(loss.get_ydata(), np.array([1, 0.25, 0.01]) * np.mean(Y**2))


def test_plain_class_scores_plot_the_error_rate(create_scene):
    labels = np.arange(50) % 5
    predictions = [np.eye(5)[0 * labels], np.eye(5)[labels.clip(0, 3)], np.eye(5)[labels]]
    loss = create_scene(predictions, np.c_[X, Y, X], labels).animated_artists[-3]
    assert (loss.axes.get_ylabel(), list(loss.get_ydata())) == ("error rate", [0.8, 0.2, 0])
    assert loss.axes.get_yscale() == "linear"  # a log scale cannot show 0


def test_predictions_at_other_inputs_have_no_loss_panel(create_scene):
    grid = uat.grid(X)
    scene = create_scene([grid, np.sin(grid)], X, Y, prediction_x=grid, epochs=[0, 7])
    curve, counter, _ = scene.animated_artists
    assert len(scene.figure.axes) == 1 and counter.text == "epoch 7"
    np.testing.assert_allclose(curve.get_xydata(), np.c_[grid, np.sin(grid)])


def test_runs_share_one_time_axis_from_their_first_common_epoch(create_history, create_scene):
    runs = {"history": create_history(4, X, Y), "list": PREDICTIONS}
    scene = create_scene(runs, X, Y, epochs=range(2, 12, 4))
    assert scene.frame_count == 5  # epochs 2, 3, 4, 6 and 10
    scene.update_frame(3)
    curves = [line.get_ydata() for line in scene.animated_artists[:2]]
    np.testing.assert_allclose(curves, [Y, 0.5 * Y])
    with pytest.raises(ValueError, match="`epochs` to align"):
        uat.animate(runs, X, Y)


@pytest.mark.parametrize("max_frames", [1, 5])
def test_long_history_is_subsampled_to_its_last_record(max_frames, create_history, create_scene):
    scene = create_scene(create_history(5000, X, Y), X, Y, max_frames=max_frames)
    assert (scene.frame_count, scene.animated_artists[-2].text) == (max_frames, "epoch 5000")


@pytest.mark.parametrize("losses", [[2, 1e9, 1e30], [1e15, 1e14, 1], [3, 1e20, np.nan]])
def test_diverged_run_does_not_set_the_loss_limits(losses, create_history, create_scene):
    curves = {"fast": [1, 0.5, 0.01], "slow": [9, 8, 7], "diverged": losses}
    runs = {label: create_history(3, X, Y, losses=curve) for label, curve in curves.items()}
    assert create_scene(runs, X, Y).figure.axes[-1].get_ylim() == pytest.approx((0.005, 18))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": Y[1:]}, r"len\(x\)=50, len\(y\)=49"),
        ({"history": []}, "to contain a prediction"),
        ({"history": Y}, r"each with 50 rows.*shape \(1, 1\) at index 0"),
        ({"history": [Y, Y[:7]]}, r"shape \(7, 1\) at index 1"),
        ({"history": [Y, ["a"] * 50]}, r"`history\[1\]` to contain real numbers"),
        ({"history": [np.c_[Y, Y]]}, "`y` to have 2 columns"),
        ({"epochs": 3}, "the epoch of each prediction"),
        ({"epochs": [1, 2]}, r"len\(history\)=3, len\(epochs\)=2"),
        ({"epochs": [1, 5, 5]}, r"`epochs\[2\]` to be an integer of at least 6"),
        ({"fps": 0.001}, r"`fps` in \[0.1, 50\]"),
        ({"size": (8, 4.5)}, "`size` to be an integer of at least"),
        ({"x": np.c_[X, Y, X], "prediction_x": np.c_[X, X, X]}, r"PredictionHistory\(x\)"),
    ],
)
def test_invalid_argument_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        uat.animate(**{"history": PREDICTIONS, "x": X, "y": Y} | arguments)


def test_invalid_history_is_named(create_history):
    history = create_history(1, X, Y)
    with pytest.raises(ValueError, match="an empty history"):
        uat.animate(create_history(0, X, Y), X, Y)
    with pytest.raises(ValueError, match="only with a list of predictions"):
        uat.animate(history, X, Y, epochs=[5])
    with pytest.raises(TypeError, match=r"dict \{label: history\}"):
        uat.animate([history, history], X, Y)
    with pytest.raises(TypeError, match="Received: NoneType"):
        uat.animate(None, X, Y)
