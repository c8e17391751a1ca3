"""Search terms of English and Chinese text."""

import re

STOP_WORDS = frozenset(
    """a all an and any are as at be by can did do does for from give has have how i in is it its
    many me much my of on or our tell that the there this to was we were what when where which who
    why with you""".split()
)
STEM_LENGTH = 6


def extract_terms(text: str) -> set[str]:
    """Return the word stems and Chinese character pairs of `text`.

    Each is a substring of the case-folded text, so a document need not be tokenized to match it.
    """
    text = text.casefold()
    words = set(re.findall(r"[^\W_\u3400-\u9fff]+", text)) - STOP_WORDS
    stems = {w[:STEM_LENGTH].removesuffix("s") if w.isalpha() and len(w) > 3 else w for w in words}
    return {stem for stem in stems if len(stem) > 1} | set(
        re.findall(r"(?=([\u3400-\u9fff]{2}))", text)
    )
