"""The columns of each input, and the layout of a text file: by its header, or by a published order."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass, replace

from sidetrip.errors import InputError
from sidetrip.ingest.headers import COORDINATES, Matcher, Role

SEPARATORS = ",\t;|"
HEADER_LINES = 50
FIRST_UNIX_TIME = 1e8  # the `liu` layout has either a time or a visit count in its third column

CHECKINS = Role("checkins", ("user_id", "poi_id", "timestamp", *COORDINATES), ("category", "name", "count", "kind"))
CHECKINS_BESIDE_POIS = Role("checkins", ("user_id", "poi_id", "timestamp"), CHECKINS.optional)
POIS = Role("pois", ("poi_id", *COORDINATES), ("category", "name", "kind", "opening_hours", "closed"))
FRIENDS = Role("friends", ("user_id", "friend_id"))
USERS = Role("users", ("user_id", *COORDINATES), ("max_km",))
OFFERS = Role("candidates", ("user_id", "poi_id", "score"))
QUERIES = Role(
    "queries", ("query_id",), ("user_id", *COORDINATES, "max_km", "timestamp", "kind", "category"), may_be_empty=True
)
FEEDBACK = Role("feedback", ("user_id", "poi_id", "action", "timestamp"), may_be_empty=True)
EXCLUDED_USERS = Role("excluded_users", ("user_id",), may_be_empty=True)
CLOSED_POIS = Role("closed_pois", ("poi_id",), may_be_empty=True)

POSITIONS = {
    ("foursquare", "checkins"): (
        "user_id poi_id category_id category latitude longitude offset timestamp",
        "user_id poi_id timestamp offset",
    ),
    ("foursquare", "pois"): ("poi_id latitude longitude category country",),
    ("foursquare", "friends"): ("user_id friend_id",),
    ("snap", "checkins"): ("user_id timestamp latitude longitude poi_id",),
    ("snap", "friends"): ("user_id friend_id",),
    ("liu", "checkins"): ("user_id poi_id timestamp",),
    ("liu", "pois"): ("poi_id latitude longitude",),
    ("liu", "friends"): ("user_id friend_id",),
}


@dataclass(frozen=True)
class Layout:
    separator: str
    names: tuple[str, ...]
    preamble: tuple[str, ...]
    """The lines before the first row: titles, and last the header if there is one."""


def _fields(line: str, separator: str) -> list[str]:
    try:
        return [field.strip() for field in next(csv.reader([line], delimiter=separator), [])]
    except csv.Error:
        return [line]


def find_layout(head: Sequence[str], matcher: Matcher) -> Layout:
    """The layout of a text file, from its first lines."""
    role, unaided = matcher.role, replace(matcher, folders={})
    splits = [(n, separator, _fields(line, separator)) for n, line in enumerate(head) for separator in SEPARATORS]
    splits = [split for split in splits if any(split[2])]
    for number, separator, names in sorted(splits, key=lambda split: (split[0], -len(split[2]))):
        if not matcher.missing(names) and len(unaided.missing(names)) < len(role.required):
            matcher.match(names)
            return Layout(separator, tuple(names), tuple(head[: number + 1]))
    if role.is_id_list and all(len(fields) == 1 for _, _, fields in splits):
        return Layout(",", role.required, ())
    if orders := POSITIONS.get((matcher.settings.format or "", role.name)):
        return _by_position(head, [order.split() for order in orders], matcher)
    nearest = min((fields for _, _, fields in splits), key=lambda f: (len(unaided.missing(f)), -len(f)), default=[])
    raise matcher.lacking(nearest, matcher.missing(nearest) or role.required)


def _by_position(head: Sequence[str], orders: list[list[str]], matcher: Matcher) -> Layout:
    for separator, names in ((separator, names) for separator in "\t,;| " for names in orders):
        rows = [fields for line in head if len(fields := _fields(line, separator)) == len(names)]
        if 2 * len(rows) < len(head):
            continue
        if matcher.settings.format == "liu" and matcher.role.name == "checkins":
            counts = [row[2].replace(".", "", 1).isdecimal() and float(row[2]) < FIRST_UNIX_TIME for row in rows]
            if 2 * sum(counts) > len(counts):
                names[2] = "count"
        matcher.match(names)
        return Layout(separator, tuple(names), ())
    expected = " or ".join(f"{len(names)} fields ({', '.join(names)})" for names in orders)
    raise InputError(f"the {matcher.settings.format} layout has {expected}; these lines do not")
