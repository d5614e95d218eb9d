"""What each view draws."""

import numpy as np
import pandas as pd
import pytest

import uat_keras as uat

X = np.linspace(-2, 2, 50)
Y = np.sin(3 * X)


def test_sparse_data_is_drawn_as_markers(create_scene):
    x = np.linspace(0, 1, 7)
    lines = create_scene([x**2], x, x**2).figure.axes[0].lines
    markers = {line.get_label(): line.get_marker() for line in lines}
    assert markers == {"data": "o", "prediction": "None"}


@pytest.mark.parametrize("input_count", [1, 2])
def test_each_pixel_has_the_color_of_its_predicted_class(input_count, create_scene):
    x = np.random.default_rng(0).uniform(-1, 2, (60, input_count))
    grid = uat.grid(x)
    scores = np.exp(-((grid[:, -1:] - [-0.5, 0.5, 1.5]) ** 2))
    raster = create_scene([scores], x, np.floor(x[:, -1]) + 1, prediction_x=grid).animated_artists[
        0
    ]
    expected = np.digitize(np.meshgrid(*raster.centers)[input_count - 1], [0, 1])
    assert np.mean(raster.indices // 4 == expected) > 0.99


@pytest.mark.parametrize("indexing", ["xy", "ij"])
def test_image_has_the_orientation_of_its_array(indexing, create_scene):
    image = np.random.default_rng(0).uniform(0, 0.3, (20, 20))
    image[:10, 10:] += 0.7
    x = np.stack(np.meshgrid(*[np.arange(20.0)] * 2, indexing=indexing), -1).reshape(-1, 2)
    assert len(np.intersect1d(uat.grid(x).round(9), np.arange(20))) == 20
    prediction, error = create_scene([image], x, image.ravel()).animated_artists[:2]
    is_bright = prediction.indices[::-1] > 12
    assert is_bright[:90, -90:].all() and is_bright.mean() < 0.27
    assert len(np.unique(error.indices)) == 1


@pytest.mark.parametrize(("run_count", "size"), [(1, (801, 540)), (2, None), (3, None), (5, None)])
def test_rasters_have_one_shape_despite_fractional_bounds(run_count, size, create_scene):
    x = np.random.default_rng(0).normal(size=(60, 2))
    grid = uat.grid(x, 20)
    runs = dict.fromkeys(range(run_count), [grid[:, 0]])
    scene = create_scene(runs, x, x[:, 0], prediction_x=grid, size=size)
    assert (
        len({raster.indices.shape for raster in scene.animated_artists[: max(2, run_count)]}) == 1
    )


@pytest.mark.parametrize(
    ("inputs", "output", "options", "expected"),
    [
        ("time", "heat", {}, ("time", "heat")),
        (["time"], ["heat"], {"xlabel": ""}, ("", "heat")),
        (["time", "depth"], "heat", {}, ("time", "depth")),
        (["time", "depth"], "wet", {}, ("time", "depth")),
        (["time", "depth", "wet"], "heat", {}, ("true heat", "predicted heat")),
    ],
)
def test_axis_labels_default_to_the_column_names(inputs, output, options, expected, create_scene):
    table = pd.DataFrame({"time": X, "depth": Y, "heat": X * Y, "wet": Y > 0})
    x, y = table[inputs], table[output]
    grid = x if x.shape[1:] == (3,) else uat.grid(x, 5)
    ax = create_scene([np.ones(len(grid))], x, y, prediction_x=grid, **options).figure.axes[0]
    assert (ax.get_xlabel(), ax.get_ylabel()) == expected


@pytest.mark.parametrize("x", [X, np.c_[X, Y, X]], ids=["curve", "scatter"])
def test_each_output_has_a_color_and_a_legend_entry(x, create_scene):
    y = pd.DataFrame({"up": X, "_down": Y})
    scene = create_scene([y], x, y)
    first, second = scene.animated_artists[:2]
    assert first.get_color() != second.get_color()
    np.testing.assert_allclose([first.get_ydata(), second.get_ydata()], [X, Y])
    assert [text.get_text() for text in scene.figure.legends[0].texts] == ["up", "_down"]


def test_logits_are_drawn_as_probabilities(create_history, create_scene):
    logits = np.c_[X, -X, 3 * Y]
    binary, multiclass = create_history(1, X, 3 * Y), create_history(1, X, logits)
    binary.start.logits = multiclass.start.logits = True
    curve = create_scene(binary, X, Y > 0).animated_artists[0]
    np.testing.assert_allclose(curve.get_ydata(), 1 / (1 + np.exp(-3 * Y)))
    probabilities = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    actual, expected = (
        create_scene(history, X, logits.argmax(axis=1)).animated_artists[0].indices
        for history in (multiclass, [probabilities])
    )
    assert np.mean(actual == expected) > 0.99
