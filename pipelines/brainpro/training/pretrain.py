"""The pretraining loop. Every rank runs it."""

import math
import time
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path

import torch

from brainpro.config import Plan
from brainpro.progress import Callbacks
from brainpro.training.checkpoints import Checkpoints, Part
from brainpro.training.device import describe
from brainpro.training.distributed import Ranks
from brainpro.training.logger import MetricsLogger
from brainpro.training.optimiser import PRETRAINING_BETAS, Optimiser, Schedule
from brainpro.training.pretrain_data import PretrainLoader
from brainpro.training.sampler import Catalogue
from brainpro.training.steps import Stepper
from brainpro.training.validation import validate
from brainpro_core.model import BrainPro

REPORT_SECONDS = 30


@dataclass(frozen=True)
class TrainingPaths:
    home: Path
    index: Path  # the corpus's
    start: Path | None  # an earlier model
    checkpoints: Path
    board: Path


def pretrain(
    plan: Plan, paths: TrainingPaths, ranks: Ranks, callbacks: Callbacks
) -> tuple[BrainPro, MetricsLogger]:
    """Train from the newest checkpoint, if there is one, to the last epoch."""
    recipe, launcher, report = plan.profile.pretraining, plan.profile.launcher, callbacks.report
    batches = PretrainLoader(plan, paths.home, paths.index, ranks)
    held_out = Catalogue(paths.index, held_out=True)
    stepper = Stepper(
        ranks, recipe.mixed_precision, launcher.windows_per_pass, launcher.compile, report
    )
    model = initial_model(plan, paths.start)
    model.objective.fit(batches.sample())
    model.to(ranks.device)
    ablation = recipe.ablation
    weights = float(ablation != "no-reconstruction"), float(ablation != "no-separation")
    total = recipe.epochs * batches.steps_per_epoch
    warmup = round(recipe.warmup_epochs * batches.steps_per_epoch)
    schedule = Schedule(recipe.learning_rate, recipe.final_learning_rate, total, warmup)
    optimiser = Optimiser(
        model, schedule, recipe.weight_decay, recipe.max_gradient_norm, PRETRAINING_BETAS
    )
    logger = MetricsLogger(schedule, recipe.epochs, held_out.datasets)
    parts: dict[str, Part] = {"model": model, "optimiser": optimiser, "journal": logger}
    checkpoints = Checkpoints(
        paths.checkpoints, launcher.checkpoint_minutes, ranks, callbacks, parts
    )

    where = (f"{ranks.world_size} × " if ranks.world_size > 1 else "") + describe(ranks.device)
    report(f"{len(batches.sampler)} windows an epoch, {total} steps, on {where}")
    if not held_out.datasets:
        report("no recording is held out, so there will be no validation")
    if checkpoints.resume():
        report(f"resuming after step {optimiser.steps}")
    first = optimiser.steps
    started = reported = time.monotonic()

    def announce(step: int, figures: dict[str, float]) -> None:
        seconds = (time.monotonic() - started) * (total - step) / (step - first)
        words = ", ".join(f"{name} {value:.4f}" for name, value in logger.mean_losses(step).items())
        if zeros := figures.get("held_out_zero_fill_error"):
            share = figures["held_out_masked_error"] / zeros
            words += f", held-out masked error {share:.0%} of zero fill"
        report(
            f"epoch {math.ceil(step / batches.steps_per_epoch)}/{recipe.epochs}: {words} "
            f"(step {step}/{total}, {timedelta(seconds=round(seconds))} left)"
        )

    with logger.writing_to(paths.board if ranks.is_main else None, first):
        for epoch, sources, local in batches.steps(first, total):
            y_proc = [source.y_proc for source in sources]
            losses, norm = stepper.pretrain(model, optimiser, y_proc, local, epoch, weights)
            step = optimiser.steps
            logger.add_step(step, sources, losses, norm)

            figures = {}
            if ends_epoch := step % batches.steps_per_epoch == 0:
                table = validate(model, stepper, batches.loader, held_out, recipe)
                figures = logger.add_validation(epoch + 1, table) | logger.mean_losses(step)
                callbacks.observe({"epoch": epoch + 1, "step": step, **figures})
            if checkpoints.due() or ends_epoch:
                logger.flush()
                checkpoints.save(step, may_pause=step < total)
            if ends_epoch or (ranks.is_main and time.monotonic() - reported > REPORT_SECONDS):
                announce(step, figures)
                reported = time.monotonic()
    return model, logger


def initial_model(plan: Plan, start: Path | None) -> BrainPro:
    recipe = plan.profile.pretraining
    torch.manual_seed(recipe.seed)  # which gives every rank the same weights
    architecture, processes = plan.model.core_architecture(), plan.model.core_processes()
    if single := recipe.ablation == "single-encoder":
        # Nearly all parameters grow with the width, so it has those of the two that it replaces.
        architecture = replace(architecture, width=2 * architecture.width)
    earlier = BrainPro.load(start) if start else None
    if earlier:
        architecture, single = earlier.architecture, earlier.single_encoder
    objective = recipe.objective_in_use
    model = BrainPro(architecture, processes, recipe.standardise, single, objective=objective)
    for name, parameter in model.decoders.named_parameters():
        if recipe.zero_output and name.split(".")[1] in model.objective.widths:
            torch.nn.init.zeros_(parameter)
    if earlier:  # of another objective, it lacks an output layer or has one more
        model.load_state_dict(earlier.state_dict(), strict=False)
    if recipe.ablation == "no-region-prior":
        # Neutral, since a prior of 1 everywhere would come to weigh this loss 1.5 times.
        model.priors.fill_(0.5)
    return model
