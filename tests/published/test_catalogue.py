"""The shipped profiles, what a run says before it starts, and the list of datasets."""

import json
import os
import re
import shutil

import pytest
from click.testing import CliRunner

import releases
from brainpro import cli
from brainpro.config import load_plan
from brainpro.config.files import all_names
from brainpro.errors import BrainProError
from brainpro.stages.checks.folds import checked_folds
from brainpro_assets.graph import build_definitions
from processes import shell
from support import REPOSITORY, noise, write_recording

GATED = """seed seed-iv seed-fra seed-ger emobrain grasp-and-lift tuep tusz tusl faced seed-v
seed-vii"""


@pytest.fixture
def brainpro(project, monkeypatch):
    """Runs the command in this process, which suits all but a run that starts."""
    monkeypatch.chdir(project.folder)
    monkeypatch.setattr("os.environ", {"BRAINPRO_HOME": str(project.workspace.home)})
    monkeypatch.setattr("os.execv", lambda *_: print("started"))
    return lambda command: CliRunner().invoke(cli.main, command, catch_exceptions=False)


def supply_tusl(project, patients):
    for n in patients:
        write_recording(project.supplied("tusl") / f"edf/p{n % 38}_s{n:03}_t000.edf", noise(n, 2))


def test_the_papers_recipes(tmp_path):
    benchmarks = load_plan("paper", tmp_path).benchmarks
    recipes = {name: each.finetuning for name, each in benchmarks.items()}
    keys = ("learning_rate", "hidden_factor", "dropout", "pooling", "weight_decay")
    assert {
        name: (*own.branches, *(getattr(own, key) for key in keys), own.epochs_for(1)[1])
        for name, own in recipes.items()
    } == {
        "faced": ("affective", 5e-4, 8, 0.1, "all", 0.05, 50),
        "seed-v": ("affective", 3e-4, 1, 0.1, "all", 0.05, 50),
        "seed-vii": ("affective", 3e-4, 8, 0.1, "all", 0.05, 50),
        "bci-iv-2a": ("motor", 1e-3, 1, 0.2, "avg", 0.05, 50),
        "shu": ("motor", 1e-4, 1, 0.1, "avg", 0.05, 50),
        "mental-arithmetic": ("affective", 1e-4, 1, 0.1, "mean", 0.05, 50),
        "mumtaz2016": ("affective", 1e-4, 2, 0.1, "avg", 0.05, 50),
        "bcic2020-3": ("other", 3e-4, 1, 0.1, "mean", 0.1, 50),
        "atten": ("affective", 1e-3, 4, 0.1, "avg", 0.05, 30),
    }
    for each in benchmarks.values():
        assert [name for name, one in each.protocols.items() if one.expect] == [
            "sound",
            "reference",
        ]


def test_open_has_all_that_downloads_and_paper_trains_on_no_benchmark(brainpro, project):
    listed = {each["name"]: each for each in json.loads(brainpro("datasets --json").output)}
    is_open = {name for name, each in listed.items() if each["access"] == "open"}
    assert load_plan("open", project.folder).datasets.keys() == is_open
    paper = load_plan("paper", project.folder)
    assert not paper.profile.corpus.keys() & {each.dataset for each in paper.benchmarks.values()}
    assert paper.datasets.keys() - is_open == set(GATED.split())
    for name in ("open", "paper"):
        plan = load_plan(name, project.folder)
        assert plan.model_validate(plan.model_dump(mode="json")) == plan  # as training gets it
        job = build_definitions(project.workspace, plan).resolve_job_def("all")
        checks = [key.name for key in job.asset_layer.asset_graph.asset_check_keys]
        assert sum(name.startswith("counts_of") for name in checks) == len(plan.benchmarks)
    for name in paper.datasets.keys() | is_open:
        assert listed[name]["licence"] and listed[name]["citation"]


def test_datasets_lists_roles_and_state(brainpro, project):
    supply_tusl(project, range(3))
    project.configure("datasets/typo", foldr="x")
    listed = {each["name"]: each for each in json.loads(brainpro("datasets --json").output)}
    assert {
        name: (listed[name]["roles"], listed[name]["access"], listed[name]["state"])
        for name in ("eegmmidb", "faced", "tusl", "lab", "typo")
    } == {
        "eegmmidb": (["corpus", "benchmark"], "open", "not downloaded"),
        "faced": (["benchmark"], "account", "missing"),
        "tusl": (["corpus"], "agreement", "incomplete"),
        "lab": (["corpus"], "local", "ready"),
        "typo": (["corpus"], None, "invalid"),
    }
    assert re.search(
        r"shu +benchmark +motor +open +1.4 GB +not d.* CC BY 4.0 +Ma et",
        brainpro("datasets").output,
    )
    assert "lacks 109 of 112 recordings" in brainpro("datasets tusl").output
    assert "Did you mean faced?" in brainpro("datasets facd").output


