"""Fills the report's template. Jinja escapes every value, and the page loads and runs nothing."""

import io
import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from ruamel.yaml import YAML

from brainpro.artifacts import Summary, Workspace, describe_file
from brainpro.artifacts.history import Evaluated
from brainpro.config import Plan
from brainpro.config.plan import CORPUS
from brainpro.config.rows import MAIN
from brainpro.config.training import Pretraining
from brainpro.evaluation.notes import read_predictions
from brainpro.evaluation.results import Results
from brainpro.evaluation.tables import LEGEND, introduction
from brainpro.models.metadata import WEIGHTS, read_description
from brainpro.report.benchmarks import sections_of
from brainpro.report.curves import curves_figure
from brainpro.report.data import caps_of, ledgers_of
from brainpro.report.drawing import WIDTH, embedded, style
from brainpro.report.previous_model import compare_models
from brainpro.report.reconstruction import example_of, traces
from brainpro.report.scalp import FEWEST_FOR_A_MAP, filter_maps
from brainpro.report.settings import settings_behind
from brainpro.report.upstream import Upstream
from brainpro.software import software
from brainpro.store.index import HISTORY, INDEX, PREDICTIONS, read_table
from brainpro_core import BrainPro
from brainpro_core.config import SHARED


def page(
    workspace: Workspace, plan: Plan, upstream: Upstream, texts: Summary, before: Evaluated | None
) -> str:
    table = upstream.tables.path / PREDICTIONS
    predictions, notes = read_predictions(table)
    results = Results(predictions, notes)
    runs = predictions["run"].unique(maintain_order=True).to_list() if len(predictions) else []
    model = upstream.pretrained_model
    made = [model, *map(workspace.open, runs)]
    hashed = {"pretrained weights": model.path / WEIGHTS, PREDICTIONS: table}
    settings = settings_behind(workspace, upstream)
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    with style():
        return environment.get_template("report.html").render(
            name=plan.name,
            texts=texts,
            main=MAIN,
            legend=LEGEND,
            introduction=introduction(results),
            sections=[*sections_of(workspace, results, predictions)],
            pretraining=dict(_pretraining(workspace, upstream)),
            previous=before and compare_models(workspace, before, model, results, predictions),
            caps=[cap for each in upstream.montage.items() for cap in caps_of(workspace, *each)],
            ledgers=[row for each in upstream.windows.items() for row in ledgers_of(*each)],
            settings={heading: _yaml(values) for heading, values in settings.items()},
            versions=_versions([software(), *(each.summary.get("software", {}) for each in made)]),
            fingerprints={title: each.name for title, each in upstream.by_title().items()},
            hashes={title: describe_file(file) for title, file in hashed.items() if file.exists()},
        )


def _pretraining(workspace: Workspace, upstream: Upstream) -> Iterator[tuple[str, str]]:
    """Yield the captions and figures of pretraining."""
    folder, facts = upstream.pretrained_model.path, upstream.pretrained_model.summary
    if not (folder / WEIGHTS).exists():
        return
    model, simulated = BrainPro.load(folder), facts["simulated"]
    if (folder / HISTORY).exists():
        curves = curves_figure(read_table(folder / HISTORY), WIDTH)
        yield "Losses in pretraining.", embedded(curves, simulated)

    sites: dict[str, set[str]] = defaultdict(set)
    corpus = [name for name, uses in upstream.windows.items() if CORPUS in uses]
    if upstream.corpus:
        recipe = Pretraining(**upstream.pretrained_model.inputs["recipe"])
        example = example_of(model, recipe, workspace.home, upstream.corpus.path / INDEX)
        source = "a held-out recording" if example.is_held_out else "a recording that it trained on"
        caption = f"What the model rebuilds, on {source} of {example.dataset}."
        yield caption, embedded(traces(example), simulated)
    else:
        known = read_description(folder).get("usage", {}).get("sites", [])
        sites |= {branch: set(known) for branch in (*facts["trained_branches"], SHARED)}
    for name in corpus:
        caps = upstream.montage[name].summary["recordings_by_cap"]
        for branch in (*upstream.windows[name][CORPUS].summary["by_process"], SHARED):
            sites[branch].update(*map(str.split, caps))
    for branch in (each for each in model.branches if len(sites[each]) >= FEWEST_FOR_A_MAP):
        bank = model.encoder(branch).get_parameter("front_end.channel_filters").detach().numpy()
        caption = (
            f"The {branch} encoder's channel filters, on the sites of its datasets. Every map "
            "has its own scale: yellow is large, red positive and blue negative. These are "
            "weights and not sources, and brief pretraining leaves much of their random start."
        )
        yield caption, embedded(filter_maps(bank, sites[branch]), simulated)


def _versions(used: list[dict[str, str]]) -> dict[str, str]:
    """List all versions of each package, since reused results may come from earlier ones."""
    names = dict.fromkeys(name for each in used for name in each)
    return {name: ", ".join(dict.fromkeys(e[name] for e in used if name in e)) for name in names}


def _yaml(values: Any) -> str:
    text, yaml = io.StringIO(), YAML(typ="safe", pure=True)
    yaml.dump(json.loads(json.dumps(values)), text)  # a copy, or shared values become aliases
    return text.getvalue()
