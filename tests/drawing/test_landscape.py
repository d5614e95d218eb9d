import numpy as np

from uat_keras.drawing.landscape import LandscapePanel
from uat_keras.drawing.style import create_figure


def test_arcs_join_successive_records_and_have_a_legend_entry():
    ax = create_figure(3, 2).add_subplot()
    trajectory = np.array([[0, 10, 20], [1, 4, 2], [8, 7, 0]])
    panel = LandscapePanel(ax, (np.arange(6.0), np.full(6, 8.0)), trajectory)
    panel.update_artists([], 15)
    np.testing.assert_allclose(panel.trail.get_xydata()[[0, -1]], [[1, 8], [4, 7]])
    legend = ax.get_legend()
    handles = {text.get_text(): line for text, line in zip(legend.texts, legend.legend_handles)}
    assert handles["jumps of b"].get_markeredgecolor() == panel.trail.get_color()
    assert handles["current b"].get_color() == panel.marker.get_color()
