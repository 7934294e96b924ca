"""Every study on the demo's data, each held to what its switch must do."""

import json

import polars as pl
import pytest
import torch

from brainpro.config import load_plan
from brainpro.training.pretrain import initial_model
from brainpro_core import SITES, BrainPro, Classifier
from browser import browser_page, needs_chromium
from phone import require_readable_on_a_phone
from processes import shell
from support import Project, scores_of

pytestmark = pytest.mark.slow
PROFILE = "studies"
# Eight models are pretrained, and half of the demo's corpus shows what each switch does.
CORPUS = {
    "simulated-motor": {"select": {"subject": "1..2"}},
    "simulated-affect": {"select": {"subject": "1..2"}},
    "simulated-net": {"select": {"subject": 1}},
}


class Studied:
    def __init__(self, folder):
        self.plan, self.home = load_plan(PROFILE, folder), folder / "data"
        self.predictions = pl.read_parquet(self.home / f"results/{PROFILE}/predictions.parquet")

    def folder(self, ablation=None):
        asset = f"ablated_model/{ablation}" if ablation else "pretrained_model"
        note = (self.home / "latest" / PROFILE / f"{asset}.json").read_text()
        return self.home / json.loads(note)["artifact"]

    def model(self, ablation=None):
        return BrainPro.load(self.folder(ablation))

    def history(self, ablation=None):
        return pl.read_parquet(self.folder(ablation) / "history.parquet")

    def run(self, row):
        return (
            self.home / self.predictions.filter(protocol="sound", model=f"brainpro-{row}")["run"][0]
        )

    def score(self, protocol, model):
        return scores_of(self.home, PROFILE)["simulated-motor", protocol, model]


@pytest.fixture(scope="module")
def studied(tmp_path_factory):
    folder = tmp_path_factory.mktemp("studies")
    Project.at(folder).configure(f"profiles/{PROFILE}", extends="demo-studies", corpus=CORPUS)
    result = shell(f"brainpro run --profile {PROFILE}", folder)
    assert result.returncode == 0, result.stdout
    return Studied(folder)


def test_each_ablated_model_is_the_one_that_its_row_starts_from(studied):
    assert len(studied.plan.ablations) == 7
    for ablation in studied.plan.ablations:
        manifest = json.loads((studied.run(ablation) / "manifest.json").read_text())
        assert manifest["inputs"]["start"] == studied.folder(ablation).name


def test_no_reconstruction(studied):
    full, ablated = (
        studied.history(each).row(-1, named=True) for each in (None, "no-reconstruction")
    )
    zeros = full["held_out_zero_fill_error"]
    assert full["reconstruction"] < 0.9 * ablated["reconstruction"]
    assert full["held_out_masked_error"] < zeros
    assert ablated["held_out_masked_error"] == pytest.approx(zeros)


def test_other_objective_is_the_papers(studied):
    names = [studied.model(each).objective_name for each in (None, "signal-objective")]
    assert names == ["spectra", "signal"]
    assert studied.model().objective.means.all()


def test_few_training_people_score_less(studied):
    assert studied.score("sound-people-3", "eegnet") < studied.score("sound", "eegnet")


def test_no_separation(studied):
    full, ablated = (
        studied.history(each)["separation"].tail(10) for each in (None, "no-separation")
    )
    assert ablated.mean() > 5 * full.mean()


def test_random_retrieval_trains_the_filters_of_sites_that_no_cap_has(studied):
    def row(model):
        return model.encoder("shared").front_end.channel_filters[SITES.index("PO5")]

    start = row(initial_model(studied.plan, None))
    full, ablated = (row(studied.model(each)) for each in (None, "random-retrieval"))
    assert (full / start).std() < 1e-5 < 1e-2 < (ablated / start).std()  # decay is the same for all


def test_no_region_prior_differs_from_the_second_epoch_on(studied):
    full, ablated = (studied.history(each) for each in (None, "no-region-prior"))
    gap = (full["reconstruction"] - ablated["reconstruction"]).abs()
    assert (
        gap.filter(full["epoch"] == 1).max() < 1e-6 < 0.01 < gap.filter(full["epoch"] == 2).mean()
    )


def test_random_cue_gives_the_affective_decoder_the_motor_cap(studied):
    def learnt(model):  # the affective dataset has no F7, and output layers start at zero
        return model.decoders[0].output.bias.view(len(SITES), -1)[SITES.index("F7")].any()

    assert not learnt(studied.model())
    assert learnt(studied.model("random-cue"))


def test_single_encoder_has_as_many_parameters(studied):
    full, single = (
        Classifier.load(studied.run(each)).encoders for each in ("network", "single-encoder")
    )
    assert (len(full), len(single)) == (2, 1)
    sizes = [sum(map(torch.numel, each.parameters())) for each in (full, single)]
    assert sizes[1] == pytest.approx(sizes[0], rel=0.03)


def test_no_pretraining_shares_the_run_from_scratch(studied):
    assert studied.run("no-pretraining") == studied.run("scratch-network") != studied.run("network")


@pytest.mark.parametrize("row", ["shared", "shared+motor+affective"])
def test_branches(studied, row):
    assert "+".join(Classifier.load(studied.run(row)).branches) == row


def test_linear_probe_leaves_the_encoders_as_pretrained(studied):
    def is_unchanged(row):
        tuned = Classifier.load(studied.run(row)).encoders[0].parameters()
        return all(map(torch.equal, tuned, studied.model().encoder("shared").parameters()))

    assert is_unchanged("linear-probe")
    assert not is_unchanged("network")
    assert isinstance(Classifier.load(studied.run("linear-probe")).head, torch.nn.Linear)


@pytest.mark.parametrize("model", ["brainpro", "eegnet", "riemann", "bandpower"])
def test_dropping_electrodes_costs_and_calibration_gains(studied, model):
    assert studied.score("sound-dropped-50", model) < studied.score("sound", model) - 0.03
    assert studied.score("sound-calibrated-4", model) > studied.score("sound-calibrated-0", model)


def test_report_has_every_study(studied):
    page = (studied.home / f"results/{PROFILE}/report.html").read_text()
    for study in ("ablations", "branches", "linear probe", "dropped electrodes", "calibration"):
        assert f"sound: {study}</h3>" in page
    assert "sound: training people</h3>" in page
    assert "ablation: no-separation" in page
    assert "Model tiny, laptop recipe." in page


@needs_chromium
def test_every_study_is_readable_on_a_phone(studied):
    with browser_page(390, 800) as page:
        page.goto((studied.home / f"results/{PROFILE}/report.html").as_uri())
        require_readable_on_a_phone(page)
