import io

import pytest

import uat_keras as uat


@pytest.fixture(scope="session")
def read_text():
    """Return a function that calls `read_table` on a string."""
    return lambda text, **options: uat.read_table(io.StringIO(text), **options)


@pytest.fixture(scope="session")
def read_x(read_text):
    """Return a function that reads x from `cells`, in a semicolon-delimited file with a y."""

    def read_cells(cells, header="when", **options):
        rows = [f"{cell};{i}.5" for i, cell in enumerate(cells)]
        return read_text("\n".join([f"{header};level", *rows]), **options).x

    return read_cells
