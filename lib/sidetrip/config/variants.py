"""Settings of an experiment: shares of the users, each with settings of its own."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import Field

from sidetrip.arrays import Array
from sidetrip.config.settings import Settings
from sidetrip.keys import fraction, scrambled

REST = "default"
"""The variant of the users whom no share takes."""
ROUNDING = 1e-6
SALT = 0x5EED << 32


class Variant(Settings):
    share: float = Field(gt=0, le=1)
    """Share of the users. Those whom no share takes are the variant `default`."""
    hidden: bool = False
    """A control group: its lists are made and scored, but never published."""
    set: dict[str, Any] = {}
    """Its own settings, as in `set = { reranker = "none", "ranker.discovery" = 0 }`."""


class Experiment(Settings):
    seed: int = Field(0, ge=0, lt=2**31)
    """Another seed splits the users afresh, so that a new experiment does not inherit the last one's groups."""
    pooled_nights: int = Field(28, ge=1, le=1000)
    """The most nights that the pooled metrics cover."""


def with_the_rest(variants: Mapping[str, Variant]) -> dict[str, Variant]:
    """In the order of their shares. Hidden ones come first, so that a control group outlasts changes to the others."""
    ordered = {name: variants[name] for name in sorted(variants, key=lambda name: (not variants[name].hidden, name))}
    left = 1 - sum(variant.share for variant in variants.values())
    if left < -ROUNDING:
        raise ValueError(f"the shares of the variants add up to {1 - left:g}, and 1 is all users")
    if variants and left > ROUNDING:
        if REST in variants:
            raise ValueError(f"{REST} names the users whom no share takes: rename it, or make the shares add up to 1")
        ordered[REST] = Variant(share=left)
    if variants and all(variant.hidden for variant in ordered.values()):
        raise ValueError("every user is in a hidden variant, so nothing would be published")
    return ordered


def plainest_first(variants: Mapping[str, Variant]) -> dict[str, Variant]:
    """The first is what the others are measured against: a control group, or else the run's own settings."""
    return dict(sorted(variants.items(), key=lambda named: (not named[1].hidden, bool(named[1].set))))


def variants_in(config: Mapping[str, Any]) -> dict[str, Variant]:
    """Of a run's stored settings, with the rest. Those of format 1 have none."""
    return with_the_rest({name: Variant(**stored) for name, stored in config.get("variants", {}).items()})


def experiment_in(config: Mapping[str, Any]) -> Experiment:
    """Of a run's stored settings."""
    return Experiment(**config.get("experiment", {}))


def variant_of(users: Array, variants: Mapping[str, Variant], seed: int) -> Array:
    """The name for each user's key; None if there are no variants."""
    ordered = with_the_rest(variants)
    ends = np.cumsum([variant.share for variant in ordered.values()])[:-1]
    draws = fraction(scrambled(users, SALT + seed))
    return np.array([*ordered, None], object)[np.searchsorted(ends, draws, "right")]
