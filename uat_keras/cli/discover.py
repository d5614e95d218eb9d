"""Find a short formula for one column of a table in its other columns."""

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from ..text import escape_control_characters
from . import outputs
from .terminal import show_progress

if TYPE_CHECKING:
    import pandas as pd

    from ..arrays import Array
    from ..results.law import Law

Columns = dict[str, "Array"]


def add_arguments(parser: ArgumentParser) -> None:
    from ..optimization.likelihoods import VARIANCE_POWERS

    add = outputs.add_reader_arguments(parser, "reading")
    add("--y", metavar="COLUMN", required=True, help="name, or number from 1, of what to explain")
    help_text = "the inputs (default: all other columns of numbers)"
    add("--x", metavar="COLUMN", nargs="+", action="extend", help=help_text)

    add("--sigma", metavar="COLUMN", help="the column with the standard deviation of each y")

    add = parser.add_argument_group("the noise").add_argument
    add("--likelihood", choices=["auto", *VARIANCE_POWERS], default="auto", help="(default: auto)")
    add("--keep-outliers", dest="outliers", action="store_false", help="fit every row")

    title = "the search, which Ctrl-C ends with the best so far"
    add = parser.add_argument_group(title).add_argument
    add("--effort", type=float, default=1.0, help="scales the budget of about 20 s (default: 1)")
    add("--seed", type=int, default=0, help="the same seed gives the same law (default: 0)")

    add = parser.add_argument_group("output").add_argument
    add("--plot", metavar="FILE", help="the errors and the network, as .png, .svg, .pdf or .jpg")
    add("--model", metavar="FILE", help="the law as a .keras model")
    add("--predict", metavar="FILE", help="print the law, as CSV, on the rows of FILE")
    add("--predictions", metavar="FILE", help="write that CSV to FILE instead")
    add("--json", action="store_true", help="print the result as JSON")


def run_command(args: Namespace) -> None:
    paths = outputs.validate_output_paths(args)
    with (
        outputs.open_temporary_paths(paths) as temporary_paths,
        show_progress("Reading", log=False) as report,
    ):
        from ..discovery.discover import discover

        X, y, sigma, notes = _read_inputs(args)
        if args.predict not in (None, "-") and not os.path.exists(args.predict):
            # Fail before the search, although the columns to read depend on its result.
            raise ValueError(f"cannot read {args.predict}: there is no such file")
        options = outputs.get_options(args, "effort", "seed", "likelihood", "outliers")
        law = discover(X, y, sigma=sigma, **options, progress=report, interruptible=True)

        predictions, new_notes = _predict_rows(law, args) if args.predict else (None, [])
        notes += new_notes
        csv = None if predictions is None else outputs.format_csv(predictions, {})
        text = (
            _format_json(law, notes, predictions)
            if args.json
            else _format_text(law, notes, args.file)
        )
        for option, path in temporary_paths.items():
            report(f"Writing {escape_control_characters(paths[option])}", 1)
            _write_output(option, path, law, csv)
    outputs.print_result(args, text, csv)


def _read_inputs(args: Namespace) -> tuple[pd.DataFrame, pd.Series, Array | None, list[str]]:
    """Return the inputs, y, sigma, and the reader's notes."""
    import pandas as pd

    from ..tables import read_columns

    requested = [args.y, *filter(None, [args.sigma]), *(args.x or ())]
    layout = outputs.get_options(args, "sheet", "table", "decimal")
    table = read_columns(outputs.resolve_source(args.file), requested, others=not args.x, **layout)
    target, *names = table.values
    sigma = table.values[names.pop(0)] if args.sigma else None
    if not names:
        raise ValueError(f"the table has no column of numbers beside {target}")
    frame = pd.DataFrame(table.values)
    return frame[names], frame[target], sigma, list(table.notes)


def _predict_rows(law: Law, args: Namespace) -> tuple[Columns, list[str]]:
    """Return the law's inputs and values on the rows of --predict, and the reader's notes."""
    from ..tables import read_columns

    needed = law.inputs or law.names[:1]  # a constant needs a column only to count the rows
    new = read_columns(outputs.resolve_source(args.predict), needed, decimal=args.decimal)
    values = law.predict(dict(zip(needed, new.values.values())))
    return new.values | {law.target: values}, [f"{args.predict}: {note}" for note in new.notes]


def _write_output(option: str, path: Path, law: Law, csv: str | None) -> None:
    if option == "plot":
        from ..drawing.laws import create_law_figure

        figure = create_law_figure()
        law.plot(figure.add_subplot())
        figure.savefig(path, dpi=outputs.DPI)
    elif option == "model":
        outputs.save_model(law, path)
    elif csv is not None:
        outputs.save_csv(csv, path)


def _format_text(law: Law, notes: list[str], file: str) -> str:
    source = outputs.get_source_title(file)
    lines = [f"{source}: y = {law.target}; x = {', '.join(law.names)}", *notes]
    return "\n".join(map(escape_control_characters, [*lines, *law.summary().split("\n")]))


def _format_json(law: Law, notes: list[str], predictions: Columns | None) -> str:
    result = law.to_dict() | {"notes": notes}
    if predictions:
        result["predictions"] = {name: values.tolist() for name, values in predictions.items()}
    return outputs.format_json(result)
