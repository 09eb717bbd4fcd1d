"""The chance that a visit to a POI falls in each slot."""

import numpy as np

from sidetrip.arrays import Array, shares
from sidetrip.signals import hours

SLOT_PRIOR, HOUR_SPILL, DAY_SPILL, BROAD_HOURS = 8, 0.27, 0.4, 2.5
OWN_POWER, BROAD_POWER, CATEGORY_POWER = 0.4, 0.7, 0.25


def _by_day(slots: Array) -> Array:
    return slots.reshape(len(slots), 2, hours.HOURS)


def chances_by_slot(public_slots: Array, visitors: Array, of_category: Array) -> Array:
    """POIs by slots, like the two histograms that go in.

    One hour of one POI has too few visitors to go by. So three views are multiplied: its own hours, leaning on the
    category, the hours beside them and the other sort of day; the broad shape of its day; and its category's hours.
    """
    from scipy.ndimage import gaussian_filter1d  # only timed shelves and queries pay for the import

    own = hours.shrunk(public_slots * visitors[:, None].astype(np.float32), of_category, SLOT_PRIOR)
    own = hours.smoothed(_by_day(own), HOUR_SPILL)
    own = (1 - DAY_SPILL) * own + DAY_SPILL * shares(own.sum(axis=1, keepdims=True)) * own.sum(axis=2, keepdims=True)
    broad = gaussian_filter1d(hours.folded(public_slots), BROAD_HOURS, mode="wrap")[:, None]
    category = hours.smoothed(_by_day(of_category), HOUR_SPILL)
    product = own.astype(np.float32) ** OWN_POWER * broad**BROAD_POWER * category**CATEGORY_POWER
    return shares(product.reshape(len(product), hours.SLOTS))
