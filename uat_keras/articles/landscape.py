"""Adam's claims about the neuron and its loss landscape, which require no training."""

import importlib.util
from typing import Any

import keras
import numpy as np
from scipy.signal import argrelmin

from ..arrays import Array
from ..drawing import style
from ..fitting.fit import fit
from ..layers import SinusoidalLayer
from .adam import TRAINING_RANGE, WEIGHT_DECAY
from .claims import CORRECTED, FAILS, HOLDS, Claim, Section, create_panels

X = np.linspace(*TRAINING_RANGE, 1000)


def _evaluate_neurons(x: Array, a: Any = 1.0, b: Any = 1.0, c: Any = 0.0, d: Any = 0.0) -> Array:
    """Return a·sin(b·x − c) + d, with one column per element of the broadcast weights."""
    values = [weight.ravel() for weight in np.broadcast_arrays(a, b, c, d)]
    layer = SinusoidalLayer(len(values[0]), dtype="float64")
    layer.build((None, 1))
    layer.set_weights([values[0], values[1][None], *values[2:]])
    return np.asarray(layer(x[:, None]))


def _compute_mse(x: Array, target: dict[str, float], **weights: Any) -> Array:
    """Return each neuron's MSE against the neuron with `target` weights; `{}` is sin x."""
    return np.mean((_evaluate_neurons(x, **weights) - _evaluate_neurons(x, **target)) ** 2, axis=0)


def check_alias() -> Section:
    figure, (left, right) = create_panels("At the 1,000 samples", "Between four of them")
    style.draw_target(left, X, np.sin(X), "sin x")
    alias = _evaluate_neurons(X, b=18202)
    left.plot(X, alias, color=style.NETWORK, linewidth=1, label="sin 18202x")
    style.label_axes(left, "x").legend(frameon=False, loc="lower left")
    x_dense = np.linspace(X[600], X[603], 4000)
    right.plot(x_dense, _evaluate_neurons(x_dense, b=18202), color=style.NETWORK, linewidth=0.5)
    style.draw_target(right, x_dense, np.sin(x_dense))
    style.label_axes(right, "x").plot(X[600:604], alias[600:604], "o", color=style.FOREGROUND)
    printed_mse, intended_mse = _compute_mse(X, {}, a=[18202, 1], b=[1, 18202])
    frequency = 2 * np.pi / fit(X, alias).periods[0]
    claim = Claim(
        "A very different function has a tiny MSE against sin x",
        "18202·sin x: 8.425e-04",
        f"sin(18202x): {intended_mse:.3e}; 18202·sin x has {printed_mse:.1e}",
        CORRECTED,
        f"{intended_mse:.3e}" == "8.425e-04",
    )
    text = f"On the samples, a frequency of 18,202 cannot be told from one of {frequency:.3f}."
    return Section("The alias", text, figure, [claim])


def check_frequencies() -> Section:
    figure, (left, right) = create_panels("Near the answer", "Out to the first aliases")
    b_narrow, b_wide = np.linspace(0, 12, 601), np.linspace(0, 1400, 7001)
    losses = [_compute_mse(X, {}, b=b) for b in (b_narrow, b_wide)]
    for ax, b, loss in zip((left, right), (b_narrow, b_wide), losses):
        ax.plot(b, loss, color=style.ERROR, label="MSE")
        ax.plot(b, loss + WEIGHT_DECAY * b**2, "--", color=style.NETWORK, label="with weight decay")
        style.label_axes(ax, "frequency b", "loss")
    right.set_ylim(-0.1, 3)
    right.legend(frameon=False, loc="upper right")

    alias = 2 * np.pi / (X[1] - X[0]) - 1
    alias_mse = _compute_mse(X, {}, b=alias)[0]
    penalized_mse = alias_mse + WEIGHT_DECAY * alias**2
    plain_count = len(argrelmin(losses[0])[0]) - 1  # excluding the global minimum
    decayed_count = len(argrelmin(losses[0] + WEIGHT_DECAY * b_narrow**2)[0]) - 1
    claims = [
        Claim(
            "The loss has bad local minima",
            "no figure",
            f"{plain_count} for b up to 12",
            HOLDS,
            plain_count > 5,
        ),
        Claim(
            "Weight decay deals with them",
            "no figure",
            f"it lifts the first alias from {alias_mse:.0f} to {penalized_mse:.0f}, "
            f"but {decayed_count} near minima stay",
            CORRECTED,
            alias_mse < 1e-12 and decayed_count >= plain_count - 1,
        ),
    ]
    text = (
        "The loss of sin(bx) against sin x. The decay is that of the article's experiment, 5e-5·b²."
    )
    return Section("The loss over frequency", text, figure, claims)


