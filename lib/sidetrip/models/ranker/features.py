"""Signals in the forms that the two learners take."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sidetrip.arrays import Array, share_of_highest
from sidetrip.models.ranker.signals import Evidence, Group, Signals

SIGNALS: dict[Group, tuple[str, ...]] = {
    "people": ("walk", "recent", "together"),
    "friends": ("friends",),
    "place": ("km_nearest", "next_door", "pull_1km", "pull_5km", "rivals", "km_last", "km_area"),
    "trend": ("new_season", "new_days", "steadiness"),
    "standing": ("visitors", "visits_each", "user_size"),
    "category": ("category_share",),
    "hours": ("hour_overlap",),
    "alpha": ("alpha_neighbours",),
    "npmi": ("npmi",),
}
ONLY_RELATIVE = {*SIGNALS["people"], "friends", "alpha_neighbours", "npmi", "next_door", "pull_1km", "pull_5km"}
"""Their scale differs from user to user, so the linear part sees them only as a share of the user's highest."""
ALSO_RELATIVE = {"visitors", "new_season", "new_days"}
FLOORS = {"category_share": 0.01, "hour_overlap": 0.01, "km_nearest": 0.05, "km_last": 0.5, "km_area": 0.5}
SHARE_FLOOR, USUAL_FLOOR = 0.02, 0.3


@dataclass(frozen=True)
class Feature:
    group: Group
    signal: str
    relative: bool
    """Whether it is a share of the user's highest."""

    @property
    def name(self) -> str:
        return f"{self.signal} share" if self.relative else self.signal

    @property
    def is_linear(self) -> bool:
        """Whether the linear part takes its log. The trees see every feature."""
        return self.relative or self.signal not in ONLY_RELATIVE

    @property
    def floor(self) -> float:
        return SHARE_FLOOR if self.relative else FLOORS.get(self.signal, USUAL_FLOOR)


def features_of(groups: Sequence[Group]) -> list[Feature]:
    return [
        Feature(group, signal, relative)
        for group in groups
        for signal in SIGNALS[group]
        for relative in (False, True)
        if not relative or signal in ONLY_RELATIVE | ALSO_RELATIVE
    ]


def values_of(features: Sequence[Feature], evidence: Evidence) -> Array:
    """Features by candidates."""
    signals: Signals = {}
    for group in dict.fromkeys(feature.group for feature in features):
        signals |= evidence.of(group)
    values = np.empty((len(features), len(evidence.row)), np.float32)
    for number, feature in enumerate(features):  # a share follows its signal
        values[number] = (
            share_of_highest(evidence.row, values[number - 1]) if feature.relative else signals[feature.signal]
        )
    return values


def logs_of(features: Sequence[Feature], values: Array) -> Array:
    """The linear features by candidates."""
    logs = values[[feature.is_linear for feature in features]]
    logs += np.array([feature.floor for feature in features if feature.is_linear], np.float32)[:, None]
    return np.log(logs, out=logs)
