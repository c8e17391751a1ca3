"""Removing the parts of an answer that do not change its value."""

import re
import unicodedata

from harness_lab.numerals import MINUS_SIGNS

MAX_NESTING_DEPTH = 8
_ENCLOSING_PAIRS = dict(zip("\"'`*_“«„「『《【(", "\"'`*_”»“」』》】)", strict=True))
_LATEX_REPLACEMENTS = (
    (r"\\(?:text|textbf|mathrm|mathbf)\{([^{}]*)\}", r"\1"),
    (r"(?<=[0-9])\{,\}|,\\!", ","),
    (r"(?<=[0-9])(?=\\[dt]?frac)", " "),
    (r"\\[dt]?frac\{(-?[0-9]+)\}\{([0-9]+)\}", r"\1/\2"),
    (r"(?<!\\)\$\$?(?=\S)((?:\\\$|[^$\n]){1,200}?)(?<=[^\s\\])\$\$?(?![0-9])", r"\1"),
    (r"(?<!\S)\\[(\[]\s*([^\n]{1,200}?)\s*\\[)\]]", r"\1"),
    (r"(?m)^\s?(?:\\[\[\]]|\$\$)$", ""),
    (r"\\(?=[$%])", ""),
    (r"\\times\b", "×"),
)


def strip_markup(text: str) -> str:
    """Return `text` in Unicode form NFKC, without Markdown emphasis, fences or LaTeX wrappers."""
    # NFKC alone would turn 5² into 52, and 1½ into 11/2.
    text = re.sub("[⁻⁰¹²³⁴-⁹]+", r"^\g<0>", text)
    text = re.sub("[₀-₉]+", r"_\g<0>", text)
    text = re.sub("(?<=[0-9])(?=[¼-¾⅐-⅞])|(?<=[0-9]，)(?=[0-9])", " ", text)
    text = re.sub("(?<=[0-9])[\u202f\u2009](?=[0-9]{3})", ",", text)
    text = unicodedata.normalize("NFKC", text).replace("⁄", "/").replace("’", "'").replace("‘", "'")
    text = re.sub(f"[{MINUS_SIGNS}]", "-", re.sub("[\ufeff\u200b]", "", text))
    text = re.sub(
        r"(?m)^```\w*$|(?<![0-9a-zA-Z)])\*\*(?![/*])(?=\S)|(?<=[^\s/*])\*\*(?!\w)", "", text
    )
    text = re.sub(r"<answer>([^<]*)</answer>", r"Answer: \1", text)
    for pattern, replacement in _LATEX_REPLACEMENTS:
        text = re.sub(pattern, replacement, text)
    return text.strip()


def normalize_text(text: str) -> str:
    """Return `text` case-folded and evenly spaced, without enclosing quotes or a final period."""
    text = " ".join(text.casefold().split())
    for _ in range(MAX_NESTING_DEPTH):
        if len(text) < 2:
            break
        inner = text[1:-1]
        if text[-1] in ".。!" and text[-2] not in ".!":
            text = text[:-1].rstrip()
        elif _ENCLOSING_PAIRS.get(text[0]) == text[-1] and _is_one_item(inner, text[0]):
            text = inner.strip()
        else:
            break
    return re.sub(r"(?<![0-9]), ?|,(?![0-9]{3}(?![0-9])) ?| ?、 ?", ", ", text.replace(" ,", ","))


def _is_one_item(inner: str, opening: str) -> bool:
    """Return whether `opening` only decorates `inner`, unlike in `(1, 2)` or `__init__`."""
    excluded = {"(": "(),", "_": "_", "*": "*"}.get(opening, "")
    return bool(inner.strip()) and not any(character in inner for character in excluded)
