"""Someone without a dataset is advised options or keywords, and never a YAML file."""

import numpy as np
import pytest
from click.testing import CliRunner

from brainpro.cli import main
from brainpro.datasets.advice import FOLDER_OPTIONS, OPTIONS, for_keywords
from support import noise, write_recording


def test_options_are_those_of_the_command():
    taken = {parameter.name for parameter in main.commands["predict"].params}
    assert taken - {"path", "model", "device", "out", "dataset", "score_anyway"} == OPTIONS
    taken = {parameter.name for parameter in main.commands["add"].params}
    assert taken - OPTIONS - {"folder", "name", "process", "replace"} == FOLDER_OPTIONS


@pytest.mark.parametrize(
    ("name", "options", "advice"),
    [
        ("a.npy", [], "Set `--sfreq`, `--unit` and `--channels`."),
        (
            "a.npy",
            ["--sfreq", "200", "--channels", "C3,Cz,C4"],
            "suits `--unit uV`. If that is right, set it.",
        ),
        ("cube.npy", ["--sfreq", "200", "--channels", "C3,Cz,C4"], "`axes` has no option"),
        ("huge.vhdr", [], "set `--scale 0.001`."),
        ("flat.edf", [], "every electrode is flat or not a number."),
        ("unnamed.edf", [], "Name the cap with `--cap`, or the electrodes with `--channels`."),
        ("unnamed.edf", ["--cap", "biosemi64"], "`--cap`"),
    ],
)
@pytest.mark.parametrize("words", [["inspect"], ["add"], ["train"]], ids=lambda each: each[0])
def test_commands_advise_their_options(tmp_path, monkeypatch, words, name, options, advice):
    monkeypatch.chdir(tmp_path)
    (file := tmp_path / "files" / f"sub-1_task-{name}").parent.mkdir()
    if name.endswith(".npy"):
        np.save(file, noise(0) if name == "a.npy" else noise(0, 9).reshape(3, 600, 3))
    else:
        factor = {"huge.vhdr": 1000, "flat.edf": 0}.get(name, 1)
        names = ["X1", "X2", "X3"] if name == "unnamed.edf" else ["C3", "Cz", "C4"]
        write_recording(file, factor * noise(0), names)
    target = {"inspect": [str(file)], "train": ["files"]}.get(
        words[0], ["files", "--name", "lab", "--process", "other"]
    )
    said = CliRunner().invoke(main, [*words, *target, *options], catch_exceptions=False).output
    has_yaml = (tmp_path / "configs/datasets/lab.yaml").exists()
    assert has_yaml or advice in said
    assert has_yaml or not any(word in said for word in ("YAML", "`exclude`", "overrides"))


def test_python_is_advised_keywords():
    text = (
        "it suits `unit: uV` or `scale: 1e-06`. Set `axes: [trial, channel, time]` or give "
        "`--headset openbci-cyton` in the dataset's YAML, under `overrides` if files differ."
    )
    assert for_keywords(text) == (
        'it suits `unit="uV"` or `scale=1e-06`. Set `axes=["trial", "channel", "time"]` or give '
        '`headset="openbci-cyton"`.'
    )
