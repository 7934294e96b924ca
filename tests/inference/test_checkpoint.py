"""A checkpoint in the authors' layout, with drawn weights, and models from a hub on loopback."""

import argparse
import hashlib
import json
import os
import shutil

import numpy as np
import polars as pl
import pytest
import torch
from click.testing import CliRunner

from authors import PARITY, authors_tensors
from brainpro import Model
from brainpro.artifacts.latest import read_note
from brainpro.cli import main
from brainpro.errors import BrainProError
from brainpro_core import BrainPro
from processes import shell
from support import Project, failures_of

ENCODERS = {k: v for k, v in authors_tensors().items() if k.startswith("encoders.")}


def as_training_saves_it():
    optimiser = {
        "state": {0: {"step": torch.tensor(3.0)}},
        "param_groups": [{"lr": np.float64(1e-5)}],
    }
    extras = {
        "scaler": {"scale": 1024.0},
        "epoch": np.int64(29),
        "args": argparse.Namespace(lr=1e-4),
    }
    return {"model": authors_tensors(), "optimizer": optimiser, **extras}


@pytest.fixture
def convert(tmp_path):
    def run(content, status=0):
        if content is not None:
            torch.save(content, tmp_path / "base.pth")
        arguments = ["import-checkpoint", str(tmp_path / "base.pth"), "-o", str(tmp_path / "model")]
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return run


@pytest.mark.parametrize(
    "content",
    [
        as_training_saves_it,
        authors_tensors,
        lambda: {"state_dict": {f"module.{k}": v for k, v in ENCODERS.items()}},
    ],
)
def test_converted_model_gives_the_authors_tokens(convert, tmp_path, content):
    assert "non-commercial" in convert(content())
    assert "non-commercial" in (tmp_path / "model/README.md").read_text()
    case, facts = next(iter(json.loads((PARITY / "cases.json").read_text()).items()))
    with np.load(PARITY / "cases.npz") as arrays:
        tokens = BrainPro.load(tmp_path / "model").encode(
            arrays[f"{case}_signal"], facts["channels"]
        )
        assert torch.stack([*tokens.values()]).numpy() == pytest.approx(
            arrays[f"{case}_tokens"], abs=2e-3
        )
    assert "model exists" in convert(None, status=1)


def test_every_fault_is_listed_and_nothing_is_written(convert, tmp_path):
    tensors = dict(authors_tensors())
    del tensors["decoders.1.pos_embedding"], tensors["encoders.3.transformer.norm.bias"]
    tensors["head.weight"] = torch.zeros(1)
    tensors["encoders.0.to_token.to_out.0.weight"] = torch.zeros(40960, 64)
    tensors["mask_token"] = torch.full((1, 1, 20), torch.nan)
    assert convert(tensors, status=1).splitlines()[1:] == [
        "  2 missing: encoders.3.transformer.norm.bias; decoders.1.pos_embedding",
        "  1 extra: head.weight",
        "  1 misshapen: encoders.0.to_token.to_out.0.weight is (40960, 64), not (64, 40960)",
        "  1 not finite numbers: mask_token",
    ]
    assert [each.name for each in tmp_path.iterdir()] == ["base.pth"]


def test_file_cannot_run_code(convert, tmp_path):
    class Maker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    assert "mkdir, and nothing that could run code" in convert({"model": {}, "args": Maker()}, 1)
    assert not (tmp_path / "ran").exists()
    for content in (b"", b"<html>Sign in</html>", (tmp_path / "base.pth").read_bytes()[:200]):
        (tmp_path / "base.pth").write_bytes(content)
        assert "no PyTorch checkpoint" in convert(None, status=1)


@pytest.mark.slow
def test_profile_names_the_encoders_in_place_of_pretraining(
    convert, project, tmp_path, monkeypatch
):
    convert(ENCODERS)
    project.train_in_this_process(monkeypatch)
    project.add_benchmark()
    recipe = {"epochs": 1, "seeds": 0, "linear_probe": True}
    project.configure(
        "profiles/test",
        pretrained=str(tmp_path / "model"),
        rows="brainpro",
        finetuning=recipe,
        decoders=True,
    )
    assert "differs from model tiny" in failures_of(project.execute("pretrain"))["pretrained_model"]
    project.configure("profiles/test", model="base")
    assert not {"corpus", "raw/lab"} & project.materialise().keys()
    results = project.workspace.home / "results/test"
    assert "Nothing was pretrained here" in (results / "results.md").read_text()
    assert str(tmp_path) not in (results / "report.html").read_text()
    assert "non-commercial" in (project.decoder() / "README.md").read_text()
    weights = [
        BrainPro.load(tmp_path / "model").encoder("motor"),
        Model.load(project.decoder()).network.encoders[1],
    ]
    assert torch.equal(*(each.front_end.channel_filters for each in weights))

    # The authors' corpus holds this dataset.
    (project.folder / "configs/datasets/exam.yaml").rename(
        project.folder / "configs/datasets/siena.yaml"
    )
    project.configure("benchmarks/task", dataset="siena")
    (check,) = [each for each in project.execute().get_asset_check_evaluations() if not each.passed]
    assert "The imported model saw siena" in check.description

    project.add_corpus()
    project.configure(
        "profiles/test",
        pretrained=None,
        benchmarks=[],
        pretraining={"start_from": str(tmp_path / "model")},
    )
    with pytest.raises(BrainProError, match="no decoders to pretrain with"):
        project.corpus()


