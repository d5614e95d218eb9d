"""`approximate` on standard test functions: `python benchmarks/approximation.py [INPUT_COUNT ...]`.

Errors are the largest on independent points, relative to the function's range. Times are CPU
seconds on one thread.
"""

import itertools
import sys
import time

import harness
import keras
import numpy as np
import tensorflow as tf
from scipy import fft, linalg, optimize, special, stats
from threadpoolctl import threadpool_limits

import uat_keras as uat

TEST_POINT_COUNT = 50_000
TRAINING_SECONDS, TRAINING_POINT_COUNT, BATCH_SIZE = 2, 4096, 256  # for Adam, and for L-BFGS
MAX_RANDOM_FEATURES, POINTS_PER_FEATURE = 1500, 3
MAX_CHEBYSHEV_COEFFICIENTS, CHEBYSHEV_POINT_COUNT = 2 * 10**6, 1000
# Each family's sum of coefficients, which sets its difficulty, and its formula.
GENZ_FAMILIES = {
    "oscillatory": (9.0, lambda x, c, w: np.cos(2 * np.pi * w[0] + x @ c)),
    "product peak": (7.25, lambda x, c, w: 1 / np.prod(c**-2 + (x - w) ** 2, axis=-1)),
    "corner peak": (1.85, lambda x, c, w: (1 + x @ c) ** -(len(c) + 1)),
    "Gaussian": (7.03, lambda x, c, w: np.exp(-((x - w) ** 2) @ c**2)),
}


def create_genz_case(family, input_count):
    difficulty, formula = GENZ_FAMILIES[family]
    c, w = np.random.default_rng(input_count).random((2, input_count))
    c *= difficulty / c.sum()
    return f"Genz {family}", lambda *x: formula(np.stack(x, axis=-1), c, w), [(0, 1)] * input_count


def evaluate_franke(x, y):
    x, y = 9 * x, 9 * y
    return (
        0.75 * np.exp(-((x - 2) ** 2 + (y - 2) ** 2) / 4)
        + 0.75 * np.exp(-((x + 1) ** 2) / 49 - (y + 1) / 10)
        + 0.5 * np.exp(-((x - 7) ** 2 + (y - 3) ** 2) / 4)
        - 0.2 * np.exp(-((x - 4) ** 2) - (y - 7) ** 2)
    )


def list_cases():
    """Return rows of a name, a function, its box, an activation and a relative tolerance."""
    bessel, airy = ("Bessel J₀", special.j0, [(0, 50)]), ("Airy Ai", evaluate_airy, [(-10, 2)])
    gamma, franke = (
        ("ln Γ", special.gammaln, [(0.5, 10)]),
        ("Franke", evaluate_franke, [(0, 1)] * 2),
    )
    elliptic = "elliptic F(φ, m)", special.ellipkinc, [(0, 1.5), (0, 0.8)]
    beta = "incomplete beta", special.betainc, [(1, 4), (1, 4), (0.2, 0.8)]
    return [
        *((*case, "sin", 1e-12) for case in (bessel, airy, gamma)),
        (*bessel, "tanh", 1e-9),
        (*airy, "sigmoid", 1e-9),
        (*gamma, "tanh", 1e-9),
        *(
            (*case, "sin", 1e-10)
            for case in (franke, elliptic, create_genz_case("product peak", 2))
        ),
        (*franke, "tanh", 1e-6),
        (*elliptic, "sigmoid", 1e-6),
        (*franke, "relu", 1e-3),
        (*elliptic, "relu", 1e-3),
        (*beta, "sin", 1e-6),
        *((*create_genz_case(family, 3), "sin", 1e-6) for family in [*GENZ_FAMILIES][1:]),
        (*create_genz_case("Gaussian", 5), "sin", 1e-3),
        *((*create_genz_case(family, 8), "sin", 1e-3) for family in GENZ_FAMILIES),
    ]


def evaluate_airy(x):
    return special.airy(x)[0]


