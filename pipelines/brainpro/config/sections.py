"""The settings, as the YAML names them, behind the inputs that each kind of result records."""

from dataclasses import dataclass, replace
from typing import Self

_DATA = ("raw", "montage", "filtered", "windows")
_OF_A_USE = (
    "filter",
    "average_reference",
    "ica_eog",
    "keep_faults",
    "detrend",
    "windows",
    "classes",
)
_OF_DATA = {
    "reading": "datasets.{name}",
    "mains": "datasets.{name}.mains",
    "process": "datasets.{name}.process",
    "fields": "datasets.{name}: fields",
    "window_seconds": "{use}windows.seconds",
    "selection": "{selection}",
    **{key: "{use}" + key for key in _OF_A_USE},
}
_OF_A_RUN = {
    "recipe": "finetuning",
    "spectral": "finetuning.spectral",
    "mirrored": "benchmarks.{name}.mirrored",
    "standardise": "pretraining.standardise",
    "architecture": "model.architecture",
    "classes": "benchmarks.{name}.classes",
    "shuffle_labels": "benchmarks.{name}.shuffle_labels",
    "fold": "benchmarks.{name}.protocols",
}
_SETTINGS = {
    **dict.fromkeys(_DATA, _OF_DATA),
    "corpus": {"held_out": "preprocessing.held_out", "earlier": "pretraining.start_from"},
    "pretrained": {
        "recipe": "pretraining",
        "start": "pretraining.start_from",
        "weights": "corpus",
        "architecture": "model.architecture",
        "processes": "model.processes",
    },
    "networks": _OF_A_RUN
    | {key: "networks.{row}." + key for key in ("factory", "arguments", "code")}
    | {"recipe": "networks.{row}.finetuning"},
    "predictions": {key: "benchmarks.{name}." + key for key in ("caveat", "quoted", "protocols")}
    | {"decoder": "decoders"},
    "tables": {"predictions": "benchmarks", "left_out": "benchmarks left out"},
}
_ALL_OF = {
    **dict.fromkeys(_DATA[:2], "datasets.{name} or its files"),
    "filtered": "{use}filter, or datasets.{name} or its files",
    "windows": "{use}windows or {use}filter, or datasets.{name} or its files",
    "corpus": "corpus or preprocessing",
    "pretrained": "pretraining, model or corpus",
    "unpretrained": "pretrained or corpus",
    **dict.fromkeys(["tables", "report"], "finetuning, benchmarks or pretraining"),
}


@dataclass(frozen=True)
class Sections:
    """The YAML sections behind one result. The results made from it say what its data are for."""

    kind: str = ""
    name: str = ""  # of its dataset or benchmark
    use: str = ""  # the section that says how the data are prepared, with its dot
    row: str = "NAME"

    def of(self, artifact: str) -> Self:
        kind, name, *_ = artifact.split("/")
        if kind in _DATA:
            use = self.use
        elif kind == "corpus":
            use = "preprocessing."
        else:
            use = f"benchmarks.{name}." if artifact.count("/") > 1 else ""
        return replace(self, kind=kind, name=name, use=use)

    @property
    def is_of_data(self) -> bool:
        return self.kind in _DATA

    def setting(self, key: str) -> str:
        first, dot, rest = key.partition(".")
        section = _SETTINGS.get(self.kind, _OF_A_RUN).get(first)
        if first in ("recipe", "spectral") and self.row.removesuffix("-network") == "compact":
            section = "compact" if first == "recipe" else "compact.spectral"
        if section is None:
            return key
        selection = f"corpus.{self.name}" if self.use == "preprocessing." else self.use[:-1]
        return f"{section.format(**vars(self), selection=selection)}{dot}{rest}".lstrip(".")

    def any_change(self) -> str:
        """Name every section that may have changed, for when the earlier result is gone."""
        sections = _ALL_OF.get(self.kind, "finetuning, rows or benchmarks.{name}")
        return f"a change in {sections.format(**vars(self))}"

    def any_change_of_windows(self) -> str:
        return f"a change in {self.use[:-1]}, or in the files or settings of its data"
