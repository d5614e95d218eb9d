"""`fit`: measurements in, a sum of readable terms out."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from ..optimization.threads import single_threaded_blas
from ..results.fit import Fit
from ..results.measurements import Measurements
from ..validation import create_argument_error
from .components import TYPES_BY_OPTION
from .estimation import estimate_model
from .measurements import validate_measurements
from .options import validate_counts, validate_noise_options, validate_options
from .selection import select_components
from .statistics import build_fit
from .user_model.built_in import constrain_terms
from .user_model.constraints import validate_constraints
from .user_model.model import fit_user_model


def fit(
    x: Any,
    y: Any,
    *,
    model: str | Callable[..., Any] | None = None,
    fixed: Mapping[str, float] | None = None,
    bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
    initial: Mapping[str, float] | None = None,
    sigma: Any = None,
    absolute_sigma: bool = True,
    likelihood: str = "auto",
    autocorrelation: bool | None = None,
    x_range: Any = None,
    sinusoids: int | None = None,
    degree: int | None = None,
    kinks: int | None = None,
    powers: int | None = None,
    exponentials: int | None = None,
    peaks: int | None = None,
    gaussians: int | None = None,
    lorentzians: int | None = None,
    voigts: int | None = None,
    sigmoids: int | None = None,
    steps: int | None = None,
    saturations: int | None = None,
    onsets: int | None = None,
    pulses: int | None = None,
    harmonics: int | None = None,
    periods: Any = None,
    period_range: Any = None,
    decay: bool | None = None,
    chirp: bool | None = None,
    shift: float | None = None,
    constant: bool = True,
    outliers: bool = True,
) -> Fit:
    """Fit waves, trends, decays, peaks and steps by maximum likelihood, with no initial values.

    An option left at None is chosen from the data. Giving `degree`, `kinks`, `powers`, or a
    positive count of anything but sinusoids, fixes the trend to the terms that are given. Any
    other count of 0 only excludes that type of term.

    Args:
        x: Numbers or dates, in any order and spacing. Dates are counted in days.
        y: The measurements. Rows with a missing x, y or sigma are dropped and counted.
        model: Your own model, instead of the built-in terms: a formula such as
            "a*exp(-x/tau) + c", or a function f(x, a, tau, c).
        fixed: Values to hold, by their names in `Fit.parameters`. For the built-in terms, "width"
            stands for "width_1", "width_2" and so on.
        bounds: (low, high) by name. Either may be None.
        initial: Starting values for some parameters of `model`. They are rarely needed, and decide
            between minima that are equally low.
        sigma: The standard deviation of each point, or one for all. The errors follow from it,
            and are inflated only if χ² is too high.
        absolute_sigma: False uses only the ratios of `sigma`, and takes the scale from the scatter.
        likelihood: "normal", "relative" (noise in proportion to the curve), "poisson",
            "student_t", or "auto" to choose from the data.
        autocorrelation: Whether neighboring errors may be correlated. By default they may, unless
            both `likelihood` and the trend are given.
        x_range: (low, high), either of which may be None. Only these x are fitted.
        sinusoids: The number of fundamentals, those in `periods` included. They get no harmonics
            unless `harmonics` is given.
        degree: The degree of a polynomial trend.
        kinks: The number of ReLU kinks, on a line unless `degree` is given.
        powers: The number of terms w·(x − b)^α.
        exponentials: The number of exponential decays or growths.
        peaks: The number of Gaussian and Lorentzian peaks together.
        gaussians: The number of Gaussian peaks.
        lorentzians: The number of Lorentzian peaks.
        voigts: The number of pseudo-Voigt peaks.
        sigmoids: The number of logistic changes of level.
        steps: The number of discontinuous changes of level.
        saturations: The number of Hill curves.
        onsets: The number of exponential rises or falls that start at an onset.
        pulses: The number of jumps that then decay exponentially.
        harmonics: The highest multiple of each fundamental; 1 means pure sines.
        periods: Periods that are known, and held fixed.
        period_range: (shortest, longest) for the periods that are searched.
        decay: Whether the waves decay or grow.
        chirp: Whether their frequencies change linearly. Those of `periods` never do.
        shift: Fixes b of the power terms, which must not exceed the smallest x.
        constant: False omits the constant term.
        outliers: False keeps every point, at its full weight unless `likelihood` is "student_t".

    Returns:
        A `Fit`, with its terms, standard errors, bands and warnings.

    Raises:
        ValueError: If the data is invalid, if options contradict each other, or if there are too
            few points for the terms that are given.

    Example:
        >>> x = np.linspace(0, 10, 200)
        >>> uat.fit(x, 2 * np.sin(3 * x) + 0.5 * x).formula()
        '2*sin(3*x) + 0.5*x'
    """
    counts = validate_counts(
        {option: cls.MAX_REQUESTED for option, cls in TYPES_BY_OPTION.items()},
        sinusoids=sinusoids,
        degree=degree,
        kinks=kinks,
        powers=powers,
        exponentials=exponentials,
        peaks=peaks,
        gaussians=gaussians,
        lorentzians=lorentzians,
        voigts=voigts,
        sigmoids=sigmoids,
        steps=steps,
        saturations=saturations,
        onsets=onsets,
        pulses=pulses,
    )
    # `fit_groups` passes each group's rows already validated.
    data = x if isinstance(x, Measurements) else validate_measurements(x, y, sigma, x_range)
    constraints = validate_constraints(fixed, bounds, initial)
    has_named_terms = model is not None or "degree" in counts
    noise_options = validate_noise_options(
        data, likelihood, absolute_sigma, outliers, autocorrelation, has_named_terms
    )
    if model is not None:
        term_options = harmonics, periods, period_range, decay, chirp, shift
        if counts or not constant or any(option is not None for option in term_options):
            rule = "without options for the built-in terms, such as `peaks` or `constant`"
            raise create_argument_error("model", rule, model)
        return fit_user_model(data, model, constraints, noise_options)
    if constraints.initial:
        raise create_argument_error("initial", "only with `model`", initial)
    options = validate_options(
        counts,
        harmonics,
        periods,
        period_range,
        decay,
        chirp,
        shift,
        False if constraints.fixed.get("offset") == 0 else constant,
        noise_options.allow_outliers,
        autocorrelation is None or noise_options.has_correlated_errors,
    )
    if options.shift is not None and options.shift > data.x[0]:
        raise create_argument_error("shift", f"to be at most the smallest x, {data.x[0]:g}", shift)
    with single_threaded_blas:
        search = partial(select_components, data, options)
        selected = build_fit(data, estimate_model(data, noise_options, search))
        return (
            constrain_terms(selected, constraints, noise_options) if fixed or bounds else selected
        )
