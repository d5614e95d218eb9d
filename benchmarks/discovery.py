"""Compare `discover` with Operon: `python benchmarks/discovery.py [SUITE [STEP]]`.

The suites are the keys of `SUITES`. With STEP, every STEP-th problem is run. Operon gets the same
cores, and for each problem the time that `discover` took, rounded up.
"""

import csv
import json
import math
import os
import sys
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import sympy
from laws import LAWS, REACH_LAWS

import uat_keras as uat

DATA_DIRECTORY = Path(__file__).parents[2] / "shared" / "data"
TEST_ROW_COUNT = 1000
STROGATZ_FORMULAS = {
    "bacres1": "20 - x - x*y/(1 + x**2/2)",
    "barmag1": "sin(x - y)/2 - sin(x)",
    "glider1": "-0.05*x**2 - sin(y)",
    "lv1": "3*x - 2*x*y - x**2",
    "predprey1": "x*(4 - x - y/(1 + x))",
    "shearflow1": "cos(x)*cos(y)/sin(y)",
    "vdp1": "10*(y - (x**3 - x)/3)",
}


class Problem(NamedTuple):
    """A true formula, the rows to search, and fresh rows with their true values."""

    truth: sympy.Expr
    X: pd.DataFrame
    y: np.ndarray
    test_X: pd.DataFrame
    test_y: np.ndarray
    tolerance: float = 1e-8


def create_problem(formula, X, row_count):
    symbols = {name: sympy.Symbol(name) for name in X}
    truth = sympy.sympify(formula.replace("arcsin", "asin"), symbols)
    with np.errstate(all="ignore"):
        y = sympy.lambdify(list(symbols.values()), truth)(*X.to_numpy().T)
    X, y = X[np.isfinite(y)], y[np.isfinite(y)]
    test = slice(row_count, row_count + TEST_ROW_COUNT)
    return Problem(truth, X[:row_count], y[:row_count], X[test], y[test])


def iter_uniform_problems(laws, row_count=300):
    for seed, (formula, columns) in enumerate(laws):
        names, *ends = zip(*(column.split(":") for column in columns.split()))
        shape = row_count + TEST_ROW_COUNT, len(names)
        X = np.random.default_rng(1000 + seed).uniform(*np.array(ends, float), shape)
        yield create_problem(formula, pd.DataFrame(X, columns=names), row_count)


def iter_feynman_problems():
    with (DATA_DIRECTORY / "feynman.csv").open(encoding="utf-8") as file:
        return iter_uniform_problems([row[-2:] for row in list(csv.reader(file))[1:]])


def draw_srsd_column(rng, count, distribution, low, high, sign):
    if distribution == "log_uniform":
        values = np.exp(rng.uniform(math.log(low), math.log(high), count))
    else:
        values = (rng.integers if distribution == "integer" else rng.uniform)(low, high, count)
    return values * rng.choice(
        {"positive": [1.0], "negative": [-1.0], "both": [1.0, -1.0]}[sign], count
    )


def iter_srsd_problems():
    for seed, entry in enumerate(json.loads((DATA_DIRECTORY / "srsd.json").read_text())):
        rng, count = np.random.default_rng(seed), 20 * entry["rows"]
        X = {name: draw_srsd_column(rng, count, **rule) for name, rule in entry["sampling"].items()}
        yield create_problem(entry["formula"], pd.DataFrame(X), entry["rows"])


def iter_noisy_srsd_problems():
    """Add 3% relative noise, and multiply one row by 100 and another by 0.01."""
    for seed, problem in enumerate(iter_srsd_problems()):
        rng = np.random.default_rng([1, seed])
        y = problem.y * rng.normal(1, 0.03, len(problem.y))
        y[rng.choice(len(y), 2, replace=False)] *= [100, 0.01]
        yield problem._replace(y=y, tolerance=0.03)


def iter_strogatz_problems():
    table = pd.read_csv(DATA_DIRECTORY / "strogatz.csv")
    for name, formula in STROGATZ_FORMULAS.items():
        rows = table[table.system == name].sample(frac=1, random_state=0)
        problem = create_problem(formula, rows[["x", "y"]], 300)
        yield problem._replace(y=rows.derivative.to_numpy()[:300])


def compute_rms(values):
    return float(np.sqrt(np.mean(np.nan_to_num(values, nan=1e100) ** 2)))


def measure_row_error(predictions, truth):
    """Return the 99th percentile of the relative error. Rows near a zero crossing count less."""
    scales = np.abs(truth) + 1e-3 * np.median(np.abs(truth)) + 1e-300
    return np.quantile(np.nan_to_num(np.abs(predictions - truth) / scales, nan=1e100), 0.99)


def count_nodes(expression):
    return sum(1 for _ in sympy.preorder_traversal(expression))


