"""The notebooks and the examples in the README and the docs run unmodified."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))


def extract_code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.examples
@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.name)
def test_notebook_runs_and_plots_without_stderr_or_output_files(path, tmp_path):
    import nbclient
    import nbformat

    saved = nbformat.read(path, 4)
    executed = nbformat.read(path, 4)
    env = {k: value for k, value in os.environ.items() if not k.startswith(("TF_", "MPL"))}
    nbclient.NotebookClient(executed, resources={"metadata": {"path": tmp_path}}).execute(env=env)
    for notebook in (saved, executed):
        outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
        assert any("image/png" in output.get("data", {}) for output in outputs)
        assert not [output for output in outputs if output.get("name") == "stderr"]
    assert not list(tmp_path.iterdir())


@pytest.mark.examples
@pytest.mark.parametrize(
    "page", [p for p in PAGES if extract_code_blocks(p, "python")], ids=lambda p: p.name
)
def test_documented_code_runs_and_prints_the_documented_output(
    page, tmp_path, monkeypatch, run_python
):
    """A page's `python` blocks form one program, whose stdout must contain its `text` blocks."""
    monkeypatch.chdir(tmp_path)
    timestamps = np.datetime64("2024-01-01T00") + np.arange(500)
    level = np.sin(np.arange(500) / 2) + np.random.default_rng(0).normal(0, 0.1, 500)
    Path("data.csv").write_text(
        "when,level\n" + "".join(f"{time}:00,{value}\n" for time, value in zip(timestamps, level))
    )
    Path("new.csv").write_text("2024-03-01\n2024-03-02\n")
    stdout = run_python("\n".join(extract_code_blocks(page, "python")))
    for block in extract_code_blocks(page, "text"):
        assert block in stdout
    for line in "".join(extract_code_blocks(page, "sh")).splitlines():
        if line.startswith(("uat-keras fit", "uat-keras animate")):
            arguments = shlex.split(line, comments=True)[1:]
            subprocess.run([sys.executable, "-m", "uat_keras", *arguments], check=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    links = re.findall(r"(?:\]\(|src=\")(?!http)([^)\"#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
