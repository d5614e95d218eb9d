"""The articles' neurons as Keras layers. Importing this module registers them for loading."""

import keras

from ..files import PathLike
from .exact import Float64Model, float64_allowed
from .polynomial import PolynomialLayer
from .power import PowerLayer
from .relu import ReLULayer
from .scaling import IntervalScaling
from .seu import SEULayer
from .sinusoidal import SinusoidalLayer

__all__ = [
    "Float64Model",
    "IntervalScaling",
    "PolynomialLayer",
    "PowerLayer",
    "ReLULayer",
    "SEULayer",
    "SinusoidalLayer",
    "load_model",
]


def load_model(path: PathLike, *, compile: bool = True) -> keras.Model:
    """Load a `.keras` model that uses these layers, without `custom_objects`.

    Args:
        path: The path of the file.
        compile: Whether to restore the optimizer, the loss and the metrics.

    Returns:
        The model.

    Raises:
        ValueError: If the file does not exist or is not a Keras model.

    Example:
        >>> keras.Sequential([keras.Input((1,)), SinusoidalLayer()]).save("model.keras")
        >>> model = load_model("model.keras")
    """
    with float64_allowed():
        return keras.saving.load_model(path, compile=compile)
