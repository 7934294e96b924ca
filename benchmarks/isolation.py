"""A fresh process for each measurement, since peak memory and allocator settings are its own."""

import multiprocessing
import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any
from unittest import mock


def in_own_process[T](function: Callable[..., T], *arguments: Any, **variables: str) -> T:
    spawn = multiprocessing.get_context("spawn")
    with mock.patch.dict(os.environ, variables), ProcessPoolExecutor(1, spawn) as process:
        return process.submit(function, *arguments).result()
