"""User text is drawn literally, whichever characters it contains."""

import io
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest

from uat_keras.drawing import fits, laws, style, theme

TEXT = "$a_$<\x00\x1b\x85\udc80\uffff--"
ESCAPED = r"$a_$<\x00\x1b\x85\udc80\uffff--"
X = np.linspace(1, 2, 20)

pytestmark = pytest.mark.filterwarnings("error:Glyph")


def extract_svg_text(figure):
    file = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(file, format="svg")
    return "".join(ElementTree.fromstring(file.getvalue()).itertext())


def test_each_code_point_is_valid_xml_and_printable_text_is_unchanged():
    escaped = style.escape_text("".join(map(chr, range(0x10400))))
    ElementTree.fromstring(f"<text><![CDATA[{escaped}]]></text>".encode())
    text = "T\u00a0/\u202f°C\n温度 \u200c\\"
    assert style.escape_text(text) == text


def test_fit_plot_escapes_its_labels():
    figure = style.create_figure(8, 4)
    points = fits.Points(X, X, X, X < 0)
    fits.plot_fit(figure.add_subplot(), points, (X, X), (X, X), [], (TEXT, TEXT, "residual"))
    assert extract_svg_text(figure).count(ESCAPED) == 2


def test_law_plot_escapes_its_names():
    first, ax = laws.plot_law(None, X, X, np.ones((2, 2)), 1, TEXT)
    laws.plot_expression_tree(ax, laws.Node("y", [("2", laws.Node(TEXT, []))]))
    text = extract_svg_text(first.figure)
    assert f"true {ESCAPED}" in text and text.count(ESCAPED[: laws.MAX_LABEL_LENGTH]) == 2


def test_animation_escapes_its_title_labels_and_column_names(create_scene):
    x, y = pd.Series(X, name=TEXT), pd.DataFrame(np.c_[X, X], columns=[TEXT, "b"])
    scene = create_scene({TEXT: [y], "b": [y]}, x, y, title=TEXT, ylabel=TEXT)
    theme.reset_artists(scene.figure)
    # The title, the run's label, two x labels, the y label and the legend.
    assert extract_svg_text(scene.figure).count(ESCAPED) == 6
