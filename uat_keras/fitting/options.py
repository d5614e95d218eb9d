"""The options of `fit`, validated singly and against each other."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from ..arrays import Array, Interval
from ..optimization import robust
from ..optimization.likelihoods import VARIANCE_POWERS, Likelihood, LikelihoodName
from ..results import dates
from ..results.measurements import Measurements
from ..validation import (
    create_argument_error,
    validate_boolean,
    validate_choice,
    validate_integer,
    validate_interval,
    validate_number,
    validate_positive,
    validate_real_array,
    validate_size,
)
from .quantization import has_few_levels

MAX_HARMONICS, MAX_SINUSOIDS = 50, 100
TREND_FIXING_OPTIONS = "degree", "kinks", "powers"  # these fix the trend even when they are 0


@dataclass(frozen=True)
class NoiseOptions:
    """What the user requires of the noise.

    Attributes:
        has_correlated_errors: Whether the standard errors and bands allow for autocorrelation.
    """

    likelihood: LikelihoodName | Literal["auto"] = "auto"
    absolute_sigma: bool = True
    allow_outliers: bool = True
    has_correlated_errors: bool = True

    def select_tails(
        self,
        likelihood: Likelihood,
        residual: Array,
        compute_jacobian: Callable[[], Array],
        min_std: Array | float,
    ) -> tuple[Likelihood, Array]:
        """Return `likelihood` with the tails that these options allow, and the outlier rows.

        The other arguments are those of `robust.select_tails`.
        """
        rows, degrees = robust.select_tails(
            residual,
            compute_jacobian,
            min_std,
            is_student_t=self.likelihood == "student_t",
            allow_outliers=self.allow_outliers,
        )
        can_be_student_t = self.likelihood in ("auto", "student_t")
        if degrees < math.inf and can_be_student_t and not likelihood.variance_power:
            likelihood = replace(likelihood, name="student_t", tail_degrees=degrees)
        return likelihood, rows


@dataclass(frozen=True)
class FitOptions:
    """What the user requires of the model. None, or an absent count, leaves it to the search.

    Attributes:
        counts: The required number of terms by option, such as "kinks". It has "degree" whenever
            the trend is fixed.
        allow_autocorrelation: Whether the search may attribute a pattern to autocorrelated noise.
    """

    counts: Mapping[str, int]
    harmonics: int | None = None
    periods: tuple[float, ...] = ()
    period_range: Interval | None = None
    decay: bool | None = None
    chirp: bool | None = None
    shift: float | None = None
    constant: bool = True
    detect_outliers: bool = True
    allow_autocorrelation: bool = True

    @property
    def is_trend_fixed(self) -> bool:
        """Whether the user has given the number of every type of term but the sinusoids."""
        return "degree" in self.counts

    @property
    def is_sinusoid_count_fixed(self) -> bool:
        return "sinusoids" in self.counts

    @property
    def typed_peak_count(self) -> int:
        """How many of the "peaks" are required to be of one type or the other."""
        return self.counts.get("gaussians", 0) + self.counts.get("lorentzians", 0)

    @property
    def is_model_fixed(self) -> bool:
        return self.is_trend_fixed and self.is_sinusoid_count_fixed


def validate_counts(maxima: Mapping[str, int], **given: Any) -> dict[str, int]:
    """Return the `counts` of `FitOptions`, from the arguments of `fit`."""
    counts = {k: validate_integer(k, n, 0, maxima[k]) for k, n in given.items() if n is not None}
    if any(n or k in TREND_FIXING_OPTIONS for k, n in counts.items() if k != "sinusoids"):
        counts.setdefault("degree", int("kinks" in counts))
    return counts


def validate_noise_options(
    data: Measurements,
    likelihood: Any,
    absolute_sigma: Any,
    outliers: Any,
    autocorrelation: Any,
    has_named_terms: bool,
) -> NoiseOptions:
    """Return the options. A user who names the terms and the likelihood has left nothing open."""
    validate_choice("likelihood", likelihood, ["auto", *VARIANCE_POWERS])
    if data.sigma is not None and VARIANCE_POWERS.get(likelihood):
        rule = "to be 'auto', 'normal' or 'student_t', since `sigma` gives the size of the noise"
        raise create_argument_error("likelihood", rule, likelihood)
    if likelihood == "poisson" and data.y.min() < 0:
        raise ValueError(
            f"Expected `y` not to be negative for likelihood='poisson'. Received: {data.y.min():g}"
        )
    if likelihood == "relative" and not data.y.all():
        raise ValueError(
            "Expected `y` not to be 0 for likelihood='relative'; counts are 'poisson'."
        )
    if autocorrelation is None:
        autocorrelation = likelihood == "auto" or not has_named_terms
    return NoiseOptions(
        likelihood,
        validate_boolean("absolute_sigma", absolute_sigma),
        (outliers is None or validate_boolean("outliers", outliers)) and not has_few_levels(data.y),
        validate_boolean("autocorrelation", autocorrelation),
    )


def validate_options(
    counts: Mapping[str, int],
    harmonics: Any,
    periods: Any,
    period_range: Any,
    decay: Any,
    chirp: Any,
    shift: Any,
    constant: Any,
    allow_outliers: bool,
    allow_autocorrelation: bool,
) -> FitOptions:
    if harmonics is not None:
        harmonics = validate_integer("harmonics", harmonics, maximum=MAX_HARMONICS)
    elif "sinusoids" in counts:
        harmonics = 1
    periods = () if periods is None else _convert_durations("periods", periods)
    if period_range is not None:
        period_range = _convert_durations("period_range", period_range)
        period_range = validate_interval("period_range", period_range)
        validate_positive("period_range[0]", period_range[0])
    options = FitOptions(
        counts,
        harmonics,
        tuple(validate_positive("periods", period) for period in periods),
        period_range,
        decay=None if decay is None else validate_boolean("decay", decay),
        chirp=None if chirp is None else validate_boolean("chirp", chirp),
        shift=None if shift is None else validate_number("shift", shift),
        constant=validate_boolean("constant", constant),
        detect_outliers=allow_outliers,
        allow_autocorrelation=allow_autocorrelation,
    )
    _validate_consistency(options)
    return options


def _validate_consistency(options: FitOptions) -> None:
    sinusoids, periods = options.counts.get("sinusoids"), options.periods
    harmonics = options.harmonics or 1
    if len(set(periods)) < len(periods):
        raise create_argument_error("periods", "to be distinct", list(periods))
    if sinusoids is not None and sinusoids < len(periods):
        raise create_argument_error(
            "sinusoids", f"to include the {len(periods)} `periods`", sinusoids
        )
    if (peaks := options.counts.get("peaks", math.inf)) < options.typed_peak_count:
        expected = f"to include the {options.typed_peak_count} `gaussians` and `lorentzians`"
        raise create_argument_error("peaks", expected, peaks)
    if sinusoids == 0 and (options.period_range or harmonics > 1):
        other = "period_range" if options.period_range else "harmonics"
        raise create_argument_error("sinusoids", f"to be positive, given `{other}`", sinusoids)
    if options.shift is not None and options.is_trend_fixed and not options.counts.get("powers"):
        raise create_argument_error("shift", "only with a trend that has `powers`", options.shift)
    total = (sinusoids or len(periods)) * harmonics
    validate_size("`sinusoids` times `harmonics`", total, MAX_SINUSOIDS, minimum=0)
    if options.is_model_fixed and not options.constant and not any(options.counts.values()):
        raise create_argument_error("constant", "to be True if there is no other term", False)


def _convert_durations(name: str, values: Any) -> list[float]:
    """Return `values` as a flat list of floats, with durations in days."""
    times = dates.as_time_array(values)
    if times is not None and times.dtype.kind == "m":
        values = dates.to_days(times, None)
    return np.ravel(validate_real_array(name, values)).tolist()
