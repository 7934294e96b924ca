"""The private parts of Dagster are where `dagster_private.py` expects them, and used only there."""

import logging
import re
from importlib import import_module
from pkgutil import resolve_name

import dagster as dg
import pytest

from support import REPOSITORY

SOURCE = REPOSITORY / "assets/brainpro_assets/dagster_private.py"
MOVED = "Dagster has moved or changed it. Mend brainpro_assets/dagster_private.py."


@pytest.mark.parametrize(
    "name",
    [
        *map(":".join, re.findall(r"from (dagster\._\S+) import (\w+)", SOURCE.read_text())),
        "dagster._daemon.cli:run_command",
    ],
)
def test_private_name_is_still_there(name):
    try:
        resolve_name(name)
    except (ImportError, AttributeError):
        pytest.fail(f"{name}: {MOVED}")


def test_daemon_is_told_from_other_commands():
    private, cli = map(import_module, ["brainpro_assets.dagster_private", "dagster._daemon.cli"])
    known = [name for name, each in cli.cli.commands.items() if private.is_daemon(each)]
    assert known == ["run"], MOVED


def test_step_sees_its_runs_assets_and_log_records_name_their_step():
    private, records, selected = import_module("brainpro_assets.dagster_private"), [], []

    @dg.logger
    def keeper(_):
        logger, handler = logging.Logger("keeper"), logging.Handler()
        handler.emit = records.append
        logger.addHandler(handler)
        return logger

    @dg.asset
    def one(context):
        selected.append(private.assets_in_run(context))
        context.log.info("hello")

    job = dg.Definitions([one], jobs=[dg.define_asset_job("all")], loggers={"console": keeper})
    job.resolve_job_def("all").execute_in_process({"loggers": {"console": {}}})
    said = [(each["step_key"], each["orig_message"]) for each in map(private.log_metadata, records)]
    assert selected == [{dg.AssetKey("one")}], MOVED
    assert ("one", "hello") in said, MOVED


def test_no_other_file_reaches_into_dagster():
    files = {*SOURCE.parent.rglob("*.py")} - {SOURCE}
    private = re.compile(r"\b(dagster\w*|dg)\._|asset_layer|dagster_meta")
    assert [file.name for file in files if private.search(file.read_text())] == []
