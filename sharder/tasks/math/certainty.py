"""When rules may be sure of what they read in a math reply, so that no judge is asked."""

import re
from collections.abc import Sequence
from fractions import Fraction

from sharder.records import Question
from sharder.tasks.general.declarations import stands_by
from sharder.tasks.math.claims import ILLUSTRATES, SUPPOSES, Claim, Force, claim_of, concludes
from sharder.tasks.math.statements import MIXED_UNITS, Figure, ReplyStatement
from sharder.tasks.math.wording import PART_OF_WHOLE
from sharder.text.asking import cannot_answer, declines

BARE_WORDS = 10

_LISTED = re.compile(r"(?:[-*+•]|\d+[.)]) +(?P<quoted>\")?")
_SUMS = re.compile(r"[+×÷*] *[\w$(]|\d [-x/] [\w$(]")
_BRACKETED = re.compile(r"^\W+|\([^()]*\)|\*\w[^*]*\*")
_BOUND = re.compile(r"(?:[<>≤≥]|\b(?:at (?:least|most)|than|up to|the))[ $€£]*$")
# "3k" and "3 quarters" may be 3 of something, or another number.
_GOES_ON = re.compile(
    r"k\b| (?:and an? )?(?:half|halves|third|quarter|(?!month)[a-z]{3,}th)s?\b| [a-z]+ than \$?\d"
)


def is_sure(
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


def surely_no_answer(said: Sequence[ReplyStatement]) -> bool:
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
    return any(declines(statement.text) for statement in said if statement.start >= last)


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
        and not _GOES_ON.match(statement.text, figure.number.end)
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
