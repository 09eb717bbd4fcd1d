"""Settings for reading the inputs."""

import codecs
from typing import Literal
from zoneinfo import available_timezones

from pydantic import Field, field_validator

from sidetrip.config.settings import Location, Settings

Format = Literal["foursquare", "snap", "liu", "flickr"]
InputColumn = Literal[
    "user_id", "poi_id", "timestamp", "latitude", "longitude", "category", "name", "count", "friend_id", "max_km",
    "kind", "opening_hours", "closed", "query_id", "action", "point",
]  # fmt: skip


class Input(Settings):
    format: Format | None = None
    """Layout of files without a header: `foursquare`, `snap`, `liu` or `flickr`."""
    catalog: bool = False
    """CHECKINS names a catalog table, not a path. Any input may also be written `table:NAME`."""
    pois: Location | None = None
    """POI file: coordinates, and optionally category, name, kind, opening hours and whether it is closed."""
    friends: Location | None = None
    """Friendship file."""
    users: Location | None = None
    """Users with a known location, with or without check-ins."""
    queries: Location | None = None
    """Requests to answer: each has an id, and a user, a spot or both."""
    feedback: Location | None = None
    """What each user was shown, and what they dismissed."""
    columns: dict[InputColumn, str] = {}
    """Your header for a column, as in `input.columns.user_id = "member"`. `""` leaves a column unread."""
    encoding: str | None = None
    """Text encoding. Unset: UTF-8, or ISO-8859-1 for check-ins in the `foursquare` layout."""
    timezone: str | None = None
    """Zone of times that state none: `UTC`, `local` (at the POI) or as `Asia/Tokyo`. Unset: UTC, if the hours agree."""
    times_of_day: Literal["use", "ignore"] | None = None
    """`use`, or `ignore` where they only stand for dates. Unset: ignored if nearly all are the same."""
    verbatim_ids: bool = False
    """Take ids such as `7.0`, `1.2E+18` and `NULL` as they stand."""
    date_order: Literal["day-first", "month-first"] | None = None
    """`day-first` or `month-first`, for dates such as 03/04/2012. Unset: the column must prove which."""
    max_rejected: float | None = Field(None, ge=0, le=1)
    """Share of an input's rows that may be rejected before the run fails. Unset: 0.05, or 0.1 for the `snap` layout."""

    @property
    def rejected_share(self) -> float:
        usual = 0.1 if self.format == "snap" else 0.05  # as published, 5.4% of Brightkite's rows have no position
        return usual if self.max_rejected is None else self.max_rejected

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            "".encode(name or "utf-8")
        except LookupError:
            raise ValueError("unknown encoding") from None
        return name and codecs.lookup(name).name

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str | None) -> str | None:
        if name not in (None, "UTC", "local") and name not in available_timezones():
            raise ValueError("expected UTC, local or a zone name such as Europe/Tallinn")
        return name
