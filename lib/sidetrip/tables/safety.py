"""What a POI is, and whether it is private or left out: by its category, or else by how it is used."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sidetrip.arrays import Array, coded, column, ratio
from sidetrip.config.rules import Rules, Safety, is_among
from sidetrip.kinds import kind_of
from sidetrip.signals.hours import HOURS
from sidetrip.tables.visitors import Visits

HOME_REGULAR_VISITS, HOME_REGULARS, HOME_SHARE, HOME_NIGHT_SHARE = 5, 6, 0.75, 0.25
NIGHT_STARTS, NIGHT_ENDS = 22, 6


def by_category(categories: pa.ChunkedArray, judge: Callable[[str], Any], absent: Any) -> Array:
    """`judge` of each row's category, worked out once for each category."""
    index, names = coded(categories)
    return np.array([*map(judge, names), absent])[index]


def kinds_of(pois: pa.Table) -> pa.ChunkedArray:
    """The stated `kind`, or else that of the `category`."""
    return pc.coalesce(pois["kind"], pa.array(by_category(pois["category"], kind_of, "other"), pa.string()))


def has_kind(kinds: pa.ChunkedArray, wanted: Collection[str]) -> Array:
    return pc.is_in(kinds, pa.array(wanted, pa.string())).to_numpy()


def called_private(rows: pa.Table, listed: pa.Table, safety: Safety) -> Array:
    """The POIs that any check-in, or any row of the POI file, calls private. A stated kind overrides a category's."""

    def where(judge: Callable[[str], bool]) -> Array:
        found = (column(one, "poi")[by_category(one["category"], judge, False)] for one in (rows, listed))
        return np.unique(np.concatenate(list(found)))

    stated = listed.filter(listed["kind"].is_valid())
    by_kind = np.setdiff1d(where(lambda name: kind_of(name) in safety.private_kinds), column(stated, "poi"))
    by_name = where(lambda name: is_among(name, safety.private_categories))
    by_statement = column(stated, "poi")[has_kind(stated["kind"], safety.private_kinds)]
    return np.unique(np.concatenate([by_kind, by_name, by_statement]))


def like_a_home(visits: Visits) -> Array:
    """POIs where a few regulars make most of the check-ins, and many of theirs are at night."""
    visitor, poi = visits.visitor, visits.poi[visits.first]
    made = np.bincount(visitor, visits.count, len(poi))
    hour = visits.slot % HOURS
    night = (visits.slot >= 0) & ((hour >= NIGHT_STARTS) | (hour < NIGHT_ENDS))
    at_night = np.bincount(visitor, visits.count * night, len(poi))
    regular = made >= HOME_REGULAR_VISITS

    def summed(values: Array) -> Array:
        return np.bincount(poi, values, visits.pois)

    by_regulars = summed(made * regular)
    return (
        (summed(regular) <= HOME_REGULARS)
        & (ratio(by_regulars, summed(made)) >= HOME_SHARE)
        & (ratio(summed(at_night * regular), by_regulars) >= HOME_NIGHT_SHARE)
    )


def is_destination(pois: pa.Table, rules: Rules) -> Array:
    """Whether the rules admit a POI's kind and category."""
    if not rules.enabled:
        return np.ones(len(pois), bool)
    excluded = by_category(pois["category"], lambda name: is_among(name, rules.exclude_categories), False)
    return has_kind(kinds_of(pois), rules.kinds) & ~excluded
