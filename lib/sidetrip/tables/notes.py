"""What the summary says of a history: its kinds of POIs, and what the input lacks."""

from collections.abc import Iterator

import numpy as np

from sidetrip.engine.counters import total
from sidetrip.ingest.inputs import PARTS, Exclusions
from sidetrip.ingest.plausible import busy_nights
from sidetrip.tables.history import History

UNKNOWN_SHOWN, LEAST_UNKNOWN = 5, 3


def _kinds(history: History) -> Iterator[str]:
    counts = history.grouped.counts
    kinds = sorted(counts["kinds"].items(), key=lambda kind: (-kind[1], kind[0]))
    if [kind for kind, _ in kinds] == ["other"] and "categories" not in history.facts.has:
        yield "The input has no categories, so only the visitor rule and the use of a POI tell what is private."
    else:
        yield "POIs by kind: " + ", ".join(f"{count:,.0f} {kind}" for kind, count in kinds) + "."
    # The notes are kept for ever, and a rare category can be somebody's own words.
    unknown = history.categories.sort_by([("unknown", "descending"), ("category", "ascending")])[:UNKNOWN_SHOWN]
    if named := [
        f"{row['category'][:60]} ({row['unknown']:,})" for row in unknown.to_pylist() if row["unknown"] >= LEAST_UNKNOWN
    ]:
        yield f"The commonest categories of no known kind count as `other`: {', '.join(named)}."
    if homes := counts["sizes"]["like a home"]:
        yield f"{homes:,.0f} POIs of no known kind are used like a home, and are kept private."


def _gaps(history: History) -> Iterator[str]:
    facts, limits = history.facts, history.limits
    if "times of day" not in facts.has:
        yield "The check-ins have no time of day, so there are no hour histograms and lists are not spread over hours."
    else:
        yield from busy_nights(history.grouped.counts)
    if len(facts.heavy_users):
        yield (
            f"{len(facts.heavy_users):,} users have over {limits.user_checkins:,} check-ins (limits.user_checkins): "
            "only their latest count as signals, and they link no POIs or users."
        )
    if count := total(history.read.counts["unreadable hours/pois"]):
        yield f"{count:,} POIs have opening hours that are not in OpenStreetMap's syntax, and count as always open."
    for label in sorted(history.read.inputs - set(PARTS)):
        if count := total(history.read.counts[f"rejected/{label}"]):
            yield f"Rejected rows of the {label} input: {count:,}."


def _unmatched(history: History, exclusions: Exclusions) -> Iterator[str]:
    """An id that is spelt otherwise than in the check-ins protects nobody."""
    matched = np.array(list(map(int, history.read.counts["excluded users"])), np.int64)
    if users := len(np.setdiff1d(exclusions.listed_users, matched)):
        yield f"Ids in exclude.users that match nobody in the input: {users:,} of {len(exclusions.listed_users):,}."
    if pois := len(exclusions.pois) - round(history.grouped.counts["sizes"]["closed by id"]):
        yield f"Ids in exclude.pois that match no POI of the check-ins: {pois:,} of {len(exclusions.pois):,}."


def add_notes(history: History, exclusions: Exclusions) -> None:
    of_input = history.read.given.notes_on(history.read.counts)
    for note in (*of_input, *_kinds(history), *_gaps(history), *_unmatched(history, exclusions)):
        history.work.progress.note(note)
