"""The Levenberg–Marquardt method, for a batch of small problems or for one large problem.

`minimize_least_squares` takes a batch of starts, with bounds. The caller supplies the model as a
`linearize` function, and one of two published rules for the damping as a `StepControl`.

`iterate_geodesic_steps` is for hundreds to thousands of parameters, where a linearization costs far
more than the residuals do. It linearizes only at accepted points, and corrects each step for the
model's curvature with further residuals.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from ..arrays import Array

MIN_CURVATURE = 1e-290  # of a parameter without effect, so that it can still be scaled
MIN_DAMPING, MAX_DAMPING = 1e-13, 1e8  # relative to the curvature; keeps the equations solvable
DAMPING_DECREASE, DAMPING_INCREASE = 8, 6  # after an accepted step, and after a rejected one

# The trust region follows Moré (1978), as in MINPACK.
RADIUS_TOLERANCE = 0.1  # the fraction by which a step may exceed the radius
MAX_DAMPING_ITERATIONS = 10  # of Newton's method on the damping; it usually takes two or three
POOR_GAIN_RATIO, GOOD_GAIN_RATIO = 0.25, 0.75  # of the actual to the predicted reduction

# Geodesic steps follow Transtrum and Sethna (2012), and their damping follows Nielsen (1999).
MAX_CORRECTION_RATIO = 0.75 / 2  # of a correction's length to the step's; their α is twice this
MAX_CORRECTIONS = 8  # of one step; further ones gain less than a new linearization does
MIN_DAMPING_FACTOR = 1 / 3  # after a step that needed a correction
GRAM_ROUNDING = 1e-15  # the relative error of a Gram matrix, which is added to its diagonal
MIN_RSS_REDUCTION = 1e-14  # relative; a smaller one is rounding error


class Linearization(NamedTuple):
    """The least-squares problem at each start. r is data minus model, J the model's Jacobian."""

    rss: Array  # rᵀr, of shape (batch,); infinite where the model cannot be evaluated
    curvature: Array  # JᵀJ, of shape (batch, parameters, parameters)
    gradient: Array  # Jᵀr, of shape (batch, parameters)

    def select_rows(self, indices: Array | int) -> Linearization:
        return Linearization(*(part[indices] for part in self))


class Stage(NamedTuple):
    """A stage of successive halving: the best `start_count` starts take up to `max_steps` steps."""

    start_count: int
    max_steps: int


class StepControl(Protocol):
    """A rule for the damping. Its state is one number for each start."""

    @property
    def initial_state(self) -> float: ...

    def compute_step(self, system: Linearization, state: Array) -> Array: ...

    def update_state(self, state: Array, step: Array, gain_ratio: Array) -> Array: ...


class MarquardtDamping(NamedTuple):
    """Marquardt's (1963) rule, for parameters of unknown scale. The state is the damping."""

    initial_state: float

    def compute_step(self, system: Linearization, state: Array) -> Array:
        return solve_damped(system.curvature, system.gradient, state)

    def update_state(self, state: Array, step: Array, gain_ratio: Array) -> Array:
        damping = np.where(gain_ratio > 0, state / DAMPING_DECREASE, state * DAMPING_INCREASE)
        return damping.clip(MIN_DAMPING, MAX_DAMPING)


class TrustRegion(NamedTuple):
    """Moré's (1978) rule: the least damping that keeps the step within a radius, the state.

    The radius is in units of `step_scales`, so the first step cannot leave the start's basin.
    """

    step_scales: Array
    initial_state: float = 1.0

    def compute_step(self, system: Linearization, state: Array) -> Array:
        scales = self.step_scales
        eigenvalues, eigenvectors = np.linalg.eigh(system.curvature * scales * scales[:, None])
        eigenvalues = np.abs(eigenvalues) + (MIN_DAMPING**2 * eigenvalues[:, -1:] + MIN_CURVATURE)
        gradient = np.vecmat(system.gradient * scales, eigenvectors)
        radius = state[:, None]
        # The damping is at least this, since no single component may exceed the radius.
        damping = (np.abs(gradient) / radius - eigenvalues).max(axis=1, keepdims=True, initial=0)
        for _ in range(MAX_DAMPING_ITERATIONS):
            damped = eigenvalues + damping
            step = gradient / damped
            squared_length = np.vecdot(step, step)[:, None]
            excess = np.sqrt(squared_length) / radius - 1
            if excess.max() <= RADIUS_TOLERANCE:
                break
            slope = np.vecdot(step, step / damped)[:, None] + MIN_CURVATURE
            damping += np.maximum(excess, 0) * squared_length / slope  # Hebden's iteration
        return np.matvec(eigenvectors, step) * scales

    def update_state(self, state: Array, step: Array, gain_ratio: Array) -> Array:
        scaled = step / self.step_scales
        length = np.sqrt(np.vecdot(scaled, scaled))
        radius = np.where(gain_ratio > GOOD_GAIN_RATIO, np.maximum(state, 2 * length), state)
        shrunk = np.where(gain_ratio > 0, length / 2, length / 4) + MIN_DAMPING
        return np.where(gain_ratio > POOR_GAIN_RATIO, radius, shrunk)


