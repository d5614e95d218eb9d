import keras
import numpy as np
import pytest
from keras.src.trainers.data_adapters.array_data_adapter import ArrayDataAdapter

import uat_keras as uat


@pytest.fixture(autouse=True)
def skip_input_pipeline(monkeypatch):
    """Give `fit` the same unshuffled batches without the pipeline that is most of a short run."""
    create_pipeline = ArrayDataAdapter.get_tf_dataset

    def create_dataset(adapter):
        import tensorflow as tf

        if adapter._shuffle:
            return create_pipeline(adapter)
        batches = adapter.get_numpy_iterator()
        arrays = keras.tree.map_structure(lambda *parts: np.concatenate(parts), *batches)
        rows = tf.data.Dataset.from_tensor_slices(keras.tree.lists_to_tuples(arrays))
        return rows.batch(adapter.batch_size)

    monkeypatch.setattr(ArrayDataAdapter, "get_tf_dataset", create_dataset)


@pytest.fixture
def force_long_job(monkeypatch):
    """Make every job long enough for XLA, which costs over a second for each compilation."""
    monkeypatch.setattr("uat_keras.training.graphs.MIN_XLA_STEPS", 0)


@pytest.fixture(scope="session")
def assert_same_training():
    """Assert that two models have equal histories, weights and optimizer state."""

    def assert_same(actual, expected):
        assert isinstance(actual.history, keras.callbacks.History)
        assert actual.history.epoch == expected.history.epoch
        assert actual.history.history.keys() == expected.history.history.keys()
        for name, values in expected.history.history.items():
            np.testing.assert_allclose(actual.history.history[name], values, rtol=1e-4)
        variables = ([*model.weights, *model.optimizer.variables] for model in (actual, expected))
        for actual_variable, expected_variable in zip(*variables, strict=True):
            np.testing.assert_allclose(actual_variable, expected_variable, rtol=1e-3, atol=2e-5)

    return assert_same


@pytest.fixture(scope="session")
def assert_matches_fit(assert_same_training):
    """Assert that `train` equals `model.fit` on the same arguments, unshuffled. Return its model.

    A callable argument is a factory, for callbacks and datasets, which have state. `fit` runs
    eagerly by default, which is much quicker than tracing for a few steps.
    """

    def assert_matches(create_model, *data, is_eager=True, **options):
        def train_model(function):
            keras.utils.set_random_seed(0)
            model = create_model()
            model.run_eagerly = is_eager and function is not uat.train
            arguments = {"epochs": 2, "batch_size": 8, "shuffle": False, "verbose": 0} | options
            arguments |= dict(zip("xy", data))
            history = function(
                model, **{k: v() if callable(v) else v for k, v in arguments.items()}
            )
            assert history is model.history
            return model

        actual = train_model(uat.train)
        assert_same_training(actual, train_model(keras.Model.fit))
        return actual

    return assert_matches
