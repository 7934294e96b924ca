"""What it costs to find that there is nothing to do. `make bench BENCH=upkeep`.

A sensor's tick on 100,000 files stands beside `find` asking for the same times. With
BRAINPRO_PROFILE set, a run of that profile is timed too, after one that builds what it lacks.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import dagster as dg

from brainpro.artifacts import Workspace
from brainpro.config import load_plan
from brainpro_assets.graph import build_definitions

PEOPLE, FILES_EACH, REPEATS = 1000, 100, 5
CONFIGS = {
    "datasets/many.yaml": "{folder: many, files: '{subject}/{run}.edf', process: motor, mains: 50}",
    "profiles/watch.yaml": "{model: tiny, corpus: many}",
}


def seconds_of(work: Callable[[], object]) -> str:
    work()
    times = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return f"{median(times):.2f} s ({min(times):.2f} to {max(times):.2f})"


def command(*words: str | Path) -> Callable[[], object]:
    return lambda: subprocess.run(words, check=True, stdout=subprocess.DEVNULL)


def tick(project: Path) -> None:
    for name, text in CONFIGS.items():
        (file := project / "configs" / name).parent.mkdir(parents=True)
        file.write_text(text)
    for person in range(PEOPLE):
        (folder := project / "many" / str(person)).mkdir(parents=True)
        for run in range(FILES_EACH):
            (folder / f"{run}.edf").touch()
    plan = load_plan("watch", project, whole_project=True)
    definitions = build_definitions(Workspace(project / "data"), plan)
    sensor = definitions.resolve_sensor_def("watch_arrivals")
    with dg.DagsterInstance.ephemeral() as instance:
        context = dg.build_sensor_context(instance, definitions=definitions)
        print(
            f"A tick on {PEOPLE * FILES_EACH:,} files:",
            seconds_of(lambda: sensor.evaluate_tick(context)),
        )
    print("find, for the same times:", seconds_of(command("find", project / "many", "-cmin", "1")))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        tick(Path(scratch))
    if profile := os.environ.get("BRAINPRO_PROFILE"):
        run = command(Path(sys.executable).with_name("brainpro"), "run")
        print(f"A run of {profile} with nothing to do:", seconds_of(run))