def test_dry_run_lists_everything_missing_at_once_and_starts_nothing(brainpro, project):
    for command in ("run --profile paper --dry-run", "run --profile paper"):
        result = brainpro(command)
        assert result.exit_code == 1
        for name in GATED.split():
            assert re.search(rf"\n{name} \(.*\) is missing", result.output)
            assert f"Put the files in {project.supplied(name)}," in result.output
        assert "https://bcmi.sjtu.edu.cn/home/seed/seed-v.html" in result.output
        assert "started" not in result.output
        assert ("65 GB, 108 files" in " ".join(result.output.split())) == ("dry" in command)
    assert "faced" not in brainpro("run pretrain --profile paper --dry-run").output
    assert not project.workspace.home.exists()


def test_dry_run_counts_only_what_is_selected_and_absent(brainpro, project):
    assert re.search(
        r"eegmmidb +not downloaded +74 MB, 33 files",
        brainpro("run --profile physionet --dry-run").output,
    )
    write_recording(
        project.workspace.home / "downloads/physionet.org/files/eegmat/1.0.0/Subject00_1.edf",
        noise(1),
    )
    result = brainpro("run --profile physionet --dry-run")
    assert re.search(r"eegmat +partly downloaded +178 MB, 71 files", result.output)
    assert (result.exit_code, "started" in result.output) == (0, False)
    project.configure("datasets/eegmat", extends="eegmat", gigabytes=9e6)
    assert "and the disk has" in brainpro("run --profile physionet").output


def test_dry_run_names_what_a_mirror_folder_lacks(brainpro, project, tmp_path):
    releases.at(tmp_path, "mirror/physionet.org/files/eegmat/1.0.0/Subject00_1.edf").touch()
    os.environ["BRAINPRO_MIRROR"] = str(tmp_path / "mirror")
    output = brainpro("run --profile open --dry-run").output
    assert re.search(r"eegmat: \S+/Subject00_2.edf, \S+, and 69 more", output)
    assert "ds002721: s3.amazonaws.com/openneuro.org/ds002721\n" in output
    classes = {"rest": {"subject": 0, "run": 1}, "busy": {"subject": 1, "run": 2}}
    project.configure("benchmarks/pair", extends="mental-arithmetic", classes=classes)
    project.use("pair")
    assert re.search(
        r"eegmat: \S+/Subject01_2.edf\n", brainpro("run --profile test --dry-run").output
    )


def test_supplied_files_are_checked(brainpro, project):
    project.configure("profiles/test", corpus=["shu"])
    root = project.supplied("shu")
    releases.at(root, "mat.zip").touch()
    assert "Unpack mat.zip" in brainpro("run --profile test").output
    for subject in range(1, 26):
        for session in range(1, 5 if subject == 7 else 6):
            releases.at(root, f"S{subject:02}/d{session}.mat").touch()
    assert (
        "shu (about 1.4 GB) lacks subject 7, session 5.\n" in brainpro("run --profile test").output
    )
    project.configure("profiles/test", corpus={"shu": {"select": {"subject": "1..6"}}})
    assert brainpro("run --profile test").output == "started\n"


def touch(root, names):
    for name in names:
        releases.at(root, name).touch()


def state(brainpro, name):
    return json.loads(brainpro(f"datasets {name} --json").output)[0]["state"]


def test_copies_and_other_releases_files_fill_no_gap(brainpro, project):
    supply_tusl(project, range(56))
    shutil.copytree(project.supplied("tusl") / "edf", project.supplied("tusl") / "backup")
    touch(project.supplied("tusl"), (f"p{n % 38}_s{n:03}_t000 (1).edf" for n in range(56)))
    assert "lacks 56 of 112 recordings" in brainpro("datasets tusl").output
    for name in ("seed", "seed-fra", "seed-v", "seed-vii"):
        files = (f"{n}_{day}_20180411.cnt" for n in range(1, 17) for day in (1, 2, 3))
        touch(project.supplied(name), files)
        assert state(brainpro, name) == ("ready" if name == "seed-v" else "missing")


