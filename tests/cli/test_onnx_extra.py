"""ONNX is an extra, which only `brainpro export-onnx` needs."""

import re
import sys
import tomllib

import pytest
from click.testing import CliRunner

from brainpro.cli import main
from brainpro.cli.export_onnx import PACKAGES
from support import REPOSITORY


@pytest.mark.parametrize("package", PACKAGES)
def test_a_missing_package_is_named_before_the_model_is_sought(tmp_path, monkeypatch, package):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, package, None)  # which is how Python hides a package
    result = CliRunner().invoke(main, ["export-onnx", "absent", "-o", "a.onnx"])
    assert result.exit_code == 1
    assert f"lacks {package}." in result.output
    assert "pip install '.[onnx]'" in result.output
    assert not any(tmp_path.iterdir())


def test_nothing_else_imports_it():
    def importers(pattern):
        statement = re.compile(rf"^ *(import|from) ({pattern})", re.MULTILINE)
        return [
            file.relative_to(REPOSITORY).as_posix()
            for folder in ("brainpro_core", "pipelines", "assets")
            for file in (REPOSITORY / folder).rglob("*.py")
            if statement.search(file.read_text())
        ]

    assert importers(r"onnx|google\.protobuf") == ["pipelines/brainpro/inference/onnx.py"]
    assert importers(r"brainpro\.inference\b.*\bonnx") == ["pipelines/brainpro/cli/export_onnx.py"]


def test_only_the_extras_install_it():
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    assert not [each for each in project["dependencies"] if each.startswith("onnx")]
    assert {each.partition(">")[0] for each in extras["onnx"]} >= set(PACKAGES)
    assert "brainpro[onnx]" in extras["dev"]
