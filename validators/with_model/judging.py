"""What a judge model is asked: to compare the shards with the original, and to settle doubts."""

from sharder.errors import RequestRefused
from sharder.jobs.job import Job
from sharder.models.base import Model, Request, said
from sharder.models.spec import ModelLike, name_of, spec_of
from sharder.models.structured import HELPER_TOKENS, BadReply, ask_json, object_schema
from sharder.records import Finding, Item, Json, ShardedInstruction, Verdict
from sharder.store.readiness import drafted_by
from sharder.support.templates import Prompts
from sharder.tasks.registry import task_named
from sharder.validators.semantic.check import NAME
from sharder.validators.verdicts import inconclusive, verdict_on
from sharder.validators.with_model.base import PaidCheck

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


_FAULT = object_schema(
    kind={"type": "string", "enum": ["lost", "invented", "contradicted"]},
    shard={"type": "integer"},
    words={"type": "string"},
    why={"type": "string"},
)
_FAULTS = object_schema(faults={"type": "array", "items": _FAULT})


class CoverageCheck(PaidCheck):
    name = "coverage"
    role = "judge"

    @property
    def model(self) -> ModelLike | None:
        return self.checks.judge

    def suits(self, item: Item) -> bool:
        """A verbatim task accounts for its shards exactly, so a judge could add nothing."""
        return not task_named(item.task).verbatim

    def is_due(self, instruction: ShardedInstruction, *, only_missing: bool) -> bool:
        """A drafter may find faults in its draft, but not overrule what another judge said."""
        earlier = instruction.standing.get(self.name)
        if earlier and earlier.passed is not None and not may_judge(self.model, instruction):
            return False
        return super().is_due(instruction, only_missing=only_missing)

    def most_requests(self, shards: int) -> int:
        return 1

    async def verdict(self, instruction: ShardedInstruction, model: Model, job: Job) -> Verdict:
        case = PROMPTS.render("coverage_case", full=instruction.full, shards=instruction.texts)
        messages = [said("system", PROMPTS.render("coverage")), said("user", case)]
        request = Request(messages, max_tokens=HELPER_TOKENS, schema=_FAULTS)
        try:
            findings = await ask_json(
                model, request, lambda reply: _findings(reply["faults"], instruction)
            )
        except (BadReply, RequestRefused) as error:
            return inconclusive(instruction, self.name, str(error))
        return verdict_on(instruction, self.name, findings)


def _findings(faults: list[Json], instruction: ShardedInstruction) -> list[Finding]:
    """What the original says word for word was not invented, whatever a judge thinks."""
    findings, full = (_finding(fault, instruction) for fault in faults), _flat(instruction.full)
    return [f for f in findings if f.kind != "invented" or _flat(f.words) not in full]


def _finding(fault: Json, instruction: ShardedInstruction) -> Finding:
    """A fault counts only if the words that it quotes are really there."""
    kind, words = fault["kind"], fault["words"].strip()
    texts: dict[int | None, str] = {None: instruction.full}
    if kind != "lost":
        texts = dict(enumerate(instruction.texts, 1))
    places = [place for place, text in texts.items() if words and _flat(words) in _flat(text)]
    if not places:
        place = "the original" if kind == "lost" else "any message"
        raise BadReply(f'"{words}" is not in {place}. Copy the words exactly.')
    # Judges miscount, so their number only chooses among the shards that have the words.
    shard = fault["shard"] if fault["shard"] in places else places[0]
    message = f'The judge finds "{words}" {kind}: {fault["why"].strip()}'
    return Finding(kind=kind, shard=shard, words=words, message=message)


def _flat(text: str) -> str:
    return " ".join(text.casefold().split())
