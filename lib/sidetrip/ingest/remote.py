"""Large files at a URL, which only Spark's own readers can reach and split.

Spark gives a task lines without their header. So text is first read in the layout of a file that the driver has seen,
and the task that has a file's start reports any other layout, for a second pass.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import astuple, dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from sidetrip.engine.counters import Counts
from sidetrip.engine.frames import Named
from sidetrip.errors import InputError
from sidetrip.ingest import containers, text
from sidetrip.ingest.layouts import HEADER_LINES, Layout
from sidetrip.ingest.pieces import BROKEN_LINES
from sidetrip.ingest.roles import check
from sidetrip.ingest.rows import Reading

Listed = Callable[[str], str]
"""From an engine's spelling of a path to that of the listing."""


@dataclass
class Layouts:
    """Of the text files that Spark splits by lines."""

    by_path: dict[str, Layout | None] = field(default_factory=dict)
    assumed: set[str] = field(default_factory=set)

    def learn(self, counts: Counts, label: str) -> bool:
        """True if the files must be read again."""
        for path, found in map(json.loads, counts[f"layouts/{label}"]):
            self.by_path[path] = found and Layout(found[0], tuple(found[1]), tuple(found[2]))
        self.assumed = set()
        return bool(counts[f"layouts/{label}"] or counts[f"doubts/{label}"])


def _by_file(chunks: Iterator[pa.Table], listed: Listed) -> Iterator[tuple[str, pa.Table]]:
    """Spark's last column names the file of each row."""
    for rows in chunks:
        runs, start = pc.run_end_encode(rows.columns[-1].combine_chunks()), 0
        for address, end in zip(runs.values.to_pylist(), runs.run_ends.to_pylist(), strict=True):
            yield listed(address), rows[start:end].remove_column(rows.num_columns - 1)
            start = end


def read_lines(reading: Reading, layouts: Layouts, listed: Listed, chunks: Iterator[pa.Table]) -> Iterator[Named]:
    unseen = set(layouts.assumed)
    for path, rows in _by_file(chunks, listed):
        layout, matcher = layouts.by_path[path], reading.matcher(path)
        lines, encoding = rows["value"].combine_chunks().cast(pa.binary()), containers.encoding_of(matcher)
        with containers.reading_file(path, matcher):
            if path in unseen and len(first := lines.filter(rows["in_first_split"].combine_chunks())):
                unseen.remove(path)
                stated = (text.unless_blank(line.decode(encoding)) for line in first[:HEADER_LINES].to_pylist())
                if (head := list(filter(None, stated))) and (own := text.layout_of(head, matcher)) != layout:
                    yield reading.count("layouts", {json.dumps([path, own and astuple(own)]): 1})
            titles = [title.encode(encoding) for title in layout.preamble] if layout else []
            lines = lines.filter(pc.invert(pc.is_in(lines, pa.array(titles, pa.binary()))))
            data = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), b"\n")[0].as_py() + b"\n"
            try:
                chunk = text.parse_lines(data, encoding, layout, matcher)
                yield from check(chunk, path, reading) if chunk else [reading.count(BROKEN_LINES, {path: 1})]
            except InputError:
                if path not in layouts.assumed:
                    raise
                yield reading.count("doubts", 1)


def read_rows(reading: Reading, schema: pa.Schema, listed: Listed, chunks: Iterator[pa.Table]) -> Iterator[Named]:
    for path, rows in _by_file(chunks, listed):
        for place, stored in enumerate(schema):
            if pa.types.is_timestamp(stored.type) and rows[place].type == pa.int64():
                rows = rows.set_column(place, stored.name, rows[place].cast(stored.type))
        with containers.reading_file(path, reading.matcher(path)):
            yield from check(text.Chunk(rows), path, reading)


def by_schema(schemas: Mapping[str, pa.Schema]) -> dict[pa.Schema, list[str]]:
    return {schema: [path for path in schemas if schemas[path] == schema] for schema in set(schemas.values())}
