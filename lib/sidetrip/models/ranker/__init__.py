"""The default model: a ranker that trains itself on each run's own history."""

from sidetrip.models.ranker.model import Ranker

__all__ = ["Ranker"]
