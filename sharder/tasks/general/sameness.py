"""Whether two short texts say the same. What is ignored must never tell two values apart."""

import re
import unicodedata
from collections.abc import Iterator

from sharder.tasks.unwrapping import plain_characters

_QUOTES = ("``", '""', "''", '„"', "«»", "「」", "『』", "《》")
_LATEX = re.compile(r"\$?\\(?:text\w*|math\w+)\{([^{}]*)\}\$?|^\$([^$]+)\$|\\\((.+?)\\\)")
_RAISED = re.compile("[⁺⁻]?[⁰¹²³⁴-⁹ⁿ]+(?![⁺⁻])")
_MIXED = re.compile(r"(?<=\d)(?=[¼-¾⅐-⅞])")
_STOP = re.compile(r"(?<=[^.])[.。।]\Z")
# `__init__` is a name, and `5!` and `n!` are factorials.
_DECORATED = re.compile(r"(\*{1,3})([^*].*)\1|(__?)(?![a-z_]+\Z)(.+)\3|(.*[^\W\d]{2}\W?)!+")
_ARTICLE = re.compile(r"^(?:the|an?) (?!(?:the|an)$)(?=[^\W\d]{2})", re.IGNORECASE)
_LETTERS = re.compile(r"[^\W\d_]+")
_GENOTYPE = re.compile(r"(?:([a-z])\1)+", re.IGNORECASE)
_SHORT_WORDS = ("no", "ok", "go", "up", "on", "am", "pm", "ad", "bc", "ml")
_TRUTH = {"yes": "true", "no": "false"}


def same_text(gold: str, answer: str, keep_case: bool = False) -> bool:
    """Marks may come off the answer as emphasis, but never off the gold text: `A` is not `A*`."""
    wanted = _bare(gold)
    fold = str if keep_case or is_symbol(wanted) else _folded
    return any(fold(form) == fold(wanted) for form in _forms(answer))


def normalized(text: str) -> str:
    """Without case, spacing, emphasis, a closing stop or an opening article. To search by."""
    *_, barest = _forms(text)
    return barest.lower()


def unescaped(text: str) -> str:
    r"""Markdown writes `A\*` for `A*`."""
    return re.sub(r"\\([*_#$%])", r"\1", text)


def is_symbol(text: str) -> bool:
    """Whether its case is part of its value, as in `Co`, `5 mW`, `NaCl` or `AaBb`."""
    if len(runs := _LETTERS.findall(text)) != 1 or runs[0].lower() in _SHORT_WORDS:
        return False
    (run,) = runs
    is_mixed = re.search("[a-z][A-Z]", run) and not re.search("[a-z]{3}", run)
    return bool(is_mixed or _GENOTYPE.fullmatch(run) or (len(run) == 2 and not run.islower()))


def _folded(text: str) -> str:
    return _TRUTH.get(lower := text.lower(), lower)


def _forms(answer: str) -> Iterator[str]:
    """The answer as it stands, and then with one layer of emphasis less each time."""
    yield (text := _bare(answer))
    while match := _DECORATED.fullmatch(text):
        yield (text := _bare(match[match.lastindex or 0]))
    yield unescaped(text)


def _bare(text: str) -> str:
    text = plain_characters(text).replace("\\ ", " ")
    text = _LATEX.sub(lambda match: match[match.lastindex or 0], text)
    # NFKC alone would make 102 of 10², and 11/2 of 1½.
    text = unicodedata.normalize("NFKC", _MIXED.sub(" ", _RAISED.sub(r"^\g<0>", text)))
    text = _STOP.sub("", " ".join(plain_characters(text).split()).replace("–", "-"))
    while len(text) > 2 and text[0] + text[-1] in _QUOTES:
        text = _STOP.sub("", text[1:-1].strip())
    return _ARTICLE.sub("", text)
