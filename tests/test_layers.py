"""Imports run one way, between packages and between their folders, and light parts stay light."""

import ast
import subprocess
import sys

import pytest

from processes import environment
from support import REPOSITORY

# A place imports only those before it. CONTRIBUTING.md says what each holds.
LAYERS = {
    "pipelines/brainpro": """
        errors text software project interrupts isolation artifacts progress metrics config store
        datasets preprocess models training evaluation inference launch report
        stages.prepare stages.checks stages.pretrain stages.evaluate stages bench cli
    """,
    "assets/brainpro_assets": """
        dagster_private failures logger attempts coordinator resources pipes assets checks
        automation graph definitions server
    """,
}


def imports_in(file):
    """Those inside functions too, as dotted names that end in what is imported."""
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{file} has a relative import, which would escape these tests"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def packages_imported_by(folder):
    names = (name for file in (REPOSITORY / folder).rglob("*.py") for name in imports_in(file))
    return {name.split(".")[0] for name in names} - sys.stdlib_module_names


@pytest.mark.parametrize("folder", LAYERS)
def test_a_folder_imports_only_those_before_it(folder):
    root, order = REPOSITORY / folder, LAYERS[folder].split()

    def position(module):
        places = [each for each in order if f"{module}.".startswith(f"{root.name}.{each}.")]
        assert places, f"{module} has no place in LAYERS"
        return order.index(max(places, key=len))

    backwards = []
    for file in sorted({*root.rglob("*.py")} - {root / "__init__.py"}):
        module = ".".join(file.relative_to(root.parent).with_suffix("").parts)
        own = [name for name in imports_in(file) if name.startswith(f"{root.name}.")]
        backwards += [f"{module} -> {name}" for name in own if position(name) > position(module)]
    assert not backwards, "\n".join(backwards)


def test_core_needs_only_torch_and_safetensors():
    """Triton comes with torch's CUDA build, and only a GPU loads it."""
    needed = {"brainpro_core", "torch", "safetensors", "triton"}
    assert packages_imported_by("brainpro_core") == needed


def test_pipeline_knows_nothing_of_dagster():
    names = packages_imported_by("pipelines/brainpro")
    assert "brainpro_core" in names
    assert not names & {"brainpro_assets", "dagster", "dagster_pipes"}


@pytest.mark.parametrize("module", ["brainpro_assets.definitions", "brainpro.cli"])
def test_loading_imports_no_heavy_library(tmp_path, module):
    code = f"import sys, {module}; print({{'torch', 'mne', 'sklearn', 'zarr'}} & set(sys.modules))"
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=environment())
    assert printed.strip() == b"set()"
