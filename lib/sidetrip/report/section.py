"""What a report is made of."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from sidetrip.report.charts import Chart


@dataclass
class Table:
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]


@dataclass
class Section:
    title: str
    lead: str
    figures: dict[str, str] = field(default_factory=dict)
    notes: Sequence[str] = ()
    tables: list[Table] = field(default_factory=list)
    charts: list[Chart] = field(default_factory=list)
