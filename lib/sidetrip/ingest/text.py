"""Delimited text and JSON Lines to tables of strings."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple, TextIO

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from sidetrip.errors import InputError
from sidetrip.ingest.fields import listed
from sidetrip.ingest.headers import Matcher
from sidetrip.ingest.layouts import HEADER_LINES, Layout, find_layout

MAX_LINE = 1 << 20
MAX_FIELD = 1 << 16
CHUNK = 24 << 20
NESTED = ("category", "opening_hours")
"""The columns that may hold lists or objects."""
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


def unless_blank(line: str) -> str | None:
    if "\0" in line:
        raise InputError("holds NUL bytes, so it is not text in this encoding: set input.encoding, as to utf-16")
    return line.rstrip("\r\n").removeprefix("\ufeff") if line.strip("\ufeff \t\r\n") else None


def head_of(text: TextIO) -> list[str]:
    """The first lines that are not blank."""
    lines = filter(None, map(unless_blank, iter(lambda: next_line(text), "")))
    return list(islice(lines, HEADER_LINES))


def layout_of(head: Sequence[str], matcher: Matcher) -> Layout | None:
    """None stands for JSON Lines."""
    advice = "save it as JSON Lines, with one flat object on each line"
    if re.match(r"\s*\[\s*\{", "".join(head[:2])):
        raise InputError(f"is one JSON array: {advice}")
    if not head[0].lstrip().startswith("{"):
        return find_layout(head, matcher)
    indented = not head[0].rstrip().endswith("}") and not any(line.startswith('{"') for line in head[1:2])
    holds_records = len(head) == 1 and re.search(r"\[\s*\{", head[0])
    if indented or (holds_records and matcher.missing(list(_record(head[0]) or ()))):
        raise InputError(f"is one JSON document: {advice}")
    return None


def _quotes_close(data: bytes, layout: Layout | None, on_each_line: bool) -> bool:
    """A quote opens a field only at its start, so the one in `12" Pizza` is a letter."""
    if layout is None or b'"' not in data:
        return True
    ends = rf"{re.escape(layout.separator)}\r\n"
    inside = r'[^"\n]' if on_each_line else '[^"]'
    field = rf'(?:"(?:{inside}|"")*")?(?:[^"{ends}][^{ends}]*)?'
    return bool(pc.match_substring_regex(pa.scalar(data, pa.large_binary()), rf"^{field}(?:[{ends}]{field})*$").as_py())


def read_text(text: TextIO, matcher: Matcher) -> Iterator[Chunk]:
    head = head_of(text)
    if not head:
        return
    layout = layout_of(head, matcher)
    start = "".join(f"{line}\n" for line in head[len(layout.preamble) if layout else 0 :])
    while data := (start + text.read(CHUNK) + next_line(text)).encode():
        closed, rest = _quotes_close(data, layout, on_each_line=False), b""
        while not closed and len(rest) < MAX_FIELD and (line := next_line(text).encode()):
            rest += line
            closed = _quotes_close(b'"' + line, layout, on_each_line=False)
        yield parse(data + rest, layout, matcher)
        start = ""


def parse_lines(data: bytes, encoding: str, layout: Layout | None, matcher: Matcher) -> Chunk | None:
    """Lines from anywhere in a file. None if a field runs over the end of one, so that the file cannot be split."""
    data = data if data.isascii() else data.decode(encoding).removeprefix("\ufeff").encode()
    return parse(data, layout, matcher) if _quotes_close(data, layout, on_each_line=True) else None


def parse(data: bytes, layout: Layout | None, matcher: Matcher) -> Chunk:
    """Whole lines of UTF-8, none of them a title."""
    step = MAX_LINE // 2
    for start in range(0, len(data) - step, step):
        if data.find(b"\n", start, start + step) < 0:  # a line past the limit covers one of these windows
            end = data.find(b"\n", start)
            if len(data[data.rfind(b"\n", 0, start) + 1 : end if end >= 0 else None].decode()) > MAX_LINE:
                raise InputError(LONG_LINE)
    chunk = _delimited(data, layout) if layout else _json_lines(data.decode(), matcher)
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


# Numbers stay text: an id of 19 digits fits no float.
_decode = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str).decode


def _record(line: str) -> dict[str, object] | None:
    try:
        record = _decode(line)
    except (ValueError, RecursionError):
        return None
    return record if isinstance(record, dict) else None


def _json_lines(text: str, matcher: Matcher) -> Chunk:
    records, ragged = [], []
    for line in filter(str.strip, text.split("\n")):
        if (record := _record(line)) is None:
            ragged.append(line)
        else:
            records.append(record)
    names = list(dict.fromkeys(chain.from_iterable(records)))
    nested = {names[place] for column in NESTED for place in matcher.candidates(column, names)}

    def values(name: str) -> list[str | None]:
        other = listed if name in nested else lambda value: str(value) if isinstance(value, bool) else None
        return [value if isinstance(value := record.get(name), str) else other(value) for record in records]

    return Chunk(pa.table(list(map(values, names)), schema=pa.schema(dict.fromkeys(names, pa.string()))), ragged)
