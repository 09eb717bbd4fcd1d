"""The two theses in plain Python, read straight from their formulas."""

import math
from collections import Counter, defaultdict
from fractions import Fraction


def visited(rows):
    found = defaultdict(set)
    for row in rows.itertuples():
        found[row.user_id].add(row.poi_id)
    return found


def npmi(one, other, pois_of):
    users = len(pois_of)
    p, q, both = (Fraction(sum(w <= pois for pois in pois_of.values()), users) for w in ({one}, {other}, {one, other}))
    if not both:
        return None
    return 1 if both == 1 else math.log2(both / (p * q)) / -math.log2(both)


def masud(rows, alpha, k, unexpected=False, distance=None, min_visitors=3):
    pois_of, category = visited(rows), dict(zip(rows.poi_id, rows.category, strict=True))
    visitors = Counter(poi for pois in pois_of.values() for poi in pois)
    lists = {}
    for user, own in pois_of.items():
        neighbours = [pois for other, pois in pois_of.items() if other != user and len(own & pois) >= alpha]
        found = {poi for poi in set().union(*neighbours) - own if visitors[poi] >= min_visitors}
        if unexpected:
            found = {i for i in found if any(-1 <= (npmi(i, j, pois_of) or 0) < 0 for j in own)}
        if distance:
            found = {i for i in found if min(distance(category[i], category[j]) for j in own) >= 0.5}
        if found:
            lists[user] = sorted(found, key=lambda poi: (-visitors[poi], poi))[:k]
    return lists


def histograms(rows, key, slots=24):
    counts = defaultdict(lambda: [0] * slots)
    for name, time in zip(rows[key], rows.timestamp.dt.tz_convert("America/New_York"), strict=True):
        counts[name][time.hour + 24 * (slots == 48 and time.weekday() >= 5)] += 1
    return {name: [Fraction(count, sum(row)) for count in row] for name, row in counts.items()}


def overlap_score(poi, user, covered, weights=("0.82", "0.57", "0.34", "0.08")):
    a3 = sum(map(min, poi, user, covered))
    a1, a4 = sum(map(min, poi, user)) - a3, sum(map(min, poi, covered)) - a3
    return sum(Fraction(weight) * area for weight, area in zip(weights, (a1, 1 - a1 - a3 - a4, a3, a4), strict=True))


def mo(rows, candidates, k, keep_top, window, slots):
    users, pois = histograms(rows, "user_id", slots), histograms(rows, "poi_id", slots)
    lists = {}
    for user, offered in candidates.items():
        chosen, left = offered[:keep_top], offered[keep_top:]
        while left and len(chosen) < k:
            recent = chosen[-window:] if window else chosen
            covered = [max((pois[poi][slot] for poi in recent), default=0) for slot in range(slots)]
            scores = [overlap_score(pois[poi], users[user], covered) for poi in left]
            chosen.append(left.pop(scores.index(max(scores))))
        lists[user] = chosen
    return lists


def km(one, other):
    (north1, east1), (north2, east2) = (map(math.radians, point) for point in (one, other))
    half = (
        math.sin((north2 - north1) / 2) ** 2 + math.cos(north1) * math.cos(north2) * math.sin((east2 - east1) / 2) ** 2
    )
    return 2 * 6371 * math.asin(math.sqrt(half))
