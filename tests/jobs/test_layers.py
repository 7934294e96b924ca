"""Imports run one way, and the light parts stay light."""

import ast
import subprocess
import sys

import pytest

from processes import environment
from support import REPOSITORY


def imported_by(folder):
    names = set()
    for file in (REPOSITORY / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                names.add(node.module)
    return {name.split(".")[0] for name in names} - sys.stdlib_module_names


def test_core_needs_only_torch_and_safetensors():
    assert imported_by("brainpro_core") == {"brainpro_core", "torch", "safetensors"}


def test_pipeline_knows_nothing_of_dagster():
    names = imported_by("pipelines/brainpro")
    assert "brainpro_core" in names
    assert not names & {"brainpro_assets", "dagster", "dagster_pipes"}


@pytest.mark.parametrize("module", ["brainpro_assets.definitions", "brainpro.cli"])
def test_loading_imports_no_heavy_library(tmp_path, module):
    code = f"import sys, {module}; print({{'torch', 'mne', 'sklearn', 'zarr'}} & set(sys.modules))"
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=environment())
    assert printed.strip() == b"set()"