def check_confusions() -> Section:
    titles = "Two ways to reach a peak", "Loss on the peaks alone", "Loss on x from 4 to 5"
    figure, axes = create_panels(*titles)
    style.draw_target(axes[0], X, 3 * np.sin(X), "3 sin x")
    axes[0].plot(X, _evaluate_neurons(X, a=1.5), color=style.ERROR, label="1.5 sin x")
    axes[0].plot(X, _evaluate_neurons(X, d=2), color=style.NETWORK, label="sin x + 2")
    style.label_axes(axes[0], "x").legend(loc="lower left", frameon=False)
    axes[0].set_ylim(-6, 3.3)
    x_peaks, x_side = X[np.sin(X) > 0.9], X[X > 4]
    u, v = np.meshgrid(np.linspace(-1, 1, 41), np.linspace(-2, 2, 41))
    amplitude, frequency = 3 + 2 * u, 1 + 0.4 * u
    surfaces = [
        (amplitude, _compute_mse(x_peaks, {"a": 3}, a=amplitude, d=v), "amplitude a", "offset d"),
        (frequency, _compute_mse(x_side, {}, b=frequency, c=v), "frequency b", "phase c"),
    ]
    for ax, (horizontal, loss, *names) in zip(axes[1:], surfaces):
        ax.contourf(horizontal, v, np.sqrt(loss).reshape(v.shape), 14, cmap="Blues_r")
        style.label_axes(ax, *names).plot(horizontal.mean(), 0, "o", color="white")

    def compute_correlation(x: Array, pair: str) -> float:
        """Return the cosine similarity of the curve's derivatives by the two weights in `pair`."""
        derivatives = {"a": np.sin(x), "b": x * np.cos(x), "c": -np.cos(x), "d": np.ones(len(x))}
        u, v = (derivatives[weight] for weight in pair)
        return abs(u @ v) / np.linalg.norm(u) / np.linalg.norm(v)

    claims = [
        Claim(
            f"{names} are confused",
            "no figure",
            f"their effects correlate {compute_correlation(x, pair):.3f} {region}, "
            f"{compute_correlation(X, pair):.3f} on all x",
            CORRECTED,
            compute_correlation(x, pair) > 0.95 and compute_correlation(X, pair) < 0.05,
        )
        for names, pair, x, region in (
            ("Amplitude and offset", "ad", x_peaks, "on peaks"),
            ("Frequency and phase", "bc", x_side, "on one side"),
        )
    ]
    text = "In a long valley, one weight can stand in for the other. That takes a lopsided sample."
    return Section("Weights that mimic each other", text, figure, claims)


def check_listing() -> Section:
    try:
        accepts_lr = bool(keras.optimizers.Adamax(lr=5))
    except ValueError:
        accepts_lr = False
    is_available = {
        "keras.engine": importlib.util.find_spec("keras.engine") is not None,
        "Adamax(lr=)": accepts_lr,
        "backend.sin": hasattr(keras.backend, "sin"),
    }
    missing = [name for name, available in is_available.items() if not available]
    period = fit(X, _evaluate_neurons(X, b=20)).periods[0]
    width = SinusoidalLayer(7, kernel_initializer="ones")(X[:, None]).shape[1]
    claims = [
        Claim(
            "The listing runs as it is",
            "in 2018",
            f"Keras 3 lacks {', '.join(missing)}",
            FAILS,
            missing,
        ),
        Claim(
            "The weight b is the period",
            "named period",
            f"it is an angular frequency: b = 20 repeats every {period:.4f}",
            CORRECTED,
            np.isclose(period, 2 * np.pi / 20),
        ),
        Claim(
            "The layer's arguments",
            "output_dim unused; kernel_intializer",
            f"output_dim=7 gives {width} neurons; kernel_initializer",
            CORRECTED,
            width == 7,
        ),
    ]
    return Section("The listing", "", None, claims)


EXPERIMENTS = check_alias, check_frequencies, check_confusions, check_listing
