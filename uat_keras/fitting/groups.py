"""`fit_groups`: many curves in one table, fitted separately or with shared parameters."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import joblib
import numpy as np
import pandas as pd

from ..optimization.threads import single_threaded_blas
from ..results.fit import Fit
from ..results.group_fits import GroupFits, format_label
from ..results.measurements import Measurements
from ..validation import create_argument_error, has_named_columns, validate_size
from .fit import fit
from .measurements import validate_measurements
from .options import NoiseOptions, validate_noise_options
from .user_model.built_in import create_term_model, expand_names
from .user_model.constraints import validate_constraints, validate_parameter_names
from .user_model.model import CurveModel, create_user_model
from .user_model.shared import fit_jointly

MAX_GROUP_COUNT = 100_000
# The options of `fit` that apply to a user's model, with their defaults.
CONSTRAINT_OPTIONS = dict.fromkeys(["fixed", "bounds", "initial"])
NOISE_OPTIONS = {
    "likelihood": "auto",
    "absolute_sigma": True,
    "outliers": True,
    "autocorrelation": None,
}


def fit_groups(
    x: Any,
    y: Any,
    groups: Any,
    *,
    model: str | Callable[..., Any] | None = None,
    shared: Sequence[str] = (),
    sigma: Any = None,
    x_range: Any = None,
    **options: Any,
) -> GroupFits:
    """Fit a curve to each group of rows. `joblib.parallel_config` sets where the groups run.

    Args:
        x, y, model, sigma, x_range: As for `fit`. Dates are counted from one epoch in all groups.
        groups: The label of each row. A DataFrame or a dict of columns gives tuples as labels.
        shared: The parameters that have one value in all the groups, estimated by a joint fit.
        **options: Any other options of `fit`, for every group.

    Returns:
        A `GroupFits`: a mapping from label to `Fit`, in order of first appearance. A group that
        cannot be fitted is in its `failures` instead.

    Raises:
        ValueError: If the data or an option is invalid, or if no group can be fitted.

    Example:
        >>> x, y = [0, 1, 2, 0, 1, 2], [8, 4, 2, 4, 2, 1]
        >>> fits = uat.fit_groups(x, y, list("AAABBB"), model="a*2**(-x/h)", shared=["h"])
        >>> round(fits["B"].parameters["a"].value, 6)
        4.0
    """
    shared = [shared] if isinstance(shared, str) else list(dict.fromkeys(shared))
    data = validate_measurements(x, y, sigma, x_range)
    complete = data if x_range is None else validate_measurements(x, y, sigma)
    codes, labels, label_names = _encode_labels(groups, data.input_length)
    parts = dict(zip(labels, _split_measurements(data, complete, codes, len(labels))))
    task = _create_group_model if shared else _fit_group
    tasks = (joblib.delayed(_try_group)(task, part, model, options) for part in parts.values())
    results = dict(zip(labels, joblib.Parallel()(tasks)))
    failures = {label: result for label, result in results.items() if isinstance(result, str)}
    if len(failures) == len(results):
        label, message = next(iter(failures.items()))
        is_common = len({*failures.values()}) == 1
        raise ValueError(message if is_common else f"In the group {format_label(label)}: {message}")
    fits = {label: result for label, result in results.items() if label not in failures}
    if shared:
        shared = _validate_shared(shared, {k: v[0] for k, v in fits.items()}, model is None)
        models, noise_options = zip(*fits.values())
        indices = tuple(map(models[0].problem.curve.names.index, shared))
        fits = dict(zip(fits, fit_jointly(models, noise_options, indices)))
    return GroupFits(fits, failures, label_names, tuple(shared), int(np.sum(codes < 0)))


def _encode_labels(groups: Any, row_count: int) -> tuple[Any, list[Hashable], tuple[str, ...]]:
    """Return each row's group number, or -1 without a label, then the labels and their names."""
    if has_named_columns(groups):
        columns = {str(name): column for name, column in groups.items()}
    else:
        columns = {str(getattr(groups, "name", None) or "group"): groups}
    if not columns or not all(pd.api.types.is_list_like(each) for each in columns.values()):
        raise create_argument_error("groups", "to have a label for each row", groups)
    frame = pd.DataFrame({name: pd.Series(each).array for name, each in columns.items()})
    if len(frame) != row_count:
        raise ValueError(
            f"Expected `groups` to have {row_count} labels, one a row. Received: {len(frame)}"
        )
    grouped = frame.groupby(list(columns), sort=False, observed=True)
    codes = grouped.ngroup().fillna(-1).to_numpy(int)
    validate_size("the number of groups", codes.max() + 1, MAX_GROUP_COUNT)
    numbers, first_rows = np.unique(codes, return_index=True)
    rows = frame.iloc[first_rows[numbers >= 0]].itertuples(index=False, name=None)
    return codes, [row if len(row) > 1 else row[0] for row in rows], tuple(columns)


