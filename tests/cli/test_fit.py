"""The `uat-keras fit` command."""

import io
import json
import re
import sys

import numpy as np
import pytest
from PIL import Image
from pytest import approx

import uat_keras as uat

X = np.arange(200.0)
Y = 2 * np.sin(2 * np.pi * X / 17) + 0.03 * X + 0.05 * np.random.default_rng(0).normal(size=200)
CSV_TEXT = "$t_$ [bold],<y> \x1b[31m$\n" + "".join(f"{x},{y}\n" for x, y in zip(X, Y)) + "200,NA\n"


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    (tmp_path / "data.csv").write_text(CSV_TEXT)
    (tmp_path / "new.csv").write_text("250\n300.5\n")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_summary_is_short_and_prints_column_names_literally(run_cli):
    status, stdout, stderr = run_cli("fit", "data.csv")
    assert (status, stderr) == (0, "") and len(stdout.splitlines()) < 10
    assert r"x = $t_$ [bold], y = <y> \x1b[31m$" in stdout
    assert "200 points (1 dropped)" in stdout and re.search(r"period (16\.99|17\.00)\d* ± ", stdout)


def test_stdin_with_options_gives_the_same_json_result_as_fit(
    run_cli, monkeypatch, evaluate_formula
):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CSV_TEXT.encode())))
    flags = "--sinusoids 2 --periods 17 --period-range 3 5 --harmonics 2 --degree 2 --no-constant"
    result = json.loads(run_cli("fit", "-", "--json", *flags.split())[1])
    expected = uat.fit(
        X, Y, sinusoids=2, periods=[17], period_range=(3, 5), harmonics=2, degree=2, constant=False
    )
    assert result["periods"] == approx(expected.periods) and result["points"] == 200
    assert (
        result["rss"]
        == approx(expected.rss)
        == np.sum((evaluate_formula(result["formula"], X) - Y) ** 2)
    )


def test_writes_plot_gif_model_and_predictions(run_cli, working_directory, read_gif):
    flags = "--plot a.png --gif a.gif --model a.keras --predict new.csv"
    status, stdout, stderr = run_cli("fit", "data.csv", *flags.split())
    expected = uat.fit(X, Y).predict([250, 300.5])
    assert status == 0 and "period" in stderr
    assert np.loadtxt(io.StringIO(stdout), delimiter=",", skiprows=1)[:, 1] == approx(expected)
    assert uat.load_model("a.keras").predict(np.array([250, 300.5]), verbose=0)[:, 0] == approx(
        expected
    )
    assert Image.open("a.png").width > 1000 and len(read_gif("a.gif")[0]) > 10
    result = json.loads(run_cli("fit", "data.csv", "--predict", "new.csv", "--json")[1])
    assert result["predictions"] == {"x": [250, 300.5], "y": approx(expected)}
    run_cli("fit", "data.csv", "--predict", "new.csv", "--predictions", "out.csv")
    assert (working_directory / "out.csv").read_text() == stdout and len(
        list(working_directory.iterdir())
    ) == 6


def test_write_error_preserves_existing_files(run_cli, working_directory, monkeypatch):
    def raise_disk_full(*_):
        raise OSError(28, "No space left on device")

    (working_directory / "a.png").write_text("old")
    monkeypatch.setattr("pathlib.Path.write_bytes", raise_disk_full)
    status, _, stderr = run_cli("fit", "data.csv", "--plot", "a.png", "--gif", "a.gif")
    assert (status, stderr) == (
        1,
        "uat-keras: error: cannot write the output: No space left on device\n",
    )
    assert (working_directory / "a.png").read_text() == "old" and len(
        list(working_directory.iterdir())
    ) == 3


def test_outputs_other_than_the_model_do_not_import_tensorflow(run_python):
    code = """
import sys
from uat_keras.cli import main
assert "numpy" not in sys.modules
assert main("fit data.csv --plot a.png --gif a.gif --predict new.csv".split()) == 0
assert not {"tensorflow", "keras"} & set(sys.modules)
"""
    assert run_python(code).startswith("$t_$")


@pytest.mark.parametrize(
    ("name", "period", "expected_text"),
    [
        ("tide_halifax", 12.4207 / 24, " h "),
        ("co2", 365.1, " d "),
        ("sunspots", 11, "period 10.99"),
        ("star_11375941", 2.58014 / 24, "sigma = magerr"),
    ],
)
def test_unmodified_public_files_give_the_published_period(
    name, period, expected_text, reference_directory, run_cli
):
    path = reference_directory / f"{name}.csv"
    assert json.loads(run_cli("fit", path, "--json")[1])["periods"][0] == approx(period, rel=3e-3)
    assert expected_text in run_cli("fit", path)[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.csv", "cannot read absent.csv: No such file"),
        (".", "cannot read"),
        ("new.csv --x 1", "only one column"),
        ("data.csv --y level", "no column 'level'; the columns are 1 '$t_$ [bold]'"),
        ("data.csv --plot a.png --gif absent/a.gif", "cannot write absent/a.gif"),
        ("data.csv --plot a.png --sinusoids -1", "`sinusoids` to be an integer"),
        ("data.csv --plot ./data.csv", "would replace an input"),
        ("data.csv --predict new.csv --predictions new.csv", "would replace an input"),
        ("data.csv --model a.h5", "must end in .keras"),
        ("data.csv --predict absent.csv", "cannot read absent.csv"),
    ],
)
def test_invalid_input_prints_one_error_line_and_changes_no_file(
    arguments, message, run_cli, working_directory
):
    status, stdout, stderr = run_cli("fit", *arguments.split())
    assert status == 1 and not stdout and message in stderr and stderr.count("\n") == 1
    assert (
        len(list(working_directory.iterdir())) == 2
        and (working_directory / "data.csv").read_text() == CSV_TEXT
    )
