"""Loops over each user's own candidates, which NumPy cannot fuse, are compiled by numba."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def compiled(function: F) -> F:
    """Run without the interpreter's lock, since Sail's tasks are threads, and cached on disk where that can be."""
    dispatcher = numba.njit(nogil=True, error_model="numpy")(function)
    if Path(__file__).is_file():  # a shipped zip lies elsewhere in each job, so its cache would only pile up
        with suppress(RuntimeError):  # no folder for the cache is writable
            dispatcher.enable_caching()
    return cast(F, dispatcher)
