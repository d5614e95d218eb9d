"""Animations neither depend on the user's Matplotlib style nor modify it."""

from concurrent.futures import ThreadPoolExecutor

import matplotlib
import matplotlib.style
import numpy as np
import pytest

import uat_keras as uat

X = np.linspace(-2, 2, 50)
Y = np.sin(3 * X)
PLANE = np.random.default_rng(0).normal(size=(60, 2))
GRID = uat.grid(PLANE, 20)
USER_STYLE = ["ggplot", "seaborn-v0_8-poster", "seaborn-v0_8-ticks", "dark_background"]
USER_STYLE += [{"font.family": "serif", "font.weight": "bold", "text.usetex": True}]
USER_STYLE += [{"lines.marker": "s", "xtick.top": True, "ytick.minor.visible": True}]
USER_STYLE += [{"figure.autolayout": True, "axes.spines.left": False, "path.sketch": (1, 100, 2)}]


@pytest.mark.parametrize("view", ["curves", "regions", "surface", "networks"])
def test_frame_is_independent_of_the_style(view, create_history):
    history = create_history(2, X, 1e7 * Y, val_losses=[2, 1])
    animation = {
        "curves": lambda: uat.animate({"a": history, "b": history}, X, 1e7 * Y, title="title"),
        "regions": lambda: uat.animate([GRID[:, 0]], PLANE, PLANE[:, 0] > 0, prediction_x=GRID),
        "surface": lambda: uat.animate([GRID[:, 0]], PLANE, PLANE[:, 0], prediction_x=GRID),
        "networks": lambda: uat.animate_networks([uat.interpolate(np.sin, (0, 3), 4)]),
    }[view]()

    def render_last_frame():
        scene = animation._create_scene()
        return scene.render_frame(scene.frame_count - 1)

    with matplotlib.style.context(USER_STYLE):
        styled = render_last_frame()
    np.testing.assert_array_equal(styled, render_last_frame())


def test_concurrent_saves_never_write_rcparams(tmp_path, monkeypatch):
    paths, writes = [tmp_path / "a.gif", tmp_path / "b.gif"], []
    with matplotlib.rc_context({"font.size": 18}), monkeypatch.context() as patch:
        for method in "_set", "_update_raw":  # every write goes through one of these
            patch.setattr(matplotlib.rcParams, method, lambda *values: writes.append(values))
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda path: uat.save_gif([0 * Y, Y], X, Y, path), paths))
        assert not writes and matplotlib.rcParams["font.size"] == 18
    assert paths[0].read_bytes() == paths[1].read_bytes()
