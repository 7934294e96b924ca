"""The commands and examples of the README and the manual, typed as they stand."""

import polars as pl
import pytest
import torch

from authors import authors_tensors
from brainpro.config import load_plan
from processes import shell
from support import CAP, busy_or_calm, examples, write_recording

pytestmark = pytest.mark.slow
README = "../README.md"


def commands(page):
    return "".join(examples(page, "sh")).splitlines()


def run(command, folder, **variables):
    done = shell(command, folder, **variables)
    assert done.returncode == 0, f"{command}\n{done.stdout}"
    return done.stdout


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """After the README's way from labelled files to predictions."""
    folder = tmp_path_factory.mktemp("manual")
    for person in range(1, 4):
        for task, kind in {"relax": "calm", "arithmetic": "busy"}.items():
            file = folder / f"recordings/sub-{person:02}_task-{task}.edf"
            write_recording(file, busy_or_calm(person, kind, 24), CAP, 250)
    write_recording(folder / "new.edf", busy_or_calm(9, "busy", 24), CAP, 250)
    (own,) = [each.splitlines() for each in examples(README, "sh") if "brainpro train" in each]
    assert len(own) <= 5
    for command in own[2:]:  # the first two install
        run(command, folder)
    return folder


def test_labelled_folder_becomes_predictions(folder):
    assert pl.read_csv(folder / "new.csv")["label"].to_list() == ["arithmetic"] * 6
    assert "3 unseen people in 3 folds" in (folder / "data/results/lab/results.md").read_text()
    assert "Nothing was pretrained" in (folder / "data/results/lab/report.html").read_text()


def test_using_a_model(folder):
    torch.save({"model": authors_tensors()}, folder / "brainpro-base.pth")
    for command in commands("using.md"):
        if command != "brainpro train recordings --name lab":  # as in the README
            run(command, folder)
    for code in examples("using.md", "python"):
        (folder / "example.py").write_text(code)
        assert "nan" not in run("python example.py", folder)
    assert load_plan("tuned", folder).profile.model == "base"
    assert run("brainpro predict new.edf --model models/mine -o mine.csv", folder)


def test_other_pages(folder):
    run("brainpro init", folder)
    for page in ("using.md", "ui.md"):
        text = examples(page, "yaml")[-1].replace("lab.yaml", "growing.yaml")
        (file := folder / text.splitlines()[0].removeprefix("# ")).write_text(text)
        assert load_plan(file.stem, folder).benchmarks
    listed = [*commands(README)[-5:-1], *commands("upkeep.md"), *commands("datasets.md")]
    for command in listed:
        # Whether the disk here has room for those downloads is beside the point.
        said = shell(command, folder, BRAINPRO_PROFILE="lab")
        assert said.returncode == 0 or "To download: about" in said.stdout, said.stdout
    (folder / "launchpad.yaml").write_text(examples("ui.md", "yaml")[0])
    torch.save({"model": authors_tensors()}, folder / "theirs.pth")
    run("brainpro import-checkpoint theirs.pth -o theirs", folder)
    run("brainpro train recordings --name given --pretrained theirs --dry-run", folder)
    run("dagster job launch -j pretrain --config launchpad.yaml", folder, BRAINPRO_PROFILE="given")
