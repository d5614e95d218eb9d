"""The forms of law that the sparse regressions and the rarer neurons reach."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import uat_keras as uat
from uat_keras.discovery import search
from uat_keras.discovery.evaluation import ForwardPass, LogInputs
from uat_keras.discovery.transforms import TRANSFORMS, Transform
from uat_keras.discovery.tree import (
    ACTIVATIONS,
    Neuron,
    create_constant,
    create_product,
    flatten_numbers,
)


@pytest.mark.parametrize(
    ("formula", "transforms"),
    [
        ("(a**2 - b)/(1 + a + b**2)", [Transform("rational")]),
        ("a/(b**2 - c**2)", [Transform("power", -1)]),
        ("c*sqrt(a**2 + 3*b**2)", [Transform("power", 2)]),
        ("sin(a)*sin(b) + cos(a)*cos(b)*cos(c)", [Transform("power", 1, "sin", is_pure=True)]),
        ("c*tanh(a*b)", []),
        ("c/(exp(a) - 1)", []),
    ],
)
def test_recovers_the_law_on_fresh_rows(formula, transforms, monkeypatch):
    assert set(transforms) <= set(TRANSFORMS)
    monkeypatch.setattr(search, "TRANSFORMS", transforms)  # the others only add run time
    rng = np.random.default_rng(0)
    X, fresh = (
        pd.DataFrame(rng.uniform([0.1, -2, -2], 2, (70, 3)), columns=[*"abc"]) for _ in "12"
    )
    law = uat.discover(X, X.eval(formula), n_jobs=1)
    assert law.predict(fresh) == approx(fresh.eval(formula).to_numpy(), rel=1e-9)
    assert law.evidence.verdict == "exact" and len(law.formula()) <= 2 * len(formula)


@pytest.mark.parametrize("exponent", [1, -1, 2])
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_jacobian_matches_finite_differences(activation, exponent):
    product = create_product(1.3, np.array([1.0]))
    inner = [create_constant(0.1 if activation == "log" else -0.3, 1), create_product(0.1, [2.0])]
    product.add_neuron(
        Neuron(activation, inner), exponent, is_free=activation == "abs" and exponent == 2
    )
    (numbers, is_free), inputs = flatten_numbers([product]), LogInputs(np.array([[0.5], [2.5]]))
    steps = 1e-6 * np.eye(len(numbers))[is_free]
    above, below = (ForwardPass([product], numbers + s, inputs).value for s in (steps, -steps))
    jacobian = ForwardPass([product], numbers[None], inputs).compute_jacobian(is_free, np.ones(2))
    assert jacobian[0] == approx((above - below) / 2e-6, rel=1e-6)
