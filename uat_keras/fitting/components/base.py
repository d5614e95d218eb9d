"""`Component`: the interface between the search and each type of term."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import ClassVar, Self

from ...expressions.terms import Term
from ...optimization.variable_projection import Basis
from ..options import FitOptions
from ..problem import Problem
from ..residuals import Components, Proposal, ResidualAnalysis, count_terms
from ..series import Series

TREND_BIN_COUNT = 24  # a component that so few bins resolve can be confused with the trend
REMOVED: Components = ()  # the form of a component of which nothing remains

type TermsAndConstant = tuple[list[Term], float]
type LengthFormatter = Callable[[float], str]  # formats a difference of x in the user's units


class Component(Basis):
    """One summand of a model during the search, in t and z. It is immutable.

    Its linear coefficients belong to the `Solution`. Class methods describe the type.

    Attributes:
        OPTIONS: The counts of `fit` that include this type, each with its help text. The limit
            `MAX_SELECTED` applies to the first.
        MAX_SELECTED, MAX_REQUESTED: How many the search may select, and the user may request.
        FAMILY: Types that occur together share one. A restart tries each family alone.
        BASELINE_OF: The other families whose restart includes this type.
        IS_APERIODIC: True for all but waves. The aperiodic components together are the trend.
        IS_LOCALIZED: Whether it can be confined to a few points, and so fit any local defect.
        LEVELS_OFF: Whether it extrapolates as safely as a drift. Under autocorrelated noise, the
            penalty of any other shape doubles.
        NEEDS_LINE: Whether the polynomial keeps a slope while this is the only type of shape.
        PENALIZES_SLOPE: Whether a slope beside it costs one more parameter. The two with opposite
            signs are the most common imitation of a drift.
    """

    OPTIONS: ClassVar[dict[str, str]]
    MAX_SELECTED: ClassVar[int]
    MAX_REQUESTED: ClassVar[int]
    FAMILY: ClassVar[str]
    BASELINE_OF: ClassVar[tuple[str, ...]] = ()
    IS_APERIODIC: ClassVar[bool] = True
    IS_LOCALIZED: ClassVar[bool] = False
    LEVELS_OFF: ClassVar[bool] = False
    NEEDS_LINE: ClassVar[bool] = False
    PENALIZES_SLOPE: ClassVar[bool] = False

    @classmethod
    def create_initial(cls, problem: Problem) -> Sequence[Component]:
        """Return the components of this type that the search starts with."""
        return []

    @classmethod
    def propose_additions(cls, analysis: ResidualAnalysis) -> Iterable[Proposal]:
        """Return models with one more component of this type, each at a good initial guess."""
        raise NotImplementedError

    @classmethod
    def count_min_parameters(cls, options: FitOptions) -> int:
        """Return the fewest parameters that one requested term of this type has."""
        raise NotImplementedError

    @classmethod
    def get_main_option(cls) -> str:
        return next(iter(cls.OPTIONS))

    @classmethod
    def is_at_limit(cls, analysis: ResidualAnalysis) -> bool:
        return count_terms(analysis.components, cls.get_main_option()) >= cls.MAX_SELECTED

    @classmethod
    def can_add(cls, analysis: ResidualAnalysis) -> bool:
        """Return whether the options allow one more component of this type."""
        options = analysis.options
        if required := {k: count for k, count in options.counts.items() if k in cls.OPTIONS}:
            return all(count_terms(analysis.components, k) < n for k, n in required.items())
        return not (cls.IS_APERIODIC and options.is_trend_fixed) and not cls.is_at_limit(analysis)

    @property
    def is_curved(self) -> bool:
        """Whether it is more than a constant or a line."""
        return True

    @property
    def term_count(self) -> int:
        """What it contributes to each count in `OPTIONS`."""
        return 1

    @property
    def parameter_count(self) -> int:
        return self.column_count + len(self.theta)

    def compute_penalty(self, problem: Problem, components: Sequence[Component]) -> float:
        """Return its complexity penalty: about the most deviance that it fits in pure noise."""
        raise NotImplementedError

    def compute_plausibility_penalty(self, analysis: ResidualAnalysis) -> float:
        """Return a further penalty that depends on the optimized model and its residual."""
        return 0.0

    def propose_extensions(self, analysis: ResidualAnalysis) -> Iterable[Proposal]:
        """Return models in which this component has more parameters, or is split in two."""
        return ()

    def propose_reductions(self, analysis: ResidualAnalysis) -> Iterator[Proposal]:
        """Yield models in which this component has fewer parameters, or is removed."""
        if not analysis.options.is_trend_fixed:
            yield Proposal(analysis.replace_component(self), -analysis.estimate_removal_cost(self))

    def list_swap_reductions(self, analysis: ResidualAnalysis) -> list[Components]:
        """Return the forms that it is reduced to while a swap tries a replacement, smallest first.

        A component that is never swapped has none.
        """
        return [REMOVED]

    def get_minimal_form(self, analysis: ResidualAnalysis) -> Components:
        """Return what must remain of it when it is removed as one of a group."""
        return REMOVED

    def is_similar(self, other: Component) -> bool:
        """Return whether optimizing `other` would most likely converge to this component."""
        raise NotImplementedError

    def is_resolved_by(self, bin_count: int) -> bool:
        """Return whether it is smooth enough to be represented by `bin_count` bins."""
        return True

    def adapt_bounds(self, problem: Problem) -> Self:
        """Return it with the bounds for a problem on a larger sample of the same points."""
        return self

    def to_terms(self, coefficients: list[float], series: Series) -> TermsAndConstant:
        """Return it in the units of x, given its `coefficients` in the units of y."""
        raise NotImplementedError

    def get_sort_key(self, coefficients: Sequence[float]) -> tuple[int, float]:
        """Return its position among the terms of a `Fit`."""
        raise NotImplementedError

    def estimate_extra_errors(self, analysis: ResidualAnalysis) -> dict[str, float]:
        """Return the standard errors of its term's parameters that have no derivative."""
        return {}

    def iter_warnings(
        self, analysis: ResidualAnalysis, format_length: LengthFormatter
    ) -> Iterable[str]:
        return ()


def create_initial_components(
    problem: Problem, types: Sequence[type[Component]]
) -> list[Component]:
    """Return the components that a search among `types` starts with."""
    return [component for cls in types for component in cls.create_initial(problem)]
