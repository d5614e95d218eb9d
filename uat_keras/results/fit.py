"""`Fit`: a network with its data and its statistics."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import msgspec
import numpy as np

from ..arrays import Array
from ..expressions.terms import Drift, Sinusoid
from ..files import PathLike
from ..optimization.likelihoods import Likelihood
from ..validation import create_argument_error, validate_number, validate_real_array
from . import fit_summary
from .bands import compute_band
from .measurements import Measurements
from .network import DEFAULT_TOLERANCE, Network
from .parameters import ParameterEstimate, name_parameters
from .schema.fit import FitRecord, FitStatisticsRecord, LikelihoodRecord
from .statistics import FitStatistics
from .term_records import from_term_record, to_term_record

if TYPE_CHECKING:
    from matplotlib.axes import Axes

DISPLAY_NOISE_FRACTION = 0.05  # a displayed formula is within this fraction of the noise
EXACT_R_SQUARED = 1 - 1e-14  # above this, the residuals are rounding error
MAX_PLOT_POINTS, MAX_GIF_POINTS = 20_000, 3000


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fit(Network):
    """The result of `fit`. Its errors and warnings are computed on first use.

    Attributes:
        terms: The sinusoids, strongest first and each followed by its harmonics, then the trend.
        data: The complete rows, sorted by x.
        outlier_rows: The outliers, as indices into `data`.
        noise_model: The likelihood, with its parameters.
        compute_statistics: Called once, with the fit, for `statistics`.

    Example:
        >>> x = np.linspace(0, 10, 200)
        >>> uat.fit(x, 2 * np.sin(3 * x)).formula()
        '2*sin(3*x)'
    """

    data: Measurements
    outlier_rows: Array
    noise_model: Likelihood
    compute_statistics: Callable[[Fit], FitStatistics]

    @cached_property
    def statistics(self) -> FitStatistics:
        return self.compute_statistics(self)

    @property
    def periods(self) -> Array:
        """The periods of the fundamentals, strongest first, in the units of x (days for dates)."""
        sinusoids = (term for term in self.terms if isinstance(term, Sinusoid))
        return np.array([sinusoid.period for sinusoid in sinusoids if sinusoid.harmonic == 1])

    @property
    def has_drift(self) -> bool:
        return any(isinstance(term, Drift) for term in self.terms)

    @property
    def points(self) -> int:
        """The number of complete rows, outliers included."""
        return len(self.data.x)

    @property
    def dropped(self) -> int:
        """The number of rows that had a missing value."""
        return self.data.dropped

    @property
    def outliers(self) -> Array:
        """The rows that were excluded as outliers, as indices into the input of `fit`."""
        rows = self.data.rows
        return np.sort(self.outlier_rows if rows is None else rows[self.outlier_rows])

    @property
    def epoch(self) -> np.datetime64 | None:
        """For dates, the midnight from which the formula and the Keras model count x in days."""
        return self.data.epoch

    @cached_property
    def inliers(self) -> Measurements:
        """`data` without the outliers."""
        return self.data.drop_rows(self.outlier_rows)

    @cached_property
    def inlier_predictions(self) -> Array:
        return self._evaluate_curve(self.inliers.x)

    @cached_property
    def _weighted_residuals(self) -> Array:
        y, sigma = self.inliers.y, self.inliers.sigma
        return (y - self.inlier_predictions) / (1 if sigma is None else sigma)

    @property
    def rss(self) -> float:
        """The sum of the inliers' squared residuals, each divided by its sigma if one was given."""
        return float(self._weighted_residuals @ self._weighted_residuals)

    @cached_property
    def r_squared(self) -> float:
        """The fraction of the variance of y about its (weighted) mean that the fit explains."""
        y, sigma = self.inliers.y, self.inliers.sigma
        mean = np.average(y, weights=None if sigma is None else (sigma.min() / sigma) ** 2)
        deviations = (y - mean) / (1 if sigma is None else sigma)
        return 1 - self.rss / float(deviations @ deviations) if np.ptp(y) else 1.0

    @property
    def correlation(self) -> float:
        """The lag-one autocorrelation of the residuals, from the Durbin–Watson statistic."""
        if self.r_squared > EXACT_R_SQUARED:
            return 0.0
        residuals = self._standardized_residuals
        return 1 - float(np.sum(np.diff(residuals) ** 2) / (2 * residuals @ residuals))

    @cached_property
    def _standardized_residuals(self) -> Array:
        return self._weighted_residuals / self.noise_model.compute_unit_std(self.inlier_predictions)

    @property
    def likelihood(self) -> str:
        """The name of the noise model: "normal", "relative", "poisson" or "student_t"."""
        return self.noise_model.name

    @property
    def degrees_of_freedom(self) -> int:
        """The number of inliers minus the number of free parameters."""
        return self.statistics.degrees_of_freedom

    @property
    def chi_square(self) -> float | None:
        """Pearson's χ² of the inliers, if sigma or counting gives the size of the noise."""
        residuals = self._standardized_residuals
        return float(residuals @ residuals) if self.noise_model.is_absolute else None

    @property
    def aic(self) -> float:
        """Akaike's information criterion of the inliers, taken as independent. Lower is better."""
        noise, inliers = self.noise_model, self.inliers
        count = len(inliers.x) - self.degrees_of_freedom
        count += sum(term.neurons for term in self.terms if isinstance(term, Drift))
        count += (not noise.is_absolute) + (noise.name == "student_t")
        return noise.compute_deviance(inliers.y, self.inlier_predictions, inliers.sigma) + 2 * count

    @property
    def residuals(self) -> Array:
        """y minus the curve, in the order of the input. NaN for a row that was not fitted."""
        values = self.data.y - self._evaluate_curve(self.data.x)
        if self.data.rows is None:
            return values
        residuals = np.full(self.data.input_length, np.nan)
        residuals[self.data.rows] = values
        return residuals

    @cached_property
    def parameters(self) -> dict[str, ParameterEstimate]:
        """Each parameter by name, with its `value` and `stderr`.

        A name that several terms have is numbered in their order: "centre_1", "centre_2".
        """
        values = [term.values[name] for term in self.terms for name in term.parameter_names]
        errors = np.sqrt(self.covariance.diagonal()).tolist()
        estimates = map(
            ParameterEstimate, [*values, self.offset], errors, strict=False
        )  # offset is optional
        return dict(zip([*name_parameters(self.terms), "offset"], estimates))

    @cached_property
    def covariance(self) -> Array:
        """The covariance matrix of the `parameters`, in their order."""
        factor, terms = self.statistics.covariance_factor, self.terms
        extra = [
            errors.get(name, 0.0)
            for term, errors in zip(terms, self.statistics.extra_errors)
            for name in term.parameter_names
        ]
        covariance = factor @ factor.T + np.diag([*extra, 0.0]) ** 2
        has_offset = self.offset or self.offset_error > 0 or not terms
        return covariance if has_offset else covariance[:-1, :-1]

    @cached_property
    def errors(self) -> tuple[dict[str, Any], ...]:
        """For each of `terms`, the standard error of each parameter: `errors[0]["period"]`."""
        factors = self.statistics.split_covariance_factor(self.terms)
        return tuple(
            term.label_errors(np.linalg.norm(factor, axis=1).tolist()) | extra
            for term, factor, extra in zip(self.terms, factors, self.statistics.extra_errors)
        )

    @property
    def offset_error(self) -> float:
        return float(np.linalg.norm(self.statistics.covariance_factor[-1]))

    @cached_property
    def derived(self) -> tuple[dict[str, tuple[float, float]], ...]:
        """For each of `terms`, its derived quantities as (value, standard error)."""
        return self.statistics.compute_derived_quantities(self.terms)

    @property
    def warnings(self) -> tuple[str, ...]:
        """What the data cannot determine, and what the fit leaves unexplained."""
        return self.statistics.warnings

    def band(
        self, x: Any, level: float = 0.95, *, noise: bool = True, sigma: Any = None
    ) -> tuple[Array, Array]:
        """Return the prediction interval at `x`, assuming that the selected terms are correct.

        Args:
            x: As for `predict`.
            level: The probability that a new measurement falls within the interval.
            noise: With False, return the confidence interval of the curve itself.
            sigma: For a fit with sigma, that of the new measurements. By default, the median.

        Returns:
            (low, high), each in the shape of `x`.

        Raises:
            ValueError: If `level` is not in (0, 1), or if `sigma` is given and the fit had none.

        Example:
            >>> low, high = uat.fit([1, 2, 3, 4], [1.0, 2.1, 2.9, 4.0]).band(5)
        """
        if not 0 < validate_number("level", level) < 1:
            raise create_argument_error("level", "in (0, 1)", level)
        x = self._convert_input(x)
        if sigma is not None:
            if self.inliers.sigma is None:
                raise create_argument_error("sigma", "only for a fit that had sigma", sigma)
            sigma = np.broadcast_to(validate_real_array("sigma", sigma), x.shape).reshape(-1)
            sigma = sigma / np.median(self.inliers.sigma)
        low, high = compute_band(self, x.reshape(-1), level, noise, sigma)
        return low.reshape(x.shape)[()], high.reshape(x.shape)[()]

    def summary(self) -> str:
        """Return the terms with their standard errors, the formula and any warnings."""
        return fit_summary.format_text(self, self._format_short_formula())

    def to_dict(self) -> dict[str, Any]:
        result = super().to_dict()
        for term, errors, derived in zip(result["terms"], self.errors, self.derived):
            term |= {name: value for name, (value, _) in derived.items()}
            term["errors"] = errors | {name: error for name, (_, error) in derived.items()}
        names = "offset_error", "rss", "r_squared", "points", "dropped", "warnings"
        statistic_names = "likelihood", "chi_square", "degrees_of_freedom", "aic"
        return result | {
            "periods": self.periods.tolist(),
            **{name: getattr(self, name) for name in (*names, *statistic_names)},
            "parameters": {name: each._asdict() for name, each in self.parameters.items()},
            "outliers": self.outliers.tolist(),
            "epoch": None if self.epoch is None else str(self.epoch),
            "zero": self.data.zero,
        }

    def plot(
        self,
        ax: Axes | None = None,
        *,
        neurons: bool = False,
        fold: bool | None = None,
        labels: tuple[str, str] = ("x", "y"),
        xscale: str | None = None,
        yscale: str | None = None,
    ) -> Axes:
        """Draw the data, the curve and its 95% band, with the residuals beneath.

        With sigma, the points have error bars, and the band is that of the curve itself.

        Args:
            ax: The space to draw in. By default, a new figure.
            neurons: Whether to draw each term too.
            fold: Whether to show the phase of the strongest sinusoid instead of x. By default,
                only past 80 cycles.
            labels: Of the two axes.
            xscale, yscale: "linear" or "log". By default, an axis is logarithmic if its values
                span decades, and x is spaced or y is noisy in proportion.

        Returns:
            The upper axes.

        Raises:
            ValueError: If `fold` is True and the fit has no sinusoid, or if a scale is unknown.
        """
        from .fit_view import FitView

        return FitView(self, fold, labels, MAX_PLOT_POINTS).plot(ax, neurons, xscale, yscale)

    def save_gif(
        self, path: PathLike, *, fold: bool | None = None, labels: tuple[str, str] = ("x", "y")
    ) -> None:
        """Save an animation that adds the trend, then each sinusoid. See `plot` for options."""
        from .fit_view import FitView

        FitView(self, fold, labels, MAX_GIF_POINTS).animate_terms().save(path)

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return fit_summary.format_html(self, self._format_short_formula())

    def _repr_latex_(self) -> None:
        """Return None, so that notebooks show the HTML table."""

    def _format_short_formula(self) -> str:
        terms = tuple(term for term in self.terms if not isinstance(term, Drift))
        text = Network(terms, self.offset, self.interval).formula(self._display_tolerance)
        return f"{text} + drift(x)" if self.has_drift else text

    @property
    def _display_tolerance(self) -> float:
        unit_std = np.min(self.noise_model.compute_unit_std(self.inlier_predictions))
        min_noise = float(np.nan_to_num(self.statistics.noise[0]) * unit_std)
        tolerance = min(DISPLAY_NOISE_FRACTION * min_noise, super()._display_tolerance)
        return max(tolerance, DEFAULT_TOLERANCE * self._output_scale)

    def _convert_input(self, x: Any) -> Array:
        return self.data.convert_input(x)

    def _to_record(self) -> FitRecord:
        return FitRecord(
            terms=list(map(to_term_record, self.terms)),
            offset=self.offset,
            interval=self.interval,
            data=self.data.to_record(),
            outliers=self.outlier_rows.tolist(),
            likelihood=LikelihoodRecord(**vars(self.noise_model)),
            statistics=FitStatisticsRecord(**vars(self.statistics)),
        )

    @classmethod
    def from_record(cls, record: Any) -> Self:
        terms = tuple(map(from_term_record, record.terms))
        statistics = FitStatistics.from_record(record.statistics, terms)
        fields = msgspec.structs.asdict(record.likelihood)
        fields["tail_degrees"] = fields["tail_degrees"] or math.inf
        return cls(
            terms,
            record.offset,
            record.interval,
            data=Measurements.from_record(record.data),
            outlier_rows=np.array(record.outliers, int),
            noise_model=Likelihood(**fields),
            compute_statistics=lambda _: statistics,
        )
