"""What a report is made of. `page.html` has the markup of each class. Every string is shown as text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

Tone = Literal["good", "unsure", "bad", "plain"]


@dataclass(frozen=True)
class Finding:
    question: str
    tone: Tone
    answer: str
    details: Sequence[str] = ()
    points: Sequence[str] = ()


@dataclass(frozen=True)
class Text:
    words: str
    lead: str = ""


@dataclass(frozen=True)
class Figure:
    value: str
    title: str
    meaning: str


@dataclass(frozen=True)
class Figures:
    figures: Sequence[Figure]


@dataclass(frozen=True)
class Labelled:
    """A cell with smaller words below its own."""

    text: str
    aside: str = ""


class Number(Labelled):
    """A cell that is aligned as a number, and never broken."""


@dataclass(frozen=True)
class Bar:
    """A cell that draws a value, and perhaps its interval, as shares of the cell's width."""

    length: float
    interval: tuple[float, float] | None = None
    muted: bool = False


@dataclass(frozen=True)
class Table:
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    terms: Mapping[str, str] = field(default_factory=dict)
    """Definitions, shown below it."""


@dataclass(frozen=True)
class Key:
    name: str
    colour: str
    symbol: str


@dataclass(frozen=True)
class Chart:
    title: str
    meaning: str
    source: str
    legend: Sequence[Key]


@dataclass(frozen=True)
class Grid:
    """Parts side by side, as many as fit."""

    parts: Sequence["Part"]
    across: Literal[2, 3, 4] = 3


@dataclass(frozen=True)
class Fold:
    title: str
    parts: Sequence["Part"]
    is_open: bool = False


Part = Finding | Text | Figures | Table | Chart | Grid | Fold


@dataclass(frozen=True)
class Section:
    title: str
    parts: Sequence[Part]
