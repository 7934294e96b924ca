"""Every kind of artifact. Nothing else can be built, so the inventory cannot miss one."""

from typing import NamedTuple

ALONE = ("",)
BY_NAME = ("*/",)  # of a dataset or a benchmark
BY_RECORDING = (*BY_NAME, "*/recordings/")


class Kind(NamedTuple):
    version: int  # raise it when a change to the code changes what is made, or old ones are reused
    folders: tuple[str, ...] = BY_NAME  # where in the kind's folder its artifacts lie
    is_model: bool = False  # `models` lists it, and `clean` removes it only when it is named


SIMULATED = "simulated"  # raw files, which the inventory leaves out so that `clean` keeps them
KINDS = {
    SIMULATED: Kind(1),
    "raw": Kind(3),
    "montage": Kind(3, BY_RECORDING),
    "filtered": Kind(4, BY_RECORDING),
    "windows": Kind(4, BY_RECORDING),
    "figures": Kind(2, ALONE),
    "corpus": Kind(2, ALONE),
    "pretrained": Kind(2, ALONE, is_model=True),
    "unpretrained": Kind(2, ALONE),  # the copy of a given model takes this version too
    "finetuned": Kind(1, is_model=True),
    "decoders": Kind(1, is_model=True),
    "networks": Kind(1, is_model=True),
    "linear": Kind(1, is_model=True),  # any linear baseline that has no kind of its own
    "riemann": Kind(2, is_model=True),
    "bandpower": Kind(2, is_model=True),
    "spectra": Kind(3, is_model=True),
    "chance": Kind(1),
    "dropped": Kind(1),
    "calibrated": Kind(1),
    "predictions": Kind(5),
    "tables": Kind(5, ALONE),
    "report": Kind(3, ALONE),
}


def require_declared(folder: str) -> None:
    """Raise unless `folder`, such as `windows/lab/recordings`, is where a declared kind lies."""
    kind, *names = folder.split("/")
    within = "".join(f"{name}/" for name in ["*", *names[1:]]) if names else ""
    if kind not in KINDS or within not in KINDS[kind].folders:
        raise ValueError(f"{folder} is not declared in KINDS, in brainpro/artifacts/kinds.py")
