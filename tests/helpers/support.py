"""Small projects on disk, with recordings whose content the tests know."""

import copy
import json
import os
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import zarr
from safetensors.torch import load_file

import writers
from brainpro import stages
from brainpro.artifacts import Workspace
from brainpro.artifacts.results import ledger_file, results_folder
from brainpro.cli.survey import inspect
from brainpro.config import load_plan
from brainpro.config.benchmark import ROLES, Benchmark
from brainpro.config.files import all_names, load
from brainpro.config.plan import CORPUS
from brainpro.evaluation.protocols import folds_for
from brainpro.store.index import read_index
from processes import Forked, Running, shell

REPOSITORY = Path(__file__).parents[2]
REAL_DATA = Path(os.environ.get("BRAINPRO_TEST_DATA") or "").resolve()
needs_real_data = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not os.environ.get("BRAINPRO_TEST_DATA"),
        reason="BRAINPRO_TEST_DATA does not name the real recordings",
    ),
]
CHANNELS = ["C3", "Cz", "C4"]
CAP = ["Fp1", "Fz", "T7", "C3", "Cz", "C4", "T8", "Pz", "O1"]


def noise(seed, seconds=8, sfreq=200, channels=3):
    """In µV."""
    return np.random.default_rng(seed).normal(0, 10, (channels, seconds * sfreq))


def busy_or_calm(seed, task, seconds=12):
    """On CAP at 250 Hz. When busy, C3 is three times as large."""
    signal = noise([*np.ravel(seed), len(task), task == "busy"], seconds, 250, len(CAP))
    signal[CAP.index("C3")] *= 3 if task == "busy" else 1
    return signal


