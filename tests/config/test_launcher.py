import pytest
from pydantic_core import to_json

from brainpro.config import Plan, load_plan
from brainpro.config.launcher import Launcher, minutes_in
from brainpro.errors import BrainProError
from processes import shell


@pytest.mark.parametrize(
    "time",
    [
        "36h",
        "36 Hours",
        "1.5 days",
        "1d 11h60m",
        "2160 min",
        "36:00:00",
        "1-12",
        "1-12:00",
        "1-11:59:30",
    ],
)
def test_time_as_people_write_it(time):
    assert minutes_in(time) == 2160


@pytest.mark.parametrize(
    ("launcher", "message"),
    [
        ({"time": 24}, "not clearly hours or minutes"),
        ({"time": "12:00"}, "not clearly hours or minutes"),
        ({"time": "6 min"}, "too short for a warning"),
        ({"partition": "gpu\n#SBATCH --x"}, "one line"),
        ({"options": {"--gres": "gpu:8"}}, "use launcher.gpus"),
        ({"options": {"job-name": "mine"}}, "cannot work with this"),
        ({"gpus": 4, "processes": 2}, "each GPU takes one process"),
        ({"account": 123}, "put it in quotes"),
        ({"kind": "local", "nodes": 2}, "several nodes need"),
        ({"processes": 2}, "give `gpus`"),
    ],
)
def test_doubtful_slurm_settings_are_refused(project, launcher, message):
    project.configure("profiles/test", launcher={"kind": "slurm"} | launcher)
    with pytest.raises(BrainProError, match=message):
        _ = project.plan


def test_options_as_people_write_them():
    options = {"Exclusive": "yes", "--hold": None, "mail_type": ["END", "FAIL"], "nice": 0}
    expected = {"exclusive": True, "hold": True, "mail-type": "END,FAIL", "nice": "0"}
    assert Launcher(kind="slurm", options=options).options == expected


def test_slurm_settings_do_not_start_training_on_the_login_node(project):
    project.configure("profiles/test", launcher={"partition": "gpu"})
    with pytest.raises(BrainProError, match="add `kind: slurm`"):
        _ = project.plan


def test_launcher_changes_no_fingerprint(project):
    project.add_corpus()
    project.add_benchmark()
    first = project.predictions()
    project.configure("profiles/test", launcher={"kind": "Slurm", "gpus": 5, "account": "0123"})
    assert project.predictions().equals(first)


def test_missing_slurm_is_found_before_any_work(project):
    project.add_corpus()
    project.configure("profiles/test", launcher="slurm")
    without_slurm = 'PATH="${PATH%%:*}" brainpro run --dry-run --profile test'
    assert "this machine has no sbatch" in shell(without_slurm, project.folder).stdout
    assert shell(f"{without_slurm} --local", project.folder).returncode == 0


@pytest.mark.parametrize("profile", ["demo", "physionet", "open", "paper"])
def test_job_reads_back_the_plan_to_the_letter(profile):
    """Fingerprints rest on it: a default of 2 for a float would come back as 2.0."""
    plan = load_plan(profile)
    back = Plan.model_validate_json(plan.model_dump_json())
    assert to_json(back.model_dump()) == to_json(plan.model_dump())
