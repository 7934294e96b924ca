"""Building the kernels with the machine's C compiler. That takes about a second, once."""

import ctypes
import hashlib
import os
import platform
import shlex
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import torch

SOURCES = (Path(__file__).with_name("kernels.c"), Path(__file__).with_name("rows.h"))
# Not -ffast-math, which would change the rounding mode of the whole process. The two parts of it
# here make a clamp two instructions, and a NaN still comes out as one.
# OpenMP is the runtime that torch has loaded already.
FLAGS = "-O3 -shared -fPIC -fopenmp -ffinite-math-only -fno-signed-zeros -ffp-contract=fast"
# Not -march=native: the nodes of a cluster differ, and share one cache.
INSTRUCTIONS = {
    "AVX2": "-mavx2 -mfma -DLANES=8",
    "AVX512": "-mavx512f -mavx512vl -mfma -mprefer-vector-width=512 -DLANES=16",
}


@cache
def library() -> ctypes.CDLL | None:
    """Build and load the kernels, or return None where they cannot be built."""
    try:
        return ctypes.CDLL(
            str(build(INSTRUCTIONS.get(torch.backends.cpu.get_cpu_capability(), "")))
        )
    except (OSError, RuntimeError, subprocess.CalledProcessError):
        return None


def build(instructions: str) -> Path:
    compiler = shlex.split(os.environ.get("CC") or "cc")
    command = [*compiler, *FLAGS.split(), *instructions.split()]
    facts = [command, platform.machine(), platform.libc_ver(), *map(Path.read_bytes, SOURCES)]
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "brainpro"
    file = folder / f"kernels-{hashlib.sha256(repr(facts).encode()).hexdigest()[:16]}.so"
    if not file.exists():
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as aside:  # ranks build side by side
            built = Path(aside) / file.name
            subprocess.run([*command, SOURCES[0], "-o", built], check=True, capture_output=True)
            built.replace(file)
    return file
