"""The flags of `uat-keras fit` for users' models, the noise and groups."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from pytest import approx

import uat_keras as uat

MODEL = "a*exp(-t/tau) + c"
X = np.linspace(0, 6, 20)
Y = np.outer([2, 3], np.exp(-X / 2)) + 1 + np.random.default_rng(0).normal(0, 0.05, (2, 20))


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    wide = pd.DataFrame({"time": X, "A": Y[0], "B": Y[1], "error": 0.1})
    wide.to_csv("wide.csv", index=False)
    labels = {"run": np.repeat([1, 2], 20), "name": "=cell"}
    pd.DataFrame({**labels, "z": np.tile(X, 2), "level": Y.ravel()}).to_csv("long.csv", index=False)
    (tmp_path / "new.csv").write_text("1\n7\n")


def get_estimates(document):
    return {name: (each["value"], each["stderr"]) for name, each in document["parameters"].items()}


def test_model_and_noise_flags_give_the_result_of_fit(run_cli):
    flags = (
        "--y A --sigma error --fixed c=1 --bounds tau=:1.9 a=-1e3: --initial a=3 --x-range 1 none"
    )
    flags += " --likelihood normal --no-autocorrelation --no-absolute-sigma --json"
    status, stdout, _ = run_cli("fit", "wide.csv", "--model-formula", MODEL, *flags.split())
    options = {"fixed": {"c": 1}, "bounds": {"tau": (None, 1.9)}, "x_range": (1, None)}
    expected = uat.fit(X, Y[0], model=MODEL, likelihood="normal", **options)
    actual = get_estimates(json.loads(stdout))
    assert status == 0 and actual == {k: approx(v) for k, v in expected.parameters.items()}


@pytest.mark.parametrize("arguments", ["wide.csv --y A --y B", "long.csv --group run"])
def test_several_y_or_a_group_column_give_the_result_of_fit_groups(arguments, run_cli):
    flags = "--model-formula", MODEL, "--shared", "tau", "--json"
    document = json.loads(run_cli("fit", *arguments.split(), *flags)[1])
    groups = np.repeat([1, 2], 20)
    expected = uat.fit_groups(np.tile(X, 2), Y.ravel(), groups, model=MODEL, shared=["tau"])
    for group, fit in zip(document["groups"], expected.values(), strict=True):
        assert get_estimates(group) == {k: approx(v) for k, v in fit.parameters.items()}
    assert document["groups"][1]["label"] in ({"y column": "B"}, {"run": "2"})


def test_groups_write_a_table_a_plot_and_predictions(run_cli):
    flags = "--group name run --exponentials 1 --parameters p.csv --plot p.png --predict new.csv"
    status, stdout, stderr = run_cli("fit", "long.csv", *flags.split())
    expected = uat.fit(X, Y[1], exponentials=1)
    assert status == 0 and "=cell, 2" in stderr and Image.open("p.png").width > 1000
    predictions, table = pd.read_csv(io.StringIO(stdout)), pd.read_csv("p.csv")
    assert list(predictions) == ["name", "run", "z", "level"]
    assert predictions["level"][2:].tolist() == approx(expected.predict([1, 7]))
    assert table["name"].tolist() == ["'=cell"] * 2
    assert table["decay"][1] == approx(expected.terms[0].decay)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--y A --model-formula a*epx(-x)", ">>>epx<<<"),
        ("--y A --fixed c", "expected NAME=VALUE"),
        ("--y A --bounds c=1", "expected NAME=LOW:HIGH"),
        ("--y A --x-range 1 soon", "`x_range`"),
        ("--y A --shared c", "--shared needs --group"),
        ("--y A --y B --gif a.gif", "--gif is for one curve"),
        ("--y A --y A", "must all be different"),
        ("--y A --group site", "no column 'site'"),
    ],
)
def test_invalid_flag_prints_one_error_line(arguments, message, run_cli):
    status, stdout, stderr = run_cli("fit", "wide.csv", *arguments.split())
    assert status and not stdout and message in stderr and stderr.count("\n") == 1
