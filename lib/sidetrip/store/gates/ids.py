"""Gates on ids that are no longer those which the app knows."""

import numpy as np

from sidetrip.store.gates.nights import Published, Tonight, fall
from sidetrip.tables.profile import Profile, forms_of, sums_of

FORM_FALL = 0.8
LEAST_EXPECTED, SHORTFALL = 0.75, 0.35
NOISE = 7.5
"""Six standard errors of `match`, which has one of about 1.25 sqrt((1 - cosine^2) / buckets)."""


def new_ids(tonight: Tonight, run: Published) -> str | None:
    if not (before := run.profile):
        return None
    forms = [_new_form(tonight, before, entity) for entity in before.ids]
    return "; ".join(filter(None, forms)) or _new_values(tonight, before)


def _new_form(tonight: Tonight, before: Profile, entity: str) -> str | None:
    """Growth lowers only the share of the old form, and a narrower window only its count."""
    old, new = before.ids[entity], tonight.profile.ids[entity]
    forms = forms_of(tonight.counts, entity)
    left, all_before = forms.get(old.form, 0), before.visits if entity == "user" else old.count
    if min(fall(left, old.of_form), fall(left / sum(forms.values()), old.of_form / all_before)) < FORM_FALL:
        return None
    return f"the {entity} ids are in a new form: typically {new.form}, and in the published run {old.form}"


def _new_values(tonight: Tonight, before: Profile) -> str | None:
    """The POIs come first, since the users' sums are over their POIs and change with those too."""
    causes = {
        "POI": ("the POI ids", "POIs by id and position"),
        "user": (
            "the user ids" if before.ids["POI"].signs else "the user ids or the POI ids",
            "visits by user and POI",
        ),
    }
    for entity, (ids, matched) in causes.items():
        expected = expected_match(tonight, before, entity)
        if before.ids[entity].signs and expected >= LEAST_EXPECTED:
            found = match(tonight, before, entity)
            noise = NOISE * np.sqrt((1 - expected**2) / len(before.ids[entity].signs))
            if found < expected - max(SHORTFALL, noise):
                return (
                    f"{ids} look renumbered or hashed anew: the match with the published run's {matched} is about "
                    f"{max(found, 0):.0%}, and should be about {expected:.0%}"
                )
    return None


def match(tonight: Tonight, before: Profile, entity: str) -> float:
    """An estimate of the cosine between two sets of pairs, from one's sums and the signs of the other's."""
    signs = np.where(np.array(list(before.ids[entity].signs)) == "1", 1, -1)
    sums = sums_of(tonight.counts, entity, len(signs))
    return float(signs @ sums / max(np.abs(sums).sum(), 1))


def expected_match(tonight: Tonight, before: Profile, entity: str) -> float:
    """The cosine that growth, opt-outs and a moving window leave, if every id stays."""
    now = tonight.profile
    common = min(before.checkins, tonight.hours.total(high=before.last_hour + 1))
    sizes = ((now.visits, before.visits), (now.ids[entity].count, before.ids[entity].count))
    return float(min(common / np.sqrt(now.checkins * before.checkins), *(np.sqrt(min(s) / max(s)) for s in sizes)))
