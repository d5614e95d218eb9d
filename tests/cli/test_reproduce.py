import re

import pytest

from uat_keras.articles import convergence, report
from uat_keras.articles.claims import HOLDS, Claim, Section


@pytest.mark.examples
def test_all_claims_are_confirmed_and_all_figures_are_written(run_cli, tmp_path, monkeypatch):
    def measure_runs(*settings, original=convergence._measure_runs):
        # Only the claim about the article's own settings has a margin that requires all runs.
        return original(*settings, convergence.RUN_COUNT if settings == (5, 250) else 16)

    monkeypatch.setattr(convergence, "_measure_runs", measure_runs)
    status, out, _ = run_cli("reproduce", "--out", tmp_path)
    page = (tmp_path / "reproduction.md").read_text(encoding="utf-8")
    assert status == 0 and "DRIFTED" not in out
    for value in ("8.425e-04", "7.614872e-05", "-1.5, 1, 1, 1, -1.5"):
        assert value in out and value in page
    assert page.count("discover gives") == 3 and r"discover gives sin(x\*\*2);" in page
    linked_paths = {tmp_path / path for path in re.findall(r"\]\((figures/.*)\)", page)}
    assert linked_paths == set((tmp_path / "figures").iterdir()) and len(linked_paths) == 15


def test_unconfirmed_claim_is_marked_and_exits_with_status_1(run_cli, tmp_path, monkeypatch):
    def check_example():
        return Section("A title", "", None, [Claim("One is two", "2", "1", HOLDS, False)])

    monkeypatch.setattr(report, "EXPERIMENTS", {"A heading": (check_example,)})
    status, out, err = run_cli("reproduce", "--out", tmp_path)
    assert status == 1 and "DRIFTED" in out and "drifted: One is two" in err
