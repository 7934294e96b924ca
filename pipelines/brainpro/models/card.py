"""Completing a saved model with its metadata and a model card."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from brainpro.artifacts import CARD
from brainpro.config.dataset import Dataset
from brainpro.config.preprocessing import Filter
from brainpro.models.metadata import DESCRIPTION, Domain, ModelMetadata, read_description
from brainpro.text import escaped_line

_ABSENT_DB = -40
_FOR_THE_HUB = "---\nlibrary_name: brainpro\ntags: [eeg]\n---"
_PAPER = (
    'Ding et al., "Process-conditioned Pretraining with Topographic Retrieval for Large EEG '
    'Models", NeurIPS 2026, arXiv 2509.22050. It is for research, and no medical device.'
)
_ARCHITECTURES = {
    "paper": f"The architecture is that of {_PAPER}",
    "compact": "The architecture is this project's compact decoder, which is not pretrained. It is "
    f"not the paper's model, and takes only its look-up of spatial filters from {_PAPER}",
}
SIMULATED = "It was trained on simulated data, which shows the wiring and says nothing of real EEG."


def describe(
    folder: Path,
    metadata: ModelMetadata,
    title: str,
    data: Sequence[str],
    scores: Sequence[str] = (),
) -> None:
    description = read_description(folder) | {"usage": metadata.model_dump(mode="json")}
    (folder / DESCRIPTION).write_text(json.dumps(description, indent=2))
    command = "predict" if metadata.classes else "embed"
    architecture = _ARCHITECTURES[str(description.get("backbone", "paper"))]
    sections = {
        "Input": [*_input(metadata)],
        "Data": [SIMULATED if metadata.simulated else "", *data],
        "Scores": scores,
        "Licence and credit": [metadata.licence, "The licences of its data apply.", architecture],
    }
    parts = [_FOR_THE_HUB, f"# {escaped_line(title)}"]
    parts.append(f"```sh\nbrainpro {command} FILE --model THIS_FOLDER -o out.parquet\n```")
    for heading, lines in sections.items():
        items = [f"- {escaped_line(' '.join(line.split()))}" for line in lines if line]
        parts += [f"## {heading}", "\n".join(items)] if items else []
    (folder / CARD).write_text("\n\n".join(parts) + "\n", encoding="utf-8")


def credit_of(name: str, dataset: Dataset) -> str:
    facts = [
        dataset.description,
        dataset.citation,
        dataset.licence and f"Licence: {dataset.licence}",
    ]
    return " ".join([f"Dataset {name}.", *(f"{each.rstrip('. ')}." for each in facts if each)])


def positive_of(classes: Sequence[str]) -> str | None:
    """Return the positive class, which is the second where there are two."""
    return classes[1] if len(classes) == 2 else None


def about_positive(classes: Sequence[str]) -> str:
    positive = positive_of(classes)
    return "" if positive is None else f"The positive class is {positive}."


def _input(metadata: ModelMetadata) -> Iterator[str]:
    settings = metadata.preprocessing
    band, windows = settings.filter, settings.windows
    if metadata.classes:
        yield f"Classes: {', '.join(metadata.classes)}."
        yield about_positive(metadata.classes)
    yield f"{len(metadata.sites)} sites: {' '.join(metadata.sites)}."
    steps = [
        "200 Hz",
        f"{band.low:g} to {band.high:g} Hz" if band else "no filter",
        "a notch at the mains frequency" if band and band.notch and metadata.mains else "",
        "each window's linear trend, its hum and what lies above 70 Hz removed"
        if settings.detrend
        else "",
        "eye components removed" if settings.ica_eog else "",
        "average reference" if settings.average_reference else "",
    ]
    yield f"{', '.join(filter(None, steps))}."
    start = f", from {windows.offset:g} s after the events {', '.join(metadata.events)}"
    yield f"Windows of {windows.seconds:g} s{start if metadata.events else ''}."
    if metadata.domain:
        yield from _domain(metadata.domain, band)


def _domain(domain: Domain, band: Filter | None) -> Iterator[str]:
    own = (band.low, band.high) if band else (0, Filter().high)
    low, high = domain.widest if domain.bands else own
    if low > own[0] or high < own[1]:
        low, high = max(low, own[0]), min(high, own[1])
        yield (
            f"Its recordings held at most {low:g} to {high:g} Hz, so wider ones are filtered to "
            "that."
        )
    if absent := [k for k, v in domain.limits.items() if k.endswith("Hz") and v.usual < _ABSENT_DB]:
        yield f"Its training windows had next to nothing from {', '.join(absent)}."
    yield (
        f"A window gets no label if it has under {domain.min_coverage:.0%} of a training cap's "
        "sites, or if its band, amplitude, spectrum or reference are clearly unlike those of the "
        "training data."
    )
