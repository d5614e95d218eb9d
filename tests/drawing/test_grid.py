import numpy as np
import pytest

import uat_keras as uat


def test_grid_covers_the_inputs_and_keeps_their_structure():
    x = np.linspace(-2, 2, 50)
    line, plane = uat.grid(x), uat.grid({"a": x, "b": np.sin(3 * x)})
    assert line.shape == (1000,) and (line[0], line[-1]) == pytest.approx((-2.4, 2.4), 0.01)
    assert plane["a"].shape == (10_000, 1) and plane["b"].max() == pytest.approx(1.1, 0.02)
    with pytest.raises(ValueError, match="one or two inputs"):
        uat.grid(np.c_[x, x, x])
