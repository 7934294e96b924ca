"""Every route through the front end agrees with the literal implementation."""

import copy
import ctypes
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import literal
from brainpro_core import SITES, SIZES, BrainPro
from brainpro_core.batch import Batch
from brainpro_core.kernels.cpu import function, library
from brainpro_core.masking import random_mask

needs_compiler = pytest.mark.skipif(not shutil.which("gcc"), reason="there is no gcc")
caps = st.lists(st.integers(0, 59), min_size=1, max_size=35, unique=True).map(tuple)
architectures = st.builds(
    replace,
    st.just(SIZES["tiny"]),
    temporal_features=st.sampled_from([4, 12, 20]),
    filters=st.sampled_from([4, 12]),
    width=st.sampled_from([5, 16]),
)


def shaken(architecture):
    """Norms start as the identity, which would hide mistakes in their weights and biases."""
    torch.manual_seed(0)
    model = BrainPro(architecture)
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.1 * torch.randn_like(parameter) * (parameter.ndim == 1)
    return model


def assert_agrees(architecture, windows, samples, scale=1.0, offset=0.0, tolerance=2e-4):
    caps, y_proc = zip(*windows, strict=True)
    model = shaken(architecture)
    oracle = copy.deepcopy(model).double()
    signals = [scale * torch.randn(len(cap), samples) + offset for cap in caps]
    batch = Batch.from_windows(signals, caps)
    mask = random_mask(batch)
    loss = model(batch, y_proc, mask, epoch=2).loss
    expected = literal.loss(oracle, Batch(batch.signal.double(), caps), y_proc, mask, epoch=2)
    loss.backward()
    expected.backward()
    assert loss.item() == pytest.approx(expected.item(), rel=1e-5)
    whole = torch.cat([p.grad.flatten() for p in oracle.parameters() if p.grad is not None]).norm()
    for (name, found), wanted in zip(model.named_parameters(), oracle.parameters(), strict=True):
        assert (found.grad is None) == (wanted.grad is None), name
        if wanted.grad is not None:
            error = (found.grad - wanted.grad).norm()
            assert error <= tolerance * (wanted.grad.norm() + 0.01 * whole), name


@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    architectures,
    st.lists(st.tuples(caps, st.integers(0, 2)), min_size=1, max_size=4),
    st.sampled_from([20, 60, 100, 500, 620]),
)
def test_mixed_batches_have_the_literal_loss_and_gradients(route, architecture, windows, samples):
    assert_agrees(architecture, windows, samples)


@pytest.mark.parametrize(("scale", "offset"), [(0, 0), (1e-3, 0), (30, 0), (0.1, 10)])
def test_flat_huge_and_offset_signals(route, scale, offset):
    windows = [((0, 5, 9), 0), ((1, 2, 30), 0)]
    assert_agrees(SIZES["tiny"], windows, 200, scale, offset, tolerance=2e-3)


@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_value_that_is_not_finite_spoils_its_own_window_alone(route, value):
    signal = torch.randn(3, 2, 100)
    signal[1, 0, 77] = value
    tokens = shaken(SIZES["tiny"]).encode(signal, ["C3", "C4"])["shared"]
    assert tokens.isfinite().flatten(1).all(1).tolist() == [True, False, True]


def test_bfloat16_stays_within_its_tolerance(route):
    model = shaken(SIZES["small"])
    batch = Batch.from_windows(
        [torch.randn(n, 400) for n in (8, 21)], [(*range(8),), (*range(21),)]
    )
    mask, found = random_mask(batch), []
    for mixed in (False, True):
        with torch.autocast("cpu", torch.bfloat16, enabled=mixed):
            loss = model(batch, [0, 2], mask, 1).loss
        gradients = torch.autograd.grad(loss, [*model.encoder("shared").parameters()])
        found.append((loss.item(), torch.cat([each.flatten() for each in gradients])))
    (exact, gradient), (rounded, rounded_gradient) = found
    assert 0 < abs(rounded / exact - 1) < 0.005
    assert (rounded_gradient - gradient).norm() < 0.05 * gradient.norm()


@needs_compiler
@pytest.mark.parametrize("lanes", [4, 16])
def test_kernels_are_right_at_other_processors_vector_widths(monkeypatch, tmp_path, lanes):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    built = ctypes.CDLL(str(library.build(f"-DLANES={lanes}")))
    monkeypatch.setattr(function, "library", lambda: built)
    for samples in (60, 620):
        assert_agrees(SIZES["small"], [((0, 5, 9, 11, 40), 0), ((1,), 1)], samples)


@needs_compiler
def test_kernels_are_the_default_and_ignore_the_number_of_threads():
    front_end = shaken(SIZES["small"]).encoders[0].front_end
    batch = Batch.from_names(torch.randn(3, 5, 200), SITES[:5])
    before, results = torch.get_num_threads(), []
    try:
        for threads in (1, 3):
            torch.set_num_threads(threads)
            with torch.profiler.profile() as profile:
                results.append(front_end(batch))
            assert "FusedFrontEnd" in {event.name for event in profile.events()}
    finally:
        torch.set_num_threads(before)
    assert torch.equal(*results)


@pytest.mark.parametrize("compiler", ["no-such-compiler", "false"])
def test_machine_without_a_working_compiler_gets_the_same_tokens(monkeypatch, tmp_path, compiler):
    model, signal = shaken(SIZES["tiny"]), torch.randn(1, 3, 100)
    expected = model.encode(signal, SITES[:3])
    monkeypatch.setenv("CC", compiler)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert library.library.__wrapped__() is None
    monkeypatch.setattr(function, "library", lambda: None)
    torch.testing.assert_close(model.encode(signal, SITES[:3]), expected, atol=1e-4, rtol=1e-4)


def test_inference_reuses_its_memory_and_gives_what_training_does_in_any_thread():
    torch.manual_seed(0)
    model = BrainPro(SIZES["tiny"]).eval()
    batches = [Batch.from_names(torch.randn(2, n, 200), SITES[:n]) for n in (3, 40, 7, 60)] * 4
    expected = [model.encoder("shared")(each) for each in batches]
    with ThreadPoolExecutor(4) as threads:
        found = list(threads.map(torch.no_grad()(model.encoder("shared").forward), batches))
    assert all(torch.allclose(a, b, atol=1e-5) for a, b in zip(found, expected, strict=True))
