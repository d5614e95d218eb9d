import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import uat_keras as uat

X = np.arange(30) * 62.5
Y = np.round(1500 * np.sin(X), 2)


def format_rows(template="{},{}", x=X, y=Y):
    return "".join(template.format(*pair) + "\n" for pair in zip(x, y))


HEADER = "t,Température\n"
CSV = HEADER + format_rows()
EQUIVALENT_FILES = {
    "plain": CSV,
    "semicolons and decimal commas": CSV.replace(",", ";").replace(".", ","),
    "spaces and decimal commas": CSV.replace(",", " ").replace(".", ","),
    "aligned": "   t  Température\n" + format_rows("{:9.2f} {:12.2f}"),
    "thousands separators": HEADER + format_rows('"{:,}","{:,}"'),
    "commented header": "# made by a logger\n# t Température\n" + format_rows("{} {}") + "# end\n",
    "preamble": 'A 5" pipe, run 2\nSerial,490\n0,100\nUnits,SI\n\n' + CSV,
    "long preamble": "Setting,7\n" * 900 + CSV,
    "units row": CSV.replace("\n", "\ns,°C\n", 1),
    "units in cells": HEADER + format_rows("{} s,{} °C"),
    "missing first row": HEADER + "NA,NA\n" + format_rows(),
    "blank rows and trailing delimiters": CSV.replace("\n", ",\n,,\n\n"),
    "reversed columns": "Température,t\n" + format_rows("{1},{0}"),
    "index, text and a constant": "id,site,t,Température,gain\n"
    + "".join(f'{i},"a,\nb",{x},{y},2\n' for i, (x, y) in enumerate(zip(X, Y))),
    "total and footer": CSV + "Total,123.4\nEnd of file\n",
    "repeated header": HEADER + format_rows(x=X[:9]) + HEADER + format_rows(x=X[9:], y=Y[9:]),
}


@pytest.mark.parametrize("text", EQUIVALENT_FILES.values(), ids=EQUIVALENT_FILES)
def test_equivalent_files_give_the_same_columns(read_text, text):
    table = read_text(text)
    np.testing.assert_allclose([table.x, table.y], [X, Y], rtol=1e-15)
    assert table.names["y"].startswith("Température") and table.sigma is None


@pytest.mark.parametrize("delimiter", ",;\t ")
def test_first_row_is_kept_without_a_header(read_text, delimiter):
    assert_array_equal(read_text(format_rows().replace(",", delimiter)).x, X)


def test_header_breaks_a_tie_between_commas_and_spaces(read_text):
    rows = "2024-01-01 1013,5\n2024-01-02 1009,25\n"
    assert read_text("date pressure\n" + rows).y.tolist() == [1013.5, 1009.25]
    assert read_text("date time,level\n" + rows).y.tolist() == [5, 25]


@pytest.mark.parametrize(
    ("preamble", "expected_names"),
    [
        (
            'MIN=0\t-1\nDEC=2\t3\nDEF="Zeit" t / s\t"Spannung" U / V',
            ["Zeit t / s", "Spannung U / V"],
        ),
        ("MIN=0\t-1\nDEC=2\t3", ["column 1", "column 2"]),
        ("Channel\t3\nt/s\tU/V", ["t/s", "U/V"]),
        ("Operator\tnone given\nTilt (°)\tSpeed (m/s)", ["Tilt (°)", "Speed (m/s)"]),
        ("#Wave\t\t#Intensity", ["Wave", "Intensity"]),
        ("Wave\t\tIntensity\nnm\t\t\t%", ["Wave (nm)", "Intensity (%)"]),
        ("Wave\t# of counts", ["Wave", "# of counts"]),
        ("t\tdensity\ns\tkg/m³", ["t (s)", "density (kg/m³)"]),
    ],
)
def test_metadata_is_not_a_header(read_text, preamble, expected_names):
    table = read_text(preamble + "\n" + format_rows("{}\t{}"))
    assert list(table.names.values()) == expected_names
    assert_array_equal(table.y, Y)


@pytest.mark.parametrize(
    ("text", "expected_x"),
    [
        ("5\n7.5\n6\n", [0, 1, 2]),
        ("counts\n5\n# paused\n7.5\n6\n", [0, 1, 2]),
        ("counts\r\r\n5\r\r\n7.5\r\r\n6\r\r\n", [0, 1, 2]),
        ('counts\nNA\n5\n""\n7.5\n\n6\n', [1, 3, 5]),
    ],
)
def test_x_of_a_single_column_is_the_row_index(read_text, text, expected_x):
    table = read_text(text)
    assert table.x.tolist() == expected_x and table.y.tolist() == [5, 7.5, 6]
    assert table.names["x"] == "row index" and "x is the row index" in table.notes[-1]


