"""`discover`: a table in, a law out."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..fitting.options import validate_noise_options
from ..optimization.threads import single_threaded_blas
from ..results.law import Law
from ..results.measurements import Measurements
from ..validation import validate_integer, validate_positive
from .evaluation import evaluate_tree
from .problem import Problem
from .reporting import build_law
from .search import Search
from .table import validate_arguments
from .workers import create_pool


def discover(
    X: Any,
    y: Any,
    names: Sequence[str] | None = None,
    effort: float = 1.0,
    seed: int = 0,
    *,
    sigma: Any = None,
    absolute_sigma: bool = True,
    likelihood: str = "auto",
    outliers: bool = True,
    n_jobs: int | None = None,
    progress: Callable[[str, float], None] | None = None,
    interruptible: bool = False,
) -> Law:
    """Find a short formula for `y` in the columns of `X`.

    Args:
        X: An array, a DataFrame or a dict of 1 to 20 columns and at least 5 complete rows.
            Rows with a missing value are dropped and counted.
        y: One value for each row. A Series is aligned with a DataFrame by its index.
        names: Of the columns. By default a DataFrame's own, or `x` for one and `x0`, `x1`, ...
        effort: Scales the budget, which is counted in work and is about 40 CPU-seconds at 1.
        seed: The same seed gives the same law, on any number of cores.
        sigma: The standard deviation of each y, or one for all. The standard errors follow from
            it, and are inflated only if χ² is too high.
        absolute_sigma: False uses only the ratios of `sigma`, and takes the scale from the scatter.
        likelihood: "normal", "relative" (noise in proportion to the law), "poisson",
            "student_t", or "auto" to choose from the data.
        outliers: Whether to exclude rows that lie far outside the noise, and list them.
        n_jobs: The number of worker processes, or −1 for one on each core. By default, that of
            `joblib.parallel_config`, or else −1.
        progress: Called after each round with a line of text and the fraction of the budget spent.
        interruptible: Whether Ctrl-C ends the search and returns the best law so far.

    Returns:
        A `Law`, with its held-out error, its verdict, its constants' standard errors, and as
        `alternatives` the Pareto front of held-out error against size.

    Raises:
        ValueError: If the table holds text, infinities or quantities with units, is too small or
            too large, or is in units so extreme that a weight does not fit a float64.

    Example:
        >>> X = np.random.default_rng(0).uniform(1, 5, (100, 2))
        >>> uat.discover(X, X[:, 0] ** 2 / X[:, 1], names=["v", "r"]).formula()
        'v**2/r'
    """
    effort, seed = validate_positive("effort", effort), validate_integer("seed", seed, minimum=0)
    if n_jobs not in (None, -1):
        validate_integer("n_jobs", n_jobs)
    table = validate_arguments(X, y, sigma, names)
    options = validate_noise_options(
        Measurements(table.x[:, 0], table.y, table.sigma, 0, None, False, len(table.y)),
        likelihood,
        absolute_sigma,
        outliers,
        autocorrelation=False,
        has_named_terms=False,
    )
    with np.errstate(all="ignore"), single_threaded_blas:
        search, interrupted = Search(Problem.from_table(table, options, seed), effort), False
        try:
            with create_pool(n_jobs) as pool:
                for fraction in search.iter_rounds(pool):
                    if progress:
                        progress(f"Searching: error {_measure_error(search):.3g}", min(fraction, 1))
        except KeyboardInterrupt:
            if not interruptible:
                raise
            interrupted = True
        return build_law(search, interrupted)


def _measure_error(search: Search) -> float:
    """Return the RMSE of the best tree on the search's inliers, in the user's units."""
    data = search.evaluator.data
    errors = evaluate_tree(search.best.tree, data.x) - data.y
    return search.sample.y_unit * np.sqrt(np.mean(errors**2))
