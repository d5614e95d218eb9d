"""Files from every release open whole, and any other file is rejected with its cause."""

import copy
import json
import os
import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

import uat_keras as uat

SAVED = Path(__file__).parents[1] / "saved"
EXPECTED_0_1 = json.loads((SAVED / "0.1.0-pickles.json").read_text())
EXPECTED_0_2 = json.loads((SAVED / "0.2.0" / "expected.json").read_text())


def assert_close(actual, expected, rel):
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_close(actual[key], value, rel)
    elif isinstance(expected, list):
        for pair in zip(actual, expected, strict=True):
            assert_close(*pair, rel)
    elif not isinstance(expected, float):
        assert actual == expected
    else:
        assert actual == approx(expected, rel=rel, nan_ok=True)


@pytest.mark.parametrize("suffix", ["json", "pickle"])
@pytest.mark.parametrize("name", EXPECTED_0_2)
def test_what_release_0_2_saved_opens_whole_and_saves_again(name, suffix, tmp_path):
    expected, path = copy.deepcopy(EXPECTED_0_2[name]), tmp_path / "migrated.json"
    migrated = uat.load(SAVED / "0.2.0" / f"{name}.{suffix}")
    migrated.save(path)
    assert json.loads(path.read_text(), parse_constant=pytest.fail)["version"] == 2
    x, document = np.array(expected["x"]), expected.get("dict", {})
    if "terms" in document:
        del document["formula"]  # its digits are not saved, and it is checked against `predict`
    if name == "nanoseconds":  # release 0.2 computed these from an x that it had shifted twice
        del document["rss"], document["r_squared"]
        for key in ("band", "curve_band"):
            expected[key] = (
                expected[key] - np.mean(expected[key], axis=0) + expected["y"]
            ).tolist()
    if name == "sigmoid-step":  # rate = 1/width, whose error is too large for a finite difference
        sigmoid = document["terms"][1]
        sigmoid["errors"]["rate"] = sigmoid["errors"]["width"] / sigmoid["width"] ** 2
    for result in (migrated, uat.load(path)):
        assert result.predict(x) == approx(expected["y"], rel=1e-12)
        # Release 0.2 propagated errors to bands and derived quantities by finite differences.
        assert_close(result.to_dict(), document, rel=1e-4)
        if "band" in expected:
            assert_close(result.band(x), expected["band"], rel=1e-6)
            assert_close(result.band(x, noise=False), expected["curve_band"], rel=1e-6)
        for law, y in zip(
            getattr(result, "alternatives", ()), expected.get("alternatives", ()), strict=True
        ):
            assert law.predict(x) == approx(y, rel=1e-12)


@pytest.mark.parametrize("name", ["network", "fit", "law"])
def test_the_first_json_fixtures_open(name):
    expected = json.loads((SAVED / "0.2.0-results.json").read_text())[name]
    result = uat.load(SAVED / f"0.2.0-{name}.json")
    assert result.predict(np.array(expected["x"])) == approx(expected["y"], rel=1e-12)
    if name == "network":
        assert len({term.NAME for term in result.terms}) == 11
    if name == "fit":
        assert_close(result.band(expected["x"]), expected["band"], rel=1e-6)


@pytest.mark.parametrize("name", EXPECTED_0_1)
def test_what_release_0_1_pickled_opens_with_the_same_curve(name, tmp_path, evaluate_formula):
    expected, path = EXPECTED_0_1[name], SAVED / f"0.1.0-{name}.pickle"
    uat.load(path).save(tmp_path / "migrated.json")
    for result in (uat.load(path), uat.load(tmp_path / "migrated.json")):
        assert result.predict(expected["x"]) == approx(expected["y"], rel=1e-13)
        x = np.linspace(*result.interval, 50)
        tolerance = 2e-9 * np.ptp(result.predict(x))
        assert evaluate_formula(result.formula(), x) == approx(
            evaluate_formula(expected["formula"], x), abs=tolerance
        )
        if old := expected.get("fit"):
            new = result.to_dict()
            keys = "periods", "rss", "r_squared", "points", "epoch"
            assert_close(new, {key: old[key] for key in keys}, rel=1e-9)
            assert_close(new["terms"], [{"errors": t["errors"]} for t in old["terms"]], rel=0.01)


