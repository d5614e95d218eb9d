"""Draw every figure of the two articles and check their claims."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from .terminal import show_progress

LOG_WIDTH = 160  # table width in characters when the output is not a terminal


def add_arguments(parser: ArgumentParser) -> None:
    help_text = "directory for reproduction.md and its figures (default: report)"
    parser.add_argument("--out", default="report", metavar="DIR", help=help_text)


def run_command(args: Namespace) -> None:
    with show_progress("Loading TensorFlow") as report:
        from ..articles.report import REPORT_NAME, write_report

        claims = write_report(args.out, report)

    from rich.console import Console
    from rich.table import Table

    width = None if sys.stdout.isatty() else LOG_WIDTH
    console = Console(markup=False, emoji=False, highlight=False, width=width)
    for heading, rows in claims.items():
        table = Table("Claim", "The article", "Ours", "Verdict", title=heading, show_lines=True)
        for claim in rows:
            table.add_row(claim.statement, claim.published, claim.measured, claim.verdict)
        console.print(table)
    print(f"Wrote {Path(args.out, REPORT_NAME)}")
    drifted = [
        claim.statement for rows in claims.values() for claim in rows if not claim.is_confirmed
    ]
    if drifted:
        raise ValueError(f"results have drifted: {'; '.join(drifted)}")
