"""All the inputs of one job: their plan, and the verdict on what was read."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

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
from sidetrip.ingest import layouts
from sidetrip.ingest.layouts import Role
from sidetrip.ingest.rows import CHECKED, Reading
from sidetrip.ingest.sources import Given, Source, find_source, read_whole, scan, weight_of

HISTORY, TUNING, TEST = 0, 1, 2
PARTS = {"checkins": HISTORY, "tune": TUNING, "test": TEST}
SIDE_ROLES = (layouts.POIS, layouts.FRIENDS, layouts.USERS, layouts.OFFERS, layouts.QUERIES, layouts.FEEDBACK)
MAX_EXCLUSION_BYTES = 50_000_000
SWAP_PROOF = 10


@dataclass(frozen=True)
class Exclusions:
    users: Array
    pois: Array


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
            raise InputError(f"{given}: every row of an exclusion list must be readable: {_listed(faults)}")
        return np.unique(column(member(read, role.name).toArrow(), CHECKED[role.name].names[0]))

    return Exclusions(keys(exclude.users, layouts.EXCLUDED_USERS), keys(exclude.pois, layouts.CLOSED_POIS))


class Inputs:
    """`given` holds paths or DataFrames by label: one of `PARTS`, or the name of one of `SIDE_ROLES`."""

    def __init__(self, engine: Engine, given: Mapping[str, Given | None], settings: Input) -> None:
        found: dict[str, Given | None] = {"pois": settings.pois, "friends": settings.friends, "users": settings.users}
        found |= {"queries": settings.queries, "feedback": settings.feedback}
        found |= {label: value for label, value in given.items() if value is not None}
        checkins = layouts.CHECKINS if found["pois"] is None else layouts.CHECKINS_BESIDE_POIS
        roles = dict.fromkeys(PARTS, checkins) | {role.name: role for role in SIDE_ROLES}
        self.engine = engine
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
        broken = counts["files with line breaks in fields"]
        for label, source in self.sources.items():
            read_whole(source, broken, self.readings[label].settings)
        if broken:
            return True
        settings = self.readings["checkins"].settings
        dated = [label for label in self.readings if counts[f"dates/{label}"]]
        proof = {order: sum(counts[f"dates/{label}"].get(order, 0) for label in dated) for order in _ORDERS}
        if settings.date_order or not any(proof.values()):
            return False
        if bool(proof["day-first"]) == bool(proof["month-first"]):
            cause = "some dates are day-first and others month-first" if proof["day-first"] else _EITHER
            names = ", ".join(self.sources[label].name for label in dated)
            raise InputError(f'{names}: {cause}: set input.date_order to "day-first" or "month-first"')
        if proof["day-first"]:  # the order that the first pass assumed
            return False
        settings = settings.model_copy(update={"date_order": "month-first"})
        self.readings |= {label: replace(self.readings[label], settings=settings) for label in ("checkins", *dated)}
        return True

    def judge(self, counts: Counts) -> None:
        """Refuse an input that is empty, swapped or too faulty. Side files come first: their faults spread."""
        for label in sorted(self.sources, key=lambda label: label in PARTS):
            source, limit = self.sources[label], self.readings[label].settings.max_rejected
            _refuse_skipped_files(source, counts[f"files/{label}"])
            if label == "queries":  # they come from outside, and a bad one must not stop the others
                continue
            read, faults, swap = total(counts[f"read/{label}"]), counts[f"rejected/{label}"], counts[f"swap/{label}"]
            if not read and label not in ("friends", "users", "feedback"):
                raise InputError(f"{source.name}: no rows")
            varied = len(counts[f"swap latitudes/{label}"]) >= SWAP_PROOF and not swap["wide"]
            if varied or swap.get("curable", 0) > limit * read:
                raise InputError(
                    f"{source.name}: {swap['curable']:,.0f} latitudes are past 90, and a swap with longitude would "
                    "cure them: swap the two headers, or set input.columns.latitude and input.columns.longitude"
                )
            if total(faults) > limit * read:
                raise InputError(
                    f"{source.name}: {total(faults):,} of {read:,} rows were rejected, more than "
                    f"input.max_rejected = {limit} allows: {_listed(faults)}"
                )


_ORDERS = ("day-first", "month-first", "either")
_EITHER = "the dates could be day-first or month-first"


def _listed(faults: Mapping[str, float]) -> str:
    return ", ".join(f"{reason} ({count:,.0f})" for reason, count in sorted(faults.items(), key=lambda f: -f[1]))


def _refuse_skipped_files(source: Source, seen: Mapping[str, float]) -> None:
    if total(seen) != len(source.whole):
        raise InputError(
            f"{source.name}: {total(seen)} of {len(source.whole)} files were read. "
            "Spark skips names that begin with _ or a dot: rename them"
        )
