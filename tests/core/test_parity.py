"""The model that trains agrees with the authors' architecture."""

import json
import re
import zlib
from pathlib import Path

import numpy as np
import pytest
import torch

import literal
from brainpro_core import SIZES, BrainPro, Classifier, Head
from brainpro_core.batch import Batch

FOLDER = Path(__file__).with_name("parity")
CASES = json.loads((FOLDER / "cases.json").read_text())
RENAMES = [
    (r"temporal_encoder\.conv(\d)", lambda m: f"front_end.convolutions.{int(m[1]) - 1}"),
    (r"temporal_encoder\.norm(\d)", lambda m: f"front_end.norms.{int(m[1]) - 1}"),
    (r"spatial_encoder\.fine_grade_spatial_filters", "front_end.channel_filters"),
    (r"spatial_encoder\.coarse_grade_spatial_filters", "front_end.region_filters"),
    (r"spatial_encoder\.activation_fine\.1", "front_end.channel_norm"),
    (r"spatial_encoder\.activation_coarse\.1", "front_end.region_norm"),
    (r"to_token\.to_out\.0", "front_end.projection"),
    (r"pos_embedding", "transformer.positions"),
    (r"layers\.(\d)\.0\.norm", r"blocks.\1.attention_norm"),
    (r"layers\.(\d)\.0\.to_qkv", r"blocks.\1.qkv"),
    (r"layers\.(\d)\.0\.to_out\.0", r"blocks.\1.attention_out"),
    (r"layers\.(\d)\.1\.net\.0", r"blocks.\1.mlp_norm"),
    (r"layers\.(\d)\.1\.net\.1", r"blocks.\1.mlp_in"),
    (r"layers\.(\d)\.1\.net\.4", r"blocks.\1.mlp_out"),
    (r"to_out\.0", "output"),
]


def drawn_weight(name, shape):
    z = np.random.RandomState(zlib.crc32(name.encode())).standard_normal(shape)
    if name.endswith(("bias", "pos_embedding", "mask_token")):
        return 0.1 * z
    return 1 + 0.1 * z if len(shape) == 1 else z / np.sqrt(np.prod(shape[1:]))


@pytest.fixture(scope="module")
def model():
    tensors = {}
    for name, shape in json.loads((FOLDER / "tensors.json").read_text()).items():
        weight = torch.tensor(drawn_weight(name, shape), dtype=torch.float32)
        for pattern, replacement in RENAMES:
            name = re.sub(pattern, replacement, name)
        tensors[name] = weight.flatten() if name == "mask_token" else weight
    model = BrainPro()
    model.load_state_dict(tensors)
    return model


def stored(case, entry):
    with np.load(FOLDER / "cases.npz") as arrays:
        return torch.from_numpy(arrays[f"{case}_{entry}"])


def relative_error(found, expected):
    return ((found - expected).norm() / expected.norm()).item()


@pytest.mark.parametrize("case", CASES)
def test_tokens(model, route, case):
    tokens = model.encode(stored(case, "signal"), CASES[case]["channels"])
    assert list(tokens) == ["affective", "motor", "other", "shared"]
    for found, expected in zip(tokens.values(), stored(case, "tokens"), strict=True):
        assert relative_error(found, expected) < 1e-4


@pytest.mark.parametrize("case", CASES)
def test_reconstruction_losses_and_gradients(model, route, case):
    expected = CASES[case]
    batch = Batch.from_names(stored(case, "signal").float(), expected["channels"])
    y_proc = [model.branches.index(expected["process"])] * len(batch)
    model.zero_grad()
    output = model(batch, y_proc, stored(case, "mask"), expected["epoch"])
    output.loss.backward()

    assert relative_error(output.reconstruction, stored(case, "reconstruction")) < 1e-4
    assert output.reconstruction_loss.mean().item() == pytest.approx(expected["loss_rec"], abs=1e-5)
    assert output.separation_loss.mean().item() == pytest.approx(expected["loss_sep"], abs=1e-5)
    for part, norm in expected["grad_norm"].items():
        squares = [
            parameter.grad.double().square().sum().item()
            for name, parameter in model.named_parameters()
            if name.startswith(part) and parameter.grad is not None
        ]
        assert sum(squares) ** 0.5 == pytest.approx(norm, rel=1e-4), part


@pytest.mark.parametrize("case", CASES)
def test_the_oracle_is_right_too(model, case):
    expected = CASES[case]
    batch = Batch.from_names(stored(case, "signal").float(), expected["channels"])
    y_proc = [model.branches.index(expected["process"])] * len(batch)
    with torch.no_grad():
        loss = literal.loss(model, batch, y_proc, stored(case, "mask"), expected["epoch"])
    assert loss.item() == pytest.approx(expected["loss_rec"] + expected["loss_sep"], abs=2e-5)


def test_parameter_counts(model):
    def count(module):
        return sum(parameter.numel() for parameter in module.parameters())

    assert count(model.encoders[0]) == 3_720_896
    assert count(model.decoders[0]) == 1_250_864
    assert count(model) == 18_636_196
    bci_iv_2a = Head(n_classes=4, n_times=800, branches=("motor",), pooling="avg")
    assert count(Classifier(SIZES["base"], bci_iv_2a)) == 7_687_796
