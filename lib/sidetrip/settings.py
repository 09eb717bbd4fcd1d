"""Settings of the job as a whole. Those of a model, filter or reranker stand beside its code."""

import codecs
import re
from datetime import date
from typing import Annotated, Any, Literal
from zoneinfo import available_timezones

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo, field_validator

from sidetrip.engine.files import located

Format = Literal["foursquare", "snap", "liu", "flickr"]
Location = Annotated[str, AfterValidator(located)]
MAX_K = 200
InputColumn = Literal[
    "user_id", "poi_id", "timestamp", "latitude", "longitude", "category", "name", "count", "friend_id", "max_km"
]


class Settings(BaseModel):
    """A group of settings: immutable, and an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)

    @field_validator("*", mode="before")
    @classmethod
    def _no_flag_for_a_number(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, bool) and cls.model_fields[info.field_name or ""].annotation is not bool:
            raise ValueError("true or false does not fit here")
        return value


class Input(Settings):
    format: Format | None = None
    """Layout of files without a header: `foursquare`, `snap`, `liu` or `flickr`."""
    catalog: bool = False
    """CHECKINS names a catalog table, not a path. Any input may also be written `table:NAME`."""
    pois: Location | None = None
    """POI file: coordinates, and optionally category and name."""
    friends: Location | None = None
    """Friendship file."""
    users: Location | None = None
    """Users with a known location, with or without check-ins."""
    columns: dict[InputColumn, str] = {}
    """Your header for a column, as in `input.columns.user_id = "member"`."""
    encoding: str | None = None
    """Text encoding. Unset: UTF-8, or ISO-8859-1 for the `foursquare` layout."""
    timezone: str = "UTC"
    """Zone of times that state none: `UTC`, `local` (at the POI) or a name such as `Europe/Tallinn`."""
    date_order: Literal["day-first", "month-first"] | None = None
    """`day-first` or `month-first`, for dates such as 03/04/2012. Unset: the column must prove which."""
    max_rejected: float = Field(0.05, ge=0, le=1)
    """Share of an input's rows that may be rejected before the run fails."""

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
    def _known_zone(cls, name: str) -> str:
        if name not in ("UTC", "local") and name not in available_timezones():
            raise ValueError("expected UTC, local or a zone name such as Europe/Tallinn")
        return name


class Window(Settings):
    as_of: date | None = None
    """Last day (UTC) whose check-ins are used."""
    days: int | None = Field(None, ge=1, le=36_500)
    """Days of history to learn from. Older visits only keep their POIs out of the lists."""


class Exclude(Settings):
    users: Location | None = None
    """File of `user_id`s whose check-ins are dropped and who get no list."""
    pois: Location | None = None
    """File of `poi_id`s that are closed and never recommended."""


RESIDENCES = (
    *("home", "homes", "house", "private home", "private house", "*(private)*", "*home private*", "*/ home", "*> home"),
    *("residen*", "* residen*", "*apartment*", "condo*", "* condo*", "housing*", "* housing*", "flat", "townhouse"),
    *("dorm", "dorm *", "* dorm", "*dormitor*", "fraternity house", "sorority house", "trailer park", "mobile home*"),
    *("assisted living*", "nursing home", "retirement home", "care home"),
)


class Safety(Settings):
    min_visitors: int = Field(3, ge=1)
    """A POI with fewer distinct visitors is never recommended: it would reveal where one person goes."""
    private_categories: tuple[str, ...] = RESIDENCES
    """Categories that are never recommended, in any letter case; `*` stands for any text."""

    def is_private(self, category: str) -> bool:
        plain = " ".join(category.casefold().replace("_", " ").split())
        patterns = (" ".join(name.casefold().replace("_", " ").split()) for name in self.private_categories)
        return any(re.fullmatch(re.escape(pattern).replace(r"\*", ".*"), plain) for pattern in patterns)


class TopUp(Settings):
    enabled: bool = True
    """Fill short lists from `nearby`, then `popularity`."""


class Limits(Settings):
    user_checkins: int = Field(10_000, ge=1, le=30_000)
    """Past this many check-ins, only a user's latest count as signals, and the user is nobody's neighbour."""
    poi_visitors: int = Field(5_000, ge=1)
    """Past this many visitors, a POI links only a fixed sample of them as neighbours."""
    fit_checkins: int = Field(5_000_000, ge=1)
    """Most check-ins for a model that is fitted in one task."""
    fit_pairs: int = Field(5_000_000_000, ge=1)
    """Most users times POIs for a model that scores every POI for every user."""
    block_work: int = Field(40_000_000, ge=1)
    """Estimated work in one block; a typical user is 5,000. Changes speed and memory, never the lists."""
    shard_bytes: int = Field(24_000_000, ge=1)
    """Input bytes for each shard of the history. Changes speed and memory, never the lists."""
    small_checkins: int = Field(300_000, ge=0)
    """Up to this many check-ins, each block gets the whole history. Changes speed, never the lists."""


class Gates(Settings):
    max_fall: float = Field(0.3, gt=0, le=1)
    """A fall of this share in input rows, users served or coverage holds the run back."""
    min_last_day: float = Field(0.3, ge=0, le=1)
    """With `--as-of`, the share of a usual day's check-ins that the last day must reach."""


class Store(Settings):
    retention_days: float = Field(7, ge=0, le=30)
    """Days for which replaced table versions are kept, and so how far back a rollback reaches."""
    wait_minutes: float = Field(30, ge=0)
    """How long to wait for another run that is writing to the same folder."""
