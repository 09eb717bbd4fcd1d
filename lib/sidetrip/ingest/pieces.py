"""Large files on a path that the executors can open. Each task reads its own pieces, and their file's header."""

from collections.abc import Iterator, Sequence
from typing import BinaryIO, NamedTuple

import pyarrow as pa

from sidetrip.engine.files import File
from sidetrip.engine.frames import Named
from sidetrip.ingest import containers, text
from sidetrip.ingest.headers import Matcher
from sidetrip.ingest.layouts import HEADER_LINES
from sidetrip.ingest.roles import check
from sidetrip.ingest.rows import Reading

PIECE_BYTES = 24 << 20
LINE_BYTES = 4 * text.MAX_LINE + 2
BROKEN_LINES = "files with line breaks in fields"


class Piece(NamedTuple):
    file: File
    number: int
    of: int


def pieces_of(files: Sequence[File], unsplit: set[str]) -> list[Piece]:
    counts = (1 if file.path in unsplit else -(-file.size // PIECE_BYTES) for file in files)
    return [Piece(file, number, count) for file, count in zip(files, counts, strict=True) for number in range(count)]


def read_pieces(reading: Reading, pieces: Sequence[Piece], chosen: Iterator[pa.Table]) -> Iterator[Named]:
    for piece in (pieces[place] for rows in chosen for place in rows["id"].to_pylist()):
        path, matcher = piece.file.path, reading.matcher(piece.file.path)
        with containers.reading_file(path, matcher), open(path, "rb") as file:
            for chunk in _chunks(piece, file, matcher):
                yield from check(chunk, path, reading) if chunk else [reading.count(BROKEN_LINES, {path: 1})]


def _chunks(piece: Piece, file: BinaryIO, matcher: Matcher) -> Iterator[text.Chunk | None]:
    start = containers.start_of(file)
    if containers.is_parquet(piece.file.path, start):
        yield from containers.read_parquet(file, matcher, piece.number, piece.of)
    elif piece.of > 1 and containers.splits_by_lines(start, matcher):
        yield from _lines(piece, file, matcher)
    elif piece.number == 0:
        yield from containers.read_file(piece.file.path, file, matcher)


def _lines(piece: Piece, file: BinaryIO, matcher: Matcher) -> Iterator[text.Chunk | None]:
    """The lines that begin in a piece."""
    encoding, ends = containers.encoding_of(matcher), [0]
    head: list[str] = []
    while len(head) < HEADER_LINES and (line := file.readline(LINE_BYTES)):
        if stated := text.unless_blank(line.decode(encoding)):
            head.append(stated)
            ends.append(file.tell())
    if not head:
        return
    layout = text.layout_of(head, matcher)
    first_row = ends[len(layout.preamble) if layout else 0]
    start, end = (piece.file.size * number // piece.of for number in (piece.number, piece.number + 1))
    file.seek(max(start - 1, first_row))
    if start > first_row:
        file.readline(LINE_BYTES)
    if file.tell() < end:
        data = file.read(end - file.tell())
        data += b"" if data.endswith(b"\n") else file.readline(LINE_BYTES)
        yield text.parse_lines(data, encoding, layout, matcher)
