"""A category is a list of paths, a path is a row of names, and a name is a row of words."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from sidetrip.kinds.names import SENSITIVE, Kind
from sidetrip.kinds.vocabulary import Phrase, vocabulary, words_of

_BETWEEN_PATHS = re.compile(r"[,;|\[\]{}\n\u3001\uff0c]|['\"]\s+['\"]")
_BETWEEN_STEPS = re.compile(r"[>:=\u203a\u2192]|(?<=\w\w)\.(?=\w\w)")
_BETWEEN_ALTERNATIVES = re.compile(r"[/()\uff08\uff09]")
_JSON_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})")
_PREPOSITIONS = frozenset({"of", "for", "with"})
_LONGEST_WORD = 60


class Reading(NamedTuple):
    kind: Kind
    sure: bool
    """False if it rests on a vague word, such as "center"."""


class Match(NamedTuple):
    end: int
    phrase: Phrase
    kind: Kind


@lru_cache(maxsize=65_536)
def kind_of(category: str | None) -> Kind:
    """The kind of a name, path, list or `key=value` tag: "other" if it is missing or not known."""
    text = _JSON_ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), category or "")
    reading = _choose(map(_read_path, _BETWEEN_PATHS.split(text)), _commonest)
    return reading.kind if reading else "other"


def _choose(readings: Iterable[Reading | None], pick: Callable[[list[Kind]], Kind]) -> Reading | None:
    """Sure readings come before vague ones, and among them, sensitive ones before the rest."""
    known = [reading for reading in readings if reading and reading.kind != "other"]
    sure = [reading for reading in known if reading.sure]
    kinds = [reading.kind for reading in sure or known]
    sensitive = [kind for kind in kinds if kind in SENSITIVE]
    return Reading(pick(sensitive or kinds), bool(sure)) if kinds else None


def _commonest(kinds: list[Kind]) -> Kind:
    return Counter(kinds).most_common(1)[0][0]


def _last(kinds: list[Kind]) -> Kind:
    return kinds[-1]


def _read_whole(text: str) -> Reading | None:
    kind = vocabulary().whole.get(words_of(text))
    return Reading(kind, sure=True) if kind else None


def _read_path(path: str) -> Reading | None:
    return _read_whole(path) or _choose(map(_read_step, _BETWEEN_STEPS.split(path)), _last)


def _read_step(step: str) -> Reading | None:
    return _read_whole(step) or _choose(map(_read_name, _BETWEEN_ALTERNATIVES.split(step)), _commonest)


def _read_name(name: str) -> Reading | None:
    return _read_whole(name) or _read_phrases(words_of(name)) or _read_vague(words_of(name))


def _read_phrases(words: Phrase) -> Reading | None:
    matches = [match for match in _matches(words) if match.kind != "other"]
    if not matches:
        return None
    preposition = next((at for at, word in enumerate(words) if word in _PREPOSITIONS), len(words))
    head = next((match for match in matches if match.end <= preposition), matches[0])
    if head.phrase not in vocabulary().harmless:
        head = next((match for match in matches if match.kind in SENSITIVE), head)
    return Reading(head.kind, sure=True)


def _read_vague(words: Phrase) -> Reading | None:
    kind = next(filter(None, (vocabulary().vague.get((word,)) for word in reversed(words))), None)
    return Reading(kind, sure=False) if kind else None


def _matches(words: Phrase) -> Iterator[Match]:
    """Known phrases from the last to the first. Each is as long as can be, and they do not overlap."""
    known, end = vocabulary(), len(words)
    while end:
        candidates = (words[start:end] for start in range(max(0, end - known.longest), end))
        phrase = next((phrase for phrase in candidates if phrase in known.phrases), words[end - 1 : end])
        if kind := known.phrases.get(phrase) or (len(phrase[0]) <= _LONGEST_WORD and known.by_affix(phrase[0])):
            yield Match(end, phrase, kind)
        end -= len(phrase)
