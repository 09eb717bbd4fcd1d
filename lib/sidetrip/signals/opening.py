"""Opening hours in OpenStreetMap's syntax, at naive local times. Hours that cannot be read are unknown.

The library is told no place, so no day is a public or school holiday, and dawn, sunrise, sunset and dusk are at
06:00, 07:00, 19:00 and 20:00 all year.
"""

from datetime import datetime, timedelta
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from opening_hours import OpeningHours

# Four times OpenStreetMap's own limit on a value. It bounds the cost of a call, and the cache's memory.
LONGEST_TEXT = 1_020
_TRIAL_DAY = datetime.fromisoformat("2024-01-01")


def is_readable(text: str) -> bool:
    return _hours(text) is not None


def open_at(text: str, moment: datetime) -> bool:
    """Open, or unknown, at this moment."""
    return open_during(text, moment, moment + timedelta(seconds=1))


def open_during(text: str, start: datetime, end: datetime) -> bool:
    """Open, or unknown, at any moment from `start` up to but not including `end`."""
    if end <= start:
        return False
    hours = _hours(text)
    return hours is None or _ever_open(hours, start, end) is not False


def _hours(text: str) -> "OpeningHours | None":
    return _parse(text) if len(text) <= LONGEST_TEXT else None


@lru_cache(maxsize=16_384)
def _parse(text: str) -> "OpeningHours | None":
    from opening_hours import OpeningHours, ParserError  # type: ignore[attr-defined]  # its stub omits the error

    try:
        # The grammar refuses a closing semicolon, which is common and changes no meaning.
        hours = OpeningHours(text.strip().removesuffix(";"))
    except (ParserError, UnicodeEncodeError):
        return None
    fails = _ever_open(hours, _TRIAL_DAY, _TRIAL_DAY + timedelta(days=1)) is None
    return None if fails else hours


def _ever_open(hours: "OpeningHours", start: datetime, end: datetime) -> bool | None:
    """None where the library fails on text that it parsed, as on "(dusk+24:00)-(sunset+10:00)"."""
    from opening_hours import State

    try:
        return any(state != State.CLOSED for _, _, state, _ in hours.intervals(start, end))
    except BaseException as error:
        # A panic in Rust is no `Exception`, and its class cannot be imported.
        if type(error).__name__ != "PanicException":
            raise
        return None
