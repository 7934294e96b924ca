import re

import pytest

from brainpro.config import load_plan
from brainpro.config.benchmark import Benchmark
from brainpro.config.dataset import Dataset
from brainpro.config.files import SHIPPED, load
from brainpro.config.profile import BenchmarkEntry, CorpusEntry, Profile
from brainpro.config.training import ModelSettings
from brainpro.errors import BrainProError
from brainpro_core import PAPER_PROCESSES, SIZES
from support import REPOSITORY

CLEAN = """\
model: tiny
corpus:
  eegmmidb:
    select: [{subject: [10], run: [1]}]
pretraining: {learning_rate: 0.001}
"""
MOTOR = CLEAN + "benchmarks: [simulated-motor]\n"


def plan_from(tmp_path, text):
    file = tmp_path / "configs/profiles/mine.yaml"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_plan("mine", tmp_path)


@pytest.mark.parametrize("file", sorted((SHIPPED / "profiles").iterdir()), ids=lambda f: f.stem)
def test_shipped_profiles_resolve(tmp_path, file):
    assert load_plan(file.stem, tmp_path).benchmarks


@pytest.mark.parametrize("size", SIZES)
def test_shipped_models_have_the_papers_processes(tmp_path, size):
    model = load(ModelSettings, tmp_path, "models", size)
    assert (model.core_architecture(), *model.core_processes()) == (SIZES[size], *PAPER_PROCESSES)


def test_profile_overrides_only_the_parts_of_a_recipe_that_it_names(tmp_path):
    recipe = load_plan("physionet-quick", tmp_path).benchmarks["mental-arithmetic"].finetuning
    assert (recipe.pooling, recipe.branches) == ("mean", ["other"])
    assert (recipe.learning_rate, recipe.epochs, recipe.weight_decay) == (2e-3, 1, 0.05)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("[10]", "[010]"),  # eight, in YAML 1.1
        CLEAN.replace("0.001", "1e-3"),  # text, in YAML 1.1
        CLEAN.replace("[10]", "10"),
        CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN.upper(),
        CLEAN + "description:",
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
    ],
)
def test_yaml_as_people_type_it(tmp_path, text):
    assert plan_from(tmp_path, text) == plan_from(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("learning_rate", "learning_rte"), "Did you mean learning_rate?"),
        (CLEAN.replace("0.001", "fast"), "pretraining.learning_rate: Input should be a valid"),
        (CLEAN.replace("0.001", "true"), "pretraining.learning_rate: Input should be a valid"),
        (CLEAN.replace("0.001", "0,001"), "unknown setting"),
        (CLEAN + "model: small\n", 'duplicate key "model"'),
        (CLEAN + "Model: small\n", "given twice"),
        (CLEAN.replace("eegmmidb", "eegmidb"), "Did you mean eegmmidb?"),
        (CLEAN.replace("eegmmidb", "../x"), "is not a name"),
        (CLEAN.replace("run:", "task:"), "has no field {task}"),
        (CLEAN + "preprocessing: {windows: {seconds: 0.25}}", "multiple of 0.1 s"),
        (CLEAN + "benchmarks: [mental-arithmetic]", "affective branch, which pretraining never"),
        (CLEAN + "benchmarks: {simulated-motor: {protocols: reference}}", "no reference protocol"),
        (CLEAN.replace("[10]", "1,2"), "Several values go in brackets"),
        (CLEAN.replace("corpus:", "corpus:\n  EEGMMIDB:"), "given twice"),
        (CLEAN + "rows: [brainpro, rieman]", "Did you mean riemann?"),
        (CLEAN + "networks: {eegnet: {finetuning: {dropout: 0.5}}}", "under `arguments`"),
        (CLEAN + "recipe: labtop", "Did you mean laptop?"),
        (CLEAN + "networks: [deep4]", "networks.deep4.factory: give the model's class"),
        (CLEAN + "networks: {riemann: {factory: a.B}}", "that name is taken"),
        (CLEAN + "studies: {ablations: no-cue}", "'random-cue'"),
        (CLEAN + "studies: {dropped_electrodes: 50}", "less than 1"),
        (MOTOR + "studies: {branches: [[motor, affective]]}", "studies.branches."),
        (MOTOR + "studies: {linear_probe: true}\nrows: eegnet", "which rows lacks"),
        (
            MOTOR.replace("0.001", "0.001, start_from: x") + "studies: {ablations: all}",
            "first step",
        ),
        ("extends: mine", "extends itself"),
        ("", "expected settings"),
    ],
)
def test_mistakes_are_named(tmp_path, text, message):
    with pytest.raises(BrainProError, match=re.escape(message)):
        plan_from(tmp_path, text)


def test_project_overrides_a_shipped_file_by_name(project):
    project.configure("models/tiny", size="small", architecture={"blocks": 3})
    assert project.plan.model.core_architecture().blocks == 3


def test_dataset_must_use_the_models_processes(project):
    project.configure("datasets/lab", process="sleep")
    with pytest.raises(BrainProError, match="process sleep, which model tiny lacks"):
        load_plan("test", project.folder)


def test_path_pattern():
    dataset = Dataset(folder=".", files="S{subject}/*/S{subject}R{run}.edf", process="x", mains=50)
    assert dataset.fields_of("S01/day 1/s01r04.EDF") == {"subject": "01", "run": "04"}
    assert dataset.fields_of("S01/day 1/S02R04.edf") is None
    assert dataset.fields_of("S01/day 1/S01R04.edf.event") is None


def test_every_setting_is_documented():
    manual = (REPOSITORY / "docs/reference/configuration.md").read_text()
    keys = set()
    for model in (Profile, CorpusEntry, BenchmarkEntry, Dataset, Benchmark, ModelSettings):
        schema = model.model_json_schema()
        for part in (schema, *schema.get("$defs", {}).values()):
            keys |= part.get("properties", {}).keys()
    assert [key for key in sorted(keys) if not re.search(rf"[`.]{key}[`.]", manual)] == []
