import copy
import math
from collections import defaultdict
from contextlib import nullcontext
from unittest.mock import Mock

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from brainpro.training import steps
from brainpro.training.distributed import Ranks
from brainpro.training.fast_route import FastRoute
from brainpro.training.optimiser import Optimiser, Schedule
from brainpro.training.steps import Criterion, LocalBatch, Stepper
from brainpro_core import SIZES, BrainPro, Classifier, Compact, Head, kernels
from brainpro_core.batch import Batch
from brainpro_core.masking import random_mask, seeded_mask
from brainpro_core.objectives import OBJECTIVES
from processes import shell
from support import REPOSITORY

CPU = Ranks(torch.device("cpu"))


def start(device="cpu", rate=1e-2):
    torch.manual_seed(0)
    model = BrainPro(SIZES["tiny"]).to(device)
    return model, Optimiser(model, Schedule(rate, rate, 30), 0.05, 3.0)


def share_of(*sizes, device="cpu"):
    caps = [tuple(torch.randperm(60)[:size].tolist()) for size in sizes]
    batch = Batch.from_windows([torch.randn(size, 60) for size in sizes], caps).to(device)
    return LocalBatch(range(len(sizes)), batch, random_mask(batch))


def test_inactive_branches_stay_unchanged_through_a_step():
    (model, optimiser), share = start(), share_of(2, 2, 3)
    Stepper(CPU).pretrain(model, optimiser, [0, 1, 2], share, 0)  # every branch has momentum
    before = copy.deepcopy(model.state_dict())
    Stepper(CPU).pretrain(model, optimiser, [1, 1, 1], share, 0)
    for name, tensor in model.state_dict().items():
        active = name.startswith(("encoders.1", "decoders.1", "encoders.3", "mask_token"))
        assert torch.equal(tensor, before[name]) != active, name


def test_splitting_a_step_into_passes_changes_nothing():
    found = []
    for size in (5, 2, 1):
        model, optimiser = start()
        optimiser.step = lambda: None
        stepper = Stepper(CPU, windows_per_pass=size)
        losses, _ = stepper.pretrain(model, optimiser, [2, 0, 2, 1, 0], share_of(2, 5, 2, 3, 2), 1)
        found.append([losses, *(parameter.grad for parameter in model.parameters())])
    torch.testing.assert_close(found[1:], [found[0]] * 2, atol=1e-5, rtol=1e-3)


def test_papers_schedule():
    rates = map(Schedule(1e-4, 1e-5, 3000, 200).rate_at, (99, 199, 1600, 2999))
    assert list(rates) == pytest.approx([5e-5, 1e-4, 5.5e-5, 1e-5], rel=1e-3)


class Waits(TorchDispatchMode):
    """Notes what would make the host wait for a GPU. Reading a value fails on meta by itself."""

    def __init__(self, even_without_blocking=False):
        super().__init__()
        self.found, self._all = [], even_without_blocking

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        options = options or {}
        result = operation(*arguments, **options)
        tensors = [x for x in tree_leaves([arguments, result]) if isinstance(x, torch.Tensor)]
        crosses = len({each.device for each in tensors if each.ndim}) > 1
        if crosses and (self._all or not options.get("non_blocking")):
            self.found.append(operation)
        return result


def test_step_on_a_device_never_waits_for_it():
    stepper, share = Stepper(Ranks(torch.device("meta")), True, 3), share_of(2, 30, 2, 60, 21)
    with Waits() as waits:
        share.batch.signal.to("meta")
    assert waits.found

    model, optimiser = start("meta")
    classifier = Classifier(SIZES["tiny"], Head(3, 60, ("motor",))).to("meta")
    # The fused AdamW has no meta kernel, and is made not to wait.
    optimiser._adamw.step = lambda: None
    targets = torch.zeros(5, dtype=torch.long, device="meta")
    with Waits() as waits:
        batch = share.batch.to("meta")
        on_device = LocalBatch(share.places, batch, seeded_mask(batch, range(5)))
        losses, _ = stepper.pretrain(model, optimiser, [2, 0, 2, 1, 0], on_device, 1)
        stepper.finetune(classifier, optimiser, batch, targets, Criterion(0.1))
    assert losses.is_meta
    assert waits.found == []


