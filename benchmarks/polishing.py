"""`polish` beside torch-levenberg-marquardt: `python benchmarks/polishing.py [NAME ...]`.

Every network has two float64 tanh layers. The times of `polish` include its tracing.
"""

import sys
import time

import harness
import keras
import numpy as np
import tensorflow as tf
from scipy import special

import uat_keras as uat

MAX_STEPS = 10_000
PEER_TIMEOUT = 100  # seconds
PEER_TOLERANCE = 1e-3  # the peer takes minutes for a much lower RMSE, which raises the speedup
SIZES = [(8, 1000), (20, 2000), (30, 2000), (52, 3000)]  # the hidden layers' width, and the rows
TARGETS = {
    "exp(sin πx + y²)": lambda x, y: np.exp(np.sin(np.pi * x) + y**2),
    "J₀(4r)": lambda x, y: special.j0(4 * np.hypot(x, y)),
    "Genz's oscillatory": lambda x, y: np.cos(1 + 3 * x + 4 * y),
    "Genz's Gaussian": lambda x, y: np.exp(-4 * (x - 0.2) ** 2 - 2 * (y + 0.3) ** 2),
    "Genz's corner peak": lambda x, y: (2 + 0.6 * x + 0.4 * y) ** -3,
    "ln B(x + 2, y + 2)": lambda x, y: special.betaln(x + 2, y + 2),
    "Ai(3x + y)·y": lambda x, y: special.airy(3 * x + y)[0] * y,
}
# Each is the right side of u′ = f(t, u), and its solution on [0, 2].
EQUATIONS = {
    "u′ = −2tu": (lambda t, u: -2 * t * u, lambda t: np.exp(-(t**2))),
    "u′ = 3u(1 − u)": (lambda t, u: 3 * u * (1 - u), lambda t: special.expit(3 * t - 2)),
    "u′ = u cos 4t": (lambda t, u: u * tf.cos(4 * t), lambda t: np.exp(np.sin(4 * t) / 4)),
}


def create_network(width, input_count=2, seed=0):
    keras.utils.set_random_seed(seed)
    hidden = [keras.layers.Dense(width, "tanh", dtype="float64") for _ in range(2)]
    inputs = keras.Input((input_count,), dtype="float64")
    return keras.Sequential([inputs, *hidden, keras.layers.Dense(1, dtype="float64")])


def sample_target(function, row_count, seed=0):
    x = np.random.default_rng(seed).uniform(-1, 1, (row_count, 2))
    return x, function(*x.T)[:, None]


def time_polish(model, *data, **options):
    """Return the seconds that `polish` takes, and its RMSE."""
    start = time.perf_counter()
    mse = uat.polish(model, *data, steps=MAX_STEPS, **options)
    return time.perf_counter() - start, mse**0.5


def time_peer(weights, x, y, tolerance, timeout):
    """Return the seconds and the RMSE of the peer, with its fastest solver, from `weights`."""
    import torch
    import torch_levenberg_marquardt as peer

    layers = []
    for kernel, bias in zip(weights[::2], weights[1::2]):
        linear = torch.nn.Linear(*kernel.shape, dtype=torch.float64)
        linear.load_state_dict({"weight": torch.tensor(kernel.T), "bias": torch.tensor(bias)})
        layers += [linear, torch.nn.Tanh()]
    model = torch.nn.Sequential(*layers[:-1])
    module = peer.training.LevenbergMarquardtModule(model, solve_method="cholesky")
    x, y, rmse, start = torch.tensor(x), torch.tensor(y), np.inf, time.perf_counter()
    while rmse > tolerance and time.perf_counter() - start < timeout:
        rmse = float(module.training_step(x, y)[1]) ** 0.5
    return time.perf_counter() - start, rmse


def compare_with_peer(sizes=SIZES, target_name="exp(sin πx + y²)"):
    x, y = sample_target(TARGETS[target_name], 100)
    time_peer(create_network(2).get_weights(), x, y, 0, 0.1)  # warm-up
    for width, row_count in sizes:
        model, (x, y) = create_network(width), sample_target(TARGETS[target_name], row_count)
        weights = model.get_weights()
        seconds, rmse = time_polish(model, x, y, tolerance=PEER_TOLERANCE)
        peer_seconds, peer_rmse = time_peer(weights, x, y, PEER_TOLERANCE, PEER_TIMEOUT)
        label = f"{model.count_params():,} weights, {row_count:,} rows"
        note = f"RMSE {rmse:.1e}; the peer's {peer_rmse:.1e}"
        harness.print_row(label, seconds, "torch-levenberg-marquardt", peer_seconds, "2", note=note)


def time_targets():
    for name, function in TARGETS.items():
        model = create_network(20)
        seconds, rmse = time_polish(
            model, *sample_target(function, 2000), tolerance=1e-6, timeout=30
        )
        x, y = sample_target(function, 10_000, seed=1)
        note = f"RMSE {rmse:.1e}; {np.sqrt(np.mean((model(x) - y) ** 2)):.1e} on new points"
        harness.print_row(f"2-20-20-1 on {name}", seconds, target="30 s", note=note)


def time_equations():
    for name, (compute_slope, solution) in EQUATIONS.items():

        def compute_residuals(model, t, compute_slope=compute_slope, solution=solution):
            with tf.GradientTape() as tape:
                tape.watch(t)
                u = model(t)
            return tape.gradient(u, t) - compute_slope(t, u), u[0] - solution(0.0)

        model, t = create_network(10, input_count=1), np.linspace(0, 2, 200)
        seconds, _ = time_polish(model, t, residual=compute_residuals, tolerance=1e-8, timeout=30)
        t = np.linspace(0, 2, 2001)[:, None]
        note = f"maximum error {np.abs(model(t) - solution(t)).max():.1e}"
        harness.print_row(f"1-10-10-1 on {name}", seconds, target="error 1e-7", note=note)


def time_rows():
    for row_count in (10_000, 100_000):
        data = create_network(20), *sample_target(TARGETS["J₀(4r)"], row_count)

        def take_step(data=data):
            uat.polish(*data, steps=1)

        seconds, peak_mb = harness.measure_seconds(take_step), harness.measure_peak_mb(take_step)
        harness.print_row(f"2-20-20-1, one step on {row_count:,} rows", seconds, peak_mb=peak_mb)


BENCHMARKS = {
    "peer": compare_with_peer,
    "targets": time_targets,
    "equations": time_equations,
    "rows": time_rows,
}

if __name__ == "__main__":
    harness.print_header("Polishing")
    uat.polish(create_network(2), *sample_target(np.add, 100), steps=1)  # warm-up
    for name in sys.argv[1:] or BENCHMARKS:
        BENCHMARKS[name]()
