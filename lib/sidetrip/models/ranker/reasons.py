"""The one or two things that lifted a score most, in words for the user. Each is said only where it is true."""

from collections.abc import Callable

import numpy as np

from sidetrip.arrays import Array
from sidetrip.models.ranker.signals import Pairs, Signals

PEOPLE = "visited by people who go where you go"
LEAST_FRIENDS = 3  # fewer would tell the user where one person goes
SECOND_REASON = 0.4
"""The share of the first reason's push that a second one needs."""
NEAR_KM = 5


def _distance(km: float) -> str:
    return f"{int(km * 10) + 1}00 m" if km < 0.9 else f"{int(km) + 1} km"


def reasons(candidates: Pairs, signals: Signals, pushes: dict[str, Array], pairs: Array) -> list[str]:
    block, poi = candidates.block, candidates.poi[pairs]
    at = {name: values[pairs] for name, values in signals.items()}
    visitors, always = block.pois.visitors[poi], np.ones(len(pairs), bool)
    # By group: where the words are true, and the words.
    claims: dict[str, tuple[Array, Callable[[int], str]]] = {"people": (always, lambda _: PEOPLE)}
    if "place" in pushes:
        claims["place"] = (
            at["km_nearest"] < NEAR_KM,
            lambda i: f"within {_distance(at['km_nearest'][i])} of a place you visit",
        )
    if "friends" in pushes:
        went = candidates.friends_who_went[0][pairs]
        claims["friends"] = went >= LEAST_FRIENDS, lambda _: "visited by several of your friends"
    if "trend" in pushes:
        claims["trend"] = block.pois["new_month"][poi] >= 2, lambda _: "drawing new visitors lately"
    if "standing" in pushes:
        claims["standing"] = visitors >= 10, lambda i: f"well known, with {visitors[i]:,} visitors"
    if "category" in pushes:
        claims["category"] = at["category_share"] > 0, lambda _: "a kind of place that you visit"
    if "hours" in pushes:
        claims["hours"] = at["hour_overlap"] >= 0.5, lambda _: "busy at the hours when you are out"
    if "npmi" in pushes:
        claims["npmi"] = at["npmi"] > 0, lambda _: "often paired with places you visit"

    lifts = np.array([np.where(true, pushes.get(group, 0), 0) for group, (true, _) in claims.items()] + [0 * always])
    first, second = np.argsort(-lifts, axis=0, kind="stable")[:2]  # where nothing lifts, `people` comes first
    each = np.arange(len(pairs))
    second = np.where(lifts[second, each] > SECOND_REASON * np.maximum(lifts[first, each], 0), second, -1)
    first = np.where(lifts[first, each] > 0, first, 0)
    words = [say for _, say in claims.values()]
    texts = (
        words[a](i) + (f"; {words[b](i)}" if b >= 0 else "") for i, (a, b) in enumerate(zip(first, second, strict=True))
    )
    return [text[0].upper() + text[1:] for text in texts]
