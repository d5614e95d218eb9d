"""The counts of terms that `fit` takes, singly and together."""

import numpy as np
import pytest
from pytest import approx

import uat_keras as uat
from uat_keras.fitting.components import TYPES_BY_OPTION

X = np.linspace(0, 10, 12)
TWO_PEAKS = np.exp(-((X - 3) ** 2) / 2) + 2 * np.exp(-((X - 7) ** 2) / 3)


@pytest.mark.parametrize("option", TYPES_BY_OPTION)
def test_every_component_type_has_a_validated_count(option):
    with pytest.raises(ValueError, match=f"`{option}`.*-1"):
        uat.fit(X, TWO_PEAKS, **{option: -1})


def test_peaks_include_those_of_a_given_type():
    assert uat.fit(X, TWO_PEAKS, peaks=2, gaussians=2).predict(X) == approx(TWO_PEAKS, abs=1e-6)
    with pytest.raises(ValueError, match="`peaks` to include the 2 `gaussians`"):
        uat.fit(X, TWO_PEAKS, peaks=1, gaussians=2)


@pytest.mark.parametrize("origin", [0, -1000])
def test_one_remote_x_is_counted_once_on_either_side_of_zero(origin):
    x = origin + np.append(-500, np.linspace(0, 10, 100))
    y = 2 * x + np.random.default_rng(0).normal(0, 0.1, len(x))
    assert "1 of the x lie far" in " ".join(uat.fit(x, y).warnings)
