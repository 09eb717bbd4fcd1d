"""Where an input's rows are, and the Spark plan that brings them to the parser.

The driver looks into the first few files only. A small file reaches one task whole, and large ones are split.
"""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import dropwhile, zip_longest
from typing import TypeAlias
from urllib.parse import unquote

import pyarrow as pa
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame

from sidetrip.config.input import Input
from sidetrip.engine.counters import Counts, with_refusals
from sidetrip.engine.files import TABLE_PREFIX, File, is_remote, located
from sidetrip.engine.frames import Named, map_chunks, union
from sidetrip.engine.session import Engine
from sidetrip.errors import InputError
from sidetrip.ingest import containers, remote, text
from sidetrip.ingest.headers import Matcher, Role
from sidetrip.ingest.layouts import Layout
from sidetrip.ingest.pieces import BROKEN_LINES, pieces_of, read_pieces
from sidetrip.ingest.roles import check
from sidetrip.ingest.rows import Reading

Given = str | os.PathLike[str] | DataFrame

SPLIT_BYTES = 32 << 20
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
    large: list[File] = field(default_factory=list)
    unsplit: set[str] = field(default_factory=set)
    """The large files whose lines are not rows."""
    remote_text: remote.Layouts = field(default_factory=remote.Layouts)
    remote_parquet: dict[str, pa.Schema] = field(default_factory=dict)
    remote_files: dict[str, File] = field(default_factory=dict)
    frames: dict[str, Callable[[], DataFrame]] = field(default_factory=dict)

    def learn(self, counts: Counts, reading: Reading) -> bool:
        """Take in what a pass has shown of the files. True if they must be read again."""
        if self.remote_text.learn(counts, reading.label):
            return True
        broken = counts[f"{BROKEN_LINES}/{reading.label}"]
        self.unsplit.update(broken)
        for path in broken.keys() & self.remote_text.by_path.keys():
            del self.remote_text.by_path[path]
            with containers.reading_file(path, reading.matcher(path)):
                _add_whole(self, self.remote_files[path])
        return bool(broken)


def find_source(engine: Engine, given: Given, role: Role, settings: Input) -> Source:
    """List an input, and refuse what its first bytes show to be unreadable."""
    if not isinstance(given, str | os.PathLike):
        name, rows = f"the {role.name} DataFrame", given
        return Source(name, 0, frames={name: lambda: rows})
    given = os.fspath(given)
    if given.startswith(TABLE_PREFIX):
        table = given.removeprefix(TABLE_PREFIX)
        return Source(table, 0, frames={table: lambda: engine.spark.read.table(table)})
    files = engine.input_files(located(given))
    path = files.qualified(located(given))
    found = files.under(path)
    if found is None:
        raise InputError(f"{given}: no such file or folder")
    source = Source(given, 0)
    if any(file.path.startswith(f"{path}/_delta_log/") for file in found):
        source.frames[path] = lambda: engine.delta(path)
        return source
    if any("/_delta_log/" in file.path for file in found):
        raise InputError(f"{given}: holds a Delta table, whose old files would be read too: give the table's own path")
    shape: Shape = None
    for number, file in enumerate(file for file in found if file.size and not _is_hidden(file.path, path)):
        source.size += file.size * (4 if file.path.endswith((".gz", ".parquet")) else 1)
        matcher, seen = Matcher.of(role, settings, file.path), number < FILES_CHECKED_FIRST
        with containers.reading_file(file.path, matcher):
            shape = _look(engine, file, matcher) if seen else shape
            if file.size <= SPLIT_BYTES or role.is_id_list:
                source.whole.append(file)
            elif is_remote(file.path):
                _add_remote(source, file, shape, seen)
            else:
                source.large.append(file)
    if not source.size and not role.may_be_empty:
        raise InputError(f"{given}: no rows")
    return source


def _is_hidden(path: str, root: str) -> bool:
    """Marker files, checksums, unfinished writes and read-me files beside the data."""
    below = dropwhile(lambda names: names[0] == names[1], zip_longest(path.split("/"), root.split("/")))
    return any(name and name.lower().startswith((".", "_", "readme")) and "=" not in name for name, _ in below)


@dataclass(frozen=True)
class Lines:
    layout: Layout | None


