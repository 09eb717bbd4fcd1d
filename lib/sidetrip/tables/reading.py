"""The first pass: from the inputs to the check-ins grouped by POI, the side tables, and the account of every row."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import date
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sidetrip import columns
from sidetrip.arrays import column
from sidetrip.config.rules import Rules, Safety
from sidetrip.config.settings import Limits, Window
from sidetrip.engine.counters import COUNTERS, Counts, total, totals, with_refusals
from sidetrip.engine.frames import Bundle, Named, map_groups, member, union
from sidetrip.engine.workspace import Workspace
from sidetrip.errors import InputError
from sidetrip.ingest.inputs import HISTORY, PARTS, Exclusions, Inputs
from sidetrip.ingest.rows import CHECKED
from sidetrip.ingest.times import Clock
from sidetrip.signals.hours import DAY, HOUR
from sidetrip.tables._packed import BATCHES, pack, pack_by, unpack
from sidetrip.tables.categories import CATEGORY_PARTS
from sidetrip.tables.checkins import CHECKINS, FOREVER, LATER_VISITS, UNSPLIT, ByPoi
from sidetrip.tables.facts import Histogram
from sidetrip.tables.visitors import VISITORS

SIDES = ("friends", "candidates", "queries", "feedback")
"""Inputs that are neither grouped by POI nor by user."""
FIRST_PASS = Bundle(
    {"checkins": CHECKINS, "visitors": VISITORS, "batches": BATCHES, "rejected": columns.REJECTED, "counters": COUNTERS}
    | {"categories": CATEGORY_PARTS, "later_visits": LATER_VISITS}
    | {name: CHECKED[name] for name in SIDES}
)


@dataclass(frozen=True)
class Read:
    inputs: frozenset[str]
    staged: DataFrame
    counts: Counts
    step: ByPoi
    given: Inputs
    staged_feedback: DataFrame | None = None
    """Apart, since it can have millions of rows, which every reader of another table would have to pass over."""

    def __getitem__(self, table: str) -> DataFrame:
        """One of the tables of `FIRST_PASS`."""
        if self.staged_feedback is None or table not in ("feedback", "rejected"):
            return member(self.staged, table)
        return member(union(self.staged, self.staged_feedback), table)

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


def end_of(day: date) -> int:
    return ((day - date(1970, 1, 1)).days + 1) * DAY


def grouped(
    batches: DataFrame, partitions: int, step: Callable[[pa.Table], Iterable[Named]], tables: Bundle = FIRST_PASS
) -> DataFrame:
    """Shuffle packed batches, and run a step on each partition."""
    return map_groups(
        batches, "partition", partitions, lambda rows: tables.of(with_refusals(step(rows))), tables.schema
    )


def _for_pois(partitions: int, name: str, rows: pa.Table) -> pa.Table:
    """Rejected rows and counters only pass through the shuffle, so any partition will do."""
    if "poi" in rows.column_names:
        return pack_by("poi", name, rows, partitions)
    return pack(name, rows, np.full(len(rows), np.random.default_rng().integers(partitions)), partitions)


def _beside_pois(partitions: int, name: str, rows: pa.Table) -> pa.Table:
    if name == "users":
        return FIRST_PASS.rows("batches", pack_by("user", name, rows, partitions))
    return FIRST_PASS.rows(name, rows)


def _side(inputs: Inputs, label: str, exclusions: Exclusions, step: ByPoi) -> DataFrame:
    return inputs.scan(label, exclusions.users, partial(_beside_pois, step.partitions), FIRST_PASS.schema)


def _first_pass(inputs: Inputs, exclusions: Exclusions, step: ByPoi, unsplit: bool) -> DataFrame:
    by_poi, beside = [], []
    for label in inputs.sources:
        if label in (*PARTS, "pois"):
            by_poi.append(inputs.scan(label, exclusions.users, partial(_for_pois, step.partitions), BATCHES))
        elif label != "feedback":
            beside.append(_side(inputs, label, exclusions, step))
    return union(grouped(union(*by_poi), step.partitions, step.unsplit if unsplit else step), *beside)


def read(
    work: Workspace,
    inputs: Inputs,
    exclusions: Exclusions,
    window: Window,
    safety: Safety,
    rules: Rules,
    limits: Limits,
    unsplit: bool = False,
) -> Read:
    """Parse and group the inputs, again if a pass shows that it must differ. `unsplit` rows wait for `regrouped`."""
    end = end_of(window.as_of) if window.as_of else FOREVER
    start = end - window.days * DAY if window.days and window.as_of else 0
    partitions = inputs.partitions(limits.shard_bytes)
    step = ByPoi(partitions, safety, rules, limits, exclusions.pois, "pois" in inputs.sources, start, end)
    while True:
        staged = work.stage(_first_pass(inputs, exclusions, step, unsplit))
        feedback = [work.stage(_side(inputs, "feedback", exclusions, step))] if "feedback" in inputs.sources else []
        counts = totals(member(union(staged, *feedback), "counters"))
        if inputs.learn(counts):
            continue
        done = Read(frozenset(inputs.sources), staged, counts, step, inputs, *feedback)
        try:
            inputs.judge(counts)
            inputs.judge_places(counts)
        except InputError as error:
            raise Refused(str(error), done) from None
        _refuse_unusable_times(counts, window, inputs.sources["checkins"].name)
        if step.start or not window.days:
            return done
        last_day = int(Histogram.of(counts["hours"]).keys[-1]) * HOUR // DAY
        step = replace(step, start=max(1, (last_day + 1 - window.days) * DAY))


def _refuse_unusable_times(counts: Counts, window: Window, name: str) -> None:
    untimed = counts["clocks"].get(str(Clock.NONE.value), 0)
    if untimed and untimed < total(counts["clocks"]):
        raise InputError(f"{name}: some files have a timestamp column and others have none")
    if untimed and (window.as_of or window.days):
        raise InputError(f"{name}: --as-of and window.days need timestamps, and the check-ins have none")
    if not counts["hours"]:
        raise InputError(f"{name}: no check-in is left after the exclusions and the window (--as-of, window.days)")


def batches_of(read: Read, *tables: str) -> DataFrame:
    return read["batches"].where(F.col("table").isin(*tables))


def over_unsplit(read: Read, step: Callable[[pa.Table], Iterable[Named]]) -> DataFrame:
    """Run a step on the unsplit check-ins of each partition of users. It gives `counters`, or `checkins` to regroup."""
    partitions = read.step.partitions

    def run(batches: pa.Table) -> Iterator[Named]:
        for name, rows in step(unpack(batches, "unsplit", UNSPLIT)):
            yield ("batches", pack(name, rows, column(rows, "poi"), partitions)) if name == "checkins" else (name, rows)

    return grouped(batches_of(read, "unsplit"), partitions, run, Bundle({"batches": BATCHES, "counters": COUNTERS}))


def regrouped(work: Workspace, read: Read, split: DataFrame, held_back: int) -> Read:
    """Group split check-ins by POI, so that each is described and counted from the part `HISTORY` alone."""
    assert held_back != HISTORY
    step = replace(read.step, held_back=held_back)
    batches = union(member(split, "batches"), batches_of(read, "pois", "private"))
    staged = work.stage(grouped(batches, step.partitions, step))
    counts = totals(member(staged, "counters"))
    read.given.judge_places(read.counts | counts)
    return replace(read, staged=staged, counts=counts, step=step)
