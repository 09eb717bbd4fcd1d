"""Ids are text; between steps they travel as 64-bit keys that are the same in every process and run."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sidetrip.arrays import Array, column, starts_run
from sidetrip.errors import InputError


def keys_of(ids: pa.Array | pa.ChunkedArray) -> Array:
    coded = pc.dictionary_encode(ids.combine_chunks() if isinstance(ids, pa.ChunkedArray) else ids)
    hashes = pd.util.hash_array(coded.dictionary.to_numpy(zero_copy_only=False), categorize=False)
    return hashes.view(np.int64)[coded.indices.to_numpy()]


def scrambled(keys: Array, salt: int) -> Array:
    """Other keys, unrelated to these and to those of another salt."""
    return pd.util.hash_array(keys.astype(np.int64) ^ np.int64(salt)).view(np.int64)


def fraction(keys: Array) -> Array:
    """A fixed draw from [0, 1) for each key."""
    return (keys.view(np.uint64) >> np.uint64(11)) / 2.0**53


def distinct_ids(rows: pa.Table, key: str) -> pa.Table:
    """One row of key and id for each id, in key order. Two ids with one key would be merged, so they are refused."""
    ids = rows.group_by([key, f"{key}_id"], use_threads=False).aggregate([]).sort_by(key)
    clash = np.flatnonzero(~starts_run(column(ids, key)))
    if len(clash):
        pair = ids[f"{key}_id"].slice(clash[0] - 1, 2).to_pylist()
        raise InputError(f"the {key} ids {pair[0]!r} and {pair[1]!r} have the same 64-bit hash: rename one")
    return ids
