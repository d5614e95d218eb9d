"""The compiled loop over epochs and batches, shared by `train` and `train_restarts`."""

import random
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from ..arrays import Array
from ..validation import create_generator
from .arrays import select_rows
from .xla import trace_function

Logs = dict[str, Any]
# A block is the consecutive epochs whose permutations are generated together.
MAX_BLOCK_INDICES = 2**18  # exceeded only by a block of one epoch
MAX_BLOCK_EPOCHS = 200  # amortizes the return to Python
MAX_OBSERVED_VALUES = 2**20  # in one call; exceeded only by a single observation
TARGET_CALL_SECONDS = 0.2  # Python handles Ctrl-C only between calls of the compiled function


def validate_model(model: keras.Model) -> None:
    """Raise unless `model` can be trained in a compiled TensorFlow loop on one device."""
    if (backend := keras.backend.backend()) != "tensorflow":
        raise ValueError(f"Expected the TensorFlow backend. Received: {backend}. Use `model.fit`.")
    if not model.compiled or model.optimizer is None:
        raise ValueError("Expected `model` to have an optimizer. Call `model.compile` first.")
    if model.run_eagerly:
        raise ValueError("A compiled loop does not support `run_eagerly=True`. Use `model.fit`.")
    if (replica_count := model.distribute_strategy.num_replicas_in_sync) > 1:
        raise ValueError(
            f"Expected one replica. Received: a {type(model.distribute_strategy).__name__} with "
            f"{replica_count}. Use `model.fit`."
        )


def create_seeded_generator(seed: int | None) -> np.random.Generator:
    """Return a generator for `seed`. For None, seed it from `random`, as Keras seeds its own."""
    return create_generator(random.getrandbits(63) if seed is None else seed)


def to_tensors(data: Any) -> Any:
    """Return the arrays in `data` as tensors, in the same structure."""
    return tf.nest.map_structure(tf.constant, data)


def count_rows(data: Any) -> int:
    """Return the number of examples in a structure of arrays or tensors."""
    return tf.nest.flatten(data)[0].shape[0]


class BatchLoop:
    """A graph function that calls `step` on each batch, and returns the last call's result.

    Attributes:
        steps: `step`, traced for the full batches and for a partial last batch, if they exist.
    """

    def __init__(self, step: Callable[..., Any], data: Any, batch_size: int, use_xla: bool) -> None:
        self.batch_size = batch_size
        self.full_count, self.remainder = divmod(count_rows(data), batch_size)
        sizes = [batch_size] * bool(self.full_count) + [self.remainder] * bool(self.remainder)
        self.steps = [trace_function(step, [select_rows(data, slice(n))], use_xla) for n in sizes]

    def __call__(self, data: Any, permutation: tf.Tensor | None = None) -> Any:
        def slice_batch(index: Any, row_count: int) -> Any:
            def slice_rows(tensor: tf.Tensor) -> tf.Tensor:
                start = [index * self.batch_size] + [0] * (tensor.ndim - 1)
                return tf.slice(tensor, start, [row_count, *tensor.shape[1:]])

            return tf.nest.map_structure(slice_rows, data)

        def run_full_batch(index: Any, _: Any) -> Any:
            return self.steps[0](slice_batch(index, self.batch_size))

        if permutation is not None:
            data = tf.nest.map_structure(lambda tensor: tf.gather(tensor, permutation), data)
        if self.full_count:
            result = _create_zeros(self.steps[0].structured_outputs)
            result = _run_for_loop(run_full_batch, 0, self.full_count, result)
        if self.remainder:
            result = self.steps[-1](slice_batch(self.full_count, self.remainder))
        return result


