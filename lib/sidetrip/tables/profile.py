"""What one night's input looks like, in about a kilobyte, for the gates of later nights.

It is kept for ever, so it holds only totals over many users and POIs: no id, and no hash of one.
"""

from collections.abc import Iterator, Mapping
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from sidetrip.arrays import Array, column, shares
from sidetrip.engine.counters import Counts, counter, counter_of, total
from sidetrip.engine.frames import Named
from sidetrip.keys import scrambled
from sidetrip.signals.hours import HOUR, HOURS
from sidetrip.tables.facts import Facts, Histogram
from sidetrip.tables.visitors import Visits

ECHO_HOURS = 14
"""As far as a time zone can move a second copy of a row."""
REGION_DEGREES, FEWEST_IN_REGION = 15, 5
MOST_BUCKETS, FEWEST_BUCKETS, IDS_PER_BUCKET = 256, 32, 3
LONGEST_ID = 64
CHARACTERS = {"digits": r"\pN", "letters": r"\pL", "punctuation": r"[^\pN\pL]"}
STRAY_SHARE, MOST_STRAYS = 0.01, 100
CLOCK_DAYS, FEWEST_FOR_CLOCK = 28, 100


def counters(pois: pa.Table, visits: Visits, user_ids: pa.ChunkedArray, safe: Array) -> Iterator[Named]:
    """Of one partition of POIs. All are sums of whole numbers, so no partitioning changes them."""
    poi, user = column(pois, "poi"), visits.user[visits.first]
    latitude, longitude = column(pois, "latitude"), column(pois, "longitude")
    yield _signed_sums("user sums", user, poi[visits.poi[visits.first]])
    yield _signed_sums("POI sums", poi, np.floor(100 * latitude).astype(np.int64))

    visitor, distinct = pd.factorize(user)
    one_row = np.zeros(len(distinct), np.int64)
    one_row[visitor] = np.flatnonzero(visits.first)
    yield counter_of("user forms", _forms(user_ids.take(one_row)), np.bincount(visitor))
    yield counter_of("POI forms", _forms(pois["poi_id"]))

    north, east = (np.floor(degrees[safe] / REGION_DEGREES).astype(np.int64) for degrees in (latitude, longitude))
    yield counter_of("regions", (north + 90) * 360 + east + 180)
    soon_after = np.diff(visits.time, prepend=0) <= ECHO_HOURS * HOUR
    yield counter("echoes", np.count_nonzero(soon_after & ~visits.first))
    yield counter("coded categories", pc.sum(pc.match_substring_regex(pois["category"], r"\d"), min_count=0).as_py())


def _signed_sums(name: str, keys: Array, partners: Array) -> Named:
    """A count sketch of pairs: the key chooses a bucket, and the pair adds 1 or -1 to it."""
    mixed = scrambled(keys, 1)
    return counter_of(name, mixed % MOST_BUCKETS, np.where(scrambled(mixed ^ partners, 2) < 0, -1, 1))


def _forms(ids: pa.ChunkedArray) -> Array:
    """A number for each id's length and its classes of characters."""
    form = np.minimum(pc.utf8_length(ids).to_numpy(), LONGEST_ID)
    for pattern in CHARACTERS.values():
        form = 2 * form + pc.match_substring_regex(ids, pattern).to_numpy()
    return form


def _form_name(form: int) -> str:
    length, classes = divmod(form, 2 ** len(CHARACTERS))
    names = [name for name, bit in zip(CHARACTERS, f"{classes:0{len(CHARACTERS)}b}", strict=True) if bit == "1"]
    return f"{length}{' or more' * (length == LONGEST_ID)} character{'s' * (length != 1)} ({', '.join(names)})"


def _region_name(region: int) -> str:
    north, east = divmod(region, 360)
    south, west = (north - 90) * REGION_DEGREES, (east - 180) * REGION_DEGREES
    return f"latitude {south} to {south + REGION_DEGREES}, longitude {west} to {west + REGION_DEGREES}"


def forms_of(counts: Counts, entity: str) -> dict[str, int]:
    """By form of id: the POIs if `entity` is "POI", and the visits if it is "user"."""
    return {_form_name(int(form)): round(count) for form, count in sorted(counts[f"{entity} forms"].items())}


