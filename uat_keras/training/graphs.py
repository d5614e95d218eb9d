"""Tracing a model's training as graphs, the choice of XLA for them, and their cache."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import keras
import tensorflow as tf

from ..validation import validate_choice
from .arrays import select_rows
from .epochs import BatchLoop, EpochLoop, Logs, count_rows
from .internals import build_compiled_state, is_xla_default, supports_xla
from .sources import DataSource
from .xla import SPARSE_LOSS_OPERATION, find_unsafe_operations, trace_function

JitCompile = bool | Literal["auto"]
# XLA compiles for about a second, and TensorFlow keeps the executable until the process ends.
# A job below both sizes runs as a plain graph.
MIN_XLA_STEPS, MIN_XLA_EXAMPLES = 1000, 500_000
MAX_CACHED_LOOPS = 8  # for each model: with and without XLA, on a few sizes of data
LABEL_CHECK_BATCH_SIZE = 4096


class XlaPolicy(NamedTuple):
    """Whether to compile a job with XLA.

    Attributes:
        is_enabled: The job is long enough to benefit, or XLA is forced.
        is_forced: XLA is used even where it changes more than rounding, as `model.fit` would.
    """

    is_enabled: bool
    is_forced: bool


def choose_xla_policy(
    model: keras.Model, jit_compile: JitCompile, step_count: int, example_count: int
) -> XlaPolicy:
    """Return the policy for a job of `step_count` updates on `example_count` examples in total."""
    if validate_choice("jit_compile", jit_compile, (True, False, "auto")) != "auto":
        is_forced = bool(jit_compile) and supports_xla(model)
        return XlaPolicy(is_forced, is_forced)
    # `compile` stores only what its "auto" resolves to. So False is known to be explicit where the
    # default is XLA, on an accelerator. On a CPU it cannot be told from the default.
    if model.jit_compile or is_xla_default(model) or not supports_xla(model):
        return choose_xla_policy(model, bool(model.jit_compile), step_count, example_count)
    return XlaPolicy(step_count >= MIN_XLA_STEPS or example_count >= MIN_XLA_EXAMPLES, False)


def trace_steps[Steps](
    model: keras.Model, policy: XlaPolicy, trace: Callable[[bool], tuple[Steps, Sequence[Any]]]
) -> tuple[Steps, bool, bool]:
    """Call `trace(use_xla)`, which returns steps and their concrete functions, with XLA if safe.

    If XLA is forced and unsafe, it compiles each step but not the loop, as in `model.fit`.

    Returns:
        The steps, whether XLA may compile the loop around them, and whether `check_labels` must
        run first, since XLA omits the range check.
    """
    steps, functions = trace(policy.is_enabled)
    if not policy.is_enabled:
        return steps, False, False
    unsafe = find_unsafe_operations(functions)
    if not unsafe or (unsafe == {SPARSE_LOSS_OPERATION} and _has_default_steps(model)):
        return steps, True, bool(unsafe)
    return steps if policy.is_forced else trace(False)[0], False, False


def check_labels(model: keras.Model, data: Any) -> None:
    """Evaluate `data` eagerly and without side effects, so that an invalid label raises."""
    with keras.StatelessScope([(v, v.value) for v in model.variables], collect_losses=True):
        for start in range(0, count_rows(data), LABEL_CHECK_BATCH_SIZE):
            model.test_step(select_rows(data, slice(start, start + LABEL_CHECK_BATCH_SIZE)))


@dataclass
class _LoopCache:
    """A model's loops, each with its `needs_label_check`, in order of least recent use."""

    dependencies: list[Any]  # strong references, which keep their ids unique
    loops: dict[Any, tuple[EpochLoop, bool]]


