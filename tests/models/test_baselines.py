import sys
from importlib.metadata import version

import numpy as np
import polars as pl
import pytest
import torch
from pyriemann.estimation import Covariances
from pyriemann.tangentspace import TangentSpace
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch.nn import functional as F

from brainpro.config import Plan
from brainpro.config.baselines import BASELINES, Baseline
from brainpro.config.code import code_version
from brainpro.errors import BrainProError
from brainpro.evaluation.protocols import with_targets
from brainpro.models.arrays import windows_of
from brainpro.models.baselines import riemann
from brainpro.models.baselines.eegnet import EEGNet
from brainpro.models.baselines.linear import Linear
from brainpro.models.baselines.shallow import ShallowFBCSPNet
from brainpro.stages.evaluate.planning import runs_of
from support import noise

MODEL = """\
import torch
from sizes import WIDTH

class Net(torch.nn.Module):
    def __init__(self, n_chans, n_outputs, Gain):
        super().__init__()
        self.out = self.tied = torch.nn.Linear(n_chans, n_outputs * WIDTH)
        self.gain = Gain

    def forward(self, signal):
        return self.gain * self.out(signal.std(-1).log())
"""
ODD_MODEL = """\
import torch

class Net(torch.nn.Linear):
    def __init__(self, n_chans):
        super().__init__(n_chans, 2)
        {built}

    def count(self):
        self.calls += self.training
        return torch.tensor([0, self.calls])

    def forward(self, signal):
        out = super().forward(signal.std(-1))
        return {returned}
"""


@pytest.fixture
def project(project):
    project.add_corpus()
    project.add_benchmark()
    return project


def accuracy(predictions):
    return (predictions["label"] == predictions["predicted"]).mean()