def sums_of(counts: Counts, entity: str, buckets: int) -> Array:
    sums = Histogram.of(counts[f"{entity} sums"])
    return np.bincount(sums.keys % buckets, sums.counts, buckets)


def by_hour_of_day(hours: Histogram, start: int, end: int) -> Array:
    """The check-ins between two hours since 1970, by the hour of the day in UTC."""
    within = (hours.keys >= start) & (hours.keys < end)
    return np.bincount(hours.keys[within] % HOURS, hours.counts[within], HOURS)


class Ids(BaseModel):
    count: int
    form: str
    """The commonest."""
    of_form: int
    signs: str
    """One digit a bucket: whether its sum is positive. The sums are not kept, since those of two nights could differ
    by one person's hashes. Empty if there are too few ids to share the buckets."""

    @classmethod
    def of(cls, counts: Counts, entity: str, count: int) -> Self:
        forms, buckets = forms_of(counts, entity), MOST_BUCKETS
        form = max(forms, key=forms.__getitem__)
        while buckets * IDS_PER_BUCKET > count:
            buckets //= 2
        sums = sums_of(counts, entity, buckets) if buckets >= FEWEST_BUCKETS else np.zeros(0)
        return cls(count=count, form=form, of_form=forms[form], signs="".join(np.where(sums > 0, "1", "0")))


class Period(BaseModel):
    """Some recent days, in hours since 1970. A later export should have their check-ins at the same hours."""

    start: int
    end: int
    checkins: int
    shares: list[float]
    """Of each hour of the day."""

    @classmethod
    def before(cls, hours: Histogram, last_hour: int) -> Self | None:
        """It leaves out the last day, which may be unfinished, and the first half, which a window soon drops."""
        end = last_hour - HOURS
        start = max(hours.key_at(hours.total() / 2) - HOURS, end - CLOCK_DAYS * HOURS)
        found = by_hour_of_day(hours, start, end)
        if found.sum() < FEWEST_FOR_CLOCK:
            return None
        return cls(start=start, end=end, checkins=int(found.sum()), shares=shares(found).round(3).tolist())


class Profile(BaseModel):
    checkins: int
    visits: int
    echoes: int
    """Check-ins within `ECHO_HOURS` of the same user's last one at the same POI."""
    ids: Mapping[str, Ids]
    """Of "user" and "POI"."""
    excluded_users: int
    regions: Mapping[str, int]
    """The POIs that pass the safety rules, on a coarse grid."""
    described: Mapping[str, float]
    """Shares of the POIs."""
    last_hour: int
    """Of the check-ins, since 1970, without the few latest: their dates may be wrong. 0 without timestamps."""
    period: Period | None

    @classmethod
    def of(cls, counts: Counts, facts: Facts, excluded_users: int) -> Self:
        hours, regions = Histogram.of(counts["hours"]), Histogram.of(counts["regions"])
        last_hour = hours.key_at(hours.total() - 1 - min(int(STRAY_SHARE * hours.total()), MOST_STRAYS))
        categorised = counts["sizes"]["with category"]
        described = {
            "a category": categorised,
            "a category in words, not a code": categorised - total(counts["coded categories"]),
            "a known kind": facts.pois - counts["kinds"].get("other", 0),
        }
        return cls(
            checkins=facts.checkins,
            visits=total(counts["user forms"]),
            echoes=total(counts["echoes"]),
            ids={"user": Ids.of(counts, "user", facts.users), "POI": Ids.of(counts, "POI", facts.pois)},
            excluded_users=excluded_users,
            regions={
                _region_name(region): pois
                for region, pois in zip(regions.keys.tolist(), regions.counts.tolist(), strict=True)
                if pois >= FEWEST_IN_REGION
            },
            described={name: round(pois / facts.pois, 3) for name, pois in described.items()},
            last_hour=last_hour,
            period=Period.before(hours, last_hour),
        )

    @property
    def without_echoes(self) -> float:
        """As a share of the check-ins."""
        return 1 - self.echoes / self.checkins
