"""The compact row, training on the validation people, and the study of few people."""

import json

import polars as pl
import pytest

from brainpro import Model
from brainpro.config import Plan, load_plan
from brainpro.config.training import Finetuning
from brainpro.errors import BrainProError
from brainpro.evaluation.protocols import Fold, with_few_people
from brainpro_core import Compact
from support import REPOSITORY, scores_of


def test_compact_decoder_from_files_to_tables(project):
    project.add_corpus()
    project.add_benchmark()
    project.configure(
        "profiles/test",
        rows=["compact", "brainpro", "brainpro-scratch", "filterbank", "riemann"],
        decoders=True,
        compact={"auto_steps": [20, 20]},
        studies={"training_people": [2]},
    )
    text = (project.results() / "results.md").read_text()
    scores = scores_of(project.workspace.home, "test")
    for protocol in ("sound", "sound-people-2"):
        assert scores["task", protocol, "compact-network"] == 1
        assert scores["task", protocol, "compact-spectra"] == scores["task", protocol, "filterbank"]
    assert "the compact decoder's parts" in text
    assert "Pretraining gives the network" in text.partition("training people")[2]
    assert isinstance(Model.load(project.decoder()).network.architecture, Compact)
    assert "not the paper's model" in (project.decoder() / "README.md").read_text()

    def people(model, protocol):
        (run,) = project.saved().filter(model=model, protocol=protocol)["run"].unique()
        fold = json.loads((project.workspace.home / run / "manifest.json").read_text())["inputs"][
            "fold"
        ]
        assert fold["test"] == ["4"]
        return len(fold["train"]), len(fold["validation"])

    models = ("compact", "compact-network", "filterbank", "riemann", "brainpro")
    assert [people(each, "sound") for each in models] == [(3, 0)] * 3 + [(2, 1)] * 2
    assert [people(each, "sound-people-2") for each in models] == [(2, 0)] * 3 + [(1, 1)] * 2


@pytest.mark.parametrize("profile", ["paper", "open", "physionet"])
def test_every_profile_has_the_same_compact_row_and_keeps_the_papers_split(profile):
    plan = load_plan(profile, REPOSITORY)
    rows = {row.model: row for row in plan.rows("mental-arithmetic")}
    assert {"compact", "compact-network", "compact-spectra", "filterbank", "shallow"} <= {*rows}
    recipe = rows["compact"].recipe
    assert (recipe.epochs, recipe.learning_rate, recipe.drop_electrodes) == ("auto", 4e-3, 0.4)
    assert recipe.seeds == rows["brainpro"].recipe.seeds
    assert all(row.validates("reference") for row in rows.values())
    assert plan.profile.decoder_row == "brainpro"
    copy = Plan.model_validate_json(plan.model_dump_json())
    assert copy.rows("mental-arithmetic") == plan.rows("mental-arithmetic")


def test_finetuning_reaches_compact_only_where_it_is_the_profiles_model(project):
    project.add_benchmark()

    def rate(**settings):
        project.configure("profiles/test", **settings)
        return project.plan.rows("task")[0].recipe.learning_rate

    assert rate(rows=["compact", "brainpro"], finetuning={"learning_rate": 1e-5}) == 4e-3
    assert rate(rows=["compact", "eegnet"]) == 1e-5
    assert rate(compact={"learning_rate": 0.02}) == 0.02


def test_users_network_keeps_the_name_shallow(project):
    project.add_benchmark()
    networks = {"shallow": {"factory": "torch.nn.Linear"}}
    project.configure("profiles/test", rows=None, networks=networks)
    assert [row.model for row in project.plan.rows("task")].count("shallow") == 1
    assert list(project.plan.network_versions()) == ["shallow"]


@pytest.mark.parametrize(
    ("examples", "steps"), [(5, 400), (1600, 1000), (6400, 1600), (64000, 2000)]
)
def test_steps_follow_the_amount_of_data_within_bounds(examples, steps):
    recipe = Finetuning(epochs="auto", auto_steps=[400, 1500], batch_size=32)
    assert recipe.epochs_for(examples)[0] * -(-examples // 32) == steps


def test_few_people_hold_every_class_and_grow_without_a_test_person():
    labels = {f"{n:02}": "ill" if n % 5 == 0 else "well" for n in range(30)}
    index, ids = pl.DataFrame({"subject": [*labels], "label": [*labels.values()]}), [*labels]
    fold, before = Fold(ids[:16], ids[16:22], ids[22:]), set()
    for count in (4, 5, 12, 22):
        few = with_few_people(fold, index, count, validates=True)
        chosen = {*few.train, *few.validation}
        assert before < chosen <= {*ids[:22]}
        assert (len(few.train) + len(few.validation), len(chosen)) == (count, count)
        assert all(
            {labels[s] for s in own} == {"ill", "well"} for own in (few.train, few.validation)
        )
        assert with_few_people(fold, index, count, validates=False).train == sorted(
            before := chosen
        )
    for count, why in [(3, "again for validation"), (23, "a fold has 22")]:
        with pytest.raises(BrainProError, match=why):
            with_few_people(fold, index, count, validates=True)


def test_spectra_ablation_of_the_papers_recipe_standardises_its_own_model_alone(project):
    project.add_corpus()
    project.add_benchmark()
    studies = {"ablations": ["spectra-objective", "signal-objective"]}
    project.configure("profiles/test", rows=["brainpro"], studies=studies)
    runs = dict(project.predictions().select("model", "run").unique().rows())
    models = {name: Model.load(project.workspace.home / run) for name, run in runs.items()}
    found = {name: each.network.settings.standardise for name, each in models.items()}
    assert found == {"brainpro": False, "brainpro-spectra-objective": True}
