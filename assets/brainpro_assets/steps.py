"""What every asset does around its stage: pass artifacts on, and report what was made."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dagster as dg

from brainpro.artifacts import FORMAT_VERSION, Artifact, Workspace, fingerprint, write_atomically
from brainpro.errors import BrainProError, some
from brainpro.text import printable
from brainpro_assets.references import Made, names_of, reopen


class LatestArtifacts(dg.IOManager):
    """Notes each asset's newest artifact in `latest/PROFILE/ASSET.json`, for steps and people."""

    def __init__(self, workspace: Workspace, profile: str) -> None:
        self._workspace = workspace
        self._profile = profile

    def _file(self, key: dg.AssetKey) -> Path:
        return self._workspace.latest(self._profile, key.to_user_string())

    def handle_output(self, context: dg.OutputContext, obj: Made) -> None:
        note = {"format_version": FORMAT_VERSION, "artifact": names_of(obj)}
        write_atomically(self._file(context.asset_key), json.dumps(note, indent=1).encode())

    def load_input(self, context: dg.InputContext) -> Made:
        with plain_errors():
            file = self._file(context.asset_key)
            if not file.exists():
                raise BrainProError(
                    f"{context.asset_key.to_user_string()} has not been built for this profile. "
                    "Materialise it first, or launch a job."
                )
            return reopen(self._workspace, json.loads(file.read_bytes())["artifact"])


def numbered_inputs(stage: str, names: Iterable[str]) -> dict[str, dg.AssetIn]:
    """Inputs need Python identifiers, which users' names are not."""
    return {f"{stage}_{number}": dg.AssetIn([stage, name]) for number, name in enumerate(names)}


def taken(upstream: dict[str, Any], stage: str, names: Iterable[str]) -> dict[str, Any]:
    """Take those inputs out of `upstream`, by their names."""
    return {name: upstream.pop(f"{stage}_{number}") for number, name in enumerate(names)}


@contextmanager
def plain_errors() -> Iterator[None]:
    """Mark a user's error as such, so that it is shown without a traceback."""
    try:
        yield
    except (BrainProError, OSError) as error:
        raise dg.Failure(str(error), allow_retries=False) from None


def output(context: dg.AssetExecutionContext, made: Made, **extra: Any) -> dg.Output[Any]:
    artifacts = {"": made} if isinstance(made, Artifact) else made
    metadata = {"reused": all(artifact.reused for artifact in artifacts.values()), **extra}
    for use, artifact in artifacts.items():
        prefix = f"{use}: " if use else ""
        facts = {"folder": dg.MetadataValue.path(artifact.path), **artifact.summary}
        metadata |= {prefix + key: value for key, value in facts.items() if key != "tables"}
        state = "reused" if artifact.reused else "built"
        context.log.info(f"{state}{f' for {use}' if use else ''}: {_headline(artifact)}")
    return dg.Output(
        made, metadata=metadata, data_version=dg.DataVersion(fingerprint(names_of(made)))
    )


def _headline(artifact: Artifact) -> str:
    """Counts, and whatever was lost."""
    facts = []
    for key, value in artifact.summary.items():
        words = key.replace("_", " ")
        if key in ("hours", "recordings_lost") and "hours_in" in artifact.summary:
            continue  # the ledger's other figures say it
        if type(value) in (int, float):
            facts.append(f"{words} {value:.3g}" if type(value) is float else f"{words} {value}")
        elif value and key == "dropped":
            facts += [f"dropped {count} {reason}" for reason, count in value.items()]
        elif value and key == "set_aside":
            facts += [f"set aside {count} ({reason})" for reason, count in value.items()]
        elif value and key in (
            "dead_electrodes",
            "recordings_without_windows",
            "files_in_no_class",
            "subjects_lost",
        ):
            facts.append(f"{words}: {some(value, most=3)}")
    return printable(", ".join(facts))
