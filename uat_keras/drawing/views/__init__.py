"""The views of a model's predictions, one per module, and the selection among them."""

from collections.abc import Sequence

import numpy as np

from .. import style
from ..grid import Lattice
from ..run import Run
from .base import Dataset, View
from .curve import CurveView
from .regions import RegionView
from .scatter import ScatterView
from .surface import SurfaceView


def select_view(dataset: Dataset, runs: Sequence[Run]) -> type[View]:
    """Return the view for `runs` on `dataset`. Raise `ValueError` if no view applies."""
    input_count, output_count = dataset.x.shape[1], runs[0].output_count
    for run in runs:
        if (run.x.shape[1], run.output_count) != (input_count, output_count):
            raise ValueError(
                f"Expected each history to have {input_count} inputs, like `x`, and {output_count} "
                f"outputs, like the first. Received: {run.x.shape[1]} and {run.output_count}"
            )
    is_regression = dataset.infer_classes(output_count) is None
    has_regions = not is_regression and output_count <= len(style.SERIES)
    if input_count == 1:
        if is_regression or output_count == 1:
            return CurveView
        if has_regions:
            return RegionView
    elif all(Lattice.from_points(run.x) for run in runs):
        if has_regions:
            return RegionView
        if is_regression and output_count in (1, 3):
            return SurfaceView
    if all(run.x.shape == dataset.x.shape and np.allclose(run.x, dataset.x) for run in runs):
        return ScatterView
    raise ValueError(
        "Expected predictions at `x`, as PredictionHistory(x) records them, or at `uat.grid(x)` "
        "for one value or class of two inputs. Received: predictions at other inputs"
    )
