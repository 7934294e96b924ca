"""Converting the authors' `brainpro-base.pth` into a model folder."""

import argparse
import pickle
import re
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch

from brainpro.artifacts import describe_file
from brainpro.config.files import SHIPPED, values_of
from brainpro.config.preprocessing import SignalSettings, Windows
from brainpro.config.training import CorpusWindows, Imported
from brainpro.errors import BrainProError, abbreviate
from brainpro.models.authors_layout import converted
from brainpro.models.card import describe
from brainpro.models.hub import hub_errors, hub_place, is_on_the_hub
from brainpro.models.metadata import ModelMetadata, require_free
from brainpro.text import printable
from brainpro_core import SITES, BrainPro

REPOSITORY, FILE = "dycs/BrainPro-V1", "brainpro-base.pth"
LICENCE = (
    "These weights stem from the BrainPro authors' checkpoint. Their release is for non-commercial "
    "use only, so treat the weights, and whatever is trained from them, alike. The terms are "
    f"theirs to state: see huggingface.co/{REPOSITORY}."
)
_CORPUS_NOTE = (
    "That list is inferred from the authors' settings, and their corpus has private data too."
)


def import_checkpoint(source: str, folder: Path) -> BrainPro:
    """Convert a file or a hub repository into `folder`, which appears whole or not at all."""
    require_free(folder)
    file = _fetched(source)
    model = converted(_tensors_in(file), file)
    corpus = Imported(
        datasets=values_of(SHIPPED.parent, "profiles", "paper")["corpus"], note=_CORPUS_NOTE
    )
    metadata = ModelMetadata(
        sites=list(SITES),
        preprocessing=SignalSettings(windows=Windows(**dict(CorpusWindows()))),
        branches=[process.name for process in model.processes],
        licence=LICENCE,
        imported=corpus,
    )
    data = [
        f"Converted from {file.name}, whose SHA-256 is {describe_file(file)['sha256']}.",
        f"The paper reports 2,180 hours of {abbreviate(corpus.datasets, most=100)}. {_CORPUS_NOTE}",
    ]
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder.parent, prefix=".") as aside:
        model.save(whole := Path(aside, "model"))
        describe(whole, metadata, "BrainPro, with its authors' weights", data)
        whole.replace(folder)
    return model


def _fetched(source: str) -> Path:
    if not source.endswith((".pth", ".pt")) and is_on_the_hub(source, [Path()]):
        from huggingface_hub import hf_hub_download

        repository, revision = hub_place(source)
        with hub_errors(source):
            return Path(hf_hub_download(repository, FILE, revision=revision))
    if not (file := Path(source).expanduser()).is_file():
        raise BrainProError(f"There is no file {source}.")
    return file


def _harmless_types() -> list[Any]:
    """List what their training saves beside tensors. NumPy 1 and 2 name scalars differently."""
    scalar = np.float64(0).__reduce__()[0]
    kinds = [type(np.dtype(each)) for each in "?ilqefd"]
    named = [(scalar, f"numpy.{core}.multiarray.scalar") for core in ("core", "_core")]
    return [argparse.Namespace, np.dtype, *kinds, *named]


def _tensors_in(file: Path) -> Mapping[Any, Any]:
    try:
        with torch.serialization.safe_globals(_harmless_types()):
            saved = torch.load(file, map_location="cpu", weights_only=True)
    except OSError:
        raise
    except Exception as error:
        asked = re.search(r"GLOBAL ([\w.]+)", str(error))
        if isinstance(error, pickle.UnpicklingError) and asked:
            why = f"it asks for {asked[1]}, and nothing that could run code is loaded"
        else:
            why = "it is no PyTorch checkpoint, or is cut short. Download it again"
        raise BrainProError(printable(f"{file} is refused: {why}.")) from None
    if isinstance(saved, Mapping):
        saved = next((saved[key] for key in ("model", "state_dict") if key in saved), saved)
    if not isinstance(saved, Mapping):
        raise BrainProError(f"{file} holds no dictionary of tensors.")
    if all(str(name).startswith("module.") for name in saved):
        return {name.removeprefix("module."): value for name, value in saved.items()}
    return saved
