"""Find user ids in free text, such as a rejected row or a message, knowing only their keys."""

import json
import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sidetrip.arrays import Array
from sidetrip.keys import keys_of

NOT_IN_A_NAME = r"\x00-\x2c/:-@\[-\^`{-\x7f"
SEPARATORS = (
    r",;|\t\r\n\"",  # an id is a whole field,
    r"\x00-\x20,;|/=\"'()\[\]{}",  # or a word with any punctuation inside, as an address is,
    NOT_IN_A_NAME,
    rf"{NOT_IN_A_NAME}.",  # or a file's name,
    rf"{NOT_IN_A_NAME}._\-",  # or a part of one
)
ORDINARY = re.compile(r".{,2}|[\d.]{,4}")
"""Outside quotes, such a word of a message is a word or a count, even if it is also somebody's id."""
HIDDEN = "..."


def mentions(texts: pa.Array, users: Array) -> Array:
    found = np.zeros(len(texts), bool)
    for separators in SEPARATORS:
        split = pc.split_pattern_regex(texts.fill_null(""), f"[{separators}]")
        listed = np.isin(keys_of(pc.utf8_trim_whitespace(pc.list_flatten(split))), users)
        found[pc.list_parent_indices(split).to_numpy()[listed]] = True
    return found


def _hidden(text: str, users: Array) -> str:
    quoted = set(re.findall(r"(?<=['\"])[^'\"]+(?=['\"])", text))
    words = {word.strip() for separators in SEPARATORS for word in re.split(f"[{separators}]", text)}
    suspects = sorted(quoted | {word for word in words if not ORDINARY.fullmatch(word)}, key=len, reverse=True)
    for word, listed in zip(suspects, np.isin(keys_of(pa.array(suspects, pa.string())), users), strict=True):
        if listed:
            text = re.sub(rf"(?<![A-Za-z0-9]){re.escape(word)}(?![A-Za-z0-9])", HIDDEN, text)
    return text


def _paths_hidden(setting: Any, users: Array) -> Any:
    if isinstance(setting, dict):
        return {name: _paths_hidden(value, users) for name, value in setting.items()}
    return _hidden(setting, users) if isinstance(setting, str) and "/" in setting else setting


def redacted(run: dict[str, Any], users: Array) -> dict[str, Any]:
    """A row of `runs` whose messages and paths name none of the users."""
    if not len(users):
        return run
    changes = {name: _hidden(run[name], users) for name in ("message", "input") if run.get(name)}
    notes, config = json.loads(run.get("notes") or "[]"), json.loads(run.get("config") or "{}")
    if (new_notes := [_hidden(note, users) for note in notes]) != notes:
        changes["notes"] = json.dumps(new_notes)
    if (new_config := _paths_hidden(config, users)) != config:
        changes["config"] = json.dumps(new_config)
    return run | changes