@pytest.mark.slow
def test_own_model_in_place_of_pretraining_gives_the_same_and_still_guards_its_people(
    trained, tmp_path, monkeypatch
):
    project = Project.at(
        shutil.copytree(trained.folder, tmp_path / "copy", ignore=shutil.ignore_patterns("data"))
    )
    project.train_in_this_process(monkeypatch)
    name = read_note(trained.workspace, "test", "pretrained_model").artifact
    shutil.copytree(trained.workspace.home / name, project.folder / "given")
    (project.folder / "given/README.md").write_text("In my own words.")
    project.configure(
        "profiles/test", pretrained="given", benchmarks="cued", pretraining={}, decoders=False
    )
    project.materialise()
    assert project.saved().drop("run").equals(trained.saved().filter(benchmark="cued").drop("run"))
    shutil.copy(project.lab / "1_1.edf", project.folder / "exam/4_calm.edf")
    project.configure("profiles/test", benchmarks="task")
    (check,) = [each for each in project.execute().get_asset_check_evaluations() if not each.passed]
    assert "subject 1 of lab" in check.description


def publish(server, repository, folder):
    """As the hub's API lists and serves a repository."""
    commit, files = "c" * 40, sorted(each for each in folder.iterdir() if each.is_file())

    def serve(handler, file):
        server.faults[handler.path.strip("/")].append(serve)
        content = file.read_bytes()
        handler.answer(
            content, ETag=f'"{hashlib.sha256(content).hexdigest()}"', **{"X-Repo-Commit": commit}
        )

    listing = {"id": repository, "sha": commit, "siblings": [{"rfilename": f.name} for f in files]}
    tree = [
        {"type": "file", "path": f.name, "size": f.stat().st_size, "oid": "0" * 40} for f in files
    ]
    for path in ("", "/revision/main"):
        server.pages[f"api/models/{repository}{path}"] = lambda _: listing
    server.pages[f"api/models/{repository}/tree/{commit}"] = lambda _: tree
    for file in files:
        for revision in ("main", commit):
            path = f"{repository}/resolve/{revision}/{file.name}"
            server.files[path], server.faults[path] = file, [serve]


@pytest.mark.slow
def test_models_and_the_checkpoint_by_hub_id(server, trained, tmp_path):
    def run(command):
        return shell(
            f"brainpro {command}",
            tmp_path,
            HF_ENDPOINT=server.url,
            HF_HOME=tmp_path / "hub",
            HF_HUB_ETAG_TIMEOUT=10,  # and not what a developer has set for another hub
            NO_PROXY="*",
            no_proxy="*",
        )

    decoder = shutil.copytree(trained.decoder(), tmp_path / "upload")
    (decoder / "code.py").write_text("raise SystemExit")
    publish(server, "lab/decoder", decoder)
    predict = f"predict '{trained.folder}/exam/4_calm.edf' -o out.parquet --model"
    assert (done := run(f"{predict} lab/decoder")).returncode == 0, done.stdout
    expected = Model.load(decoder).predict(trained.folder / "exam/4_calm.edf")
    assert pl.read_parquet(tmp_path / "out.parquet")["p_calm"].to_list() == pytest.approx(
        expected["p_calm"].to_list(), abs=1e-5
    )
    assert not any("code.py" in each for each in server.requests)
    server.requests.clear()
    assert (run(f"{predict} lab/decoder").returncode, server.requests) == (0, [])
    absent = run(f"{predict} lab/nothing")
    assert (absent.returncode, "the Hugging Face hub did not give it" in absent.stdout) == (1, True)

    (tmp_path / "theirs").mkdir()
    torch.save(as_training_saves_it(), tmp_path / "theirs/brainpro-base.pth")
    publish(server, "dycs/BrainPro-V1", tmp_path / "theirs")
    assert (done := run("import-checkpoint dycs/BrainPro-V1 -o base")).returncode == 0, done.stdout
    assert len(BrainPro.load(tmp_path / "base").decoders) == 3
