"""One column of a file, of any type, to text, numbers or truth values."""

from collections.abc import Collection
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from sidetrip.arrays import Array
from sidetrip.errors import InputError
from sidetrip.ingest.rows import REAL, TEXT

YES = ("true", "t", "yes", "y", "1", "1.0", "x", "closed")
NO = ("false", "f", "no", "n", "0", "0.0", "open")
_NUMBER = r"^[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d{1,2})?$"


def texts(values: pa.Array, name: str) -> pa.Array:
    """Trimmed text, null where empty. Ids that a data frame has turned into floats are whole numbers again."""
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
    return pc.if_else(pc.equal(text, ""), None, text)


def numbers(values: pa.Array, name: str) -> Array:
    """Floats, NaN where unreadable. A decimal comma is a point."""
    with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return values.cast(REAL, safe=False).to_numpy(zero_copy_only=False)
    text = pc.replace_substring(texts(values, name), "\N{MINUS SIGN}", "-")
    text = pc.if_else(pc.match_substring_regex(text, _NUMBER), pc.replace_substring(text, ",", "."), None)
    return text.cast(REAL).to_numpy(zero_copy_only=False)


def flags(values: pa.Array) -> Array:
    return values.fill_null(False).to_numpy(zero_copy_only=False)


def among(values: pa.Array, words: Collection[str]) -> Array:
    return flags(pc.is_in(values, pa.array(words, TEXT)))


def words(values: pa.Array, name: str) -> pa.Array:
    """Text whose letter case means nothing."""
    return pc.utf8_lower(texts(values, name))


def unknown(values: pa.Array, known: Collection[str]) -> Array:
    """Neither blank nor known."""
    return flags(values.is_valid()) & ~among(values, known)