def test_json_with_a_byte_order_mark_and_indentation_opens(tmp_path):
    document = json.loads((SAVED / "0.2.0" / "hill.json").read_text())
    (tmp_path / "fit.json").write_text(json.dumps(document, indent=2), encoding="utf-8-sig")
    assert uat.load(tmp_path / "fit.json").terms == uat.load(SAVED / "0.2.0" / "hill.json").terms


def iter_fields(node):
    """Yield (container, key) for every field, and for the first items of every list."""
    for key in list(node) if isinstance(node, dict) else range(min(len(node), 3)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from iter_fields(node[key])


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    "name", ["network", "waves", "sigmoid-step", "dates-weights", "law-neurons"]
)
def test_a_missing_or_mistyped_field_is_rejected_or_changes_nothing(name, version, tmp_path):
    path, original = tmp_path / "edited.json", uat.load(SAVED / "0.2.0" / f"{name}.json")
    original.save(path)
    document = json.loads((SAVED / "0.2.0" / f"{name}.json" if version == 1 else path).read_text())
    expected, rejected_count = pickle.dumps(original), 0
    for container, key in iter_fields(document):
        value = container[key]
        for edit in ("mistype", "remove") if isinstance(container, dict) else ("mistype",):
            if key in ("level", "interrupted") and edit == "remove" and version == 1:
                continue  # optional there
            container[key] = 7 if isinstance(value, str) else "text"
            if edit == "remove":
                del container[key]
            path.write_text(json.dumps(document))
            try:
                assert pickle.dumps(uat.load(path)) == expected, (edit, key)
            except ValueError as error:
                rejected_count += 1
                assert "`" in str(error), (edit, key)
        container[key] = value
    assert rejected_count > 30


def test_an_error_names_the_field(tmp_path):
    uat.interpolate([0, 1], [0, 1]).save(path := tmp_path / "network.json")
    for text in (path.read_text(), (SAVED / "0.2.0" / "network.json").read_text()):
        path.write_text(text.replace('"knot"', '"other"', 1).replace('"other":0.0', '"knot":"a"'))
        with pytest.raises(ValueError, match="knot"):
            uat.load(path)


def test_nothing_that_a_pickle_names_is_run(tmp_path):
    class CreatesDirectory:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "uat_keras.ran"),)

    (tmp_path / "other.pickle").write_bytes(pickle.dumps(CreatesDirectory()))
    with pytest.raises(ValueError, match="cannot load"):
        uat.load(tmp_path / "other.pickle")
    assert not (tmp_path / "uat_keras.ran").exists()


def create_nested_pickle():
    value = "uat_keras.network"
    for _ in range(60):
        value = value, value
    return pickle.dumps(value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not a saved"),
        (b"PK\x03\x04", "load_model"),
        (b"Nr;x;y\n" + b"1;2;3\n" * 10**6, "not a saved"),
        (b'{"formula": "x"}', "not a saved"),
        (b'{"format": "uat-keras", "version": 99}', "later uat-keras"),
        (
            b'{"format": "uat-keras", "version": 1, "result": {"type": "Popen", "fields": {}}}',
            "Popen",
        ),
        (create_nested_pickle(), "expands"),
        (b"\x80\x04\x8c\x0auat_keras.r\xff\xff\xff\x7f.", "`type`"),
        ((SAVED / "0.2.0" / "waves.pickle").read_bytes()[:900], "cannot load"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_are_rejected_in_bounded_memory(content, message, tmp_path):
    (tmp_path / "file").write_bytes(content)
    tracemalloc.start()
    with pytest.raises(ValueError, match=message):
        uat.load(tmp_path / "file")
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 10**6