def _split_measurements(
    data: Measurements, complete: Measurements, codes: Any, group_count: int
) -> list[Measurements]:
    """Return the rows of `data` for each group. `complete` has those outside `x_range` too."""
    rows = np.arange(len(codes)) if data.rows is None else data.rows
    dropped_codes = codes[:0] if complete.rows is None else np.delete(codes, complete.rows)
    dropped_counts = np.bincount(dropped_codes + 1, minlength=group_count + 1)[1:].tolist()
    ends = np.cumsum(np.bincount(codes[rows] + 1, minlength=group_count + 1))
    members = np.split(np.argsort(codes[rows], kind="stable"), ends)[1:-1]
    return [
        replace(
            data,
            x=data.x[own],
            y=data.y[own],
            sigma=None if data.sigma is None else data.sigma[own],
            rows=rows[own],
            dropped=dropped,
        )
        for own, dropped in zip(members, dropped_counts)
    ]


def _try_group(task: Callable[..., Any], data: Measurements, *arguments: Any) -> Any:
    """Return the result of `task` for one group, or the message of its `ValueError`."""
    try:
        if len(data.x) < 2 or data.x[0] == data.x[-1]:
            received = min(len(data.x), 1)
            raise ValueError(f"Expected at least 2 distinct x with a y. Received: {received}")
        with single_threaded_blas:
            return task(data, *arguments)
    except ValueError as error:
        return str(error)


def _fit_group(data: Measurements, model: Any, options: Mapping[str, Any]) -> Fit:
    return fit(data, None, model=model, **options)


def _create_group_model(
    data: Measurements, model: Any, options: Mapping[str, Any]
) -> tuple[CurveModel, NoiseOptions]:
    """Return a group's model for a joint fit: the user's, or the terms that `fit` selects."""
    constraints = validate_constraints(*map(options.get, CONSTRAINT_OPTIONS))
    noise_arguments = (options.get(name, default) for name, default in NOISE_OPTIONS.items())
    noise_options = validate_noise_options(data, *noise_arguments, True)  # type: ignore[call-arg]
    if model is None:
        return create_term_model(fit(data, None, **options), constraints), noise_options
    for name, value in options.items():
        if value is not None and name not in CONSTRAINT_OPTIONS | NOISE_OPTIONS:
            raise create_argument_error(
                name, "only for the built-in terms, not with `model`", value
            )
    return create_user_model(data, model, constraints), noise_options


def _validate_shared(
    shared: list[str], models: Mapping[Hashable, CurveModel], is_built_in: bool
) -> list[str]:
    """Return the full names of the `shared` parameters, which must be free in every model."""
    (first_label, first), *others = models.items()
    names = first.problem.curve.names
    for label, model in others:
        if model.problem.curve.names != names:
            raise ValueError(
                "Expected the same terms in every group for `shared`; options such as "
                f"`exponentials=1, sinusoids=0` set them. Received: {', '.join(names)} in "
                f"{format_label(first_label)}, and {', '.join(model.problem.curve.names)} in "
                f"{format_label(label)}"
            )
    if is_built_in:
        shared = list(expand_names("shared", dict.fromkeys(shared), names))
    validate_parameter_names("shared", shared, names)
    for name in shared:
        if any(names.index(name) not in model.problem.free for model in models.values()):
            raise create_argument_error("shared", "to name parameters that are not fixed", name)
    return shared
