"""JSON Lines, with one line for each list. The text is built by column, as a dict for each row is much slower."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sidetrip.columns import STAMP
from sidetrip.export.layouts import LAYOUTS, Layout


def _joined(*parts: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")


def _json_arrays(offsets: pa.Array, elements: pa.Array) -> pa.Array:
    return _joined("[", pc.binary_join(pa.ListArray.from_arrays(offsets, elements), ","), "]")


def as_json(values: pa.Array) -> pa.Array:
    """Each value as JSON text."""
    if pa.types.is_list(values.type):
        text = pc.if_else(values.is_valid(), _json_arrays(values.offsets, as_json(values.values)), None)
    elif pa.types.is_floating(values.type):
        text = pc.if_else(pc.is_finite(values), values.cast(pa.string()), None)
    elif pa.types.is_integer(values.type) or pa.types.is_boolean(values.type):
        text = values.cast(pa.string())
    else:
        distinct = values.cast(pa.string()).dictionary_encode()
        text = pa.array(map(json.dumps, distinct.dictionary.to_pylist()), pa.string()).take(distinct.indices)
    return text.fill_null("null")


def _members(rows: pa.Table, names: Sequence[str]) -> list[pa.Array | str]:
    """The parts of each row's JSON object, without its braces."""
    parts: list[pa.Array | str] = []
    for name in names:
        parts += [f"{',' if parts else ''}{json.dumps(name)}:", as_json(rows[name].combine_chunks())]
    return parts


def _list_starts(rows: pa.Table, owner: Sequence[str]) -> np.ndarray:
    changes = [pc.not_equal(rows[name][1:], rows[name][:-1]).to_numpy() for name in owner]
    return np.flatnonzero(np.append(True, np.any(changes, axis=0)))


def _lines(rows: pa.Table, layout: Layout) -> pa.Array:
    outer = [name for name in (*STAMP.names, *layout.owner, *layout.shared) if name in rows.column_names]
    inner = [name for name in rows.column_names if name not in outer]
    if layout.position is None:
        return _joined("{", *_members(rows, outer + inner), "}\n")
    starts = _list_starts(rows, layout.owner)
    offsets = pa.array(np.append(starts, len(rows)), pa.int32())
    items = _json_arrays(offsets, _joined("{", *_members(rows, inner), "}"))
    return _joined("{", *_members(rows.select(outer).take(starts), outer), ',"items":', items, "}\n")


def write(file: BinaryIO, table: str, schema: pa.Schema, partitions: Iterable[pa.Table]) -> None:
    for rows in partitions:
        file.writelines(line.as_buffer() for line in _lines(rows, LAYOUTS[table]))


def is_export(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(200)
    return start.startswith(b'{"run_id":"') and b'","format_version":' in start
