"""Whether a bullet that has an insight's words asserts them, or only lists or denies them.

An entailment model ignores word order, and misses a denial around a long sentence. So a language
model reads the order, and the entailment model also reads the few words around a claim alone.
"""

import re
from collections.abc import Iterable, Iterator, Sequence, Set
from fractions import Fraction
from itertools import pairwise

from sharder.text.sentences import sentences
from sharder.text.small_models import ENGLISH_ENTAILER, entail, order_gain
from sharder.text.values import numbers
from sharder.text.words import STOP_WORDS, content_lemmas

Term = str | Fraction

# Chosen on the tuning half of tests/measure/summary_judge.py.
READ_WORDS = 20
ORDER_GAIN = 1.3
GRAMMAR_GAIN = 4.5
"""Times the share of words such as "of" and "the", whose places are the easiest to foresee."""
ASIDE_WORDS = 10
# Log odds of a contradiction.
DENIES, CONTRADICTS, NEGATES = 3.8, 2.0, -4.0

_PAUSE = re.compile(r"[.,;:!?…](?:\s+|$)|[()\[\]|•—]|\s[-–/]\s")
_CLAUSE = re.compile(rf"{_PAUSE.pattern}|(?<=\sthat)\s|\s(?=(?:but|which|although|though)\s)")
_JOINT = re.compile(r"(?<=\w)[-,;/_+](?=\w)")
_NEGATION = re.compile(r"\b(?:not|no|never|none|nobody|nothing|neither|cannot)\b|n['’]t\b", re.I)


def load_models() -> None:
    """Both remember what they have read, so only the first call takes time."""
    order_gain("It is loaded.", "")
    _contradictions(_probes("It is loaded"))


def terms_of(text: str) -> set[Term]:
    return {*content_lemmas(text), *(number.value for number in numbers(text))}


def asserts(bullet: str, insight: str) -> bool:
    if bullet.split() == insight.split():
        return True
    bullet, wanted = " ".join(map(_unglued, bullet.split())), terms_of(insight)
    parts = [bullet[start:end] for start, end in sentences(bullet)]
    main = max(range(len(parts)), key=lambda index: len(terms_of(parts[index]) & wanted))
    around = [parts[0], *parts[main : main + 2], parts[-1]]
    return not (
        _is_keywords(bullet, insight)
        or _is_jumbled(bullet, insight)
        or (_calls_false(_asides(around, wanted)) and not _is_a_denial(insight))
        or _contradicts(parts[main], insight)
    )


def dismisses(line: str) -> bool:
    """Whether a line that stands alone says of something that it is false."""
    return len(line.split()) <= ASIDE_WORDS and min(_contradictions(_probes(line))) > DENIES


def _unglued(word: str) -> str:
    """A list with no spaces is no word. "State-of-the-art" and "1,000,000,000" are."""
    parts = _JOINT.split(word)
    return ", ".join(parts) if len(parts) > 4 else word


def _is_keywords(bullet: str, insight: str) -> bool:
    """Whether it cuts the insight's phrases into lone words. The insight's own lists may stay."""
    pieces = _pieces(_PAUSE, bullet)
    if len(pieces) < 4 or len(bullet.split()) > 1.5 * len(pieces):
        return False
    phrases = [terms_of(part) for part in re.split(rf"{_PAUSE.pattern}| and | or ", insight)]
    neighbours = [(terms_of(left), terms_of(right)) for left, right in pairwise(pieces)]
    return sum(any(a & phrase and b & phrase for phrase in phrases) for a, b in neighbours) > 1


def _is_jumbled(bullet: str, insight: str) -> bool:
    """Read where the insight's words are densest, and after the insight, which explains notes."""
    words, wanted = bullet.split(), terms_of(insight)
    shared = [terms_of(word) & wanted for word in words]
    start = max(
        range(max(1, len(words) - READ_WORDS + 1)),
        key=lambda start: (len(set().union(*shared[start : start + READ_WORDS])), start),
    )
    read = words[start : start + READ_WORDS]
    if len(read) < 2:
        return True
    grammar = sum(word.lower() in STOP_WORDS for word in read) / len(read)
    gain = order_gain(" ".join(read), f"{insight}\nIn short:")
    return gain < ORDER_GAIN + GRAMMAR_GAIN * grammar


def _asides(parts: Sequence[str], wanted: Set[Term]) -> Iterator[str]:
    """What opens and closes each sentence, short of the insight's own words."""
    for part in dict.fromkeys(parts):
        if not (clauses := [clause.split() for clause in _pieces(_CLAUSE, part)]):
            continue
        claim = [n for n, words in enumerate(clauses) if terms_of(" ".join(words)) & wanted] or [0]
        for index in sorted({0, max(claim[0] - 1, 0), claim[0], claim[-1], len(clauses) - 1}):
            words = clauses[index]
            own = [n for n, word in enumerate(words) if terms_of(word) & wanted]
            # A short clause may share a word with the insight by chance.
            if len(words) <= ASIDE_WORDS and 2 * len(own) <= len(terms_of(" ".join(words))):
                yield " ".join(words)
            elif own:
                ends = words[: own[0]][:ASIDE_WORDS], words[own[-1] + 1 :][-ASIDE_WORDS:]
                yield from filter(terms_of, map(" ".join, ends))  # a bare "No" is of the claim
            else:
                yield " ".join(words[:ASIDE_WORDS])


def _is_a_denial(insight: str) -> bool:
    """Then a bullet may well say "false", and only a contradiction tells against it."""
    return _calls_false(_pieces(_CLAUSE, insight))


def _calls_false(asides: Iterable[str]) -> bool:
    worded = (aside for aside in asides if terms_of(aside) or _NEGATION.search(aside))
    pairs = [pair for aside in worded for pair in _probes(aside)]
    return any(odds > DENIES for odds in _contradictions(pairs))


def _probes(aside: str) -> list[tuple[str, str]]:
    """The first is contradicted by "Myth", and the second by "Nobody said that"."""
    return [(f"{aside}.", "This is true."), ("Sources say this is true.", f"{aside}.")]


def _contradicts(sentence: str, insight: str) -> bool:
    """Where only one of them says "not", a slight sign of a contradiction is enough."""
    [odds] = _contradictions([(insight, sentence)])
    negated = len(_NEGATION.findall(sentence)) != len(_NEGATION.findall(insight))
    return odds > (NEGATES if negated else CONTRADICTS)


def _contradictions(pairs: Sequence[tuple[str, str]]) -> list[float]:
    return [odds.contradicted for odds in entail(ENGLISH_ENTAILER, pairs).values()]


def _pieces(separator: re.Pattern[str], text: str) -> list[str]:
    return [piece.strip() for piece in separator.split(text) if piece.strip()]