class EpochLoop:
    """Runs `run_epoch(data, permutation)`, which returns a dict of logs, many times in one call.

    After selected epochs it also runs the concrete function `observe` on `probes`.

    Attributes:
        function: The concrete function that runs the epochs.
    """

    def __init__(
        self,
        run_epoch: Callable[[Any, Any], Logs],
        data: Any,
        use_xla: bool,
        observe: Any = None,
        probes: Any = (),
    ) -> None:
        self.row_count = count_rows(data)
        self.block_size = int(np.clip(MAX_BLOCK_INDICES // self.row_count, 1, MAX_BLOCK_EPOCHS))
        self.epochs_per_call = 1  # adjusted to TARGET_CALL_SECONDS after each call
        observation = observe.structured_outputs if observe else ()
        value_count = sum(tensor.shape.num_elements() for tensor in tf.nest.flatten(observation))
        capacity = MAX_OBSERVED_VALUES // value_count if value_count else 1
        self.max_segments = int(np.clip(capacity, 1, self.block_size))
        permutation_spec = tf.TensorSpec([self.row_count], tf.int32)
        traced_epoch = trace_function(run_epoch, [data, permutation_spec], use_xla)
        structure = tf.nest.map_structure(lambda _: None, [data, probes])

        def run_segments(permutations: tf.Tensor, bounds: tf.Tensor, *leaves: tf.Tensor) -> Any:
            """Run segments of consecutive epochs, and observe the model after each segment.

            `bounds` holds the segment count, the first epoch, and each segment's end.
            """
            data, probes = tf.nest.pack_sequence_as(structure, leaves)

            def log_epoch(index: tf.Tensor, logs: Logs) -> Logs:
                return _update_row(logs, index, traced_epoch(data, permutations[index]))

            def run_segment(index: Any, tables: Any) -> Any:
                logs = _run_for_loop(log_epoch, bounds[index + 1], bounds[index + 2], tables[0])
                return logs, _update_row(tables[1], index, observe(probes)) if observe else ()

            logs = _create_zeros(traced_epoch.structured_outputs, self.block_size)
            tables = logs, _create_zeros(observation, self.max_segments)
            if not observe:
                return run_segment(0, tables)
            return _run_for_loop(run_segment, 0, bounds[0], tables)

        shapes = [self.block_size, self.row_count], [self.max_segments + 2]
        specs = [tf.TensorSpec(shape, tf.int32) for shape in shapes]
        arguments = tf.nest.flatten([specs, data, probes])
        self.function = trace_function(run_segments, arguments, use_xla)

    def iter_results(
        self,
        prepare_call: Callable[[int], tuple[int, Any]],
        epochs: int,
        rng: np.random.Generator | None,
        observed_epochs: Sequence[range] = (),
        function: Callable[..., Any] | None = None,
    ) -> Iterator[tuple[Logs, Any]]:
        """Run `epochs` epochs, and yield the logs of each and the observation after it, or None.

        Args:
            prepare_call: Given the index of a call's first epoch, returns the maximum number of
                epochs in that call, and its `[data, probes]`.
            rng: The source of the permutations, or None not to shuffle.
            observed_epochs: Ranges of the epochs that are followed by an observation.
            function: A replacement for `self.function`, with the same signature.
        """
        for offset, permutations in self._iter_blocks(epochs, rng):
            start, block_end = offset, min(offset + self.block_size, epochs)
            while start < block_end:
                max_epochs, inputs = prepare_call(start)
                stop = min(start + min(max_epochs, self.epochs_per_call), block_end)
                ends = {i + 1 for span in observed_epochs for i in range(start, stop) if i in span}
                stops = sorted(ends | {stop})[: self.max_segments]
                bounds = np.zeros(self.max_segments + 2, np.int32)
                bounds[: len(stops) + 2] = len(stops), start - offset, *np.subtract(stops, offset)
                arguments = permutations, tf.constant(bounds), *tf.nest.flatten(inputs)
                start_time = time.perf_counter()
                tables = (function or self.function)(*arguments)
                logs, observations = tf.nest.map_structure(lambda table: table.numpy(), tables)
                epoch_seconds = (time.perf_counter() - start_time) / (stops[-1] - start)
                self.epochs_per_call = max(1, int(TARGET_CALL_SECONDS / epoch_seconds))
                logs = {k: v.tolist() if v.ndim == 1 else v for k, v in logs.items()}
                segments = {end - 1: index for index, end in enumerate(stops) if end in ends}
                for epoch in range(start, stops[-1]):
                    row = _copy_row(observations, segments[epoch]) if epoch in segments else None
                    yield {name: values[epoch - offset] for name, values in logs.items()}, row
                start = stops[-1]

    def _iter_blocks(
        self, epochs: int, rng: np.random.Generator | None
    ) -> Iterator[tuple[int, tf.Tensor]]:
        """Yield each block's first epoch and its permutations, prefetching the next block's.

        They come from NumPy because seeded shuffles are not reproducible inside XLA.
        """

        def generate_block(offset: int) -> Array:
            permutations = np.tile(np.arange(self.row_count), (self.block_size, 1))
            if rng:
                used_rows = permutations[: epochs - offset]
                rng.permuted(used_rows, axis=1, out=used_rows)
            return permutations.astype(np.int32)

        with ThreadPoolExecutor(1) as executor:
            future = executor.submit(generate_block, 0)
            for offset in range(0, epochs, self.block_size):
                permutations = tf.constant(future.result())
                if offset + self.block_size < epochs:
                    future = executor.submit(generate_block, offset + self.block_size)
                yield offset, permutations


def _run_for_loop(body: Callable[[Any, Any], Any], start: Any, stop: Any, state: Any) -> Any:
    """Return `state` after `for i in range(start, stop): state = body(i, state)`, as a graph."""
    return tf.while_loop(
        lambda index, _: index < stop,
        lambda index, state: (index + 1, body(index, state)),
        (start, state),
        parallel_iterations=1,
    )[1]


def _create_zeros(tensors: Any, *leading_shape: int) -> Any:
    return tf.nest.map_structure(lambda t: tf.zeros((*leading_shape, *t.shape), t.dtype), tensors)


def _update_row(tables: Any, index: tf.Tensor, rows: Any) -> Any:
    return tf.nest.map_structure(
        lambda table, row: tf.tensor_scatter_nd_update(table, [[index]], [row]), tables, rows
    )


def _copy_row(tables: Any, index: int) -> Any:
    return keras.tree.map_structure(lambda table: table[index].copy(), tables)