class Problem:
    """A function scaled to the cube [−1, 1] and to a range of 1, with its test points."""

    def __init__(self, f, box):
        self.f, self.input_count, self.rng = f, len(box), np.random.default_rng(1)
        self.low, self.high = np.array(box, float).T
        inside = self.rng.uniform(-1.1, 1.1, (TEST_POINT_COUNT, len(box))).clip(-1, 1)
        self.t = np.vstack([list(itertools.product((-1, 1), repeat=len(box))), inside])
        y = f(*self.unscale_points(self.t).T)
        self.center, self.range = y.mean(), np.ptp(y)
        self.y = (y - self.center) / self.range

    def unscale_points(self, t):
        return self.low + (self.high - self.low) * (t + 1) / 2

    def evaluate_scaled(self, t):
        return (self.f(*self.unscale_points(t).T) - self.center) / self.range

    def draw_training_points(self, count):
        """Return Sobol points of Chebyshev density, and their values."""
        sobol = stats.qmc.Sobol(self.input_count, rng=0).random_base2((count - 1).bit_length())
        t = np.cos(np.pi * sobol[:count])
        return t, self.evaluate_scaled(t)

    def measure_error(self, predict, point_count=None):
        chunks = np.array_split(self.t[:point_count], 20)
        predicted = np.concatenate([np.ravel(predict(chunk)) for chunk in chunks])
        return np.abs(predicted - self.y[:point_count]).max()


def draw_hidden_weights(problem, activation, count, scale):
    """Return a uniform random kernel, and biases that center the neurons in the cube."""
    kernel = problem.rng.uniform(-scale, scale, (problem.input_count, count))
    bias = -np.sum(kernel * problem.rng.uniform(-1.1, 1.1, kernel.shape), axis=0)
    return kernel, bias + problem.rng.uniform(0, 2 * np.pi, count) * (activation == "sin")


def fit_random_features(problem, activation, count):
    """Return the least error of `count` random neurons among five scales, and that scale."""
    activate = {"sin": np.sin, "relu": lambda z: z.clip(0)}.get(activation, np.tanh)
    t, y = problem.draw_training_points(POINTS_PER_FEATURE * count + 100)
    base_scale = (0.15 if activation == "sin" else 0.03) * count ** (1 / problem.input_count)
    errors = []
    for scale in base_scale * 2.0 ** np.arange(5):
        kernel, bias = draw_hidden_weights(problem, activation, count, scale)

        def compute_features(t, kernel=kernel, bias=bias):
            return np.c_[activate(t @ kernel + bias), np.ones(len(t))]

        ridge = 1e-15 * np.sqrt(len(t)) * np.eye(count + 1, count + 2)
        (r,) = linalg.qr(np.r_[np.c_[compute_features(t), y], ridge], mode="r")
        weights = linalg.solve_triangular(r[: count + 1, :-1], r[: count + 1, -1])
        error = problem.measure_error(lambda t, w=weights: compute_features(t) @ w, 5000)
        errors.append((error, scale))
    return min(errors)


def create_keras_model(problem, activation, neurons, scale):
    """Return a model that starts from random features of the best scale, and an output of zero."""
    function = keras.ops.sin if activation == "sin" else activation
    layers = (
        keras.layers.Dense(neurons, function),
        keras.layers.Dense(1, kernel_initializer="zeros"),
    )
    model = keras.Sequential([keras.Input((problem.input_count,)), *layers])
    factor = 2 if activation == "sigmoid" else 1  # the scale is that of tanh
    layers[0].set_weights(draw_hidden_weights(problem, activation, neurons, factor * scale))
    return model


def train_with_adam(problem, model):
    """Return the error after Adam, whose learning rate decays from 1e-2 to 1e-4 over the budget."""
    t, y = map(tf.constant, problem.draw_training_points(TRAINING_POINT_COUNT))
    optimizer = keras.optimizers.Adam(1e-2)
    optimizer.build(model.trainable_variables)

    @tf.function
    def run_epoch():
        for start in tf.range(0, TRAINING_POINT_COUNT, BATCH_SIZE):
            rows = slice(start, start + BATCH_SIZE)
            with tf.GradientTape() as tape:
                loss = tf.reduce_mean((model(t[rows])[:, 0] - y[rows]) ** 2)
            optimizer.apply(tape.gradient(loss, model.trainable_variables))

    run_epoch()
    start = time.process_time()
    while (fraction := (time.process_time() - start) / TRAINING_SECONDS) < 1:
        optimizer.learning_rate = 1e-2 * 0.01**fraction
        run_epoch()
    return problem.measure_error(model)


