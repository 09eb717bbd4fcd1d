"""Vectorised operations on sorted keys, runs of rows and sparse matrices."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.sparse import csr_array

Array = NDArray[Any]


def starts_run(*columns: Array) -> Array:
    """True for each row that differs from the one before it."""
    starts = np.zeros(len(columns[0]), bool)
    starts[:1] = True
    for column in columns:
        starts[1:] |= column[1:] != column[:-1]
    return starts


def place_in_run(column: Array) -> Array:
    """0, 1, 2, ... within each run of equal values."""
    index = np.arange(len(column))
    return index - np.maximum.accumulate(np.where(starts_run(column), index, 0))


def place_from_end(column: Array) -> Array:
    """..., 2, 1, 0 within each run of equal values."""
    return place_in_run(column[::-1])[::-1]


def spans(starts: Array, lengths: Array) -> Array:
    """The ranges `start .. start + length`, one after another."""
    ends = np.cumsum(lengths)
    return np.arange(ends[-1] if len(ends) else 0) + np.repeat(starts - (ends - lengths), lengths)


def positions(distinct: Array, wanted: Array) -> Array:
    """Where each wanted key stands among the distinct keys; -1 where it is absent."""
    return pd.Index(distinct).get_indexer(wanted)


def numbered(keys: Array) -> tuple[Array, Array]:
    """The distinct keys in rising order, and each key's index among them."""
    index, distinct = pd.factorize(keys, sort=True)
    return distinct, index


def ordering(*keys: Array) -> Array:
    """The order of rows by several integer columns. Their ranks are packed into one: `lexsort` is far slower."""
    packed, span = np.zeros(len(keys[0]), np.int64), 1
    for key in keys:
        low, high = int(key.min(initial=0)), int(key.max(initial=0))
        if high - low < 1 << 32:
            ranks, width = key.astype(np.int64) - low, high - low + 1
        else:
            ranks, distinct = pd.factorize(key, sort=True)
            width = len(distinct)
        if span * width >= 1 << 63:
            packed = np.unique(packed, return_inverse=True)[1]
            span = len(packed)
        packed, span = packed * width + ranks, span * width
    return np.argsort(packed)


def column(rows: pa.Table, name: str) -> Array:
    return rows[name].to_numpy()


def coded(values: pa.ChunkedArray) -> tuple[Array, list[str]]:
    """Each value's index among the distinct ones, or -1 for a null; and those."""
    found = pc.dictionary_encode(values.combine_chunks())
    return found.indices.fill_null(-1).to_numpy(), found.dictionary.to_pylist()


def table_of(schema: pa.Schema, rows: pa.Table | None = None, /, **columns: Any) -> pa.Table:
    """A table of this schema: the columns given by name, the others from `rows`."""
    found: dict[str, Any] = dict(zip(rows.column_names, rows.columns, strict=True)) if rows is not None else {}
    found |= columns
    return pa.table({name: found[name] for name in schema.names}, schema)


def as_lists(row: Array, values: Array, rows: int) -> pa.Array:
    """A list column from values whose `row` numbers are sorted."""
    return pa.ListArray.from_arrays(np.searchsorted(row, np.arange(rows + 1)).astype(np.int32), values)


def rows_as_lists(matrix: Array, kept: Array | None = None) -> pa.Array:
    """A list column from the rows of a matrix; a row that is not `kept` gives an empty list."""
    kept = np.ones(len(matrix), bool) if kept is None else kept
    ends = np.cumsum(np.append(0, kept)) * matrix.shape[1]
    return pa.ListArray.from_arrays(ends.astype(np.int32), matrix[kept].ravel())


def flat(rows: pa.Table, name: str) -> Array:
    """The values of a list column, end to end."""
    return pc.list_flatten(rows[name]).to_numpy()


def lengths_of(rows: pa.Table, name: str) -> Array:
    return pc.list_value_length(rows[name]).fill_null(0).to_numpy()


def owners(rows: pa.Table, name: str) -> Array:
    """The row of each value of `flat`."""
    return np.repeat(np.arange(len(rows)), lengths_of(rows, name))


def matrix_of(rows: pa.Table, name: str, width: int) -> Array:
    """The reverse of `rows_as_lists`: an empty list gives a row of zeros."""
    values = flat(rows, name)
    matrix = np.zeros((len(rows), width), values.dtype)
    filled = lengths_of(rows, name) > 0
    matrix[filled] = values.reshape(np.count_nonzero(filled), width)
    return matrix


