"""A decoder as an ONNX file, checked against torch."""

import json
import logging
import warnings
from collections.abc import Sequence
from contextlib import redirect_stdout, suppress
from io import StringIO
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch
from google.protobuf.message import DecodeError

from brainpro.artifacts import FORMAT_VERSION, write_atomically
from brainpro.artifacts.publishing import note_written, require_unedited
from brainpro.errors import BrainProError, abbreviate
from brainpro.inference.model import Model
from brainpro.inference.portable import PortableClassifier
from brainpro.inference.refusals import about_sites
from brainpro_core import SITES, Classifier
from brainpro_core.batch import Batch
from brainpro_core.template import MICROVOLTS_PER_UNIT, SFREQ, cap_of

INPUT, OUTPUTS = "microvolts", ["probabilities", "logits"]
TOLERANCE = 1e-3  # of the logits, or of their size where that is above 1


def export_onnx(
    model: Model, file: Path, ch_names: Sequence[str] | None = None, score_anyway: bool = False
) -> float:
    """Export a decoder for one cap, by default its own. Return its error against torch."""
    network, metadata = model.network, model.metadata
    if not isinstance(network, Classifier):
        raise BrainProError("This model is only pretrained. Give a decoder.")
    if file.suffix.lower() != ".onnx":
        raise BrainProError(f"{file}: give a name that ends in .onnx.")
    require_unedited(file)
    if file.exists() and file.stat().st_size and not _is_ours(file):
        raise BrainProError(f"{file} exists, and is not from this command. Choose another name.")
    try:
        sites = [SITES[each] for each in cap_of(ch_names or metadata.sites)]
    except ValueError as why:
        raise BrainProError(str(why)) from None
    if unknown := [site for site in sites if site not in metadata.sites]:
        known = " ".join(metadata.sites)
        raise BrainProError(f"The model was not trained on {abbreviate(unknown)}, but on {known}.")
    if not score_anyway and (reason := about_sites(model.domain, sites)):
        raise BrainProError(f"That cap has {reason} Or give --score-anyway.")
    shape, draws = (len(sites), network.settings.n_times), torch.Generator().manual_seed(0)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), redirect_stdout(StringIO()):
        program = torch.onnx.export(
            PortableClassifier(network, cap_of(sites)).eval(),
            (10 * torch.randn(2, *shape, generator=draws),),
            input_names=[INPUT],
            output_names=OUTPUTS,
            dynamic_shapes=[{0: "windows"}],
            dynamo=True,
        )
    assert program
    facts = {"format_version": FORMAT_VERSION, "ch_names": sites, "sfreq": SFREQ}
    shown = {"classes", "events", "preprocessing", "mains", "licence", "simulated"}
    facts |= metadata.model_dump(mode="json", include=shown)
    facts["domain"] = model.domain.model_dump()
    program.model.metadata_props.update({key: json.dumps(value) for key, value in facts.items()})
    for node in program.model.graph.all_nodes():  # they hold tracebacks, with this machine's paths
        node.metadata_props.clear()
    content = program.model_proto.SerializeToString()

    signal = 10 * torch.randn(3, *shape, generator=draws)
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    (found,) = session.run(["logits"], {INPUT: signal.numpy()})
    with torch.no_grad():
        expected = network(Batch.from_names(signal / MICROVOLTS_PER_UNIT, sites)).numpy()
    error = float(np.abs(found - expected).max() / max(1, np.abs(expected).max()))
    if not error <= TOLERANCE:
        raise BrainProError(f"The export differs from torch by {error:.2g}, so it was not saved.")
    write_atomically(file, content)
    note_written(file)
    return error


def _is_ours(file: Path) -> bool:
    with suppress(DecodeError):
        facts = onnx.load(file, load_external_data=False).metadata_props
        return {"format_version", "preprocessing"} <= {each.key for each in facts}
    return False
