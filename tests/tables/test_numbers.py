import numpy as np
import pytest
from numpy.testing import assert_array_equal


def format_table(y):
    return "x,y\n" + "".join(f"{i},{value}\n" for i, value in enumerate(y))


def test_signs_exponents_and_leading_zeros(read_text):
    table = read_text(format_table(["−1.5e−3", "(1.5)", "2.5-", "1.5D3", "0.0000000000000012345"]))
    assert table.y.tolist() == [-1.5e-3, -1.5, -2.5, 1500, 1.2345e-15]
    assert read_text(format_table(["0.0000000000000012345", 1])).y[0] == 1.2345e-15


def test_missing_tokens_are_nan(read_text):
    table = read_text(format_table(["", "NA", "#DIV/0!", 5, "-", 6]))
    assert_array_equal(table.y, [np.nan] * 3 + [5, np.nan, 6])
    assert table.notes == ("y has no value: 4 lines from line 2.",)


@pytest.mark.parametrize(
    "sentinel",
    [-99, -999, 999.9, -999.25, -32768, 65535, 2**31 - 1, 2**32 - 1, 2**64 - 1, "9.9E+37"]
    + [-9.9e37, 9.91e37, 9.96921e36, -3.4028235e38, 1e20, 1.7976931348623157e308],
)
def test_sentinel_is_missing_and_noted(read_text, sentinel):
    table = read_text(format_table([1.1, sentinel, 0.9, 1]))
    assert_array_equal(table.y, [1.1, np.nan, 0.9, 1])
    assert table.notes == (f"Treated {float(sentinel):.10g} in y as missing: line 3.",)


def test_several_sentinels_and_a_sentinel_in_x(read_text):
    table = read_text("x,y\n1,9.9e37\n2,9.91e37\n9.9e37,1\n4,-999\n5,-9999\n6,2\n")
    assert_array_equal(table.x, [1, 2, np.nan, 4, 5, 6])
    assert_array_equal(table.y, [np.nan, np.nan, 1, np.nan, np.nan, 2])


@pytest.mark.parametrize(
    "y",
    [
        [1e14, 1e16, 1e18, 1e20],
        [3.3e23, 6e24, 1.9e27, 2e30],
        [1, 1.1, 0.9, 4.2e37],
        [100, 30_000, 60_000, 65_535],
        [-150, -99, 20, 999, 800],
    ],
)
def test_large_measurements_are_not_sentinels(read_text, y):
    np.testing.assert_allclose(read_text(format_table(y)).y, y, rtol=1e-15)


@pytest.mark.parametrize(
    ("text", "line", "with_comma", "with_point"),
    [
        ("x\ty\n1\t1,234\n2\t5,678\n", 2, 5.678, 5678),
        ("x;y\n1;900\n2;950\n3;1,000\n", 4, 1, 1000),
        ("x\ty\n" + "1\t900\n" * 500 + "2\t1.050\n", 502, 1050, 1.05),
    ],
    ids=["tab", "semicolon", "after the sample"],
)
def test_ambiguous_separator_requires_decimal(read_text, text, line, with_comma, with_point):
    with pytest.raises(ValueError, match=f"line {line}: .*--decimal"):
        read_text(text)
    assert [read_text(text, decimal=each).y[-1] for each in ",."] == [with_comma, with_point]


def test_assumed_thousands_separator_is_noted(read_text):
    table = read_text(format_table(['"1,234"', '"5,678"']))
    assert table.y.tolist() == [1234, 5678] and "'1,234' as a thousands" in table.notes[0]
    assert read_text(format_table(['"1,234"', '"5,678.5"'])).notes == ()
