"""Whether a reply commits to a number, and to which."""

import re
from collections.abc import Sequence
from itertools import pairwise

from sharder.records import Question
from sharder.tasks.base import Reading
from sharder.tasks.general.declarations import (
    READ_CHARS,
    denies,
    is_courtesy,
    is_english,
    language_code,
    withdraws,
)
from sharder.tasks.math.certainty import is_sure, surely_no_answer
from sharder.tasks.math.claims import (
    ILLUSTRATES,
    PROVISIONAL,
    SUPPOSES,
    Claim,
    Force,
    concludes,
    declared_claims,
    likeliest,
)
from sharder.tasks.math.statements import (
    ReplyStatement,
    problem_of,
    statements,
)
from sharder.text.asking import cannot_answer, is_question, requests_details

_OFFERS = re.compile(r"more (?:accurate|precise)|\b(?:any|other|else|if (?!you (?:can|provide)))")
_SCENARIO = re.compile(r"^\W*(?:case|scenario|option|interpretation|possibility) [1-9a-d]\b", re.I)
_CHOOSES = re.compile(
    r"\b(?:let's|i'll|i will|we'll) (?:assume|go with)\b|\bmost (?:likely|common)\b"
)
_JOINS = re.compile(
    r"[% $]*(?:(?P<unit>[a-z]+),? +)?(?:or|to|[-–—])(?: +(?:maybe|perhaps|possibly))?[ $€£]*"
)
_BETWEEN = re.compile(r"(?<!difference )between[ $€£]+$")
_UNFINISHED = re.compile(
    r"(?:[=+×÷*/(:,-]|\b(?:the|an?|of|to|by|is|are|and|we|so|then|for|with|now|next))[ $]*$"
)
_DOUBTS = re.compile(
    r"\b(?:(?:is|are) (?:still )?(?:missing|unknown|unclear)"
    r"|(?:not|n't) (?:given|stated|specified|known)"
    r"|tell me|without knowing|i(?:'d)? need|maybe\b.*\bmaybe)\b"
)
_SUMS_UP = re.compile(r"\b(?:total|answer|so|therefore)\b")
_GOES_ON = re.compile(r"^\W*(?:now|next|then|finally|step \d)\b")


def read_reply(question: Question, reply: str) -> Reading:
    reply = re.sub(r"\A- (?=[\d.,]+\Z)", "-", reply[-READ_CHARS:])  # one entry is no list
    problem = problem_of(question.full, language_code(question)).as_worked_in(reply)
    said, declared = statements(reply, problem), declared_claims(reply, problem)
    english = is_english(question, reply)
    if (claim := likeliest(declared, said)) is None:
        return Reading(None, sure=english and surely_no_answer(said))
    index = max(at for at, statement in enumerate(said) if statement.start < claim.end)
    earlier, later = said[: index + 1], said[index:]
    if _hedges(claim, said, index):
        return Reading(None, sure=False, hedged=True)
    before = claim.statement.text[: claim.figure.number.start] if claim.figure else ""
    if denies(before) or withdraws(reply[claim.end :]):
        return Reading(None, sure=False)
    if claim.force < Force.DECLARATION:
        if _is_waiting(claim, earlier, later):
            return Reading(None, sure=english and not declared and surely_no_answer(said))
        if _is_cut_off(claim, later) or (english and _is_in_passing(claim, later)):
            return Reading(None, sure=False)
    if _is_left_open(claim, later, english):
        return Reading(None, sure=False)
    return Reading(claim.answer, sure=is_sure(claim, declared, said, question, reply))


def _is_in_passing(claim: Claim, later: Sequence[ReplyStatement]) -> bool:
    """Whether a figure that was not worked out counts something else, or comes with a doubt."""
    if (figure := claim.figure) is None or figure.bold or "=" in claim.statement.text:
        return False
    if figure.beside_the_point:
        return True
    doubts = (s for s in later if _DOUBTS.search(s.text) and not is_courtesy(s.text))
    return figure.weight <= 2 and not concludes(claim.statement) and any(doubts)


