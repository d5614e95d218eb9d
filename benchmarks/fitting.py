"""Time `fit` against lmfit, pwlf and a periodogram baseline that is given the true terms."""

import sys
from functools import partial

import families
import harness
import lmfit
import numpy as np
import peers
import pwlf
from harness import Process, measure_median_seconds, measure_peak_mb, print_row

import uat_keras as uat


def create_problem(point_count, sinusoid_count, degree, is_uneven=False, seed=0):
    rng = np.random.default_rng([point_count, sinusoid_count, seed])
    t = np.sort(rng.random(point_count)) if is_uneven else np.linspace(0, 1, point_count)
    cycles = families.sample_separated(
        lambda: families.sample_log_uniform(rng, 5, point_count / 3, sinusoid_count), 2
    )
    y = sum(families.sample_sinusoid(rng, t, f, rng.uniform(0.5, 1)) for f in cycles)
    y = y + families.sample_polynomial(rng, t, degree, 5)
    return 100 * t, y + 0.1 * rng.normal(size=point_count)


def compare_with_periodogram(point_count, sinusoid_count, degree, is_uneven=False):
    """Print median times over several seeds, with the true terms specified and with no options."""
    is_small = point_count < 10_000
    times = []
    for seed in range(15 if is_small else 3):
        x, y = create_problem(point_count, sinusoid_count, degree, is_uneven, seed)
        fit_specified = partial(uat.fit, x, y, sinusoids=sinusoid_count, degree=degree)
        fit_default = partial(uat.fit, x, y)
        # On uneven x, the baseline searches the same frequency range as `fit`.
        max_frequency_ratio = 20 if is_uneven and is_small else 0.5
        arguments = x, y, sinusoid_count, degree, max_frequency_ratio
        fit_baseline = partial(peers.compute_rss, peers.fit_with_periodogram, *arguments)
        rss = fit_specified().rss
        assert rss < 1.001 * fit_baseline() and fit_default().rss < 1.1 * rss
        calls = fit_specified, fit_default, fit_baseline
        times.append(measure_median_seconds(*calls, repeats=5 if is_small else 1, warm_up=False))
    times = np.array(times)
    label = f"{point_count:,}{' uneven' * is_uneven} points, {sinusoid_count} + degree {degree}"
    seconds, default_seconds, peer_seconds = np.median(times, axis=0)
    note = f"worst of {len(times)}: {min(times[:, 2] / times[:, 0]):.2g}"
    target, peak_mb = "2" if is_small else "4", measure_peak_mb(fit_specified)
    print_row(
        f"terms specified, {label}",
        seconds,
        "nifty-ls + `curve_fit`",
        peer_seconds,
        target,
        peak_mb,
        note,
    )
    note = f"worst of {len(times)}: {harness.format_duration(times[:, 1].max())}"
    target, peak_mb = "2 s" if is_small else "10 s", measure_peak_mb(fit_default)
    print_row(f"no options, {label}", default_seconds, target=target, peak_mb=peak_mb, note=note)


def compare_with_lmfit(option, point_count):
    """Time the fit of one component, with lmfit initialized by its own `guess`."""
    x, models = np.linspace(0, 100, point_count), lmfit.models
    model, y = {
        "exponentials": (models.ExponentialModel(), np.exp(-x / 40)),
        "gaussians": (models.GaussianModel(), np.exp(-(((x - 40) / 5) ** 2) / 2)),
        "lorentzians": (models.LorentzianModel(), 1 / (1 + ((x - 40) / 5) ** 2)),
        "sigmoids": (models.StepModel(form="logistic"), 1 / (1 + np.exp(-(x - 40) / 5))),
    }[option]
    y = y + 0.02 * np.random.default_rng(point_count).normal(size=point_count)
    fit_with_uat = partial(uat.fit, x, y, sinusoids=0, constant=False, **{option: 1})

    def fit_with_lmfit():
        return model.fit(y, model.guess(y, x=x), x=x)

    seconds, peer_seconds = measure_median_seconds(fit_with_uat, fit_with_lmfit)
    note = f"RSS {fit_with_uat().rss:.6f} against {fit_with_lmfit().chisqr:.6f}"
    target = "2" if point_count < 10_000 else "4"
    label = f"`{option}=1`, {point_count:,} points"
    print_row(label, seconds, "lmfit", peer_seconds, target, measure_peak_mb(fit_with_uat), note)


def measure_families():
    """Time `fit` with no options on ten cases of each family."""
    cases = [
        families.create_case(family, seed, seed % 3 == 0)
        for family in families.FAMILIES
        for seed in range(7000, 7010)
    ]
    times = [harness.measure_seconds(partial(uat.fit, case.x, case.y)) for case in cases]
    note = f"worst of {len(times)}: {harness.format_duration(max(times))}"
    print_row("no options, every family", np.median(times), target="150 ms, worst 2 s", note=note)


def compare_with_pwlf(noise):
    rng = np.random.default_rng(8)
    x = np.sort(rng.uniform(0, 100, 2000))
    knots = np.r_[0, families.sample_separated(lambda: rng.uniform(5, 95, 8), 4), 100]
    y = np.interp(x, knots, rng.normal(size=10)) + noise * rng.normal(size=2000)
    fit_with_uat = partial(uat.fit, x, y, kinks=8)
    peer = pwlf.PiecewiseLinFit(x, y, seed=0)
    peer_seconds = harness.measure_seconds(partial(peer.fit, 9))
    note = f"RSS {fit_with_uat().rss:.6f} against {peer.ssr:.6f}"
    label = f"8 kinks, 2,000 points, noise {noise}"
    print_row(
        label,
        *measure_median_seconds(fit_with_uat),
        "pwlf",
        peer_seconds,
        "100",
        measure_peak_mb(fit_with_uat),
        note,
    )


def main():
    harness.print_header("Fitting")
    for point_count in (200, 1500, 100_000, 1_000_000):
        for structure in ((1, 0), (3, 2), (2, 1, True)):
            compare_with_periodogram(point_count, *structure)
    for option in ("exponentials", "gaussians", "lorentzians", "sigmoids"):
        for point_count in (200, 100_000):
            compare_with_lmfit(option, point_count)
    measure_families()
    for noise in (0.05, 0.2, 1.0):
        compare_with_pwlf(noise)
    for point_count in (1500, 100_000):
        x, y = create_problem(point_count, 3, 2)
        call = partial(lambda x, y: uat.fit(x, y).summary(), x, y)
        label = f"no options, then `summary()`, {point_count:,} points"
        print_row(label, *measure_median_seconds(call), peak_mb=measure_peak_mb(call))
    for spacing in ("np.arange(10**7) / 1.0", "np.cumsum(rng.random(10**7))"):
        code = (
            "import numpy as np, uat_keras as uat; rng = np.random.default_rng(0);"
            f"x = {spacing}; y = np.sin(x / 7) + np.sin(x / 300) + x / 1e6;"
            "y += rng.normal(size=10**7);"
            "fit = uat.fit(x, y); fit.summary(); assert len(fit.periods) == 2"
        )
        process = Process(sys.executable, "-c", code)
        label = f"10 million {'even' if 'arange' in spacing else 'uneven'} points, as a process"
        print_row(
            label, harness.measure_seconds(process), target="4,000 MB", peak_mb=process.peak_mb
        )


if __name__ == "__main__":
    main()
