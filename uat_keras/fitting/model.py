"""`Model`: the interface between a fitted curve and the statistics that are common to all."""

from abc import ABC, abstractmethod
from typing import Self

from ..arrays import Array
from ..expressions.terms import Term
from ..optimization.regression import Regression
from ..results.fit import Fit


class Model(ABC):
    """A curve with values for its parameters, at the rows of some measurements.

    It is immutable, and works in the user's units. Its own parameters may have any form.

    Attributes:
        drift: If its terms include a drift, the generalized regression that estimated the others.
        drift_alternatives: If its trend was selected, the regressions whose residuals may hide a
            drift that widens the forecast band. Otherwise None.
        min_relative_std: The precision of its solver, as a fraction of the range of y. It keeps
            the covariance of an exact fit from being zero.
        is_approximate: Whether its terms were selected for a tolerance, so that the weights of the
            noise do not affect their choice.
    """

    min_relative_std = 1e-12
    is_approximate: bool = False
    drift: Regression | None = None
    drift_alternatives: list[Regression] | None = None

    @property
    @abstractmethod
    def predictions(self) -> Array:
        """The curve at every row."""

    @property
    @abstractmethod
    def parameter_count(self) -> int:
        """The number of free parameters."""

    @abstractmethod
    def refit(self, root_weights: Array | None) -> Self:
        """Return the nearest weighted least-squares solution. A weight of 0 excludes a row."""

    @abstractmethod
    def compute_jacobian(self, rows: slice) -> Array:
        """Return the derivatives of `predictions[rows]`, with a row for each free parameter."""

    @abstractmethod
    def to_terms(self) -> tuple[list[Term], float]:
        """Return the terms and the offset."""

    @abstractmethod
    def convert_covariance_factor(self, factor: Array) -> Array:
        """Return `factor` with a row for each term's `parameter_names`, and one for the offset."""

    def list_warnings(self, fit: Fit) -> list[str]:
        """Return the warnings that are particular to this model. `fit.statistics` is not ready."""
        return []

    def list_extra_errors(self) -> list[dict[str, float]]:
        """Return, for each term, the standard errors of parameters that have no derivative."""
        terms, _ = self.to_terms()
        return [dict.fromkeys(t.list_nondifferentiable_parameters(), float("nan")) for t in terms]
