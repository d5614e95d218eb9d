"""The `uat-keras discover` command."""

import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from pytest import approx

import uat_keras as uat

COMMAND = "discover", "data.csv", "--y", "z"
PREDICT_COMMAND = *COMMAND, "--x", "a", "b", "c", "--predict", "new.csv"
EXPECTED_PREDICTION = 7.2  # at a=3, b=4, c=2


@pytest.fixture(autouse=True)
def write_input_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X = pd.DataFrame(np.random.default_rng(0).uniform(1, 5, (200, 4)), columns=list("abcd"))
    X.assign(note="dry", z=X.eval("0.8*a**2*sqrt(b)/c")).to_csv("data.csv", index=False)
    (tmp_path / "new.csv").write_text("c,b,a\n2,4,3\n")


def test_writes_plot_model_and_predictions(run_cli):
    status, stdout, stderr = run_cli(*PREDICT_COMMAND, "--plot", "law.png", "--model", "law.keras")
    assert status == 0 and "exact" in stderr and Image.open("law.png").width > 1000
    assert stdout.splitlines()[0] == "a,b,c,z"
    assert float(stdout.split(",")[-1]) == approx(EXPECTED_PREDICTION)
    model = uat.load_model("law.keras")
    assert float(model(np.array([[3.0, 4, 2]]))[0, 0]) == approx(EXPECTED_PREDICTION)


def test_json_contains_the_predictions(run_cli):
    result = json.loads(run_cli(*PREDICT_COMMAND, "--json")[1])
    assert result["predictions"]["z"] == approx([EXPECTED_PREDICTION])


def test_prediction_file_may_omit_a_column_that_the_formula_does_not_use(run_cli):
    status, stdout, _ = run_cli(*COMMAND, "--predict", "new.csv")
    assert status == 0 and float(stdout.split(",")[-1]) == approx(EXPECTED_PREDICTION)


def test_sigma_column_is_no_input_and_gives_chi_square(run_cli):
    result = json.loads(run_cli(*COMMAND, "--sigma", "d", "--json")[1])
    assert result["names"] == ["a", "b", "c"] and result["chi_square"] == approx(0)


def test_unknown_y_column_is_named_in_the_error(run_cli):
    status, _, stderr = run_cli("discover", "data.csv", "--y", "absent")
    assert status == 1 and "absent" in stderr


def test_reports_excluded_columns_and_does_not_import_tensorflow(run_python):
    code = """
import sys, uat_keras.cli
uat_keras.cli.main(sys.argv[1:])
assert "tensorflow" not in sys.modules
"""
    assert "Left out the text, dates or row labels in note" in run_python(code, *COMMAND)
