"""The versions that a result was made with."""

import platform
from importlib.metadata import version

PACKAGES = ("brainpro", "torch", "numpy", "scipy", "scikit-learn", "pyriemann", "mne")


def software() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in PACKAGES}
