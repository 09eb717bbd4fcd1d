"""Normalised pointwise mutual information between POIs (Masud 2021, equation 4.1)."""

from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array, vstack

from sidetrip.arrays import Array, entries_where, ratio, refilled, row_of
from sidetrip.signals.neighbours import Links

POIS_AT_ONCE = 512


def npmi(both: Array, one: Array, other: Array, users: int) -> Array:
    """`log2(p(i,j) / (p(i) p(j))) / -log2 p(i,j)`, from counts of visitors; `both` is at least 1.

    It is 1 where everyone has visited both. The quotient is taken of whole numbers, so that its sign is exact.
    """
    lift = (both.astype(np.int64) * users) / (one.astype(np.int64) * other)
    return np.where(both == users, 1, ratio(np.log2(lift), -np.log2(both / users)))


def npmi_table(links: Links, own_users: Array, targets: Array, users: int, negative: bool) -> csr_array:
    """POIs by POIs: the negative, or the positive, NPMI of co-visited pairs, from the own users' POIs to the targets.

    This is the self-join of POIs on their visitors. It leaves out POIs whose visitors are only sampled.
    """
    visitors, sources = links.visitors.astype(np.int64), np.zeros(len(targets), bool)
    sources[links.visited[own_users].indices] = True
    sources &= visitors <= links.most_visitors
    if negative:  # with at least one shared visitor, that takes visitors(i) * visitors(j) > users
        sources &= visitors * visitors[targets].max(initial=0) > users
        targets = targets & (visitors * visitors[sources].max(initial=0) > users)
    visits = entries_where(links.visited, targets[links.visited.indices])
    visitors_of = links.visitors_of(links.most_visitors)
    visitors_of = entries_where(visitors_of, sources[row_of(visitors_of)])
    parts = []
    for start, end in pairwise([0, *np.flatnonzero(sources)[POIS_AT_ONCE::POIS_AT_ONCE], len(sources)]):
        both = visitors_of[start:end] @ visits
        excess = both.data.astype(np.int64) * users - visitors[start + row_of(both)] * visitors[both.indices]
        both = entries_where(both, excess < 0 if negative else excess > 0)
        parts.append(refilled(both, npmi(both.data, visitors[start + row_of(both)], visitors[both.indices], users)))
    return vstack(parts, format="csr")
