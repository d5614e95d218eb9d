"""Users' formulas without initial values: NIST's problems, and textbook models in raw units.

The textbook models were written before the search and were not used to develop it. The peer is
lmfit's differential evolution, with bounds of a hundred times either side of each true value.
"""

import json
import statistics
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import scipy.optimize
import scipy.special
from harness import print_header, print_row
from numpy import geomspace, linspace

import uat_keras as uat

NIST_PATH = Path(__file__).parents[2] / "shared" / "data" / "nist_nonlinear.json"
NAMESPACE = vars(np) | {"erf": scipy.special.erf, "erfc": scipy.special.erfc}
OPTIONS = {"likelihood": "normal", "outliers": False}
NOISE_FRACTION = 0.01  # of the curve's range
BOUND_FACTOR = 100
RSS_TOLERANCE = 1e-6  # relative: a fit this close to the best known RSS is at the global minimum

# name: (formula, x, true parameters)
TEXTBOOK_MODELS = {
    "Haldane inhibition": (
        "vmax*x/(km + x + x**2/ki)",
        geomspace(1e-6, 1e-2, 24),
        {"vmax": 3.2e-7, "km": 4e-5, "ki": 1.5e-3},
    ),
    "five-parameter logistic": (
        "d + (a - d)/(1 + (x/c)**b)**g",
        geomspace(0.5, 5e4, 32),
        {"d": 28000, "a": 120, "c": 310, "b": 1.3, "g": 0.6},
    ),
    "Gompertz growth": (
        "A*exp(-exp(mu*2.71828/A*(lag - x) + 1))",
        linspace(0, 86400, 60),
        {"A": 1.4, "mu": 5e-5, "lag": 15000},
    ),
    "von Bertalanffy weight": (
        "W*(1 - exp(-k*(x - t0)))**3",
        linspace(1, 25, 40),
        {"W": 8200, "k": 0.17, "t0": -0.8},
    ),
    "Vogel-Fulcher-Tammann": (
        "eta*exp(B/(x - T0))",
        linspace(280, 380, 30),
        {"eta": 2.4e-5, "B": 570, "T0": 140},
    ),
    "Planck spectrum": (
        "A/x**5/(exp(1.4388e-2/(x*T)) - 1)",
        linspace(3e-7, 3e-6, 150),
        {"A": 3.7e-16, "T": 3200},
    ),
    "Fano resonance": (
        "A*(q + 2*(x - E)/G)**2/(1 + (2*(x - E)/G)**2) + c",
        linspace(59.9, 60.4, 200),
        {"A": 1.1e-18, "q": -2.75, "E": 60.15, "G": 0.037, "c": 4e-19},
    ),
    "driven oscillator": (
        "F/sqrt((f0**2 - x**2)**2 + (f0*x/Q)**2)",
        linspace(32700, 32840, 180),
        {"F": 5e3, "f0": 32768, "Q": 4000},
    ),
    "Morse potential": (
        "D*(1 - exp(-a*(x - r)))**2 + E",
        linspace(5e-11, 3e-10, 40),
        {"D": 7.6e-19, "a": 1.94e10, "r": 7.4e-11, "E": -7.6e-19},
    ),
    "Birch-Murnaghan": (
        "1.5*K*((V/x)**(7/3) - (V/x)**(5/3))*(1 + 0.75*(Kp - 4)*((V/x)**(2/3) - 1))",
        linspace(52, 74, 25),
        {"K": 1.6e11, "V": 74.7, "Kp": 4.6},
    ),
    "Carreau viscosity": (
        "eta_inf + (eta_0 - eta_inf)*(1 + (lam*x)**2)**((n - 1)/2)",
        geomspace(1e-3, 1e4, 45),
        {"eta_inf": 0.00345, "eta_0": 0.056, "lam": 3.3, "n": 0.36},
    ),
    "van Genuchten retention": (
        "tr + (ts - tr)/(1 + (alpha*x)**n)**(1 - 1/n)",
        geomspace(1, 15000, 25),
        {"tr": 0.078, "ts": 0.43, "alpha": 0.036, "n": 1.56},
    ),
    "BET isotherm": (
        "vm*C*x/((p0 - x)*(1 + (C - 1)*x/p0))",
        linspace(1e3, 8e4, 30),
        {"vm": 42, "C": 110, "p0": 101325},
    ),
    "tight binding": (
        "F0 + dF*(P + x + Kd - sqrt((P + x + Kd)**2 - 4*P*x))/(2*P)",
        linspace(0, 8e-7, 30),
        {"F0": 1500, "dF": 9000, "P": 2e-7, "Kd": 2.5e-8},
    ),
    "two-state melting": (
        "(yn + yu*exp(-H/8.314*(1/x - 1/Tm)))/(1 + exp(-H/8.314*(1/x - 1/Tm)))",
        linspace(293, 363, 70),
        {"yn": -21000, "yu": -4000, "H": 3.8e5, "Tm": 331},
    ),
    "fluorescence correlation": (
        "(1 + T/(1 - T)*exp(-x/tt))/(N*(1 + x/td)*sqrt(1 + x/(25*td)))",
        geomspace(1e-7, 1, 140),
        {"T": 0.2, "tt": 3e-6, "N": 4.5, "td": 2.4e-4},
    ),
    "modified Gaussian": (
        "A/2*exp(s**2/(2*tau**2) - (x - mu)/tau)*erfc((s/tau - (x - mu)/s)/sqrt(2)) + b",
        linspace(300, 420, 400),
        {"A": 5.4e5, "s": 2.1, "tau": 6.5, "mu": 342, "b": 1200},
    ),
    "single slit": (
        "I*(sin(k*(x - x0))/(k*(x - x0)))**2 + b",
        linspace(0, 0.05, 250),
        {"I": 830, "k": 610, "x0": 0.02317, "b": 12},
    ),
    "Rabi line": (
        "A*R**2/(R**2 + (x - f0)**2)*sin(pi*1e-5*sqrt(R**2 + (x - f0)**2))**2",
        linspace(6.8344e9, 6.8350e9, 160),
        {"A": 0.93, "R": 5e4, "f0": 6.834682e9},
    ),
    "muon precession": (
        "N*exp(-x/tau)*(1 + A*cos(w*x + phi)) + B",
        linspace(0, 1e-5, 600),
        {"N": 12000, "tau": 2.197e-6, "A": 0.23, "w": 8.5e6, "phi": 0.7, "B": 150},
    ),
    "beats": (
        "a*sin(2*pi*f1*x + p1) + b*sin(2*pi*f2*x + p2)",
        linspace(0, 0.5, 2000),
        {"a": 0.02, "f1": 440, "p1": 0.4, "b": 0.013, "f2": 446, "p2": -2},
    ),
    "Mössbauer doublet": (
        "B - A/(1 + ((x - d - q/2)/g)**2) - A/(1 + ((x - d + q/2)/g)**2)",
        linspace(-4, 4, 256),
        {"B": 2.1e6, "A": 9e4, "d": 1.12, "q": 2.3, "g": 0.16},
    ),
    "Bass diffusion": (
        "m*(p + q)**2/p*exp(-(p + q)*x)/(1 + q/p*exp(-(p + q)*x))**2",
        linspace(0, 25, 26),
        {"m": 4.2e7, "p": 0.012, "q": 0.41},
    ),
    "Omori aftershocks": (
        "K/(c + x)**p + r",
        geomspace(60, 3e6, 50),
        {"K": 9e4, "c": 900, "p": 1.15, "r": 0.8},
    ),
    "Nelson-Siegel yields": (
        "b0 + b1*(1 - exp(-x/t))/(x/t) + b2*((1 - exp(-x/t))/(x/t) - exp(-x/t))",
        geomspace(30, 10950, 30),
        {"b0": 0.045, "b1": -0.025, "b2": 0.04, "t": 650},
    ),
    "Sérsic profile": (
        "I*exp(-(2*n - 1/3)*((x/R)**(1/n) - 1)) + sky",
        linspace(2, 90, 90),
        {"I": 340, "n": 2.4, "R": 21, "sky": 55},
    ),
    "Bazin supernova": (
        "A*exp(-(x - t0)/fall)/(1 + exp(-(x - t0)/rise)) + B",
        linspace(59010, 59160, 60),
        {"A": 4.1e-15, "t0": 59048, "fall": 27, "rise": 3.4, "B": 2e-16},
    ),
    "Pacejka tyre": (
        "D*sin(C*arctan(B*x - E*(B*x - arctan(B*x))))",
        linspace(-0.5, 0.5, 80),
        {"D": 4300, "C": 1.65, "B": 11, "E": 0.4},
    ),
    "Butler-Volmer": (
        "j0*(exp(alpha*38.92*(x - E)) - exp(-(1 - alpha)*38.92*(x - E)))",
        linspace(0.65, 0.9, 50),
        {"j0": 2.5e-6, "alpha": 0.42, "E": 0.771},
    ),
    "order parameter": (
        "M*maximum(1 - x/Tc, 0)**beta + b",
        linspace(500, 680, 90),
        {"M": 5.1e5, "Tc": 627.4, "beta": 0.36, "b": 3000},
    ),
}


