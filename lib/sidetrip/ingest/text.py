"""Delimited text and JSON Lines to tables of strings."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple, TextIO

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from sidetrip.config.input import Input
from sidetrip.errors import InputError
from sidetrip.ingest.layouts import HEADER_LINES, Layout, Role, find_layout

MAX_LINE = 1 << 20
MAX_FIELD = 1 << 16
CHUNK = 24 << 20
LONG_LINE = f"a line is longer than the limit of {MAX_LINE:,} characters"


class Chunk(NamedTuple):
    """Some of a file's rows under the file's own column names, and the lines that made no row."""

    rows: pa.Table
    ragged: Sequence[str] = ()


def next_line(text: TextIO) -> str:
    line = text.readline(MAX_LINE + 1)
    if len(line.removesuffix("\n")) > MAX_LINE:
        raise InputError(LONG_LINE)
    return line


def head_of(text: TextIO) -> list[str]:
    """The first lines that are not blank."""
    lines: list[str] = []
    while len(lines) < HEADER_LINES and (line := next_line(text)):
        if "\0" in line:
            raise InputError("holds NUL bytes, so it is not text in this encoding: set input.encoding, as to utf-16")
        lines += [line.removesuffix("\n").removeprefix("\ufeff")] if line.strip("\ufeff \t\n") else []
    return lines


def layout_of(head: Sequence[str], role: Role, settings: Input) -> Layout | None:
    """None stands for JSON Lines."""
    if re.match(r"\s*\[\s*\{", "".join(head[:2])):
        raise InputError("is one JSON array: save it as JSON Lines, with an object on each line")
    return None if head[0].lstrip().startswith("{") else find_layout(head, role, settings)


def read_text(text: TextIO, role: Role, settings: Input) -> Iterator[Chunk]:
    head = head_of(text)
    if not head:
        return
    layout = layout_of(head, role, settings)
    start = "".join(f"{line}\n" for line in head[len(layout.preamble) if layout else 0 :])
    while piece := start + text.read(CHUNK) + next_line(text):
        rest: list[str] = []
        open_quote = piece.count('"') % 2
        while open_quote and sum(map(len, rest)) < MAX_FIELD and (line := next_line(text)):
            rest.append(line)
            open_quote ^= line.count('"') % 2
        yield parse("".join([piece, *rest]).encode(), layout)
        start = ""


def parse(data: bytes, layout: Layout | None) -> Chunk:
    """Whole lines of UTF-8, none of them a title."""
    step = MAX_LINE // 2
    for start in range(0, len(data) - step, step):
        if data.find(b"\n", start, start + step) < 0:  # a line past the limit covers one of these windows
            end = data.find(b"\n", start)
            if len(data[data.rfind(b"\n", 0, start) + 1 : end if end >= 0 else None].decode()) > MAX_LINE:
                raise InputError(LONG_LINE)
    chunk = _delimited(data, layout) if layout else _json_lines(data.decode())
    for name, values in zip(chunk.rows.column_names, chunk.rows.columns, strict=True):
        widest = pc.max(pc.binary_length(values)).as_py() or 0
        if widest > MAX_FIELD:
            raise InputError(f"a field of {name!r} has {widest:,} bytes; the limit is {MAX_FIELD:,}. Is a quote open?")
    return chunk


def _delimited(data: bytes, layout: Layout) -> Chunk:
    ragged: list[str] = []

    def set_aside(row: csv.InvalidRow) -> str:
        ragged.append(row.text)
        return "skip"

    places = [str(place) for place in range(len(layout.names))]
    quoted = b'"' in data
    rows = csv.read_csv(
        pa.BufferReader(data),
        csv.ReadOptions(column_names=places, use_threads=False, block_size=len(data) + 1),
        csv.ParseOptions(delimiter=layout.separator, newlines_in_values=quoted, invalid_row_handler=set_aside),
        csv.ConvertOptions(column_types=dict.fromkeys(places, pa.string()), check_utf8=False),
    )
    if quoted:
        _refuse_open_quotes(rows, ragged, layout)
    return Chunk(rows.rename_columns(layout.names), [line for line in ragged if line.strip(layout.separator + ' \t"')])


def _refuse_open_quotes(rows: pa.Table, ragged: Sequence[str], layout: Layout) -> None:
    """A quote that is never closed swallows the rows after it, which must not vanish."""
    broken = (values.filter(pc.match_substring(values, "\n")).to_pylist() for values in rows.columns)
    for text in chain(ragged, *broken):
        first, *others = text.split("\n")
        if any(line.count(layout.separator) >= len(layout.names) - 1 for line in others if line):
            raise InputError(f"a quote is not closed, and swallows the rows after {first[:80]!r}")


def _json_lines(text: str) -> Chunk:
    # Numbers stay text: an id of 19 digits fits no float.
    decode = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str).decode
    records, ragged = [], []
    for line in filter(str.strip, text.split("\n")):
        try:
            record = decode(line)
        except (ValueError, RecursionError):
            record = None
        if isinstance(record, dict):
            records.append(record)
        else:
            ragged.append(line)
    names = dict.fromkeys(chain.from_iterable(records))
    columns = {name: [v if isinstance(v := record.get(name), str) else None for record in records] for name in names}
    return Chunk(pa.table(columns, pa.schema(dict.fromkeys(names, pa.string()))), ragged)
