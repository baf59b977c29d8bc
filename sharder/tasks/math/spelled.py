"""Numbers that are written in words, rewritten in digits."""

import re

from sharder.tasks.math.numerals import scale_words
from sharder.text.number_words import number_words

_PARTS = {"half": 2, "halves": 2, "third": 3, "quarter": 4, "fourth": 4, "fifth": 5, "tenth": 10}
_ENGLISH_IDIOMS = [
    (re.compile(rf"\b(\d+)[- ]({'|'.join(_PARTS)})s?\b"), lambda m: f"{m[1]}/{_PARTS[m[2]]}"),
    (re.compile(r"\bhalf an? (?=dozen|[mb]illion)"), lambda m: "0.5 "),
    (re.compile(r"\ba (?=dozen|[mb]illion)"), lambda m: "1 "),
]


def in_digits(text: str, language: str, ordinals: bool = False) -> str:
    """ "twenty-one" becomes "21", and "two and a half million" "2 and a half million"."""
    code = re.split("[-_]", language)[0]
    for start, end, digits, value, is_ordinal in reversed(number_words(text, code)):
        scales_another = text[start:end] in scale_words(code) and (
            value >= 10**6 or text.endswith("half ", 0, start)
        )
        if (ordinals or not is_ordinal) and not scales_another:
            text = text[:start] + digits + text[end:]
    if code == "en":
        for idiom, written in _ENGLISH_IDIOMS:
            text = idiom.sub(written, text)
    return text