Shape: TypeAlias = pa.Schema | Lines | None
"""How a file can be split, if at all."""


def _look(engine: Engine, file: File, matcher: Matcher) -> Shape:
    files = engine.input_files(file.path)
    data = files.read(file.path, HEAD_BYTES)
    if containers.is_parquet(file.path, data):
        tail = files.read(file.path, FOOTER_BYTES, max(file.size - FOOTER_BYTES, 0))
        return containers.parquet_schema(tail, matcher)
    with suppress(*([EOFError] if file.size > HEAD_BYTES else [])):
        head = text.head_of(containers.as_text(io.BytesIO(data), matcher))
        layout = text.layout_of(head, matcher) if head else None
        if containers.splits_by_lines(data, matcher):
            return Lines(layout)
    return None


def _add_remote(source: Source, file: File, shape: Shape, seen: bool) -> None:
    """A file that the driver has not seen is taken to be like the last that it has."""
    source.remote_files[file.path] = file
    if isinstance(shape, Lines) and (seen or not file.path.endswith((".gz", ".parquet"))):
        source.remote_text.by_path[file.path] = shape.layout
        if not seen:
            source.remote_text.assumed.add(file.path)
    elif isinstance(shape, pa.Schema) and file.size > MAX_WHOLE_BYTES:
        source.remote_parquet[file.path] = shape
    else:
        _add_whole(source, file)


def _add_whole(source: Source, file: File) -> None:
    if file.size > MAX_WHOLE_BYTES:
        raise InputError(
            f"has {file.size >> 20} MB, and the limit is {MAX_WHOLE_BYTES >> 20} MB for a file at a URL that cannot be "
            "split (gzip, UTF-16, fields with line breaks, or unlike the first files of its folder): save it as "
            "several files, as plain UTF-8 or as Parquet"
        )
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
    if paths := [file.path for file in source.whole]:
        plans.append(parsed(engine.whole_files(source.whole), partial(_files, reading, _listing(paths))))
    if pieces := pieces_of(source.large, source.unsplit):
        plans.append(parsed(engine.numbers(len(pieces)), partial(read_pieces, reading, pieces)))
    if paths := list(source.remote_text.by_path):
        read = partial(remote.read_lines, reading, source.remote_text, _listing(paths))
        plans.append(parsed(engine.lines(paths), read))
    for stored, paths in remote.by_schema(source.remote_parquet).items():
        plans.append(parsed(engine.parquet(paths, stored), partial(remote.read_rows, reading, stored, _listing(paths))))
    for name in source.frames:
        plans.append(parsed(_needed_columns(name, source, reading), partial(_rows, reading, name)))
    return union(*plans) if plans else parsed(engine.spark.range(0), lambda _: iter(()))


def _needed_columns(name: str, source: Source, reading: Reading) -> DataFrame:
    with containers.reading_file(name, reading.matcher(name)):
        try:
            rows = source.frames[name]()
            needed = reading.matcher(name).needed(rows.columns)
        except AnalysisException as error:
            raise InputError(f"cannot be read: {str(error).splitlines()[0]}") from None
    return rows.select(*(f"`{name.replace('`', '``')}`" for name in needed))


def _files(reading: Reading, listed: remote.Listed, chunks: Iterator[pa.Table]) -> Iterator[Named]:
    for batch in chunks:
        for path, content in zip(map(listed, batch["path"].to_pylist()), batch["content"], strict=True):
            yield reading.count("files", 1)
            with containers.reading_file(path, matcher := reading.matcher(path)):
                for chunk in containers.read_file(path, io.BytesIO(content.as_py()), matcher):
                    yield from check(chunk, path, reading)


def _listing(paths: list[str]) -> remote.Listed:
    """Engines spell a file's path in their own ways; messages use the spelling of the listing."""
    known = {path.lstrip("/"): path for path in paths}

    def listed(address: str) -> str:
        spellings = (spelling.removeprefix("file:").lstrip("/") for spelling in (address, unquote(address)))
        return next((known[spelling] for spelling in spellings if spelling in known), address)

    return listed


def _rows(reading: Reading, name: str, chunks: Iterator[pa.Table]) -> Iterator[Named]:
    with containers.reading_file(name, reading.matcher(name)):
        for rows in chunks:
            yield from check(text.Chunk(rows), name, reading)
