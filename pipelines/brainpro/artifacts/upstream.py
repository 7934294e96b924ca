"""Checks on the artifacts that one stage hands to the next."""

from collections.abc import Mapping

from brainpro.artifacts import Artifact
from brainpro.errors import BrainProError


def for_use(artifacts: Mapping[str, Artifact], use: str) -> Artifact:
    if use not in artifacts:
        raise BrainProError(f"The data were prepared before {use} was added. Run `brainpro run`.")
    return artifacts[use]


def require_same(used: object, current: object, asset: str, upstream: str) -> None:
    """Raise if an asset was made from another upstream, as when materialised by itself."""
    if used != current:
        raise BrainProError(
            f"{asset} is out of date: it was not made from the present {upstream}. Materialise "
            "it again, or launch a job."
        )
