"""Steps in fixed buffers and CUDA graphs, against plain ones."""

import copy
import math

import pytest
import torch

from brainpro.training.distributed import Ranks
from brainpro.training.optimiser import Optimiser, Schedule
from brainpro.training.steps import Criterion, LocalBatch, Stepper
from brainpro_core import SIZES, BrainPro, Classifier, Compact, Head, any_mix, kernels
from brainpro_core.batch import Batch
from brainpro_core.masking import random_mask

real = pytest.mark.real


class Run:
    def __init__(self, model, device, rate=1e-3, **options):
        self.model, self.said = copy.deepcopy(model).to(device), []
        self.optimiser = Optimiser(self.model, Schedule(rate, rate / 10, 100, 3), 0.05, 3.0)
        self.stepper = Stepper(Ranks(device), report=self.said.append, **options)

    def pretrain(self, y_proc, local, epoch=1):
        local = local.to(self.stepper.ranks.device)
        return self.stepper.pretrain(self.model, self.optimiser, y_proc, local, epoch)

    def weights(self):
        return copy.deepcopy(dict(self.model.state_dict()))


def drawn(counts, samples, other_filters=False):
    caps, others = ([tuple(torch.randperm(60)[:n].tolist()) for n in counts] for _ in range(2))
    waves = (torch.arange(samples) * math.pi / 10 + 6 * torch.rand(len(counts), 1, 1)).sin()
    windows = [
        0.3 * (wave + 0.3 * torch.randn(n, samples)) for wave, n in zip(waves, counts, strict=True)
    ]
    batch = Batch.from_windows(windows, caps)
    return LocalBatch(
        range(len(counts)), batch, random_mask(batch), others if other_filters else None
    )


@pytest.mark.parametrize(
    ("size", "samples", "options", "per_pass"),
    [
        ("tiny", 20, {}, None),
        pytest.param("base", 400, {}, None, marks=real),
        pytest.param("base", 400, {"objective": "spectra"}, 1, marks=real),
        pytest.param("base", 400, {"single_encoder": True}, None, marks=real),
    ],
)
def test_changing_batches_give_the_plain_steps(trusted, size, samples, options, per_pass):
    model, common = BrainPro(SIZES[size], **options), {"mixed_precision": False}
    fast = Run(model, trusted, windows_per_pass=per_pass, **common)
    plain, steps = Run(model, trusted, fast=False, **common), []
    for epoch, (counts, y_proc) in enumerate([([3, 20], [2, 0]), ([9, 1], [1, 1]), ([7], [0])]):
        local, before = drawn(counts, samples, other_filters=epoch == 1), fast.weights()
        found, expected = (each.pretrain(y_proc, local, epoch) for each in (fast, plain))
        torch.testing.assert_close(found, expected, rtol=2e-3, atol=1e-5)
        steps.append((before, fast.weights()))
    assert not fast.said
    assert len(fast.stepper.route.graphs) == (1 if per_pass else 2)
    shared = f"encoders.{len(model.encoders) - 1}"
    for name, tensor in steps[1][1].items():  # whose idle branches have momentum
        is_used = name.startswith(("encoders.1", "decoders.1", shared, "mask_token"))
        assert torch.equal(tensor, steps[1][0][name]) != is_used, name


