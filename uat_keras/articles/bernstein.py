"""The figures and claims of Al Bernstein's "Universal Approximation Theorem" (2021)."""

import math
from typing import Any

import numpy as np

from ..arrays import Array
from ..construct.approximate import approximate
from ..construct.interpolate import interpolate
from ..construct.taylor import taylor
from ..drawing import style
from ..drawing.diagram import draw_diagram
from ..layers import IntervalScaling, PowerLayer, SEULayer
from .claims import (
    CORRECTED,
    FAILS,
    HOLDS,
    Claim,
    Section,
    create_panels,
    draw_comparison,
    evaluate_layer,
)


def evaluate_legendre(x: Any) -> Any:
    """Return the Legendre polynomial P₃(x), the target of figure 7."""
    return (5 * x**3 - 3 * x) / 2


def _evaluate_seu(alpha: float, x: Array) -> Array:
    return evaluate_layer(SEULayer(alpha_initializer=alpha, dtype="float64"), x)


def check_two_neurons() -> Section:
    figure, (left, right) = create_panels("Figure 1: one hidden layer", "Figure 2: a squashed line")
    hidden = {f"$h(x - b_{i})$": i for i in ("1", "2", "n")}
    nodes = {"$x$": (0.0, 0.0), r"$\Sigma + y_1$": (2.6, 0.0), "$y$": (3.6, 0.0)}
    nodes |= {label: (1.2, 1.0 - row) for row, label in enumerate(hidden)}
    edges = [("$x$", label, "") for label in hidden] + [(r"$\Sigma + y_1$", "$y$", "")]
    edges += [(label, r"$\Sigma + y_1$", f"$w_{i}$") for label, i in hidden.items()]
    draw_diagram(left, nodes, edges)
    ramp, x = interpolate([0, 2], [0, 2]), np.linspace(-1, 4, 201)
    right.plot(x, ramp(x), color=style.NETWORK, linewidth=3, label="their sum")
    right.plot(x, ramp.terms[0](x), "--", color=style.FOREGROUND, label="h(x)")
    right.plot(x, ramp.terms[1](x), "--", color=style.ERROR, label="−h(x − 2)")
    right.legend(frameon=False)
    is_ramp = np.array_equal(ramp(x), x.clip(0, 2))
    claim = Claim(
        "Eq. 2: two ReLUs make a squashed line", "h(x) − h(x − 2)", ramp.formula(), HOLDS, is_ramp
    )
    text = "One ReLU starts a slope and a second one cancels it. Every network below is made so."
    return Section("Figures 1 and 2: the building block", text, figure, [claim])


def check_parabola() -> Section:
    counts, x = (3, 7, 11, 20), np.linspace(-3, 3, 200)
    titles = (f"Figure {i}: {n} neurons" for i, n in enumerate(counts, 3))
    figure, axes = create_panels(*titles, height=2.8)
    networks = [interpolate(np.square, (-2, 2), n) for n in counts]
    for ax, network in zip(axes, networks):
        draw_comparison(ax, x, x**2, network(x))
    weights = [w.ravel().tolist() for w in networks[0].to_keras().get_weights()]
    knots = np.linspace(-2, 2, 7)
    slopes = np.cumsum([term.weight for term in networks[1].terms])[:-1]
    printed_error = np.abs(slopes[1:] * knots[2:] - knots[2:] ** 2).max()
    network_error = np.abs(networks[1](knots) - knots**2).max()
    claims = [
        Claim(
            "Eq. 7: x² with three neurons",
            "4 − 2h(x + 2) + 4h(x) − 2h(x − 2)",
            networks[0].formula(),
            HOLDS,
            weights == [[-2, 4, -2], [4], [-2, 0, 2]],
        ),
        Claim(
            "Eq. 5: later pieces are mᵢ·x",
            "no intercepts",
            f"as printed, off by {printed_error:.2f} at a knot; "
            "the ReLU sum supplies the intercepts",
            CORRECTED,
            printed_error > 1 and network_error < 1e-12,
        ),
    ]
    text = "x² on [−2, 2] with evenly spaced knots. Outside the interval the network is constant."
    return Section("Figures 3 to 6: x²", text, figure, claims)


