"""Signals in the forms that the two learners take. Arrays are features by candidates."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sidetrip.arrays import Array, share_of_highest
from sidetrip.models.ranker.signals import Group, Pairs, Signals

SHARE_FLOOR = 0.02
ONLY_RELATIVE = {"recent_cf", "walk", "friends", "alpha_neighbours", "npmi", "next_door", "pull_1km", "pull_5km"}
"""Their scale differs from user to user, so the linear part sees them only as a share of the user's highest."""
ALSO_RELATIVE = {"visitors", "new_season", "new_days"}
FLOORS = {"category_share": 0.01, "hour_overlap": 0.01, "km_nearest": 0.05, "km_last": 0.5, "km_home": 0.5}
USUAL_FLOOR = 0.3


@dataclass
class Features:
    signals: Signals
    raw: Array
    """For the trees: every signal, and the shares."""
    raw_groups: list[Group]
    logs: Array
    """For the linear part."""
    log_groups: list[Group]

    @classmethod
    def of(cls, pairs: Pairs, groups: Sequence[Group]) -> "Features":
        signals: Signals = {}
        raw, logs = [], []
        for group in groups:
            for name, found in pairs.of(group).items():
                signals[name] = values = found.astype(np.float32)
                raw.append((group, values))
                if name in ONLY_RELATIVE | ALSO_RELATIVE:
                    share = share_of_highest(pairs.row, values).astype(np.float32)
                    raw.append((group, share))
                    logs.append((group, np.log(share + SHARE_FLOOR)))
                if name not in ONLY_RELATIVE:
                    logs.append((group, np.log(values + FLOORS.get(name, USUAL_FLOOR))))
        (raw_groups, raw_values), (log_groups, log_values) = zip(*raw, strict=True), zip(*logs, strict=True)
        return cls(signals, np.array(raw_values), list(raw_groups), np.array(log_values), list(log_groups))
