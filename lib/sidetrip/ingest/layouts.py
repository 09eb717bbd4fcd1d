"""Which column of a file is which: by its header, or by its place in a known layout."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass

from sidetrip.config.input import Input
from sidetrip.errors import InputError

SEPARATORS = ",\t;|"
HEADER_LINES = 50
FIRST_UNIX_TIME = 1e8  # the `liu` layout has either a time or a visit count in its third column

# Headers are compared in lower case without punctuation. The names after the bar count only if none before it is there.
HEADERS = {
    "user_id": "userid uid | user memberid customerid visitorid user1 source",
    "poi_id": "poiid venueid placeid locationid locid spotid businessid | itemid poi venue place",
    "timestamp": "timestamp utctimestamp timestamputc utctime checkintime datetaken datetime | time date createdat ts",
    "latitude": "latitude lat venuelatitude venuelat poilatitude poilat |",
    "longitude": "longitude lon lng long venuelongitude venuelng poilongitude poilon |",
    "category": "category venuecategory venuecategoryname poicategory categoryname poitheme | theme",
    "name": "venuename poiname placename | name",
    "count": "count visitcount checkincount |",
    "friend_id": "friendid | friend user2 userid2 target",
    "max_km": "maxkm |",
    "closed": "isclosed permanentlyclosed |",
}
POSITIONS = {
    ("foursquare", "checkins"): "user_id poi_id category_id category latitude longitude offset timestamp",
    ("snap", "checkins"): "user_id timestamp latitude longitude poi_id",
    ("snap", "friends"): "user_id friend_id",
    ("liu", "checkins"): "user_id poi_id timestamp",
    ("liu", "pois"): "poi_id latitude longitude",
    ("liu", "friends"): "user_id friend_id",
    ("foursquare", "friends"): "user_id friend_id",
}


@dataclass(frozen=True)
class Role:
    """What an input is for, and the columns that are read from it."""

    name: str
    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    may_be_empty: bool = False


COORDINATES = ("latitude", "longitude")
CHECKINS = Role("checkins", ("user_id", "poi_id", "timestamp", *COORDINATES), ("category", "name", "count"))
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
PAIRS = "--exclude-pois bars a POI for everyone. To bar it for one user, give --feedback with the action dismissed"


@dataclass(frozen=True)
class Layout:
    separator: str
    names: tuple[str, ...]
    preamble: tuple[str, ...]
    """The lines before the first row: titles, and last the header if there is one."""


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _mapped(settings: Input) -> dict[str, str]:
    return {str(column): name for column, name in settings.columns.items()}


def _candidates(column: str, names: Sequence[str], role: Role, settings: Input) -> list[int]:
    first, second = HEADERS.get(column, "|").split("|")
    tiers = [[_plain(column)], first.split(), second.split()]
    if column == role.required[0] and role.name in ("pois", "users", "queries", "excluded_users", "closed_pois"):
        tiers.append(["id"])
    chosen = _mapped(settings).get(column)
    if chosen == "":
        return []
    if chosen:
        if chosen in names:
            return [index for index, name in enumerate(names) if name == chosen]
        # The setting describes the check-ins; a side file may still use the usual names.
        tiers = [[_plain(chosen)], *([] if role.name == "checkins" else tiers)]
    taken = {_plain(name) for key, name in settings.columns.items() if key != column}
    plain = [_plain(name) for name in names]
    found = ([i for i, name in enumerate(plain) if name in tier and name not in taken] for tier in tiers)
    return next(filter(None, found), [])


def _missing(names: Sequence[str], role: Role, settings: Input) -> list[str]:
    missing = [column for column in role.required if not _candidates(column, names, role, settings)]
    counted = "count" in role.optional and not settings.columns.get("timestamp")
    counted = counted and bool(_candidates("count", names, role, settings))
    return [column for column in missing if not (column == "timestamp" and counted)]


def _lacking(names: Sequence[str], missing: Sequence[str], role: Role) -> InputError:
    found = ", ".join(repr(name[:40]) for name in names[:30])
    advice = f'Name yours with input.columns.{missing[0]} = "...", or give --format for a file without a header'
    if role.name == "checkins" and missing[0] in COORDINATES:
        advice = f"Give the coordinates with --pois, or name your column with input.columns.{missing[0]}"
    if role == CLOSED_POIS:
        advice += f". {PAIRS}"
    return InputError(f"no column for {', '.join(missing)}; found {found}. {advice}")


def match_columns(names: Sequence[str], role: Role, settings: Input) -> dict[str, list[int]]:
    """The position of each column of the role. A timestamp has two where date and time stand apart."""
    if missing := _missing(names, role, settings):
        raise _lacking(names, missing, role)
    if role == CLOSED_POIS and (users := _candidates("user_id", names, role, settings)):
        raise InputError(f"has the user column {names[users[0]]!r}, but {PAIRS}")
    columns = {column: _candidates(column, names, role, settings) for column in role.required + role.optional}
    for column, found in columns.items():
        found.sort(key=lambda index: _plain(names[index]))
        if len(found) > 1 and [_plain(names[index]) for index in found] != ["date", "time"]:
            rivals = " and ".join(repr(names[index]) for index in found)
            raise InputError(f"{rivals} could each be {column}: choose one with input.columns.{column}")
        if not found and _mapped(settings).get(column) and role.name == "checkins" and not settings.pois:
            raise _lacking(names, [column], role)
    return {column: found for column, found in columns.items() if found}


def _fields(line: str, separator: str) -> list[str]:
    try:
        return [field.strip() for field in next(csv.reader([line], delimiter=separator), [])]
    except csv.Error:
        return [line]


def find_layout(head: Sequence[str], role: Role, settings: Input) -> Layout:
    """The layout of a text file, from its first lines."""
    splits = [(n, separator, _fields(line, separator)) for n, line in enumerate(head) for separator in SEPARATORS]
    splits = [split for split in splits if any(split[2])]
    number, separator, names = min(splits, key=lambda s: (len(_missing(s[2], role, settings)), s[0], -len(s[2])))
    missing = _missing(names, role, settings)
    if not missing:
        match_columns(names, role, settings)
        return Layout(separator, tuple(names), tuple(head[: number + 1]))
    if role in (EXCLUDED_USERS, CLOSED_POIS) and all(len(fields) == 1 for _, _, fields in splits):
        return Layout(",", role.required, ())  # a bare list of ids
    if order := POSITIONS.get((settings.format or "", role.name), "").split():
        return _by_position(head, order, role, settings)
    if len(missing) == len(role.required):
        names = max((fields for _, _, fields in splits), key=len)
    raise _lacking(names, missing, role)


def _by_position(head: Sequence[str], names: list[str], role: Role, settings: Input) -> Layout:
    for separator in "\t,;| ":
        rows = [fields for line in head if len(fields := _fields(line, separator)) == len(names)]
        if 2 * len(rows) >= sum(bool(line.strip()) for line in head):
            break
    else:
        raise InputError(
            f"the {settings.format} layout has {len(names)} fields ({', '.join(names)}); these lines do not"
        )
    if settings.format == "liu" and role.name == "checkins":
        counts = [row[2].replace(".", "", 1).isdecimal() and float(row[2]) < FIRST_UNIX_TIME for row in rows]
        if 2 * sum(counts) > len(counts):
            names[2] = "count"
    match_columns(names, role, settings)
    return Layout(separator, tuple(names), ())
