from types import SimpleNamespace

import numpy as np
import pytest

import uat_keras as uat


@pytest.fixture(scope="session")
def create_history():
    """A factory of `PredictionHistory` fakes, whose prediction at `x` goes from 0 to `y`."""

    def create_fake(record_count, x, y, **overrides):
        fractions = np.linspace(0, 1, record_count + 1)[1:]
        fields = {
            "x": x,
            "epochs": list(range(1, record_count + 1)),
            "predictions": [fraction * y for fraction in fractions],
            "losses": list(1.01 - fractions),
            "val_losses": [],
            "neurons": [],
            "start": SimpleNamespace(prediction=0 * y, neurons=None, caption="", logits=False),
            "captions": [f"$\\fraction$ <{fraction:.3f}>" for fraction in fractions],
        }
        return SimpleNamespace(**fields | overrides)

    return create_fake


@pytest.fixture(scope="session")
def create_scene():
    """A function from `animate`'s arguments to the scene at its last frame, without rendering."""

    def create_last_frame(*arguments, **options):
        scene = uat.animate(*arguments, **options)._create_scene()
        scene.update_frame(scene.frame_count - 1)
        return scene

    return create_last_frame
