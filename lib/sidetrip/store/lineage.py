"""Which runs led to the lists that are published now."""

from collections.abc import Iterable, Iterator
from typing import Any


def publications(runs: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    """The rows of `runs` that published, in the order in which they did."""
    return sorted((run for run in runs if run["status"] == "published"), key=lambda run: run["lists_version"])


def lineage(runs: Iterable[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Of the rows of `runs`: the one whose lists are published, then the one that it replaced, and so on.

    A run that was rolled back is not among them.
    """
    made: dict[str, dict[str, Any]] = {}
    replaced: dict[str, Any] = {}
    current: Any = None
    for run in publications(runs):
        if run["kind"] == "run":
            made[run["run_id"]], replaced[run["run_id"]] = run, current
        current = run["lists_run_id"]
    while current in made:
        yield made[current]
        current = replaced[current]
