"""Model recovery rates of `fit` and the baselines, and the coverage of its standard errors.

`python benchmarks/recovery.py FIRST_SEED SEED_COUNT` selects other seeds. A third of the cases for
`fit` have outliers, and success requires exactly the true terms. The baselines get no outliers and
are given the true terms; their success requires an RSS no greater than the true curve's.
"""

import sys
from collections import Counter
from functools import partial

import families
import numpy as np
import peers

import uat_keras as uat

MAX_PEER_CASES = 100
PEERS = {
    "nifty-ls + `curve_fit`": peers.fit_with_periodogram,
    "`curve_fit`": peers.fit_with_curve_fit,
    "astropy": peers.fit_with_astropy,
    "lmfit": peers.fit_with_lmfit,
}


def format_peer_recovery_rate(peer, cases):
    if any(case.knots or case.powers or case.shapes for case in cases):
        return "n/a"  # the baselines support only sinusoids and polynomials
    successes = []
    for case in cases:
        true_structure = [len(case.cycles) * case.harmonics, case.degree]
        if peer is peers.fit_with_periodogram and np.ptp(np.diff(case.t)) > 1e-9:
            true_structure.append(20)  # on uneven x, search the same frequencies as `fit`
        successes.append(peers.compute_rss(peer, case.x, case.y, *true_structure) <= case.rss)
    return f"{np.mean(successes):.0%}"


NOISE_SAMPLERS = {
    "independent": lambda rng, n: rng.normal(size=n),
    "AR(1)": lambda rng, n: families.sample_ar1_noise(rng, n, rng.choice([0.5, 0.9, 0.98])),
    "random-walk": lambda rng, n: (
        rng.normal(size=n).cumsum() + rng.uniform(0, 3) * rng.normal(size=n)
    ),
}


def print_false_positive_rates(seeds):
    print()
    for name, sample_noise in NOISE_SAMPLERS.items():
        fits = []
        for rng in map(np.random.default_rng, seeds):
            n = int(families.sample_log_uniform(rng, 50, 1000))
            fits.append(uat.fit(np.arange(n), sample_noise(rng, n)))
        sinusoid_rate, outlier_rate = np.mean(
            [(f.periods.size > 0, f.outliers.size > 0) for f in fits], axis=0
        )
        print(
            f"Of {len(fits)} series of {name} noise, {sinusoid_rate:.1%} yield a sinusoid", end=""
        )
        print(f" and {outlier_rate:.1%} an outlier.", flush=True)


def print_band_coverage(seeds):
    """Print the band's coverage for a sinusoid plus a line, extrapolated by 20% of the range."""
    x, is_covered = np.linspace(0, 12, 240), []
    for rng in map(np.random.default_rng, seeds):
        y = np.sin(rng.uniform(3, 9) * x) + 0.2 * x + rng.normal(0, 0.2, 240)
        low, high = uat.fit(x[:200], y[:200]).band(x[200:])
        is_covered.append((low < y[200:]) & (y[200:] < high))
    print(f"The 95% band covers {np.mean(is_covered):.1%} of new measurements.")


LIKELIHOOD_SAMPLERS = {
    "normal": lambda rng, mean: (mean + rng.normal(0, 5, len(mean)), None),
    "normal, with sigma": lambda rng, mean: (mean + rng.normal(0, 5, len(mean)), 5),
    "relative": lambda rng, mean: (mean * rng.normal(1, 0.08, len(mean)), None),
    "Poisson": lambda rng, mean: (rng.poisson(mean), None),
    "Student-t, ν = 3": lambda rng, mean: (mean + 3 * rng.standard_t(3, len(mean)), None),
}


def print_likelihood_coverage(seeds):
    """Print the coverage for a decay of 40 to 400 points, whose likelihood `fit` has to choose."""
    print(
        "\n| Noise | Chosen most | ±2 errors | 95% band | Band of the curve |\n"
        + "| --- " * 5
        + "|"
    )
    for name, sample in LIKELIHOOD_SAMPLERS.items():
        coverages, chosen = [], Counter()
        for rng in map(np.random.default_rng, seeds):
            x = np.linspace(0, 1, int(families.sample_log_uniform(rng, 40, 400)))
            truth = families.sample_log_uniform(rng, [0.08, 200, 1], [0.25, 2000, 30])
            mean = truth[1] * np.exp(-x / truth[0]) + truth[2]
            y, sigma = sample(rng, mean)
            fit = uat.fit(x, y, sigma=sigma, exponentials=1, sinusoids=0)
            values, errors = np.array([*fit.parameters.values()]).T
            pairs = (fit.band(x), sample(rng, mean)[0]), (fit.band(x, noise=False), mean)
            in_bands = [np.mean((low <= new) & (new <= high)) for (low, high), new in pairs]
            coverages.append([np.mean(np.abs(values - truth) < 2 * errors), *in_bands])
            chosen[fit.likelihood] += 1 / len(seeds)
        cells = " | ".join(f"{fraction:.1%}" for fraction in np.mean(coverages, axis=0))
        print(
            f"| {name} | {'{}, {:.0%}'.format(*chosen.most_common(1)[0])} | {cells} |", flush=True
        )


def main(first_seed=7000, seed_count=30):
    seeds, successes = range(first_seed, first_seed + seed_count), []
    has_outliers = np.array(seeds) % 3 == 0
    print(f"\n### Recovery\n\n| Family | `fit` | {' | '.join(PEERS)} |\n" + "| --- " * 6 + "|")
    for family in families.FAMILIES:
        cases = map(partial(families.create_case, family), seeds, has_outliers, strict=False)
        successes.append([families.is_recovered(case, uat.fit(case.x, case.y)) for case in cases])
        outlier_free_cases = [families.create_case(family, seed) for seed in seeds[:MAX_PEER_CASES]]
        peer_rates = [
            format_peer_recovery_rate(peer, outlier_free_cases) for peer in PEERS.values()
        ]
        cells = family.__doc__, f"{np.mean(successes[-1]):.1%}", *peer_rates
        print("|", " | ".join(cells), "|", flush=True)
    successes = np.array(successes)
    print(
        f"\nRecovered {successes.mean():.1%} of {successes.size:,} cases: "
        f"{successes[:, has_outliers].mean():.1%} with outliers and "
        f"{successes[:, ~has_outliers].mean():.1%} without."
    )

    print_false_positive_rates(range(first_seed, first_seed + 10 * seed_count))
    print_band_coverage(range(first_seed, first_seed + 10 * seed_count))
    print_likelihood_coverage(range(first_seed, first_seed + 20 * seed_count))

    coverages = {
        rho: families.measure_coverage(uat.fit, rho, 30 * seed_count) for rho in (0, 0.5, 0.9)
    }
    print(f"\n### Coverage\n\n| Lag-1 autocorrelation | {' | '.join(coverages[0])} |")
    print("| --- " * 6 + "|")
    for rho, coverage in coverages.items():
        print(f"| {rho} | {' | '.join(f'{fraction:.1%}' for fraction in coverage.values())} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
