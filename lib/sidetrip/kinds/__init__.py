"""The kind of place that a category names. `docs/kinds.md` gives the rules, and `words.toml` the words."""

from sidetrip.kinds.names import DESTINATIONS, ERRANDS, KINDS, SENSITIVE, Kind
from sidetrip.kinds.reading import kind_of

__all__ = ["DESTINATIONS", "ERRANDS", "KINDS", "SENSITIVE", "Kind", "kind_of"]
