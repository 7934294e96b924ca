"""Artifacts as names, which is how they pass between steps and between processes."""

from collections.abc import Mapping

from brainpro.artifacts import Artifact, Workspace

Made = Artifact | dict[str, Artifact]
"""A stage's artifact, or one for each use of a dataset."""


def names_of(made: Made) -> str | dict[str, str]:
    if isinstance(made, Artifact):
        return made.name
    return {use: artifact.name for use, artifact in made.items()}


def reopen(workspace: Workspace, names: str | Mapping[str, str]) -> Made:
    if isinstance(names, str):
        return workspace.open(names)
    return {use: workspace.open(name) for use, name in names.items()}
