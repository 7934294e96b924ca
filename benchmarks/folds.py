"""The CPU time that one fold of a benchmark takes, for each row that is trained by itself.

Run it in a project that has run the profile: python folds.py PROFILE BENCHMARK [ROW...]
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from brainpro import stages
from brainpro.artifacts import Workspace
from brainpro.config import load_plan
from brainpro.evaluation.runs.train import train_and_test
from brainpro.progress import Callbacks
from brainpro.stages.evaluate.planning import runs_of


def main(profile: str, benchmark: str, *rows: str) -> None:
    workspace, plan = Workspace.from_environment(), load_plan(profile)
    dataset = plan.benchmarks[benchmark].dataset
    montage = stages.montage(workspace, plan, dataset, stages.raw(workspace, plan, dataset))
    filtered = stages.filtered(workspace, plan, dataset, montage)
    windows = stages.windows(workspace, plan, dataset, filtered)
    runs = runs_of(workspace, plan, benchmark, windows, stages.given_model(workspace, plan))
    for row in rows or [each.model for each in plan.rows(benchmark) if each.kind != "combined"]:
        with TemporaryDirectory() as folder:
            run, started = runs[f"sound, {row}, seed 0, fold 0"], time.process_time()
            summary = train_and_test(run, Callbacks(lambda _: None), Path(folder))
            print(f"{row}: {time.process_time() - started:.1f} s for {summary['train']} windows")


if __name__ == "__main__":
    main(*sys.argv[1:])
