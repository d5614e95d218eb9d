"""Baselines that fit sinusoids plus a polynomial, given the true `sinusoid_count` and `degree`.

Each `fit_with_*` returns its residuals. All but `fit_with_periodogram` use the library's defaults.
"""

import warnings

import lmfit
import nifty_ls
import numpy as np
from astropy.timeseries import LombScargle
from scipy.optimize import curve_fit


def create_model(sinusoid_count):
    def evaluate_model(t, *parameters):
        y = np.polyval(parameters[3 * sinusoid_count :], t)
        for amplitude, omega, phase in zip(
            parameters[0 : 3 * sinusoid_count : 3], parameters[1::3], parameters[2::3]
        ):
            y = y + amplitude * np.sin(omega * t + phase)
        return y

    return evaluate_model


def build_design_matrix(t, omegas, degree):
    sinusoids = [f(omega * t) for omega in omegas for f in (np.sin, np.cos)]
    return np.column_stack([*sinusoids, np.vander(t, degree + 1)])


def fit_with_periodogram(x, y, sinusoid_count, degree, max_frequency_ratio=0.5):
    """Standardize, then add each sinusoid at the nifty-ls peak and refit all with `curve_fit`.

    `max_frequency_ratio` is the highest frequency searched, divided by the mean sampling rate.
    """
    t = 2 * (x - x.min()) / np.ptp(x) - 1
    scale = y.std()
    y = (y - y.mean()) / scale + 1  # MINPACK stalls on a parameter initialized near zero
    parameters = list(np.polyfit(t, y, degree))
    max_frequency = max_frequency_ratio * (len(t) - 1) / 2
    for k in range(1, sinusoid_count + 1):
        residuals = y - create_model(k - 1)(t, *parameters)
        thread_count = 1 if len(t) < 50_000 else None
        periodogram = nifty_ls.lombscargle(
            t,
            residuals,
            fmin=0.25,
            fmax=max_frequency,
            Nf=int(10 * max_frequency),
            nthreads=thread_count,
        )
        omega = 2 * np.pi * periodogram.freq()[np.nanargmax(periodogram.power)]
        a = 2 * np.mean(residuals * np.sin(omega * t))
        b = 2 * np.mean(residuals * np.cos(omega * t))
        initial_guess = [np.hypot(a, b), omega, np.arctan2(b, a), *parameters]
        parameters = curve_fit(create_model(k), t, y, initial_guess)[0]
    return scale * (y - create_model(sinusoid_count)(t, *parameters))


def fit_with_curve_fit(x, y, sinusoid_count, degree):
    parameters = curve_fit(
        create_model(sinusoid_count), x, y, np.ones(3 * sinusoid_count + degree + 1)
    )[0]
    return y - create_model(sinusoid_count)(x, *parameters)


def fit_with_astropy(x, y, sinusoid_count, degree):
    omegas = []
    for k in range(sinusoid_count + 1):
        basis = build_design_matrix(x - x.mean(), omegas, degree)
        basis /= np.abs(basis).max(axis=0)
        residuals = y - basis @ np.linalg.lstsq(basis, y)[0]
        if k < sinusoid_count:
            frequency, power = LombScargle(x, residuals).autopower()
            omegas.append(2 * np.pi * frequency[np.nanargmax(power)])
    return residuals


def fit_with_lmfit(x, y, sinusoid_count, degree):
    model = lmfit.models.PolynomialModel(degree)
    initial_guess = model.guess(y, x)
    for k in range(sinusoid_count):
        sinusoid = lmfit.models.SineModel(prefix=f"s{k}_")
        initial_guess += sinusoid.guess(y - model.eval(initial_guess, x=x), x)
        model += sinusoid
    return y - model.fit(y, initial_guess, x=x, max_nfev=500).best_fit


def compute_rss(peer, *arguments):
    """Return the RSS of `peer(*arguments)`, or infinity if it fails to converge."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return np.sum(peer(*arguments) ** 2)
        except RuntimeError, ValueError, np.linalg.LinAlgError:
            return np.inf