def is_recovered(law, problem):
    """Return whether `law` matches row by row, with at most 2n + 2 nodes if the truth has n."""
    is_compact = count_nodes(law.sympy()) <= 2 * count_nodes(problem.truth) + 2
    error = measure_row_error(law.predict(problem.test_X), problem.test_y)
    return bool(is_compact and error < problem.tolerance)


def run_timed_discovery(X, y):
    start = time.perf_counter()
    return uat.discover(X, y), time.perf_counter() - start


def predict_with_operon(X, y, test_X, seconds, thread_count=None):
    from pyoperon.sklearn import SymbolicRegressor

    model = SymbolicRegressor(
        allowed_symbols="add,sub,mul,div,constant,variable,sin,cos,exp,log,sqrt,square",
        max_time=math.ceil(seconds),
        generations=10**6,
        max_evaluations=10**9,
        max_length=30,
        optimizer_iterations=5,
        objectives=["r2", "length"],
        n_threads=thread_count or os.cpu_count(),
        random_state=0,
    )
    return model.fit(np.array(X, order="F"), np.array(y)).predict(np.array(test_X, order="F"))


def print_recovery_rate(title, problems):
    """Print the recoveries. Operon computes in float32, so 1e-4 will do for it, at any size."""
    missed_verdicts, peer_count, times = Counter(), 0, []
    for problem in problems:
        law, seconds = run_timed_discovery(problem.X, problem.y)
        times.append(seconds)
        predictions = predict_with_operon(problem.X, problem.y, problem.test_X, seconds)
        peer_count += measure_row_error(predictions, problem.test_y) < max(problem.tolerance, 1e-4)
        if not is_recovered(law, problem):
            missed_verdicts[law.evidence.verdict] += 1
            print(f"  missed {problem.truth}: {law.evidence.verdict}, {law.formula()[:90]}")
    print(
        f"{title}: {len(times) - missed_verdicts.total()} of {len(times)}; Operon {peer_count}; "
        f"median {np.median(times):.1f} s, worst {max(times):.1f} s; misses {dict(missed_verdicts)}"
    )


def iter_real_tables():
    import statsmodels.api as sm
    from sklearn import datasets

    yield "diabetes", *datasets.load_diabetes(return_X_y=True, scaled=False)
    for name in ("iris", "wine"):
        X = getattr(datasets, f"load_{name}")().data
        yield name, X[:, 1:], X[:, 0]
    for name in ("ccard", "copper", "engel", "scotland", "stackloss", "statecrime", "randhie"):
        table = getattr(sm.datasets, name).load_pandas()
        yield name, table.exog.to_numpy(float), table.endog.to_numpy(float)


def print_held_out_errors(step):
    """Print the RMSE on a held-out quarter of the rows, divided by that of linear regression."""
    ratios = []
    for name, X, y in list(iter_real_tables())[::step]:
        order = np.random.default_rng(0).permutation(len(y))
        train, test = np.split(order, [max(20, 3 * len(y) // 4)])
        if len(test) < 8:
            continue
        design = np.column_stack([np.ones(len(y)), X])
        linear = design[test] @ np.linalg.lstsq(design[train], y[train])[0]
        law, seconds = run_timed_discovery(X[train], y[train])
        both = law.predict(X[test]), predict_with_operon(X[train], y[train], X[test], seconds)
        ratios.append([compute_rms(p - y[test]) / compute_rms(linear - y[test]) for p in both])
        print(f"  {name}: {ratios[-1][0]:.2f}, Operon {ratios[-1][1]:.2f}, {law.formula()[:90]}")
    (median, peer_median), (worst, peer_worst) = np.median(ratios, axis=0), np.max(ratios, axis=0)
    print(f"Real tables: median {median:.2f}, worst {worst:.2f}", end="")
    print(f"; Operon: median {peer_median:.2f}, worst {peer_worst:.2f}")


def print_pure_noise_results(step):
    sizes = []
    for seed in range(0, 100, step):
        rng = np.random.default_rng(seed)
        X = rng.uniform(rng.choice([-1, 1]), 5, (rng.integers(5, 400), rng.integers(1, 8)))
        sizes.append(uat.discover(X, rng.normal(size=len(X))).size)
    print(f"Pure noise: a constant in {sizes.count(1)} of {len(sizes)} cases")


RECOVERY_SUITES = {
    "srsd": iter_srsd_problems,
    "noisy": iter_noisy_srsd_problems,
    "strogatz": iter_strogatz_problems,
    "feynman": iter_feynman_problems,
    "laws": lambda: iter_uniform_problems(LAWS),
    "reach": lambda: iter_uniform_problems(REACH_LAWS),
}
SUITES = {
    **{
        name: lambda step, name=name: print_recovery_rate(name, [*RECOVERY_SUITES[name]()][::step])
        for name in RECOVERY_SUITES
    },
    "tables": print_held_out_errors,
    "noise": print_pure_noise_results,
}

if __name__ == "__main__":
    for suite in sys.argv[1:2] or SUITES:
        SUITES[suite](int(sys.argv[2]) if sys.argv[2:] else 1)
