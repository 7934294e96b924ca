"""What the data stages share: work on each recording, then one artifact for the dataset."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from brainpro.artifacts import Artifact, Recipe, Report, Summary, Workspace
from brainpro.datasets.recordings import Recording
from brainpro.errors import BrainProError
from brainpro.parallel import build_all

VERSIONS = {"montage": 1, "filtered": 1, "windows": 1}
REPORT_EVERY = 25

Work = tuple[Summary, Callable[[Path], Summary]]
"""What a recording's result depends on, and how to make it."""
Done = list[tuple[Recording, Artifact]]


def each_recording(
    workspace: Workspace,
    stage: str,
    name: str,
    recordings: list[Recording],
    work: Callable[[Recording], Work],
    report: Report,
) -> Done:
    recipes = {}
    for recording in recordings:
        inputs, make = work(recording)
        inputs = {"version": VERSIONS[stage], **inputs}
        recipes[recording.name] = Recipe(f"{stage}/{name}/recordings", inputs, make)

    def on_built(_name: str, _artifact: Artifact, left: int) -> None:
        if left and (len(recipes) - left) % REPORT_EVERY == 0:
            report(f"{len(recipes) - left} of {len(recipes)} recordings")

    try:
        built = build_all(workspace, recipes, on_built)
    except BrainProError as error:
        raise BrainProError(
            f"{error}\nTo go on without a file, list it under `exclude` in "
            f"configs/datasets/{name}.yaml."
        ) from None
    return [
        (replace(each, artifact=built[each.name].name), built[each.name]) for each in recordings
    ]


def gather(
    workspace: Workspace,
    stage: str,
    name: str,
    done: Done,
    make: Callable[[Path], Summary],
    **settings: Any,
) -> Artifact:
    """The artifact that stands for a stage's work on the whole dataset."""
    inputs = {"version": VERSIONS[stage], "recordings": [each for each, _ in done], **settings}
    artifact = workspace.build(Recipe(f"{stage}/{name}", inputs, make))
    return replace(artifact, reused=artifact.reused and all(each.reused for _, each in done))


def for_use(artifacts: Mapping[str, Artifact], use: str) -> Artifact:
    if use not in artifacts:
        raise BrainProError(f"The data were prepared before {use} was added. Run `brainpro run`.")
    return artifacts[use]
