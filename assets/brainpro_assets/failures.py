"""A user's errors as Dagster's failures."""

from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg

from brainpro.errors import BrainProError
from brainpro.interrupts import raise_if_interrupted


@contextmanager
def plain_errors() -> Iterator[None]:
    """Mark a user's error as such, so that it is shown without a traceback."""
    try:
        yield
    except (BrainProError, OSError) as error:
        raise dg.Failure(str(error), allow_retries=False) from None
    finally:
        raise_if_interrupted()
