"""The worker processes of `discover`."""

import os
import subprocess
import sys

import joblib
import numpy as np
import pytest

import uat_keras as uat
from uat_keras.discovery import search
from uat_keras.discovery.workers import create_pool


def test_pool_honors_parallel_config_unless_n_jobs_is_given():
    assert create_pool(None).n_jobs == -1
    with joblib.parallel_config(n_jobs=1):
        assert create_pool(None).n_jobs == 1 and create_pool(3).n_jobs == 3


def test_law_does_not_depend_on_the_backend(monkeypatch):
    monkeypatch.setattr(search, "PARALLEL_ROUND_SIZE", 6)
    monkeypatch.setattr(search, "SERIAL_WORK", 0)
    X = np.random.default_rng(0).uniform(0, 1, (80, 2))
    y = np.floor(3 * X[:, 0]) * X[:, 1]
    with joblib.parallel_config("threading", n_jobs=2):
        threaded = uat.discover(X, y, effort=0.02)
    assert threaded.formula() == uat.discover(X, y, effort=0.02, n_jobs=1).formula()


@pytest.mark.skipif(os.name == "nt", reason="Windows does not reparent an orphan")
def test_workers_exit_when_their_parent_is_terminated():
    code = """
import os, time, joblib
from uat_keras.discovery.workers import create_pool
print(*create_pool(2)([joblib.delayed(os.getpid)()]), flush=True)
time.sleep(60)
"""
    with subprocess.Popen([sys.executable, "-c", code], stdout=-1, stderr=-3) as parent:
        assert int(parent.stdout.readline()) != parent.pid
        parent.terminate()
        parent.communicate(timeout=30)  # the pipe closes only when every worker has exited