def write_recording(path, microvolts, names=CHANNELS, sfreq=200, events=()):
    """`events` are (onset, duration, description), in seconds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".vhdr":
        writers.brainvision(path, microvolts, names, sfreq, events)
    else:
        raw = writers.raw_of(microvolts, names, sfreq, events)
        raw.export(path, overwrite=True, verbose="error")


def inspected(file, **settings):
    return inspect(file, file.parent, settings=settings)


def sites_of(facts):
    return {channel["name"]: channel["site"] for channel in facts["channels"]}


def examples(page, language):
    text = (REPOSITORY / "docs" / page).read_text()
    return re.findall(rf"(?s)```{language}\n(.*?)```", text)


def follow_the_manual(folder, commands):
    """Save the files that docs/guides/recordings.md shows, and run those of its commands."""
    for text in examples("guides/recordings.md", "yaml"):
        if text.startswith("# configs/"):
            file = folder / text.splitlines()[0].removeprefix("# ")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
    printed = []
    for command in "".join(examples("guides/recordings.md", "sh")).splitlines():
        if "brainpro inspect" in command and "sam40" not in command:
            continue  # a headset's file
        if re.search(commands, command):
            result = shell(command, folder)
            assert result.returncode == 0, result.stdout
            printed.append(result.stdout)
    return printed


def scores_of(home, profile, metric="balanced_accuracy"):
    table = pl.read_parquet(home / "results" / profile / "results.parquet").filter(metric=metric)
    return {(r["benchmark"], r["protocol"], r["model"]): r["value"] for r in table.to_dicts()}


class Project:
    """Dataset `lab` is the corpus of profile `test`. `add_benchmark` adds `task` on `exam`."""

    def __init__(self, folder):
        self.folder = folder
        self.workspace = Workspace(folder / "data")
        self.lab = folder / "lab"
        self.lab.mkdir(parents=True, exist_ok=True)
        self.configure(
            "datasets/lab", folder="lab", files="{subject}_{run}.edf", process="motor", mains=None
        )
        self.configure(
            "profiles/test",
            model="tiny",
            corpus=["lab"],
            rows=["brainpro", "brainpro-scratch", "bandpower"],
            decoders=False,
            preprocessing={"windows": {"seconds": 1}},
            pretraining={"epochs": 2, "batch_size": 8, "learning_rate": 1e-3},
            finetuning={"epochs": 2, "batch_size": 16, "learning_rate": 3e-3, "seeds": [0]},
        )

    @classmethod
    def at(cls, folder):
        """One that exists."""
        project = cls.__new__(cls)
        project.folder, project.lab, project.workspace = (
            folder,
            folder / "lab",
            Workspace(folder / "data"),
        )
        return project

    def configure(self, name, **settings):
        """Set top-level keys. JSON is YAML."""
        file = self.folder / "configs" / f"{name}.yaml"
        file.parent.mkdir(parents=True, exist_ok=True)
        before = json.loads(file.read_text()) if file.exists() else {}
        file.write_text(json.dumps(before | settings))

    def record(self, name, *arguments, **options):
        write_recording(self.folder / name, *arguments, **options)

    def add_corpus(self):
        for subject in range(1, 4):
            self.record(f"lab/{subject}_1.edf", noise(subject))

    def add_benchmark(self):
        """Four people. In their busy recording C3 is three times as large."""
        for subject in range(1, 5):
            self.record(f"exam/{subject}_calm.edf", noise([subject, 1]))
            self.record(f"exam/{subject}_busy.edf", noise([subject, 2]) * [[3], [1], [1]])
        self.configure(
            "datasets/exam", folder="exam", files="{subject}_{task}.edf", process="motor", mains=50
        )
        self.configure(
            "benchmarks/task",
            dataset="exam",
            windows={"seconds": 1},
            classes={"calm": {"task": "calm"}, "busy": {"task": "busy"}},
            protocols={"sound": {"train": [1, 2], "validation": 3, "test": 4}},
        )
        self.configure("profiles/test", benchmarks=["task"])

    def add_events_benchmark(self, classes, **windows):
        """Benchmark `task` on `lab`, with a class for each event."""
        self.configure(
            "benchmarks/task",
            dataset="lab",
            windows={"seconds": 1} | windows,
            classes={event: {"event": event} for event in classes},
        )
        self.configure("profiles/test", benchmarks=["task"])

    def use(self, name, **entry):
        """Add a shipped benchmark under all its protocols, or else a dataset to the corpus."""
        self.configure("profiles/test", rows="bandpower", allow_partial=True)
        if name in all_names(self.folder, "benchmarks"):
            protocols = list(load(Benchmark, self.folder, "benchmarks", name).protocols)
            self.configure("profiles/test", benchmarks={name: {"protocols": protocols} | entry})
        else:
            self.configure("profiles/test", corpus={name: entry})

    def supplied(self, dataset):
        return self.workspace.home / "supplied" / dataset

    def mirror(self, place):
        self.workspace = replace(self.workspace, mirror=str(place))

    def splits(self, name, protocol):
        """The windows of each role, in the first fold."""
        benchmark = self.plan.benchmarks[name]
        windows = self.windows(benchmark.dataset)[self.plan.uses(name)[protocol]]
        fold = folds_for(benchmark, benchmark.protocols[protocol], windows)[0]
        return [fold.windows(read_index(windows), role) for role in ROLES]

    def add_dagster_files(self):
        (self.folder / ".dagster").mkdir()
        for name in (".env", "workspace.yaml", ".dagster/dagster.yaml"):
            shutil.copy(REPOSITORY / name, self.folder / name)

    @property
    def plan(self):
        return load_plan("test", self.folder)

    def windows(self, dataset="lab"):
        plan, made = self.plan, ()
        for stage in (stages.raw, stages.montage, stages.filtered, stages.windows):
            made = (stage(self.workspace, plan, dataset, *made),)
        return made[0]

    def index(self, dataset="lab", use=CORPUS):
        return pl.read_parquet(self.windows(dataset)[use].path / "index.parquet")

    def ledger(self, dataset="lab", use=CORPUS):
        """Also holds every test to the ledger's promise, that each recording's time adds up."""
        ledger = pl.read_parquet(self.windows(dataset)[use].path / "ledger.parquet")
        for (_, whole), parts in ledger.group_by("recording", "recording_seconds"):
            assert abs(parts["seconds"].sum() - (whole or 0)) < 1e-6
        return ledger

    def ledger_text(self, dataset="lab"):
        self.windows(dataset)
        return ledger_file(self.workspace, self.plan.name, dataset).read_text()

    def set_aside(self, dataset="lab", use=CORPUS):
        rows = self.ledger(dataset, use).drop_nulls("detail").to_dicts()
        return {row["recording"]: f"{row['reason']}: {row['detail']}" for row in rows}

    def read(self, row):
        """A row's window in µV, by site, with plain zarr."""
        array = zarr.open_array(self.workspace.home / row["shard"], mode="r")
        window = array[row["row"]] * array.attrs["microvolts_per_step"]
        return dict(zip(array.attrs["ch_names"], window, strict=True))

    def corpus(self):
        windows = {name: self.windows(name) for name in self.plan.profile.corpus}
        return stages.corpus(self.workspace, self.plan, windows)

    def pretrained(self):
        return stages.pretrained_model(self.workspace, self.plan, self.corpus())

    def _predicted(self):
        workspace, plan = self.workspace, self.plan
        windows, model = self.windows(plan.benchmarks["task"].dataset), self.pretrained()
        ablated = {
            each: stages.pretrained_model(workspace, plan.ablated(each), self.corpus())
            for each in plan.ablations
        }
        return stages.predictions(workspace, plan, "task", windows, model, ablated=ablated)

    def predictions(self):
        return pl.read_parquet(self._predicted().path / "predictions.parquet")

    def results(self):
        stages.tables(self.workspace, self.plan, [self._predicted()], self.pretrained())
        return results_folder(self.workspace, self.plan.name)

    def saved(self):
        return pl.read_parquet(self.workspace.home / "results/test/predictions.parquet")

    def built(self, kind):
        return {path.parent for path in (self.workspace.home / kind).rglob("manifest.json")}

    def weights(self):
        (folder,) = self.built("pretrained")
        return load_file(folder / "model.safetensors")

    def checkpoints(self):
        return sorted(self.workspace.home.glob("checkpoints/*/*/step-*.safetensors"))

    def add_mixed_corpus(self):
        """33 windows to train on: two caps, and a process that most small batches lack."""
        for subject in range(1, 5):
            self.record(f"lab/{subject}_1.edf", noise(subject, seconds=10))
        self.record("lab/5_2.edf", noise(5, seconds=3, channels=2), ["O1", "Fz"])
        self.configure("datasets/lab", process_rules=[{"where": {"run": 2}, "process": "other"}])

    def elsewhere(self, home):
        """The same recordings and settings, with another workspace."""
        twin = copy.copy(self)
        twin.workspace = Workspace(self.folder / home)
        return twin

    def start(self, job="pretrain", **variables):
        return Running(self, ["run", job], **variables)

    def fork(self, job="pretrain", first="", **variables):
        """Start a job as `brainpro run` does, without its imports, and after the code `first`."""
        code = f"from brainpro_assets.server.run import main\nraise SystemExit(main({job!r}))"
        return Forked(self, f"{first}\n{code}", **variables)

    def definitions(self):
        """As Dagster loads them."""
        from brainpro_assets.graph import build_definitions

        return build_definitions(self.workspace, load_plan("test", self.folder, whole_project=True))

    @staticmethod
    def train_in_this_process(patch):
        """Starting processes would take most of the time."""
        from brainpro_assets.assets import evaluate, pretrain

        def called(_context, workspace, plan, stage, upstream, **arguments):
            return getattr(stages, stage)(workspace, plan, **upstream, **arguments)

        for module in (pretrain, evaluate):
            patch.setattr(module, "in_own_process", called)

    def decoder(self, benchmark="task"):
        return self.workspace.home / "results/test/decoders" / benchmark

    def execute(self, job="all", only=None, settings=None, **options):
        """A job, or only the assets of it with these keys, in this process."""
        import dagster as dg

        return (
            self.definitions()
            .resolve_job_def(job)
            .execute_in_process(
                asset_selection=only and [dg.AssetKey.from_user_string(key) for key in only],
                run_config=settings and {"resources": {"settings": {"config": settings}}},
                raise_on_error=False,
                **options,
            )
        )

    def materialise(self, *arguments, **options):
        """The metadata of each asset, by its key."""
        result = self.execute(*arguments, **options)
        assert result.success, failures_of(result)
        events = [each.materialization for each in result.get_asset_materialization_events()]
        return {
            each.asset_key.to_user_string(): {k: v.value for k, v in each.metadata.items()}
            for each in events
        }

    def command(self, arguments):
        result = shell(f"brainpro {arguments}", self.folder, BRAINPRO_HOME=self.workspace.home)
        assert "Traceback" not in result.stdout, result.stdout
        return result.stdout


def failures_of(result):
    """In words, by step."""
    found = {each.step_key: each.step_failure_data for each in result.get_step_failure_events()}
    return {
        step: each.user_failure_data.description if each.user_failure_data else str(each.error)
        for step, each in found.items()
    }


def built_in(metadata):
    return {key for key, each in metadata.items() if not each["reused"]}
