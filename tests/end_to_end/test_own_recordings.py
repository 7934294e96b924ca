"""The manual's way from a folder to a table, on generated files."""

import pytest

from support import examples, follow_the_manual, noise, write_recording


@pytest.mark.slow
def test_folder_becomes_a_benchmark(tmp_path):
    for subject in range(1, 11):
        for number, task in enumerate(["relax", "arithmetic", "stroop"]):
            file = tmp_path / f"sam40/sub-{subject:02}_task-{task}.edf"
            write_recording(file, noise([subject, number], seconds=10))
    *_, table = follow_the_manual(tmp_path, "add|inspect|stress")
    written = (tmp_path / "configs/datasets/sam40.yaml").read_text()
    assert written == examples("guides/recordings.md", "yaml")[0]
    assert "20 test windows from 5 unseen people in 5 folds" in table
