"""The input and output files of the commands that read a table."""

import json
import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from ..files import write_atomically
from .terminal import escape_csv_cell

DPI = 150  # of a saved plot: sharp on a page, and still a small file
# The options that name an output file, with the suffixes that each accepts.
SUFFIXES = {
    "plot": (".png", ".svg", ".pdf", ".jpg", ".jpeg"),
    "gif": (".gif",),
    "model": (".keras",),
    "predictions": (),
    "parameters": (),
}


def add_reader_arguments(parser: ArgumentParser, title: str) -> Callable[..., Any]:
    """Add the file and its layout flags, and return the `add_argument` of their group."""
    help_text = "a text table or a workbook; - reads standard input"
    parser.add_argument("file", metavar="FILE", help=help_text)
    add = parser.add_argument_group(title).add_argument
    add("--sheet", metavar="NAME", help="a workbook's sheet")
    add("--table", type=int, metavar="N", help="which of several tables, one below the other")
    add("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark: . or ,")
    return add


def get_options(args: Namespace, *flags: str) -> dict[str, Any]:
    """Return the values of `flags`, as keyword arguments for the library."""
    return {flag: getattr(args, flag) for flag in flags}


def resolve_source(name: str) -> Any:
    """Return the path `name`, or standard input for "-"."""
    return sys.stdin.buffer if name == "-" else name


def get_source_title(name: str) -> str:
    return "standard input" if name == "-" else name


def validate_output_paths(args: Namespace) -> dict[str, str]:
    """Return the output paths by option. Raise if one is an input or another output."""
    if args.predictions and not args.predict:
        raise ValueError("--predictions needs --predict, which names the new x")
    if args.file == args.predict == "-":
        raise ValueError("standard input cannot hold both the data and the new x")
    inputs = [name for name in (args.file, args.predict) if name]
    paths = {name: path for name in SUFFIXES if (path := getattr(args, name, None)) is not None}
    for option, path in paths.items():
        if any(_is_same_file(path, name) for name in inputs):
            raise ValueError(f"--{option} {path} would replace an input")
        if any(_is_same_file(path, other) for name, other in paths.items() if name != option):
            raise ValueError(f"--{option} {path} would replace another output")
        if SUFFIXES[option] and not path.lower().endswith(SUFFIXES[option]):
            raise ValueError(f"--{option} {path} must end in {' or '.join(SUFFIXES[option])}")
    return paths


def _is_same_file(path: str, other: str) -> bool:
    """Return whether two paths name one file, which need not exist yet. `other` may be "-"."""
    try:
        return os.path.samestat(os.stat(path), os.fstat(0) if other == "-" else os.stat(other))
    except OSError:
        return os.path.realpath(path) == os.path.realpath(other)


@contextmanager
def open_temporary_paths(paths: Mapping[str, str]) -> Iterator[dict[str, Path]]:
    """Yield a temporary path for each option. They replace `paths` if the block succeeds."""
    with ExitStack() as stack:
        yield {
            option: stack.enter_context(write_atomically(path)) for option, path in paths.items()
        }


def save_csv(text: str, path: Path) -> None:
    path.write_text(text, encoding="utf-8", newline="")


def save_model(result: Any, path: Path) -> None:
    result.to_keras().save(path.with_suffix(".keras"))  # Keras requires a lower-case suffix
    path.with_suffix(".keras").rename(path)


def format_csv(columns: Mapping[str, Any], names: Mapping[str, str]) -> str:
    """Return `columns` as CSV, each headed by its entry in `names` or else by its key."""
    import pandas as pd

    return format_frame(pd.DataFrame(columns).rename(columns=names))


def format_frame(frame: Any) -> str:
    """Return a DataFrame as CSV, in which no text acts as a spreadsheet formula."""
    escaped = frame.set_axis(range(frame.shape[1]), axis=1)
    for index in escaped.select_dtypes(["object", "str"]):
        escaped[index] = escaped[index].map(escape_csv_cell, na_action="ignore")
    header = list(map(escape_csv_cell, frame.columns))
    return escaped.to_csv(index=False, header=header, lineterminator="\n")


def format_json(result: dict[str, Any]) -> str:
    """Return `result` as strict JSON, with null for NaN and infinity."""
    return json.dumps(json.loads(json.dumps(result), parse_constant=lambda _: None), indent=2)


def print_result(args: Namespace, text: str, csv: str | None) -> None:
    """Print the result. If predictions are printed, they alone go to standard output."""
    if csv is not None and not args.json and not args.predictions:
        print(text, file=sys.stderr)
        sys.stdout.write(csv)
    else:
        print(text)
