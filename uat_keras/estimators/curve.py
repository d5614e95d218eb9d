"""`CurveRegressor`: `fit` as a scikit-learn estimator."""

from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np
from scipy.stats import chatterjeexi
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from ..arrays import Array
from ..fitting.fit import fit
from ..validation import validate_integer


class CurveRegressor(RegressorMixin, BaseEstimator):
    """Regression by a curve in one feature, which `fit` finds.

    Args:
        model, likelihood, outliers: As for `fit`.
        feature: The index of the column that is x. By default, the one on which y depends most,
            by Chatterjee's rank correlation.
        options: Any other keyword arguments of `fit`, such as `{"sinusoids": 1}` or `bounds`.

    Attributes:
        fit_: The `Fit`.
        feature_: The index of the column that it uses.

    Example:
        >>> X = np.linspace(0, 10, 200)[:, None]
        >>> uat.CurveRegressor().fit(X, 2 * np.sin(3 * X[:, 0])).fit_.formula()
        '2*sin(3*x)'
    """

    def __init__(
        self,
        model: str | Callable[..., Any] | None = None,
        *,
        feature: int | None = None,
        likelihood: str = "auto",
        outliers: bool = True,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.model = model
        self.feature = feature
        self.likelihood = likelihood
        self.outliers = outliers
        self.options = options

    def fit(self, X: Any, y: Any, sigma: Any = None) -> Self:
        """Fit the curve. `sigma` is the standard deviation of each y, or one for all."""
        X, y = validate_data(self, X, y, dtype=float, y_numeric=True, ensure_min_samples=2)
        if self.feature is None:
            self.feature_ = _select_feature(X, y)
        else:
            self.feature_ = validate_integer("feature", self.feature, 0, X.shape[1] - 1)
        self.fit_ = fit(
            X[:, self.feature_],
            y,
            model=self.model,
            sigma=sigma,
            likelihood=self.likelihood,
            outliers=self.outliers,
            **self.options or {},
        )
        return self

    def predict(self, X: Any) -> Array:
        """Return the curve's value on each row of `X`."""
        check_is_fitted(self)
        return self.fit_.predict(validate_data(self, X, dtype=float, reset=False)[:, self.feature_])


def _select_feature(X: Array, y: Array) -> int:
    varying = np.flatnonzero(np.ptp(X, axis=0))
    if len(varying) < 2 or not np.ptp(y):
        return int(next(iter(varying), 0))
    order = np.random.default_rng(0).permutation(len(y))  # so that ties in x hide no trend in y
    correlations = chatterjeexi(X[order][:, varying], y[order, None], axis=0).statistic
    return int(varying[correlations.argmax()])
