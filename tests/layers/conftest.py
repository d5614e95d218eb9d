"""Fixtures that cover every layer in `uat_keras.layers`, including any that is added."""

import functools

import pytest

LAYER_OPTIONS = {
    "SinusoidalLayer": {"output_dim": 3},
    "ReLULayer": {"output_dim": 3, "neurons": 5, "interval": (-2, 2)},
    "PowerLayer": {"output_dim": 3, "neurons": 2},
    "PolynomialLayer": {"output_dim": 3},
    "SEULayer": {"alpha_initializer": [-0.2, 0.01, 0.4]},
    "IntervalScaling": {"source": (-2, 3), "target": (0, 1), "learnable": True},
}


def get_layer_factories():
    from uat_keras import layers
    from uat_keras.layers.base import PreciseLayer

    members = {name: getattr(layers, name) for name in layers.__all__}
    return {
        name: functools.partial(member, **LAYER_OPTIONS.get(name, {}))
        for name, member in members.items()
        if isinstance(member, type) and issubclass(member, PreciseLayer)
    }


def pytest_generate_tests(metafunc):
    if "create_layer" in metafunc.fixturenames:
        factories = get_layer_factories()
        metafunc.parametrize("create_layer", factories.values(), ids=factories)


@pytest.fixture(scope="session")
def create_combined_model():
    """A function that returns a model of three inputs, with every layer as a parallel branch."""
    import keras

    def create_model():
        x = keras.Input((3,))
        outputs = [create(name=name)(x) for name, create in get_layer_factories().items()]
        return keras.Model(x, keras.layers.Concatenate()(outputs))

    return create_model
