"""`train_restarts`: multistart training of one model, vectorised over its initial weights."""

import math
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from ..arrays import Array
from ..validation import validate_integer
from .arrays import select_rows
from .copies import clone_compiled_model, clone_optimizer, sample_initial_weights
from .epochs import BatchLoop, EpochLoop, count_rows, create_seeded_generator, validate_model
from .graphs import JitCompile, check_labels, choose_xla_policy, trace_steps
from .internals import has_decay_exclusions
from .sources import DataSource
from .xla import trace_function

MAX_RUNS = 100_000
MAX_EVALUATION_SIZE = 2**22  # rows × runs in one batch of the final losses, to bound the memory
# The runs are divided into shards, which train on separate threads. The division does not depend
# on the number of cores, because the size of a shard affects the rounding.
MAX_SHARDS = 64
MIN_SHARD_SIZE = 2**16  # runs × rows × weights in a step; less is dominated by kernel dispatch
# These update each element independently, so one optimizer can update a stack of weights.
ELEMENTWISE_OPTIMIZERS = tuple(
    getattr(keras.optimizers, name)
    for name in ("SGD", "Adam", "Adamax", "Adagrad", "Adadelta", "RMSprop", "Nadam", "Lion", "Ftrl")
)


@dataclass(frozen=True, eq=False)
class Restarts:
    """The result of `train_restarts`.

    Attributes:
        losses: Each run's final compiled loss on all the data; NaN if it diverged.
        best_model: A compiled model with the weights of the run with the minimum loss.

    Example:
        >>> model.set_weights(restarts.weights(restarts.losses.argsort()[1]))  # the second best
    """

    losses: Array
    best_model: keras.Model
    _weights: list[Array] = field(repr=False)

    def weights(self, run: int) -> list[Array]:
        """Return the weights of the run with index `run`, in the order of `model.set_weights`."""
        return [stack[run] for stack in self._weights]


