"""Reading the labels of groups, and several y columns."""

import io

import numpy as np

from uat_keras.tables import read_groups


def test_y_columns_are_stacked_with_their_sigma_and_labels():
    text = "dose;t;a;b;da;db\n0,5;1;2;3;0,1;0,2\n;2;4;5;0,3;0,4\n10;3;6;7;0,5;0,6\n"
    table, labels = read_groups(io.StringIO(text), ["dose"], None, ["a", "b"], ["da", "db"])
    assert table.x.tolist() == [1, 2, 3] * 2 and table.y.tolist() == [2, 4, 6, 3, 5, 7]
    assert table.sigma.tolist() == [0.1, 0.3, 0.5, 0.2, 0.4, 0.6]
    assert labels["dose"].tolist() == ["0.5", "(none)", "10"] * 2
    assert labels["y column"].tolist() == list("aaabbb") and "dose has no value" in table.notes[0]


def test_a_clock_that_starts_again_in_the_next_group_does_not_pass_midnight():
    rows = [f"{name},{hour}:00,{hour}\n" for name in "AB" for hour in (6, 12, 18, 22, 2)]
    table, _ = read_groups(io.StringIO("site,time,level\n" + "".join(rows)), ["site"], None, [], [])
    assert (table.x / np.timedelta64(1, "h")).tolist() == [6, 12, 18, 22, 26] * 2
