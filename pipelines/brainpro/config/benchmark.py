"""`configs/benchmarks/NAME.yaml`: a labelled task on one dataset, and how its people are split."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from brainpro.config.base import AnyCase, Name, Note, Settings
from brainpro.config.cut import Cut
from brainpro.config.recipes import Finetuning
from brainpro.config.selection import Text, Values, Where

Protocol = AnyCase[Literal["sound", "reference"]]


class Split(Settings):
    """Cross-validation over subjects, or three lists of subjects."""

    folds: Annotated[int, Field(ge=3)] | None = None
    train: Values | None = None
    validation: Values | None = None
    test: Values | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        missing = [self.train, self.validation, self.test].count(None)
        if missing != (3 if self.folds else 0):
            raise ValueError("give either folds, or all of train, validation and test")
        return self


class Benchmark(Cut):
    description: Note = ""
    dataset: Name
    classes: Annotated[dict[Text, Where], Field(min_length=2)]
    protocols: dict[Protocol, Split] = Field(default={"sound": Split(folds=5)}, min_length=1)
    finetuning: Finetuning = Finetuning()
    shuffle_labels: bool = False
