"""Package-wide invariants: import structure, docstrings and saved-model compatibility."""

import ast
import inspect
import json
import re
from annotationlib import Format
from graphlib import TopologicalSorter
from pathlib import Path

import numpy as np
import pytest

import uat_keras as uat

ROOT = Path(uat.__file__).parent
# A module may import only those listed after it.
DEPENDENCY_ORDER = [
    "cli",
    "articles",
    "training",
    "saving",
    "estimators",
    "discovery",
    "fitting",
    "construct",
    "results",
    "optimization",
    "expressions",
    "layers",
    "drawing",
    "tables",
    "formulas",
    "text",
    "files",
    "validation",
    "arrays",
]
# The frameworks that each subpackage may import at module level.
ALLOWED_FRAMEWORKS = {
    "articles": {"keras", "tensorflow"},
    "training": {"keras", "tensorflow"},
    "layers": {"keras"},
}
SAVED_MODEL_PATHS = sorted((Path(__file__).parent / "saved").glob("*.keras"))


def iter_imported_names(nodes, path):
    """Yield each import's top-level name, relative to `uat_keras` for a relative import."""
    package = path.relative_to(ROOT).parent.parts
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parent_packages = package[: len(package) - node.level + 1] if node.level else ()
            for alias in node.names:
                yield [*parent_packages, *(node.module or alias.name).split(".")][0]


@pytest.mark.parametrize("module_name", DEPENDENCY_ORDER)
def test_modules_import_only_lower_modules_and_allowed_frameworks(module_name):
    paths = [*ROOT.glob(f"{module_name}/**/*.py"), *ROOT.glob(f"{module_name}.py")]
    assert paths
    for path in paths:
        tree = ast.parse(path.read_text(encoding="utf-8"))
        forbidden = {"uat_keras", *DEPENDENCY_ORDER[: DEPENDENCY_ORDER.index(module_name)]}
        assert not forbidden & set(iter_imported_names(ast.walk(tree), path))
        framework_imports = {"keras", "tensorflow"} & set(iter_imported_names(tree.body, path))
        assert framework_imports <= ALLOWED_FRAMEWORKS.get(module_name, set())


def test_import_graph_is_acyclic_including_function_level_imports():
    def iter_imported_paths(path):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level:
                base = path.parents[node.level - 1].joinpath(*(node.module or "").split("."))
                yield from (base / f"{alias.name}.py" for alias in node.names)
                yield base.with_suffix(".py")

    graph = {path: set(iter_imported_paths(path)) for path in ROOT.rglob("*.py")}
    assert ROOT / "validation.py" in graph[ROOT / "fitting" / "options.py"]
    TopologicalSorter(graph).prepare()  # raises CycleError


def test_dependency_order_lists_every_top_level_module():
    assert {path.stem for path in ROOT.iterdir() if path.name[0] != "_"} == {
        *DEPENDENCY_ORDER,
        "py",
    }


def test_every_public_name_loads_and_has_a_docstring():
    assert len(uat.__all__) > 20 and all(getattr(uat, name).__doc__ for name in uat.__all__)


@pytest.mark.parametrize(
    "name", sorted({*uat.__all__, "CurveRegressor", "SymbolicRegressor"} - {"layers"})
)
def test_public_docstring_has_the_required_sections(name):
    member, required = getattr(uat, name), {"Example"}
    if not inspect.isclass(member):
        required |= {"Args", "Raises"}
        if inspect.signature(member, annotation_format=Format.STRING).return_annotation != "None":
            required.add("Returns")
    headings = re.findall(r"^(\w+):$", inspect.cleandoc(member.__doc__), re.MULTILINE)
    assert required - set(headings) == set()


def test_construction_and_fitting_neither_import_tensorflow_nor_print(run_python):
    code = """
import sys, numpy as np, uat_keras as uat
uat.approximate(np.sin, (0, 1), tolerance=1e-3).plot(), uat.interpolate(np.sin, (0, 1)).formula()
uat.taylor([1, 1], 0, (0, 1)), uat.fit(np.arange(50), np.sin(np.arange(50))).summary()
assert not {"tensorflow", "keras"} & set(sys.modules)
"""
    assert run_python(code) == ""


@pytest.mark.parametrize("path", SAVED_MODEL_PATHS, ids=lambda path: path.name)
def test_keras_model_of_each_release_loads_with_weights_optimizer_and_losses(path):
    expected = json.loads(path.with_suffix(".json").read_text())
    model = uat.load_model(path)
    class_names = {type(layer).__name__ for layer in (model, *model.layers)}
    assert class_names >= {name for name in uat.layers.__all__ if name != "load_model"}
    np.testing.assert_allclose(
        model.predict(np.array(expected["x"]), verbose=0), expected["y"], rtol=1e-12
    )
    assert model.optimizer.iterations == expected["steps"] and model.losses
