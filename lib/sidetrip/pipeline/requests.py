"""Shelves and queries as requests. Times are local, in minutes since 1970."""

from collections.abc import Iterator
from dataclasses import replace
from typing import get_args

import numpy as np
import pandas as pd
import pyarrow as pa

from sidetrip.arrays import Array, column, positions
from sidetrip.blocks.block import CHUNK_USERS, Block
from sidetrip.blocks.request import NOBODY, Request, Wish
from sidetrip.config.shelves import Days, Shelf
from sidetrip.ingest.times import Clock
from sidetrip.pipeline.pipeline import Pipeline
from sidetrip.pipeline.top_k import POOL
from sidetrip.signals.geo import unit_vectors
from sidetrip.signals.hours import DAY, HOURS, slots_of
from sidetrip.signals.opening import DAY_MINUTES
from sidetrip.tables.clean import Zones

WEEK = get_args(Days)[2:]
GROUPS = {"weekday": WEEK[:5], "weekend": WEEK[5:]}
USUAL_QUERY_KM = 5.0
"""The radius of a query that has a spot and states none."""
WHOLE_DAY, ANY_TIME = 2 * HOURS, -1


def _today(block: Block) -> int:
    """The day on which the lists are shown: that after the last check-in, unless it came in the morning."""
    return (block.now + DAY // 2) // DAY


def _slots(start: int, end: int) -> set[int]:
    return set(slots_of(60 * np.arange(start, end)).tolist())


def _wish_of(shelf: Shelf, today: int) -> Wish:
    if not shelf.is_timed:
        return Wish(shelf.kinds, shelf.categories)
    (start, end), names = shelf.minutes, GROUPS.get(shelf.days or "", (shelf.days,)) if shelf.days else WEEK
    days = [day for day in range(today, today + 7) if WEEK[(day + 3) % 7] in names]  # day 0 was a Thursday
    spans = [(day * DAY_MINUTES + start, day * DAY_MINUTES + end) for day in days]
    slots = set().union(*(_slots(*span) for span in spans))
    # A place must be open on the next day that the shelf is for, and on both days of a weekend.
    return Wish(
        shelf.kinds, shelf.categories, tuple(sorted(slots)), tuple(spans if shelf.days == "weekend" else spans[:1])
    )


def for_shelf(plain: Request, shelf: Shelf) -> Request:
    """From the request for the same users' main lists."""
    wish = plain.block.cached(shelf, lambda: _wish_of(shelf, _today(plain.block)))
    return replace(plain, wish=wish, limits_km=np.fmin(plain.limits_km, shelf.max_km or np.inf), is_main=False)


def _spots(block: Block, rows: pa.Table, users: Array, max_km: float | None) -> tuple[Array, Array, Array]:
    """Latitude, longitude and radius: a query's own, or else its user's area and limits."""
    latitude, longitude, radius = (column(rows, name).copy() for name in ("latitude", "longitude", "max_km"))
    has_spot = ~np.isnan(latitude)
    radius[has_spot & np.isnan(radius)] = USUAL_QUERY_KM
    at_home = ~has_spot & (users != NOBODY)
    about = block.about(users[at_home])
    latitude[at_home], longitude[at_home] = column(about, "latitude"), column(about, "longitude")
    radius[at_home] = np.fmin(np.fmin(radius[at_home], column(about, "max_km")), max_km or np.inf)
    radius[np.isnan(latitude)] = np.inf
    return latitude, longitude, radius


def _spans(block: Block, rows: pa.Table, latitude: Array, longitude: Array) -> Array:
    """Rows by start and end: a minute, or a day for a date. A time without a date is today's."""
    time, clock = rows["time"].fill_null(0).to_numpy(), column(rows, "clock")
    zones = Zones.at(np.nan_to_num(latitude), np.nan_to_num(longitude), np.arange(len(rows)))
    start = np.where(clock == Clock.EXACT, zones.slots(time, clock)[1], time) // 60
    start = np.where(start < DAY_MINUTES, start + _today(block) * DAY_MINUTES, start)
    return np.column_stack([start, start + np.where(clock == Clock.DATE, DAY_MINUTES, 1)])


def for_queries(block: Block, queries: pa.Table, pipeline: Pipeline) -> Iterator[tuple[pa.Table, Request]]:
    """Some of a block's queries in groups that wish for the same, each with its request."""
    rows = queries.sort_by("query_id").combine_chunks()
    if not len(rows):
        return
    users = positions(block.user_keys, rows["user"].fill_null(0).to_numpy())
    users[rows["user"].is_null().to_numpy()] = NOBODY
    askers = rows["asker"].fill_null(0).to_numpy()
    latitude, longitude, radius = _spots(block, rows, users, pipeline.max_km)
    spans, clock = _spans(block, rows, latitude, longitude), column(rows, "clock")
    slot = slots_of(60 * spans[:, 0]) + WHOLE_DAY * (clock == Clock.DATE)
    traits = {name: rows[name].fill_null("").to_numpy() for name in ("kind", "category")}
    traits |= {"slot": np.where(clock == Clock.NONE, ANY_TIME, slot), "personal": users != NOBODY}
    traits |= {"at_home": np.isnan(column(rows, "latitude"))}
    for (kind, category, slot_code, personal, at_home), group in (
        pd.DataFrame(traits).groupby(list(traits)).indices.items()
    ):
        slots = () if slot_code == ANY_TIME else tuple(sorted(_slots(*spans[group[0]])))
        wish = Wish((kind,) if kind else (), (category,) if category else (), slots)
        for own in np.array_split(group, range(CHUNK_USERS, len(group), CHUNK_USERS)):
            spots = unit_vectors(latitude[own], longitude[own])
            request = Request(block, users[own], askers[own], spots, radius[own], POOL, wish, sink=pipeline.sink)
            filters = [one.keeps for one in pipeline.filters if personal]
            times = spans[own] if slots else None
            yield (
                rows.take(own),
                replace(request, filters=filters, spans=times, is_at_home=bool(at_home), is_main=False),
            )
