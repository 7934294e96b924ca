"""Where and how training runs. None of this is part of a model's fingerprint."""

import math
import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from brainpro.config.base import AnyCase, OneOrMore, Settings

_AMOUNT = r"(\d+(?:\.\d+)?) *(m(?:in(?:ute)?s?)?|h(?:ours?|rs?)?|d(?:ays?)?)"
_SWITCHES = {"yes": True, "on": True, "true": True, "no": False, "off": False, "false": False}
_MINUTES_IN = {"m": 1, "h": 60, "d": 24 * 60}
# The sbatch options that the launcher sets itself, each with its setting if it has one.
_OWN_OPTIONS = {
    **dict.fromkeys(["job-name", "output", "error", "open-mode", "chdir", "array", "wait"]),
    **dict.fromkeys(["requeue", "no-requeue", "wrap", "test-only", "parsable", "clusters"]),
    **dict.fromkeys(["ntasks", "ntasks-per-node"], "processes"),
    **dict.fromkeys(["gpus", "gpus-per-node", "gres"], "gpus"),
    **{name: name for name in ("partition", "account", "nodes", "time")},
    **{"cpus-per-task": "cpus", "mem": "memory_gb", "signal": "warning_seconds"},
}
_SLURM_ONLY = {"partition", "account", "nodes", "gpu_type", "time", "setup", "options"}


def minutes_in(time: str) -> int:
    text = time.strip().lower()
    if re.fullmatch(f"(?:{_AMOUNT} *)+", text):
        parts = re.findall(_AMOUNT, text)
        return math.ceil(sum(float(number) * _MINUTES_IN[unit[0]] for number, unit in parts))
    if clock := (
        re.fullmatch(r"(\d+)-(\d+)(?::(\d\d))?(?::(\d\d))?", text)
        or re.fullmatch(r"()(\d+):(\d\d):(\d\d)", text)
    ):
        days, hours, minutes, seconds = (int(part or 0) for part in clock.groups())
        return (24 * days + hours) * 60 + minutes + math.ceil(seconds / 60)
    raise ValueError(
        f"{time!r} is not clearly hours or minutes. Write 12h, 90 min, 2 days, or "
        "Slurm's 12:00:00 or 2-00:00:00"
    )


def _time(value: Any) -> str:
    minutes_in(str(value))
    return str(value)


def _one_line(value: Any) -> str:
    if type(value) in (int, float):
        raise ValueError("put it in quotes, since YAML would drop a leading zero")
    if not isinstance(value, str) or not value or not value.isprintable():
        raise ValueError("give one line of text")
    return value


def _option_value(value: Any) -> bool | str:
    """Convert an option's value. None turns a switch on, and a list is joined with commas."""
    if value is None or isinstance(value, bool):
        return value is not False
    text = ",".join(map(str, value)) if isinstance(value, list) else value
    text = _one_line(str(text) if type(text) in (int, float) else text)
    return _SWITCHES.get(text.lower(), text)


def _option_name(name: str) -> str:
    name = name.removeprefix("--").replace("_", "-")
    if not re.fullmatch(r"[a-z][a-z-]+", name):
        raise ValueError("give sbatch's long name for the option, such as qos")
    if name in _OWN_OPTIONS:
        own = _OWN_OPTIONS[name]
        raise ValueError(f"use launcher.{own}" if own else "the launcher cannot work with this set")
    return name


Word = Annotated[str, BeforeValidator(_one_line)]
Time = Annotated[str, BeforeValidator(_time)]
OptionValue = Annotated[bool | str, BeforeValidator(_option_value)]
OptionName = Annotated[AnyCase[str], AfterValidator(_option_name)]


class Launcher(Settings):
    kind: AnyCase[Literal["local", "slurm"]] = "local"
    gpus: NonNegativeInt | None = None  # on each node. None: one, and locally only if there is one
    processes: PositiveInt | None = None  # on each node. None: one for each GPU
    windows_per_pass: PositiveInt | None = None
    compile: bool = True
    checkpoint_minutes: NonNegativeFloat = 10.0

    partition: Word | None = None
    account: Word | None = None
    nodes: PositiveInt = 1
    gpu_type: Word | None = None
    cpus: PositiveInt = 4  # for each process, as is the memory
    memory_gb: PositiveFloat | None = None
    time: Time = "24h"
    finetuning_time: Time | None = None
    runs_at_once: PositiveInt | None = None
    warning_seconds: Annotated[int, Field(ge=1, le=65535)] = 300
    setup: OneOrMore[str] = Field(default=[])
    options: dict[OptionName, OptionValue] = Field(default={})

    @model_validator(mode="before")
    @classmethod
    def _kind_alone(cls, values: Any) -> Any:
        if isinstance(values, str):
            return {"kind": values}
        if isinstance(values, dict):
            given = {str(key).strip().lower() for key in values}
            if "kind" not in given and (own := sorted(given & _SLURM_ONLY)):
                raise ValueError(f"{own[0]} is for Slurm: add `kind: slurm`")
        return values

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.gpus and self.processes not in (None, self.gpus):
            raise ValueError("each GPU takes one process: leave `processes` out")
        if self.kind == "local" and self.nodes > 1:
            raise ValueError("several nodes need `kind: slurm`")
        if self.kind == "slurm" and self.gpus is None and self.processes:
            raise ValueError("give `gpus`, or `gpus: 0` for processes on CPUs")
        for time in filter(None, (self.time, self.finetuning_time)):
            if 60 * minutes_in(time) < 2 * self.warning_seconds:
                raise ValueError(
                    f"a time of {time} is too short for a warning {self.warning_seconds} s before "
                    "the end. Raise it, or lower warning_seconds"
                )
        return self

    @property
    def ranks_per_node(self) -> int:
        return self.processes or self.gpus or 1

    @property
    def cpus_per_node(self) -> int:
        return self.cpus * self.ranks_per_node

    @property
    def ranks(self) -> int:
        return self.ranks_per_node * self.nodes

    @property
    def required_gpus(self) -> int | None:
        """The number of GPUs that each node must have, or None to take what there is."""
        return 1 if self.gpus is None and self.kind == "slurm" else self.gpus

    def for_finetuning(self) -> Self:
        """Return the launcher with one process a run, and as many runs at once as it had ranks."""
        update = {
            "nodes": 1,
            "gpus": self.gpus and 1,
            "processes": None,
            "time": self.finetuning_time or self.time,
            "runs_at_once": self.runs_at_once or self.ranks,
        }
        return self.model_copy(update=update)

    def on_this_machine(self) -> "Launcher":
        if self.kind == "local":
            return self
        return Launcher(compile=self.compile, checkpoint_minutes=self.checkpoint_minutes)
