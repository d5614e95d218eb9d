"""Runs the backend-independent test modules on JAX and on torch."""

from pathlib import Path

import pytest

TESTS = Path(__file__).parents[1]
MODULES = [
    "layers/test_contract.py",
    "layers/test_exact.py",
    "training/test_adapt.py",
    "training/test_expression.py",
]
RUN_PYTEST = """
import sys, keras, pytest
assert keras.backend.backend() == sys.argv[1]
sys.exit(pytest.main(["-n0", "-q", sys.argv[2]]))
"""


@pytest.mark.portability
@pytest.mark.parametrize("module", MODULES)
@pytest.mark.parametrize("backend", ["jax", "torch"])
def test_module_passes_on_backend(run_python, backend, module):
    code = "import sys; sys.stdout = sys.stderr\n" + RUN_PYTEST  # failures are reported from stderr
    run_python(code, backend, TESTS / module, KERAS_BACKEND=backend)
