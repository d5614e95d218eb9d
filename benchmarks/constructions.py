"""Time the constructors and `Network`, against pwlf and `numpy.interp`."""

from functools import partial

import harness
import matplotlib.pyplot as plt
import numpy as np
import pwlf
from harness import measure_median_seconds, measure_peak_mb, print_row

import uat_keras as uat


def evaluate_target(x):
    return np.exp(-x) * np.sin(4 * x) + 0.3 * x * x


def measure_call(label, call, target="", repeats=5):
    (seconds,) = measure_median_seconds(call, repeats=repeats)
    print_row(label, seconds, target=target, peak_mb=measure_peak_mb(call))


def render_plot(network):
    figure = network.plot().figure
    figure.canvas.draw()
    plt.close(figure)


def main():
    harness.print_header("Constructions")
    approximate = partial(uat.approximate, evaluate_target, (-1, 2))
    for neurons, target in ((50, "under 50 ms"), (2500, "under 1 s"), (25_000, "")):
        measure_call(f"`approximate(neurons={neurons})`", partial(approximate, neurons), target, 3)
        meet_tolerance = partial(approximate, tolerance=4.8 / neurons**2)
        label = f"`approximate(tolerance=...)`, {meet_tolerance().neurons} neurons"
        measure_call(label, meet_tolerance, target, 3)

    x = np.linspace(-1, 2, 1000)
    peer = pwlf.PiecewiseLinFit(x, evaluate_target(x), seed=0)
    fit_segments = partial(approximate, 9)
    (seconds,) = measure_median_seconds(fit_segments)
    peer_seconds = harness.measure_seconds(partial(peer.fit, 8))
    dense_x = np.linspace(-1, 2, 200_001)
    mse = [
        np.mean((model.predict(dense_x) - evaluate_target(dense_x)) ** 2)
        for model in (fit_segments(), peer)
    ]
    note = f"MSE {mse[0]:.5g} against {mse[1]:.5g}"
    print_row(
        "`approximate`, 8 segments",
        seconds,
        "pwlf on 1,000 samples",
        peer_seconds,
        "100",
        note=note,
    )

    network = uat.interpolate(evaluate_target, (-1, 2), 1000)
    knots = np.linspace(-1, 2, 1000)
    x = np.random.default_rng(0).uniform(-1, 2, 10**7)
    for order, points in (("random", x), ("sorted", np.sort(x))):
        call = partial(network.predict, points)
        times = measure_median_seconds(
            call, partial(np.interp, points, knots, evaluate_target(knots)), repeats=3
        )
        label = f"`predict`, 1,000 neurons, 10 million {order} points"
        print_row(label, times[0], "`numpy.interp`", times[1], "0.5", measure_peak_mb(call))

    for neurons in (20, 2000):
        interpolate = partial(uat.interpolate, evaluate_target, (-1, 2), neurons)
        measure_call(f"`interpolate`, {neurons} neurons", interpolate)
        network = interpolate()
        measure_call(f"`formula`, {neurons} neurons", network.formula)
        measure_call(f"`to_keras`, {neurons} neurons", network.to_keras)
        measure_call(f"`plot`, rendered, {neurons} neurons", partial(render_plot, network))
    for derivative_count in (10, 100):
        measure_call(
            f"`taylor`, {derivative_count} derivatives",
            partial(uat.taylor, [1] * derivative_count, 0, (-1, 1)),
        )


if __name__ == "__main__":
    main()