def create_function(formula, names):
    return eval(f"lambda x, {', '.join(names)}: {formula}", NAMESPACE)


def create_data(formula, x, parameters, seed):
    """Return noisy y, and the RSS of the local minimum nearest to the true parameters."""
    function, values = create_function(formula, parameters), np.array([*parameters.values()])
    curve = function(x, *values)
    noise = NOISE_FRACTION * np.ptp(curve)
    y = curve + np.random.default_rng(seed).normal(0, noise, len(x))
    solution = scipy.optimize.least_squares(
        lambda ratios: (function(x, *ratios * values) - y) / noise,
        np.ones(len(values)),
        x_scale="jac",
    )
    return y, 2 * solution.cost * noise**2


def run_timed(function, *arguments, **options):
    start = time.process_time()
    return function(*arguments, **options), time.process_time() - start


def fit_with_errors(x, y, formula):
    result = uat.fit(x, y, model=formula, **OPTIONS)
    return result, result.parameters


def count_digits(estimates, certified):
    """Return the digits to which the magnitudes agree, sorted because terms may be permuted."""
    actual, expected = (np.sort(np.abs([*values])) for values in (estimates, certified.values()))
    return -np.log10(np.abs(actual / expected - 1).max() + 1e-16)


def run_nist():
    times, failures = [], []
    for name, problem in json.loads(NIST_PATH.read_text()).items():
        (_, parameters), seconds = run_timed(
            fit_with_errors, problem["x"], problem["y"], problem["model"]
        )
        estimates = [parameters[key] for key in problem["parameters"]]
        value_digits = count_digits((each.value for each in estimates), problem["parameters"])
        error_digits = count_digits((each.stderr for each in estimates), problem["errors"])
        times.append(seconds)
        if value_digits < 6 or error_digits < 3:
            failures.append(f"{name} ({value_digits:.1f} and {error_digits:.1f} digits)")
    note = f"{len(times) - len(failures)} of {len(times)} certified; missed: {failures or 'none'}"
    print_row("NIST's problems, median", statistics.median(times), target="0.1 s", note=note)


