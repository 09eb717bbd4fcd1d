"""Vectorised operations on sorted keys, runs of rows and sparse matrices."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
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


def spans(starts: Array, lengths: Array) -> Array:
    """The ranges `start .. start + length`, one after another."""
    ends = np.cumsum(lengths)
    return np.arange(ends[-1] if len(ends) else 0) + np.repeat(starts - (ends - lengths), lengths)


def matches(sorted_keys: Array, wanted: Array) -> tuple[Array, Array]:
    """An inner join: the index into `wanted` and the index into `sorted_keys` of every match."""
    first = np.flatnonzero(starts_run(sorted_keys))
    run = positions(sorted_keys[first], wanted)
    found = np.flatnonzero(run >= 0)
    lengths = np.diff(first, append=len(sorted_keys))[run[found]]
    return np.repeat(found, lengths), spans(first[run[found]], lengths)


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


def share_of_highest(run: Array, values: Array) -> Array:
    return ratio(values, highest_in_run(run, values))


def crosstab(rows: Array, columns: Array, shape: tuple[int, int], weights: Array | None = None) -> Array:
    """A dense table of counts. Entries with a negative row or column are left out."""
    known = (rows >= 0) & (columns >= 0)
    cells = rows[known].astype(np.int64) * shape[1] + columns[known]
    return np.bincount(cells, None if weights is None else weights[known], shape[0] * shape[1]).reshape(shape)


def sparse(rows: Array, columns: Array, shape: tuple[int, int], values: Array | None = None) -> csr_array:
    """A sparse table of sums. Entries with a negative row or column are left out."""
    known = (rows >= 0) & (columns >= 0)
    data = np.ones(known.sum(), np.int32) if values is None else values[known]
    return csr_array((data, (rows[known].astype(np.int32), columns[known].astype(np.int32))), shape=shape)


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


def among_best(run: Array, score: Array, count: int | Array) -> Array:
    """Indices of the `count` highest scores in each run, and of any that tie with them. Linear, where a sort is not.

    `run` is sorted. `count` is one number, or one for each value of `run`.
    """
    first = np.flatnonzero(starts_run(run))
    lengths = np.diff(first, append=len(run))
    surplus = lengths - np.maximum(count[run[first]] if isinstance(count, np.ndarray) else count, 1)
    keep = np.ones(len(run), bool)
    for start, length, extra in np.column_stack([first, lengths, surplus])[surplus > 0].tolist():
        scores = score[start : start + length]
        keep[start : start + length] = scores >= np.partition(scores, extra)[extra]
    return np.flatnonzero(keep)


def top_in_runs(run: Array, score: Array, tie: Array, count: int) -> Array:
    """Indices of the `count` highest scores in each run, in rising order of the index. Ties go to the lower `tie`."""
    kept = among_best(run, score, count)
    run, score = run[kept], score[kept]
    last = score == -highest_in_run(run, -score)
    edge = np.flatnonzero(last)
    edge = edge[ordering(run[edge], tie[kept[edge]])]
    room = count - np.bincount(run, ~last)[run[edge]]
    return np.delete(kept, edge[place_in_run(run[edge]) >= room])


def best_in_runs(run: Array, score: Array, tie: Array, count: int) -> Array:
    """As `top_in_runs`, with the best of each run first."""
    kept = top_in_runs(run, score, tie, count)
    return kept[np.lexsort((tie[kept], -score[kept], run[kept]))]
