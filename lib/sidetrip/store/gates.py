"""Reasons to keep yesterday's lists."""

from collections.abc import Iterator
from datetime import date
from typing import Any

import numpy as np

from sidetrip.config.store import Gates
from sidetrip.signals.hours import DAY, HOUR
from sidetrip.tables.facts import Histogram
from sidetrip.tables.reading import end_of

USUAL_DAYS = 14
WATCHED = {"rows_used": "input rows", "users_served": "users served", "coverage": "coverage"}


def older_date(as_of: date | None, published: dict[str, Any] | None) -> Iterator[str]:
    if as_of and published:
        latest = published["latest_checkin"]
        newer = published["as_of"] or (latest and latest.date())
        if newer and as_of < newer:
            yield f"--as-of {as_of} is older than the published lists, which are as of {newer}"


def stale_export(as_of: date | None, hours: Histogram, gates: Gates) -> Iterator[str]:
    if as_of is None or not gates.min_last_day:
        return
    ends = (end_of(as_of) - DAY * np.arange(USUAL_DAYS + 1)) // HOUR
    last, *before = (hours.total(end - 24, end) for end in ends.tolist() if end > hours.keys[0])
    usual = float(np.median(before)) if before else 0
    if not last:
        yield f"the export is stale: it has no check-in on {as_of}"
    elif last < gates.min_last_day * usual:
        yield f"the export looks cut off: {as_of} has {last:,} check-ins, and a usual day has {usual:,.0f}"


def falls(record: dict[str, Any], published: dict[str, Any] | None, gates: Gates) -> Iterator[str]:
    for name, words in WATCHED.items() if published else ():
        now, before = record[name], (published or {})[name]
        if before and round(1 - now / before, 9) >= gates.max_fall:
            shown = f"{before:.3g} to {now:.3g}" if isinstance(now, float) else f"{before:,} to {now:,}"
            yield f"{words} fell by {1 - now / before:.0%}, from {shown}"
