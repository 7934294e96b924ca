"""What a run prints: the stages' own words and any failure. Dagster's database keeps the rest."""

import io
import logging
import os
import re
import sys
from typing import Any

import dagster as dg

from brainpro_assets.dagster_private import log_metadata


class _Lines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        facts = log_metadata(record)
        event: dg.DagsterEvent | None = facts.get("dagster_event")
        step = (facts.get("step_key") or "run").replace("__", " ")
        step = re.sub(
            r"_(little_is_lost|shards_are_whole|amplitude_is_plausible|counts_of_.*|no_leak_in_.*)$",
            "",
            step,
        )
        message = facts["orig_message"]
        if event is None:
            if record.levelno >= logging.INFO and not message.startswith(_NOISE):
                print(message if message.startswith("\n") else f"{step}: {message}", flush=True)
        elif isinstance(check := event.event_specific_data, dg.AssetCheckEvaluation):
            if not check.passed:
                asset = " ".join(check.asset_key.path)
                level = "Error" if check.severity == dg.AssetCheckSeverity.ERROR else "Warning"
                print(f"\n{level} in {asset}: {check.description}\n", file=sys.stderr, flush=True)
        elif event.is_step_failure:
            failure = event.step_failure_data
            plain = failure.user_failure_data
            reason = plain.description if plain else failure.error_display_string
            kind = failure.error.cls_name if failure.error else None
            if kind == "DagsterAssetCheckFailedError":
                return  # the check has said why
            if kind == "DagsterExecutionInterruptedError":
                reason = "Interrupted."
            print(f"\nError in {step}: {reason}\n", file=sys.stderr, flush=True)
        elif event.is_job_failure:
            print(
                f"{event.job_name} failed. Finished stages are kept.", file=sys.stderr, flush=True
            )


# For a run's config. Without it, Dagster uses its own logger.
AS_LOGGER: dict[str, Any] = {"loggers": {"console": {}}}
_NOISE = ("[pipes]", "Dependencies for step")


@dg.logger
def terminal(_: dg.InitLoggerContext) -> logging.Logger:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a curve's bars must not fail a run
    # Dagster relays output through `tail`, and would end that before it has shown the last lines.
    os.environ.setdefault("DAGSTER_COMPUTE_LOG_TAIL_WAIT_AFTER_FINISH", "0.5")
    logger = logging.Logger("brainpro", logging.DEBUG)
    logger.addHandler(_Lines())
    return logger
