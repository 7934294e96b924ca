"""The whole demo, and the manual's examples."""

import pytest

from brainpro.config.profile import ROWS
from processes import shell
from support import examples, scores_of

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    result = shell("brainpro run", folder)
    assert result.returncode == 0, result.stdout
    return folder, result.stdout


def test_prints_its_table_and_where_it_is(demo):
    folder, printed = demo
    results = folder / "data/results/demo"
    assert (results / "results.md").read_text() in printed
    assert "## simulated-motor, sound protocol (simulated)" in printed
    assert str(results) in printed


def test_learns_from_labels_and_not_from_shuffled_ones(demo):
    scores = scores_of(demo[0] / "data", "demo")
    for model in ("brainpro", "compact", "eegnet", "shallow", "filterbank", "riemann", "bandpower"):
        assert scores["simulated-motor", "sound", model] >= 0.75
        assert scores["simulated-affect", "sound", model] >= 0.75
    for model in ROWS:
        assert abs(scores["simulated-motor-shuffled", "sound", model] - 0.5) <= 0.1


def test_second_run_builds_nothing(demo):
    again = shell("brainpro run", demo[0])
    assert "report: reused" in again.stdout
    assert ": built" not in again.stdout


@pytest.mark.parametrize(
    ("page", "expected"),
    [("commands.md", "'subjects': 3"), ("model.md", "[8, 40, 16]"), ("formats.md", ", 400)")],
)
def test_python_examples(demo, page, expected):
    (code,) = examples(f"reference/{page}", "python")
    (demo[0] / "example.py").write_text(code)
    result = shell("python example.py", demo[0])
    assert result.returncode == 0, result.stdout
    assert expected in result.stdout
