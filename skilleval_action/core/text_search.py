"""Scores texts by how near they are to a query, with BM25."""

import re
from collections.abc import Sequence

STEM_LETTERS = 6


def scores(texts: Sequence[str], *queries: str) -> list[float]:
    """Sum each text's scores for the queries, rounded so that every machine gives one order."""
    documents = [_stems(text) for text in texts]
    known = set().union(*documents)
    if not (terms := [term for query in queries for term in sorted(known & {*_stems(query)})]):
        return [0.0] * len(texts)
    import bm25s

    index = bm25s.BM25()
    index.index(documents, show_progress=False)
    return [round(float(score), 3) for score in index.get_scores(terms)]


def _stems(text: str) -> list[str]:
    """List the first letters of each word, and single characters of scripts without spaces."""
    words = re.findall(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]{2,}", text.lower())
    return [word[:STEM_LETTERS] for word in words]
