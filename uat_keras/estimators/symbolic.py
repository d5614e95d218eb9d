"""`SymbolicRegressor`: `discover` as a scikit-learn estimator."""

from typing import Any, Self

from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from ..arrays import Array
from ..discovery.discover import discover
from ..discovery.table import MIN_ROW_COUNT


class SymbolicRegressor(RegressorMixin, BaseEstimator):
    """Regression by a short formula, which `discover` finds.

    Args:
        effort, likelihood, absolute_sigma, outliers, n_jobs: As for `discover`.
        random_state: Its `seed`, a non-negative integer.

    Attributes:
        law_: The `Law`, in the names of the features if they have any.

    Example:
        >>> X = np.random.default_rng(0).uniform(1, 5, (100, 2))
        >>> uat.SymbolicRegressor().fit(X, X[:, 0] / X[:, 1]).law_.formula()
        'x0/x1'
    """

    def __init__(
        self,
        effort: float = 1.0,
        *,
        likelihood: str = "auto",
        absolute_sigma: bool = True,
        outliers: bool = True,
        n_jobs: int | None = None,
        random_state: int = 0,
    ) -> None:
        self.effort = effort
        self.likelihood = likelihood
        self.absolute_sigma = absolute_sigma
        self.outliers = outliers
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sigma: Any = None) -> Self:
        """Search for the law. `sigma` is the standard deviation of each y, or one for all."""
        X, y = validate_data(
            self, X, y, dtype=float, y_numeric=True, ensure_min_samples=MIN_ROW_COUNT
        )
        options = self.get_params()
        options["seed"] = options.pop("random_state")
        self.law_ = discover(X, y, getattr(self, "feature_names_in_", None), sigma=sigma, **options)
        return self

    def predict(self, X: Any) -> Array:
        """Return the law's value on each row of `X`."""
        check_is_fitted(self)
        return self.law_.predict(validate_data(self, X, dtype=float, reset=False))
