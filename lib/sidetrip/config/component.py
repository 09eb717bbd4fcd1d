"""What models, filters and rerankers have in common. Each is the class of its own settings."""

from collections.abc import Callable, Iterable
from typing import ClassVar, Protocol, Self, TypeVar

import pyarrow as pa

from sidetrip.blocks.block import Block
from sidetrip.blocks.reach import Reach
from sidetrip.config.settings import Limits, Settings
from sidetrip.tables.facts import Facts

T = TypeVar("T")


class Preparation(Protocol):
    """What a part can learn of the history on the driver, before any list is made."""

    @property
    def facts(self) -> Facts: ...

    @property
    def limits(self) -> Limits: ...

    @property
    def categories(self) -> list[str]:
        """The names of the largest categories; `facts.categories` counts them all."""

    def note(self, text: str) -> None:
        """Add a line to the summary."""

    def once(self, key: str, make: Callable[[], T]) -> T:
        """Something that several parts, or the trials of a search, can share."""

    def at_cuts(
        self, users: int, seed: int, reach: Reach, step: Callable[[Block], Iterable[pa.Table]], schema: pa.Schema
    ) -> pa.Table:
        """What a step gives on the blocks of a sample of users, as they were at each training cut."""


class Component(Settings):
    name: ClassVar[str] = "custom"

    def needs(self) -> set[str]:
        """What the input must hold, out of `Facts.has`."""
        return set()

    def reach(self) -> Reach:
        return Reach()

    def check(self) -> None:
        """Refuse, before Spark starts, if something that is not input is missing."""

    def prepared(self, history: Preparation) -> Self:
        """Called once on the driver. May return a copy that carries something small to the executors."""
        return self

    @property
    def label(self) -> str:
        """Equal for components that give equal results."""
        return f"{type(self).__qualname__}{self.model_dump_json()}"
