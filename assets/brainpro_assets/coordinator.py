"""Makes `dagster job launch` work without a daemon, wait for the run, and exit with its status."""

import sys

import click
import dagster as dg
from dagster._core.launcher import LaunchRunContext
from dagster._core.launcher.sync_in_memory_run_launcher import SyncInMemoryRunLauncher
from dagster._core.run_coordinator import QueuedRunCoordinator, SubmitRunContext


class WaitingRunCoordinator(QueuedRunCoordinator[dg.DagsterInstance]):
    """Queues the runs of the UI and the daemon as usual."""

    def submit_run(self, context: SubmitRunContext) -> dg.DagsterRun:
        command = click.get_current_context(silent=True)
        if command is None or not command.command_path.endswith("job launch"):
            return super().submit_run(context)

        launcher = SyncInMemoryRunLauncher()
        launcher.register_instance(self._instance)
        launcher.launch_run(LaunchRunContext(context.dagster_run, context.workspace))
        run = self._instance.get_run_by_id(context.dagster_run.run_id)
        assert run is not None
        if not run.is_success:
            # Raised from here, the exit would be logged as a second failure of the run.
            command.call_on_close(lambda: sys.exit(1))
        return run
