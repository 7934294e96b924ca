"""The same files and settings keep their fingerprints, so a stored project builds nothing anew."""

import json
import os
from pathlib import Path

from brainpro import stages
from brainpro.report.upstream import Upstream

PINNED = Path(__file__).with_name("fingerprints.json")
# These hash trained values, whose last bits differ between machines.
AFTER_TRAINING = ("predictions", "tables", "report")


def run_every_stage(project):
    workspace, plan, montage = project.workspace, project.plan, {}
    folder = project.results()
    for name in plan.datasets:
        montage[name] = stages.montage(workspace, plan, name, stages.raw(workspace, plan, name))
    (tables,) = project.built("tables")
    windows = {name: project.windows(name) for name in plan.datasets}
    made = workspace.open(f"tables/{tables.name}"), project.corpus(), project.pretrained()
    stages.report(workspace, plan, Upstream(*made, montage, windows))
    assert (folder / "report.html").exists()


def fingerprints_in(home):
    found = {}
    for manifest in sorted(home.glob("*/**/manifest.json")):
        kind, _, fingerprint = manifest.parent.relative_to(home).as_posix().rpartition("/")
        if kind.startswith(AFTER_TRAINING):
            inputs = json.loads(manifest.read_bytes())["inputs"]
            found[kind] = [f"version {inputs['version']}", *inputs]
        elif not kind.startswith("results"):
            found.setdefault(kind, []).append(fingerprint)
    return found


def test_every_kind_of_artifact_keeps_its_fingerprint(project):
    project.add_corpus()
    project.add_benchmark()
    project.configure(
        "profiles/test",
        rows=["brainpro", "brainpro-scratch", "eegnet", "riemann", "bandpower", "chance"],
        decoders=True,
        pretraining={"epochs": 1, "warmup_epochs": 0, "batch_size": 8},
        finetuning={"epochs": 1, "batch_size": 16, "seeds": [0], "spectral": True},
        networks={"eegnet": {"finetuning": {"epochs": 1}}},
        studies={"dropped_electrodes": [0.4], "calibration": [2]},
    )
    run_every_stage(project)
    found = fingerprints_in(project.workspace.home)
    if os.environ.get("BRAINPRO_TEST_REPIN"):
        PINNED.write_text(json.dumps(found, indent=1) + "\n")
    assert found == json.loads(PINNED.read_text()), (
        "Users' projects would build these again. If that is meant, say so in the changelog, and "
        "pin the new names with BRAINPRO_TEST_REPIN=1."
    )
