"""All the inputs of one job: their plan, and the verdict on what was read."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from sidetrip import columns
from sidetrip.arrays import Array, column
from sidetrip.config.input import Input
from sidetrip.config.store import Exclude
from sidetrip.engine.counters import COUNTERS, Counts, total, totals
from sidetrip.engine.files import TABLE_PREFIX
from sidetrip.engine.frames import Bundle, member
from sidetrip.engine.session import Engine
from sidetrip.errors import InputError
from sidetrip.ingest import layouts, plausible, verdict
from sidetrip.ingest.headers import Role
from sidetrip.ingest.rows import CHECKED, Reading
from sidetrip.ingest.sources import Given, Source, find_source, scan, weight_of
from sidetrip.signals.hours import DAY, HOUR

HISTORY, TUNING, TEST = 0, 1, 2
PARTS = {"checkins": HISTORY, "tune": TUNING, "test": TEST}
SIDE_ROLES = (layouts.POIS, layouts.FRIENDS, layouts.USERS, layouts.OFFERS, layouts.QUERIES, layouts.FEEDBACK)
MAX_EXCLUSION_BYTES = 50_000_000


@dataclass(frozen=True)
class Exclusions:
    users: Array
    pois: Array
    listed_users: Array = field(default_factory=lambda: np.zeros(0, np.int64))
    """Those of `users` that this job's own file names."""


def read_exclusions(engine: Engine, exclude: Exclude, settings: Input) -> Exclusions:
    """The keys of the listed ids. A row that cannot be read is an error: nobody may slip through."""

    def keys(given: str | None, role: Role) -> Array:
        source = find_source(engine, given, role, settings) if given else None
        if source is None or not (source.size or source.frames):
            return np.zeros(0, np.int64)
        if source.size > MAX_EXCLUSION_BYTES:
            raise InputError(f"{given}: the limit for an exclusion list is {MAX_EXCLUSION_BYTES // 10**6} MB")
        tables = Bundle({role.name: CHECKED[role.name], "rejected": columns.REJECTED, "counters": COUNTERS})
        read = scan(engine, source, Reading(role.name, role, settings), tables.rows, tables.schema)
        counts = totals(member(read, "counters"))
        _refuse_skipped_files(source, counts[f"files/{role.name}"])
        if faults := counts[f"rejected/{role.name}"]:
            raise InputError(f"{given}: every row of an exclusion list must be readable: {verdict.listed(faults)}")
        return np.unique(column(member(read, role.name).toArrow(), CHECKED[role.name].names[0]))

    users = keys(exclude.users, layouts.EXCLUDED_USERS)
    return Exclusions(users, keys(exclude.pois, layouts.CLOSED_POIS), users)


