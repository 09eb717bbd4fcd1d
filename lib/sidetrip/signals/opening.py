"""Opening hours in OpenStreetMap's syntax, at local times. Hours that cannot be read are unknown, and count as open.

The library is told no place, so no day is a public or school holiday, and dawn, sunrise, sunset and dusk are at
06:00, 07:00, 19:00 and 20:00 all year.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from sidetrip.arrays import Array

if TYPE_CHECKING:
    from opening_hours import OpeningHours

# Four times OpenStreetMap's own limit on a value. It bounds the cost of a call, and the cache's memory.
LONGEST_TEXT = 1_020
DAY_MINUTES = 24 * 60
ENOUGH_MINUTES = 180
EPOCH, MINUTE = datetime.fromisoformat("1970-01-01"), timedelta(minutes=1)
TRIAL_DAY = 20_000


def is_readable(text: str) -> bool:
    return _parse(text) is not None


def are_open(texts: Sequence[str], code: Array, start: Array, end: Array) -> Array:
    """Whether each place is open for half of its span, or for three hours of it.

    `code` is an index into `texts`, or -1. Times are local minutes since 1970, and a span lasts a day at most.
    """
    known = np.flatnonzero(code >= 0)
    day, minutes = start[known] // DAY_MINUTES, np.zeros(len(known))
    for one in np.unique(day).tolist():
        rows = known[day == one]
        codes, index = np.unique(code[rows], return_inverse=True)
        so_far = np.array([_minutes_open(texts[number], one) for number in codes])
        midnight = one * DAY_MINUTES
        minutes[day == one] = so_far[index, end[rows] - midnight] - so_far[index, start[rows] - midnight]
    found = np.ones(len(code), bool)
    found[known] = minutes >= np.minimum((end - start)[known] / 2, ENOUGH_MINUTES)
    return found


@lru_cache(maxsize=8_192)
def _minutes_open(text: str, day: int) -> Array:
    """Before each minute of this day and the next."""
    hours = _parse(text)
    spans = None if hours is None else _open_spans(hours, day)
    is_open = np.full(2 * DAY_MINUTES, spans is None)
    for start, end in spans or ():
        is_open[start:end] = True
    return np.cumsum(np.append(0, is_open), dtype=np.int16)


@lru_cache(maxsize=16_384)
def _parse(text: str) -> "OpeningHours | None":
    from opening_hours import OpeningHours, ParserError  # type: ignore[attr-defined]  # its stub omits the error

    if len(text) > LONGEST_TEXT:
        return None
    try:
        # The grammar refuses a closing semicolon, which is common and changes no meaning.
        hours = OpeningHours(text.strip().removesuffix(";"))
    except (ParserError, UnicodeEncodeError):
        return None
    return None if _open_spans(hours, TRIAL_DAY) is None else hours


def _open_spans(hours: "OpeningHours", day: int) -> list[tuple[int, int]] | None:
    """In minutes of two days. None where the library fails on text that it parsed: "(dusk+24:00)-(sunset+10:00)"."""
    from opening_hours import State

    midnight = EPOCH + timedelta(days=day)
    try:
        return [
            ((start - midnight) // MINUTE, (end - midnight) // MINUTE if end else 2 * DAY_MINUTES)
            for start, end, state, _ in hours.intervals(midnight, midnight + timedelta(days=2))
            if state != State.CLOSED
        ]
    except BaseException as error:
        # A panic in Rust is no `Exception`, and its class cannot be imported.
        if type(error).__name__ != "PanicException":
            raise
        return None
