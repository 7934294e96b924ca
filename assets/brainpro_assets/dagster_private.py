"""All that we use of Dagster beyond its public API, and so must check when its version changes."""

import logging
from typing import Any

import click
import dagster as dg
from dagster._core.definitions.data_version import CODE_VERSION_TAG
from dagster._core.launcher import LaunchRunContext
from dagster._core.launcher.sync_in_memory_run_launcher import SyncInMemoryRunLauncher
from dagster._core.storage.dagster_run import IN_PROGRESS_RUN_STATUSES
from dagster._core.storage.tags import GRPC_INFO_TAG

__all__ = ["CODE_VERSION_TAG", "GRPC_INFO_TAG", "IN_PROGRESS_RUN_STATUSES"]


def is_daemon(command: click.Command) -> bool:
    """Return whether `command` is `dagster-daemon run`."""
    run = command.callback
    return bool(run and (run.__module__, run.__name__) == ("dagster._daemon.cli", "run_command"))


def execute_here(instance: dg.DagsterInstance, context: dg.SubmitRunContext) -> None:
    """Execute a submitted run in this process, and wait for its end."""
    launcher = SyncInMemoryRunLauncher()
    launcher.register_instance(instance)
    launcher.launch_run(LaunchRunContext(context.dagster_run, context.workspace))


def assets_in_run(context: dg.AssetExecutionContext) -> set[dg.AssetKey]:
    return set(context.job_def.asset_layer.executable_asset_keys)


def log_metadata(record: logging.LogRecord) -> dict[str, Any]:
    """Return the step, event and plain message that Dagster attaches to a log record."""
    return record.__dict__["dagster_meta"]
