"""Why a POI is in a list, in words for the user. Each reason is given only where it is true, and a list mixes them."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from sidetrip.arrays import Array, lookup, place_in_run, row_of, sparse
from sidetrip.blocks.pois import Pois
from sidetrip.kinds import DESTINATIONS
from sidetrip.models.base import Reasons, worded
from sidetrip.models.ranker.links import closest_tie
from sidetrip.models.ranker.signals import Evidence, Group
from sidetrip.signals.hours import DAY
from sidetrip.signals.ranking import pointers

LATELY_DAYS, REGULAR_DAYS, REGULAR_VISITS = 90, 365, 3
ABOVE_CHANCE = 1.5
"""A link backs a reason if it has this many times the shared visitors that chance would give."""
LEAST_FRIENDS = 3  # fewer would tell the user where one person goes
NEAR_KM = 3
REPEAT_COST = 0.3
"""What a reason loses of its strength for each time that the list has given it."""
CATCH_ALL = re.compile(r"(other|misc|general (?!store))\b", re.IGNORECASE)
"""Nobody goes to "an Other Great Outdoors"."""


@dataclass(frozen=True)
class Claim:
    code: str
    strength: Array
    """By pair; 0 where it is not true."""
    values: Array
    say: Callable[..., str]
    """The words for one of the `values`."""


def _plain_name(category: str) -> str:
    """The last step of a path or a tag, or the first member of a list."""
    last = re.split(r"\s*[>:=]\s*", category.strip("[]'\" "))[-1]
    return re.split(r"['\"]?\s*[,;]", last)[0].replace("_", " ")


def _because(pois: Pois, poi: int) -> str:
    name, category = pois.rows["name"][poi].as_py(), pois.category[poi]
    if name:
        return f"Because you went to {name}"
    words = _plain_name(pois.categories[category]) if category >= 0 else ""
    if not words or CATCH_ALL.match(words):
        return "Because you went to a place with many of the same visitors"
    return f"Because you went to {'an' if words[:1].lower() in 'aeio' else 'a'} {words}"


def _near(km: int) -> str:
    return f"Within {km} km of your usual area"


def _tellable(evidence: Evidence) -> Array:
    """For each of the users' own POIs: whether it is a destination where they were lately, or are a regular."""
    profiles, block = evidence.profiles, evidence.block
    own, checkins = profiles.recent, profiles.checkins
    age = (block.now - checkins.time) / DAY
    points = np.where(age <= LATELY_DAYS, REGULAR_VISITS, checkins.count * (age <= REGULAR_DAYS))
    familiar = profiles.summed(points).data >= REGULAR_VISITS
    destination = block.cached("destinations", lambda: block.pois.allowed & np.isin(block.pois["kind"], DESTINATIONS))
    return familiar & destination[own.indices]


def _claims(evidence: Evidence, groups: set[Group], picks: Array) -> tuple[list[Claim], Array]:
    request, profiles, pois = evidence.request, evidence.profiles, evidence.block.pois
    row, poi, has = evidence.row[picks], evidence.poi[picks], evidence.block.facts.has
    own, tellable, visitors = profiles.recent, _tellable(evidence), pois.visitors[poi]
    popular = Claim("popular", np.minimum(0.1 + visitors / 400, 0.45), visitors, "Popular, with {:,} visitors".format)
    claims, because = [popular], np.full(len(picks), -1)
    if "people" in groups:
        telling = profiles.weighted(tellable * np.minimum(own.data, 1) ** 0.25 / np.sqrt(pois.visitors[own.indices]))
        by_chance = ABOVE_CHANCE * pois.visitors / evidence.block.facts.users
        starts = pointers(row, len(request.users))
        because = closest_tie(
            telling, evidence.links, by_chance, starts, poi, pois.visitors.astype(np.int64), pois.kind
        )
        say = evidence.block.cached("because", lambda: cache(partial(_because, pois)))
        claims.append(Claim("because_you_went", 1.3 * (because >= 0), because, say))
        linked = evidence.pairs.sums[picks, 0] > 0
        claims.append(Claim("people_like_you", 0.4 * linked, linked, lambda _: "Visited by people who go where you go"))
    if "friends" in groups:
        several = evidence.of_friends[0, picks] >= LEAST_FRIENDS
        claims.append(Claim("friends", 1.2 * several, several, lambda _: "Visited by several of your friends"))
    if "place" in groups:
        km = request.km_from_home(row, poi).round(1)  # as it is published
        words = _near if request.is_at_home else "Within {} km".format
        claims.append(Claim("nearby", (km < NEAR_KM) * (0.9 - km / 6), km.astype(int) + 1, words))
    if "trend" in groups and "timestamps" in has:
        new = pois["new_month"][poi].astype(int)
        strength = (new >= 3) * np.minimum(0.3 + 1.5 * new / visitors, 1.1)
        claims.append(Claim("trending", strength, new, "Drew {:,} new visitors in the last month".format))
    if "category" in groups:
        categories = np.where(tellable, pois.category[own.indices], -1)
        seen = sparse(row_of(own), categories, (own.shape[0], len(pois.categories) + 1))
        times = lookup(seen, row, pois.category[poi] % seen.shape[1])
        claims.append(
            Claim(
                "your_kind",
                (times >= 2) * np.minimum(0.5 + 0.1 * times, 0.9),
                pois.category[poi],
                lambda category: f"A kind of place that you like: {_plain_name(pois.categories[category])}",
            )
        )
    return claims, because


def reasons(evidence: Evidence, groups: set[Group], picks: Array) -> Reasons:
    """`picks` are the pairs of finished lists, by row and rank. Each takes its strongest claim, after the repeats."""
    claims, because = _claims(evidence, groups, picks)
    strengths, row = np.array([claim.strength for claim in claims]).T, evidence.row[picks]
    rank, chosen = place_in_run(row), np.zeros(len(picks), int)
    given, named = np.zeros((row.max() + 1, len(claims))), np.full((row.max() + 1, rank.max() + 1), -2)
    repeat_cost = REPEAT_COST * min(1, 10 / (rank.max() + 1))
    linked = np.array([claim.code == "because_you_went" for claim in claims])
    for place in range(rank.max() + 1):
        at = np.flatnonzero(rank == place)
        repeats = given[row[at]] + linked * 2 * (named[row[at]] == because[at, None]).sum(axis=1, keepdims=True)
        chosen[at] = np.where(strengths[at] > 0, strengths[at] - repeat_cost * repeats, -np.inf).argmax(axis=1)
        given[row[at], chosen[at]] += 1
        named[row[at], place] = np.where(linked[chosen[at]], because[at], -2)
    texts = np.empty(len(picks), object)
    for number, claim in enumerate(claims):
        texts[chosen == number] = worded(claim.values[chosen == number], claim.say)
    return Reasons(
        np.array([claim.code for claim in claims], object)[chosen], texts, np.where(linked[chosen], because, -1)
    )
