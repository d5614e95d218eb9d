"""Text and progress on the terminal."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, redirect_stderr

from ..text import escape_control_characters

ProgressReporter = Callable[[str, float], None]  # takes the current task and the fraction done
STDERR = 2  # the descriptor, to which native code writes directly
SPREADSHEET_FORMULA_PREFIXES = "=", "+", "-", "@"  # a spreadsheet evaluates such a cell


def escape_csv_cell(text: str) -> str:
    """Return `text` as a cell that neither a terminal nor a spreadsheet interprets."""
    quote = "'" if text.lstrip().startswith(SPREADSHEET_FORMULA_PREFIXES) else ""
    return quote + escape_control_characters(text)


@contextmanager
def suppress_native_logs() -> Iterator[None]:
    """Discard what native code writes to standard error: some ignores TensorFlow's log level."""
    os.environ["KERAS_BACKEND"] = "tensorflow"
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
    if os.environ["TF_CPP_MIN_LOG_LEVEL"] != "3" or sys.stderr is not sys.__stderr__:
        yield
        return
    real = os.fdopen(os.dup(STDERR), "w", buffering=1, errors="backslashreplace")
    with real, open(os.devnull, "wb") as null:
        os.dup2(null.fileno(), STDERR)
        try:
            with redirect_stderr(real):
                yield
        finally:
            os.dup2(real.fileno(), STDERR)


def show_progress(first_task: str, *, log: bool = True) -> AbstractContextManager[ProgressReporter]:
    """Return a context with a `ProgressReporter` that draws a bar on a terminal's standard error.

    Elsewhere it writes a line for each new task, if `log` is set.
    """
    if sys.stderr.isatty():
        return _show_progress_bar(first_task)
    return nullcontext(_LogReporter() if log else lambda task, fraction: None)


class _LogReporter:
    """A `ProgressReporter` that writes each task once."""

    def __init__(self) -> None:
        self.seen: set[str] = set()

    def __call__(self, task: str, fraction: float) -> None:
        if task not in self.seen:
            self.seen.add(task)
            print(f"{task}...", file=sys.stderr)


@contextmanager
def _show_progress_bar(first_task: str) -> Iterator[ProgressReporter]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    label = TextColumn("{task.description}", markup=False)
    columns = SpinnerColumn(), BarColumn(), TimeElapsedColumn(), label
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        row = bar.add_task(first_task, total=1)
        yield lambda task, fraction: bar.update(row, description=task, completed=fraction)