def test_eegnet_equals_its_layers_in_the_published_order():
    torch.manual_seed(0)
    model, signal = EEGNet(5, 3, 256, 200, dropout=0), 10 * torch.randn(6, 5, 256)
    model.spatial.weight.data *= 3  # so that the limit on its norm applies

    def norm(values):
        return F.batch_norm(values, None, None, training=True)

    maps = norm(F.conv2d(signal[:, None], model.temporal.weight[:, None], padding="same"))
    spatial = model.spatial.weight / model.spatial.weight.norm(dim=1, keepdim=True).clamp(min=1)
    maps = F.avg_pool2d(F.elu(norm(F.conv2d(maps, spatial[:, None], groups=8))), (1, 4))
    maps = F.conv2d(maps, model.depthwise.weight[:, None], padding="same", groups=16)
    maps = F.avg_pool2d(F.elu(norm(F.conv2d(maps, model.pointwise.weight[..., None]))), (1, 8))
    expected = F.linear(maps.flatten(1), model.output.weight.renorm(2, 0, 0.25), model.output.bias)
    torch.testing.assert_close(model(signal), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("samples", [20, 97, 400])
def test_shallow_equals_its_layers_in_the_published_order(samples):
    torch.manual_seed(0)
    model, signal = ShallowFBCSPNet(5, 3, samples, 200, dropout=0), torch.randn(6, 5, samples)
    maps = F.conv2d(F.conv2d(signal[:, None], model.temporal[:, None]), model.spatial[..., None])
    power = F.batch_norm(maps[:, :, 0], None, None, training=True).square()
    expected = model.output(
        F.avg_pool1d(power, min(60, samples - 19), 12).clamp(min=1e-6).log().flatten(1)
    )
    torch.testing.assert_close(model(signal), expected, atol=2e-3, rtol=0)


def test_riemann_equals_pyriemanns_pipeline(project, monkeypatch):
    first = riemann.TangentSpace.candidates.__func__
    monkeypatch.setattr(riemann.TangentSpace, "candidates", classmethod(lambda *a: first(*a)[:1]))
    home = project.workspace.home
    index = with_targets(project.plan.benchmarks["task"], project.index("exam", "task"))
    train, other = index.filter(pl.col("subject") < "3"), index.filter(pl.col("subject") >= "3")
    ours = Linear.fit(home, riemann.TangentSpace, train, other)
    known, unknown = (np.stack([w for w, _ in windows_of(home, i)]) for i in (train, other))
    regression = LogisticRegression(alpha=1 / ours.choices()["C"])
    theirs = make_pipeline(Covariances("oas"), TangentSpace(), StandardScaler(), regression)
    expected = theirs.fit(known, train["target"]).decision_function(unknown)
    np.testing.assert_allclose(ours.logits(other)[:, 0], expected, atol=1e-2)


def test_every_default_row_is_tested_on_the_same_windows_though_caps_differ(project):
    project.record("exam/1_calm.edf", noise(50, channels=4), ["C3", "Cz", "C4", "O1"])
    project.record("exam/4_calm.edf", noise(51), ["C3", "Cz", "Fz"])
    project.configure(
        "profiles/test", rows=None, finetuning={"epochs": 1, "seeds": 0}, compact={"epochs": 1}
    )
    rows = project.predictions().partition_by("model", as_dict=True)
    names = "brainpro brainpro-scratch compact eegnet shallow filterbank riemann bandpower chance"
    assert [name for (name,) in rows] == [*names.split(), "compact-network", "compact-spectra"]
    assert len({str(each.select("recording", "onset").rows()) for each in rows.values()}) == 1
    assert [name for name in names.split()[5:8] if accuracy(rows[name,]) < 0.8] == []
    assert accuracy(rows["chance",]) == 0.5


@pytest.mark.parametrize(("family", "epochs"), [("network", 4), ("linear", 1)])
def test_added_baselines_never_share_an_artifact(project, monkeypatch, family, epochs):
    rows = ["eegnet", "bandpower", "one", "other"]
    monkeypatch.setattr("brainpro.config.profile.ROWS", rows)
    for name in rows[2:]:
        monkeypatch.setitem(BASELINES, name, Baseline(family, f"{name}.Model", epochs=epochs))
    project.configure("profiles/test", rows=rows, finetuning={"seeds": 0})
    windows, pretrained = project.windows("exam"), project.pretrained()
    runs = runs_of(project.workspace, project.plan, "task", windows, pretrained)
    assert len({run.name for run in runs.values()}) == len(runs) == 4


def add_model(project, width=1, **network):
    (project.folder / "lab_model.py").write_text(MODEL)
    (project.folder / "sizes.py").write_text(f"WIDTH = {width}\n")
    network = {"factory": "lab_model.Net", "arguments": {"Gain": 2}} | network
    recipe = {"finetuning": {"learning_rate": 0.2, "epochs": 8}}
    project.configure(
        "profiles/test", rows=["mine", "chance", "bandpower"], networks={"Mine": network | recipe}
    )


@pytest.mark.slow
def test_users_model_is_a_row_and_is_trained_again_when_its_code_changes(project):
    add_model(project)
    with project.fork("all") as run:
        run.finish()
    assert accuracy(project.saved().filter(model="mine")) == 1
    before = project.built("networks")

    add_model(project, width=3)
    with project.fork("all") as run:
        printed = run.finish()
    assert "Warning in predictions task: 1 of 3 runs failed" in printed
    assert "lab_model.Net: ValueError: expected logits of shape (batch, 2), not (2, 6)" in printed
    assert "| mine      | 1 of 1 runs failed" in printed
    assert project.built("networks") == before


@pytest.mark.parametrize(
    ("built", "returned", "failure"),
    [
        (
            "self.norm = torch.nn.BatchNorm1d(2)",
            "self.norm(out)",
            None,
        ),  # 32 windows, batches of 31
        ("self.drawn = torch.randn(2)", "out * self.drawn", None),
        ("self.calls = 0", "out + self.count()", "predicts otherwise"),
        ("pass", "out.sigmoid().mul_(2)", "RuntimeError: one of the variables"),
        ("self.requires_grad_(False)", "out", "ValueError: optimizer got an empty"),
    ],
)
def test_users_model_works_or_fails_alone(project, monkeypatch, built, returned, failure):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    module = f"nets.n{abs(hash(built))}"  # in a folder that is no package
    file = project.folder / f"{module.replace('.', '/')}.py"
    file.parent.mkdir()
    file.write_text(ODD_MODEL.format(built=built, returned=returned))
    project.configure(
        "profiles/test",
        rows=["mine", "bandpower"],
        networks={"mine": {"factory": f"{module}.Net", "finetuning": {"batch_size": 31}}},
        studies={"calibration": [0]},
    )
    text = (project.results() / "results.md").read_text()
    assert failure in text if failure else "failed" not in text


def test_code_version_follows_the_projects_imports(tmp_path):
    (tmp_path / "nets/logs").mkdir(parents=True)
    files = {"nets/a.py": "from . import b, logs", "nets/b.py": "import c", "c.py": "", "d.py": ""}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    versions = [code_version(tmp_path, "nets.a.Net")]
    for name in ("d.py", "c.py"):
        (tmp_path / name).write_text("changed = True")
        versions.append(code_version(tmp_path, "nets.a.Net"))
    assert versions[0] == versions[1] != versions[2]
    assert code_version(tmp_path, "torch.nn.Linear") == version("torch")


def test_missing_module_is_named_before_anything_is_prepared(project):
    add_model(project, factory="nowhere.Net")
    with project.start("all") as run:
        assert "there is no nowhere.py" in run.finish(1)
    assert not project.built("windows")


def test_workers_copy_of_the_plan_has_the_same_rows(project):
    add_model(project)
    copy = Plan.model_validate(project.plan.model_dump(mode="json"))
    assert [row.recipe and row.recipe.in_use() for row in copy.rows("task")] == [
        row.recipe and row.recipe.in_use() for row in project.plan.rows("task")
    ]


def test_divergence_costs_only_its_rows_and_is_an_error_where_nothing_is_left(project):
    recipe = {"epochs": 2, "batch_size": 8, "seeds": 0, "learning_rate": 1e30, "spectral": True}
    project.configure("profiles/test", rows=["brainpro", "bandpower"], finetuning=recipe)
    text = (project.results() / "results.md").read_text()
    assert "No verdict, since runs of BrainPro failed." in text
    assert "brainpro failed in seed 0, fold 0: Training diverged" in text
    assert set(project.saved()["model"]) == {"bandpower", "brainpro-spectra"}
    project.configure("profiles/test", rows="brainpro", finetuning=recipe | {"spectral": False})
    with pytest.raises(
        BrainProError, match=r"Every run of the benchmark failed\. Training diverged"
    ):
        project.predictions()
