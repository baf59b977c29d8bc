"""The one question that a judge is asked: what is missing, added or changed?"""

from functools import cached_property

from sharder.errors import RequestRefused
from sharder.jobs.job import Job
from sharder.models.base import Model, Request, said
from sharder.models.spec import ModelLike, spec_of, transport_for
from sharder.models.structured import HELPER_TOKENS, BadReply, ask_json, object_schema
from sharder.records import Finding, Item, Json, ShardedInstruction, Verdict, digest
from sharder.support.templates import Prompts
from sharder.tasks.registry import task_named
from sharder.validators.semantic.check import NAME as SEMANTIC
from sharder.validators.semantic.check import compare
from sharder.validators.verdicts import inconclusive, verdict_on
from sharder.validators.with_model.base import PaidCheck

PROMPTS = Prompts(__file__)
OF_FORM = ("side-intent", "crowded-intent", "repeated", "leans")
"""Doubts on where a fact stands, and not on whether it is there."""

_FAULT = object_schema(
    kind={"type": "string", "enum": ["lost", "invented", "contradicted", "misplaced"]},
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

    @cached_property
    def rule(self) -> Json:
        return {"who": identity(self.model)} if self.model else {}

    def suits(self, item: Item) -> bool:
        """A verbatim task accounts for its shards exactly, so a judge could add nothing."""
        return not task_named(item.task).verbatim

    def is_due(self, instruction: ShardedInstruction, *, only_missing: bool) -> bool:
        """Not for what fails on an exact value whatever a judge says, nor for a mere copy."""
        if self.model is None or not self.suits(instruction) or _fails_exactly(instruction):
            return False
        earlier = instruction.standing.get(self.name)
        if doubts_of(instruction) and earlier and earlier.passed:  # it was of other doubts
            return True
        if not instruction.flagged and not doubts_of(instruction) and compare(instruction).is_copy:
            return False
        return super().is_due(instruction, only_missing=only_missing)

    def most_requests(self, shards: int) -> int:
        return 1

    async def verdict(self, instruction: ShardedInstruction, model: Model, job: Job) -> Verdict:
        doubts = doubts_of(instruction)
        case = PROMPTS.render(
            "coverage_case",
            full=instruction.full,
            shards=instruction.texts,
            doubts=[one for one in doubts if one.shard or one.words],
            form=OF_FORM,
        )
        messages = [said("system", PROMPTS.render("coverage")), said("user", case)]
        request = Request(messages, max_tokens=HELPER_TOKENS, schema=_FAULTS)
        try:
            findings = await ask_json(
                model,
                request,
                lambda reply: [_finding(one, instruction) for one in reply["faults"]],
            )
        except (BadReply, RequestRefused) as error:
            return inconclusive(instruction, self.name, str(error))
        asks_form = any(one.kind in OF_FORM for one in doubts)  # its taste is not tested
        return verdict_on(
            instruction, self.name, (f for f in findings if asks_form or f.kind != "misplaced")
        )


def identity(judge: ModelLike) -> str:
    spec, address = spec_of(judge), transport_for(judge).address
    return digest(spec.name, address, spec.params, PROMPTS.render("coverage"))[:12]


def doubts_of(instruction: ShardedInstruction) -> list[Finding]:
    """What a judge could clear: the semantic check's readings, and never its exact rules."""
    verdict = instruction.standing.get(SEMANTIC)
    findings = verdict.findings if verdict else ()
    return [one for one in findings if one.severity == "doubt" or _is_reading(one)]


def cleared(instruction: ShardedInstruction, by: Verdict) -> Verdict:
    """The semantic verdict, after a judge has found no fault."""
    verdict, doubts = instruction.standing[SEMANTIC], doubts_of(instruction)
    left = (one for one in verdict.findings if one not in doubts)
    details = {"cleared": [one.message for one in doubts], "marks": by.details["marks"]}
    own = {name: value for name, value in verdict.details.items() if name != "judge"}
    return verdict_on(instruction, SEMANTIC, left).replace(model=by.model, details=own | details)


def _is_reading(finding: Finding) -> bool:
    return finding.severity == "error" and not finding.exact


def _fails_exactly(instruction: ShardedInstruction) -> bool:
    free = (instruction.standing.get(name) for name in ("structure", SEMANTIC))
    return any(f.exact and f.severity == "error" for one in free if one for f in one.findings)


def _finding(fault: Json, instruction: ShardedInstruction) -> Finding:
    """A fault counts only if the words that it quotes are really there."""
    kind, words = fault["kind"], fault["words"].strip()
    # We quote clauses of the original with their subjects filled in, and a judge may copy those.
    quoted = (one.words for one in doubts_of(instruction) if not one.shard)
    texts: dict[int | None, str] = {None: "\n".join([instruction.full, *quoted])}
    if kind != "lost":
        texts = dict(enumerate(instruction.texts, 1)) | (texts if kind == "contradicted" else {})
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
