"""Where an input's rows are, and the Spark plan that brings them to the parser.

Large UTF-8 text is split by lines and large Parquet by row groups. Every other file reaches one task whole.
"""

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import dropwhile, zip_longest
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame

from sidetrip.config.input import Input
from sidetrip.engine.counters import counter, with_refusals
from sidetrip.engine.files import TABLE_PREFIX, File, is_remote, located
from sidetrip.engine.frames import Named, map_chunks, union
from sidetrip.engine.session import Engine
from sidetrip.errors import InputError
from sidetrip.ingest import containers, text
from sidetrip.ingest.layouts import Layout, Role, match_columns
from sidetrip.ingest.roles import check
from sidetrip.ingest.rows import Reading

Given = str | os.PathLike[str] | DataFrame

SPLIT_BYTES = 32 << 20
SPLIT_PARQUET_BYTES = 128 << 20
MAX_WHOLE_BYTES = 256 << 20
HEAD_BYTES = 4 << 20
FOOTER_BYTES = 32 << 20
FILES_CHECKED_FIRST = 5
ROW_BYTES = 100
"""What a row of a table weighs, beside the bytes of a text file."""


@dataclass
class Source:
    name: str
    size: int
    """Of its files, as plain text."""
    whole: list[File] = field(default_factory=list)
    by_lines: dict[File, Layout | None] = field(default_factory=dict)
    by_row_groups: dict[File, pa.Schema] = field(default_factory=dict)
    frames: dict[str, Callable[[], DataFrame]] = field(default_factory=dict)


def find_source(engine: Engine, given: Given, role: Role, settings: Input) -> Source:
    """List an input, and refuse what its first bytes show to be unreadable."""
    if not isinstance(given, str | os.PathLike):
        name, rows = f"the {role.name} DataFrame", given
        return Source(name, 0, frames={name: lambda: rows})
    given = os.fspath(given)
    if given.startswith(TABLE_PREFIX):
        table = given.removeprefix(TABLE_PREFIX)
        return Source(table, 0, frames={table: lambda: engine.spark.read.table(table)})
    path = located(given)
    found = engine.files(path).under(path)
    if found is None:
        raise InputError(f"{given}: no such file or folder")
    source = Source(given, 0)
    if any(file.path.startswith(f"{path}/_delta_log/") for file in found):
        source.frames[path] = lambda: engine.delta(path)
        return source
    if any("/_delta_log/" in file.path for file in found):
        raise InputError(f"{given}: holds a Delta table, whose old files would be read too: give the table's own path")
    for number, file in enumerate(file for file in found if file.size and not _is_hidden(file.path, path)):
        source.size += file.size * (4 if file.path.endswith((".gz", ".parquet")) else 1)
        with containers.reading_file(file.path, settings):
            _add(engine, source, file, role, settings, look=number < FILES_CHECKED_FIRST)
    if not source.size and not role.may_be_empty:
        raise InputError(f"{given}: no rows")
    return source


def _is_hidden(path: str, root: str) -> bool:
    """Marker files, checksums, unfinished writes and read-me files beside the data."""
    below = dropwhile(lambda names: names[0] == names[1], zip_longest(path.split("/"), root.split("/")))
    return any(name and name.lower().startswith((".", "_", "readme")) and "=" not in name for name, _ in below)


def _add(engine: Engine, source: Source, file: File, role: Role, settings: Input, look: bool) -> None:
    if look or file.size > SPLIT_BYTES:
        data = engine.files(file.path).read(file.path, HEAD_BYTES)
        if containers.is_parquet(file.path, data):
            tail = engine.files(file.path).read(file.path, FOOTER_BYTES, max(file.size - FOOTER_BYTES, 0))
            schema = containers.parquet_schema(tail)
            needed = _needed(containers.with_partitions(schema.empty_table(), file.path).column_names, role, settings)
            if file.size > SPLIT_PARQUET_BYTES:
                source.by_row_groups[file] = pa.schema(column for column in schema if column.name in needed)
                return
        else:
            with suppress(*([EOFError] if file.size > HEAD_BYTES else [])):
                head = text.head_of(containers.as_text(data, settings))
                layout = text.layout_of(head, role, settings) if head else None
                plain = not data.startswith(containers.GZIP) and b"\n" in data
                if plain and file.size > SPLIT_BYTES and _splits(containers.encoding_of(settings)):
                    source.by_lines[file] = layout
                    return
    _refuse_if_too_large(file)
    source.whole.append(file)


def _splits(encoding: str) -> bool:
    return encoding in ("utf-8", "utf-8-sig")


def _refuse_if_too_large(file: File) -> None:
    if file.size > MAX_WHOLE_BYTES:
        raise InputError(
            f"has {file.size >> 20} MB, and the limit is {MAX_WHOLE_BYTES >> 20} MB for a file that cannot be split "
            "(gzip, not UTF-8, or fields with line breaks): save it as several files, as plain UTF-8 or as Parquet"
        )


