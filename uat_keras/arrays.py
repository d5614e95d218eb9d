"""The names by which the package speaks of its numbers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Interval = tuple[float, float]
EPS = float(np.finfo(float).eps)