def test_the_complete_layout_is_used(brainpro, project):
    touch(project.supplied("seed-vii"), (f"EEG_raw/{n}_20221015_1.cnt" for n in range(1, 21)))
    assert state(brainpro, "seed-vii") == "incomplete"
    touch(project.supplied("seed-vii"), (f"EEG_preprocessed/{n}.mat" for n in range(1, 21)))
    assert state(brainpro, "seed-vii") == "ready"


def test_dry_run_finds_a_selection_of_nothing(brainpro, project):
    project.configure("profiles/test", corpus={"eegmmidb": {"select": {"subject": 1, "run": 15}}})
    assert "no recording with run 15" in brainpro("run --profile test --dry-run").output


def test_two_releases_in_one_folder_do_not_share_their_ids(project, tmp_path):
    for n in (0, 28, 32):
        write_recording(tmp_path / f"all/mmi/S{n:03}/S{n:03}R03.edf", noise(n))
        for run in (1, 2):
            write_recording(tmp_path / f"all/mat/Subject{n:02}_{run}.edf", noise([n, run]))
    for name in ("eegmat", "eegmmidb"):
        project.configure(f"datasets/{name}", extends=name, folder=str(tmp_path / "all"))
    project.use("eegmmidb")
    project.use("mental-arithmetic", protocols="reference")
    corpus, windows = project.index("eegmmidb"), project.windows("eegmat")
    folds = checked_folds(project.workspace, project.plan, "mental-arithmetic", windows, corpus)
    assert folds["reference"][0].test == ["32"]


def test_a_copy_elsewhere_is_named_in_a_file_of_the_same_name(project, tmp_path):
    releases.shu(tmp_path / "mine", [3], [1])
    project.configure("datasets/shu", extends="shu", folder=str(tmp_path / "mine"))
    project.use("shu")
    assert len(project.index("shu", "shu")) == 5


def test_no_way_of_running_trains_on_a_partial_corpus_unasked(project):
    supply_tusl(project, range(3))
    project.configure("profiles/test", corpus=["tusl", "tuep"])
    with pytest.raises(BrainProError, match=r"(?s)tuep is missing.*isip\.piconepress\.com"):
        project.corpus()
    project.configure("profiles/test", corpus=["tusl"])
    with pytest.raises(BrainProError, match=r"lacks tusl \(109 of 112 recordings\).*allow_partial"):
        project.corpus()
    project.configure("datasets/tusl", extends="tusl", expect={"recordings": 3}, max_loss=0.5)
    next(project.supplied("tusl").rglob("*.edf")).write_bytes(b"")
    with pytest.raises(BrainProError, match=r"lacks tusl \(1 (truncated|unreadable)\)"):
        project.corpus()
    assert not project.built("corpus")


@pytest.mark.slow
def test_a_partial_run_says_what_it_lacks(project):
    supply_tusl(project, range(3))
    project.configure(
        "profiles/test", corpus=["tusl", "tuep"], benchmarks=["faced"], rows="bandpower"
    )
    result = shell("brainpro run --profile test --allow-partial", project.folder)
    assert result.returncode == 0, result.stdout
    text = (project.workspace.home / "results/test/results.md").read_text()
    assert "partial. It lacks all of tuep, tusl (109 of 112 recordings)." in text
    assert "left out, for lack of their files: faced." in text


def test_changing_what_a_benchmark_cuts_drops_the_inherited_counts(project):
    project.configure("profiles/test", benchmarks=["mine"], rows="bandpower")
    project.configure("benchmarks/mine", extends="mental-arithmetic", finetuning={"epochs": 3})
    assert project.plan.benchmarks["mine"].protocols["sound"].expect.windows == 1080
    project.configure("benchmarks/mine", windows={"seconds": 2})
    assert project.plan.benchmarks["mine"].protocols["sound"].expect is None


def test_the_manual_says_of_each_dataset_what_it_was_run_on(tmp_path):
    page = (REPOSITORY / "docs/guides/datasets.md").read_text()
    rows = re.findall(r"(?m)^\| (`.*?`) \|.*\| (Real|Generated)\b", page)
    said = {name for names, _ in rows for name in re.findall(r"`(.*?)`", names)}
    assert said == {name for name in all_names(tmp_path, "datasets") if "simulated" not in name}
