"""The places where a math reply puts a number forward, and the likeliest of them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from fractions import Fraction

from sharder.tasks.math.statements import Figure, Problem, ReplyStatement
from sharder.tasks.replies import Declaration, declarations
from sharder.text.asking import is_question

SUPPOSES = re.compile(
    r"(?:^\W*|[;:,] *(?:but |and |or )?)(?:(?:but|however,?) )?(?:if|otherwise)\b"
)
ILLUSTRATES = re.compile(
    r"\b(?:for (?:example|instance)|an example|example:|hypothetical|illustrat|let's say|suppose)"
)
PROVISIONAL = re.compile(r"\b(?:so far|(?:running|current|partial) total|subtotal)\b")

_CONCLUDES = re.compile(
    r"^[\W\d]*(?:so|therefore|thus|hence|in (?:total|all|conclusion|summary)|altogether|overall)\b"
    r"|\bis the (?:final )?answer\b"
)
_REMARK = re.compile(
    r"^\W*(?:note|keep in mind|remember|for (?:example|instance)|(?:to |let's |let me )?"
    r"(?:double-)?(?:check|verify)|verification)\b|\b(?:let me know|please|e\.g\.|would you like)"
)
_DIGRESSES = re.compile(
    r"^\W*if\b|\b(?:check|verif|breakdown|confirm|explanation|based on|here's (?:why|how))"
)
_CORRECTS = re.compile(
    r"\b(?:wait|actually|mistake|incorrect|correction|wrong|recalculat|sorry|oops|i mean)"
    r"|\bmake that\b|^\W*no\b"
)
_CHECKS = re.compile(r"(?:check|verify)(?:ing)? (?:the|our|my|this) \Z", re.IGNORECASE)


class Force(IntEnum):
    """How firmly a statement puts its figure forward as the answer."""

    MENTION = 1
    RESULT = 2
    CONCLUSION = 3
    DECLARATION = 4


@dataclass(frozen=True)
class Claim:
    force: Force
    statement: ReplyStatement
    figure: Figure | None
    """Null for a declared formula, such as `3√2`."""
    start: int
    end: int

    @property
    def value(self) -> Fraction | str:
        return self.figure.number.value if self.figure else self.statement.text

    @property
    def answers_outright(self) -> bool:
        """It is a conclusion about what was asked, or is marked as one by a word such as "so"."""
        statement = self.statement
        marked = statement.on_topic or concludes(statement)
        return self.force >= Force.CONCLUSION and marked

    @property
    def answer(self) -> str:
        if self.figure is None:
            return self.statement.written
        return self.figure.number.text + "%" * self.figure.percent


def declared_claims(reply: str, problem: Problem) -> list[Claim]:
    found = (
        _declared(one, reply, problem)
        for one in declarations(reply)
        if not _CHECKS.search(reply, max(0, one.start - 20), one.start)
    )
    return [claim for claim in found if claim]


def likeliest(declared: Sequence[Claim], said: Sequence[ReplyStatement]) -> Claim | None:
    """The last declaration, else conclusion, else result, unless the reply goes on to another."""
    if not (claims := _closing(declared[-1] if declared else None, said)):
        return None
    best = max(claims, key=_rank)
    rivals = [
        claim
        for claim in claims
        if claim.start > best.start and claim.value != best.value
        if not PROVISIONAL.search(claim.statement.text)
    ]
    if not rivals:
        return best
    between = [s.text for s in said if s.end > best.end and s.start < rivals[0].end]
    if any(map(_CORRECTS.search, between)):
        return max(rivals, key=_rank)
    goes_on = best.force < Force.DECLARATION and not any(map(_DIGRESSES.search, between))
    firm = [rival for rival in rivals if rival.force >= Force.RESULT]
    return max(firm, key=_rank) if goes_on and firm else best


def claim_of(statement: ReplyStatement) -> Claim | None:
    text = statement.text
    if is_question(text) or not statement.figures or _REMARK.search(text):
        return None
    if statement.spelled and text.endswith(":"):
        return None
    best, marked, on_topic = statement.figures[0], concludes(statement), statement.on_topic
    # The answer may happen to be a number that the question has too.
    if best.weight < (-2 if marked and (on_topic or "the answer" in text) else 0):
        if statement.spelled and not marked:
            return None
        force = Force.MENTION
    elif SUPPOSES.match(text):
        force = Force.RESULT
    elif marked or (on_topic and best.weight >= 0 and "=" not in text):
        force = Force.CONCLUSION
    elif best.weight > 2:
        force = Force.CONCLUSION if best.bold else Force.RESULT
    else:
        force = Force.RESULT if re.search(r"[=≈]|\btotal\b[^:]*:", text) else Force.MENTION
    return Claim(force, statement, best, statement.start, statement.end)


def concludes(statement: ReplyStatement) -> bool:
    return _CONCLUDES.search(statement.text) is not None


def _rank(claim: Claim) -> tuple[Force, int]:
    return claim.force, claim.start


def _closing(declared: Claim | None, said: Sequence[ReplyStatement]) -> list[Claim]:
    """The claims from the end back to the last declaration, or else to the last conclusion."""
    claims = []
    for statement in reversed(said):
        if declared and statement.start < declared.end:
            break
        if claim := claim_of(statement):
            claims.append(claim)
            if claim.force == Force.CONCLUSION and not declared:
                break
    return [*claims, declared] if declared else claims


def _declared(declaration: Declaration, reply: str, problem: Problem) -> Claim | None:
    start, end = declaration.start, declaration.sentence_end
    written = f"{{{declaration.text}}}" if declaration.boxed else declaration.sentence
    if "\n" not in reply[start:end]:  # on the same line, a dash opens no list
        written = re.sub(r"\A(\**)(?:[-–] |—)(?=[$€£]?\d)", r"\1-", written)
    statement = ReplyStatement(written, start, problem)
    if not statement.numbers and len(written.split()) <= 4:
        statement = replace(statement, is_answer=True)
    if is_question(written) or not (statement.numbers or declaration.boxed):
        return None
    brief = len(statement.text.split()) <= 4
    if not statement.figures:
        formula = ReplyStatement(declaration.sentence, start, problem)
        return Claim(Force.DECLARATION, formula, None, start, end) if declaration.boxed else None
    first = min(statement.figures, key=lambda figure: figure.number.start)
    # "Answer: 30 cars take 5 trips" opens with what was known.
    opens = not statement.text[: first.number.start].strip(" $€£") and (brief or not first.given)
    figure = first if opens else statement.figures[0]
    if "%" in problem.unit:  # as in "0.35 (35%)"
        restated = (f for f in statement.figures if f.number.value == figure.number.value * 100)
        figure = next((other for other in restated if other.percent), figure)
    firm = opens or brief or figure.bold or declaration.boxed
    return Claim(Force.DECLARATION if firm else Force.CONCLUSION, statement, figure, start, end)