def get_epoch_loop(
    model: keras.Model,
    sources: list[DataSource],
    policy: XlaPolicy,
    observers: tuple[Any, ...],
    probes: list[Any],
) -> EpochLoop:
    """Return the model's loop over `sources`, cached until `compile` or a change of shape.

    Each of `observers` is a hashable function of the model and the corresponding one of `probes`.
    """
    # A `build` during tracing would lose its assignments, such as ScheduleFreeAdamW's copy of the
    # initial weights, because TensorFlow discards the trace that creates variables.
    if not model.optimizer.built:
        model.optimizer.build(model.trainable_weights)
    # The cache is freed with the model. `vars` bypasses Keras's attribute tracking.
    cache = vars(model).get("_uat_keras_loops")
    dependency_ids = list(map(id, _list_dependencies(model)))
    if cache is None or list(map(id, cache.dependencies)) != dependency_ids:
        cache = vars(model)["_uat_keras_loops"] = _LoopCache([], {})
    data = [source.tensors for source in sources]
    specs = str(tf.nest.map_structure(lambda tensor: (tensor.shape, tensor.dtype), [data, probes]))
    key = tuple(source.batch_size for source in sources), policy, observers, specs
    entry = cache.loops.pop(key, None) or _trace_loop(model, sources, policy, observers, probes)
    cache.loops = dict([*cache.loops.items(), (key, entry)][-MAX_CACHED_LOOPS:])
    cache.dependencies = _list_dependencies(model)
    loop, needs_label_check = entry
    if needs_label_check:
        for tensors in data:
            check_labels(model, tensors)
    return loop


def _list_dependencies(model: keras.Model) -> list[Any]:
    """Return the objects that a traced step captures. Each `compile` creates new metrics."""
    weights = model.trainable_weights
    return [model.optimizer, *model.metrics, *weights, *(weight.constraint for weight in weights)]


def _has_default_steps(model: keras.Model) -> bool:
    steps = [getattr(step, "__func__", None) for step in (model.train_step, model.test_step)]
    return steps == [keras.Model.train_step, keras.Model.test_step]


def _trace_loop(
    model: keras.Model,
    sources: list[DataSource],
    policy: XlaPolicy,
    observers: tuple[Any, ...],
    probes: list[Any],
) -> tuple[EpochLoop, bool]:
    has_default_steps = _has_default_steps(model)
    if has_default_steps:  # creating the metrics' variables during a trace costs a second trace
        build_compiled_state(model, select_rows(sources[0].tensors, slice(sources[0].batch_size)))

    def wrap_step(step: Callable[[Any], Logs]) -> Callable[[Any], Logs]:
        def run_step(batch: Any) -> Logs:
            logs = model.distribute_strategy.run(step, args=(batch,))
            return {} if has_default_steps else logs  # the metrics are read once, after the epoch

        return run_step

    def run_observers(probes: list[Any]) -> list[Any]:
        return [observer(model, x) for observer, x in zip(observers, probes)]

    def trace_batch_loops(use_xla: bool) -> tuple[Any, list[Any]]:
        loops = [
            BatchLoop(wrap_step(step), source.tensors, source.batch_size, use_xla)
            for step, source in zip((model.train_step, model.test_step), sources)
        ]
        functions = [step for loop in loops for step in loop.steps]
        if not observers:
            return (loops, None), functions
        observe = trace_function(run_observers, [probes], use_xla)
        return (loops, observe), [*functions, observe]

    (loops, observe), use_xla, needs_label_check = trace_steps(model, policy, trace_batch_loops)

    def run_epoch(data: list[Any], permutation: tf.Tensor) -> Logs:
        logs: Logs = {}
        for prefix, loop, tensors, rows in zip(("", "val_"), loops, data, (permutation, None)):
            model.reset_metrics()
            step_logs, metrics = loop(tensors, rows), model.get_metrics_result()
            # As in `model.fit`, a custom step's logs are used only if they have other keys.
            use_metrics = has_default_steps or step_logs.keys() == metrics.keys()
            items = _flatten_logs(metrics if use_metrics else step_logs)
            logs |= {prefix + name: value for name, value in items}
        return logs

    data = [source.tensors for source in sources]
    return EpochLoop(run_epoch, data, use_xla, observe, probes), needs_label_check


def _flatten_logs(logs: Logs) -> Iterator[tuple[str, Any]]:
    """Yield each name and value. A custom `train_step` may nest the compiled metrics in a dict."""
    for name, value in logs.items():
        yield from _flatten_logs(value) if isinstance(value, dict) else [(name, value)]
