"""Distances between category names, by spaCy's word vectors (Masud 2021, equation 4.2)."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from sidetrip.arrays import Array, ratio
from sidetrip.errors import InputError

UNUSED_PARTS = ("tok2vec", "tagger", "parser", "senter", "attribute_ruler", "lemmatizer", "ner")


def require_model(model: str) -> None:
    if find_spec("spacy") is None:
        raise InputError(f"the novel filter needs spaCy: pip install '.[novel]' && python -m spacy download {model}")
    if not (Path(model).is_dir() or (model.isidentifier() and find_spec(model))):
        raise InputError(
            f"the spaCy model {model!r} (novel.model) is missing. Get it with: python -m spacy download {model}"
        )


def word_vectors(names: Sequence[str], model: str) -> Array:
    import spacy

    language = spacy.load(model, exclude=UNUSED_PARTS)
    if not language.vocab.vectors.size:
        raise InputError(f"the spaCy model {model!r} (novel.model) has no word vectors; en_core_web_lg has")
    return np.array([language.make_doc(name.replace("_", " ")).vector for name in names], float)


def distances(vectors: Array) -> Array:
    """`1 - cosine`, clipped to [0, 1]. A name without a vector is at 0 from itself and at NaN from the others."""
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    units = ratio(vectors, lengths)
    table = np.where(lengths * lengths.T > 0, np.clip(1 - units @ units.T, 0, 1), np.nan)
    np.fill_diagonal(table, 0)
    return table