def train_with_lbfgs(problem, model):
    t, y = problem.draw_training_points(TRAINING_POINT_COUNT)
    variables = model.trainable_variables
    sizes = [int(np.prod(variable.shape)) for variable in variables]

    @tf.function
    def evaluate_loss(flat):
        for variable, values in zip(variables, tf.split(flat, sizes)):
            variable.assign(tf.reshape(values, variable.shape))
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((model(t)[:, 0] - y) ** 2)
        return loss, tf.concat([tf.reshape(g, [-1]) for g in tape.gradient(loss, variables)], 0)

    def stop_at_deadline(_):
        if time.process_time() > deadline:
            raise StopIteration

    flat = np.concatenate([np.ravel(variable) for variable in variables])
    evaluate_loss(flat)
    deadline = time.process_time() + TRAINING_SECONDS
    result = optimize.minimize(
        lambda flat: tuple(map(np.array, evaluate_loss(flat))),
        flat,
        jac=True,
        method="L-BFGS-B",
        callback=stop_at_deadline,
        options={"ftol": 0, "gtol": 0, "maxcor": 30},
    )
    evaluate_loss(result.x)
    return problem.measure_error(model)


def find_chebyshev_interpolant(problem, tolerance):
    """Return the coefficient count and the build time of the smallest tensor interpolant."""
    input_count, side = problem.input_count, 2
    while side**input_count <= MAX_CHEBYSHEV_COEFFICIENTS:
        start = time.process_time()
        nodes = np.cos(np.pi * np.arange(side) / (side - 1))
        grid = np.stack(np.meshgrid(*[nodes] * input_count, indexing="ij"), axis=-1)
        values = problem.evaluate_scaled(grid.reshape(-1, input_count)).reshape(grid.shape[:-1])
        coefficients = fft.dctn(values, type=1) / (side - 1) ** input_count
        seconds = time.process_time() - start

        def predict(t, coefficients=coefficients, side=side):
            bases = np.polynomial.chebyshev.chebvander(t.T, side - 1)
            bases[..., [0, -1]] /= 2
            partial = bases[0] @ coefficients.reshape(side, -1)
            for basis in bases[1:]:
                partial = np.vecmat(basis, partial.reshape(len(t), side, -1))
            return partial

        if problem.measure_error(predict, CHEBYSHEV_POINT_COUNT) <= tolerance:
            return f"{coefficients.size:,} in {harness.format_duration(float(f'{seconds:.2g}'))}"
        side += 1 + side // 20
    return f"over {MAX_CHEBYSHEV_COEFFICIENTS:,}"


def compare_methods(f, box, activation, tolerance):
    """Return the cells of one row of the table."""
    problem, start = Problem(f, box), time.process_time()
    try:
        network = uat.approximate(
            f, box, tolerance=tolerance * problem.range, activation=activation
        )
    except ValueError as error:
        cells = [f"{time.process_time() - start:.1f} s", str(error), *[""] * 5]
        return [*cells, find_chebyshev_interpolant(problem, tolerance)]
    seconds, count = time.process_time() - start, network.neurons
    error = problem.measure_error(
        lambda t: (network(problem.unscale_points(t)) - problem.center) / problem.range
    )
    feature_count = min(2 * count, MAX_RANDOM_FEATURES)
    feature_error, scale = fit_random_features(problem, activation, feature_count)
    trained = [
        f"{train(problem, create_keras_model(problem, activation, count, scale)):.0e}"
        for train in (train_with_adam, train_with_lbfgs)
    ]
    return [
        f"{seconds:.1f} s",
        f"{error:.1e}",
        count,
        f"{count * (len(box) + 2) + 1:,}",
        f"{feature_error:.0e} ({feature_count:,})",
        *trained,
        find_chebyshev_interpolant(problem, tolerance),
    ]


def main():
    keras.config.set_floatx("float64")
    keras.config.set_dtype_policy("float64")
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    print(
        "\n### Approximation\n\n| Function | Inputs | Activation | Tolerance | Time | Error "
        "| Neurons | Weights | Random features | Adam | L-BFGS | Chebyshev coefficients |"
    )
    print("| --- " * 12 + "|")
    with threadpool_limits(1):
        for name, f, box, activation, tolerance in list_cases():
            if not sys.argv[1:] or str(len(box)) in sys.argv[1:]:
                cells = compare_methods(f, box, activation, tolerance)
                row = name, len(box), activation, f"{tolerance:.0e}", *cells
                print("|", " | ".join(map(str, row)), "|", flush=True)


if __name__ == "__main__":
    main()
