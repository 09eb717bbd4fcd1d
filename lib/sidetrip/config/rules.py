"""Which POIs may be recommended. `Safety` protects people, and `Rules` is editorial."""

import re
from collections.abc import Iterable

from pydantic import Field, field_validator

from sidetrip.config.settings import Settings
from sidetrip.kinds import DESTINATIONS, SENSITIVE, Kind


def _plain(category: str) -> str:
    return " ".join(category.casefold().replace("_", " ").split())


def is_among(category: str, patterns: Iterable[str]) -> bool:
    """In any letter case; `*` in a pattern stands for any text."""
    plain = _plain(category)
    return any(re.fullmatch(re.escape(_plain(pattern)).replace(r"\*", ".*"), plain) for pattern in patterns)


class Safety(Settings):
    min_visitors: int = Field(3, ge=1)
    """A POI with fewer distinct visitors is never recommended: it would reveal where one person goes."""
    private_kinds: tuple[Kind, ...] = SENSITIVE
    """Kinds that are never recommended, published, linked from or named. With `residence`, also what behaves like a
    home."""
    private_categories: tuple[str, ...] = ()
    """Categories that are private too, in any letter case; `*` stands for any text."""


class Rules(Settings):
    enabled: bool = True
    """With `false`, only the safety rules apply."""
    kinds: tuple[Kind, ...] = Field(DESTINATIONS, min_length=1)
    """The kinds that may be recommended, and that count as hits."""
    exclude_categories: tuple[str, ...] = ()
    """Categories that are left out too, in any letter case; `*` stands for any text."""
    max_per_category: int = Field(3, ge=1)
    """Most POIs of one category in a list."""
    max_idle_days: float = Field(90, gt=0)
    """A POI without a check-in for longer is left out."""

    @field_validator("kinds", "exclude_categories", mode="before")
    @classmethod
    def _one_is_a_list(cls, names: object) -> object:
        return [names] if isinstance(names, str) else names
