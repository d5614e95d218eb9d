"""`animate_networks`: one frame per constructed network."""

import numpy as np
import pytest
from PIL import Image

import uat_keras as uat


def test_saves_one_frame_per_network_including_one_with_zero_error(tmp_path):
    networks = [uat.interpolate(np.abs, (-1, 1), neurons=n) for n in (2, 4, 3)]
    uat.animate_networks(iter(networks)).save(tmp_path / "a.gif")
    with Image.open(tmp_path / "a.gif") as gif:
        assert gif.n_frames == 3


@pytest.mark.parametrize(
    ("create_networks", "message"),
    [
        (list, "number of networks"),
        (lambda: [uat.taylor([0, 1], 0, (0, 1))], "to have a target"),
        (lambda: [uat.approximate(np.sin, (0, b), 4) for b in (1, 2)], "same interval"),
    ],
)
def test_incompatible_networks_raise(create_networks, message):
    with pytest.raises(ValueError, match=message):
        uat.animate_networks(create_networks())
