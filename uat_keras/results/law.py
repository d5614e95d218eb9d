"""`Law`: a formula in several inputs, with the evidence for it."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self

import msgspec
import numpy as np

from ..arrays import Array
from ..expressions.evaluation import evaluate_expression
from ..expressions.export import export_expression
from ..expressions.nodes import Expression, Parameter, Variable, iter_leaves, substitute_variables
from ..expressions.parsing import unparse_expression
from ..expressions.rounding import round_parameters
from ..text import escape_control_characters
from ..validation import validate_number, validate_real_array, validate_table
from .base import CHUNK_SIZE, Result
from .parameters import ParameterEstimate
from .schema.law import LawEvidenceRecord, LawRecord, LawStatisticsRecord
from .term_records import parse_saved_formula

if TYPE_CHECKING:
    import keras
    import sympy
    from matplotlib.axes import Axes

type Verdict = Literal["exact", "noise", "approximation"]

SMALL_SAMPLE_ROWS = 100  # with fewer rows, the test for a pattern in the residuals has low power
MAX_LISTED_OUTLIERS = 5
VERDICT_SENTENCES = {
    "exact": "The law is exact: it leaves nothing but rounding.",
    "noise": "The law is down to noise: no pattern was found in what it leaves.",
    "approximation": "The law is only an approximation: it leaves a pattern.",
}


def get_variable_name(column_index: int) -> str:
    """Return the name of a column in `Law.expression`. Users' names never enter the tree."""
    return f"x{column_index}"


@dataclass(frozen=True, eq=False)
class LawEvidence:
    """How well a law predicts.

    Attributes:
        rows, dropped: The number of complete rows, and of rows with a missing value.
        error, linear_error: The RMSE of the law and of a linear model on `held_out` rows, when
            each was fitted without them. If none were held out, it is the leave-one-out RMSE.
            Outliers do not count.
        x, y: A sample of the inliers, for plots.
        interrupted: Whether the search was stopped by Ctrl-C.
    """

    rows: int
    dropped: int
    held_out: int
    error: float
    linear_error: float
    verdict: Verdict
    x: Array = field(repr=False)
    y: Array = field(repr=False)
    interrupted: bool = False


@dataclass(frozen=True, eq=False)
class LawStatistics:
    """The values of the properties of `Law`. `covariance_factor` is C with C·Cᵀ = `covariance`."""

    likelihood: str
    covariance_factor: Array
    chi_square: float | None
    aic: float | None
    outliers: Array
    residuals: Array | None

    @classmethod
    def from_record(cls, record: LawStatisticsRecord) -> Self:
        count, residuals = len(record.covariance_factor), record.residuals
        return cls(
            record.likelihood,
            np.array(record.covariance_factor, float).reshape(count, count),
            record.chi_square,
            record.aic,
            np.array(record.outliers, int),
            None if residuals is None else np.array(residuals, float),
        )


