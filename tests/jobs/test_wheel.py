import sys
import zipfile

import pytest

from support import REPOSITORY, shell


@pytest.mark.slow
def test_wheel_runs_on_its_own_configs_outside_the_checkout(tmp_path):
    built = shell(f"python -m hatchling build -t wheel -d '{tmp_path}'", REPOSITORY)
    assert built.returncode == 0, built.stdout
    site = tmp_path / "site"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    code = "from brainpro.config.files import SHIPPED; print(SHIPPED)"
    shipped = shell(f"'{sys.executable}' -c '{code}'", tmp_path, PYTHONPATH=site)
    assert shipped.stdout.strip() == str(site / "brainpro/configs")
    result = shell("brainpro run prepare", tmp_path, PYTHONPATH=site)
    assert result.returncode == 0, result.stdout
    assert (tmp_path / "data/latest/demo/windows/simulated-net.json").exists()
