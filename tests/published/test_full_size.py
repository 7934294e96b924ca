"""The declared counts, through Dagster, on generated releases with every person and trial.

The counts do not depend on the electrodes, so these have few. test_benchmarks.py has them all.
SHU, SEED-VII and Mumtaz2016's windows depend on lengths that only the real files give.
"""

import shutil

import pytest
from ruamel.yaml import YAML

import releases
from brainpro.config.files import SHIPPED
from brainpro.evaluation.counts import counts_of

pytestmark = pytest.mark.slow
FEW = "C3 Cz C4"
RELEASES = {
    "faced": lambda root: releases.faced(root, range(123), FEW),
    "seed-v": lambda root: releases.seed_v(root, range(1, 17)),
    "bci-iv-2a": lambda root: releases.bci_iv_2a(root, range(1, 10), per_run=48, names=FEW),
    "bcic2020-3": lambda root: releases.bcic2020(root, range(1, 16), 300, 50, FEW),
    "atten": lambda root: releases.atten(root, range(1, 27), names="FP1 Cz Pz O1"),
}


@pytest.mark.parametrize("name", RELEASES)
def test_counts_are_the_papers(project, name):
    project.add_corpus()
    RELEASES[name](project.supplied(name))
    shipped = YAML(typ="safe").load(SHIPPED / f"datasets/{name}.yaml")
    if "channels" in shipped:  # its files do not name them
        project.configure(f"datasets/{name}", **shipped | {"channels": FEW.split()})
    names = [name, "faced-new-clips"] if name == "faced" else [name]
    entries = dict.fromkeys(names) | {name: {"protocols": ["sound", "reference"]}}
    project.configure("profiles/test", benchmarks=entries, rows="bandpower")
    with project.fork("prepare") as run:
        printed = run.finish()
    shutil.rmtree(project.workspace.home)  # up to a gigabyte
    assert "Warning" not in printed
    assert all(f"{each} has the expected counts" in printed for each in names)


def test_mumtaz_has_the_papers_files_in_each_split(project):
    releases.mumtaz(project.supplied("mumtaz2016"))
    project.use("mumtaz2016")
    files = [
        tuple(
            each.filter(label=label)["recording"].n_unique() for label in ("healthy", "depressed")
        )
        for each in project.splits("mumtaz2016", "reference")
    ]
    assert files == [(37, 40), (8, 10), (12, 12)]
    windows = project.windows("mumtaz2016")["mumtaz2016"]
    counts = counts_of(project.plan.benchmarks["mumtaz2016"], "sound", windows)
    assert (counts["subjects"], counts["recordings"], windows.summary["missing"]) == (61, 115, [])


def test_a_within_subject_benchmark_reaches_its_tables(project):
    project.add_corpus()
    project.configure("datasets/lab", process="other")
    releases.bcic2020(project.supplied("bcic2020-3"), [1, 2])
    project.use("bcic2020-3")
    project.configure("profiles/test", rows=["brainpro", "bandpower"])
    with project.fork("all") as run:
        printed = run.finish()
    assert "Warning in windows bcic2020-3" in printed
    for protocol, windows in (("sound", 100), ("reference", 20)):
        table = printed.split(f"{protocol} protocol (within-subject)\n")[1].split("##")[0]
        assert f"{windows} test windows from 2 people" in table
