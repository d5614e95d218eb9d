"""Find the waves, decays, peaks and trend in a table of measurements."""

import functools
import os
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..text import escape_control_characters
from . import model_options, outputs
from .terminal import show_progress

if TYPE_CHECKING:
    from ..arrays import Array
    from ..results.fit import Fit
    from ..tables import Table

Curve = dict[str, "Array"]  # x and y, and perhaps low, high and the labels
LAYOUT_OPTIONS = "sheet", "table", "dates", "decimal"
LARGE_FILE_BYTES = 10_000_000  # a larger file reports its progress to a log too
PLOT_SIZE = 9, 5  # inches
MAX_NEXT_DAY_DISTANCE = 0.5  # in days past the data's end, for a time of day to mean the next day


def add_arguments(parser: ArgumentParser) -> None:
    add = outputs.add_reader_arguments(parser, "reading (by default, the obvious choice)")
    add("--x", metavar="COLUMN", help="name, or number from 1, of the x column")
    add_list = functools.partial(add, metavar="COLUMN", default=[])
    add_list("--y", action="append", help="the y column; repeat the flag to fit several")
    add_list("--sigma", action="append", help="the sigma column, or one for each --y")
    add_list("--group", nargs="+", action="extend", help="fit each label in these columns apart")
    add("--dates", choices=("dmy", "mdy", "ymd"), help="the order in dates like 01/02/24")
    model_options.add_arguments(parser)

    add = parser.add_argument_group("output").add_argument
    add("--plot", metavar="FILE", help="data, curve and residuals, as .png, .svg, .pdf or .jpg")
    add("--gif", metavar="FILE", help="an animation: the trend, then each sinusoid")
    add("--model", metavar="FILE", help="the fit as a .keras model")
    add("--predict", metavar="FILE", help="print the curve, as CSV, at the x that FILE lists")
    add("--predictions", metavar="FILE", help="write that CSV to FILE instead")
    help_text = "add the band that holds this fraction of new measurements (default: 0.95)"
    add("--band", type=float, nargs="?", const=0.95, metavar="LEVEL", help=help_text)
    add("--parameters", metavar="FILE", help="for groups, the table of parameters as CSV")
    add("--json", action="store_true", help="print the result as JSON")


def run_command(args: Namespace) -> None:
    paths = outputs.validate_output_paths(args)
    if args.band is not None and not args.predict:
        raise ValueError("--band needs --predict, which names the new x")
    has_groups = bool(args.group) or len(args.y) > 1
    _validate_group_flags(args, has_groups)
    is_large = os.path.isfile(args.file) and os.path.getsize(args.file) > LARGE_FILE_BYTES
    with (
        outputs.open_temporary_paths(paths) as temporary_paths,
        show_progress("Starting", log=is_large) as report,
    ):
        from ..fitting.fit import fit
        from ..fitting.groups import fit_groups

        report("Reading", 0.1)
        table, labels = _read_measurements(args, has_groups)
        new_x = _read_new_x(args, table)
        report(f"Fitting {len(table.x):,} rows", 0.3)
        options = model_options.get_options(args)
        options["sigma"] = table.sigma
        options["model"] = model_options.name_input(args.model_formula, table.names["x"])
        result: Any
        if has_groups:
            result = fit_groups(table.x, table.y, labels, shared=args.shared, **options)
        else:
            result = fit(table.x, table.y, **options)
        curve = None if new_x is None else _predict_curves(result, labels, new_x, args.band)
        csv = None if curve is None else outputs.format_csv(curve, _get_headers(table, labels))
        report("Computing the errors", 0.7)
        text = (
            _format_json(result, table, curve)
            if args.json
            else _format_text(result, table, args.file)
        )
        for option, path in temporary_paths.items():
            report(f"Writing {escape_control_characters(paths[option])}", 0.9)
            _write_output(option, path, result, table, csv)
    outputs.print_result(args, text, csv)


def _validate_group_flags(args: Namespace, has_groups: bool) -> None:
    for flag in ("gif", "model") if has_groups else ("shared", "parameters"):
        if getattr(args, flag):
            rule = "is for one curve, so it excludes" if has_groups else "needs"
            raise ValueError(f"--{flag} {rule} --group or several --y")
    if len(args.sigma) > 1 and not has_groups:
        raise ValueError("several --sigma need as many --y")


