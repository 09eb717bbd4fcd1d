"""Settings of the output folder: whom it leaves out, what holds a run back, and how long it keeps things."""

from typing import Literal

from pydantic import Field

from sidetrip.config.settings import Location, Settings

GateName = Literal["as_of", "last_day", "age", "times", "ids", "rows", "doubles", "categories", "positions", "lists"]


class Exclude(Settings):
    users: Location | None = None
    """File of `user_id`s whose check-ins are dropped and who get no list, in later runs too."""
    pois: Location | None = None
    """File of `poi_id`s that are closed and never recommended."""


class Gates(Settings):
    max_fall: float = Field(0.3, gt=0, le=1)
    """A fall of this share holds the run back: in input rows, rows that are not doubles, POIs with a category, POIs
    that have not moved, users served or coverage."""
    min_last_day: float = Field(0.3, ge=0, le=1)
    """With `--as-of`, the share of a usual day's check-ins that the last day must reach."""
    off: tuple[GateName, ...] = ()
    """Gates that never hold a run back, such as `["ids"]` if every export has new pseudonyms."""


class Store(Settings):
    retention_days: float = Field(7, ge=0, le=30)
    """Days for which replaced table versions are kept, and so how far back a rollback reaches. Once stated, it
    holds for the folder until it is stated again."""
    wait_minutes: float = Field(30, ge=0)
    """How long to wait for another run that is writing to the same folder."""
