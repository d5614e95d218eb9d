"""The `uat-keras` command. Each subcommand imports the library only once it runs."""

import argparse
import io
import os
import re
import signal
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NoReturn

from .. import __version__
from ..text import escape_control_characters
from . import animate, discover, fit, reproduce
from .terminal import suppress_native_logs

COMMANDS = {"animate": animate, "fit": fit, "discover": discover, "reproduce": reproduce}
EXIT_FAILURE = 1  # the exit status after bad input, or a file that cannot be read or written
EXIT_USAGE = 2  # after an invalid flag, as in argparse
EXIT_SIGNAL_BASE = 128  # plus the signal's number, as shells report it

# argparse takes -1e-3 for a flag, but not with a space in front, which `float` ignores.
NEGATIVE_SCIENTIFIC = re.compile(r"-[\d.]+[eE][-+]?\d+")


class _Parser(argparse.ArgumentParser):
    """Reports an invalid flag in one line, without the usage."""

    def error(self, message: str) -> NoReturn:
        self.exit(
            EXIT_USAGE,
            f"uat-keras: error: {escape_control_characters(message)} (see {self.prog} --help)\n",
        )


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit status."""
    args = _parse_arguments(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal may lack ± or a name's letters
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with _handle_sigterm(), suppress_native_logs(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            args.run_command(args)
    except BrokenPipeError:  # the reader closed the pipe, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return EXIT_FAILURE
    except (ValueError, OSError) as error:
        # The library's own errors have no `strerror`, so this is a write that failed midway.
        cause = getattr(error, "strerror", None)
        message = f"cannot write the output: {cause}" if cause else str(error)
        print(f"uat-keras: error: {escape_control_characters(message)}", file=sys.stderr)
        return EXIT_FAILURE
    except KeyboardInterrupt:
        print("uat-keras: interrupted", file=sys.stderr)
        return EXIT_SIGNAL_BASE + signal.SIGINT
    return 0


def _parse_arguments(arguments: Sequence[str]) -> argparse.Namespace:
    """Return the flags, with the selected command's function as `run_command`."""
    description = "The universal approximation theorem: run, watch and use it."
    parser = _Parser(prog="uat-keras", description=description)
    parser.add_argument("--version", action="version", version=f"uat-keras {__version__}")
    subparsers = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    for name, command in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=command.__doc__, description=command.__doc__)
        if name in arguments[:1]:  # only the chosen one's, since listing flags may import NumPy
            command.add_arguments(subparser)
        subparser.set_defaults(run_command=command.run_command)
    return parser.parse_args(
        [f" {word}" if NEGATIVE_SCIENTIFIC.fullmatch(word) else word for word in arguments]
    )


@contextmanager
def _handle_sigterm() -> Iterator[None]:
    """Turn SIGTERM into an exception, so that temporary files are removed on exit."""
    previous_handler = signal.signal(
        signal.SIGTERM, lambda number, _: sys.exit(EXIT_SIGNAL_BASE + number)
    )
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
