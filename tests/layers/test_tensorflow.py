"""The layers under TensorFlow's XLA, distribution strategies and export formats."""

import json

import keras
import numpy as np
import pytest
import tensorflow as tf

X = np.random.default_rng(0).uniform(-1.9, 1.9, (8, 3)).astype("float32")

# Trains a saved model on two replicas, in a new process because devices are fixed at start-up.
TRAIN_ON_TWO_REPLICAS = """
import json, sys, numpy as np, tensorflow as tf
cpu = tf.config.list_physical_devices("CPU")[0]
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
import uat_keras.layers
x = np.load(sys.argv[1] + "/x.npy")
strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
with strategy.scope():
    model = tf.keras.models.load_model(sys.argv[1] + "/model.keras")
y = np.ones((len(x), model.output_shape[-1]))
model.fit(x, y, batch_size=4, shuffle=False, verbose=0)
results = {
    layer.name: [
        [copy.numpy().tolist() for copy in strategy.experimental_local_results(variable.value)]
        for variable in layer.variables
    ]
    for layer in model.layers
}
try:
    uat_keras.train(model, x, y, epochs=1, batch_size=8)
except ValueError as error:
    results["error"] = str(error)
results["has_sympy"] = uat_keras.adapt and "sympy" in sys.modules
print(json.dumps(results))
"""


def fit_to_ones(model):
    model.fit(X, np.ones((8, model.output_shape[-1])), batch_size=4, shuffle=False, verbose=0)


@pytest.fixture(scope="module")
def single_device_run(create_combined_model, tmp_path_factory):
    """The model after two steps on one device, and the directory with its untrained copy."""
    directory, model = tmp_path_factory.mktemp("replicas"), create_combined_model()
    model.compile("sgd", "mse", jit_compile=False)
    model.save(directory / "model.keras")
    np.save(directory / "x.npy", X)
    fit_to_ones(model)
    return model, directory


def test_replicas_in_a_new_process_stay_equal_and_match_one_device(single_device_run, run_python):
    """This makes every check that needs a new process, since importing TensorFlow takes seconds."""
    model, directory = single_device_run
    results = json.loads(run_python(TRAIN_ON_TWO_REPLICAS, directory))
    for layer in model.layers:
        for variable, (first, second) in zip(layer.variables, results[layer.name], strict=True):
            assert first == second, variable.path
            np.testing.assert_allclose(first, variable.numpy(), atol=1e-5, err_msg=variable.path)
    assert "MirroredStrategy" in results["error"]
    assert not results["has_sympy"]  # only `expression` imports it


def test_xla_trains_as_the_plain_graph_does(single_device_run):
    expected, directory = single_device_run
    model = keras.saving.load_model(directory / "model.keras")
    initial_weights = model.get_weights()
    model.compile("sgd", "mse", jit_compile=True)
    fit_to_ones(model)
    assert model.jit_compile
    for actual, trained, initial in zip(model.weights, expected.weights, initial_weights):
        np.testing.assert_allclose(actual, trained, atol=1e-5)
        assert (actual.numpy() != initial).any()


def test_saved_model_export(single_device_run, tmp_path):
    model, _ = single_device_run
    model.export(tmp_path / "exported", verbose=False)
    loaded = tf.saved_model.load(tmp_path / "exported")
    np.testing.assert_allclose(loaded.serve(X), model(X), atol=1e-5)


@pytest.mark.portability
def test_onnx_export(single_device_run, tmp_path):
    import onnxruntime

    model, _ = single_device_run
    expected = model(X)
    model.export(str(tmp_path / "model.onnx"), format="onnx", verbose=False)
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    (actual,) = session.run(None, {session.get_inputs()[0].name: X})
    np.testing.assert_allclose(actual, expected, atol=1e-4)


@pytest.mark.portability
@pytest.mark.parametrize("is_trained", [False, True])
def test_litert_export(create_combined_model, single_device_run, tmp_path, is_trained):
    from ai_edge_litert.interpreter import Interpreter

    model = single_device_run[0] if is_trained else create_combined_model()
    expected = model(X)
    model.export(str(tmp_path / "model.tflite"), format="litert", verbose=False)
    runner = Interpreter(str(tmp_path / "model.tflite")).get_signature_runner()
    (actual,) = runner(**dict.fromkeys(runner.get_input_details(), X)).values()
    np.testing.assert_allclose(actual, expected, atol=1e-4)
