"""What `brainpro train` makes of a folder, short of the training."""

import re
import shlex
from itertools import product

import pytest
from click.testing import CliRunner

from brainpro.cli import main
from brainpro.config import load_plan
from brainpro.datasets.choice import choose
from brainpro.datasets.sidecars import Folder, walk
from brainpro.errors import BrainProError
from support import noise, write_recording


class Train:
    """`said` is what the last call printed."""

    def __init__(self, folder):
        self.folder, self.said = folder, ""

    def __call__(self, names, *options, events=(), status=0):
        for number, name in enumerate(names):
            write_recording(self.folder / name, noise(number), events=events)
        self.command("train", self.folder.name, "--dry-run", *options, status=status)
        return self.said if status else load_plan("my-eeg").benchmarks["my-eeg"]

    def command(self, *arguments, status=0):
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert result.exit_code == status, result.output
        self.said = result.output
        return self.said

    def recordings(self):
        """As a run would take them."""
        listed = Folder(self.folder, walk(self.folder))
        return {each.name: each for each in choose(load_plan("my-eeg"), "my-eeg", listed)}

    def offered(self):
        return [shlex.split(line) for line in re.findall(r"\n    (--.*)", self.said)]


@pytest.fixture
def train(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BRAINPRO_PROFILE", "")  # which the command sets
    monkeypatch.delenv("BRAINPRO_HOME", raising=False)
    return Train(tmp_path / "My EEG")


def paths(layout):
    """`<a,b>.edf c.edf` is three."""
    parts = (re.split(r"<(.*?)>", each) for each in layout.split())
    choices = ([part.split(",") for part in each] for each in parts)
    return ["".join(each) for own in choices for each in product(*own)]


def test_classes_from_paths_in_any_letter_case(train):
    names = [f"sub-{n}_{task}.edf" for n in (10, 20, 30) for task in ("Rest", "math")]
    benchmark = train([*names, "sub-40_rest.edf"])
    assert (list(benchmark.classes), benchmark.protocols["sound"].folds) == (["Rest", "math"], 3)
    assert "`brainpro run --profile my-eeg` runs it" in train([], status=1)


def test_classes_that_differ_in_a_decimal_zero_stay_apart(train):
    names = [f"sub-{n}_{dose}.edf" for n in (1, 2, 3) for dose in ("0.05", "0.5", "5")]
    benchmark = train(names, "--files", "sub-{subject}_{label}.edf")
    assert list(benchmark.classes) == ["0.05", "0.5", "5"]


def test_classes_from_events(train):
    names, events = [f"sub-{n}.edf" for n in range(5)], [(1, 0, "T1"), (4, 0, "T2")]
    assert "--events A,B  from: T1 (5), T2 (5)" in train(names, events=events, status=1)
    assert "no file has T3. They have: T1 (5)" in train([], "--events", "T1,T3", status=1)
    benchmark = train([], "--events", "T1, T2", "--seconds", "2", "--offset", "0.5")
    assert (benchmark.events, benchmark.windows.offset) == (["T1", "T2"], 0.5)


def test_classes_from_a_table_with_every_class_in_every_fold(train, tmp_path):
    (tmp_path / "My EEG").mkdir()
    rows = [f"r{n}.edf;{n};{'patient' if n < 3 else 'control'}" for n in range(6)]
    (tmp_path / "My EEG/people.csv").write_text("\n".join(["File;Subject;Diagnosis", *rows]))
    benchmark = train([f"r{n}.edf" for n in range(6)], "--label", "Diagnosis")
    assert (list(benchmark.classes), benchmark.protocols["sound"].folds) == (
        ["control", "patient"],
        3,
    )


@pytest.mark.parametrize(
    ("names", "options", "words"),
    [
        (
            [f"{t}/S0{n}.edf" for t in "ab" for n in (1, 2, 3)],
            [],
            "--files '{label}/{subject}.edf' --ids-per label",
        ),
        ([f"sub-{n}_{run}.edf" for n in (1, 2, 3) for run in (1, 2)], [], "--label run  1, 2"),
        (
            [f"sub-{n}_task-{t}.edf" for n in (1, 2, 3) for t in "ab"],
            ["--label", "tsak"],
            "Did you mean task",
        ),
        ([f"sub-{n}_task-{t}.edf" for n in (1, 2) for t in "ab"], [], "need three people"),
        (
            [f"sub-{n}_task-{t}.edf" for n in (1, 2, 3) for t in "ab"],
            ["--seconds", "12"],
            "multiple of 10",
        ),
    ],
)
def test_what_is_unclear_is_asked_and_nothing_is_written(train, tmp_path, names, options, words):
    assert words in train(names, *options, status=1)
    assert not (tmp_path / "configs").exists()


@pytest.mark.parametrize(
    ("layout", "options", "people"),
    [
        ("S<1,2,3>_<anna,ben,cara>_<rest,math>.edf", [], ["1 2 3", "anna ben cara"]),
        ("P<1,2,3>/<rest,eyes_open>_<al,bo,cy>.edf", [], ["1 2 3", "al bo cy"]),
        ("S<1,2,3>_<7,8,9>_<rest,math>.edf", [], ["1 2 3", "7 8 9"]),
        ("<HC,MDD>/sub-<1,2,3>.edf", [], ["HC1 HC2 HC3 MDD1 MDD2 MDD3", "1 2 3"]),
        ("HC/sub-<1,2,3>_a.edf PD/sub-<1,2,3>.edf", [], ["HC1 HC2 HC3 PD1 PD2 PD3", "1 2 3"]),
        (
            "sub<1,2,3>_<HC,PD>_<EO,EC>.edf",
            ["--label", "task"],
            ["HC1 HC2 HC3 PD1 PD2 PD3", "1 2 3"],
        ),
        ("<X,Y>/sub-<1,2,3>_<a,b>.edf", [], ["X1 X2 X3 Y1 Y2 Y3", "1 2 3"]),
        ("<HC,PD><1,2,3>.edf HC4.edf", [], ["HC1 HC2 HC3 HC4 PD1 PD2 PD3", "1 2 3 4"]),
        (
            "<HC,PD>/<1,2,3>.edf",
            ["--files", "**/{subject}.edf"],
            ["HC1 HC2 HC3 PD1 PD2 PD3", "1 2 3"],
        ),
        ("<al,bo,cy>/<rest,math>.edf", [], ["al bo cy"]),
    ],
)
def test_each_reading_of_unclear_paths_comes_with_options_that_give_it(
    train, layout, options, people
):
    train(paths(layout), *options, status=1)
    found = []
    for offered in train.offered():
        train([], "--replace", *offered, *([] if "--files" in options else options))
        recordings = train.recordings().values()
        assert not any(each.reason for each in recordings)
        found.append(" ".join(sorted({each.subject.replace(" ", "") for each in recordings})))
    assert found == people


def test_add_asks_too_and_shows_both_readings(train, tmp_path):
    for name in paths("S<1,2>_<anna,ben>.edf"):
        write_recording(train.folder / name, noise(0))
    said = train.command("add", "My EEG", "--name", "lab", "--process", "other", status=1)
    assert "S2_anna.edf: person 2, task anna\n    --files 'S{subject}_{task}.edf'" in said
    assert "S2_anna.edf: person anna, session 2\n    --files 'S{session}_{subject}.edf'" in said
    assert not (tmp_path / "configs").exists()


@pytest.mark.parametrize(
    "layout",
    [
        "sub-<1,2,3>_task-<control,male>.edf",
        "sub-<1,2,3>_<anna,ben>.edf",
        "S<1,2,3>_<EO,EC>.edf",
        "P<1,2,3>_<rest,jigsaw>.edf",
        "<EyesOpen,EyesClosed>/Subject<1,2,3>.edf",
        "day<1,2>/VP<1,2,3>_<left,right>.edf",
    ],
)
def test_plain_paths_need_no_answer(train, layout):
    assert len(train(paths(layout)).classes) == 2
    assert "3 people: 1, 2, 3" in train.said


def test_ids_that_restart_in_a_table(train):
    train.folder.mkdir()
    rows = [f"r{n}.edf,{n % 3},{'patient' if n < 3 else 'control'}" for n in range(6)]
    (train.folder / "people.csv").write_text("\n".join(["file,subject,group", *rows]))
    train(paths("r<0,1,2,3,4,5>.edf"), status=1)
    assert train.offered() == [["--ids-per", "group"], ["--ids-per", "dataset"]]
    assert "Did you mean group?" in train([], "--ids-per", "grup", status=1)
    train([], "--ids-per", "group")
    assert train.recordings()["r4.edf"].subject == "control 1"


def test_rows_without_a_subject_or_label_are_nobody_and_no_class(train):
    train.folder.mkdir()
    rows = [f"r{n}.edf,{n},{'ab'[n % 2]}" for n in range(7)] + ["r7.edf,NaN,a", "r8.edf,8,#REF!"]
    (train.folder / "people.csv").write_text("\n".join(["file,subject,label", *rows]))
    assert list(train([f"r{n}.edf" for n in range(9)]).classes) == ["a", "b"]
    for fact in (
        "7 people",
        "r7.edf: the table gives no subject",
        "r8.edf: the table gives no label",
    ):
        assert fact in train.said


def test_a_run_asks_about_a_pattern_in_yaml_and_names_a_mistyped_label(train, tmp_path):
    train(paths("<ADHD,Control>/sub-<1,2,3>.edf"), "--ids-per", "group")
    write_recording(train.folder / "Contrl/sub-4.edf", noise(9))
    assert "looks like a mistyped Control" in train.recordings()["Contrl/sub-4.edf"].detail
    file = tmp_path / "configs/datasets/my-eeg.yaml"
    file.write_text(file.read_text().replace("ids_per: group", ""))
    with pytest.raises(BrainProError, match=r'(?s)6 people.*`ids_per: "group"`.*3 people'):
        train.recordings()


def test_people_classes_and_the_positive_one_are_shown(train):
    benchmark = train(paths("ADHD/sub-<1,2,6,7,11>.edf Control/sub-<3,4,5,8,9,10,12>.edf"))
    assert (list(benchmark.classes), benchmark.protocols["sound"].folds) == (["Control", "ADHD"], 5)
    said = " ".join(train.said.split())
    assert "Class People Recordings ADHD 5 5 Control 7 7" in said
    assert "Control/sub-9.edf 9 Control" in said
    assert "The positive class is ADHD, since Control sounds like a control" in said
    assert list(train([], "--replace", "--positive", "control").classes) == ["ADHD", "Control"]
    assert "Did you mean ADHD?" in train([], "--replace", "--positive", "ADH", status=1)


@pytest.mark.parametrize(
    "classes",
    ["HC,AD", "HC_rest,AD_off", "0,-2", "no,maybe", "non smoker,heavy", "unfamiliar,familiar"],
)
def test_what_sounds_like_a_control_is_not_the_positive_class(train, classes):
    first, second = classes.split(",")
    events = [(1, 0, first), (2, 0, second)]
    benchmark = train(paths("sub-<1,2,3>.edf"), f"--events={second},{first}", events=events)
    assert list(benchmark.classes) == [first, second]


@pytest.mark.parametrize(("slip", "meant"), [("Contrl", "Control"), ("ADHd_", "ADHD")])
def test_lone_label_is_named(train, slip, meant):
    said = train(paths(f"ADHD/sub-<1,2,3>.edf Control/sub-<4,5,6>.edf {slip}/sub-7.edf"), status=1)
    assert f"only 1 person: {slip}/sub-7.edf. It looks like a mistyped {meant}," in said
    assert "give --classes ADHD,Control." in said
    assert list(train([], "--classes", "ADHD,Control").classes) == ["Control", "ADHD"]


def test_dry_run_counts_only_what_can_be_used(train, tmp_path):
    names = paths("sub-<1,2,3,4,5>_<rest,math>.edf")
    assert "No recording can be used" in train(names, "--seconds", "10", status=1)
    for name in names[1:4:2]:
        (train.folder / name).write_text("not EEG")
    assert train([]).protocols["sound"].folds == 3
    (train.folder / names[0]).write_text("not EEG")
    said = train([], "--replace", status=1)
    assert "30% of the data cannot be used" in said
    assert "YAML" not in said
    train([], "--replace", "--exclude", "sub-1_*")
    assert "5 as a sample, of which 4 can be read" in train.said

    for name in names:
        (train.folder / name).write_text("not EEG")
    assert "No recording can be used" in train([], "--replace", status=1)
    said = train.command("run", "--profile", "my-eeg", "--dry-run", status=1)
    assert re.search(r"(?s)my-eeg +unusable.*No recording of my-eeg can be used, of 8", said)


def test_errors_name_options_and_no_setting(train):
    files = ["--files", "{subject}_{label:rest|math}.edf"]
    assert "--compound-ids" in train(paths("<al,bo,cy>_x_<rest,math>.edf"), *files, status=1)
    assert "`" not in train.said
    train([], *files, "--compound-ids")
    assert "3 people: al_x, bo_x, cy_x" in train.said


def test_default_is_the_compact_decoder_beside_baselines_that_can_win(train):
    benchmark = train(paths("sub-<1,2,3>_<left,right>.edf"), "--mirrored", "Left,right")
    plan = load_plan("my-eeg")
    assert plan.profile.table_rows == ["compact", "eegnet", "filterbank", "bandpower", "chance"]
    assert (benchmark.filter, benchmark.detrend, benchmark.mirror_targets) == (None, True, [1, 0])
    assert "give pairs" in train([], "--replace", "--mirrored", "left", status=1)
    assert "Did you mean small?" in train([], "--replace", "--model", "smal", status=1)


@pytest.mark.parametrize(("model", "row"), [("Compact", "compact"), ("tiny", "brainpro-scratch")])
def test_usual_settings_need_no_yaml(train, model, row):
    train(paths("sub-<1,2,3>_<rest,math>.edf"), "--model", model, "--epochs", "3", "--seeds", "2")
    plan = load_plan("my-eeg")
    assert plan.profile.decoder_row == row
    ours = [each.recipe for each in plan.rows("my-eeg") if each.model in (row, "compact")]
    assert {(each.epochs, *each.seeds) for each in ours} == {(3, 0, 1)}
