"""The package as users install it, outside the checkout."""

import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from brainpro.cli.init import PLACES, init
from brainpro.project import PROJECT_FILES
from processes import shell
from support import REPOSITORY

# The demo's shipped datasets and one of its benchmarks, with little to train.
PROFILE = """extends: demo
corpus:
  simulated-motor: {select: {subject: 1}}
  simulated-affect: {select: {subject: 1}}
pretraining: {epochs: 1, batch_size: 32}
benchmarks: [simulated-motor]
rows: [brainpro, bandpower]
finetuning: {epochs: 1}
"""


def installed(source, folder):
    """In an environment of its own, which borrows only the dependencies from this one."""
    venv.create(folder)
    (site,) = folder.glob("lib/python*/site-packages")
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    options = "--no-deps --no-index --no-build-isolation --ignore-installed"
    done = shell(f"bin/python -m pip install {options} '{source}'", folder)
    assert done.returncode == 0, done.stdout
    _, script = Path(sys.executable).with_name("dagster").read_text().split("\n", 1)
    (folder / "bin/dagster").write_text(f"#!{folder}/bin/python\n{script}")
    (folder / "bin/dagster").chmod(0o755)
    where = shell(
        "bin/python -c 'from brainpro.config.files import SHIPPED; print(SHIPPED)'", folder
    )
    assert where.stdout.strip() == str(site / "brainpro/configs")
    return site


def files_in(site):
    found = (file for file in site.glob("brainpro*/**/*") if file.is_file())
    own = (file for file in found if file.suffix != ".pyc" and ".dist-info" not in str(file))
    return {file.relative_to(site): file.read_bytes() for file in own}


@pytest.mark.slow
def test_wheel_and_git_url_install_the_same_and_run_outside_the_checkout(tmp_path, monkeypatch):
    """Of the last commit, as a git URL has nothing else."""
    monkeypatch.delenv("PYTHONPATH", raising=False)  # which may name the checkout
    assert shell(f"git clone -q '{REPOSITORY}' source", tmp_path).returncode == 0
    built = shell("python -m hatchling build -t wheel -d ..", tmp_path / "source")
    assert built.returncode == 0, built.stdout
    wheel = installed(next(tmp_path.glob("*.whl")), tmp_path / "wheel")
    assert files_in(installed(f"git+file://{tmp_path}/source", tmp_path / "git")) == files_in(wheel)

    (project := tmp_path / "project").joinpath("configs/profiles").mkdir(parents=True)
    (project / "configs/profiles/tiny.yaml").write_text(PROFILE)
    variables = {"BRAINPRO_PROFILE": "tiny", "BRAINPRO_MIRROR": tmp_path / "nothing"}
    commands = [
        "git/bin/brainpro run",
        "wheel/bin/brainpro init",
        "wheel/bin/dagster job launch -j pretrain",
    ]
    for command in commands:
        done = shell(f"../{command}", project, **variables)
        assert done.returncode == 0, done.stdout
    assert "pretrained_model: reused" in done.stdout
    assert (project / "data/results/tiny/report.html").exists()


def test_init_writes_what_this_repository_has_and_overwrites_nothing(tmp_path):
    (tmp_path / ".env").write_text("MINE=1\n")
    assert "DAGSTER_HOME=${PWD}/.dagster" in init(tmp_path)
    assert (tmp_path / ".env").read_text() == "MINE=1\n"
    for name, place in PLACES.items():
        assert (
            name == "gitignore"
            or (PROJECT_FILES / name).read_text() == (REPOSITORY / place).read_text()
        )
        assert (tmp_path / place).exists()