def solve_damped(curvature: Array, gradient: Array, damping: Array) -> Array:
    """Solve (H + damping·diag(H))·step = gradient for each H in the batch `curvature`."""
    scales = 1 / np.sqrt(np.einsum("bii->bi", curvature) + MIN_CURVATURE)
    normalized = curvature * scales[:, None] * scales[..., None]
    damped = normalized + damping[:, None, None] * np.eye(scales.shape[1])
    return np.linalg.solve(damped, (gradient * scales)[..., None])[..., 0] * scales


def minimize_least_squares(*arguments: Any, **options: Any) -> Array:
    """Return the parameters with the least RSS that any start reaches in `refine_starts`."""
    parameters, rss = refine_starts(*arguments, **options)
    return parameters[np.argmin(rss)]


@np.errstate(all="ignore")
def refine_starts(
    linearize: Callable[[Array], Linearization],
    starts: Array,
    step_control: StepControl,
    stages: Sequence[Stage],
    *,
    is_free: Array | None = None,
    bounds: tuple[Array, Array] | None = None,
    rss_tolerance: float = 0.0,
    gradient_tolerance: float | None = None,
    target_rss: float = 0.0,
) -> tuple[Array, Array]:
    """Return the parameters that the starts of the last stage reach, and their RSS.

    Args:
        linearize: Maps parameters of shape (batch, parameters) to their `Linearization`.
        starts: Of shape (batch, parameters).
        stages: The schedule. One `Stage(1, max_steps)` refines a single start.
        is_free: A mask or indices of the parameters to optimize. `linearize` differentiates with
            respect to these only, and the others keep their values. By default all are free.
        bounds: The lower and the upper bound of each parameter, if they are all free.
        rss_tolerance: A stage ends when a step changes no start's RSS by more than this fraction.
        gradient_tolerance: It also ends, without evaluating the step, when no start is predicted
            to lower its RSS by more than this fraction.
        target_rss: It also ends when any start has an RSS below this.
    """
    parameters = starts.clip(*bounds) if bounds else starts.copy()
    system = linearize(parameters)
    state = np.full(len(parameters), step_control.initial_state)
    for start_count, max_steps in stages if system.gradient.size else ():
        if len(parameters) > 1:
            best = np.argsort(system.rss, kind="stable")[:start_count]
            parameters, state, system = parameters[best], state[best], system.select_rows(best)
        for _ in range(max_steps):
            free_system = _fix_active_bounds(system, parameters, *bounds) if bounds else system
            step = step_control.compute_step(free_system, state)
            predicted = np.vecdot(step, 2 * system.gradient - np.matvec(system.curvature, step))
            if gradient_tolerance and not (predicted > gradient_tolerance * system.rss).any():
                break
            trial = parameters.copy()
            trial[:, slice(None) if is_free is None else is_free] += step
            trial = trial.clip(*bounds) if bounds else trial
            trial_system = linearize(trial)
            reduction = system.rss - trial_system.rss
            has_converged = (np.abs(reduction) <= rss_tolerance * system.rss).all()
            state = step_control.update_state(state, step, reduction / np.abs(predicted))
            if (is_accepted := reduction > 0).all():
                parameters, system = trial, trial_system
            else:
                for current, candidate in zip((parameters, *system), (trial, *trial_system)):
                    current[is_accepted] = candidate[is_accepted]
            if has_converged or system.rss.min() < target_rss:
                break
    return parameters, system.rss


def _fix_active_bounds(
    system: Linearization, parameters: Array, lower: Array, upper: Array
) -> Linearization:
    """Return `system` without the parameters that the gradient pushes against their bounds."""
    is_free = np.where(system.gradient > 0, parameters < upper, parameters > lower)
    if is_free.all():
        return system
    curvature = system.curvature * is_free[:, None] * is_free[..., None]
    return Linearization(system.rss, curvature, system.gradient * is_free)


class NormalEquations(NamedTuple):
    """The linearization of a large problem, with r and J as in `Linearization`."""

    gram: Array  # the lower triangle of JᵀJ, or of JJᵀ if that is smaller
    multiply_transposed: Callable[[Array], Array]  # maps v to Jᵀv


class Iterate(NamedTuple):
    """Feasible parameters and their residuals."""

    parameters: Array
    residuals: Array
    rss: float  # infinite where the model cannot be evaluated


