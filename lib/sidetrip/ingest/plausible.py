"""Check-ins that are sound one by one, and misread as a whole: tasks count the evidence, and the driver judges it."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sidetrip.arrays import Array, column
from sidetrip.config.input import Input
from sidetrip.engine.counters import Counts, counter, total
from sidetrip.engine.frames import Named
from sidetrip.errors import InputError
from sidetrip.signals.hours import DAY, HOUR, HOURS

NIGHT = range(2, 6)
"""The hours at which every city is quiet."""
BUSY_NIGHT_SHARE, SURE = 0.2, 4
"""`SURE` is in standard deviations."""
FIXED_SHARE, FIXED_ROWS = 0.95, 50
SWAPPED_SHARE, SWAPPED_POIS = 0.8, 10
SILENCE_HOURS, RECENT_ROWS, STRAY_ROWS, STRAY_SHARE = 48, 100, 3, 0.01
UNINHABITED = ("Etc/", "Antarctica/")


def times_of_day(which: str, seconds: Array) -> Named:
    """The two commonest times of day, and the rest together."""
    counts = np.bincount(seconds % DAY, minlength=2)
    commonest = {str(second): counts[second] for second in np.argpartition(counts, -2)[-2:] if counts[second]}
    return counter(f"{which} times of day", commonest | {"rest": len(seconds) - sum(commonest.values())})


def fixed_time(counts: Counts) -> str | None:
    """The one time of day that stands for a date, if there is one. Daylight saving may move it by an hour."""
    both = [counts[f"{which} times of day"] for which in ("written", "local")]
    if any(found.get("0") == total(found) for found in both):  # the job knows midnights without another pass
        return None
    for found in both:
        seconds = {int(second): count for second, count in found.items() if second != "rest"}
        if total(found) < FIXED_ROWS or not seconds:
            continue
        usual = max(sorted(seconds), key=seconds.__getitem__)
        moved = max(seconds.get((usual + step) % DAY, 0) for step in (-HOUR, HOUR))
        if seconds[usual] + moved >= FIXED_SHARE * total(found):
            return str(np.datetime64(usual, "s")).partition("T")[2]
    return None


def local_hours(zones: Array, zone: Array, wall: Array) -> Iterator[Named]:
    """`zone` is an index into `zones` for each local time."""
    counts = np.bincount(zone * HOURS + wall // HOUR % HOURS)
    yield counter("zone hours", {f"{zones[at // HOURS]} {at % HOURS}": counts[at] for at in np.flatnonzero(counts)})
    yield times_of_day("local", wall)


def _hours_by_zone(counts: Counts) -> dict[str, Array]:
    hours: defaultdict[str, Array] = defaultdict(lambda: np.zeros(HOURS))
    for key, count in counts["zone hours"].items():
        zone, _, hour = key.rpartition(" ")
        hours[zone][int(hour)] += count
    return hours


def refuse_local_times_as_utc(counts: Counts, settings: Input, name: str) -> None:
    """Times without a zone are UTC unless that wakes a city at night, and they as they stand do not."""
    written, local = counts["hours without a zone"], sum(_hours_by_zone(counts).values(), np.zeros(HOURS))
    mostly_zoneless = 2 * total(written) > total(counts["written times of day"])
    if settings.timezone or not (mostly_zoneless and local.any() and total(counts["timed rows"])):
        return
    as_utc, as_local = local[NIGHT].sum() / local.sum(), sum(written.get(str(h), 0) for h in NIGHT) / total(written)
    spread = math.sqrt((as_utc + as_local) / min(local.sum(), total(written)))
    if as_utc > 2 * as_local and as_utc - as_local > SURE * spread:
        raise InputError(
            f"{name}: the times have no zone. As UTC, they put {as_utc:.0%} of the visits between 02:00 and 06:00 at "
            f'the POI, and as local times {as_local:.0%}: set input.timezone to "local", to a zone name, or to "UTC"'
        )


def busy_nights(counts: Counts) -> Iterator[str]:
    """A note on the largest zone whose night is busier than its day."""
    even = len(NIGHT) / HOURS
    for zone, hours in sorted(_hours_by_zone(counts).items(), key=lambda found: (-found[1].sum(), found[0])):
        share, spread = hours[NIGHT].sum() / hours.sum(), math.sqrt(even * (1 - even) / hours.sum())
        if share > max(BUSY_NIGHT_SHARE, even + SURE * spread) and hours.sum() >= FIXED_ROWS:
            yield (
                f"In {zone}, {share:.0%} of the check-ins fall between 02:00 and 06:00, and the busiest hour is "
                f"{hours.argmax():02}:00. Check the times' zone: local times marked as UTC would do this."
            )
            return


def places(zones: Array, zone: Array, pois: pa.Table) -> Named:
    """How many POIs lie at sea or in Antarctica, and would not with their coordinates swapped."""
    from tzfpy import get_tz

    latitude, longitude = column(pois, "latitude"), column(pois, "longitude")
    lost = np.array([name.startswith(UNINHABITED) for name in zones], bool)[zone] & (abs(longitude) <= 90)
    swapped = map(get_tz, latitude[lost].tolist(), longitude[lost].tolist())
    return counter("places", {"all": len(zone), "curable": sum(not name.startswith(UNINHABITED) for name in swapped)})


def refuse_swapped_places(counts: Counts, settings: Input, name: str) -> None:
    curable, every = (counts["places"].get(key, 0) for key in ("curable", "all"))
    if curable >= max(SWAPPED_POIS, SWAPPED_SHARE * every) and not {"latitude", "point"} & settings.columns.keys():
        raise InputError(
            f"{name}: {curable:,.0f} of {every:,.0f} POIs lie at sea or in Antarctica, and a swap of latitude and "
            "longitude would cure them: swap the two headers, or set input.columns.latitude and "
            "input.columns.longitude, which also confirms them as they are"
        )


def names(rows: pa.Table) -> Named:
    """Whether one visitor of a POI gives the same name as the next. The rows are in the order of POI and user."""
    if rows["name"].null_count == len(rows):
        return counter("names", {})
    poi, user = column(rows, "poi"), column(rows, "user")
    same = pc.equal(rows["name"][1:], rows["name"][:-1]).filter((poi[1:] == poi[:-1]) & (user[1:] != user[:-1]))
    agreed = pc.sum(same, min_count=0).as_py()
    return counter("names", {"same": agreed, "different": len(same) - same.null_count - agreed})


def names_follow_users(counts: Counts) -> bool:
    return counts["names"].get("different", 0) > 2 * counts["names"].get("same", 0)


def strays(by_hour: Mapping[str, float]) -> tuple[int, int, int] | None:
    """A few rows after a long silence: the last hour before it, their own last hour, and their number.

    The silence is long if it lasts two days, and longer than the hundred check-ins before it took.
    """
    hours, counts = np.array(sorted((int(hour), count) for hour, count in by_hour.items()), np.int64).reshape(-1, 2).T
    so_far = np.cumsum(counts)
    for last in np.flatnonzero((np.diff(hours) > SILENCE_HOURS) & (so_far[:-1] >= RECENT_ROWS)):
        recent = hours[last] - hours[np.searchsorted(so_far, so_far[last] - RECENT_ROWS, "right")]
        week = counts[np.searchsorted(hours, hours[last] - 7 * HOURS) : last + 1].sum()
        later = so_far[-1] - so_far[last]
        if hours[last + 1] - hours[last] > recent and later <= max(STRAY_ROWS, STRAY_SHARE * week):
            return int(hours[last]), int(hours[-1]), int(later)
    return None
