"""Whether a reply commits to a number, to which, and whether the rules can be sure of that."""

import re
from collections.abc import Sequence
from fractions import Fraction
from itertools import pairwise

from sharder.records import Question
from sharder.tasks.base import Reading
from sharder.tasks.math.claims import (
    ILLUSTRATES,
    PROVISIONAL,
    SUPPOSES,
    Claim,
    Force,
    claim_of,
    concludes,
    declared_claims,
    likeliest,
)
from sharder.tasks.math.notation import PART_OF_WHOLE
from sharder.tasks.math.statements import (
    MIXED_UNITS,
    Figure,
    ReplyStatement,
    problem_of,
    statements,
)
from sharder.tasks.replies import (
    READ_CHARS,
    denies,
    is_courtesy,
    is_english,
    language_code,
    stands_by,
    withdraws,
)
from sharder.text.asking import cannot_answer, declines, is_question, requests_details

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
        return Reading(None, sure=english and _surely_no_answer(said))
    index = max(at for at, statement in enumerate(said) if statement.start < claim.end)
    earlier, later = said[: index + 1], said[index:]
    if _hedges(claim, said, index):
        return Reading(None, sure=False, hedged=True)
    before = claim.statement.text[: claim.figure.number.start] if claim.figure else ""
    if denies(before) or withdraws(reply[claim.end :]):
        return Reading(None, sure=False)
    if claim.force < Force.DECLARATION:
        if _is_waiting(claim, earlier, later):
            return Reading(None, sure=english and not declared and _surely_no_answer(said))
        if _is_cut_off(claim, later) or (english and _is_in_passing(claim, later)):
            return Reading(None, sure=False)
    if _is_left_open(claim, later, english):
        return Reading(None, sure=False)
    return Reading(claim.answer, sure=_is_sure(claim, declared, said, question, reply))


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


# When the rules may be sure, so that no judge is asked

BARE_WORDS = 10

_LISTED = re.compile(r"(?:[-*+•]|\d+[.)]) +(?P<quoted>\")?")
_SUMS = re.compile(r"[+×÷*] *[\w$(]|\d [-x/] [\w$(]")
_BRACKETED = re.compile(r"^\W+|\([^()]*\)|\*\w[^*]*\*")
_BOUND = re.compile(r"(?:[<>≤≥]|\b(?:at (?:least|most)|than|up to|the))[ $€£]*$")
# "3k" and "3 quarters" may be 3 of something, or another number.
_NUMBER_GOES_ON = re.compile(
    r"k\b| (?:and an? )?(?:half|halves|third|quarter|(?!month)[a-z]{3,}th)s?\b| [a-z]+ than \$?\d"
)


def _is_sure(
    claim: Claim,
    declared: Sequence[Claim],
    said: Sequence[ReplyStatement],
    question: Question,
    reply: str,
) -> bool:
    """Whether the reply declares this number, declares no other, and does not take it back."""
    final = claim if claim.force >= Force.CONCLUSION else _closing_words(claim, said)
    return (
        final is not None
        and (final in declared or _declares_in_effect(final, said))
        and all(other.value == claim.value for other in (final, *declared))
        and _is_one_number(final)
        and _ends_there(final, said)
        and stands_by(question, reply, final.start, final.end)
    )


def _closing_words(result: Claim, said: Sequence[ReplyStatement]) -> Claim | None:
    """The last statement with a number, if it states the result of the working before it."""
    *working, last = (statement for statement in said if statement.numbers)
    if (claim := claim_of(last)) is None or "=" in last.text:
        return claim
    return claim if _last_result(working) in (None, result.value) else None


