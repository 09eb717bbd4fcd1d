"""Gates on when the check-ins are."""

from datetime import date, timedelta

import numpy as np

from sidetrip.arrays import shares
from sidetrip.signals.hours import HOUR, HOURS
from sidetrip.store.gates.nights import Published, Tonight, day_of
from sidetrip.tables.facts import Histogram
from sidetrip.tables.profile import by_hour_of_day
from sidetrip.tables.reading import end_of

USUAL_DAYS = 14
CHANCE = 3
"""In standard deviations of a Poisson count: with few check-ins a day, a thin one is no sign of a fault."""
SHIFTS = sorted(range(1 - HOURS, HOURS), key=abs)
LEAST_MISFIT, BETTER_FIT, LEAST_PRESENT = 0.03, 2.5, 0.6


def older_date(as_of: date | None, published: Published) -> str | None:
    newer = published.record["as_of"] or published.last_day
    if as_of and newer and as_of < newer:
        return f"--as-of {as_of} is older than the published lists, which are as of {newer}"
    return None


def last_and_usual_day(hours: Histogram, end: int) -> tuple[int, float]:
    """The check-ins of the 24 hours before `end`, and the median of the days before those."""
    ends = end - HOURS * np.arange(USUAL_DAYS + 1)
    last, *before = (hours.total(one - HOURS, one) for one in ends.tolist() if one > hours.keys[0])
    return last, float(np.median(before)) if before else 0


def last_day(tonight: Tonight) -> str | None:
    as_of, hours, least = tonight.record["as_of"], tonight.hours, tonight.gates.min_last_day
    if as_of is None or not least:
        return None
    last, usual = last_and_usual_day(hours, end_of(as_of) // HOUR)
    if not last:
        return f"the export is stale: it has no check-in on {as_of}, and its last is on {day_of(int(hours.keys[-1]))}"
    if last < min(least * usual, usual - CHANCE * np.sqrt(usual)):
        return f"the export looks cut off: {as_of} has {last:,} check-ins, and a usual day has {usual:,.0f}"
    return None


def older_export(tonight: Tonight, run: Published) -> str | None:
    before, latest = run.last_day, tonight.record.get("latest_checkin")
    if not before or tonight.record["as_of"]:
        return None
    if not latest:
        return f"the check-ins have no timestamps, and the published run's went up to {before}"
    if latest.date() < before - timedelta(days=1):
        return f"the export is old: its check-ins end on {latest.date()}, and the published run's on {before}"
    return None


def shifted_times(tonight: Tonight, run: Published) -> str | None:
    """Both exports are read over the same days, so neither daylight saving nor new habits can move the hours."""
    period = run.profile and run.profile.period
    if not period:
        return None
    misfit = {}
    for shift in SHIFTS:
        found = by_hour_of_day(tonight.hours, period.start + shift, period.end + shift)
        if found.sum() >= LEAST_PRESENT * period.checkins:
            misfit[shift] = np.abs(np.roll(shares(found), -shift) - period.shares).sum()
    if misfit.get(0, 0) < LEAST_MISFIT:
        return None
    shift = min(misfit, key=misfit.__getitem__)
    if BETTER_FIT * misfit[shift] > misfit[0]:
        return None
    peak = int(np.argmax(period.shares))
    return (
        f"the times are {abs(shift)} h {'later' if shift > 0 else 'earlier'} than in the published run: the busiest "
        f"hour of {day_of(period.start)} to {day_of(period.end)} moved from {peak:02}:00 to "
        f"{(peak + shift) % HOURS:02}:00 UTC (input.timezone)"
    )
