"""GIF and MP4 output."""

import base64
import io
import sys

import imageio
import numpy as np
import pytest

import uat_keras as uat

X = np.linspace(-2, 2, 50)
Y = np.sin(3 * X)


def test_gif_loops_pauses_and_does_not_flicker(tmp_path, read_gif, create_history):
    uat.save_gif(create_history(11, X, Y), X, Y, tmp_path / "a.gif", title="$a_$", fps=10)
    frames, durations = read_gif(tmp_path / "a.gif")
    assert frames.shape == (12, 450, 800, 3)
    assert durations == [100] * 11 + [2500]
    for static_region in (frames[:, :38], frames[:, :, :70], frames[:, 405:]):
        assert (static_region == static_region[0]).all()
    assert (frames[:, 0, 0] == 255).all()
    is_red = frames[..., 0].astype(int) - frames[..., 2] > 40
    heights = [np.ptp(np.nonzero(frame[75:245])[0]) for frame in is_red]
    assert heights[0] < 4 and heights == sorted(heights) and heights[-1] > 120


@pytest.mark.parametrize(
    ("x", "y", "overrides"),
    [
        (X, Y, {"predictions": [Y, 1e38 * Y, np.nan * Y], "losses": [1, 1e38, np.nan]}),
        (X, Y, {"losses": [np.nan] * 3}),
        (X, 0 * Y, {"losses": [0, 0, 0]}),
        (np.c_[X, Y], Y, {"predictions": [{"a": Y}] * 3}),
    ],
    ids=["diverged", "NaN loss", "constant", "two inputs and a named output"],
)
def test_degenerate_history_renders(x, y, overrides, tmp_path, read_gif, create_history):
    uat.save_gif(create_history(3, x, y, **overrides), x, y, tmp_path / "a.gif")
    assert len(read_gif(tmp_path / "a.gif")[0]) == 4


def test_failed_save_preserves_the_existing_file(tmp_path, create_history):
    path = tmp_path / "a.gif"
    path.write_text("old")
    with pytest.raises(ValueError, match="reshape"):
        uat.save_gif(create_history(3, X, Y, predictions=[Y, Y[:7], Y]), X, Y, path)
    with pytest.raises(ValueError, match=r"\.gif or \.mp4"):
        uat.save_gif([Y], X, Y, tmp_path / "a.png")
    with pytest.raises(OSError, match="cannot write"):
        uat.save_gif([Y], X, Y, tmp_path / "missing" / "a.gif")
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"


def test_html_embeds_the_gif_that_is_saved_to_a_file_object(read_gif):
    animation, file = uat.animate([0 * Y, Y], X, Y, size=(401, 300), fps=40), io.BytesIO()
    animation.save(file)
    assert base64.b64encode(file.getvalue()).decode() in animation._repr_html_()
    frames, durations = read_gif(file)
    assert frames.shape == (2, 300, 401, 3) and durations[0] == 30


def test_mp4_is_padded_to_even_dimensions(tmp_path):
    uat.animate([0 * Y, Y], X, Y, size=(401, 300)).save(tmp_path / "a.MP4")
    assert (tmp_path / "a.MP4").read_bytes()[4:8] == b"ftyp"
    assert np.shape(imageio.v2.mimread(tmp_path / "a.MP4", "FFMPEG")) == (2, 300, 402, 3)


def test_mp4_without_ffmpeg_names_the_dependency(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "imageio_ffmpeg", None)
    with pytest.raises(ImportError, match="`pip install imageio-ffmpeg`"):
        uat.animate([Y], X, Y).save(tmp_path / "a.mp4")
    assert not list(tmp_path.iterdir())