def _read_measurements(args: Namespace, has_groups: bool) -> tuple[Table, dict[str, Array]]:
    """Return the table, and the columns of its rows' labels."""
    from ..tables import read_groups, read_table

    source, layout = outputs.resolve_source(args.file), outputs.get_options(args, *LAYOUT_OPTIONS)
    if has_groups:
        return read_groups(source, args.group, args.x, args.y, args.sigma, **layout)
    y, sigma = (next(iter(columns), None) for columns in (args.y, args.sigma))
    return read_table(source, x=args.x, y=y, sigma=sigma, **layout), {}


def _read_new_x(args: Namespace, table: Table) -> Array | None:
    from ..tables import read_positions

    if not args.predict:
        return None
    source = outputs.resolve_source(args.predict)
    return read_positions(source, table.names["x"], args.dates, args.decimal)


def _get_headers(table: Table, labels: dict[str, Array]) -> dict[str, str]:
    """Return the CSV header of each role of a `Curve` that has a name in the file."""
    return table.names | {f"group {k}": name for k, name in enumerate(labels, 1)}


def _write_output(option: str, path: Path, result: Any, table: Table, csv: str | None) -> None:
    labels = (
        escape_control_characters(table.names["x"]),
        escape_control_characters(table.names["y"]),
    )
    if option == "plot":
        from ..drawing.style import create_figure
        from ..results.group_fits import GroupFits

        figure = create_figure(*PLOT_SIZE, layout="constrained")
        if isinstance(result, GroupFits):
            result.plot(labels=labels, figure=figure)
        else:
            result.plot(figure.add_subplot(), labels=labels)
        figure.savefig(path, dpi=outputs.DPI)
    elif option == "gif":
        result.save_gif(path, labels=labels)
    elif option == "model":
        outputs.save_model(result, path)
    elif option == "parameters":
        frame = result.to_frame().reset_index(allow_duplicates=True)
        outputs.save_csv(outputs.format_frame(frame), path)
    elif csv is not None:
        outputs.save_csv(csv, path)


def _predict_curves(result: Any, labels: dict[str, Array], x: Array, level: float | None) -> Curve:
    """Return the curve of a fit, or those of all the groups one below the other."""
    import numpy as np

    if not labels:
        return _predict_curve(result, x, level)
    curves = [_predict_curve(fit, x, level) for fit in result.values()]
    columns = np.array(list(result), object).reshape(len(result), -1).repeat(len(x), axis=0).T
    stacked = {role: np.concatenate([curve[role] for curve in curves]) for role in curves[0]}
    return {f"group {k}": column for k, column in enumerate(columns, 1)} | stacked


def _predict_curve(result: Fit, x: Array, level: float | None) -> Curve:
    if x.dtype.kind == "f" and result.epoch is not None:
        raise ValueError("the data has dates, so the file for --predict must hold dates too")
    if x.dtype.kind == "m" and result.data.in_days:
        x = _align_times_of_day(x, *result.interval)
    band = {} if level is None else dict(zip(("low", "high"), result.band(x, level)))
    return {"x": x, "y": result.predict(x), **band}


def _align_times_of_day(times: Array, start: float, end: float) -> Array:
    """Return times of day, moved to the next day if they precede data that passes midnight.

    `start` and `end` are those of the data, in days since its first midnight.
    """
    import numpy as np

    day = np.timedelta64(1, "D")
    first = times[0] / day
    is_next_day = first < start < 1 < end and first + 1 < end + MAX_NEXT_DAY_DISTANCE
    return times + day if is_next_day else times


def _format_text(result: Any, table: Table, file: str) -> str:
    columns = ", ".join(f"{role} = {name}" for role, name in table.names.items())
    lines = [f"{outputs.get_source_title(file)}: {columns}", *table.notes]
    return "\n".join([*map(escape_control_characters, lines), result.summary()])


def _format_json(result: Any, table: Table, curve: Curve | None) -> str:
    document = result.to_dict() | {"columns": table.names, "notes": table.notes}
    if curve is not None:
        shown = {k: v if v.dtype.kind == "f" else v.astype(str) for k, v in curve.items()}
        document["predictions"] = {role: values.tolist() for role, values in shown.items()}
    return outputs.format_json(document)
