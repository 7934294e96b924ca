"""A model folder: safetensors weights beside a JSON description."""

import json
from pathlib import Path
from typing import Any

from torch import Tensor, nn

FORMAT_VERSION = 1
DESCRIPTION = "model.json"
WEIGHTS = "model.safetensors"


def write_model(folder: str | Path, kind: str, module: nn.Module, settings: dict[str, Any]) -> None:
    from safetensors.torch import save_file  # here, so that the model runs with torch alone

    folder = Path(folder)
    if (folder / DESCRIPTION).exists() or (folder / WEIGHTS).exists():
        raise FileExistsError(f"{folder} already holds a model. Choose another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    # Copies, since safetensors refuses tensors that share memory.
    tensors = {
        name: tensor.cpu().contiguous().clone() for name, tensor in module.state_dict().items()
    }
    save_file(tensors, folder / WEIGHTS)
    (folder / WEIGHTS).chmod(folder.stat().st_mode & 0o666)  # safetensors hides it from colleagues
    # Written last, so that a folder with a description is whole.
    description = {"format_version": FORMAT_VERSION, "kind": kind, **settings}
    (folder / DESCRIPTION).write_text(json.dumps(description, indent=2))


def read_model(folder: str | Path, kind: str) -> tuple[dict[str, Any], dict[str, Tensor]]:
    from safetensors.torch import load_file

    folder = Path(folder)
    if not (folder / DESCRIPTION).is_file():
        raise FileNotFoundError(f"{folder} is not a model folder: it has no {DESCRIPTION}.")
    description = json.loads((folder / DESCRIPTION).read_text())
    if description["format_version"] > FORMAT_VERSION:
        raise ValueError(
            f"{folder} has format version {description['format_version']}, and this release "
            f"reads up to {FORMAT_VERSION}. Upgrade brainpro."
        )
    if description["kind"] != kind:
        raise ValueError(f"{folder} holds a {description['kind']} model, not a {kind} one.")
    return description, load_file(folder / WEIGHTS)
