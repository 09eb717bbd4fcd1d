"""Which of a file's columns is which, by the names in its header and of its folders."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from urllib.parse import unquote

from sidetrip.config.input import Input
from sidetrip.errors import InputError

# Names are compared in lower case without punctuation. Those after a bar count only if none before it is there.
HEADERS = {
    "user_id": "userid uid | user memberid customerid visitorid | accountid",
    "poi_id": "poiid venueid placeid locationid locid spotid businessid | itemid poi venue place | fsqplaceid | gmapid",
    "timestamp": "timestamp utctimestamp timestamputc utctime checkintime datetaken datetime | time date createdat ts"
    " | eventtime | eventtimestamp | eventts | visittime | visitedat | checkedinat | checkinat | startedat",
    "latitude": "latitude lat venuelatitude venuelat poilatitude poilat",
    "longitude": "longitude lon lng long venuelongitude venuelng poilongitude poilon",
    "point": "geometry | geom | thegeom | geog | geography | wkt | wkb",
    "category": "category venuecategory venuecategoryname poicategory categoryname poitheme | theme | categories"
    " | categorynames | categorylabels | fsqcategorylabels | venuecategories | spotcategories | spotcateg"
    " | placecategory | poicategoryname | poicatname | catname | subcategory | basiccategory | primarycategory"
    " | maincategory | topcategory | venuetype | placetype | poitype | primarytype | types | amenity | fclass",
    "name": "venuename poiname placename | name | businessname | locationname | spotname",
    "count": "count visitcount checkincount",
    "friend_id": "friendid | friend user2 userid2 target",
    "action": "event eventtype eventname",
    "closed": "isclosed permanentlyclosed",
}
OWN_HEADERS = {
    ("friends", "user_id"): "user1 userid1 source",
    **dict.fromkeys([("pois", "poi_id"), ("closed_pois", "poi_id"), ("queries", "query_id")], "id"),
    **dict.fromkeys([("users", "user_id"), ("excluded_users", "user_id")], "id"),
}
"""Names that have this meaning in only one kind of file."""
COORDINATES = ("latitude", "longitude")
NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
PAIRS = "--exclude-pois bars a POI for everyone. To bar it for one user, give --feedback with the action dismissed"
_RECBOLE_TYPE = re.compile(r":(token|float)(_seq)?$")
_LIKE_A_TIME = re.compile(r"(?i:time(?!_?zone)|[\W_](at|ts)$)|[a-z]At$")


@dataclass(frozen=True)
class Role:
    """What an input is for, and the columns that are read from it."""

    name: str
    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    may_be_empty: bool = False

    @property
    def columns(self) -> tuple[str, ...]:
        return self.required + self.optional

    @property
    def is_id_list(self) -> bool:
        return len(self.columns) == 1


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", _RECBOLE_TYPE.sub("", name).casefold())


def mapped(settings: Input) -> dict[str, str]:
    return {str(column): name for column, name in settings.columns.items()}


@dataclass(frozen=True)
class Matcher:
    """Finds the columns of a role in one file."""

    role: Role
    settings: Input
    folders: Mapping[str, str | None] = field(default_factory=dict)
    """Folders named `column=value` hold columns that their files leave out."""

    @classmethod
    def of(cls, role: Role, settings: Input, path: str) -> "Matcher":
        pairs = [folder.split("=", 1) for folder in path.split("/")[:-1] if "=" in folder and not role.is_id_list]
        return cls(role, settings, {name: None if value == NULL_PARTITION else unquote(value) for name, value in pairs})

    def _tiers(self, column: str) -> list[list[str]]:
        usual = [column.replace("_", ""), *HEADERS.get(column, "").split("|")]
        tiers = [tier.split() for tier in (*usual, OWN_HEADERS.get((self.role.name, column), ""))]
        chosen = mapped(self.settings).get(column)
        if chosen is None:
            return tiers
        # The setting describes the check-ins; a side file may still use the usual names.
        own_names = self.role.name != "checkins" and (chosen or column == "name")
        return [[_plain(chosen)] if chosen else [], *(tiers if own_names else [])]

    def candidates(self, column: str, names: Sequence[str]) -> list[int]:
        chosen = mapped(self.settings)
        if chosen.get(column) and chosen[column] in names:
            return [index for index, name in enumerate(names) if name == chosen[column]]
        taken = {_plain(name) for key, name in chosen.items() if key != column}
        plain = list(map(_plain, names))
        found = ([i for i, name in enumerate(plain) if name in t and name not in taken] for t in self._tiers(column))
        # A lone date says less than any other name for the time.
        return min(filter(None, found), key=lambda places: [plain[i] for i in places] == ["date"], default=[])

    def from_folders(self, names: Sequence[str]) -> list[str]:
        """The folders that give what the file itself lacks."""
        folders, used = [name for name in self.folders if name not in names], []
        for column in self.role.columns if folders else ():
            own = [_plain(names[place]) for place in self.candidates(column, names)]
            found = [folders[place] for place in self.candidates(column, folders)]
            if not own or [*map(_plain, found), *own] == ["date", "time"]:
                used += found
        return used

    def _found(self, names: Sequence[str]) -> dict[str, list[int]]:
        found = {column: self.candidates(column, names) for column in self.role.columns}
        if "latitude" in found and not (found["latitude"] or found["longitude"]):
            found["point"] = self.candidates("point", names)
        return {column: sorted(places, key=lambda i: _plain(names[i])) for column, places in found.items() if places}

    def missing(self, names: Sequence[str]) -> list[str]:
        found = set(self._found([*names, *self.from_folders(names)]))
        if "point" in found:
            found.update(COORDINATES)
        if "count" in found and not self.settings.columns.get("timestamp"):
            found.add("timestamp")
        return [column for column in self.role.required if column not in found]

    def lacking(self, names: Sequence[str], missing: Sequence[str]) -> InputError:
        found = ", ".join(repr(name[:40]) for name in names[:30])
        advice = f'Name yours with input.columns.{missing[0]} = "...", or give --format for a file without a header'
        if self.role.name == "checkins" and missing[0] in COORDINATES:
            advice = f"Give the coordinates with --pois, or name your column with input.columns.{missing[0]}"
        if self.role.name == "closed_pois":
            advice += f". {PAIRS}"
        return InputError(f"no column for {', '.join(missing)}; found {found}. {advice}")

    def match(self, own: Sequence[str]) -> dict[str, list[int]]:
        """The place of each column among these names and `from_folders`. Date and time apart make two."""
        if missing := self.missing(own):
            raise self.lacking(own, missing)
        if self.role.name == "closed_pois" and (users := self.candidates("user_id", own)):
            raise InputError(f"has a user column, {own[users[0]]!r}, but {PAIRS}")
        names = [*own, *self.from_folders(own)]
        columns = self._found(names)
        for column, places in columns.items():
            rivals = [names[place] for place in places]
            if column == "timestamp" and min(places) >= len(own) and column not in self.settings.columns:
                rivals += filter(_LIKE_A_TIME.search, own)
            if len(rivals) > 1 and list(map(_plain, rivals)) != ["date", "time"]:
                named = " and ".join(map(repr, rivals))
                raise InputError(f"{named} could each be {column}: choose one with input.columns.{column}")
        if self.role.name == "checkins" and "latitude" in self.role.required:  # no POI file can supply them
            for column in ("category", "name", "count"):
                if mapped(self.settings).get(column) and column not in columns:
                    raise self.lacking(own, [column])
        return columns

    def mapped_among(self, names: Sequence[str]) -> Iterator[tuple[str, str]]:
        """Each entry of `input.columns` whose header is here, read or not, with that header."""
        for column, chosen in mapped(self.settings).items():
            yield from ((column, name) for name in names if chosen and _plain(name) == _plain(chosen))

    def needed(self, names: Sequence[str]) -> list[str]:
        """Those of a file's own columns that must be loaded."""
        places = {place for found in self.match(names).values() for place in found}
        stated = {name for _, name in self.mapped_among(names)}
        return [name for place, name in enumerate(names) if place in places or name in stated]
