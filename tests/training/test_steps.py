import copy
import math

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from brainpro.training import steps
from brainpro.training.distributed import Ranks
from brainpro.training.optimiser import Optimiser, Schedule
from brainpro.training.steps import Criterion, LocalBatch, Stepper
from brainpro_core import SIZES, BrainPro, Classifier, Head
from brainpro_core.batch import Batch
from brainpro_core.masking import random_mask, seeded_mask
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

    def __init__(self):
        super().__init__()
        self.found = []

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        options = options or {}
        result = operation(*arguments, **options)
        tensors = [x for x in tree_leaves([arguments, result]) if isinstance(x, torch.Tensor)]
        crosses = len({each.device for each in tensors if each.ndim}) > 1
        if crosses and not options.get("non_blocking"):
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
    assert "8 passed" in done.stdout


@pytest.mark.slow
@pytest.mark.parametrize(("capability", "most_shared"), [(80, 163 * 1024), (90, 227 * 1024)])
def test_gpu_kernels_compile_for_an_a800_and_an_h100(capability, most_shared):
    triton = pytest.importorskip("triton")
    from triton.backends.compiler import GPUTarget

    from brainpro_core.kernels.gpu import functions, kernels

    in_float32 = dict.fromkeys(["sums", "d_sums", "norm", "d_norm", "d_weight", "d_mix"], "*fp32")
    for name, by_rows in functions.LAUNCH.items():
        for rows, (warps, stages) in by_rows.items():
            kernel, sizes = getattr(kernels, name), {"N": 32, "K": 64, "CHUNK": 40, "EXACT": False}
            sizes |= {"ROWS": rows, "STAGES": stages}
            constants = {key: value for key, value in sizes.items() if key in kernel.arg_names}
            types = in_float32 | {"counts": "*i32", "T": "i32"} | dict.fromkeys(sizes, "constexpr")
            signature = {each: types.get(each, "*bf16") for each in kernel.arg_names}
            pointers = (n for n, kind in enumerate(signature.values()) if kind.startswith("*"))
            aligned = {(n,): [["tt.divisibility", 16]] for n in pointers}
            source = triton.compiler.ASTSource(kernel, signature, constants, aligned)
            built = triton.compile(source, GPUTarget("cuda", capability, 32), {"num_warps": warps})
            assert built.metadata.shared <= most_shared, name


def test_step_benchmark_needs_only_torch_and_numpy():
    blocked = "pydantic polars pyarrow safetensors click zarr tensorboard xxhash h5py mne"
    code = f"import sys; sys.modules.update(dict.fromkeys({blocked.split()})); import steps"
    result = shell(f'python -c "{code}"', REPOSITORY / "benchmarks")
    assert result.returncode == 0, result.stdout