def check_convergence() -> Section:
    titles = "Figure 7: 20 neurons", "The error, for each number of neurons"
    figure, (left, right) = create_panels(*titles)
    x, x_extended = np.linspace(-1, 1, 200), np.linspace(-1.15, 1.15, 400)
    network_of_20 = interpolate(evaluate_legendre, (-1, 1), 20)
    draw_comparison(left, x_extended, evaluate_legendre(x_extended), network_of_20(x_extended))
    mse = np.mean((evaluate_layer(network_of_20.to_keras(), x) - evaluate_legendre(x)) ** 2)
    counts, x_dense = (3, 5, 7, 11, 20, 40, 80, 160), np.linspace(-1, 1, 20_001)
    y_dense = evaluate_legendre(x_dense)

    def compute_errors(create_network: Any) -> Array:
        networks = (create_network(evaluate_legendre, (-1, 1), neurons) for neurons in counts)
        return np.array([np.mean((network(x_dense) - y_dense) ** 2) for network in networks])

    uniform_mse, optimal_mse = compute_errors(interpolate), compute_errors(approximate)
    right.loglog(counts, uniform_mse, "o-", color=style.ERROR, label="even knots (the article)")
    right.loglog(counts, optimal_mse, "o-", color=style.NETWORK, label="best knots (approximate)")
    right.set_xticks(counts, map(str, counts))
    right.tick_params(which="minor", bottom=False, labelbottom=False)
    style.label_axes(right, "neurons", "MSE").legend(frameon=False)
    order = math.log(uniform_mse[-2] / uniform_mse[-1], (counts[-1] - 1) / (counts[-2] - 1))
    smallest = approximate(evaluate_legendre, (-1, 1), tolerance=1e-3)
    max_error, mse_of_20 = np.abs(smallest(x_dense) - y_dense).max(), optimal_mse[counts.index(20)]
    claims = [
        Claim(
            "Fig. 7: MSE of 20 neurons",
            "7.614872e-05",
            f"{mse:.6e}",
            HOLDS,
            f"{mse:.6e}" == "7.614872e-05",
        ),
        Claim(
            "More neurons give a lower error",
            "no figure",
            f"MSE falls as neurons^−{order:.1f}; the best 20 knots give {mse_of_20:.2e}",
            HOLDS,
            (np.diff(uniform_mse) < 0).all() and mse_of_20 <= 6.6e-6,
        ),
        Claim(
            "Any accuracy can be reached",
            "no figure",
            f"{smallest.neurons} neurons are within 1e-3 everywhere",
            HOLDS,
            max_error <= 1e-3 and smallest.neurons <= 44,
        ),
    ]
    mse_ratio = uniform_mse[-1] / optimal_mse[-1]
    text = (
        f"(5x³ − 3x)/2 on [−1, 1]. The best knots and weights lower the MSE {mse_ratio:.0f}-fold."
    )
    return Section("Figure 7, and more neurons", text, figure, claims)


def check_normalising() -> Section:
    stages = "x²", "normalised", "5 neurons", "scaled back"
    titles = (f"Figure {i}: {stage}" for i, stage in enumerate(stages, 8))
    figure, axes = create_panels(*titles, height=2.8)
    x = np.linspace(-2, 2, 201)
    domain_scaling = IntervalScaling((-2, 2), dtype="float64")
    range_scaling = IntervalScaling(symmetric=True, dtype="float64").adapt(x**2)
    t, z = evaluate_layer(domain_scaling, x), evaluate_layer(range_scaling, x**2)
    network = interpolate(t[::50], z[::50])
    restored = evaluate_layer(range_scaling.inverse(), network(t))
    for ax, points in zip(axes, ((x, x**2), (t, z))):
        style.draw_target(style.label_axes(ax, "x"), *points)
    draw_comparison(axes[2], t, z, network(t))
    draw_comparison(axes[3], evaluate_layer(domain_scaling.inverse(), t), x**2, restored)
    weights = [term.weight for term in network.terms]
    difference = np.abs(restored - interpolate(np.square, (-2, 2), 5)(x)).max()
    negative = -1 - x**2
    scaled = evaluate_layer(range_scaling.adapt(negative), negative)
    claims = [
        Claim(
            "Eq. 9: normalise, fit, scale back",
            "a reasonable fit",
            f"the direct fit, to {max(difference, 1e-15):.0e}",
            HOLDS,
            difference < 1e-12,
        ),
        Claim(
            "Normalising bounds the weights",
            "within [−1, 1]",
            "figure 10 has " + ", ".join(f"{w:g}" for w in weights),
            FAILS,
            np.allclose(weights, [-1.5, 1, 1, 1, -1.5]),
        ),
        Claim(
            "Divide y by its maximum",
            "a bounded range",
            f"−1 − x² then flips and reaches {(negative / negative.max()).max():g}; "
            f"divided by its largest magnitude, {scaled.min():g}",
            CORRECTED,
            scaled.min() == -1 and scaled.max() < 0,
        ),
    ]
    text = "`IntervalScaling` is equation 9, its inverse, and the division of the range."
    return Section("Figures 8 to 11: normalising", text, figure, claims)


