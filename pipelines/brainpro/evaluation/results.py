"""All that is computed from saved predictions, as long tables."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import polars as pl

from brainpro.config.rows import MAIN
from brainpro.evaluation.comparisons import Comparison, comparisons_of
from brainpro.evaluation.notes import Notes, TableNotes
from brainpro.evaluation.scores import MAIN_METRIC, Scored, scored_rows


def _columns(kind: pl.DataType, names: str) -> dict[str, pl.DataType]:
    return dict.fromkeys(names.split(), kind)


SCORES = pl.Schema(
    _columns(pl.String(), "benchmark protocol model metric")
    | _columns(pl.Float64(), "value ci_low ci_high seed_std")
    | _columns(pl.Int64(), "seeds folds subjects windows classes")
    | _columns(pl.Boolean(), "simulated shuffled_labels")
    | {"subjects_lost": pl.List(pl.String()), "recordings_lost": pl.Int64()}
    | {"within_subject": pl.Boolean(), "caveat": pl.String()}
    | {"study": pl.String(), "level": pl.Float64(), "quoted": pl.Boolean()}
    | _columns(pl.Int64(), "runs failed_runs")
    | {"positive_class": pl.String()}
)
SUBJECTS = pl.Schema(
    _columns(pl.String(), "benchmark protocol study model subject metric")
    | {"value": pl.Float64(), "windows": pl.Int64(), "simulated": pl.Boolean()}
    | {"positive_class": pl.String()}
)
COMPARISONS = pl.Schema(
    _columns(pl.String(), "benchmark protocol study model versus metric")
    | _columns(pl.Float64(), "difference ci_low ci_high p_value p_holm")
    | {"subjects": pl.Int64(), "simulated": pl.Boolean(), "positive_class": pl.String()}
)
_IN_EVERY_ROW = {"benchmark", "protocol", "simulated", "positive_class"}


def quoted_name(model: str) -> str:
    return f"{model} (quoted)"


@dataclass(frozen=True)
class ProtocolResults:
    notes: TableNotes
    rows: dict[str, Scored]
    comparisons: list[Comparison]

    def scores(self) -> Iterator[dict[str, Any]]:
        notes = self.notes
        shared = notes.model_dump(exclude={"folds"}) | {"classes": len(notes.classes)}
        for row in self.rows.values():
            yield from (shared | each | {"quoted": False} for each in row.scores())
        for model, figures in notes.quoted.items():
            place = {key: shared[key] for key in ("benchmark", "protocol", "positive_class")}
            for metric, value in figures.items():
                own = {"study": MAIN, "model": quoted_name(model), "metric": metric, "value": value}
                yield place | own | {"quoted": True, "simulated": False, "shuffled_labels": False}


class Results:
    def __init__(self, predictions: pl.DataFrame, notes: Notes) -> None:
        self.notes = notes
        self.protocols = []
        for table in notes.tables:
            rows = scored_rows(table, predictions)
            self.protocols.append(ProtocolResults(table, rows, comparisons_of(rows)))
        self.scores = pl.DataFrame([row for p in self.protocols for row in p.scores()], SCORES)

    def subjects(self) -> pl.DataFrame:
        rows = [
            each | protocol.notes.model_dump(include=_IN_EVERY_ROW)
            for protocol in self.protocols
            for row in protocol.rows.values()
            for each in row.subject_scores()
        ]
        return pl.DataFrame(rows, SUBJECTS)

    def comparisons(self) -> pl.DataFrame:
        rows = [
            protocol.notes.model_dump(include=_IN_EVERY_ROW)
            | asdict(each)
            | {"metric": MAIN_METRIC}
            for protocol in self.protocols
            for each in protocol.comparisons
        ]
        return pl.DataFrame(rows, COMPARISONS)
