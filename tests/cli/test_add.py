"""`brainpro add` and `brainpro inspect`."""

import json
import re

import numpy as np
import pytest
from click.testing import CliRunner

import writers
from brainpro.cli import main
from brainpro.datasets.patterns import propose
from brainpro.errors import BrainProError
from support import CHANNELS, noise


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        ("sub-01_task-a.edf sub-02_task-b.edf", "sub-{subject}_task-{task}.edf"),
        ("S001/S001R01.edf S002/S002R14.edf", "S{subject}/S{subject}R{run}.edf"),
        ("Subject00_1.EDF Subject01_2.edf", "Subject{subject}_{run}.edf"),
        ("rest/VP1.vhdr task/VP1.vhdr task/VP2.vhdr", "{task}/VP{subject}.vhdr"),
        ("P01_eyes_open.set P01_rest.set P02_rest.set", "P{subject}_{task}.set"),
        ("P01_rest.edf C01_rest.edf", "{subject}_rest.edf"),
        ("sub1_day1.edf sub2_day2.edf pilot.edf", "sub{subject}_day{day}.edf"),
        (
            "sub1_a.edf sub2_b.edf sub2_b(1).edf sub3_a.bdf",
            "sub{subject}_{task}.edf sub{subject}_a.bdf",
        ),
        (
            "sub-1_task-a.edf sub-1_task-b_run-2.edf",
            "sub-{subject}_task-{task}_run-{run}.edf sub-{subject}_task-{task}.edf",
        ),
        # Nothing here says who is who.
        ("rec001.edf rec002.edf", None),
        ("01_rest.edf 02_rest.edf", None),
        ("anna/s1.edf anna/s2.edf bob/s1.edf", None),
        ("S1/P01.edf S2/P01.edf S1/P02.edf", None),
        ("P300_anna.edf P300_ben.edf", None),
        ("Patient_2023-01-05.edf Patient_2024-02-11.edf", None),
        ("sub-annaPre.edf sub-annaPost.edf", None),
        ("sub01a.edf sub01b.edf sub02a.edf", None),
        ("sub01.edf a.edf b.edf", None),
    ],
)
def test_patterns_are_proposed_only_where_paths_name_the_subject(paths, expected):
    assert propose(paths.split()) == (expected and expected.split())


@pytest.fixture
def brainpro(project, monkeypatch):
    (project.folder / "configs/datasets/lab.yaml").unlink()
    monkeypatch.chdir(project.folder)

    def run(command):
        return CliRunner().invoke(main, command, catch_exceptions=False)

    return run


ADD = "add lab --name lab --process motor"


def test_added_folder_runs_as_it_is(project, brainpro):
    hum = 30 * np.sin(2 * np.pi * 60 * np.arange(1600) / 200)
    for number, name in enumerate(["Sub 1/répos #1.EDF", "Sub 1/calcul.EDF", "Sub 2/calcul.EDF"]):
        (project.lab / name).parent.mkdir(exist_ok=True)
        writers.edf(
            project.lab / name, noise(number) + hum, ["T3", "Cz", "EKG"], 200, [(1, 0, "go")]
        )
    (project.lab / "Sub 2/broken.edf").write_text("x")
    (project.lab / "people.csv").write_text("Subject;Group\n1;a\n2;b\n")
    (project.lab / "readme.txt").write_text("x")
    shown = brainpro(ADD)
    assert shown.exit_code == 0, shown.output
    for fact in (
        "2, with 2 each",
        "go (3)",
        "EKG: not EEG",
        "broken.edf: it cannot",
        "Field group",
    ):
        assert fact in shown.output
    dataset = project.plan.datasets["lab"]
    assert (dataset.folder, dataset.mains, dataset.table.file) == ("lab", 60, "people.csv")
    assert project.index().group_by("subject").len().sort("subject").rows() == [("1", 16), ("2", 8)]


def test_files_without_a_subject_are_one_person_and_no_benchmark(project, brainpro):
    for number in range(3):
        project.record(f"lab/rec_{number}.edf", noise(number))
    assert "'rec_{part1}.edf', with {subject}" in brainpro(ADD).output
    assert project.index()["subject"].unique().to_list() == ["unknown"]
    project.add_events_benchmark(["a", "b"])
    with pytest.raises(BrainProError, match="must know whose each recording is"):
        project.windows()


def test_table_is_believed_over_what_the_paths_seem_to_say(project, brainpro):
    for number in (1, 2, 3):
        project.record(f"lab/S{number}.edf", noise(number))
    (project.lab / "log.csv").write_text("file,participant\nS1,7\nS2,7\nS3,8\n")
    brainpro(ADD)
    assert project.index().filter(onset=0)["subject"].to_list() == ["7", "7", "8"]


def test_arrays_are_added_with_their_description(project, brainpro):
    for subject in (1, 2):
        writers.csv(project.lab / f"sub{subject}.csv", noise(subject), CHANNELS)
    (project.lab / "people.csv").write_text("subject,age\n1,30\n2,40\n")
    assert "Set `sfreq`" in brainpro(ADD).output
    assert brainpro(f"{ADD} --sfreq 200 --unit uV --replace").exit_code == 0
    assert len(project.index()) == 16


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (ADD.replace("motor", "motr"), "Did you mean motor?"),
        (ADD.replace("name lab", "name ../x"), "use letters and digits"),
        (ADD.replace("name lab", "name eegmat"), "Choose another --name"),
        (ADD.replace("add lab", "add configs"), "holds no recording"),
        (f"{ADD} --mains 55", "give 50, 60, auto or null"),
        (f"{ADD} --files {{task}}.edf", "needs {subject}"),
        ("inspect lab", "is a folder"),
        ("inspect configs/profiles/test.yaml", "its ending is none of .edf"),
        ("inspect lab/1_1.edf --cap biosemi", "Choose from"),
    ],
)
def test_mistake_gets_a_message_and_writes_nothing(project, brainpro, command, message):
    project.add_corpus()
    shown = brainpro(command)
    assert (shown.exit_code, message in shown.output) == (1, True), shown.output
    assert not list((project.folder / "configs/datasets").iterdir())


def test_edited_yaml_is_not_overwritten(project, brainpro):
    project.add_corpus()
    project.configure("datasets/lab", folder="mine")
    assert brainpro(ADD).exit_code == 1
    assert "mine" in (project.folder / "configs/datasets/lab.yaml").read_text()


def test_inspect_uses_the_settings_of_the_files_dataset(project, brainpro):
    sine = 20 * np.sin(2 * np.pi * 10 * np.arange(60 * 500) / 500)
    project.record("lab/sub1.edf", np.array([sine + 900, 2 * sine]), ["Ch1", "ECG"], 500)
    refused = brainpro("inspect lab/sub1.edf --json")
    assert refused.exit_code == 1
    assert "or the electrodes with `--channels`" in refused.stderr
    assert [channel["site"] for channel in json.loads(refused.stdout)["channels"]] == [None, None]

    brainpro(f"{ADD} --channels C3,")
    facts = json.loads(brainpro("inspect lab/sub1.edf --json").stdout)
    assert (facts["sfreq"], facts["seconds"], facts["fields"]) == (500, 60, {"subject": "1"})
    assert facts["channels"][0] == {
        "name": "Ch1",
        "site": "C3",
        "reason": "by name",
        "rms_uv": pytest.approx(20 / 2**0.5, rel=0.01),
    }
    assert re.search(r"Ch1 +C3 +14\.\d +by name", brainpro("inspect lab/sub1.edf").output)
