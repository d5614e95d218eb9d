"""Runs every experiment, and writes the figures and the Markdown report."""

from collections.abc import Callable
from contextlib import ExitStack

from ..files import PathLike, create_directory, write_atomically
from . import bernstein, convergence, landscape, stacking
from .claims import Claim, Section

EXPERIMENTS: dict[str, tuple[Callable[[], Section], ...]] = {
    "Bernstein": bernstein.EXPERIMENTS,
    "Adam": (*landscape.EXPERIMENTS, *convergence.EXPERIMENTS),
    "Beyond the articles": stacking.EXPERIMENTS,
}
REPORT_NAME = "reproduction.md"
PREFACE = """# Reproduction

The figures and claims of two articles, computed with this package:

- Al Bernstein, "Universal Approximation Theorem", 2021, metricmath.com
- George (Alex) Adam, ["Universal Approximation Theorem - Part 3"](https://alexadam.ca/ml/2018/04/30/universal-approximation-theorem-part-3/), 2018

`uat-keras reproduce --out DIR` writes this page. It exits with status 1, and marks the row DRIFTED,
if a result no longer supports its verdict. Training is seeded, but it amplifies rounding, so shares
of runs differ a little between processors.
"""  # noqa: E501


def write_report(
    output_directory: PathLike, progress: Callable[[str, float], None] = lambda task, fraction: None
) -> dict[str, list[Claim]]:
    """Write `reproduction.md` and `figures/`, and return the claims by heading.

    The figure of the experiment `check_<name>` is `<name>.png`.
    """
    directory = create_directory(output_directory)
    claims: dict[str, list[Claim]] = {heading: [] for heading in EXPERIMENTS}
    total_count, completed_count, page = sum(map(len, EXPERIMENTS.values())), 0, [PREFACE]
    with ExitStack() as stack:
        report_path = stack.enter_context(write_atomically(directory / REPORT_NAME))
        for heading, experiments in EXPERIMENTS.items():
            subsections = []
            for experiment in experiments:
                name = experiment.__name__.removeprefix("check_")
                progress(f"{heading}: {name.replace('_', ' ')}", completed_count / total_count)
                section, completed_count = experiment(), completed_count + 1
                claims[heading] += section.claims
                if section.figure:
                    path = create_directory(directory / "figures") / f"{name}.png"
                    section.figure.savefig(stack.enter_context(write_atomically(path)))
                    image = f"![{section.title}](figures/{name}.png)"
                    subsections.append(f"### {section.title}\n\n{section.text}\n\n{image}\n")
            page += [f"## {heading}\n", _format_table(claims[heading]), *subsections]
        report_path.write_text("\n".join(page), encoding="utf-8")
    return claims


def _format_table(claims: list[Claim]) -> str:
    rows = [("Claim", "The article", "Ours", "Verdict"), ("---",) * 4]
    rows += [(c.statement, c.published, c.measured, c.verdict) for c in claims]
    escapes = str.maketrans({character: "\\" + character for character in "|*<_"})
    return "".join(f"| {' | '.join(cell.translate(escapes) for cell in row)} |\n" for row in rows)
