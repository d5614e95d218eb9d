"""`DenseNetwork`: every output form agrees with the function that it was built for."""

import json
import pickle

import matplotlib.pyplot as plt
import numpy as np
import pytest
import sympy
from PIL import Image

import uat_keras as uat
from uat_keras.construct.dense import search

CASES = {  # f, box, activation, tolerance
    "curve": (lambda x: np.exp(x - 1.7e9), [(1.7e9, 1.7e9 + 2)], "sin", 1e-11),
    "surface": (lambda x, y: 1e3 * x * np.log(y), [(0, 1e-3), (200, 300)], "sigmoid", 1e-3),
    "kinks": (lambda x, y: x * y, [(-1, 1), (0, 1)], "relu", 5e-2),
    "slices": (lambda x, y, z: x * y + z, [(-1, 1)] * 3, "tanh", 1e-2),
    "constant": (lambda x, y: 2 + 0 * x, [(0, 1)] * 2, "sin", 1e-9),
}


@pytest.fixture(scope="module", params=CASES)
def case(request):
    """Return a network, rows in its box, and the function's values within the tolerance."""
    f, box, activation, tolerance = CASES[request.param]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(search, "MAX_FAILED_ROUNDS", 0)  # skips the shrinking
        network = uat.approximate(f, box, tolerance=tolerance, activation=activation)
    x = np.random.default_rng(0).uniform(*np.transpose(box), (200, len(box)))
    return network, x, pytest.approx(f(*x.T), abs=tolerance, rel=0)


def evaluate_text(formula, x):
    names = {"x": x[:, 0]} | {f"x{index}": column for index, column in enumerate(x.T)}
    return eval(formula, vars(np) | names | {"relu": lambda u: np.maximum(u, 0)}) + 0 * x[:, 0]


def test_formula_sympy_and_terms_meet_the_tolerance(case):
    network, x, expected = case
    assert evaluate_text(network.formula(), x) == expected
    names = ["x"] if x.shape[1] == 1 else [f"x{index}" for index in range(x.shape[1])]
    assert sympy.lambdify(names, network.sympy())(*x.T) + 0 * x[:, 0] == expected
    assert sum((t(x.squeeze()) for t in network.terms), np.full(200, network.offset)) == expected
    assert evaluate_text(network.formula(0.1), x) == pytest.approx(network(x).ravel(), abs=0.1)
    assert len(network.latex(0.1)) < len(network.latex()) or not network.neurons
    assert f"Network of {network.neurons} neurons" in network.summary()
    assert len(json.loads(json.dumps(network.to_dict()))["terms"]) == network.neurons


def test_keras_model_meets_the_tolerance_after_saving(case, tmp_path):
    network, x, expected = case
    model = network.to_keras()
    assert [layer.name for layer in model.layers if hasattr(layer, "units")] == ["hidden", "output"]
    model.save(tmp_path / "model.keras")
    assert np.ravel(uat.load_model(tmp_path / "model.keras")(x)) == expected


def test_saved_and_pickled_copies_are_equal(case, tmp_path):
    network, x, _ = case
    network.save(tmp_path / "network.json")
    (tmp_path / "network.pickle").write_bytes(pickle.dumps(network))
    for copy in (pickle.loads(pickle.dumps(network)), *map(uat.load, tmp_path.iterdir())):
        assert (repr(copy), copy.interval) == (repr(network), network.interval)
        np.testing.assert_array_equal(copy.predict(x), network.predict(x))
        np.testing.assert_array_equal(copy.accuracy.x, network.accuracy.x)


@pytest.mark.parametrize("case", ["surface"], indirect=True)
@pytest.mark.parametrize("field", ["origin", "kernel", "bias"])
def test_load_names_an_array_of_the_wrong_length(case, field, tmp_path):
    case[0].save(path := tmp_path / "network.json")
    document = json.loads(path.read_text())
    document["result"][field].pop()
    path.write_text(json.dumps(document))
    with pytest.raises(ValueError, match=f"`{field}`"):
        uat.load(path)


@pytest.mark.parametrize("case", ["slices"], indirect=True)
def test_predict_takes_the_inputs_from_the_last_axis(case):
    network, x, expected = case
    assert network.predict(x.reshape(20, 10, 3)).ravel() == expected
    assert np.ndim(network.predict(x[0])) == 0 and network.predict(x[:0]).shape == (0,)
    with pytest.raises(ValueError, match=r"shape \(row_count, 3\)"):
        network.predict(x.T)


def test_plot_stays_in_the_given_axes_and_shows_the_prediction(case):
    network, x, _ = case
    figure, (other_ax, ax) = plt.subplots(1, 2)
    assert network.plot(ax) is ax
    assert all(axes.get_position().x0 > 0.5 for axes in figure.axes if axes is not other_ax)
    shown = ax.collections[0].get_array().ravel() if x.shape[1] == 2 else ax.lines[1].get_ydata()
    np.testing.assert_allclose(shown[0], network.predict(network.accuracy.x[0]))
    plt.close(figure)


@pytest.mark.parametrize("case", ["curve", "surface", "slices"], indirect=True)
def test_animation_has_a_frame_for_each_network(case, request, tmp_path):
    f, box, activation, _ = CASES[request.node.callspec.params["case"]]
    constant = uat.approximate(f, box, tolerance=1e3, activation=activation)
    uat.animate_networks([constant, case[0]]).save(tmp_path / "a.gif")
    with Image.open(tmp_path / "a.gif") as gif:
        assert gif.n_frames == 2