def _is_left_open(claim: Claim, later: Sequence[ReplyStatement], english: bool) -> bool:
    """Whether a figure is only passed on the way to a question or a doubt.

    Such a figure gets no credit, since one lucky guess would end a conversation as solved.
    """
    own, *after = later
    supposed = SUPPOSES.match(own.text) or ILLUSTRATES.search(own.text)
    if claim.figure is None or (claim.force >= Force.CONCLUSION and not supposed):
        return False
    asks_on = any(is_question(s.text) and not is_courtesy(s.text) for s in after)
    if not english:  # a courtesy cannot be told from a request, so the figure must be a known one
        return asks_on and claim.figure.given
    if asks_on or any(cannot_answer(s.text) for s in after):
        return True
    repeats = claim.force == Force.MENTION and claim.figure.given
    return repeats and bool(after) and not (own.on_topic or _SUMS_UP.search(own.text))


def _hedges(claim: Claim, said: Sequence[ReplyStatement], index: int) -> bool:
    """Whether the answer is a range, one of several, or holds in only one of several cases."""
    statement = said[index]
    if _has_alternative(claim, statement):
        return True
    if len(SUPPOSES.findall(statement.text)) > 1 and len(statement.figures) > 1:
        return True
    if SUPPOSES.search(statement.text):
        cases = [s for s in said[max(0, index - 4) : index + 5] if SUPPOSES.search(s.text)]
        return len({s.figures[0].number.value for s in cases if s.figures}) > 1
    if claim.force == Force.DECLARATION:
        return False
    scenarios = [at for at, other in enumerate(said) if _SCENARIO.match(other.written)]
    return len(scenarios) > 1 and not any(_CHOOSES.search(s.text) for s in said[scenarios[-1] :])


def _has_alternative(claim: Claim, statement: ReplyStatement) -> bool:
    text = statement.text
    for one, other in pairwise(sorted(statement.figures, key=lambda f: f.number.start)):
        left, right = one.number, other.number
        is_restated = one.percent != other.percent  # "12 pupils, or 20%"
        if is_restated or (left.value == claim.value) == (right.value == claim.value):
            continue
        gap = text[left.end : right.start]
        if gap.strip(" $€£%") == "and" and _BETWEEN.search(text, 0, left.start):
            return True
        if len(gap) < 40 and (joined := _JOINS.fullmatch(gap)):
            # "90 minutes or 1.5 hours" is one answer.
            unit = re.match(r" *([a-z]+s)\b", text[right.end :])
            if not (joined["unit"] and unit and unit[1][:3] != joined["unit"][:3]):
                return True
    return False


def _is_waiting(
    claim: Claim, earlier: Sequence[ReplyStatement], later: Sequence[ReplyStatement]
) -> bool:
    """Whether the figure is only the working so far, or an example, in a request for more."""
    requests = [s.text for s in later if _lacks(s.text) and not _OFFERS.search(s.text)]
    if claim.answers_outright:
        requests = [text for text in requests if not SUPPOSES.match(text)]  # it offers to redo it
    if requests:
        return True
    tentative = claim.force == Force.MENTION and claim.figure and claim.figure.weight < 0
    if (tentative or PROVISIONAL.search(later[0].text)) and any(is_question(s.text) for s in later):
        return True
    text = "\n".join(statement.written for statement in earlier).lower()
    return bool(claim.force == Force.MENTION or ILLUSTRATES.search(text)) and _lacks(text)


def _lacks(text: str) -> bool:
    return requests_details(text) or cannot_answer(text)


def _is_cut_off(claim: Claim, later: Sequence[ReplyStatement]) -> bool:
    """Whether the working goes on after its last result, and stops short of another."""
    last = later[-1].text
    if last.endswith((".", "!", "?")):
        return False
    if later[1:] and re.search(r"[\d)] [-+×÷*/] [ ($]*\d", last) and "=" not in last:
        return True  # it ends on a sum that it does not work out
    goes_on = any(_GOES_ON.match(s.text) for s in later if not s.figures)
    return goes_on or (claim.force < Force.CONCLUSION and bool(_UNFINISHED.search(last)))
