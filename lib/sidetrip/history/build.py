"""From the inputs to a staged history."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date

from pyspark.sql import DataFrame

from sidetrip.arrays import shares
from sidetrip.config.settings import Limits, Safety, Window
from sidetrip.engine.parcels import Kind, Step, Tallies, exchange, merged, only, tallies, total
from sidetrip.engine.workspace import Workspace
from sidetrip.errors import InputError
from sidetrip.history import kinds
from sidetrip.history.facts import Facts, Histogram, training_cuts
from sidetrip.history.places import FOREVER, PlaceStep
from sidetrip.history.users import UserStep
from sidetrip.ingest.containers import wrong_encoding
from sidetrip.ingest.inputs import PARTS, Exclusions, Inputs
from sidetrip.ingest.rows import FRIENDS, LISTED_USERS, OFFERS, REJECTED
from sidetrip.ingest.times import DAY, HOUR, Clock
from sidetrip.signals.hours import counted

SIDE_TABLES = (REJECTED, FRIENDS, LISTED_USERS, OFFERS)


@dataclass(frozen=True)
class Read:
    """The first pass over the inputs, and its account of their rows."""

    parcels: DataFrame
    counts: Tallies
    step: PlaceStep

    @property
    def rows(self) -> dict[str, int]:
        rows = {
            f"rows_{n}": sum(total(self.counts[f"{n}/{p}"]) for p in PARTS) for n in ("read", "rejected", "left_out")
        }
        rows["rows_repeated"] = total(self.counts["repeated"])
        return rows | {"rows_used": 2 * rows["rows_read"] - sum(rows.values())}


class Refused(InputError):
    """Input that was read to its end, so that its rejected rows can be shown."""

    def __init__(self, message: str, read: Read) -> None:
        super().__init__(message)
        self.read = read


@dataclass(frozen=True)
class History:
    work: Workspace
    read: Read
    parcels: DataFrame
    facts: Facts
    safety: Safety
    limits: Limits
    hours: Histogram
    work_by_cell: Histogram
    teachers_by_cell: Histogram
    pois_by_visitors: Histogram
    listed_users: int
    """Users who are due a list."""

    @property
    def shards(self) -> int:
        return self.read.step.shards

    def __getitem__(self, wanted: tuple[Kind, ...]) -> DataFrame:
        return only(self.parcels, *wanted)


def end_of(day: date) -> int:
    return ((day - date(1970, 1, 1)).days + 1) * DAY


def read(
    work: Workspace,
    inputs: Inputs,
    exclusions: Exclusions,
    window: Window,
    safety: Safety,
    limits: Limits,
    choose: Callable[[PlaceStep], Step] = lambda step: step,
) -> Read:
    """Parse the inputs and run the POI shards' step, again if the first pass shows that it must differ."""
    shards = inputs.shards(limits.shard_bytes)
    end = end_of(window.as_of) if window.as_of else FOREVER
    start = end - window.days * DAY if window.days and window.as_of else 0
    step = PlaceStep(shards, safety, exclusions.pois, "pois" in inputs.sources, start, end)
    while True:
        try:
            parcels = work.stage(exchange(inputs.parcels(shards, exclusions.users), choose(step), shards, SIDE_TABLES))
        except Exception as error:
            if "utf-8" not in str(error).lower().replace("utf8", "utf-8") or work.engine.name != "sail":
                raise
            names = ", ".join(source.name for source in inputs.sources.values() if source.by_lines)
            raise InputError(f"{names}: {wrong_encoding(inputs.readings['checkins'].settings)}") from None
        counts = tallies(parcels, shards)
        if inputs.learn(counts):
            continue
        try:
            inputs.judge(counts)
        except InputError as error:
            raise Refused(str(error), Read(parcels, counts, step)) from None
        _refuse_unusable_times(counts, window, inputs.sources["checkins"].name)
        if step.start or not window.days:
            return Read(parcels, counts, step)
        last_day = int(Histogram.of(counts["hours"]).keys[-1]) * HOUR // DAY
        step = replace(step, start=max(1, (last_day + 1 - window.days) * DAY))


def _refuse_unusable_times(counts: Tallies, window: Window, name: str) -> None:
    untimed = counts["clocks"].get(str(Clock.NONE.value), 0)
    if untimed and untimed < total(counts["clocks"]):
        raise InputError(f"{name}: some files have a timestamp column and others have none")
    if untimed and (window.as_of or window.days):
        raise InputError(f"{name}: --as-of and window.days need timestamps, and the check-ins have none")
    if not counts["hours"]:
        raise InputError(f"{name}: no check-in is left after the exclusions and the window (--as-of, window.days)")


def index(work: Workspace, first: Read, parcels: DataFrame, counts: Tallies, limits: Limits) -> History:
    """Run the user shards' step on what the POI shards made."""
    shards, safety, hours = first.step.shards, first.step.safety, Histogram.of(counts["hours"])
    allowed = Histogram.of(counts["allowed by visitors"])
    if not allowed.total():
        raise InputError(
            f"no list can be made: no POI that is open and not a residence has {safety.min_visitors} distinct "
            "visitors (safety.min_visitors)"
        )
    slots = Histogram.of(counts["slots"])
    inputs = {
        "timestamps": hours.keys[-1] > 0,
        "times of day": total(first.counts["timed rows"]) and total(counts["rows past local midnight"]),
        "categories": counts["sizes"]["with category"],
        "friendships": total(first.counts["read/friends"]),
    }
    cuts = training_cuts(hours)
    step = UserStep(shards, limits.user_checkins, cuts)
    own = only(parcels, kinds.USER_CHECKINS, kinds.USER_IDS, kinds.EARLIER, LISTED_USERS)
    users = work.stage(exchange(own, step, shards))
    user_counts = tallies(users, shards)
    by_hour = counted(0 * slots.keys, slots.keys, slots.counts, 1)[0]
    facts = Facts(
        users=round(user_counts["users"]["with check-ins"]),
        pois=round(counts["sizes"]["pois"]),
        checkins=round(counts["sizes"]["checkins"]),
        latest=int(Histogram.of(counts["latest"]).keys[-1]),
        cuts=cuts,
        hour_profile=shares(by_hour),
        allowed_by_visitors=allowed,
        heavy_users=Histogram.of(user_counts["heavy users"]).keys,
        has=frozenset(name for name, present in inputs.items() if present),
    )
    _note_gaps(work, first, facts, limits)
    tables = (user_counts["work by cell"], user_counts["teachers by cell"], counts["pois by visitors"])
    by_work, by_teachers, by_visitors = map(Histogram.of, tables)
    listed = round(user_counts["users"]["all"])
    return History(
        work, first, merged(parcels, users), facts, safety, limits, hours, by_work, by_teachers, by_visitors, listed
    )


def _note_gaps(work: Workspace, first: Read, facts: Facts, limits: Limits) -> None:
    note = work.progress.note
    if "categories" not in facts.has:
        note("The input has no categories, so homes cannot be recognised: only the visitor rule applies.")
    if "times of day" not in facts.has:
        note("The check-ins have no time of day, so there are no hour histograms and lists are not spread over hours.")
    if len(facts.heavy_users):
        note(
            f"{len(facts.heavy_users):,} users have over {limits.user_checkins:,} check-ins (limits.user_checkins): "
            "only their latest count as signals, and they are nobody's neighbour."
        )
    for label in ("pois", "friends", "users", "candidates"):
        if count := total(first.counts[f"rejected/{label}"]):
            note(f"Rejected rows of the {label} input: {count:,}.")
