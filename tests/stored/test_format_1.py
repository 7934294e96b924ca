"""What a released version wrote keeps opening, and what a newer one wrote is refused."""

import json
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch

from brainpro import Model, stages
from brainpro.artifacts import Workspace
from brainpro.artifacts.history import history_of
from brainpro.artifacts.inventory import inventory_of
from brainpro.artifacts.latest import read_note
from brainpro.artifacts.results import publish
from brainpro.cli.clean import clean
from brainpro.cli.models import models
from brainpro.config import load_plan
from brainpro.config.baselines import BASELINES, Network, NetworkCode
from brainpro.errors import BrainProError
from brainpro.metrics import probabilities_of
from brainpro.models.baselines.bandpower import BandPower
from brainpro.models.baselines.linear import Linear
from brainpro.models.baselines.network import FixedCap
from brainpro.stages.evaluate.tables import write_tables
from brainpro.stages.pretrain.start_from import earlier_model
from brainpro.store.index import read_index
from brainpro.store.shards import WindowReader
from brainpro_core import BrainPro, Classifier
from brainpro_core.batch import Batch

SITES = ["C3", "Cz", "C4"]


@pytest.fixture
def workspace(tmp_path):
    with zipfile.ZipFile(Path(__file__).with_name("format-1.zip")) as archive:
        archive.extractall(tmp_path)
    return Workspace(tmp_path / "data")


def latest(workspace, asset, use=""):
    return workspace.open(read_note(workspace, "fixture", asset).by_use[use])


def signals(workspace, index):
    reader = WindowReader(workspace.home)
    return np.stack([reader.read(*place)[0] for place in index.select("shard", "row").rows()])


def test_windows_and_pretrained_model(workspace):
    expected = json.loads((workspace.home.parent / "expected.json").read_text())
    windows = signals(workspace, read_index(latest(workspace, "corpus")))
    assert np.sqrt((windows**2).mean((1, 2))) == pytest.approx(expected["window_rms_uv"], abs=1e-3)
    model = BrainPro.load(latest(workspace, "pretrained_model").path).eval()
    tokens = model.encode(torch.tensor(windows[:1]) / 100, SITES)
    for branch, values in expected["tokens_of_the_first_window"].items():
        assert tokens[branch].flatten().tolist() == pytest.approx(values, abs=1e-3)


@pytest.mark.parametrize("row", ["brainpro", "brainpro-network", "eegnet", "bandpower"])
def test_fitted_models_predict_what_they_did(workspace, row):
    saved = pl.read_parquet(workspace.home / "results/fixture/predictions.parquet").filter(
        model=row
    )
    index = read_index(latest(workspace, "windows/people", "hands")).filter(
        subject=saved["subject"][0]
    )
    folder = workspace.open(saved["run"][0]).path
    if row == "bandpower":
        logits = Linear.load(workspace.home, BandPower, folder).logits(index)
    else:
        code = NetworkCode(Network(), BASELINES["eegnet"].factory, ".", None)
        model = FixedCap.load(folder, code, 0) if row == "eegnet" else Classifier.load(folder)
        batch = Batch.from_names(torch.tensor(signals(workspace, index)) / 100, SITES)
        logits = model.eval()(batch).detach().numpy()
    assert probabilities_of(logits) == pytest.approx(
        np.array(saved["probabilities"].to_list()), abs=1e-3
    )


def test_its_models_predict_and_embed_a_recording(workspace):
    saved = pl.read_parquet(workspace.home / "results/fixture/predictions.parquet").filter(
        model="brainpro"
    )
    (file,) = workspace.home.glob(f"simulated/*/*/{saved['recording'][0]}")
    found = Model.load(workspace.home / saved["run"][0]).predict(file)
    assert found["onset"].to_list() == saved["onset"].to_list()
    assert found["p_right"].to_list() == pytest.approx(
        saved["probabilities"].list[1].to_list(), abs=1e-3
    )
    assert Model.load(latest(workspace, "pretrained_model").path).embed(file).shape == (21, 5)


def test_tables_follow_from_the_predictions(workspace, tmp_path):
    results = workspace.home / "results/fixture"
    write_tables(results / "predictions.parquet", tmp_path)
    then, now = (pl.read_parquet(each / "results.parquet") for each in (results, tmp_path))
    assert now.select(then.columns).equals(then)


def test_its_published_tables_are_replaced_unless_they_were_edited(workspace, tmp_path):
    results, new = workspace.home / "results/fixture", tmp_path / "new"
    new.mkdir()
    write_tables(results / "predictions.parquet", new)
    before = (results / "results.tex").read_bytes()
    (results / "results.tex").write_text("% mine")
    with pytest.raises(BrainProError, match=r"has results\.tex, which"):
        publish(new.iterdir(), results)
    (results / "results.tex").write_bytes(before)
    publish(new.iterdir(), results)
    assert "The positive class is right." in (results / "results.md").read_text()


def test_all_of_it_is_whole_and_in_use(workspace):
    stock = inventory_of(workspace)
    assert len(stock) == len([*workspace.home.rglob("manifest.json")]) - 1  # the raw recordings
    assert all(map(workspace.find, stock))
    assert "Nothing to free" in clean(workspace, workspace.home.parent, [], False, True)
    model = latest(workspace, "pretrained_model").name
    assert [each.model for each in history_of(workspace, "fixture")] == [model]
    assert model in [each["name"] for each in models(workspace, False, "1", "people")]


def raise_version(file):
    file.write_text(json.dumps(json.loads(file.read_text()) | {"format_version": 2}))
    return file


def test_newer_store_is_refused_by_name_and_left_alone(workspace):
    plan, corpus = load_plan("fixture", workspace.home.parent), latest(workspace, "corpus")
    windows = {"people": {"the corpus": latest(workspace, "windows/people", "the corpus")}}
    raise_version(corpus.path / "manifest.json")
    refusal = f"{corpus.name} has format version 2"
    with pytest.raises(BrainProError, match=refusal):
        stages.corpus(workspace, plan, windows)
    with pytest.raises(BrainProError, match=refusal):
        clean(workspace, workspace.home.parent, [], False, True)
    raise_version(workspace.latest("fixture", "corpus"))
    with pytest.raises(BrainProError, match=r"corpus\.json has format version 2"):
        latest(workspace, "corpus")
    assert (corpus.path / "index.parquet").exists()


def test_newer_model_is_refused_by_name(workspace):
    folder = latest(workspace, "pretrained_model").path
    raise_version(folder / "model.json")
    with pytest.raises(ValueError, match=f"{folder.name} has format version 2"):
        BrainPro.load(folder)
    (folder / "corpus.parquet").unlink()
    start = {"start_from": str(folder), "imported": {"datasets": "people"}}
    profile = workspace.home.parent / "configs/profiles/later.yaml"
    profile.write_text(json.dumps({"extends": "fixture", "pretraining": start}))
    with pytest.raises(BrainProError, match=f"{folder.name} has format version 2"):
        earlier_model(workspace, load_plan("later", workspace.home.parent))
