"""`FitStatistics`, and the propagation of a fit's covariance by the delta method."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..arrays import Array
from ..expressions.terms import Term
from .schema.fields import require_field
from .schema.fit import FitStatisticsRecord

# Distances past either end of the data, in units of its range, at which the noise is tabulated.
HORIZONS = np.append(0, np.geomspace(1e-3, 100, 41))


@dataclass(frozen=True, eq=False)
class FitStatistics:
    """The uncertainty of a fit, as plain numbers in the user's units.

    Attributes:
        covariance_factor: C such that C·Cᵀ is the covariance of the estimates. It has a row for
            each of each term's `parameter_names`, and a last one for the offset.
        extra_errors: For each term, the standard errors of parameters that have no derivative.
        noise: The scale of a new measurement's noise at each of `HORIZONS`. It multiplies the
            likelihood's unit standard deviation. With sigma, it holds for the median sigma.
        degrees_of_freedom: The number of points minus the number of parameters.
        is_scale_known: Whether the errors follow from sigma or from counting, not from the scatter.
    """

    covariance_factor: Array
    extra_errors: Sequence[dict[str, float]]
    noise: Array
    degrees_of_freedom: int
    warnings: tuple[str, ...]
    is_scale_known: bool

    def split_covariance_factor(self, terms: Sequence[Term]) -> list[Array]:
        """Return the rows of `covariance_factor` for each term, and then the offset's."""
        ends = np.cumsum([len(term.parameter_names) for term in terms], dtype=int)
        return np.split(self.covariance_factor, ends)

    def compute_curve_deviations(self, terms: Sequence[Term], x: Array) -> Array:
        """Return how the curve at `x` moves along each column of `covariance_factor`."""
        *factors, offset_factor = self.split_covariance_factor(terms)
        deviations = np.tile(offset_factor, (len(x), 1))
        for term, factor in zip(terms, factors):
            if len(factor):
                deviations += term.compute_gradient(term.FORMULA, x) @ factor
        return deviations

    def compute_derived_quantities(
        self, terms: Sequence[Term]
    ) -> tuple[dict[str, tuple[float, float]], ...]:
        """Return each term's derived quantities as (value, standard error)."""

        def compute_error(term: Term, formula: str, factor: Array) -> float:
            return float(np.linalg.norm(term.compute_gradient(formula) @ factor))

        return tuple(
            {
                name: (getattr(term, name), compute_error(term, quantity.formula, factor))
                for name, quantity in term.DERIVED.items()
            }
            for term, factor in zip(terms, self.split_covariance_factor(terms))
        )

    @classmethod
    def from_record(cls, record: FitStatisticsRecord, terms: Sequence[Term]) -> Self:
        factor, noise = np.array(record.covariance_factor, float), np.array(record.noise, float)
        row_count = sum(len(term.parameter_names) for term in terms) + 1
        require_field(len(factor) == row_count, "covariance_factor", "to match `terms`")
        require_field(len(noise) == len(HORIZONS), "noise", f"of length {len(HORIZONS)}")
        extra_errors = []
        for term, errors in zip(terms, record.extra_errors):
            names = term.list_nondifferentiable_parameters()
            require_field(errors.keys() == set(names), "extra_errors", f"for {names}")
            extra_errors.append({k: np.nan if v is None else v for k, v in errors.items()})
        degrees_of_freedom, is_known = record.degrees_of_freedom, record.is_scale_known
        return cls(factor, extra_errors, noise, degrees_of_freedom, record.warnings, is_known)
