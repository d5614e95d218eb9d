"""`Result`: the interface that `Network`, `Fit` and `Law` share."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar, Self

from ..arrays import Array
from ..files import PathLike, write_atomically
from . import schema

if TYPE_CHECKING:
    import keras
    import sympy
    from matplotlib.axes import Axes

CHUNK_SIZE = 2**16  # rows evaluated at once, so that temporaries stay in the cache


class Result(ABC):
    """A function found by a search. It is immutable, float64, callable and picklable."""

    _SORTS_TERMS: ClassVar[bool]  # whether a formula has SymPy's order of terms or the result's own

    @abstractmethod
    def predict(self, x: Any, /) -> Array:
        """Return the function's value for each input."""

    def __call__(self, x: Any) -> Array:
        return self.predict(x)

    @abstractmethod
    def sympy(self, tolerance: float | None = None) -> sympy.Expr:
        """Return the function as a SymPy expression, rounded as in `formula`."""

    def formula(self, tolerance: float | None = None) -> str:
        """Return the function in Python syntax, with NumPy's functions and `relu`.

        Args:
            tolerance: Numbers keep the digits that hold the formula this close to `predict`, on
                the inputs that the result was made for. By default the difference is negligible.

        Returns:
            The text. A name that Python would misread stands in backticks.

        Raises:
            ValueError: If `tolerance` is not a finite number.

        Example:
            >>> uat.interpolate([0, 3], [0, 1]).formula(tolerance=0.01)
            '0.3333*relu(x) - 0.3333*relu(x - 3)'
        """
        from ..expressions.printing import format_python

        return format_python(self.sympy(tolerance), sort=self._SORTS_TERMS)

    def latex(self, tolerance: float | None = None) -> str:
        """Return `formula(tolerance)` as LaTeX, without dollar signs."""
        from ..expressions.printing import format_latex

        return format_latex(self.sympy(tolerance), sort=self._SORTS_TERMS)

    @abstractmethod
    def to_keras(self) -> keras.Model:
        """Return the function as a float64 Keras model of the raw inputs, which can be trained."""

    @abstractmethod
    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the result in the space of `ax`, or in a new figure, and return the main axes."""

    @abstractmethod
    def summary(self) -> str:
        """Return a few lines of text with the formula and its accuracy."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain lists, numbers and strings, with the key "formula"."""

    def save(self, path: PathLike) -> None:
        """Write versioned JSON, which `uat.load` opens in this release and every later one.

        Args:
            path: The file to write. It is replaced whole or not at all.

        Raises:
            OSError: If `path` cannot be written.
            ValueError: If a weight is not finite, so that the file could not be loaded.

        Example:
            >>> uat.interpolate([0, 3], [0, 1]).save("network.json")
        """
        content = schema.encode_record(self._to_record())
        schema.decode_record(content)
        with write_atomically(path) as temporary_path:
            temporary_path.write_bytes(content)

    def __reduce__(self) -> tuple[Any, tuple[bytes]]:
        """Pickle as the saved JSON, so that a pickle depends on no internal class."""
        return self._from_json, (schema.encode_record(self._to_record()),)

    @classmethod
    def _from_json(cls, content: bytes) -> Self:
        return cls.from_record(schema.decode_record(content))

    @abstractmethod
    def _to_record(self) -> schema.ResultRecord: ...

    @classmethod
    @abstractmethod
    def from_record(cls, record: Any) -> Self:
        """Return the result that a validated record of the saved schema describes."""