@real
def test_any_mix_of_caps_and_processes_needs_one_graph_and_follows_the_loss_curve(trusted):
    model = BrainPro(SIZES["base"])
    fast, plain = Run(model, trusted), Run(model, trusted, fast=False, mixed_precision=False)
    curves = []
    for step in range(60):
        local = drawn(torch.randint(1, 61 if step % 3 else 33, (8,)).tolist(), 400)
        y_proc = torch.randint(1 + step % 3, (8,)).tolist()
        curves.append([each.pretrain(y_proc, local, step // 20)[0].sum() for each in (fast, plain)])
    found, expected = torch.tensor(curves).view(6, 10, 2).mean(1).T
    assert (fast.said, len(fast.stepper.route.graphs)) == ([], 1)
    assert expected[-1] < 0.3 * expected[0]
    torch.testing.assert_close(found, expected, rtol=0.05, atol=0.005 * expected[0].item())


@real
@pytest.mark.parametrize("kind", ["pretraining", "base", "compact"])
def test_resumed_run_is_the_same_and_can_change_its_route(trusted, kind):
    head = Head(3, 400, () if kind == "compact" else ("motor",), dropout=0.3)
    backbone = Compact() if kind == "compact" else SIZES["base"]
    model = BrainPro() if kind == "pretraining" else Classifier(backbone, head)
    batches = [drawn([22, 19, 4, 22][: 3 if step == 4 else 4], 400) for step in range(8)]

    def go_on(run, some):
        criterion = Criterion(0.1)
        for local in some:
            numbers = [len(cap) % 3 for cap in local.batch.caps]
            if kind == "pretraining":
                run.pretrain(numbers, local)
            else:
                targets, batch = torch.tensor(numbers, device=trusted), local.batch.to(trusted)
                run.stepper.finetune(run.model, run.optimiser, batch, targets, criterion)
        assert not run.said
        assert bool(run.stepper.route) == run.stepper.fast
        return run.weights()

    whole = Run(model, trusted)
    middle, state = go_on(whole, batches[:3]), copy.deepcopy(whole.optimiser.state_dict())
    random = torch.cuda.get_rng_state()
    expected = go_on(whole, batches[3:])
    for fast in (True, False):
        resumed = Run(model, trusted, fast=fast)
        resumed.model.load_state_dict(middle)
        resumed.optimiser.load_state_dict(copy.deepcopy(state))
        torch.cuda.set_rng_state(random)
        found = go_on(resumed, batches[3:])
        moved, apart = (
            torch.cat([(own[k] - v).flatten() for k, v in expected.items()]).float().norm()
            for own in (middle, found)
        )
        assert apart <= (0 if fast else 0.4 * moved)


@pytest.mark.parametrize(
    ("backbone", "samples"),
    [(SIZES["tiny"], 20), (Compact(), 400), pytest.param(SIZES["base"], 400, marks=real)],
)
def test_fine_tuning_gives_the_plain_steps(trusted, backbone, samples):
    model, criterion = (
        Classifier(backbone, Head(2, samples, (), "bins", dropout=0)),
        Criterion(0.1, None, True),
    )
    runs = [Run(model, trusted, fast=fast, mixed_precision=False) for fast in (True, False)]
    for counts in ([19, 19], [3, 12], [58], [5, 30]):
        batch = drawn(counts, samples).batch.to(trusted)
        targets = torch.randint(2, (len(counts),), device=trusted)
        steps = [
            each.stepper.finetune(each.model, each.optimiser, batch, targets, criterion)
            for each in runs
        ]
        torch.testing.assert_close(*steps, rtol=5e-3, atol=1e-5)
    assert (runs[0].said, len(runs[0].stepper.route.graphs)) == ([], 2)


@pytest.mark.parametrize("fault", ["step", pytest.param("replay", marks=real)])
def test_wrong_fast_route_gives_way_to_the_plain_one(device, monkeypatch, fault):
    torch.manual_seed(0)
    losses = any_mix.pretraining_losses

    def spoiled(*arguments):
        is_wrong = fault == "step" or torch.cuda.is_current_stream_capturing()
        return losses(*arguments) * (1.2 if is_wrong else 1)

    monkeypatch.setattr(any_mix, "pretraining_losses", spoiled)
    monkeypatch.setattr(kernels, "_disagreement_with_float64", lambda *_: None)
    monkeypatch.setattr(kernels, "_doubts", {})
    model, local = BrainPro(SIZES["tiny"]), drawn([3], 20)
    fast, plain = (Run(model, device, fast=each, mixed_precision=False) for each in (True, False))
    torch.testing.assert_close(fast.pretrain([1], local), plain.pretrain([1], local))
    assert ("with the plain one" if fault == "step" else "a CUDA graph disagrees") in fast.said[0]