def train_restarts(
    model: keras.Model,
    x: Any,
    y: Any,
    *,
    runs: int,
    epochs: int,
    batch_size: int = 32,
    seed: int | None = None,
    jit_compile: JitCompile = "auto",
) -> Restarts:
    """Train `runs` independently initialized copies of a model on the same batches, on all cores.

    Each copy samples every trainable weight from its initializer, which discards what `adapt` or
    training found for them. It keeps frozen weights, fixed periods, each `IntervalScaling`'s source
    and polynomial intervals.

    Args:
        model: A compiled model with an elementwise optimizer. It is not changed.
        x, y: Arrays, or lists or dicts of arrays.
        runs: The number of copies, at most 100,000.
        epochs, batch_size, jit_compile: As for `train`.
        seed: Determines the initial weights and the batches.

    Returns:
        A `Restarts`, with each run's loss and weights, and the best model.

    Raises:
        ValueError: If an argument is invalid, or the model cannot be cloned or vectorised.
        TypeError: If the data is not arrays, or an option is one that only `model.fit` has.

    Example:
        >>> model.compile("adam", "mse")
        >>> best_model = train_restarts(model, x, y, runs=256, epochs=100, seed=0).best_model
    """
    runs = validate_integer("runs", runs, maximum=MAX_RUNS)
    epochs = validate_integer("epochs", epochs)
    batch_size = validate_integer("batch_size", batch_size)
    rng = create_seeded_generator(seed)
    validate_model(model)
    data = DataSource(model, (x, y), batch_size, "").tensors
    _validate_vectorisable(model)
    clone, initializers = clone_compiled_model(model, keras.utils.unpack_x_y_sample_weight(data)[0])
    weights = sample_initial_weights(clone.trainable_variables, initializers, runs, rng.spawn(1)[0])
    row_count = count_rows(data)
    step_size = min(batch_size, row_count) * sum(stack.size for stack in weights)
    ensemble = _Ensemble(clone, weights, min(math.ceil(step_size / MIN_SHARD_SIZE), MAX_SHARDS))

    def trace_batch_loop(use_xla: bool) -> tuple[BatchLoop, list[Any]]:
        batch_loop = BatchLoop(ensemble.train_step, data, batch_size, use_xla)
        return batch_loop, batch_loop.steps

    step_count = math.ceil(row_count / batch_size)
    policy = choose_xla_policy(model, jit_compile, epochs * step_count, epochs * row_count * runs)
    batch_loop, use_xla, needs_label_check = trace_steps(model, policy, trace_batch_loop)
    if needs_label_check:
        check_labels(clone, data)
    stacks = ensemble.train(EpochLoop(batch_loop.__call__, data, use_xla), data, epochs, rng)
    losses = ensemble.evaluate(stacks, data, max(batch_size, MAX_EVALUATION_SIZE // runs))
    stacks_by_id = dict(zip(map(id, ensemble.model_variables), stacks))
    result = Restarts(losses, clone, [stacks_by_id[id(weight)] for weight in clone.weights])
    clone.set_weights(result.weights(int(np.argsort(losses)[0])))  # argmin would select a NaN
    return result


def _validate_vectorisable(model: keras.Model) -> None:
    if tf.distribute.has_strategy():
        raise ValueError("Expected `train_restarts` to be called outside of a strategy's scope")
    if type(model).train_step is not keras.Model.train_step:
        raise ValueError("`train_restarts` does not support a custom `train_step`. Use `train`.")
    if not isinstance(model.optimizer, ELEMENTWISE_OPTIMIZERS):
        names = ", ".join(optimizer.__name__ for optimizer in ELEMENTWISE_OPTIMIZERS)
        raise ValueError(
            f"Expected one of the elementwise optimizers {names}. "
            f"Received: {type(model.optimizer).__name__}"
        )
    if has_decay_exclusions(model.optimizer):
        raise ValueError("`train_restarts` does not support `exclude_from_weight_decay`")
    if not model.trainable_weights:
        raise ValueError("Expected `model` to have trainable weights. Received: none")


class _Ensemble:
    """All runs of a model, in shards of equal size. A stack has one row for each run.

    The step is traced once, on the stacks `weights` and `state`. Each shard calls that trace with
    its own variables substituted for the captured ones, so it is also compiled only once.
    """

    def __init__(self, model: keras.Model, initial_weights: list[Array], max_shards: int) -> None:
        self.model, self.initial_weights = model, initial_weights
        self.model_variables = [*model.trainable_variables, *model.non_trainable_variables]
        self.run_count = len(initial_weights[0])
        self.shard_size = math.ceil(self.run_count / max_shards)
        self.weights = [keras.Variable(stack[: self.shard_size]) for stack in initial_weights]
        self.state = [
            keras.Variable(np.stack([variable.numpy()] * self.shard_size), dtype=variable.dtype)
            for variable in model.non_trainable_variables
        ]
        for stack, variable in zip(self.weights, model.trainable_variables):
            if variable.constraint:
                stack.constraint = _VectorisedConstraint(
                    variable.constraint, model.non_trainable_variables, self.state
                )
        # These three act on each run's gradients, in `_compute_gradients`.
        self.optimizer = clone_optimizer(
            model, clipnorm=None, global_clipnorm=None, loss_scale_factor=None
        )
        self.optimizer.build(self.weights)

    def train_step(self, batch: Any) -> dict[str, Any]:
        """Update the runs of one shard on `batch`."""
        stacks = [stack.value for stack in (*self.weights, *self.state)]
        gradients, state = _map_runs(lambda values: self._compute_gradients(batch, values), stacks)
        self.optimizer.apply(gradients, self.weights)
        for variable, value in zip(self.state, state):
            variable.assign(value)
        return {}

    def train(
        self, loop: EpochLoop, data: Any, epochs: int, rng: np.random.Generator
    ) -> list[Array]:
        """Run `loop` on every shard, and return all runs' stack of each of `model_variables`."""
        variables = [v.value for v in (*self.weights, *self.state, *self.optimizer.variables)]
        shards = []
        for start in range(0, self.run_count, self.shard_size):
            rows = np.arange(start, start + self.shard_size) % self.run_count  # pads the last one
            values = [*select_rows(self.initial_weights, rows), *variables[len(self.weights) :]]
            shards.append([tf.Variable(value) for value in values])

        def call_shard(shard: list[tf.Variable], arguments: tuple[Any, ...]) -> Any:
            handles = {id(traced.handle): own.handle for traced, own in zip(variables, shard)}
            captures = [handles.get(id(tensor), tensor) for tensor in loop.function.captured_inputs]
            return loop.function.inference_fn.call_with_captures(arguments, {}, captures)

        with ThreadPoolExecutor(os.process_cpu_count()) as executor:

            def call_shards(*arguments: Any) -> Any:
                return list(executor.map(call_shard, shards, [arguments] * len(shards)))[0]

            for _ in loop.iter_results(lambda _: (epochs, [data]), epochs, rng, (), call_shards):
                pass
        results = []
        for shard in shards:
            for traced, own in zip(variables, shard):
                traced.assign(own)
            self.optimizer.finalize_variable_values(self.weights)
            results.append([stack.numpy() for stack in (*self.weights, *self.state)])
        return [np.concatenate(parts)[: self.run_count] for parts in zip(*results)]

    def evaluate(self, stacks: list[Array], data: Any, batch_size: int) -> Array:
        """Return each run's loss on all of `data`."""

        def compute_losses(batch: Any, stacks: list[Any]) -> Any:
            return _map_runs(lambda values: self._compute_loss(batch, values, False)[0], stacks)

        functions, total = {}, np.zeros(self.run_count)
        for start in range(0, count_rows(data), batch_size):
            batch = select_rows(data, slice(start, start + batch_size))
            if (row_count := count_rows(batch)) not in functions:
                functions[row_count] = trace_function(compute_losses, [batch, stacks], False)
            total += functions[row_count](batch, stacks).numpy().astype(float) * row_count
        return total / count_rows(data)

    def _compute_gradients(self, batch: Any, values: list[Any]) -> tuple[list[Any], list[Any]]:
        """Return one run's clipped gradients, and its non-trainable values after the step."""
        optimizer = self.model.optimizer
        # The gradient of a product sums products over the batch. XLA fuses the two into a kernel
        # that is up to ten times slower on a short last axis, but not after a `MulNoNan`.
        with tf.compat.v1.get_default_graph().gradient_override_map({"Mul": "MulNoNan"}):
            loss, state = self._compute_loss(batch, values, training=True)
        weights, scale = values[: len(self.weights)], optimizer.loss_scale_factor or 1
        gradients = tf.gradients(optimizer.scale_loss(loss), weights, unconnected_gradients="zero")
        gradients = [tf.convert_to_tensor(gradient) / scale for gradient in gradients]
        if optimizer.clipnorm:
            gradients = [tf.clip_by_norm(gradient, optimizer.clipnorm) for gradient in gradients]
        elif optimizer.global_clipnorm:
            # `vectorized_map` would compute TensorFlow's own global norm in a loop over the runs.
            norm = tf.sqrt(sum(tf.reduce_sum(tf.square(gradient)) for gradient in gradients))
            gradients = tf.clip_by_global_norm(gradients, optimizer.global_clipnorm, norm)[0]
        return gradients, state

    def _compute_loss(self, batch: Any, values: list[Any], training: bool) -> tuple[Any, list[Any]]:
        """Return one run's loss, and its non-trainable values after the forward pass."""
        model, (x, y, _) = self.model, keras.utils.unpack_x_y_sample_weight(batch)
        mapping = list(zip(self.model_variables, values))
        with keras.StatelessScope(mapping, collect_losses=True) as scope:
            loss = model.compute_loss(x, y, model(x, training=training))
        return loss, [scope.get_current_value(v) for v in model.non_trainable_variables]


class _VectorisedConstraint(keras.constraints.Constraint):
    """Applies `constraint` to each run's weight, with `variables` set to that run's `state`."""

    def __init__(self, constraint: Any, variables: list[Any], state: list[Any]) -> None:
        self.constraint, self.variables, self.state = constraint, variables, state

    def __call__(self, stack: Any) -> Any:
        def constrain_run(values: list[Any]) -> Any:
            with keras.StatelessScope(list(zip(self.variables, values[1:]))):
                return self.constraint(values[0])

        return _map_runs(constrain_run, list(map(tf.convert_to_tensor, [stack, *self.state])))


def _map_runs(function: Callable[[list[Any]], Any], stacks: list[Any]) -> Any:
    """Return `function` vectorised over the first axis of `stacks`, without AutoGraph's cost."""
    function = tf.autograph.experimental.do_not_convert(function)
    return tf.vectorized_map(function, stacks, warn=False)
