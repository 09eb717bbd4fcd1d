"""One column of a file, of any type, to text, ids, numbers or points."""

import struct
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sidetrip.arrays import Array
from sidetrip.errors import InputError
from sidetrip.keys import keys_of

TEXT, REAL = pa.string(), pa.float64()
YES = ("true", "t", "yes", "y", "1", "1.0", "x", "closed")
NO = ("false", "f", "no", "n", "0", "0.0", "open")
BLANK = ("", r"\N", "NULL", "(null)", "<null>", "[NULL]", "None", "NaN", "nan", "NaT", "<NA>", "N/A", "#N/A")
"""How databases and data frames write that there is no value."""
MAX_ID = 512
WGS84, _HAS_SRID = 4326, 0x20000000
_NUMBER = r"^[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d{1,2})?$"
_WHOLE_FLOAT = r"^(-?(?:0|[1-9]\d*))[.,]0+$"
_ROUNDED = r"^-?(\d[.,]\d+[eE]\+?\d\d?|\d[eE]\+\d\d?|\d{16,}[.,]0+)$"
_WKT = r"(?i)^(?:SRID=4326;\s*)?POINT\s*(?:ZM?|M)?\s*\(\s*(?P<x>[^\s)]+)\s+(?P<y>[^\s)]+)[^)]*\)$"
_HEX = r"^(\\x|0x)?0[01]([0-9a-fA-F]{2}){20,}$"


def flags(values: pa.Array) -> Array:
    return values.fill_null(False).to_numpy(zero_copy_only=False)


def among(values: pa.Array, words: Collection[str]) -> Array:
    return flags(pc.is_in(values, pa.array(words, TEXT)))


def unknown(values: pa.Array, known: Collection[str]) -> Array:
    """Neither blank nor known."""
    return flags(values.is_valid()) & ~among(values, known)


def texts(values: pa.Array, name: str, blank: Collection[str] = BLANK) -> pa.Array:
    """Trimmed text, null where blank. Whole numbers that a data frame has turned into floats are whole again."""
    if values.null_count == len(values):
        return pa.nulls(len(values), TEXT)
    if pa.types.is_floating(values.type):
        values = pc.if_else(pc.is_nan(values), None, values)
        exact = 2.0 ** (53 if values.type == REAL else 24)
        if name.endswith("_id") and (pc.max(pc.abs(values)).as_py() or 0) >= exact:
            raise InputError(f"{name} is stored as floats too large to be exact: export it as text or integers")
        with suppress(pa.ArrowInvalid):
            values = values.cast(pa.int64())
    try:
        text = pc.utf8_trim_whitespace(values.cast(TEXT))
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise InputError(f"{name} has the type {values.type}; expected text or a number") from None
    empty = pc.is_in(text, pa.array(blank))
    return pc.if_else(empty, None, text) if empty.true_count else text


def words(values: pa.Array, name: str) -> pa.Array:
    """Text whose letter case means nothing."""
    return pc.utf8_lower(texts(values, name))


def listed(value: object) -> str | None:
    """The words of a list or an object, as one text. An object that has a name is that name."""

    def leaves(part: object) -> Iterator[str]:
        if isinstance(part, dict):
            part = part.get("name") or list(part.values())
        if isinstance(part, list | tuple | dict):
            for inner in [part] if isinstance(part, dict) else part:
                yield from leaves(inner)
        elif isinstance(part, str):
            yield part

    return ", ".join(leaves(value)) or None


def labels(values: pa.Array, name: str) -> pa.Array:
    """Text, or lists of it."""
    if values.type.num_fields:
        plain = pa.types.is_list(values.type) and values.type.value_type == TEXT and not values.values.null_count
        values = pc.binary_join(values, ", ") if plain else pa.array(map(listed, values.to_pylist()), TEXT)
    return texts(values, name)


class Ids(NamedTuple):
    text: pa.Array
    keys: Array
    rounded: Array
    """Written as a float, which may have lost its last digits."""


def ids(values: pa.Array, name: str, verbatim: bool) -> Ids:
    """Each distinct id is looked at once."""
    coded = pc.dictionary_encode(values if values.type == TEXT else texts(values, name, [""]), null_encoding="encode")
    distinct, index = texts(coded.dictionary, name, [""] if verbatim else BLANK), coded.indices.to_numpy()
    if (pc.max(pc.binary_length(distinct)).as_py() or 0) > MAX_ID:
        raise InputError(f"a {name} is longer than the limit of {MAX_ID} bytes")
    rounded = np.zeros(len(distinct), bool)
    if not verbatim and pc.match_substring_regex(distinct, f"{_ROUNDED}|{_WHOLE_FLOAT}").true_count:
        rounded = flags(pc.match_substring_regex(distinct, _ROUNDED))
        distinct = pc.replace_substring_regex(distinct, _WHOLE_FLOAT, r"\1")
    unchanged = values.type == TEXT and distinct.equals(coded.dictionary)
    return Ids(values if unchanged else distinct.take(index), keys_of(distinct.fill_null(""))[index], rounded[index])


def numbers(values: pa.Array, name: str) -> Array:
    """Floats, NaN where unreadable. A decimal comma is a point."""
    with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return values.cast(REAL, safe=False).to_numpy(zero_copy_only=False)
    text = pc.replace_substring(texts(values, name), "\N{MINUS SIGN}", "-")
    text = pc.if_else(pc.match_substring_regex(text, _NUMBER), pc.replace_substring(text, ",", "."), None)
    return text.cast(REAL).to_numpy(zero_copy_only=False)


def points(values: pa.Array) -> tuple[Array, Array]:
    """The latitude and longitude of points in WKT or WKB, which may be in hexadecimal. NaN for all else."""
    values = values.storage if isinstance(values, pa.ExtensionArray) else values
    binary = "binary" in str(values.type) and not values.type.num_fields
    coded = pc.dictionary_encode(values if binary else texts(values, "point"), null_encoding="encode")
    distinct = coded.dictionary
    if binary:
        x, y = np.array([_wkb_point(data or b"") for data in distinct.to_pylist()]).T
    else:
        x, y = (numbers(part, "point").copy() for part in pc.extract_regex(distinct, _WKT).flatten())
        for place in np.flatnonzero(flags(pc.match_substring_regex(distinct, _HEX))):
            x[place], y[place] = _wkb_point(bytes.fromhex(distinct[place].as_py().rpartition("x")[2]))
    return y[coded.indices.to_numpy()], x[coded.indices.to_numpy()]


def _wkb_point(data: bytes) -> tuple[float, float]:
    """A byte order, a type that PostGIS may flag as followed by a reference system, and the coordinates."""
    order = "<" if data[:1] == b"\1" else ">"
    with suppress(struct.error):
        (kind,) = struct.unpack_from(f"{order}I", data, 1)
        system, x, y = struct.unpack_from(f"{order}Idd", data, 5 if kind & _HAS_SRID else 1)
        if (kind & 0xFFFF) % 1000 == 1 and (system == WGS84 or not kind & _HAS_SRID):
            return x, y
    return np.nan, np.nan
