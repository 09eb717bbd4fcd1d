"""Gates on how much the input holds, and on what it says of the POIs."""

from collections import Counter

from sidetrip.store.gates.nights import Published, Tonight, fall
from sidetrip.tables.profile import ECHO_HOURS

LEAST_DESCRIBED, FEWEST_CHECKINS, FEWEST_MOVED = 0.1, 200, 15
"""Below these, a few users can make the change."""


def _named(run: Published) -> str:
    return f"in run {run.record['run_id']}"


def fewer_rows(tonight: Tonight, run: Published) -> str | None:
    now, before, limit = tonight.record["rows_used"], run.record["rows_used"], tonight.gates.max_fall
    if fall(now, before) < limit:
        return None
    # Rows that a window or an opt-out leaves out are still in the export.
    newly_left_out = tonight.record["rows_left_out"] - run.record["rows_left_out"]
    if newly_left_out > (before - now) / 2:
        return None
    # Nor is anything lost if the rows that went were doubles.
    if run.profile and fall(now * tonight.profile.without_echoes, before * run.profile.without_echoes) < limit / 2:
        return None
    return f"input rows fell by {fall(now, before):.0%}, from {before:,} {_named(run)} to {now:,}"


def doubled_rows(tonight: Tonight, run: Published) -> str | None:
    now, before = tonight.profile, run.profile
    if not before or before.checkins < FEWEST_CHECKINS:
        return None
    if fall(now.without_echoes, before.without_echoes) < tonight.gates.max_fall:
        return None
    return (
        f"rows look doubled: check-ins within {ECHO_HOURS} h of the same user's last at that POI rose from "
        f"{1 - before.without_echoes:.0%} {_named(run)} to {1 - now.without_echoes:.0%}"
    )


def lost_categories(tonight: Tonight, run: Published) -> str | None:
    for what, before in run.profile.described.items() if run.profile else ():
        now = tonight.profile.described[what]
        if before >= LEAST_DESCRIBED and fall(now, before) >= tonight.gates.max_fall:
            return f"POIs with {what} fell from {before:.0%} {_named(run)} to {now:.0%}"
    return None


def moved_pois(tonight: Tonight, run: Published) -> str | None:
    """A new city only adds POIs, and a narrower window only takes some away. A move does both."""
    if not run.profile:
        return None
    now, before = Counter(tonight.profile.regions), Counter(run.profile.regions)
    left, arrived = before - now, now - before
    if min(left.total(), arrived.total()) < max(tonight.gates.max_fall * before.total(), FEWEST_MOVED):
        return None
    old, new = (regions.most_common(1)[0][0] for regions in (left, arrived))
    return (
        f"the POIs have moved, as if coordinates were swapped or had the wrong sign: those at {old} fell from "
        f"{before[old]:,} {_named(run)} to {now[old]:,}, and those at {new} rose from {before[new]:,} to {now[new]:,}"
    )
