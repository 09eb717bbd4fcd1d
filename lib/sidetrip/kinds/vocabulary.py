"""The words of `words.toml`, and the plain form in which they are compared with a category's."""

import re
import tomllib
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from sidetrip.kinds.names import KINDS, Kind

Phrase = tuple[str, ...]

# Thai, Japanese and Chinese have no spaces, so each of their characters counts as a word.
_UNSPACED = r"\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_ACCENT_OR_APOSTROPHE = re.compile(r"[\u0300-\u036f'\u2019]")
_CAMEL_HUMP = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z])")
_PLURALS = (
    (re.compile(r"(?<=..)ies?$"), "y"),
    (re.compile(r"(ch|sh|ss|x)es?$"), r"\1"),
    (re.compile(r"(?<=..[^s])s$"), ""),
)


def _stem(word: str) -> str:
    for ending, singular in _PLURALS:
        word = ending.sub(singular, word)
    return word


def words_of(text: str) -> Phrase:
    """Without case, accents, plurals, punctuation or "and"."""
    decomposed = unicodedata.normalize("NFKD", _CAMEL_HUMP.sub(" ", text)).casefold()
    plain = unicodedata.normalize("NFC", _ACCENT_OR_APOSTROPHE.sub("", decomposed))
    return tuple(_stem(word) for word in _WORD.findall(plain) if word != "and")


@dataclass(frozen=True)
class Vocabulary:
    whole: dict[Phrase, Kind]
    phrases: dict[Phrase, Kind]
    vague: dict[Phrase, Kind]
    beginnings: dict[str, Kind]
    endings: dict[str, Kind]
    harmless: frozenset[Phrase]
    longest: int

    def by_affix(self, word: str) -> Kind | None:
        """The kind of the word's longest known ending, or else of its longest known beginning."""
        endings = (self.endings.get(word[cut:]) for cut in range(len(word)))
        beginnings = (self.beginnings.get(word[:cut]) for cut in range(len(word), 0, -1))
        return next(filter(None, (*endings, *beginnings)), None)


def entries(section: str) -> Iterator[tuple[str, Kind]]:
    """Each entry of one section of the file, as it is written, with its kind."""
    for kind in KINDS:
        for entry in re.split(r"[,\n]", _file().get(kind, {}).get(section, "")):
            if entry.strip():
                yield entry.strip(), kind


@cache
def _file() -> dict[str, dict[str, str]]:
    return tomllib.loads(files("sidetrip.kinds").joinpath("words.toml").read_text("utf-8"))


@cache
def vocabulary() -> Vocabulary:
    def by_phrase(section: str) -> dict[Phrase, Kind]:
        return {words_of(entry): kind for entry, kind in entries(section)}

    phrases = by_phrase("phrases") | by_phrase("harmless")
    return Vocabulary(
        whole=by_phrase("whole"),
        phrases=phrases,
        vague=by_phrase("vague"),
        beginnings={words_of(entry)[0]: kind for entry, kind in entries("beginnings")},
        endings={words_of(entry)[0]: kind for entry, kind in entries("endings")},
        harmless=frozenset(by_phrase("harmless")),
        longest=max(map(len, phrases)),
    )
