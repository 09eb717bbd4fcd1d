"""CSV for spreadsheets: no cell runs as a formula, and a byte order mark tells Excel that the text is UTF-8."""

from codecs import BOM_UTF8
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.csv import WriteOptions, write_csv

from sidetrip.columns import STAMP
from sidetrip.export.jsonl import as_json

# A spreadsheet that splits at semicolons or tabs ignores our quotes, so a cell can also start after one of those.
CELL_START = r"(^|[;\t\r\n])"
FORMULA = r"""([\pZ\pC"]*[=+\-@\x{FF1D}\x{FF0B}\x{FF0D}\x{FF20}])"""
NEGATIVE_NUMBER = r"^-\d+(\.\d+)?$"


def _cells(values: pa.Array) -> pa.Array:
    if pa.types.is_list(values.type):
        return pc.if_else(values.is_valid(), as_json(values), None)
    if not pa.types.is_string(values.type):
        return values
    distinct = values.dictionary_encode()
    text = distinct.dictionary
    defused = pc.replace_substring_regex(text, CELL_START + FORMULA, r"\1'\2")
    return pc.if_else(pc.match_substring_regex(text, NEGATIVE_NUMBER), text, defused).take(distinct.indices)


def write(file: BinaryIO, table: str, schema: pa.Schema, partitions: Iterable[pa.Table]) -> None:
    names = [name for name in schema.names if name not in STAMP.names] + STAMP.names
    file.write(BOM_UTF8 + f"{','.join(names)}\n".encode())
    for rows in partitions:
        cells = pa.table({name: _cells(rows[name].combine_chunks()) for name in names})
        write_csv(cells, file, WriteOptions(include_header=False))


def is_export(path: Path) -> bool:
    with path.open("rb") as file:
        header = file.readline(10_000)
    return header.startswith(BOM_UTF8) and header.endswith(f",{','.join(STAMP.names)}\n".encode())
