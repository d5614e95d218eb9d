"""Tests of Adam's prediction that stacked neurons fit composed functions."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras.initializers import RandomUniform

from ..arrays import Array
from ..discovery.discover import discover
from ..drawing import style
from ..layers import SEULayer
from ..training.polish import polish
from ..training.restarts import train_restarts
from .claims import HOLDS, Claim, Section, create_panels, draw_comparison

TARGETS: dict[str, Callable[[Array], Array]] = {
    "sin(x²)": lambda x: np.sin(x**2),
    "sin(2·sin 3x)": lambda x: np.sin(2 * np.sin(3 * x)),
    "e^(−x/2)·sin 5x": lambda x: np.exp(-x / 2) * np.sin(5 * x),
}
MAX_MSE = 1e-3  # outside the training range, which only the correct formula achieves
X_TRAIN, X_TEST = np.linspace(-3, 3, 128), np.linspace(-4, 4, 801)


def check_compositions() -> Section:
    figure, axes = create_panels(*TARGETS, height=2.9)
    claims = []
    for ax, (name, f) in zip(axes, TARGETS.items()):
        law = discover(X_TRAIN, f(X_TRAIN))
        draw_comparison(ax, X_TEST, f(X_TEST), law(X_TEST))
        style.shade_extrapolation(ax, (-3, 3), (-4, 4))
        mse = np.mean((law(X_TEST) - f(X_TEST)) ** 2)
        measured = f"discover gives {law.formula()}; MSE {mse:.0e} on [−4, 4]"
        claims.append(
            Claim(f"Stacked neurons fit {name}", "a prediction", measured, HOLDS, mse < MAX_MSE)
        )
    text = (
        f"`discover` gets {len(X_TRAIN)} points on [−3, 3], without noise, and chooses the stack "
        "of neurons itself. This shows that such a stack exists and that a search finds it, not "
        "that gradient descent would. The shaded parts are extrapolation."
    )
    return Section("Stacked layers", text, figure, claims)


def check_product() -> Section:
    def create_seu(**options: Any) -> SEULayer:
        return SEULayer(alpha_initializer=RandomUniform(-1, 1), **options)

    x = np.random.default_rng(0).uniform(0.5, 2, (128, 2))
    y = x.prod(axis=1)
    model = keras.Sequential([keras.Input((2,)), create_seu(), keras.layers.Dense(1), create_seu()])
    model.compile(keras.optimizers.Adam(0.05), "mse")
    runs = train_restarts(model, x, y, runs=256, epochs=100, batch_size=32, seed=0)
    model = runs.best_model
    polish(model, x, y, starts=map(runs.weights, np.argsort(runs.losses)[:6]))
    x_test = np.random.default_rng(1).uniform(0.2, 5, (400, 2))
    y_test, prediction = x_test.prod(axis=1), np.asarray(model(x_test))[:, 0]
    figure, (ax,) = create_panels("Trained on [0.5, 2]², tested on [0.2, 5]²", height=3)
    style.draw_target(ax, np.array([0, 25]), np.array([0, 25]))
    style.label_axes(ax, "x₁·x₂", "network")
    style.draw_points(ax, y_test, prediction, color=style.NETWORK)
    mse = np.mean((prediction - y_test) ** 2)
    alphas = np.append(model.layers[0].alpha, model.layers[-1].alpha)
    measured = f"x₁·x₂ with MSE {mse:.0e}; it learns α = " + ", ".join(f"{a:.2f}" for a in alphas)
    claim = Claim(
        "SEU layers can multiply (Bernstein)", "no figure", measured, HOLDS, mse < MAX_MSE
    )
    text = "SEU, a weighted sum, SEU. From random α it becomes exp(ln x₁ + ln x₂)."
    return Section("A product", text, figure, [claim])


EXPERIMENTS = check_compositions, check_product