def read_whole(source: Source, paths: Collection[str], settings: Input) -> None:
    """Stop splitting these files by lines."""
    for file in [file for file in source.by_lines if file.path in paths]:
        with containers.reading_file(file.path, settings):
            _refuse_if_too_large(file)
        del source.by_lines[file]
        source.whole.append(file)


def weight_of(source: Source, reading: Reading) -> int:
    """The bytes of an input as plain text. Tables are counted."""
    return source.size + ROW_BYTES * sum(_needed_columns(name, source, reading).count() for name in source.frames)


def scan(
    engine: Engine, source: Source, reading: Reading, emit: Callable[[str, pa.Table], pa.Table], schema: pa.Schema
) -> DataFrame:
    """Parse and check an input. `emit` turns its checked rows, `rejected` rows and `counters` into rows of `schema`."""

    def parsed(rows: DataFrame, parse: Callable[[Iterator[pa.Table]], Iterator[Named]]) -> DataFrame:
        return map_chunks(
            rows, lambda chunks: (emit(*part) for part in with_refusals(parse(chunks)) if len(part[1])), schema
        )

    plans = []
    if source.whole:
        files = engine.whole_files([file.path for file in source.whole])
        by_name = defaultdict(list)
        for file in source.whole:
            by_name[file.path.rpartition("/")[2]].append(file.path)
        plans.append(parsed(files, partial(_files, reading, dict(by_name))))
    for file, layout in source.by_lines.items():
        lines = engine.spark.read.text(engine.literal(file.path))
        plans.append(parsed(lines.select("value"), partial(_lines, reading, file.path, layout)))
    for file, stored in source.by_row_groups.items():
        plans.append(parsed(engine.parquet(file.path, stored), partial(_row_groups, reading, file.path, stored)))
    for name in source.frames:
        plans.append(parsed(_needed_columns(name, source, reading), partial(_rows, reading, name)))
    return union(*plans) if plans else parsed(engine.spark.range(0), lambda _: iter(()))


def _needed_columns(name: str, source: Source, reading: Reading) -> DataFrame:
    with containers.reading_file(name, reading.settings):
        try:
            rows = source.frames[name]()
            needed = _needed(rows.columns, reading.role, reading.settings)
        except AnalysisException as error:
            raise InputError(f"cannot be read: {str(error).splitlines()[0]}") from None
    return rows.select(*(f"`{name.replace('`', '``')}`" for name in needed))


def _needed(names: list[str], role: Role, settings: Input) -> list[str]:
    return [
        names[place] for place in sorted({p for found in match_columns(names, role, settings).values() for p in found})
    ]


def _files(reading: Reading, by_name: dict[str, list[str]], chunks: Iterator[pa.Table]) -> Iterator[Named]:
    for batch in chunks:
        for address, content in zip(batch["path"].to_pylist(), batch["content"], strict=True):
            path = _listed_path(address, by_name)
            yield reading.count("files", 1)
            with containers.reading_file(path, reading.settings):
                for chunk in containers.read_file(path, content.as_py(), reading.role, reading.settings):
                    yield from check(chunk, path, reading)


def _listed_path(address: str, by_name: dict[str, list[str]]) -> str:
    """Engines spell a file's path in their own ways; messages use the spelling of the listing."""
    for spelling in (address, unquote(address)):
        for path in by_name.get(spelling.rpartition("/")[2], ()):
            if spelling.removeprefix("file:").lstrip("/") == (path if is_remote(path) else path.lstrip("/")):
                return path
    return address


def _lines(reading: Reading, path: str, layout: Layout | None, chunks: Iterator[pa.Table]) -> Iterator[Named]:
    titles = [*layout.preamble, *(f"\ufeff{line}" for line in layout.preamble)] if layout else []
    with containers.reading_file(path, reading.settings):
        for rows in chunks:
            lines = rows["value"].combine_chunks().cast(pa.binary())
            lines = lines.filter(pc.invert(pc.is_in(lines, pa.array([t.encode() for t in titles], pa.binary()))))
            data = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), b"\n")[0].as_py() + b"\n"
            data = data.decode("utf-8-sig").encode()
            if layout and b'"' in data and (pc.count_substring(lines, '"').to_numpy() % 2).any():
                yield counter("files with line breaks in fields", {path: 1})
            else:
                yield from check(text.parse(data, layout), path, reading)


def _row_groups(reading: Reading, path: str, schema: pa.Schema, chunks: Iterator[pa.Table]) -> Iterator[Named]:
    with containers.reading_file(path, reading.settings):
        for rows in chunks:
            for place, stored in enumerate(schema):
                if pa.types.is_timestamp(stored.type) and rows[place].type == pa.int64():
                    rows = rows.set_column(place, stored.name, rows[place].cast(stored.type))
            yield from check(text.Chunk(containers.with_partitions(rows, path)), path, reading)


def _rows(reading: Reading, name: str, chunks: Iterator[pa.Table]) -> Iterator[Named]:
    with containers.reading_file(name, reading.settings):
        for rows in chunks:
            yield from check(text.Chunk(rows), name, reading)
