"""Place recommendations from location check-ins, on Spark. `docs/python.md` describes these names."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sidetrip.api import Result, Sidetrip, session
    from sidetrip.blocks.reach import Reach
    from sidetrip.blocks.request import Request
    from sidetrip.cli.main import call
    from sidetrip.errors import InputError
    from sidetrip.filters.base import Filter
    from sidetrip.models.base import Model, Scores
    from sidetrip.rerankers.base import Reranker, Shortlist
    from sidetrip.synthetic import generate

__all__ = [
    "Filter",
    "InputError",
    "Model",
    "Reach",
    "Request",
    "Reranker",
    "Result",
    "Scores",
    "Shortlist",
    "Sidetrip",
    "call",
    "generate",
    "session",
]

# Names load at their first use, so that `sidetrip show` and `--help` do not import Spark.
_MODULES = (
    "errors",
    "cli.main",
    "synthetic",
    "blocks.reach",
    "blocks.request",
    "models.base",
    "filters.base",
    "rerankers.base",
    "api",
)


def __getattr__(name: str) -> Any:
    for module in _MODULES if name in __all__ else ():
        if hasattr(loaded := import_module(f"sidetrip.{module}"), name):
            return getattr(loaded, name)
    raise AttributeError(f"module 'sidetrip' has no attribute {name!r}")
