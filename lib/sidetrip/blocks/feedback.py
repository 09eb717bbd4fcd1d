"""A block's part of the feedback table, as matrices."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from sidetrip.arrays import Array, column, owners, positions, sparse
from sidetrip.blocks.pois import Pois


class Said:
    """Users are given by key, since one who asks a query may have no check-in, and so no number in the block."""

    def __init__(self, rows: pa.Table, pois: Pois) -> None:
        self._users, entries = column(rows, "user"), pc.list_flatten(rows["said"])
        poi, dismissed, showings = (pc.struct_field(entries, name).to_numpy() for name in entries.type.names)
        user, poi = owners(rows, "said"), pois.numbers(poi)
        shape = (len(rows) + 1, len(pois))  # the last row is for anyone who has said nothing
        self._dismissed = sparse(user, np.where(dismissed, poi, -1), shape)
        self._showings = sparse(user, np.where(dismissed, -1, poi), shape, showings)

    def dismissed(self, keys: Array) -> csr_array:
        """These users by POIs: 1 where dismissed."""
        return self._dismissed[positions(self._users, keys)]

    def showings(self, keys: Array) -> csr_array:
        """These users by POIs: how often it was shown, with older showings counting for less."""
        return self._showings[positions(self._users, keys)]