class Step(NamedTuple):
    """The outcome of one damping."""

    end: Iterate
    predicted_reduction: float  # of the RSS, by the linearization
    is_linear: bool  # whether the step had a good gain ratio without a correction


class LargeProblem(Protocol):
    """A least-squares problem for `iterate_geodesic_steps`."""

    def evaluate(self, parameters: Array) -> Iterate:
        """Return the iterate at `parameters`, projected onto any constraints."""

    def linearize(self, iterate: Iterate) -> NormalEquations: ...


def iterate_geodesic_steps(problem: LargeProblem, iterate: Iterate) -> Iterator[Iterate]:
    """Yield iterates of decreasing RSS after `iterate`, until no damping gives a lower one.

    The damping is Levenberg's, a multiple of the identity. Marquardt's scaling would send the
    weights of a saturated neuron, whose curvature is tiny, to infinity.
    """
    damping = None
    while iterate.rss > 0:
        with np.errstate(all="ignore"):
            equations = problem.linearize(iterate)
            curvatures = equations.gram.diagonal()
            if not 0 < curvatures.max() < np.inf:
                return
            if damping is None:  # limits the first step to half the parameters' norm
                damping = iterate.rss / (iterate.parameters @ iterate.parameters or 1)
            # Damping can hide a parameter of small scale, so the last attempt starts without it.
            min_damping = max(GRAM_ROUNDING * curvatures[curvatures > 0].min(), MIN_CURVATURE)
            result = _search_damping(problem, iterate, equations, max(damping, min_damping))
            result = result or _search_damping(problem, iterate, equations, min_damping)
        if result is None:
            return
        iterate, damping = result
        del equations, curvatures  # frees the Gram matrix before the next one is allocated
        yield iterate


def _search_damping(
    problem: LargeProblem, start: Iterate, equations: NormalEquations, damping: float
) -> tuple[Iterate, float] | None:
    """Increase `damping` until a step lowers the RSS. Return its end and the next damping."""
    min_reduction, growth = MIN_RSS_REDUCTION * start.rss, DAMPING_INCREASE
    while damping < np.inf:
        trial, predicted, is_linear = _take_geodesic_step(problem, start, equations, damping)
        if (reduction := start.rss - trial.rss) > min_reduction:
            gain_ratio = reduction / max(predicted, reduction)
            factor = max(MIN_DAMPING_FACTOR, 1 - (2 * gain_ratio - 1) ** 3)
            return trial, damping / DAMPING_DECREASE if is_linear else damping * factor
        if predicted <= min_reduction:
            break
        damping, growth = damping * growth, 2 * growth
    return None


def _take_geodesic_step(
    problem: LargeProblem, start: Iterate, equations: NormalEquations, damping: float
) -> Step:
    """Return the best end of a step and of its corrections.

    Each correction solves the same equations for the difference between the residuals at the end
    of the step and their linear prediction. The first is half the geodesic acceleration, by a
    finite difference over the whole step, and each later one removes an error of higher order.
    """
    gram, multiply_transposed = equations
    # With JJᵀ, the unknowns are coefficients w, one for each residual, and the step is Jᵀw.
    is_dual = len(gram) < len(start.parameters)
    to_right_side = np.asarray if is_dual else multiply_transposed
    to_step = multiply_transposed if is_dual else np.asarray
    diagonal = damping + GRAM_ROUNDING * gram.diagonal()
    damped = gram.copy(order="F")
    damped[np.diag_indices_from(gram)] += diagonal
    factor, error_code = dpotrf(damped, lower=True, clean=False, overwrite_a=True)
    if error_code:  # not positive definite
        return Step(start, np.inf, is_linear=False)

    right_side = to_right_side(start.residuals)
    solution = dpotrs(factor, right_side, lower=True)[0]
    slack = diagonal * solution
    predicted = (right_side - slack if is_dual else solution) @ (right_side + slack)
    step = to_step(solution)
    max_length = MAX_CORRECTION_RATIO * np.linalg.norm(step)
    best = problem.evaluate(start.parameters + step)
    good_rss = start.rss - GOOD_GAIN_RATIO * predicted
    is_linear = best.rss < good_rss
    for _ in range(MAX_CORRECTIONS):
        if not good_rss <= best.rss < np.inf:
            break
        right_side = to_right_side(best.residuals) - diagonal * solution
        update = dpotrs(factor, right_side, lower=True)[0]
        correction = to_step(update)
        if not np.linalg.norm(correction) <= max_length:
            break
        solution, step = solution + update, step + correction
        trial = problem.evaluate(start.parameters + step)
        if trial.rss >= best.rss:
            break
        best = trial
    return Step(best, predicted, is_linear)
