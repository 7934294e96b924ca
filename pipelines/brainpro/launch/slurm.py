"""Submitting a task to Slurm, following it, and finding it again."""

import os
import shutil
import subprocess
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from brainpro.artifacts import Workspace
from brainpro.errors import BrainProError, abbreviate
from brainpro.launch.relay import Relay
from brainpro.launch.script import options_of, script_of
from brainpro.launch.task import Task
from brainpro.progress import Callbacks
from brainpro.text import printable

ENDED = {"BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL"}
ENDED |= {"OUT_OF_MEMORY", "PREEMPTED", "REVOKED", "TIMEOUT"}
# The controller is shared, so it is asked less often as a job goes on.
POLL_SECONDS = (1, 30)
# How long a shared file system may take to show what a finished job wrote.
VISIBLE_SECONDS = 70
_KEPT_VARIABLES = ("SLURM_CONF", "SLURM_JWT", "SLURM_CLUSTERS")
_DROPPED_VARIABLES = ("DAGSTER_", "SLURM_", "SQUEUE_", "SCANCEL_")


class Job(NamedTuple):
    id: str  # which the runs of an array share
    state: str
    reason: str


class SlurmError(BrainProError):
    """One of Slurm's commands failed."""


class UnfinishedError(BrainProError):
    """The job ran and was not cancelled, yet some outputs are missing."""


def require_slurm() -> None:
    if not shutil.which("sbatch"):
        raise BrainProError(
            "The profile's launcher is Slurm, and this machine has no sbatch. Run it on a login "
            "node, or train here with `brainpro run --local`."
        )


def run_on_slurm(task: Task, callbacks: Callbacks) -> None:
    """Follow the job until every output is there. Ctrl-C cancels it, but it outlives a crash."""
    require_slurm()
    # Only one driver at a time looks for the job, so two cannot both find none.
    with Workspace(task.home).lock(task.name, f"the Slurm job {task.name}"):
        try:
            # In this order, since a job publishes before it leaves the queue.
            running = [job.id for job in _jobs(task) if job.state not in ENDED]
            if not task.missing():
                return
            if not running:
                _mention_others(task, callbacks)
            job_id = running[0] if running else _submit(task)
            how = "following the earlier" if running else "submitted"
            callbacks.report(f"{how} Slurm job {job_id}, with logs in {task.folder}")
            logs = _Logs(task.folder, job_id, callbacks)
            states = _follow(task, job_id, logs, callbacks)
        except KeyboardInterrupt:
            _cancel(task, callbacks)
            raise
    deadline = time.monotonic() + (VISIBLE_SECONDS if states <= {"COMPLETED"} else 0)
    while task.missing() and time.monotonic() < deadline:
        time.sleep(1)
    logs.read()
    if missing := task.missing():
        labels = [list(task.outputs)[number] for number in missing]
        ending = " and ".join(sorted(states - {"COMPLETED"})) or "ended"
        advice = "Running again resumes from the last checkpoint."
        raise (BrainProError if "CANCELLED" in states else UnfinishedError)(
            f"Slurm job {job_id}: {ending} without {abbreviate(labels, '; ', most=3)}. "
            f"{logs.error() or advice} The logs are in {task.folder}"
        )


def _call(*command: str) -> str:
    # Variables of our own allocation, or the user's squeue defaults, would change or hide the job.
    environment = {
        key: value
        for key, value in os.environ.items()
        if key.startswith(_KEPT_VARIABLES) or not key.startswith(_DROPPED_VARIABLES)
    }
    done = subprocess.run(
        command,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        start_new_session=True,  # out of reach of Ctrl-C
    )
    if done.returncode:
        raise SlurmError(f"{command[0]} failed: {printable(' '.join(done.stderr.split()))}")
    return done.stdout


def _own(task: Task) -> list[str]:
    return [f"--user={os.getuid()}", f"--name={task.name}"]


def _jobs(task: Task) -> list[Job]:
    columns = ["--noheader", "--all", "--array", "--states=all", "--format=%F|%T|%r"]
    listed = _call("squeue", *_own(task), *columns)
    return [Job(*line.split("|", 2)) for line in listed.splitlines()]


def _cancel(task: Task, callbacks: Callbacks) -> None:
    try:
        _call("scancel", *_own(task))
        callbacks.report("cancelled the Slurm job")
    except SlurmError as error:
        callbacks.report(f"the job may still run: {error}. Try `scancel --name={task.name}`")


def _mention_others(task: Task, callbacks: Callbacks) -> None:
    """Report this workspace's jobs for other settings, which a run that died may have left."""
    listed = _call("squeue", f"--user={os.getuid()}", "--noheader", "--all", "--format=%F %j")
    for job_id, _, name in sorted({line.partition(" ") for line in listed.splitlines()}):
        if name.startswith("brainpro-") and (task.folder.parent / name).is_dir():
            callbacks.report(f"Slurm job {job_id}, for other work in this workspace, also goes on")


def _submit(task: Task) -> str:
    script = task.write().with_name("job.sh")
    script.write_text(script_of(task), encoding="utf-8")
    printed = _call("sbatch", "--parsable", *options_of(task), str(script))
    return printed.splitlines()[-1].split(";")[0]


def _follow(task: Task, job_id: str, logs: "_Logs", callbacks: Callbacks) -> set[str]:
    """Wait, and return the job's final states. sbatch --wait would call a cancelled job done."""
    started, said = time.monotonic(), ""
    while True:
        try:
            jobs = [job for job in _jobs(task) if job.id == job_id]
        except SlurmError as error:  # a controller that restarts does not end its jobs
            news = f"cannot be looked up for now ({error})"
        else:
            if all(job.state in ENDED for job in jobs):
                return {job.state for job in jobs}
            news = _in_words(jobs)
        logs.read()
        if news != said:
            callbacks.report(f"Slurm job {job_id}: {(said := news)}")
        shortest, longest = POLL_SECONDS
        for _ in range(min(longest, shortest + int(time.monotonic() - started) // 60)):
            time.sleep(1)
            logs.read()


def _in_words(jobs: list[Job]) -> str:
    def state(job: Job) -> str:
        has_reason = job.state == "PENDING" and job.reason != "None"
        return f"pending ({job.reason})" if has_reason else job.state.lower()

    counts = sorted(Counter(map(state, jobs)).items())
    return ", ".join(f"{count} {kind}" if len(jobs) > 1 else kind for kind, count in counts)


class _Logs:
    """Passes on the whole lines that a job's logs have gained."""

    def __init__(self, folder: Path, job_id: str, callbacks: Callbacks) -> None:
        self._folder, self._id, self._callbacks = folder, job_id, callbacks
        self._read: dict[Path, int] = {}
        self._relays: dict[Path, Relay] = {}

    def read(self) -> None:
        for file in sorted(self._folder.glob("*.log")):
            done = self._read.get(file, 0)
            if file.stem.split("_")[0] != self._id or file.stat().st_size <= done:
                continue
            relay = self._relays.setdefault(file, Relay(self._callbacks))
            with file.open("rb") as log:
                log.seek(done)
                for line in log:
                    if line.endswith(b"\n"):
                        relay.take(line)
                        done += len(line)
            self._read[file] = done

    def error(self) -> str | None:
        return next((relay.error for relay in self._relays.values() if relay.error), None)
