"""A file's rows under its own names to checked rows, rejected rows and counters, by what the file is for."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sidetrip.arrays import Array, coded
from sidetrip.engine.counters import counter, counter_of
from sidetrip.engine.frames import Named
from sidetrip.errors import InputError
from sidetrip.ingest import plausible
from sidetrip.ingest.checks import Rows
from sidetrip.ingest.fields import NO, YES, among, numbers, unknown, words
from sidetrip.ingest.queries import Queries
from sidetrip.ingest.rows import MAX_ROW_TEXT, REAL, Reading, rejected
from sidetrip.ingest.text import Chunk
from sidetrip.ingest.times import Clock
from sidetrip.kinds import KINDS, SENSITIVE
from sidetrip.signals.hours import DAY, HOUR, HOURS
from sidetrip.signals.opening import is_readable

MAX_COUNT = 1_000_000


class Checkins(Rows):
    def check_own(self) -> Iterator[Named]:
        size = len(self.rows)
        self.values |= {"category": self._categories(), "name": self.text("name")}
        self.values["part"] = np.full(size, self.reading.part, np.int8)
        self.values["file"] = pa.DictionaryArray.from_arrays(np.zeros(size, np.int32), [self.file])
        if "timestamp" in self.places:
            yield from self.check_times()
            self._doubt_times()
        else:
            self.values |= {"time": np.zeros(size, np.int64), "clock": np.full(size, Clock.NONE, np.int8)}
        if "latitude" in self.reading.role.required:
            yield from self.check_coordinates()
        else:
            self.values |= dict.fromkeys(("latitude", "longitude"), pa.nulls(size, REAL))
        counts = numbers(self.given("count"), "count") if "count" in self.places else np.ones(size)
        self.fault("unreadable count", "count", ~((counts >= 1) & (counts <= MAX_COUNT) & (counts == np.floor(counts))))
        self.values["count"] = np.where(self.faults["unreadable count"], 0, counts).astype(np.int32)

    def _categories(self) -> pa.Array:
        """Many files have a `kind` of their own, so here only a sensitive one counts, and can only protect."""
        categories, given = self.label("category"), self.given("kind")
        if given.null_count == len(given) or "string" not in str(given.type) or given.type.num_fields:
            return categories
        kinds = words(given, "kind")
        return pc.if_else(among(kinds, SENSITIVE), kinds, categories)

    def count_times(self, seconds: Array, clock: Array) -> Iterator[Named]:
        timed = seconds[clock < Clock.DATE]
        if self.reading.settings.times_of_day != "ignore":
            yield counter("timed rows", np.count_nonzero(timed % DAY))
            yield plausible.times_of_day("written", timed)
            yield counter_of("hours without a zone", seconds[clock == Clock.WALL] // HOUR % HOURS)

    def _doubt_times(self) -> None:
        time, clock, strays = self.values["time"], self.values["clock"], self.reading.strays
        if self.reading.settings.times_of_day == "ignore":
            clock[:] = Clock.DATE
        if strays:
            stray = (time >= strays.start) & (time < strays.stop)
            time[stray], clock[stray] = strays.start - DAY, Clock.DATE


class Pois(Rows):
    def check_own(self) -> Iterator[Named]:
        self.values |= {"category": self.label("category"), "name": self.text("name")}
        yield from self.check_coordinates()
        self.values["kind"] = self._one_of("kind", KINDS)
        self.values["closed"] = among(self._one_of("closed", YES + NO), YES)
        hours = self.label("opening_hours")
        index, distinct = coded(pa.chunked_array([hours]))
        unreadable = ~np.array([*map(is_readable, distinct), True])[index]
        yield self.reading.count("unreadable hours", np.sum(unreadable & self.real))
        self.values["opening_hours"] = pc.if_else(unreadable, None, hours)

    def _one_of(self, name: str, choices: tuple[str, ...]) -> pa.Array:
        """Another word is refused: to pass over it could offer a POI that its owner has marked."""
        values = words(self.given(name), name)
        if len(strange := values.filter(unknown(values, choices) & self.real)):
            (header,) = self.headers(name)
            raise InputError(
                f"the column {header!r} holds {strange[0].as_py()[:40]!r}; choose from {', '.join(choices)}, or leave "
                f'it blank. If the column means something else, set input.columns.{name} = ""'
            )
        return values


class Users(Rows):
    def check_own(self) -> Iterator[Named]:
        yield from self.check_coordinates()
        self.check_max_km()


class Candidates(Rows):
    def check_own(self) -> Iterator[Named]:
        self.values["score"] = scores = numbers(self.given("score"), "score")
        self.faults["unreadable score"] = ~np.isfinite(scores)
        yield from ()


class Feedback(Rows):
    def check_own(self) -> Iterator[Named]:
        actions = words(self.given("action"), "action")
        self.values["dismissed"] = dismissed = among(actions, ("dismissed",))
        self.fault("action not shown or dismissed", "action", ~(dismissed | among(actions, ("shown",))))
        yield from self.check_times()
        for reason, column in self.sampled.items():
            if column == "timestamp":  # a dismissal holds whenever it was made
                self.faults[reason] &= ~dismissed
        for name in ("user_id", "poi_id"):  # only a dismissal is stored, so only it needs its ids
            self.values[f"dismissed_{name}"] = pc.if_else(dismissed, self.values[name], None)


CHECKS: dict[str, type[Rows]] = {
    "checkins": Checkins,
    "pois": Pois,
    "users": Users,
    "candidates": Candidates,
    "queries": Queries,
    "feedback": Feedback,
}
"""The other roles have only ids."""


def check(chunk: Chunk, file: str, reading: Reading) -> Iterator[Named]:
    ragged = [line[:MAX_ROW_TEXT] for line in chunk.ragged]
    if len(reading.excluded_users):  # nothing tells whose row a ragged one is
        ragged = [""] * len(ragged)
    yield reading.count("read", len(ragged))
    yield from rejected(reading.label, file, ["ragged row"] * len(ragged), [None] * len(ragged), ragged)
    if len(chunk.rows):
        yield from CHECKS.get(reading.role.name, Rows)(chunk.rows, file, reading).checked()
