"""A judge model settles what the semantic check is unsure of, by one narrow question for each."""

from sharder.errors import RequestRefused
from sharder.models.base import Model, Request, said
from sharder.models.spec import ModelLike, name_of, spec_of
from sharder.models.structured import HELPER_TOKENS, BadReply, ask_json, object_schema
from sharder.records import Finding, Json, ShardedInstruction, Verdict
from sharder.store.readiness import drafted_by
from sharder.support.templates import Prompts
from sharder.validators.semantic.check import NAME
from sharder.validators.verdicts import verdict_on

PROMPTS = Prompts(__file__)

_ANSWER = object_schema(
    question={"type": "integer"}, why={"type": "string"}, yes={"type": "boolean"}
)
_ANSWERS = object_schema(answers={"type": "array", "items": _ANSWER})


def may_judge(judge: ModelLike | None, instruction: ShardedInstruction) -> bool:
    """Not the model that drafted it: what it misread once, it will misread again."""
    return judge is not None and not drafted_by(instruction, name_of(judge), spec_of(judge).name)


def _open_findings(instruction: ShardedInstruction) -> list[Finding]:
    """What a judge could settle. Nothing, if it would fail on an exact value all the same."""
    verdict = instruction.standing.get(NAME)
    if verdict is None or judge_of(instruction) or any(f.exact for f in instruction.errors):
        return []
    return [finding for finding in verdict.findings if finding.severity != "warning"]


def needs_settling(instruction: ShardedInstruction) -> bool:
    """Nothing is paid for what a reviewer or Concat-equals-Full has settled already."""
    is_open = instruction.review == "pending" and (instruction.flagged or instruction.undecided)
    return is_open and bool(_open_findings(instruction))


def judge_of(instruction: ShardedInstruction) -> str | None:
    """The model that settled its semantic verdict, if one did."""
    verdict = instruction.standing.get(NAME)
    return verdict.model if verdict and "cleared" in verdict.details else None


async def settled(instruction: ShardedInstruction, judge: Model) -> Verdict:
    """The semantic verdict after one request. If the judge gives no answer, it stays as it was."""
    verdict, doubts = instruction.standing[NAME], _open_findings(instruction)
    case = PROMPTS.render(
        "settle_case", full=instruction.full, shards=instruction.texts, doubts=doubts
    )
    messages = [said("system", PROMPTS.render("settle")), said("user", case)]
    request = Request(messages, max_tokens=HELPER_TOKENS, schema=_ANSWERS)
    try:
        answers = await ask_json(judge, request, lambda reply: _in_order(reply, len(doubts)))
    except (BadReply, RequestRefused):
        return verdict
    findings, cleared = [f for f in verdict.findings if f.severity == "warning"], []
    for doubt, answer in zip(doubts, answers, strict=True):
        if answer["yes"]:
            cleared.append(doubt.message)
        else:
            message = f"{doubt.message} The judge agrees: {answer['why'].strip()}"
            findings.append(doubt.replace(severity="error", message=message))
    details = verdict.details | {"cleared": cleared}
    return verdict_on(instruction, NAME, findings).replace(model=judge.name, details=details)


def _in_order(reply: Json, questions: int) -> list[Json]:
    answers: list[Json] = sorted(reply["answers"], key=lambda answer: answer["question"])
    if [answer["question"] for answer in answers] != list(range(1, questions + 1)):
        raise BadReply(f"Give one answer to each question, numbered 1 to {questions}.")
    return answers
