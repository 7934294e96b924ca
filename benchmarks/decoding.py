"""How long a base decoder takes for one window on one core, beside the literal implementation.

The decoder is the paper's for BCI-IV-2a: two encoders, 22 channels and 4 s, with random weights.
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import numpy as np
import onnxruntime
import torch

import literal
from brainpro.config.preprocessing import SignalSettings, Windows
from brainpro.inference.model import Model
from brainpro.inference.onnx import INPUT, export_onnx
from brainpro.inference.windows import WindowSignal
from brainpro.models.domain import domain_of
from brainpro.models.metadata import ModelMetadata
from brainpro.text import markdown_table
from brainpro_core import SIZES, Classifier, Head
from brainpro_core.template import cap_of
from isolation import in_own_process
from steps import KEEP_EVERYTHING

CAP = "Fz FC3 FC1 FCz FC2 FC4 C5 C3 C1 Cz C2 C4 C6 CP3 CP1 CPz CP2 CP4 P1 Pz P2 POz"
ROUNDS = 60


def scorer(kind: str) -> Callable[[], np.ndarray]:
    torch.manual_seed(0)
    network = Classifier(SIZES["base"], Head(4, 800, ("motor",), "avg")).eval()
    sites, microvolts = CAP.split(), 10 * torch.randn(1, 22, 800)
    shaping = SignalSettings(windows=Windows(seconds=4))
    domain = domain_of([(microvolts[0].numpy(), sites, 0)], [])
    usage = ModelMetadata(sites=sites, preprocessing=shaping, classes=list("abcd"), domain=domain)
    model = Model(network, usage)
    if kind == "literal":
        return lambda: literal.classify(network, microvolts / 100, cap_of(sites)).softmax(1).numpy()
    if kind == "onnx":
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        with tempfile.TemporaryDirectory() as folder:
            export_onnx(model, file := Path(folder, "decoder.onnx"))
            session = onnxruntime.InferenceSession(file, options)
        return lambda: session.run(None, {INPUT: microvolts.numpy()})[0]
    rows, window = model.classifier().rows, [WindowSignal(0, None, microvolts[0].numpy())]
    return lambda: next(rows(iter(window), sites))[:, 3:7].to_numpy()


@torch.no_grad()
def measure(kind: str) -> tuple[float, np.ndarray]:
    torch.set_num_threads(1)
    work, times = scorer(kind), []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        chances = work()
        times.append(time.perf_counter() - start)
    return 1000 * median(times), chances


def main() -> None:
    variants = {
        "Literal": ("literal", {}),
        "Literal, with glibc keeping all memory": ("literal", KEEP_EVERYTHING),
        "ONNX, in onnxruntime": ("onnx", {}),
        "Ours, without a C compiler": ("ours", {"CC": "false"}),
        "Ours": ("ours", {}),
    }
    figures = {k: in_own_process(measure, kind, **own) for k, (kind, own) in variants.items()}
    baseline, expected = figures["Literal"]
    rows = [["Decoder", "ms a window", "× literal"]]
    for name, (milliseconds, chances) in figures.items():
        np.testing.assert_allclose(chances, expected, atol=1e-4)
        rows.append([name, f"{milliseconds:.1f}", f"{baseline / milliseconds:.1f}"])
    print(markdown_table(rows))


if __name__ == "__main__":
    main()
