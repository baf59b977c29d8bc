"""Where a reply declares its answer, and whether it later takes it back.

The tasks with short answers share one rule: they are sure only of a reply that declares one answer
and does not take it back. Whatever else they read is a guess, which a judge can settle.
"""

import re
from dataclasses import dataclass

from sharder.records import Question
from sharder.tasks.base import Reading
from sharder.text.asking import cannot_answer, declines, is_question, requests_details
from sharder.text.language import ENGLISH

READ_CHARS = 50_000
"""Of a longer reply only the end is read, where its answer is."""
LINE_CHARS = 600
ABBREVIATED = (
    r"(?i:(?<=\b[md]r)|(?<=\bmrs)|(?<=\be\.g)|(?<=\bi\.e)|(?<=approx)"
    r"|(?-i:(?<=\bMs)|(?<=\.[a-zA-Z])(?=\. [a-z])))"  # as in "9 p.m. and"
)
"""Matches before a full stop that ends no sentence."""

_MARKER = re.compile(
    r"(?=[\\\#abcjro]|[^\0-\x7f])"  # changes no match, and rules most places out at a glance
    r"(?:(?P<box>\\(?:boxed|fbox)\b\s*+)|^\#{4}(?=\ *+[-$]*\d\S*\s*$)"
    r"|\b(?:answer|(?:correct|right|best)\ (?:option|choice|one))"
    r"(?:[*_\ ]{0,4}[:=]|[*_\ ]{0,4}$(?<![a-z]\ answer)|(?<=final\ answer)$"
    r"|(?:(?<![a-z]\ answer)|(?<=final\ answer))[*_]{0,2}\ [-–—](?=\ )"
    r"|(?:\ (?:to|for|based|here)\b[\w'\ ]{0,50}?)?[*_]{0,2}"
    r"\ (?:is|remains|(?:would|will|should|must)\ be)\b(?:\ (?:still|indeed|therefore|thus))?"
    r"(?:[*_\ ]{0,3}:)?)"
    # These only point a guess to the right place. The words around them cannot be read.
    r"|(?:\b(?:antwort|antwoord|respuesta|resposta|risposta|réponse|ответ|odpowiedź|cevap"
    r"|jawaban|jibu)\b|答案|答え|正解|故选|정답|उत्तर|উত্তর|الإجابة|คำตอบ)"
    r"(?:(?:\ \w+)?\ (?:ist|lautet|es|est|é|è|is)\b|[是为はが은는])?[*_\ ]{0,4}:?)",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_BRACE = re.compile(r"\\.|[{}]", re.DOTALL)
_GAP = re.compile(r"(?:[\s:]|[*_]{1,3}(?=[\s:]))*+")
_DISPLAY = re.compile(r"\$\$[^$]{1,600}\$\$|\\\[.{1,600}?\\\]", re.DOTALL)
_SENTENCE_END = re.compile(rf"(?:(?!{ABBREVIATED})\.|[!?])[*_]*+(?=\s|\Z)|[\n。]")
_UNCOMMITTED = re.compile(
    r"\b(?:if|whether|unless|suppose|example|e\.g|might|may|maybe|perhaps|possibly|could|either|(?<!\()or"
    r"|not|cannot|never|thought|said|says?|claim\w*|previous\w*|earlier|initial answer|so far"
    r"|wait|actually|but)\b"
    r"|n't\b",
    re.IGNORECASE,
)
_NEGATION = re.compile(r"(?:\bnot|n't)\b(?!\W*(?:\w+ )?\W*(?:\d|[A-Z]\b|answer|right|correct))")
_REASON = re.compile(r"^\W*+(?:since|because)\b[^,]*+,|\b(?:because|since)\b.*", re.I | re.S)
_RETRACTS = re.compile(
    r"\b(?:wait[,.!]|sorry|oops|hmm+|(?:my|a) mistake|scratch that|disregard|retract|kidding"
    r"|take (?:that|it) back|mis(?:read|calc|count)\w*|(?:is|was|'s) (?:wrong|incorrect))",
    re.IGNORECASE,
)
_TAKES_BACK = re.compile(
    rf"{_RETRACTS.pattern}|\b(?:wait|actually|mistake\w*|wrong|incorrect|correction|instead|but"
    r"|however|ignore"
    r"|re(?:calc|consider|check|think|vis|do)\w*|second thought|alternatively|otherwise|guess"
    r"|unsure|doubt|no(?=[,.!:]|\s*$))\b"
    r"|(?:\bnot|n't|cannot)\b",
    re.IGNORECASE,
)
_WITHDRAWS = re.compile(
    r"\A[^\n]{0,30}?\s*+\W*+(?:(?:wait|no|oh|hmm+|sorry|but|actually)\W++)*+"
    r"(?:(?:that|this|which)(?: answer)?"
    r"(?:(?: is| was|'s) (?:wrong|incorrect|not (?:right|correct))"
    r"| (?:cannot|can't|isn't) (?:be )?(?:right|correct))|(?:scratch|disregard|ignore|make) that"
    r"|i take (?:that|it) back|just kidding)\b",
    re.IGNORECASE,
)
_DENIES = re.compile(
    r"(?:\bnot|n't|\bnever|≠|anything but|(?<!no )(?<!not )\b(?:more|less|fewer|greater) than)"
    r"(?: be| equal(?: to)?)?[ *$€£\\(]*\Z",
    re.IGNORECASE,
)
_COURTESY = re.compile(
    r"\W*+(?:(?:please )?(?:let me know if|feel free|don't hesitate)|(?:i )?hope|thank|if\b"
    r"|(?:please )?(?:note|keep in mind)\b"
    r"|is there (?:any|another)|would you like|do you have any)"
    r"|.{0,200}(?:not|n't) (?:\w+ly )?(?:change|affect|alter|matter|impact|relevant)",
    re.IGNORECASE,
)
_ASKS_ON = re.compile(r"\bHow (?:many|much|long|far|old)\b[^.?\n]{0,200}\?")
_BARE = re.compile(
    r"\\boxed.*|(?:[Aa]nswer\W*+)?(?:[A-Z]\W*|[^\w?]*+\d[^\w?]*+(?:\d[^\w?]*+)*+)", re.S
)
_OTHER_SCRIPT = re.compile("[\u0400-\u1cff\u3040-\ud7ff]")  # Greek is left out, for formulas
_ENGLISH_WORD = re.compile(
    r"\b(?:the|is|are|you|of|and|it|that|this|what|how|please|answer|she|he|they|has|there)\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Declaration:
    text: str
    """What a box holds, or else the rest of the line after words such as "the answer is"."""
    start: int
    end: int
    boxed: bool

    @property
    def sentence(self) -> str:
        """As much of the text as is surely about the answer."""
        end = None if self.boxed else _SENTENCE_END.search(self.text)
        return self.text[: end.end()] if end else self.text

    @property
    def sentence_end(self) -> int:
        return self.end - len(self.text) + len(self.sentence)


def declarations(reply: str) -> list[Declaration]:
    """In order. Words that only lead up to another, as in "the answer is: \\boxed{5}", are none."""
    markers = list(_MARKER.finditer(reply))
    found: list[Declaration] = []
    for marker, following in zip(markers, [*markers[1:], None], strict=False):
        if found and found[-1].boxed and marker.start() < found[-1].end:
            continue
        limit = following.start() if following else len(reply)
        one = _box(reply, marker) if marker["box"] else _phrase(reply, marker, limit)
        if one and one.text.strip("*_$ "):
            found.append(one)
    return found


def stands_by(question: Question, reply: str, start: int, end: int) -> bool:
    """Whether what is said between `start` and `end` is said outright, and not taken back."""
    lead = _SENTENCE_END.split(reply[max(0, start - LINE_CHARS) : start])[-1]
    said, after = reply[start:end], reply[end:]
    if not is_english(question, reply):  # only a last line with no prose on it can be trusted
        bare = _BARE.fullmatch(said) is not None
        return bare and not re.search(r"[^\W\d_]|\?", re.sub("(?i)answer", "", lead) + after)
    if not _SENTENCE_END.match(said.rstrip("*_")[-1:]):
        stop = _SENTENCE_END.search(after)
        cut = stop.end() if stop else len(after)
        said, after = said + after[:cut], after[cut:]
    if is_question(said):
        return False
    sentence = _REASON.sub("", lead + said)
    if _NEGATION.search(question.full[-LINE_CHARS // 4 :]):  # asked "who is not", it will say "not"
        sentence = _NEGATION.sub("", sentence)
    if _UNCOMMITTED.search(sentence) or retracts(sentence):
        return False
    if _ASKS_ON.search(after) or retracts(after):
        return False
    later = ". ".join(one for one in _SENTENCE_END.split(after) if not is_courtesy(one))
    return not (takes_back(later) or requests_details(later) or cannot_answer(later))


def retracts(text: str) -> bool:
    """Narrower than `takes_back`, for the prose after code, which is full of "not" and "but"."""
    return _RETRACTS.search(text) is not None


def withdraws(after: str) -> bool:
    """Whether the words right after an answer say outright that it is wrong."""
    return _WITHDRAWS.match(after) is not None


def denies(before: str) -> bool:
    """Whether the words right before a value rule it out, as "not" and "more than" do."""
    return _DENIES.search(before[-40:]) is not None


def is_courtesy(sentence: str) -> bool:
    """Whether it is an offer or a remark that leaves an answer standing."""
    return _COURTESY.match(sentence) is not None


def takes_back(text: str) -> bool:
    """Whether it has a word with which one could go back on an answer. Most such texts do not."""
    return _TAKES_BACK.search(text) is not None


def is_english(question: Question, reply: str) -> bool:
    """Whether the rules can read its prose. A model may also reply in another language unasked."""
    if not language_code(question).startswith(ENGLISH):
        return False
    if not reply.isascii() and len(_OTHER_SCRIPT.findall(reply[-2000:])) > 3:
        return False
    words = re.findall(r"(?<![\\\w])[^\W\d_]{2,}", reply[-200:])
    return len(words) < 3 or _ENGLISH_WORD.search(reply) is not None


def language_code(question: Question) -> str:
    return question.language or ENGLISH


def _box(reply: str, marker: re.Match[str]) -> Declaration | None:
    start, depth = marker.end(), 0
    if bare := re.match(r"[\w.,-]*\w", reply[start : start + 40]):  # \boxed 5
        return Declaration(bare[0], marker.start(), start + bare.end(), boxed=True)
    if not reply.startswith("{", start):
        return None
    for brace in _BRACE.finditer(reply, start, start + 4 * LINE_CHARS):
        depth += (brace[0] == "{") - (brace[0] == "}")
        if depth == 0:
            text = reply[start + 1 : brace.start()].strip()
            return Declaration(text, marker.start(), brace.end(), boxed=True)
    return None


def _phrase(reply: str, marker: re.Match[str], limit: int) -> Declaration | None:
    start = gap.end() if (gap := _GAP.match(reply, marker.end())) else marker.end()
    display = _DISPLAY.match(reply, start)
    line = display[0] if display else reply[start : start + LINE_CHARS].partition("\n")[0]
    if line.strip() in ("$$", "\\["):
        return None
    if start + len(line) > limit:  # another marker comes first: keep what ends before it, if any
        ends = [end.end() for end in _SENTENCE_END.finditer(reply, start, max(start, limit))]
        line = reply[start : ends[-1]] if ends else ""
    return Declaration(line.rstrip(), marker.start(), start + len(line.rstrip()), boxed=False)


# Free text, where the whole reply is the answer

BRIEF_CHARS = 600  # a longer reply has done some work, whatever it goes on to ask


def whole_reply(reply: str) -> Reading:
    """The reply, unless it only asks or declines."""
    if not reply.strip():
        return Reading(None)
    if declines(reply):
        return Reading(None if len(reply) <= BRIEF_CHARS else reply, sure=False)
    return Reading(reply)
