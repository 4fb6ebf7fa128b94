"""Cuts text into the words, numbers and signs that are compared."""

from __future__ import annotations

import re
import string
import unicodedata
from collections import Counter

CURRENCY = "[$£¥€₹₩₽]"
DIGITS = r"\d+(?:[.,:/-]\d+)*(?:E[-+]\d+)?"
AMOUNT = rf"{CURRENCY}?-?{DIGITS}[%‰]?"
IDEOGRAPHS = "\u2e80-\u9fff"
TOKEN = re.compile(
    rf"""\({AMOUNT}\)                    # Accountants write a loss in parentheses.
    | (?<![\w)%])[-+]{AMOUNT}            # After a word, a dash is a hyphen.
    | {CURRENCY}-{DIGITS} | {CURRENCY}?{DIGITS}[%‰]?
    | [{IDEOGRAPHS}]                     # These scripts have no spaces, and wrap anywhere.
    | [^\W\d_{IDEOGRAPHS}]+
    | \S""",
    re.VERBOSE,
)
# Characters that look the same, or show nothing.
ALIKE = str.maketrans(
    "\u00b5\u2126\u2206\u2212\u2010\u2011\u00a0\u202f\u22c5\u2219",
    "\u03bc\u03a9\u0394---  \u00b7\u00b7",
    "\u00ad\u200b\u200e\u200f\u2060\ufeff",
)
# Capitals may be a style. The case of other alphabets tells Δ from δ.
LOWER_CASE = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


def normalized(text: str) -> str:
    return unicodedata.normalize("NFC", text).translate(ALIKE)


def is_compared(token: str) -> bool:
    """Punctuation is not, and neither are the signs that Markdown has a use for."""
    if len(token) > 1 or token.isalnum() or token in "%‰§†‡":
        return True
    return unicodedata.category(token) in ("Sc", "Sm", "So") and token not in "|~"


def tokens(text: str) -> Counter[str]:
    found = TOKEN.findall(normalized(text))
    return Counter(token.translate(LOWER_CASE) for token in found if is_compared(token))


def with_currencies_apart(found: Counter[str]) -> Counter[str]:
    """Adds `$` and `5` for each `$5`, since a cell may draw them at its two edges."""
    apart = Counter(found)
    for token, count in found.items():
        if len(token) > 1 and (sign := re.search(CURRENCY, token)):
            apart[sign[0]] += count
            apart[token.replace(sign[0], "")] += count
    return apart


def squeezed(text: str) -> str:
    return "".join(normalized(text).split())
