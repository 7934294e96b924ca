"""The table of our baselines, and the settings of any torch model that is trained as one."""

from typing import Annotated, Literal, NamedTuple

from pydantic import AfterValidator, Field, JsonValue, field_validator

from brainpro.config.base import Settings
from brainpro.config.training import Finetuning, FinetuningChanges


class Baseline(NamedTuple):
    family: Literal["network", "linear", "chance"]
    code: str  # its class, within brainpro.models.baselines
    stored_as: str = "linear"  # the kind of artifact of one that is no network
    epochs: int = 1  # times BrainPro's, for a network whose steps are cheap and that needs many
    validates: bool = True  # whether one that is no network has anything to choose

    @property
    def factory(self) -> str:
        return f"brainpro.models.baselines.{self.code}"


BASELINES = {
    "eegnet": Baseline("network", "eegnet.EEGNet", epochs=4),
    "shallow": Baseline("network", "shallow.ShallowFBCSPNet"),
    "filterbank": Baseline("linear", "spectra.Spectra", "spectra", validates=False),
    "riemann": Baseline("linear", "riemann.TangentSpace", "riemann"),
    "bandpower": Baseline("linear", "bandpower.BandPower", "bandpower", validates=False),
    "chance": Baseline("chance", "Chance", "chance"),
}
OUR_NETWORKS = [name for name, each in BASELINES.items() if each.family == "network"]
# BrainPro's rates are far too low for a small network that starts from nothing.
LEARNING_RATE = 3e-3
ONLY_BRAINPROS = {"branches", "pooling", "hidden_factor", "dropout", "linear_probe"}
ONLY_BRAINPROS |= {"keep_positions", "spectral"}


def _importable(text: str) -> str:
    path = text.strip().replace(":", ".")
    if "." not in path or not all(map(str.isidentifier, path.split("."))):
        raise ValueError(f"{text!r} is no module and class, such as braindecode.models.Deep4Net")
    return path


class Network(Settings):
    factory: Annotated[str, AfterValidator(_importable)] | None = None  # None: one of ours
    arguments: dict[str, JsonValue] = Field(default={})
    finetuning: FinetuningChanges = Finetuning()

    @field_validator("finetuning")
    @classmethod
    def _applies(cls, finetuning: Finetuning) -> Finetuning:
        for key in sorted(finetuning.model_fields_set & ONLY_BRAINPROS):
            raise ValueError(f"{key} is only BrainPro's. This model's own go under `arguments`")
        return finetuning


class NetworkCode(NamedTuple):
    """What builds a network baseline."""

    settings: Network
    factory: str  # ours or the user's
    project: str  # the folder from which a user's is imported
    version: str | None  # tells it from other networks, and from a user's earlier code
