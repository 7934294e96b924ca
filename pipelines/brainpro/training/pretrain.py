"""The pretraining loop. Every rank runs it."""

import math
import time
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path

import torch

from brainpro.config import Plan
from brainpro.progress import Control
from brainpro.training.checkpoints import Checkpoints, Part
from brainpro.training.device import describe
from brainpro.training.distributed import Ranks
from brainpro.training.logger import Journal
from brainpro.training.optimiser import PRETRAINING_BETAS, Optimiser, Schedule
from brainpro.training.pretrain_data import Feed
from brainpro.training.sampler import Catalogue
from brainpro.training.steps import Stepper
from brainpro.training.validation import validate
from brainpro_core.compiled import compile_if_worthwhile
from brainpro_core.model import BrainPro

REPORT_SECONDS = 30


@dataclass(frozen=True)
class Places:
    home: Path
    index: Path  # the corpus's
    start: Path | None  # an earlier model
    checkpoints: Path
    board: Path


def pretrain(
    plan: Plan, places: Places, ranks: Ranks, control: Control
) -> tuple[BrainPro, Journal]:
    """Train from the newest checkpoint, if there is one, to the last epoch."""
    recipe, launcher, report = plan.profile.pretraining, plan.profile.launcher, control.report
    feed = Feed(plan, places.home, places.index, ranks)
    held_out = Catalogue(places.index, held_out=True)
    stepper = Stepper(ranks, recipe.mixed_precision, launcher.windows_per_pass)
    model = initial_model(plan, places.start).to(ranks.device)
    weights = (
        float(recipe.ablation != "no-reconstruction"),
        float(recipe.ablation != "no-separation"),
    )
    total = recipe.epochs * feed.steps_per_epoch
    warmup = round(recipe.warmup_epochs * feed.steps_per_epoch)
    schedule = Schedule(recipe.learning_rate, recipe.final_learning_rate, total, warmup)
    optimiser = Optimiser(
        model, schedule, recipe.weight_decay, recipe.max_gradient_norm, PRETRAINING_BETAS
    )
    journal = Journal(schedule, recipe.epochs, held_out.datasets)
    parts: dict[str, Part] = {"model": model, "optimiser": optimiser, "journal": journal}
    checkpoints = Checkpoints(
        places.checkpoints, launcher.checkpoint_minutes, ranks, control, parts
    )

    where = f"{ranks.count} × " * (ranks.count > 1) + describe(ranks.device)
    report(f"{len(feed.sampler)} windows an epoch, {total} steps, on {where}")
    if not held_out.datasets:
        report("no recording is held out, so there will be no validation")
    if checkpoints.resume():
        report(f"resuming after step {optimiser.steps}")
    first = optimiser.steps
    left = (total - first) * recipe.batch_size // ranks.count
    if launcher.compile and compile_if_worthwhile(model, ranks.device, left):
        report("compiling, so the first steps take minutes")
    started = reported = time.monotonic()

    def announce(step: int, figures: dict[str, float]) -> None:
        seconds = (time.monotonic() - started) * (total - step) / (step - first)
        words = ", ".join(
            f"{name} {value:.4f}" for name, value in journal.mean_losses(step).items()
        )
        if zeros := figures.get("held_out_zero_fill_error"):
            share = figures["held_out_masked_error"] / zeros
            words += f", held-out masked error {share:.0%} of zero fill"
        report(
            f"epoch {math.ceil(step / feed.steps_per_epoch)}/{recipe.epochs}: {words} "
            f"(step {step}/{total}, {timedelta(seconds=round(seconds))} left)"
        )

    with journal.writing_to(places.board if ranks.leads else None, first):
        for epoch, sources, share in feed.steps(first, total):
            y_proc = [source.y_proc for source in sources]
            losses, norm = stepper.pretrain(model, optimiser, y_proc, share, epoch, weights)
            step = optimiser.steps
            journal.add_step(step, sources, losses, norm)

            figures = {}
            if ends_epoch := step % feed.steps_per_epoch == 0:
                table = validate(model, stepper, feed.loader, held_out, recipe)
                figures = journal.add_validation(epoch + 1, table) | journal.mean_losses(step)
                control.observe({"epoch": epoch + 1, "step": step, **figures})
            if checkpoints.due() or ends_epoch:
                journal.flush()
                checkpoints.save(step, may_pause=step < total)
            if ends_epoch or (ranks.leads and time.monotonic() - reported > REPORT_SECONDS):
                announce(step, figures)
                reported = time.monotonic()
    return model, journal


def initial_model(plan: Plan, start: Path | None) -> BrainPro:
    recipe = plan.profile.pretraining
    torch.manual_seed(recipe.seed)  # which gives every rank the same weights
    architecture, processes = plan.model.core_architecture(), plan.model.core_processes()
    if single := recipe.ablation == "single-encoder":
        # Nearly all parameters grow with the width, so it has those of the two that it replaces.
        architecture = replace(architecture, width=2 * architecture.width)
    if start:
        model = BrainPro.load(start).train()
    else:
        model = BrainPro(architecture, processes, recipe.standardise, single)
        for name, parameter in model.decoders.named_parameters():
            if recipe.zero_output and ".output." in name:
                torch.nn.init.zeros_(parameter)
    if recipe.ablation == "no-region-prior":
        # Neutral, since a prior of 1 everywhere would come to weigh this loss 1.5 times.
        model.priors.fill_(0.5)
    return model
