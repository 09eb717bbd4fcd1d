"""Loops over each user's own candidates, which NumPy cannot fuse, are compiled by numba."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def compiled(function: F) -> F:
    """Cached on disk, and run without the interpreter's lock, since Sail's tasks are threads."""
    return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
