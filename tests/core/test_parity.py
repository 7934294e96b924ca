"""The model that trains agrees with the authors' architecture."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

import literal
from authors import authors_tensors
from brainpro.models.authors_layout import converted
from brainpro_core import SIZES, Classifier, Head
from brainpro_core.batch import Batch

FOLDER = Path(__file__).with_name("parity")
CASES = json.loads((FOLDER / "cases.json").read_text())


@pytest.fixture(scope="module")
def model():
    return converted(authors_tensors(), "the parity weights").train()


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
