"""Settings of the job as a whole. Those of a model, filter or reranker stand beside its code."""

from datetime import date
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo, field_validator

from sidetrip.engine.files import located

Location = Annotated[str, AfterValidator(located)]
MAX_K = 200


class Settings(BaseModel):
    """A group of settings: immutable, and an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)

    @field_validator("*", mode="before")
    @classmethod
    def _no_flag_for_a_number(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, bool) and cls.model_fields[info.field_name or ""].annotation is not bool:
            raise ValueError("true or false does not fit here")
        return value


class Window(Settings):
    as_of: date | None = None
    """Last day (UTC) whose check-ins are used."""
    days: int | None = Field(None, ge=1, le=36_500)
    """Days of history to learn from. Older visits only keep their POIs out of the lists."""


class TopUp(Settings):
    enabled: bool = True
    """Fill short lists with the most visited POIs near the user, then with the most visited of all."""


class Feedback(Settings):
    sink: float = Field(0.2, ge=0, lt=1)
    """The share of its chance that a POI loses for a user each time it is shown and not visited."""
    recovery_days: float = Field(14, gt=0, le=3650)
    """After this many days, a showing counts half."""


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
    """Estimated work in one block; a typical user is 3,000. Changes speed and memory, never the lists."""
    shard_bytes: int = Field(40_000_000, ge=1)
    """Input bytes for each partition of the check-ins. Changes speed and memory, never the lists."""
    favourites: int = Field(30, ge=1, le=1000)
    """POIs of one category that each patch of the map offers to users who have no link to them."""
    small_checkins: int = Field(300_000, ge=0)
    """Up to this many check-ins, each block gets every POI. Changes speed, never the lists."""
