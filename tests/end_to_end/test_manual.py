"""The commands and examples of the README and the manual, typed as they stand."""

import shutil

import polars as pl
import pytest
import torch

from authors import authors_tensors
from brainpro.config import load_plan
from processes import shell
from support import CAP, busy_or_calm, examples, write_recording

pytestmark = pytest.mark.slow
README, TUTORIAL = "../README.md", "tutorials/first-decoder.md"
USING, PROJECT = "guides/using-models.md", "guides/project.md"
EEGMAT = "data/downloads/physionet.org/files/eegmat/1.0.0"


def commands(page):
    return [line.partition("#")[0].strip() for line in "".join(examples(page, "sh")).splitlines()]


def run(command, folder, **variables):
    done = shell(command, folder, **variables)
    assert done.returncode == 0, f"{command}\n{done.stdout}"
    return done.stdout


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """After the tutorial, with three people's small files in place of its download."""
    folder = tmp_path_factory.mktemp("manual")
    _install, download, copy, *steps = examples(TUTORIAL, "sh")
    assert "To download: about" in shell(f"{download.strip()} --dry-run", folder).stdout
    for person in (0, 1, 2, 20):
        for number, kind in enumerate(["calm", "busy"], 1):
            file = folder / EEGMAT / f"Subject{person:02}_{number}.edf"
            write_recording(file, busy_or_calm(person, kind, 24), CAP, 250)
    for step in [copy.replace("seq -w 0 19", "seq -w 0 02"), *steps]:
        run(f"set -e\n{step}", folder)
    shutil.rmtree(folder / "data/downloads")
    return folder


def test_labelled_folder_becomes_predictions(folder):
    (own,) = [each for each in examples(README, "sh") if "brainpro train" in each]
    assert {line.partition("#")[0].strip() for line in own.splitlines()} <= {*commands(TUTORIAL)}
    assert pl.read_csv(folder / "new.csv")["label"].to_list() == ["arithmetic"] * 6
    assert "3 unseen people in 3 folds" in (folder / "data/results/lab/results.md").read_text()
    assert "Nothing was pretrained" in (folder / "data/results/lab/report.html").read_text()


def test_using_a_model(folder):
    torch.save({"model": authors_tensors()}, folder / "brainpro-base.pth")
    for command in commands(USING):
        run(command, folder)
    for code in examples(USING, "python"):
        (folder / "example.py").write_text(code)
        assert "nan" not in run("python example.py", folder)
    assert load_plan("tuned", folder).profile.model == "base"
    assert run("brainpro predict new.edf --model models/mine -o mine.csv", folder)


def test_other_pages(folder):
    run("brainpro init", folder)
    for page in (USING, PROJECT):
        text = examples(page, "yaml")[-1].replace("lab.yaml", "growing.yaml")
        (file := folder / text.splitlines()[0].removeprefix("# ")).write_text(text)
        assert load_plan(file.stem, folder).benchmarks
    for command in [*commands(README)[-2:], *commands(PROJECT), *commands("guides/datasets.md")]:
        if command.startswith("brainpro ui"):  # which serves until it is stopped
            continue
        # Whether the disk here has room for those downloads is beside the point.
        said = shell(command, folder, BRAINPRO_PROFILE="lab")
        assert said.returncode == 0 or "To download: about" in said.stdout, said.stdout
    (folder / "launchpad.yaml").write_text(examples(PROJECT, "yaml")[0])
    torch.save({"model": authors_tensors()}, folder / "theirs.pth")
    run("brainpro import-checkpoint theirs.pth -o theirs", folder)
    run("brainpro train recordings --name given --pretrained theirs --dry-run", folder)
    run("dagster job launch -j pretrain --config launchpad.yaml", folder, BRAINPRO_PROFILE="given")