def fit_by_differential_evolution(formula, x, y, parameters):
    import lmfit

    # The unknowns are ratios to the true values, since lmfit rejects bounds that are both tiny.
    function = create_function(formula, parameters)
    limits = {"value": BOUND_FACTOR / 2, "min": 1 / BOUND_FACTOR, "max": BOUND_FACTOR}
    start = lmfit.create_params(**dict.fromkeys(parameters, limits))

    def compute_residual(ratios):
        curve = function(x, *(ratios[name].value * value for name, value in parameters.items()))
        return np.nan_to_num((curve - y) / np.ptp(y), nan=1e6).clip(-1e6, 1e6)

    result = lmfit.minimize(
        compute_residual, start, "differential_evolution", seed=0, calc_covar=False
    )
    return result.chisqr * np.ptp(y) ** 2


def run_textbook(seed_count, with_peer):
    times, peer_times, failures, peer_success_count = [], [], [], 0
    for name, (formula, x, parameters) in TEXTBOOK_MODELS.items():
        for seed in range(seed_count):
            y, reference_rss = create_data(formula, x, parameters, seed)
            (result, _), seconds = run_timed(fit_with_errors, x, y, formula)
            times.append(seconds)
            if with_peer and seed == 0:
                rss, seconds = run_timed(fit_by_differential_evolution, formula, x, y, parameters)
                peer_times.append(seconds)
                peer_success_count += rss <= reference_rss * 1.01
            if result.rss > reference_rss * (1 + RSS_TOLERANCE):
                failures.append(f"{name} (seed {seed})")
    note = f"{len(times) - len(failures)} of {len(times)} at the global minimum"
    note += f"; missed: {failures or 'none'}"
    if with_peer:
        note += f"; lmfit within 1% of it: {peer_success_count} of {len(peer_times)}"
    peer_seconds = statistics.median(peer_times) if with_peer else None
    label = "30 textbook models, median"
    print_row(label, statistics.median(times), "lmfit", peer_seconds, "10×, 95%", note=note)


def run_million_points():
    x = linspace(0, 1e-3, 1_000_000)
    y = 2 * np.exp(-x / 4e-4) * np.sin(3.1e6 * x + 1) + np.random.default_rng(0).normal(
        0, 1, len(x)
    )
    (_, parameters), seconds = run_timed(fit_with_errors, x, y, "a*exp(-x/tau)*sin(w*x + p) + c")
    note = f"w = {parameters['w'].value:.7g} for 3.1e6"
    print_row("a damped sine, 1,000,000 points", seconds, target="10 s", note=note)


if __name__ == "__main__":
    warnings.simplefilter("ignore", RuntimeWarning)  # overflow in the peers' evaluations
    print_header("Users' models (CPU time)")
    fit_with_errors([0, 1, 2, 3], [4, 2, 1, 0.6], "a*exp(-k*x)")  # imports
    if NIST_PATH.exists():
        run_nist()
    run_textbook(seed_count=3, with_peer="--no-peer" not in sys.argv)
    run_million_points()