class Inputs:
    """`given` holds paths or DataFrames by label: one of `PARTS`, or the name of one of `SIDE_ROLES`."""

    def __init__(self, engine: Engine, given: Mapping[str, Given | None], settings: Input) -> None:
        found: dict[str, Given | None] = {"pois": settings.pois, "friends": settings.friends, "users": settings.users}
        found |= {"queries": settings.queries, "feedback": settings.feedback}
        found |= {label: value for label, value in given.items() if value is not None}
        checkins = layouts.CHECKINS if found["pois"] is None else layouts.CHECKINS_BESIDE_POIS
        roles = dict.fromkeys(PARTS, checkins) | {role.name: role for role in SIDE_ROLES}
        self.engine = engine
        self.notes: list[str] = []
        self.sources: dict[str, Source] = {}
        self.readings: dict[str, Reading] = {}
        for label, role in roles.items():
            if (value := found.get(label)) is not None:
                if settings.catalog and label in PARTS and isinstance(value, str):
                    value = TABLE_PREFIX + value.removeprefix(TABLE_PREFIX)
                self.sources[label] = find_source(engine, value, role, settings)
                self.readings[label] = Reading(label, role, settings, part=PARTS.get(label, HISTORY))

    def partitions(self, partition_bytes: int) -> int:
        """Enough for each to be small, and a multiple of the cores unless there is little to do."""
        size = max(1, sum(weight_of(source, self.readings[label]) for label, source in self.sources.items()))
        cores = min(self.engine.cores, math.ceil(size / 1e6))
        return math.ceil(size / partition_bytes / cores) * cores

    def scan(
        self, label: str, excluded_users: Array, emit: Callable[[str, pa.Table], pa.Table], schema: pa.Schema
    ) -> DataFrame:
        reading = replace(self.readings[label], excluded_users=excluded_users)
        return scan(self.engine, self.sources[label], reading, emit, schema)

    def learn(self, counts: Counts) -> bool:
        """Take in what only a full pass can show. True if the inputs must be read again because of it."""
        resplit = [source.learn(counts, self.readings[label]) for label, source in self.sources.items()]
        if any(resplit) or self._learn_date_order(counts):
            return True
        learnt = len(self.notes)
        settings = self.readings["checkins"].settings
        if not settings.times_of_day and (fixed := plausible.fixed_time(counts)):
            self._change(PARTS, times_of_day="ignore")
            self.notes.append(
                f"Nearly every time of day is {fixed}, so the times are read as dates. Set input.times_of_day to "
                '"ignore" to save the pass that finds this, or to "use" if they are real.'
            )
        if "name" not in settings.columns and plausible.names_follow_users(counts):
            self._change(PARTS, columns=settings.columns | {"name": ""})
            self.notes.append(
                "The name in the check-ins differs between the visitors of one POI, so it is not taken for the POI's. "
                'Set input.columns.name = "" to save the pass that finds this, or to its header to publish it.'
            )
        if not self.readings["checkins"].strays and (found := plausible.strays(counts["hours"])):
            last, latest, rows = found
            # A day's margin on each side allows for local times, whose zone is applied later.
            strays = range(last * HOUR + DAY, (latest + 1) * HOUR + DAY * (settings.timezone == "local"))
            self.readings["checkins"] = replace(self.readings["checkins"], strays=strays)
            self.notes.append(
                f"Check-ins dated long after all the others: {rows:,}, up to {_day(latest)}. They count as visits on "
                f"{_day(last)}, when the others end."
            )
        return len(self.notes) > learnt

    def _change(self, labels: Iterable[str], **changes: object) -> None:
        for label in self.readings.keys() & labels:
            reading = self.readings[label]
            self.readings[label] = replace(reading, settings=reading.settings.model_copy(update=changes))

    def _learn_date_order(self, counts: Counts) -> bool:
        dated = [label for label in self.readings if counts[f"dates/{label}"]]
        proof = {order: sum(counts[f"dates/{label}"].get(order, 0) for label in dated) for order in _ORDERS}
        if self.readings["checkins"].settings.date_order or not any(proof.values()):
            return False
        if bool(proof["day-first"]) == bool(proof["month-first"]):
            cause = "some dates are day-first and others month-first" if proof["day-first"] else _EITHER
            names = ", ".join(self.sources[label].name for label in dated)
            raise InputError(f'{names}: {cause}: set input.date_order to "day-first" or "month-first"')
        if proof["day-first"]:  # the order that the first pass assumed
            return False
        self._change(("checkins", *dated), date_order="month-first")
        return True

    def judge(self, counts: Counts) -> None:
        """Refuse an input that is empty, swapped or too faulty. Side files come first: their faults spread."""
        for label in sorted(self.sources, key=lambda label: label in PARTS):
            _refuse_skipped_files(self.sources[label], counts[f"files/{label}"])
            if label != "queries":  # they come from outside, and a bad one must not stop the others
                verdict.refuse_faulty(self.sources[label].name, self.readings[label], counts)
        verdict.refuse_unused_mappings(self.readings.values(), counts)

    def judge_places(self, counts: Counts) -> None:
        """Refuse what the check-ins contradict once each has its POI's place and local time."""
        settings, name = self.readings["checkins"].settings, self.sources["checkins"].name
        plausible.refuse_swapped_places(counts, settings, self.sources.get("pois", self.sources["checkins"]).name)
        plausible.refuse_local_times_as_utc(counts, settings, name)

    def notes_on(self, counts: Counts) -> list[str]:
        return [verdict.columns_note(self.readings.values(), counts), *self.notes]


_ORDERS = ("day-first", "month-first", "either")
_EITHER = "the dates could be day-first or month-first"


def _day(hour: int) -> str:
    return str(np.datetime64(hour, "h").astype("datetime64[D]"))


def _refuse_skipped_files(source: Source, seen: Mapping[str, float]) -> None:
    if total(seen) != len(source.whole):
        raise InputError(
            f"{source.name}: {total(seen)} of {len(source.whole)} files were read. "
            "Spark skips names that begin with _ or a dot: rename them"
        )
