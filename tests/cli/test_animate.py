import re
import subprocess
import sys

import pytest


def test_defaults_converge_only_at_lr_5_and_log_only_progress(tmp_path):
    arguments = [sys.executable, "-m", "uat_keras", "animate", "--out", tmp_path]
    process = subprocess.run(arguments, capture_output=True, text=True, check=True)
    high_rate_line, low_rate_line = process.stdout.splitlines()
    assert float(re.search(r"sin\((\S+) x", high_rate_line)[1]) == pytest.approx(20, abs=0.3)
    assert float(re.search(r"MSE (\S+),", low_rate_line)[1]) == pytest.approx(8, abs=0.3)
    assert all(line.startswith(("Training", "Drawing")) for line in process.stderr.splitlines())
    sizes = {path.name: path.stat().st_size for path in tmp_path.iterdir()}
    assert sizes.keys() == {"lr_5.gif", "lr_0.75.gif"} and max(sizes.values()) < 3e6


def test_seeded_run_is_independent_of_earlier_runs_and_divergence_is_reported(run_cli, tmp_path):
    options = "--epochs", 4, "--noise", 0.2, "--target", 1, 2, -0.5, 3, "--seed", 1
    status, out, _ = run_cli("animate", "--out", tmp_path / "a", "--lr", 1e30, 0.1, *options)
    assert status == 0 and ["diverged" in line for line in out.splitlines()] == [True, False]
    assert (tmp_path / "a" / "lr_1e+30.gif").exists()
    run_cli("animate", "--out", tmp_path / "b", "--lr", 0.1, *options)
    assert len({(tmp_path / name / "lr_0.1.gif").read_bytes() for name in "ab"}) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--lr", "0"], "to be positive"),
        (["--lr", "nan"], "to be a finite"),
        (["--epochs", "-3"], "`epochs` to be an integer"),
        (["--epochs", "2000000"], "at most 1,000,000"),
        (["--epochs", "ten"], "invalid int"),
        (["--noise", "-1"], "`noise` to be non-negative"),
        (["--target", "1", "inf", "0", "0"], "`target[1]` to be a finite"),
        (["--out", f"{__file__}/gifs"], "cannot create the directory"),
    ],
)
def test_invalid_argument_prints_one_line_and_writes_no_file(arguments, message, run_cli, tmp_path):
    status, out, err = run_cli("animate", "--out", tmp_path / "out", *arguments)
    assert status != 0 and not out and message in err and err.count("\n") == 1
    assert not list(tmp_path.iterdir())


def test_interrupt_leaves_no_file(run_cli, tmp_path, monkeypatch):
    def raise_interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr("PIL.Image.Image.quantize", raise_interrupt)
    status, _, err = run_cli("animate", "--out", tmp_path, "--epochs", 2)
    assert status == 130 and err.endswith("interrupted\n") and not list(tmp_path.iterdir())