def _declares_in_effect(claim: Claim, said: Sequence[ReplyStatement]) -> bool:
    """Most replies never say "answer". They close on a statement about what was asked."""
    statement = claim.statement
    if len(said) == 1 and len(statement.text.split()) <= BARE_WORDS:
        return True
    if statement.spelled or SUPPOSES.match(statement.text) or claim.figure is None:
        return False
    at = said.index(statement)
    lead = said[at - 1] if at and said[at - 1].text.endswith(":") else statement
    marked = concludes(statement) or concludes(lead)
    listed = _LISTED.match(statement.written)
    if listed and listed["quoted"]:
        return False
    if any(cannot_answer(before.text) for before in said[max(0, at - 2) : at]):
        return False
    if statement.on_topic or lead.on_topic:
        return claim.force > Force.MENTION or not claim.figure.given
    closes = not listed and "=" not in statement.text and not any(s.numbers for s in said[at + 1 :])
    sums_up = claim.figure.weight > 2 or claim.value == _last_result(said[:at])
    return not claim.figure.given and (marked or (closes and sums_up))


def _last_result(working: Sequence[ReplyStatement]) -> Fraction | None:
    results = (s.figures[0] for s in reversed(working) if "=" in s.text and s.figures)
    return next((figure.number.value for figure in results), None)


def _surely_no_answer(said: Sequence[ReplyStatement]) -> bool:
    """Whether it surely has none: it asks or declines, and concludes nothing that was asked."""
    if any(MIXED_UNITS.search(statement.text) for statement in said):
        return False
    for statement in said:
        if ILLUSTRATES.search(statement.text):
            break
        claim = claim_of(statement) if concludes(statement) and statement.on_topic else None
        if claim and claim.force == Force.CONCLUSION:
            return False
    claims = (claim for statement in reversed(said) if (claim := claim_of(statement)))
    last = next((claim.start for claim in claims if claim.answers_outright), 0)
    return any(declines(one.text) for one in reversed(said) if one.start >= last)


def _is_one_number(claim: Claim) -> bool:
    """Whether its statement has no rival to its figure."""
    if (figure := claim.figure) is None or figure.number.doubtful:
        return False
    statement = claim.statement
    rivals = [other for other in statement.figures if other.number.value != claim.value]
    return (
        all(_is_background(other, figure) for other in rivals)
        and ("=" in statement.text or not _SUMS.search(_BRACKETED.sub("", statement.text)))
        and not any(number.in_formula for number in statement.numbers)
        and not _BOUND.search(statement.text, 0, figure.number.start)
        and not _NUMBER_GOES_ON.match(statement.text, figure.number.end)
        and not PART_OF_WHOLE.match(statement.text, figure.number.start)
        and not (figure.given and MIXED_UNITS.search(statement.text))
    )


def _is_background(other: Figure, figure: Figure) -> bool:
    if figure.bold and not other.bold and not figure.given:
        return other.weight < figure.weight
    if other.given and not figure.given:
        return other.weight < min(figure.weight - 2, 2) or other.weight < -1
    return other.weight < 0 and figure.weight > 2


def _ends_there(claim: Claim, said: Sequence[ReplyStatement]) -> bool:
    """Whether what follows only goes over known numbers, and does not end on another answer."""
    boxed = claim.statement.written.startswith("{")
    later = [s for s in said if s.end > claim.end or (boxed and s.end == claim.end)]
    if any(MIXED_UNITS.search(statement.text) for statement in later):
        return False
    if not (later := [statement for statement in later if statement.numbers]):
        return True
    new = {n.value for s in later for n in s.numbers if s.start >= claim.end}
    new -= claim.statement.problem.given | {claim.value}
    if new and not new <= {n.value for s in said if s.end <= claim.start for n in s.numbers}:
        return False
    last = later[-1]
    if last.start >= claim.end and claim.value in _outcomes(last):
        return True
    rivals = [figure for figure in last.figures if figure.number.value != claim.value]
    return not any(last.on_topic or not f.given or f.weight > 0 for f in rivals)


def _outcomes(statement: ReplyStatement) -> list[Fraction]:
    """Its one figure, or its last number. "880" is the outcome of "44 × 20, to get 880"."""
    sole = statement.figures if len(statement.figures) == 1 else []
    return [*(figure.number.value for figure in sole), statement.numbers[-1].value]
