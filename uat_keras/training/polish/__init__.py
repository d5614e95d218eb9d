"""`polish`: second-order optimization of a small model.

`objectives` turns the arguments into a `problem` for the optimizer. That gets its values and its
Jacobian from a `graph`, which combines the gradient terms at the `sites` of the weights according
to their `sparsity`. `dense` replaces the graph of a plain stack of `Dense` layers.
"""

import contextlib
import itertools
import math
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import keras

from ...arrays import Array
from ...optimization.levenberg_marquardt import Iterate, iterate_geodesic_steps
from ...optimization.threads import single_threaded_blas
from ...validation import validate_integer, validate_positive
from .objectives import create_regression_problem, create_residual_problem
from .problem import ModelProblem

MIN_THREADED_GRAM_SIZE = 600  # below it, BLAS's threads only contend with TensorFlow's


def polish(
    model: keras.Model,
    x: Any,
    y: Any = None,
    *,
    residual: Callable[[keras.Model, Any], Any] | None = None,
    starts: Iterable[Sequence[Array]] | None = None,
    steps: int = 100,
    tolerance: float | None = None,
    timeout: float | None = None,
    callbacks: Sequence[keras.callbacks.Callback] | None = None,
) -> float:
    """Move the weights of a small model to a least-squares minimum, and return its MSE.

    This is the Levenberg–Marquardt method with geodesic acceleration (Transtrum and Sethna, 2012),
    on all the data. It minimizes the squared error in inference mode, without the model's own loss
    and regularizers. Weight constraints are applied first and then kept. The model ends with the
    best weights seen, its own included, also after an exception or Ctrl-C.

    Args:
        model: A Keras model, whose trainable weights are changed. It need not be compiled.
        x: The inputs: an array or a DataFrame, or a list or dict of them.
        y: The targets, shaped like the model's outputs. Rows with a masked value are left out.
        residual: In place of `y`, a function of `(model, x)` that returns a tensor, or a list of
            tensors, to drive to zero. It gets all of `x` as tensors and is traced as a
            `tf.function`. It may differentiate the model with a `tf.GradientTape`.
        starts: Lists of weights to try, such as the best few of `train_restarts`. By default, the
            model's own weights.
        steps: The maximum number of steps from each start.
        tolerance: Stop when the root of the MSE is at most this.
        timeout: Start no further step after this many seconds.
        callbacks: Keras callbacks, such as a `PredictionHistory`. Each step is an epoch, and its
            `loss` is the MSE.

    Returns:
        The mean of the squared errors, or of the squared residuals, at the final weights.

    Raises:
        ValueError: If an argument is invalid, if no start has a finite error, or if
            weights × min(weights, residuals) exceeds 50 million.

    Example:
        >>> model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
        >>> mse = uat.polish(model, np.arange(9.0), 2 * np.arange(9.0) + 1)
    """
    if (backend := keras.backend.backend()) != "tensorflow":
        raise ValueError(f"Expected the TensorFlow backend. Received: {backend}")
    if (y is None) == (residual is None):
        received = "neither" if y is None else "both"
        raise ValueError(f"Expected either `y` or `residual`. Received: {received}")
    steps = validate_integer("steps", steps)
    target_mse = 0.0 if tolerance is None else validate_positive("tolerance", tolerance) ** 2
    seconds = math.inf if timeout is None else validate_positive("timeout", timeout)
    deadline = time.monotonic() + seconds
    if residual is None:
        problem = create_regression_problem(model, x, y)
    else:
        problem = create_residual_problem(model, x, residual)

    def should_stop() -> bool:
        return run.best_mse <= target_mse or time.monotonic() > deadline or model.stop_training

    is_small = problem.gram_size < MIN_THREADED_GRAM_SIZE
    blas_threads = single_threaded_blas if is_small else contextlib.nullcontext()
    with blas_threads, _Run(model, problem, callbacks, steps) as run:
        has_finite_start = False
        for weights in [model.get_weights()] if starts is None else starts:
            start = run.load_start(weights)
            if start.rss == math.inf:
                continue
            has_finite_start = True
            iterates = itertools.islice(iterate_geodesic_steps(problem, start), steps)
            while not should_stop() and (iterate := next(iterates, None)):
                run.record_step(iterate)
            if should_stop():
                break
        if not has_finite_start:
            subject = "`model`" if starts is None else "at least one of `starts`"
            raise ValueError(f"Expected {subject} to have finite weights and a finite error.")
    return run.best_mse


class _Run:
    """A context that reports steps to the callbacks, and leaves the best weights in the model."""

    def __init__(
        self, model: keras.Model, problem: ModelProblem, callbacks: Any, steps: int
    ) -> None:
        self._model, self._problem = model, problem
        self._callbacks = keras.callbacks.CallbackList(
            callbacks, model=model, epochs=steps, steps=1, verbose=0
        )
        self._epoch = 0
        self._start_weights = model.get_weights()
        # One attribute, so that Ctrl-C cannot separate an iterate from its non-trainable weights.
        self._best = problem.evaluate_variables(), self._start_weights
        if problem.evaluate_variables().rss != self._best[0].rss:
            raise ValueError(
                "Expected the same residuals on every call. Received: random ones. Sample points "
                "before calling `polish`, and pass them as `x`."
            )

    @property
    def best_mse(self) -> float:
        return _compute_mse(self._best[0])

    def __enter__(self) -> _Run:
        self._model.stop_training = False
        self._callbacks.on_train_begin()
        return self

    def __exit__(self, *_: object) -> None:
        self._restore_best()
        self._callbacks.on_train_end({"loss": self.best_mse})
        self._restore_best()  # a callback may have restored other weights

    def load_start(self, weights: Sequence[Array]) -> Iterate:
        """Set the model's `weights`, and return their iterate."""
        self._model.set_weights(weights)
        self._start_weights = self._model.get_weights()
        self._update_best(start := self._problem.evaluate_variables())
        return start

    def record_step(self, iterate: Iterate) -> None:
        self._update_best(iterate)
        if self._callbacks.callbacks:
            self._callbacks.on_epoch_begin(self._epoch)
            self._problem.assign_variables(iterate.parameters)
            self._callbacks.on_epoch_end(self._epoch, {"loss": _compute_mse(iterate)})
        self._epoch += 1

    def _update_best(self, iterate: Iterate) -> None:
        if iterate.rss < self._best[0].rss:
            self._best = iterate, self._start_weights

    def _restore_best(self) -> None:
        iterate, weights = self._best
        self._model.set_weights(weights)
        if iterate.rss < math.inf:
            self._problem.assign_variables(iterate.parameters)


def _compute_mse(iterate: Iterate) -> float:
    return iterate.rss / len(iterate.residuals)
