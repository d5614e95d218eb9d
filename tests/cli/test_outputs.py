import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

COMMAND = [sys.executable, "-m", "uat_keras"]


def test_predictions_append_to_redirected_stdout_with_an_escaped_header(tmp_path):
    hours = np.arange(20, 30, 0.25)  # past midnight, so 03:00 is hour 27
    rows = [f"{int(hour) % 24:02}:{int(hour % 1 * 60):02},{hour}" for hour in hours]
    (tmp_path / "data.csv").write_text("\n".join(["time,=1+1\x1b", *rows]))
    (tmp_path / "new.csv").write_text("03:00\n04:00\n")
    (tmp_path / "log").write_text("old\n")
    arguments = "fit data.csv --predict new.csv --band --predictions /dev/stdout --shift -1e-3"
    with open(tmp_path / "log", "a") as log:
        subprocess.run([*COMMAND, *arguments.split()], cwd=tmp_path, stdout=log, check=True)
    old_line, header, first_row = (tmp_path / "log").read_text().splitlines()[:3]
    assert (old_line, header) == ("old", "time,'=1+1\\x1b,low,high")
    assert float(first_row.split(",")[1]) == pytest.approx(27)


def test_sigterm_removes_temporary_files(tmp_path):
    command = [*COMMAND, "fit", "-", "--plot", "a.png"]
    with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.PIPE) as process:
        while not os.listdir(tmp_path) and process.poll() is None:
            time.sleep(0.01)
        time.sleep(0.05)  # the file exists just before the block that removes it is entered
        process.terminate()
        assert process.wait() == 128 + signal.SIGTERM and not os.listdir(tmp_path)
