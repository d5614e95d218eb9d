import tracemalloc

import numpy as np

from uat_keras.drawing import networks, style

X = np.linspace(0, 1, 10_000)


def plot_neurons(neurons):
    ax = style.create_figure(4, 3).add_subplot()
    return networks.plot_network(ax, (X, X), target=None, neurons=neurons, label="sum")


def test_few_neurons_are_lines_with_one_legend_entry():
    ax = plot_neurons(iter([X, -X]))
    np.testing.assert_array_equal([line.get_ydata() for line in ax.lines], [X, X, -X])
    assert [text.get_text() for text in ax.get_legend().texts] == ["sum", "single neurons"]


def test_many_neurons_are_all_drawn_in_constant_memory():
    levels = [1.5, *[0.5] * 398, -0.25]
    tracemalloc.start()
    ax = plot_neurons(np.full(len(X), level) for level in levels)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < len(levels) * X.nbytes / 2
    (image,) = ax.images
    assert image.get_extent() == [*ax.get_xlim(), *ax.get_ylim()]
    opacity = image.get_array()[:, 200, 3]
    drawn_levels = np.linspace(*ax.get_ylim()[::-1], len(opacity))[opacity > 0]
    assert set(np.round(drawn_levels * 20) / 20) == set(levels)
    assert [text.get_text() for text in ax.get_legend().texts] == ["sum", "single neurons"]