@pytest.mark.parametrize("text", ["y\n1,5\n2,5\n1,7\n", "1,5\n2,05\n1,7\n"])
def test_single_column_with_commas_requires_decimal(read_text, text):
    with pytest.raises(ValueError, match="--decimal , for one column"):
        read_text(text)
    assert read_text(text, decimal=",").y[-1] == 1.7 and read_text(text, decimal=".").y[-1] == 7


@pytest.mark.parametrize("delimiter", ",;\t ")
@pytest.mark.parametrize("has_labels", [False, True])
@pytest.mark.parametrize(
    "x", [X, pd.date_range("2024-01-01", periods=30)], ids=["numbers", "dates"]
)
def test_table_with_x_and_y_in_rows(read_text, delimiter, has_labels, x):
    frame = pd.DataFrame([x.astype(str), Y], index=["t", "level"])
    table = read_text(frame.to_csv(sep=delimiter, header=False, index=has_labels))
    assert_array_equal(table.x, x)
    assert_array_equal(table.y, Y)
    assert table.names["y"] == ("level" if has_labels else "column 2")
    assert table.notes == ("Read each row of the file as a column.",)


def test_short_table_with_a_header_is_not_transposed(read_text):
    assert read_text("a,b,c,d\n1,2,3,4\n5,6,7,8\n", x="a", y="d").y.tolist() == [4, 8]


def test_every_skipped_line_is_noted(read_text):
    text = "Shop 4\n\nstore,ads,sales\nA,1,5\n# closed\nB,2,NA\n-,-,-\n-,-,-\nC,3,7\nTotal,6,12\n"
    assert read_text(text).notes == (
        "Skipped the preamble: line 1.",
        "Skipped comments: line 5.",
        "Skipped rows without a value: 2 lines from line 7.",
        "Skipped totals and footers: line 10.",
        "sales has no value: line 6.",
    )


def test_second_table_is_selected_by_index(read_text):
    table = read_text(CSV + "\nt,pressure\n" + format_rows(y=-Y[:5]), table=2)
    assert table.names["y"] == "pressure" and "31 lines from line 1" in table.notes[0]
    assert_array_equal(table.y, -Y[:5])


INVALID_FILES = {
    "it is empty": "",
    "no rows of numbers": "x,y\n",
    "only one column .* 2 'y' .empty": "x,y\n1,\n2,\n",
    "only one column .* 1 'site'": "site,y\nA,1\nB,2\n",
    "only one column .* 1 'Zeit'": "Zeit;y\n" + format_rows("{} Mai 2024 10:00;{}", range(1, 31)),
    "2 names but the rows have 4": "x,y\n1,5,2,5\n2,5,3,5\n",
    "2 names but the rows have 3": "t,y\nJan 15, 2024 01:00 PM,5\nJan 15, 2024 02:00 PM,6\n",
    "line 2: 'about 0' in column t": CSV.replace("\n0.0,", "\nabout 0,"),
    "line 3: 'sensor reset'": CSV.replace("\n62.5", "\nsensor reset\n62.5"),
    "line 35: 'oops'": "Title\n\n" + CSV + "\n5000,oops\n6000,1\n",
    "cell 4: 'oops' in column y": "x,1,2,3,4,5\ny,5,6,oops,7,8\n",
    "line 32: a quote is never closed": CSV + '5000,"1\n6000,1\n',
    "line 32 has more than": CSV + "5000,1,5\n",
    "line 32 has fewer than": "x y z\n" + format_rows("{0} {1} {1}") + "7 8\n9 1 1\n",
    "line 33 starts another table.*--table 2": CSV + "\nt,pressure\n" + format_rows(),
    "line 32 starts another table": CSV + "Température,t\n" + format_rows("{1},{0}"),
}


@pytest.mark.parametrize(("message", "text"), INVALID_FILES.items(), ids=INVALID_FILES)
def test_invalid_file_raises_with_the_cause(read_text, message, text):
    with pytest.raises(ValueError, match=message):
        read_text(text)


def test_control_characters_are_escaped_in_notes_and_errors(read_text):
    name, escaped = "y\x1b[2J\x9b\u202e", r"y\x1b[2J\x9b\u202e"
    text = f"t,{name}\n" + format_rows() + "5000,NA\n5001,-99999\n"
    table = read_text(text)
    assert table.names["y"] == name
    for notes in (table.notes, uat.read_columns(io.StringIO(text)).notes):
        assert len(notes) == 2 and all(escaped in note for note in notes)
    for invalid_text in (text + "5002,oops\n", f"t,a,{name}\n" + format_rows("{0},{1},{1}")):
        with pytest.raises(ValueError) as error:
            read_text(invalid_text)
        assert escaped in str(error.value) and str(error.value).isprintable()


def test_specified_decimal_comma_is_not_a_delimiter(read_text):
    assert read_text("1,5\n2,7\n3,1\n", decimal=",").y.tolist() == [1.5, 2.7, 3.1]
