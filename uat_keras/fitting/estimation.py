"""The choice of the likelihood for any `Model`, and the search under it.

A search sees only fixed weights. They start from the neighbors of each y, are then recomputed from
the fitted curve, and the search is repeated if they have changed.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.ndimage import correlate1d

from ..arrays import Array
from ..optimization.likelihoods import Likelihood, select_variance_function
from ..results.measurements import Measurements
from .model import Model
from .noise import has_pattern
from .options import NoiseOptions
from .reweighting import MAX_ROUND_COUNT, Noise, Reweighter

SEARCH_WEIGHT_TOLERANCE = 0.1  # a smaller change does not affect which terms are selected
MAX_SIMPLE_PARAMETER_COUNT = 10  # a larger weighted model is compared with one under equal weights


class Estimate[M: Model](NamedTuple):
    model: M
    noise: Noise
    options: NoiseOptions


def estimate_model[M: Model](
    data: Measurements, options: NoiseOptions, search: Callable[[Noise, M | None], M]
) -> Estimate[M]:
    """Return the model that `search` finds, at the maximum of the likeliest likelihood.

    Args:
        search: Returns the global least-squares model under the weights of a `Noise`. Its second
            argument is the model that was found under similar weights, if there is one.
    """
    estimator = _Estimator(data, options, search)
    likelihood = estimator.select_likelihood(None)
    if options.likelihood != "auto" or data.sigma is not None:
        return estimator.run_search(likelihood)
    # A series of dates is forecast better with a drift than with weights, so it tries that first.
    if likelihood.is_counting or (likelihood.variance_power and not data.in_days):
        first = estimator.run_search(likelihood)
        weighted = estimator.confirm_weights(first)
        if weighted and not _may_imitate_drift(weighted):
            return weighted
        equal = estimator.run_search(Likelihood(), first.model)
    else:
        equal = estimator.run_search(Likelihood())
        if data.in_days and equal.model.drift:
            return equal
        weighted = estimator.confirm_weights(equal)
    if not weighted:
        return equal
    added_count = weighted.model.parameter_count - equal.model.parameter_count
    return equal if equal.model.drift and added_count > 2 else weighted


def _may_imitate_drift[M: Model](estimate: Estimate[M]) -> bool:
    """Return whether it has so many terms that they may stand for a drift of the level."""
    is_large = estimate.model.parameter_count > MAX_SIMPLE_PARAMETER_COUNT
    return is_large and not (estimate.noise.likelihood.is_counting or estimate.model.is_approximate)


class _Estimator[M: Model]:
    """Runs `search` under any variance function."""

    def __init__(
        self, data: Measurements, options: NoiseOptions, search: Callable[[Noise, M | None], M]
    ) -> None:
        self.data, self.options, self.search = data, options, search
        self.reweighter = Reweighter(data, options)

    @cached_property
    def initial_level(self) -> Array:
        """The mean of each row's two neighbors. Weights from its own y would bias the fit."""
        rows = self.reweighter.gross_rows
        y = np.delete(self.data.y, rows)
        level = correlate1d(np.abs(y), [0.5, 0, 0.5], mode="mirror")
        # Neighbors of 0 do not show that the mean is 0.
        level = np.maximum(level, np.abs(y).min(where=y != 0, initial=level.max()))
        return np.insert(level, rows - np.arange(len(rows)), 1) * (1 if y.max() > 0 else -1)

    def select_likelihood(self, estimate: Estimate[M] | None) -> Likelihood:
        """Return the likelihood, with normal tails, of the noise about `estimate` or of y."""
        rows = estimate.noise.outlier_rows if estimate else self.reweighter.gross_rows
        data, name = self.data.drop_rows(rows), self.options.likelihood
        if data.sigma is not None:
            return Likelihood(is_absolute=self.options.absolute_sigma)
        if name != "auto":
            return Likelihood.from_name("normal" if name == "student_t" else name, data.y)
        if data.y.min() < 0 < data.y.max():
            return Likelihood()
        curve = np.delete(estimate.model.predictions if estimate else self.initial_level, rows)
        residual, min_std = data.y - curve if estimate else data.y, self.reweighter.rounding_error
        return select_variance_function(data.x, data.y, curve, residual, min_std)

    def confirm_weights(self, estimate: Estimate[M]) -> Estimate[M] | None:
        """Return the estimate under the variance function that this one shows, unless constant.

        Weights suit the noise, and not a lack of fit that is larger than the noise.
        """
        likelihood = self.select_likelihood(estimate)
        if likelihood.variance_power not in (0, estimate.noise.likelihood.variance_power):
            estimate = self.run_search(likelihood, estimate.model)
            likelihood = self.select_likelihood(estimate)
        model, noise, options = estimate
        if not likelihood.variance_power:
            return None
        has_lack_of_fit = has_pattern((self.data.y - model.predictions) * noise.root_weights)
        if has_lack_of_fit and not likelihood.is_counting:
            return None
        if likelihood.name == noise.likelihood.name:  # only now is it known whether y are counts
            noise = noise._replace(likelihood=likelihood)
        return Estimate(model, noise, options)

    def run_search(self, likelihood: Likelihood, other: M | None = None) -> Estimate[M]:
        """Return the estimate under the variance function of `likelihood`.

        Args:
            other: The model under another one. It is a useful start only if no weights matter
                to its terms: if it is exact, or was selected for a tolerance.
        """
        level = self.initial_level if likelihood.variance_power else self.data.y
        noise = Noise(likelihood, self.reweighter.gross_rows).compute_weights(self.data, level)
        is_exact = (
            other and np.std(self.data.y - other.predictions) <= self.reweighter.rounding_error
        )
        model = self.search(noise, other if other and (is_exact or other.is_approximate) else None)
        for remaining_count in reversed(range(MAX_ROUND_COUNT)):
            searched = noise
            model, noise = self.reweighter.maximize_likelihood(model, likelihood, searched)
            is_close = noise.measure_weight_change(searched) < SEARCH_WEIGHT_TOLERANCE
            is_final = model.is_approximate or (is_close and noise.has_same_form(searched))
            if is_final or not remaining_count:
                break
            model = self.search(noise, model)
        return Estimate(model, noise, self.options)