@dataclass(frozen=True, eq=False, repr=False)
class Law(Result):
    """The result of `discover`. `predict`, `formula`, `sympy` and `to_keras` are one function.

    Attributes:
        names, target: The names of the input columns, and of y.
        size: About how many symbols, numbers and functions the formula has.
        alternatives: The best law of each size, the shortest first.
        competitors: For a table too small to hold rows out, other laws that it cannot rule out.

    Example:
        >>> X = np.random.default_rng(0).uniform(1, 5, (50, 2))
        >>> uat.discover(X, X[:, 0] / X[:, 1], names=["a", "b"]).predict({"a": 1, "b": 4})
        array([0.25])
    """

    _SORTS_TERMS = True

    expression: Expression
    names: tuple[str, ...]
    target: str
    size: int
    evidence: LawEvidence
    statistics: LawStatistics
    alternatives: tuple[Law, ...] = ()
    competitors: tuple[Law, ...] = ()

    @cached_property
    def parameters(self) -> dict[str, ParameterEstimate]:
        """Each fitted constant by name ("c0", "c1", ...), with its `value` and `stderr`.

        A constant that was recognized as a simple number, such as 3/2 or 2π, is not a parameter.
        """
        errors = np.hypot.reduce(self.statistics.covariance_factor, axis=1, initial=0).tolist()
        leaves = iter_leaves(self.expression, Parameter)
        return {p.name: ParameterEstimate(p.value, error) for p, error in zip(leaves, errors)}

    @property
    def covariance(self) -> Array:
        """The covariance matrix of the `parameters`, in their order."""
        return self.statistics.covariance_factor @ self.statistics.covariance_factor.T

    @property
    def likelihood(self) -> str:
        """The name of the noise model: "normal", "relative", "poisson" or "student_t"."""
        return self.statistics.likelihood

    @property
    def outliers(self) -> Array:
        """The rows that were excluded as outliers, as positions in the input of `discover`."""
        return self.statistics.outliers

    @property
    def residuals(self) -> Array | None:
        """y minus the law, in the order of the input; NaN for a gap. An alternative has none."""
        return self.statistics.residuals

    @property
    def chi_square(self) -> float | None:
        """Pearson's χ² of the inliers, if sigma or counting gives the size of the noise."""
        return self.statistics.chi_square

    @property
    def aic(self) -> float | None:
        """Akaike's information criterion of the inliers. Lower is better."""
        return self.statistics.aic

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        """Those of `names` that the formula uses."""
        used = {leaf.name for leaf in iter_leaves(self.expression, Variable)}
        return tuple(name for variable, name in self._variables.items() if variable in used)

    @property
    def _variables(self) -> dict[str, str]:
        """The column name for each variable of `expression`."""
        return {get_variable_name(index): name for index, name in enumerate(self.names)}

    def predict(self, X: Any) -> Array:
        """Return the value for each row of `X`.

        Args:
            X: A DataFrame or a dict, whose columns are taken by name, or an array with a column
                for each of `names`. A flat array is one row, or one column if there is one name.

        Returns:
            A flat array, or a scalar for a scalar.

        Raises:
            ValueError: If a column that the law uses is missing.
        """
        if np.isscalar(X):
            return self.predict([X])[0]
        x = self._select_columns(X)
        y = np.empty(len(x))
        for start in range(0, len(x), CHUNK_SIZE):
            columns = dict(zip(self._variables, x[start : start + CHUNK_SIZE].T))
            y[start : start + CHUNK_SIZE] = evaluate_expression(self.expression, columns)
        return y

    def _select_columns(self, X: Any) -> Array:
        """Return `X` with a column for each of `names`: by name if it has names, else by index."""
        keys = {str(key): key for key in (X.keys() if hasattr(X, "keys") else ())}
        if keys.keys() >= set(self.inputs) and keys.keys() & set(self.names):
            columns = [
                validate_real_array(name, X[keys[name]]) if name in keys else np.nan
                for name in self.names
            ]
            return np.column_stack([column.ravel() for column in np.broadcast_arrays(*columns)])

        is_flat = np.ndim(X) == 1
        is_column = is_flat and len(self.names) == 1
        if not is_column and any(isinstance(key, str) for key in keys.values()):
            missing = [name for name in self.inputs or self.names if name not in keys]
            raise ValueError(
                f"Expected `X` to have the columns {missing}, or to be an array without names. "
                f"Received: {list(keys)}"
            )
        x = validate_table("X", X).T if is_flat and not is_column else validate_table("X", X)
        if x.shape[1] != len(self.names):
            raise ValueError(
                f"Expected `X` to have the columns {list(self.names)}. Received: shape {x.shape}"
            )
        return x

    def sympy(self, tolerance: float | None = None) -> sympy.Expr:
        from ..expressions.printing import to_simplified_sympy

        expression = self.expression
        if tolerance is not None:
            samples = dict(zip(self._variables, self.evidence.x.T))
            tolerance = validate_number("tolerance", tolerance)
            expression = round_parameters(expression, samples, tolerance)
        return to_simplified_sympy(expression, self._variables)

    def to_keras(self) -> keras.Model:
        return export_expression(self.expression, list(self._variables))

    def summary(self) -> str:
        """Return the formula, its error on rows that the search did not see, and the verdict."""
        evidence = self.evidence
        dropped = f" ({evidence.dropped:,} with gaps dropped)" if evidence.dropped else ""
        interrupted = " The search was interrupted." if evidence.interrupted else ""
        noise = (
            ""
            if self.likelihood == "normal" or evidence.verdict == "exact"
            else f", {self.likelihood} noise"
        )
        method = (
            f"On {evidence.held_out:,} rows that the search did not see"
            if evidence.held_out
            else "By leave-one-out"
        )
        lines = [
            f"{escape_control_characters(self.target)} = {self.formula()}",
            *self._describe_parameters(),
            f"{evidence.rows:,} rows{dropped}{noise}{self._describe_outliers()}",
            f"{method}, the RMS error is {evidence.error:.3g}; "
            f"a linear model's is {evidence.linear_error:.3g}.",
            f"{self._describe_verdict()}{interrupted}",
            *(f"Not ruled out: {law.formula()}" for law in self.competitors),
        ]
        return "\n".join(lines)

    def _describe_parameters(self) -> list[str]:
        from ..expressions.printing import format_number

        estimates = [
            f"{name} = {format_number(value)} ± {error:.2g}"
            for name, (value, error) in self.parameters.items()
            if error > 0 and self.evidence.verdict != "exact"
        ]
        return [f"Fitted constants: {', '.join(estimates)}"] if estimates else []

    def _describe_outliers(self) -> str:
        if not (count := len(self.outliers)):
            return ""
        rows = [
            *map(str, self.outliers[:MAX_LISTED_OUTLIERS]),
            *["…"] * (count > MAX_LISTED_OUTLIERS),
        ]
        return f"; {count:,} outlier{'s' * (count > 1)} excluded, at index {', '.join(rows)}"

    def _describe_verdict(self) -> str:
        verdict = self.evidence.verdict
        if not self.inputs and verdict != "exact":
            return "No law was found: nothing that was tried predicts better than a constant."
        if verdict == "noise" and self.evidence.rows < SMALL_SAMPLE_ROWS:
            return f"{VERDICT_SENTENCES[verdict]} With so few rows, other laws may fit as well."
        if verdict == "approximation" and not self.evidence.held_out:
            return "The law is only an approximation: so few rows do not show that it leaves noise."
        return VERDICT_SENTENCES[verdict]

    def to_dict(self) -> dict[str, Any]:
        return {
            "formula": self.formula(),
            "target": self.target,
            "names": list(self.names),
            "size": self.size,
            **{name: v for name, v in vars(self.evidence).items() if name not in ("x", "y")},
            **{name: getattr(self, name) for name in ("likelihood", "chi_square", "aic")},
            "parameters": {name: each._asdict() for name, each in self.parameters.items()},
            "outliers": self.outliers.tolist(),
            **{
                name: [
                    {"formula": law.formula(), "size": law.size, "error": law.evidence.error}
                    for law in getattr(self, name)
                ]
                for name in ("alternatives", "competitors")
            },
        }

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw three panels: predicted against true, error against size, and the network.

        Args:
            ax: The space to draw in. By default, a new figure.

        Returns:
            The axes of the first panel.
        """
        from ..drawing.laws import plot_law

        errors = np.array([(law.size, law.evidence.error) for law in (*self.alternatives, self)])
        true, predicted = self.evidence.y, self.predict(self.evidence.x)
        linear_error = self.evidence.linear_error
        ax, diagram_ax = plot_law(ax, true, predicted, errors, linear_error, self.target)
        self.diagram(diagram_ax)
        return ax

    def diagram(self, ax: Axes | None = None) -> Axes:
        """Draw the law as a network of sums, products and functions, and return the axes."""
        from ..drawing.laws import plot_expression_tree
        from .diagram import build_sum_node

        return plot_expression_tree(
            ax, build_sum_node(self.expression, self._variables, self.target)
        )

    def __repr__(self) -> str:
        return self.summary()

    def _repr_latex_(self) -> str:
        from ..expressions.printing import format_latex_name

        return f"${format_latex_name(self.target)} = {self.latex()}$ \n\n{self._describe_verdict()}"

    def _to_record(self) -> LawRecord:
        return LawRecord(
            formula=unparse_expression(self.expression),
            parameters={p.name: p.value for p in iter_leaves(self.expression, Parameter)},
            names=self.names,
            target=self.target,
            size=self.size,
            evidence=LawEvidenceRecord(**vars(self.evidence)),
            statistics=LawStatisticsRecord(**vars(self.statistics)),
            alternatives=[law._to_record() for law in self.alternatives],
            competitors=[law._to_record() for law in self.competitors],
        )

    @classmethod
    def from_record(cls, record: Any) -> Self:
        variables = map(get_variable_name, range(len(record.names)))
        template = parse_saved_formula(record.formula, {*variables, *record.parameters})
        parameters = {name: Parameter(name, value) for name, value in record.parameters.items()}
        saved = msgspec.structs.asdict(record.evidence)
        saved |= {name: np.array(saved[name]) for name in ("x", "y")}
        saved |= {name: math.inf for name in ("error", "linear_error") if saved[name] is None}
        return cls(
            substitute_variables(template, parameters),
            record.names,
            record.target,
            record.size,
            LawEvidence(**saved),
            LawStatistics.from_record(record.statistics),
            tuple(map(cls.from_record, record.alternatives)),
            tuple(map(cls.from_record, record.competitors)),
        )
