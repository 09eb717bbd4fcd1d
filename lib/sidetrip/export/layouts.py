"""The tables that can be exported, and how their rows form lists."""

from typing import NamedTuple


class Layout(NamedTuple):
    owner: tuple[str, ...]
    """The columns that say whose list a row is in."""
    position: str | None = None
    """The column that orders a list. None where each owner has one row."""
    shared: tuple[str, ...] = ()
    """Other columns that are the same throughout a list."""

    @property
    def key(self) -> tuple[str, ...]:
        """The columns that identify a row."""
        return (*self.owner, self.position) if self.position else self.owner


LAYOUTS = {
    "recommendations": Layout(("user_id",), "rank", ("variant",)),
    "shelves": Layout(("user_id", "shelf"), "rank", ("variant",)),
    "answers": Layout(("query_id",), "rank", ("user_id", "variant")),
    "similar": Layout(("poi_id",), "rank"),
    "pois": Layout(("poi_id",)),
    "affinity": Layout(("poi_id",), "other_id"),
    "neighbours": Layout(("user_id",), "neighbour_id"),
    "user_hours": Layout(("user_id",)),
}