def ratio(top: Array, bottom: Array | float) -> Array:
    """`top / bottom`, and 0 where `bottom` is 0."""
    return top / np.where(np.equal(bottom, 0), np.inf, bottom)


def shares(counts: Array) -> Array:
    """Rows scaled to sum to 1; an empty row stays 0."""
    return ratio(counts, counts.sum(axis=-1, keepdims=True))


def highest_in_run(run: Array, values: Array) -> Array:
    """For each value, the highest of its run."""
    starts = np.flatnonzero(starts_run(run))
    return np.repeat(np.maximum.reduceat(values, starts), np.diff(starts, append=len(run)))


def mean_in_run(run: Array, values: Array) -> Array:
    """For each value, the mean of its run."""
    return ratio(np.bincount(run, values), np.bincount(run))[run]


def share_of_highest(run: Array, values: Array) -> Array:
    highest = highest_in_run(run, values)
    return np.divide(values, highest, out=np.zeros_like(values), where=highest != 0)


def share_of_run(values: Array, starts: Array) -> Array:
    """Each value over the sum of its run, or 0. `starts` has the index at which each run begins."""
    sums = np.add.reduceat(values, starts)
    return values / np.repeat(np.where(sums == 0, 1, sums), np.diff(starts, append=len(values)))


def crosstab(rows: Array, columns: Array, shape: tuple[int, int], weights: Array | None = None) -> Array:
    """A dense table of counts. Entries with a negative row or column are left out."""
    known = (rows >= 0) & (columns >= 0)
    cells = np.where(known, rows.astype(np.int64, copy=False) * shape[1] + columns + 1, 0)
    return np.bincount(cells, weights, shape[0] * shape[1] + 1)[1:].reshape(shape)


def sparse(rows: Array, columns: Array, shape: tuple[int, int], values: Array | None = None) -> csr_array:
    """A sparse table of sums. Entries with a negative row or column are left out."""
    known = (rows >= 0) & (columns >= 0)
    data = np.ones(known.sum(), np.int32) if values is None else values[known]
    return csr_array((data, (rows[known].astype(np.int32), columns[known].astype(np.int32))), shape=shape)


def cells_of(rows: Array, columns: Array, shape: tuple[int, int]) -> tuple[csr_array, Array]:
    """A table of ones in these cells, and where each is stored in it: so that many sums need only one sort."""
    distinct, stored_at = np.unique(rows.astype(np.int64) * shape[1] + columns, return_inverse=True)
    return sparse(*np.divmod(distinct, shape[1]), shape), stored_at


def refilled(matrix: csr_array, values: Array) -> csr_array:
    """The same stored entries, with other values."""
    return csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def row_of(matrix: csr_array) -> Array:
    """The row of each stored entry."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def scale_rows(matrix: csr_array, factors: Array) -> csr_array:
    return refilled(matrix, matrix.data * np.repeat(factors, np.diff(matrix.indptr)))


def row_shares(matrix: csr_array) -> csr_array:
    sums = matrix.sum(axis=1)
    return scale_rows(matrix, ratio(np.ones_like(sums), sums))


def unit_rows(matrix: csr_array) -> csr_array:
    lengths = np.sqrt(refilled(matrix, matrix.data.astype(float) ** 2).sum(axis=1))
    return scale_rows(matrix, ratio(np.ones(matrix.shape[0]), lengths))


def entries_where(matrix: csr_array, keep: Array) -> csr_array:
    """The stored entries for which `keep` is true."""
    kept = np.flatnonzero(keep)
    pointers = np.searchsorted(kept, matrix.indptr).astype(matrix.indptr.dtype)
    return csr_array((matrix.data[kept], matrix.indices[kept], pointers), shape=matrix.shape)


def lookup(matrix: csr_array, rows: Array, columns: Array) -> Array:
    """The values at the given cells."""
    if not len(rows):
        return np.zeros(0, matrix.dtype)
    if not matrix.has_canonical_format:  # as a product is: sorting all of it would cost more than it did
        matrix = matrix.multiply(sparse(rows, columns, matrix.shape).astype(bool)).tocsr()
        matrix.sum_duplicates()
    return matrix[rows, columns]
