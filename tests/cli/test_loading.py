"""Commands are loaded when they are asked for, and their help needs no slow library."""

import subprocess
import sys
from pathlib import Path

from click.testing import CliRunner

from brainpro import cli
from processes import environment

EVERY_HELP = """
import sys
from brainpro.cli import COMMANDS, main
assert "brainpro.cli.run" not in sys.modules
for words in [[], *([name] for name in COMMANDS)]:
    main.main([*words, "--help"], "brainpro", standalone_mode=False)
print({"torch", "mne", "sklearn", "zarr", "dagster", "polars", "numpy"} & set(sys.modules))
"""


def test_help_imports_no_slow_library(tmp_path):
    command = [sys.executable, "-c", EVERY_HELP]
    printed = subprocess.check_output(command, cwd=tmp_path, env=environment(), text=True)
    assert printed.count("Usage: brainpro") == 1 + len(cli.COMMANDS)
    assert printed.endswith("set()\n")


def test_each_command_is_listed_under_the_name_of_its_file():
    files = Path(cli.__file__).parent.glob("*.py")
    names = {file.stem.replace("_", "-") for file in files if "@click.command" in file.read_text()}
    assert names == set(cli.COMMANDS)
    assert all(cli.main.commands[name].name == name for name in names)


def test_a_module_that_is_no_command_cannot_be_run():
    result = CliRunner().invoke(cli.main, ["options"])
    assert result.exit_code == 2
    assert "No such command" in result.output
