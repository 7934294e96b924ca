"""What every asset does around its stage: take its inputs, and report what was made."""

from base64 import b64encode
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import dagster as dg

from brainpro.artifacts import Artifact, Workspace, fingerprint
from brainpro.config import Plan
from brainpro.config.diff import why
from brainpro.errors import abbreviate
from brainpro.text import printable
from brainpro_assets.assets.code_versions import code_version_tag
from brainpro_assets.failures import plain_errors
from brainpro_assets.resources.io_manager import LatestArtifacts
from brainpro_assets.resources.references import Made, names_of
from brainpro_assets.resources.settings import SETTINGS

RESOURCES = {SETTINGS, "io_manager"}
_NOT_SHOWN = ("tables", "identity")
_NAMED_IF_ANY = (
    "dead_electrodes",
    "recordings_without_windows",
    "files_in_no_class",
    "subjects_lost",
)


def numbered_inputs(stage: str, names: Iterable[str]) -> dict[str, dg.AssetIn]:
    """Declare an input for each name, by number, since users' names are not identifiers."""
    return {f"{stage}_{number}": dg.AssetIn([stage, name]) for number, name in enumerate(names)}


def taken(upstream: dict[str, Any], stage: str, names: Iterable[str]) -> dict[str, Any]:
    """Take those inputs out of `upstream`, by their names."""
    return {name: upstream.pop(f"{stage}_{number}") for number, name in enumerate(names)}


def passing(context: dg.AssetExecutionContext | dg.AssetCheckExecutionContext) -> LatestArtifacts:
    return context.resources.io_manager


def _plan_of(context: dg.AssetExecutionContext) -> Plan:
    return getattr(context.resources, SETTINGS)()


@contextmanager
def step(context: dg.AssetExecutionContext, broken: Collection[str] = ()) -> Iterator[Plan]:
    """Yield the run's plan, or fail if the asset needs one of the `broken` datasets."""
    with plain_errors():
        plan = _plan_of(context)
        plan.broken.require_none(broken)
        passing(context).note(context.asset_key)  # so a newer release's is refused before any work
        yield plan


def picture(png: bytes, title: str) -> dg.MetadataValue[str]:
    return dg.MetadataValue.md(f"![{title}](data:image/png;base64,{b64encode(png).decode()})")


def output(
    context: dg.AssetExecutionContext, workspace: Workspace, made: Made, extra: dict[str, Any]
) -> dg.Output[Any]:
    artifacts = {"": made} if isinstance(made, Artifact) else made
    note = passing(context).note(context.asset_key)
    reasons, facts = {}, dict[str, Any]()
    for use, artifact in artifacts.items():
        reasons[use] = why(workspace, note.by_use.get(use) if note else None, artifact)
        own = {key: value for key, value in artifact.summary.items() if key not in _NOT_SHOWN}
        own |= {"recordings_built": artifact.recordings_built, "folder": artifact.path}
        facts |= {titled(use, key): value for key, value in own.items() if value is not None}
        state = f"{'reused' if artifact.reused else 'built'}{f' for {use}' if use else ''}"
        context.log.info(f"{state}: {_headline(artifact)}".removesuffix(": "))
        if note and not artifact.reused:
            context.log.info(f"why: {reasons[use]}")
    if len(distinct := set(reasons.values())) > 1:
        distinct = {". ".join(titled(use, reason) for use, reason in reasons.items())}
    reused = all(artifact.reused for artifact in artifacts.values())
    return dg.Output(
        made,
        metadata={"reused": reused, "why": distinct.pop(), **extra, **facts},
        data_version=dg.DataVersion(fingerprint(names_of(made))),
        tags=code_version_tag(context, _plan_of(context)),
    )


def titled(use: str, text: str) -> str:
    return f"{use}: {text}" if use else text


def _headline(artifact: Artifact) -> str:
    """Summarise an artifact in a line: its counts, and whatever was lost."""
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
        elif value and key in _NAMED_IF_ANY:
            facts.append(f"{words}: {abbreviate(value, most=3)}")
    return printable(", ".join(facts))
