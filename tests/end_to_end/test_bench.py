import json

import pytest

from brainpro.bench import workload
from brainpro.bench.costs import as_text
from brainpro.config import load_plan
from processes import shell

# The command itself, with batches of one window, since a step of the base model takes seconds.
BENCH = """from brainpro.bench.steps import BATCH_SIZES
from brainpro.cli import main
BATCH_SIZES["cpu"] = 1
main(["bench", "--json", "--profile", "test"])
"""


def test_papers_sizes_are_estimated_before_any_download(project):
    plan, workspace = load_plan("paper"), project.workspace
    assert workload.of_corpus_dataset(workspace, plan, "tusz").train == round(409_871 * 0.98)
    assert workload.of_corpus_dataset(workspace, plan, "seed") is None
    assert workload.of_protocol(workspace, plan, "faced", "sound").train == 6720
    assert workload.of_protocol(workspace, plan, "mental-arithmetic", "sound").train == 6 * 720
    assert workload.of_decoder(workspace, plan, "faced", "sound").train == 10_332
    assert workload.of_corpus_dataset(workspace, load_plan("physionet"), "eegmmidb") is None


@pytest.mark.slow
def test_bench_times_the_machine_and_costs_a_prepared_profile(project):
    project.add_corpus()
    project.add_benchmark()
    project.configure("profiles/test", decoders=True)
    project.materialise("prepare")
    (project.folder / "bench.py").write_text(BENCH)
    facts = json.loads(shell("python bench.py 2>log", project.folder).stdout)
    rates = [facts[f"{kind}_windows_per_s"] for kind in ("pretrain", "finetune", "inference")]
    assert all(rate > 0 for rate in rates)
    assert [(each["what"], each["windows"], each["prepared"]) for each in facts["costs"]] == [
        ("pretraining", 2 * 24, True),
        ("task", 2 * 2 * 32, True),
        ("task decoder", 2 * 64, True),
    ]
    assert "total  " in as_text(facts)
