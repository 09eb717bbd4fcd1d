"""The checks of queries, in which all but the id may be blank."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sidetrip.arrays import Array
from sidetrip.engine.frames import Named
from sidetrip.ingest.checks import EARLIEST, Rows
from sidetrip.ingest.fields import flags, unknown, words
from sidetrip.ingest.headers import COORDINATES
from sidetrip.ingest.times import Clock, read_times
from sidetrip.kinds import KINDS

LATEST = np.datetime64("2200-01-01", "s").astype(np.int64)
_TIME_OF_DAY = r"(?i)^\d\d?:\d\d(:\d\d(\.\d+)?)?(\s*[ap]\.?m\.?)?$"


class Queries(Rows):
    def check_own(self) -> Iterator[Named]:
        latitude, longitude = (self.stated("point" if "point" in self.places else name) for name in COORDINATES)
        self.has_spot, self.has_user = latitude & longitude, flags(pa.array(self.values["user_id"]).is_valid())
        self.faults["only one of latitude and longitude"] = latitude != longitude
        yield from self.check_coordinates()
        self.faults["unreadable coordinates"] &= self.has_spot
        self.check_max_km()
        self._check_time()
        self.values["kind"] = kinds = words(self.given("kind"), "kind")
        self.faults["unknown kind"] = unknown(kinds, KINDS)
        self.values |= {"category": self.label("category"), "file": pa.repeat(self.file, len(self.rows))}

    def _check_time(self) -> None:
        """Each query stands alone, so no other row can prove the order of its day and month."""
        text, stated = self.text("timestamp"), self.stated("timestamp")
        undated = flags(pc.match_substring_regex(text, _TIME_OF_DAY))
        values = self.given("timestamp")
        if undated.any():
            values = pc.if_else(undated, pc.utf8_replace_slice(text, 0, 0, "1970-01-01 "), text)
        order = self.reading.settings.date_order
        one, other = (read_times(values, order or assumed) for assumed in ("day-first", "month-first"))
        seconds = np.fmin(one.seconds, other.seconds)
        readable = (seconds >= np.where(undated, 0, EARLIEST)) & (seconds < LATEST)
        self.faults["unreadable time"] = stated & ~readable
        self.faults["date of unclear order"] = abs(one.seconds - other.seconds) > 0
        blank = ~stated | self.faults["unreadable time"]
        self.values["time"] = pa.array(np.where(blank, 0, seconds).astype(np.int64), mask=blank)
        self.values["clock"] = np.where(blank, Clock.NONE, one.clock).astype(np.int8)

    def leave_out(self, excluded: Array) -> Array:
        """A sound query with a spot is answered as if nobody had asked it."""
        self.has_user &= ~excluded
        return excluded & (~self.has_spot | np.any(list(self.faults.values()), axis=0))

    def kept(self, good: Array) -> pa.Table:
        for name in ("user", "user_id"):
            self.values[name] = pc.if_else(self.has_user, self.values[name], None)
        for name in ("latitude", "longitude", "max_km"):
            self.values[name] = pa.array(self.values[name], from_pandas=True)
        return super().kept(good)