def check_soft_exponential() -> Section:
    figure, (left, right) = create_panels("Equation 10: the SEU family", "Figure 12: a power block")
    x = np.linspace(-3, 3, 601)
    for alpha in (1, 0.5, 0, -0.5, -1):
        defined = x[(alpha >= 0) | (1 - alpha * (x + alpha) > 1e-3)]
        left.plot(defined, _evaluate_seu(alpha, defined), label=f"α = {alpha:g}")
    left.set(ylim=(-4, 5), xlabel="x")
    left.legend(frameon=False, loc="upper left")
    node_labels = "$x$", "$x - b$", "SEU(−1)\n= ln", "SEU(1)\n= exp", "$y$"
    positions = (0, 1.0), (1.5, 1.0), (3.0, 1.0), (3.0, 0.0), (0.6, 0.0)
    edges = zip(node_labels, node_labels[1:], ("", "", r"$\qquad\alpha$", r"$\omega$"))
    draw_diagram(right, dict(zip(node_labels, positions)), edges)

    u = np.linspace(0.1, 3, 30)
    references = {-1: np.log(u), 0: u, 1: np.exp(u)}
    error = max(np.abs(_evaluate_seu(alpha, u) - y).max() for alpha, y in references.items())
    power_layer = PowerLayer(
        exponent_initializer=3, shift_initializer=1, kernel_initializer=2, dtype="float64"
    )
    base = np.append(u, -2.0)
    chained = 2 * _evaluate_seu(1, 3 * _evaluate_seu(-1, base))
    direct = evaluate_layer(power_layer, base + 1)
    is_equal_for_positive_base = np.allclose(chained[:-1], direct[:-1])
    is_chain_wrong_for_negative_base = abs(direct[-1] + 16) < 1e-9 < chained[-1] + 16
    claims = [
        Claim(
            "SEU at α = −1, 0, 1",
            "ln x, x, eˣ",
            f"equal to {max(error, 1e-14):.0e}",
            HOLDS,
            error < 1e-12,
        ),
        Claim(
            "Eq. 11: ln, a weight and exp make a power",
            "ω(x + b)^α; eq. 13 has x − b",
            f"equals PowerLayer on a positive x − b; "
            f"2·(−2)³ is {direct[-1]:g}, the chain gives {chained[-1]:.1g}",
            CORRECTED,
            is_equal_for_positive_base and is_chain_wrong_for_negative_base,
        ),
    ]
    text = (
        "One weight turns the unit from a logarithm into an exponential. `PowerLayer` is the "
        "whole block, and is right on a negative base too."
    )
    return Section("Figure 12: soft exponentials and powers", text, figure, claims)


def check_taylor_series() -> Section:
    figure, axes = create_panels("sin x converges", "1/(1 + 25x²) diverges beyond ±0.2")
    sine_derivatives = [(0, 1, 0, -1)[n % 4] for n in range(20)]
    runge_derivatives = [math.factorial(n) * (-25) ** (n // 2) * (1 - n % 2) for n in range(20)]
    cases: list[tuple[Any, float, list[int]]] = [
        (np.sin, 5.0, sine_derivatives),
        (lambda x: 1 / (1 + 25 * x**2), 0.4, runge_derivatives),
    ]
    errors = []
    for ax, (f, x_max, derivatives) in zip(axes, cases):
        x = np.linspace(-x_max, x_max, 401)
        style.draw_target(ax, x, f(x))
        networks = {n: taylor(derivatives[:n], 0, (-x_max, x_max)) for n in (4, 10, 20)}
        curves = {n: evaluate_layer(network.to_keras(), x) for n, network in networks.items()}
        for (n, y), color in zip(curves.items(), ("#e9a23b", style.ERROR, style.NETWORK)):
            ax.plot(x, y, color=color, linewidth=1.2, label=f"{n} terms")
        errors.append([np.abs(y - f(x)).max() for y in curves.values()])
        ax.set(ylim=style.compute_limits(f(x), 0.5), xlabel="x")
    axes[1].legend(frameon=False, loc="lower center")
    claim = Claim(
        "Eq. 12: a Taylor series fits any continuous function",
        "any",
        f"only analytic ones, inside their radius: with 20 terms "
        f"sin is off by {errors[0][-1]:.0e}, 1/(1 + 25x²) by {errors[1][-1]:.0e}",
        CORRECTED,
        errors[0][-1] < 1e-4 and errors[1] == sorted(errors[1]),
    )
    text = "Sums of power blocks from `taylor`, evaluated as Keras models."
    return Section("Equations 12 and 13: Taylor networks", text, figure, [claim])


EXPERIMENTS = (
    check_two_neurons,
    check_parabola,
    check_convergence,
    check_normalising,
    check_soft_exponential,
    check_taylor_series,
)
