"""If one of these fails, Keras has changed a private name that `training/internals.py` uses."""

import ast
from pathlib import Path

import keras

import uat_keras as uat
from uat_keras.training import internals

# Documented methods of named tuples and of SymPy printers.
DOCUMENTED_METHODS = {"_exit", "_asdict", "_make", "_replace", "_print"}
# Keras has no public way to list a model's nested layers. `Float64Model`'s loading test covers it.
LAYER_INTERNALS = {"_flatten_layers"}


def test_layers_and_their_graph():
    inner = keras.layers.Dense(1, name="inner")
    x = keras.Input((1,))
    model = keras.Model(x, keras.Sequential([inner], name="outer")(x))
    assert inner in internals.list_layers(model) and model in internals.list_layers(model)
    assert internals.run_graph(model, ["x"], lambda layer, x: f"{layer.name}({x})") == "outer(x)"
    assert internals.supports_xla(model)
    inner.supports_jit = False
    assert not internals.supports_xla(model)


def test_deferred_variable_keeps_its_initializer():
    initializer = keras.initializers.Ones()
    with keras.StatelessScope():
        assert internals.get_initializer(keras.Variable(initializer, (1,))) is initializer


def test_compile_state():
    model, optimizer = keras.Sequential([keras.layers.Dense(1)]), keras.optimizers.AdamW()
    model.compile(optimizer, "mae")
    assert internals.get_compile_arguments(model)["loss"] == "mae"
    assert internals.get_initial_epoch(model) == 0
    assert not internals.has_decay_exclusions(optimizer)
    optimizer.exclude_from_weight_decay(var_names=["bias"])
    assert internals.has_decay_exclusions(optimizer)


def test_compiled_state_is_built_from_a_batch():
    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
    model.compile("sgd", "mse", metrics=["mae"])
    assert internals.is_xla_default(model) is model.jit_compile
    internals.build_compiled_state(model, (keras.ops.ones((2, 1)),) * 2)
    assert model.get_metrics_result().keys() == {"loss", "mae"}


def test_default_tensorboard_does_not_profile():
    assert not internals.is_profiling(keras.callbacks.TensorBoard())


def test_no_other_file_uses_a_private_name_that_the_package_does_not_define():
    paths = [p for p in Path(uat.__file__).parent.rglob("*.py") if p.name != "internals.py"]
    nodes = [n for p in paths for n in ast.walk(ast.parse(p.read_text(encoding="utf-8")))]
    stored = [n for n in nodes if isinstance(getattr(n, "ctx", None), ast.Store)]
    defined = {getattr(n, "attr", None) or getattr(n, "id", None) for n in stored}
    defined |= {n.name for n in nodes if isinstance(n, ast.FunctionDef)} | DOCUMENTED_METHODS
    used = {n.attr for n in nodes if isinstance(n, ast.Attribute) and n.attr.startswith("_")}
    assert {name for name in used - defined if not name.endswith("__")} == LAYER_INTERNALS
