"""The run coordinator: `dagster job launch` needs no daemon, and a project has at most one."""

import sys
from functools import cache
from pathlib import Path

import click
import dagster as dg
from filelock import FileLock, Timeout

from brainpro_assets.dagster_private import execute_here, is_daemon

DAEMON_LOCK = "daemon.lock"
SECOND_DAEMON = (
    "A Dagster daemon is already running for this project, and two would launch each run twice. "
    "Stop the `brainpro ui`, `dagster dev` or `dagster-daemon` that it belongs to."
)


@cache  # which holds it until the process ends
def _hold_daemon_lock(home: Path) -> object:
    try:
        return FileLock(home / DAEMON_LOCK).acquire(timeout=1)
    except Timeout:
        raise click.ClickException(SECOND_DAEMON) from None


class WaitingRunCoordinator(dg.QueuedRunCoordinator[dg.DagsterInstance]):
    """A coordinator that queues runs, but makes `dagster job launch` wait for its own."""

    def register_instance(self, instance: dg.DagsterInstance) -> None:
        """Take the daemon lock in a daemon, since this is the only code of ours that it loads."""
        super().register_instance(instance)
        command = click.get_current_context(silent=True)
        if command and is_daemon(command.command):
            _hold_daemon_lock(Path(instance.root_directory))

    def submit_run(self, context: dg.SubmitRunContext) -> dg.DagsterRun:
        command = click.get_current_context(silent=True)
        if command is None or not command.command_path.endswith("job launch"):
            return super().submit_run(context)

        execute_here(self._instance, context)
        run = self._instance.get_run_by_id(context.dagster_run.run_id)
        assert run is not None
        if not run.is_success:
            # Raised from here, the exit would be logged as a second failure of the run.
            command.call_on_close(lambda: sys.exit(1))
        return run
