"""Where training runs: on a GPU if there is one, and otherwise on the CPU."""

import ctypes
import platform
import re

import torch

from brainpro.errors import BrainProError
from brainpro_core.kernels.cpu.library import library

_M_TRIM_THRESHOLD = -1
_M_TOP_PAD = -2
_M_MMAP_THRESHOLD = -3
_THREAD_HEAP_BYTES = 64 * 2**20
_LARGEST_MMAP_THRESHOLD = 32 * 2**20


def choose_device(gpus: int | None = None, local_rank: int = 0) -> torch.device:
    """Return this rank's device. The machine must have `gpus`, and None takes one if it can."""
    found = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if gpus == 0 or (gpus is None and not found):
        keep_freed_memory()
        return torch.device("cpu")
    if found < (needed := max(gpus or 1, local_rank + 1)):
        raise BrainProError(
            f"The launcher needs {needed} GPUs on {platform.node()}, and torch {torch.__version__} "
            f"finds {found}. Check launcher.gpus, the driver, and that torch is a CUDA build."
        )
    torch.cuda.set_device(local_rank)
    return torch.device("cuda", local_rank)


def named_device(name: str) -> torch.device:
    """Return the device that a user names, and raise if this machine lacks it."""
    if not (found := re.fullmatch(r"cpu|cuda(?::(\d{1,2}))?", str(name).strip().lower())):
        raise BrainProError(f"The device is cpu, cuda or cuda:N, and not {name!r}.")
    if found[0] != "cpu" and int(found[1] or 0) >= (count := torch.cuda.device_count()):
        raise BrainProError(
            f"There is no device {name}: torch {torch.__version__} finds {count} GPUs. Check the "
            "driver, and that torch is a CUDA build."
        )
    return torch.device(found[0])


def describe(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    slower = "" if library() else "; a C compiler with OpenMP would make it faster"
    return f"the CPU ({torch.get_num_threads()} threads{slower})"


def precision(device: torch.device, mixed: bool) -> torch.autocast:
    """Autocast to bfloat16 on GPUs that have it. With float32's range, it needs no loss scaling."""
    native = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    # A CUDA graph must cast the weights anew at each replay.
    return torch.autocast(
        "cuda" if native else "cpu", torch.bfloat16, mixed and native, cache_enabled=not native
    )


def keep_freed_memory() -> None:
    """Stop glibc from returning large blocks to the system, which costs every step page faults."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, _LARGEST_MMAP_THRESHOLD)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
        libc.mallopt(_M_TOP_PAD, _THREAD_HEAP_BYTES)  # or the loader's threads give theirs back
