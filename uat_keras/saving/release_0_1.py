"""Migration of a `Fit` that release 0.1 pickled.

It stored its terms and the optimizer's state, but no covariance. The terms are kept exactly, and
the statistics are computed again from that state.
"""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..fitting.component_model import ComponentModel
from ..fitting.components import Kink, PolynomialTrend, PowerLaw, Wave
from ..fitting.components.base import Component
from ..fitting.estimation import Estimate
from ..fitting.options import FitOptions, NoiseOptions
from ..fitting.problem import Problem
from ..fitting.residuals import ResidualAnalysis
from ..fitting.reweighting import Noise
from ..fitting.series import Series
from ..fitting.statistics import compute_statistics
from ..optimization.likelihoods import Likelihood
from ..optimization.robust import NO_ROWS
from ..optimization.variable_projection import Solution
from ..results.fit import Fit
from ..results.measurements import Measurements
from ..results.term_records import from_term_record
from .release_0_2 import migrate_measurements, migrate_term

UNMODULATED = {"decay": math.inf, "chirp": 0.0, "linear": False}  # fields that a sinusoid lacked
COUNT_OPTIONS = "sinusoids", "degree", "kinks", "powers"


def migrate_pickled_fit(state: dict[str, Any]) -> Fit:
    try:
        fit = _build_fit(state)
        statistics = fit.statistics
    except (LookupError, TypeError) as error:
        raise ValueError(f"it is a damaged pickle ({error!r})") from None
    return replace(fit, compute_statistics=lambda _: statistics)


def _build_fit(state: dict[str, Any]) -> Fit:
    saved, request = state["_solution"], state["_request"]
    components = [_build_component(part["type"], *part["arguments"]) for part in saved["parts"]]
    solution = Solution(_build_series(saved["series"]), components)
    options = FitOptions(
        {name: request[name] for name in COUNT_OPTIONS if request[name] is not None},
        **{k: request[k] for k in ("harmonics", "periods", "period_range", "shift", "constant")},
    )
    data = Measurements.from_record(migrate_measurements(state["data"] | {"rows": None, "zero": 0}))
    bulk = _build_series(state["_bulk"])
    searched = ResidualAnalysis(Problem(bulk, options), Solution(bulk, components))
    alternatives: list[Any] | None = None if options.is_trend_fixed else []
    model = ComponentModel(data, searched, solution, drift_alternatives=alternatives)
    estimate = Estimate(model, Noise(Likelihood(), NO_ROWS), NoiseOptions())
    return Fit(
        tuple(from_term_record(migrate_term(UNMODULATED | term)) for term in state["terms"]),
        state["offset"],
        tuple(state["interval"]),
        data=data,
        outlier_rows=NO_ROWS,
        noise_model=Likelihood(),
        compute_statistics=partial(compute_statistics, estimate=estimate),
    )


def _build_series(saved: dict[str, Any]) -> Series:
    return Series(
        t=np.array(saved["t"]),
        z=np.array(saved["z"]),
        root_weights=None if saved["root"] is None else np.array(saved["root"]),
        x_origin=saved["low"],
        x_span=saved["span"],
        y_origin=saved["level"],
        y_scale=saved["height"],
        rss_floor=saved["floor"],
        replicate_rss=saved["spare_rss"],
        replicate_count=saved["spare_points"],
    )


def _build_component(type_name: str, *arguments: Any) -> Component:
    if type_name == "Wave":
        cycles, low, high, orders, period = arguments
        return Wave(cycles, (low, high), tuple(orders), period=period)
    return {"Kink": Kink, "Power": PowerLaw, "Trend": PolynomialTrend}[type_name](*arguments)