@pytest.mark.parametrize("kind", ["signal", "spectra", "small", "compact"])
def test_fast_route_reads_nothing_from_the_host_inside_its_graph(monkeypatch, kind):
    """On torch's meta device, where the kernels need not run."""
    pytest.importorskip("triton")
    from brainpro_core.kernels.gpu import functions

    monkeypatch.setattr(functions._Launch, "__call__", lambda *_, **__: None)
    monkeypatch.setattr(functions.kernels, "overlap_add", defaultdict(Mock))
    monkeypatch.setattr(kernels, "on_gpu", lambda _: True)
    monkeypatch.setattr(kernels, "_doubts", defaultdict(lambda: None))
    monkeypatch.setattr(kernels, "_disagreement_with_float64", lambda *_: None)
    monkeypatch.setattr(torch, "is_autocast_enabled", lambda *_: False)  # which meta does not know
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())
    monkeypatch.setattr(FastRoute, "require_agreement", lambda *_: None)
    stepper, local = Stepper(Ranks(torch.device("meta"))), share_of(2, 30, 9, device="meta")
    if kind in OBJECTIVES:
        model = BrainPro(SIZES["tiny"], objective=kind).to("meta")
        stepper.pretrain(model, Mock(), [2, 0, 2], local, 1)
    else:
        model = Classifier(SIZES.get(kind, Compact()), Head(2, 60, (), "bins")).to("meta")
        targets = torch.zeros(3, dtype=torch.long, device="meta")
        criterion = Criterion(0.1, torch.ones(2, device="meta"), True)
        stepper.finetune(model, Mock(), local.batch, targets, criterion)
    (graph,) = stepper.route.graphs._graphs.values()
    with Waits(even_without_blocking=True) as waits:
        results = graph.replay()
    assert waits.found == []
    assert all(
        results[k].stride() == v.stride() for k, v in model.named_parameters() if v.ndim == 2
    )


def test_bfloat16_follows_float32s_loss_curve(monkeypatch):
    monkeypatch.setattr(
        steps, "precision", lambda _, mixed: torch.autocast("cpu", torch.bfloat16, mixed)
    )
    curves = []
    for mixed in (False, True):
        (model, optimiser), losses = start(rate=3e-3), []
        for _ in range(60):
            waves = (torch.arange(60) * math.pi / 10 + 6 * torch.rand(4, 1, 1)).sin()
            batch = Batch(waves + 0.1 * torch.randn(4, 3, 60), ((3, 20, 41),) * 4)
            share = LocalBatch(range(4), batch, random_mask(batch))
            both, _ = Stepper(CPU, mixed).pretrain(model, optimiser, [0] * 4, share, 0)
            losses.append(both.sum(1).mean())
        curves.append(torch.stack(losses).view(6, 10).mean(1))
    assert curves[0][-1] < 0.5 * curves[0][0]
    assert not torch.equal(*curves)
    torch.testing.assert_close(*curves, rtol=0, atol=0.02 * curves[0][0].item())


@pytest.mark.slow
def test_gpu_kernels_and_fixed_buffers_under_tritons_interpreter():
    done = shell("pytest -q --confcutdir=tests/gpu tests/gpu", REPOSITORY, TRITON_INTERPRET="1")
    assert done.returncode == 0, done.stdout
    assert "14 passed" in done.stdout


@pytest.mark.slow
@pytest.mark.parametrize(("capability", "most_shared"), [(80, 163 * 1024), (90, 227 * 1024)])
def test_gpu_kernels_compile_for_an_a800_and_an_h100(capability, most_shared):
    triton = pytest.importorskip("triton")
    from triton.backends.compiler import GPUTarget

    from brainpro_core.kernels.gpu import functions, kernels

    in_float32 = dict.fromkeys(["sums", "d_sums", "norm", "d_norm", "d_weight", "d_mix"], "*fp32")
    for name, (warps, stages) in functions.LAUNCH.items():
        kernel = getattr(kernels, name)
        sizes = {"N": 32, "K": 64, "CHUNK": 40, "EXACT": False, "STAGES": stages}
        constants = {key: value for key, value in sizes.items() if key in kernel.arg_names}
        types = in_float32 | {"counts": "*i32", "T": "i32"} | dict.fromkeys(sizes, "constexpr")
        signature = {each: types.get(each, "*bf16") for each in kernel.arg_names}
        pointers = (n for n, kind in enumerate(signature.values()) if kind.startswith("*"))
        aligned = {(n,): [["tt.divisibility", 16]] for n in pointers}
        source = triton.compiler.ASTSource(kernel, signature, constants, aligned)
        options = {"num_warps": warps, "enable_fp_fusion": True}
        built = triton.compile(source, GPUTarget("cuda", capability, 32), options)
        assert built.metadata.shared <= most_shared, name


def test_step_benchmark_needs_only_torch_and_numpy():
    blocked = "pydantic polars pyarrow safetensors click zarr tensorboard xxhash h5py mne"
    code = f"import sys; sys.modules.update(dict.fromkeys({blocked.split()})); import steps"
    result = shell(f'python -c "{code}"', REPOSITORY / "benchmarks")
    assert result.returncode == 0, result.stdout
