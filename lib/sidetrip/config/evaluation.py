"""Settings of `evaluate` and `tune`."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from sidetrip.config.rules import Safety
from sidetrip.config.settings import MAX_K, Location, Settings


class Entry(Settings):
    """One row of a comparison."""

    pipeline: str
    name: str | None = None
    set: dict[str, Any] = {}
    baseline: str | None = None


class Evaluate(Settings):
    pipelines: tuple[Entry, ...] = ()
    """What to compare: names such as `"usg+time-overlap"`, or tables with `pipeline`, `name`, `set` and `baseline`."""
    baseline: str | None = None
    """The pipeline that the others are tested against. Unset: the first."""
    sweep: dict[str, Annotated[list[Any], Field(min_length=1)]] = {}
    """Values to try, as in `"relevance.alpha" = [1, 5]`, in each pipeline that uses the setting."""
    ks: tuple[Annotated[int, Field(ge=1, le=MAX_K)], ...] = Field((5, 10, 15, 20), min_length=1)
    """List lengths to measure, beside `k`."""
    split: Literal["time", "user"] = "time"
    """`time`: one cut for everyone. `user`: each user's own check-ins, in time order."""
    shares: tuple[Annotated[int, Field(ge=1)], ...] | None = Field(None, min_length=2, max_length=3)
    """Percent for history and test, or history, tuning and test. Unset: 80/20 by time, 70/30 by user."""
    test_file: Location | None = None
    """Held-back visits that are already split off; CHECKINS is then the history."""
    tune_file: Location | None = None
    """Likewise, the tuning part."""
    min_checkins: int = Field(0, ge=0)
    """Drop users and POIs with fewer check-ins, counted once over all parts."""
    safety: Safety | None = None
    """Replaces `[safety]` in `evaluate` and `tune`, which publish no lists."""
    query_km: float | None = Field(None, gt=0, le=100)
    """Score queries too: each held-back first visit is asked for at its time, from a spot within this radius."""
    save_lists: bool = False
    """Store each pipeline's lists at `k` in the `evaluated_lists` table."""

    @field_validator("pipelines", mode="before")
    @classmethod
    def _names_are_entries(cls, entries: Any) -> Any:
        if not isinstance(entries, list | tuple):
            return entries
        return [{"pipeline": entry} if isinstance(entry, str) else entry for entry in entries]

    @model_validator(mode="after")
    def _shares_add_up(self) -> Self:
        if self.shares and sum(self.shares) != 100:
            raise ValueError("shares must add up to 100")
        return self


class Range(Settings):
    low: int | float
    high: int | float

    @model_validator(mode="after")
    def _rises(self) -> Self:
        if self.low >= self.high:
            raise ValueError("low must be below high")
        return self


class Tune(Settings):
    trials: int = Field(40, ge=1)
    """Settings to try in all, counting those of an interrupted search."""
    metric: str | None = None
    """The metric to maximise. Unset: `ild`, within `max_loss`."""
    max_loss: float | None = Field(None, ge=0, lt=1)
    """Share of the unreranked precision that may be lost. Unset: 0.1 without a `metric`, no limit with one."""
    search: dict[str, Range | Annotated[list[Any], Field(min_length=1)]] = {}
    """Settings to search: `{low, high}` or a list of choices. Unset: the main ones of the pipeline's parts."""
    seed: int = Field(0, ge=0, lt=2**31)
    """Seed of the search."""
