"""The interface shared by `Network`, `Fit` and `Law`."""

import json
import pickle

import matplotlib.pyplot as plt
import numpy as np
import pytest
import sympy
from pytest import approx

import uat_keras as uat

X = np.linspace(1, 4, 60)
Y = 1.23456789 * np.exp(-X / 1.7654321)
RESULT_FACTORIES = {
    "network": lambda: uat.interpolate(X, Y),
    "fit": lambda: uat.fit(X, Y),
    "law": lambda: uat.discover(X, Y),
}


@pytest.fixture(scope="module", params=RESULT_FACTORIES)
def result(request):
    return RESULT_FACTORIES[request.param]()


def test_predict_formula_sympy_and_keras_match_the_data(result, evaluate_formula):
    expected = approx(Y, abs=1e-8)
    assert result.predict(X) == expected and result(X.tolist()) == expected
    assert evaluate_formula(result.formula(), X) == expected
    assert sympy.lambdify("x", result.sympy())(X) == expected
    assert np.ravel(result.to_keras()(X[:, None])) == expected
    assert np.ndim(result.predict(2.0)) == 0 and result.predict(2.0) == result.predict([2.0])[0]


def test_tolerance_shortens_the_formula(result, evaluate_formula):
    assert evaluate_formula(result.formula(1e-3), X) == approx(Y, abs=1e-3)
    assert len(result.formula(1e-3)) < len(result.formula())
    assert len(result.latex(1e-3)) < len(result.latex())


def test_summary_and_dict_contain_the_formula(result):
    assert "\ny = " in f"\n{result.summary()}"
    assert json.loads(json.dumps(result.to_dict()))["formula"] == result.formula()


def test_plot_draws_inside_the_given_axes_and_returns_them(result):
    figure, (other_ax, ax) = plt.subplots(1, 2)
    assert result.plot(ax) is ax and ax.lines and not other_ax.lines
    assert all(axes.get_position().x0 > 0.5 for axes in figure.axes if axes is not other_ax)
    plt.close(figure)


def test_pickle_embeds_the_saved_json_and_loads_with_pickle_or_load(result, tmp_path):
    result.save(tmp_path / "result.json")
    content = pickle.dumps(result)
    (tmp_path / "result.pickle").write_bytes(content)
    assert (tmp_path / "result.json").read_bytes() in content
    for copy in (pickle.loads(content), *map(uat.load, tmp_path.iterdir())):
        assert type(copy) is type(result) and copy.to_dict() == result.to_dict()
        np.testing.assert_array_equal(copy.predict(X), result.predict(X))
