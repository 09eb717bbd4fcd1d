"""Settings of the lists beside each user's main one: shelves, and each POI's similar places."""

import re
from typing import Literal

from pydantic import Field, field_validator

from sidetrip.config.settings import MAX_K, Settings
from sidetrip.kinds import Kind

Days = Literal["weekday", "weekend", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
DAY_MINUTES = 24 * 60
HOURS = re.compile(r"\s*([01]?\d|2[0-3]):([0-5]\d)\s*[-\N{EN DASH}]\s*([01]?\d|2[0-3]|24(?=:00)):([0-5]\d)\s*")


class Shelf(Settings):
    hours: str | None = None
    """Local times, as in `17:00-22:00`. They may pass midnight."""
    days: Days | None = None
    """`weekday`, `weekend`, or the name of a day."""
    kinds: tuple[Kind, ...] = ()
    """Only these kinds."""
    categories: tuple[str, ...] = ()
    """Only these categories, in any letter case; `*` stands for any text."""
    max_km: float | None = Field(None, gt=0)
    """Only this near to the user's area."""
    k: int | None = Field(None, ge=1, le=MAX_K)
    """POIs on the shelf. Unset: the main `k`."""

    @field_validator("hours")
    @classmethod
    def _readable(cls, hours: str | None) -> str | None:
        if hours is not None and not HOURS.fullmatch(hours):
            raise ValueError("expected two local times, as in 17:00-22:00")
        return hours

    @field_validator("days", mode="before")
    @classmethod
    def _any_case(cls, days: object) -> object:
        return days.strip().lower().removesuffix("s") if isinstance(days, str) else days

    @field_validator("kinds", "categories", mode="before")
    @classmethod
    def _one_is_a_list(cls, names: object) -> object:
        return [names] if isinstance(names, str) else names

    @property
    def is_timed(self) -> bool:
        return bool(self.hours or self.days)

    @property
    def minutes(self) -> tuple[int, int]:
        """Start and end, counted from the midnight before the start."""
        if not (match := HOURS.fullmatch(self.hours or "")):
            return 0, DAY_MINUTES
        start, end = (60 * int(match[part]) + int(match[part + 1]) for part in (1, 3))
        return start, end if end > start else end + DAY_MINUTES


class Similar(Settings):
    enabled: bool = True
    """Publish the `similar` table."""
    k: int = Field(10, ge=1, le=50)
    """Similar places for each POI."""
