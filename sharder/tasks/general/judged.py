"""Free text that a judge model compares with the `references` in `gold`, or with a rubric there."""

from collections.abc import Sequence
from functools import partial
from operator import itemgetter

from sharder.errors import ScoringError, Stop
from sharder.models.base import Model, Request, said
from sharder.models.structured import HELPER_TOKENS, BadReply, ask_json, object_schema
from sharder.records import Item, Json, Question
from sharder.support.templates import Prompts
from sharder.tasks.base import Reading, Score, Scoring, Task
from sharder.tasks.general.rubric import Criterion, Rubric, read_rubric
from sharder.tasks.replies import whole_reply

PROMPTS = Prompts(__file__)
_VERDICT = object_schema(reason={"type": "string"}, correct={"type": "boolean"})
_ENTRY = object_schema(
    entry={"type": "integer"}, reason={"type": "string"}, met={"type": "boolean"}
)


class Judged(Task):
    name = "judged"
    score_description = (
        "is right if a judge model says so, or gets the weighted share of a rubric's criteria "
        "that the judge finds met"
    )
    version = 3
    answer_description = "the whole answer"

    def extract(self, question: Question, reply: str) -> Reading:
        # The scorer is the judge, so asking it first whether this is an attempt would pay twice.
        return Reading(reply) if whole_reply(reply).answer else Reading(None, sure=False)

    def prepare(self, item: Item, scoring: Scoring) -> None:
        _judge(item, scoring)
        _rubric(item)

    async def score(self, item: Item, answer: str, scoring: Scoring) -> Score:
        judge, references = _judge(item, scoring), item.gold["references"]
        if (rubric := _rubric(item)) is None:
            case = _case(item, answer, references)
            request = _request(PROMPTS.render("judge"), case, _VERDICT)
            return await ask_json(judge, request, _score_of, vital=True)
        # A list's entries are its criteria. One text may hold more, such as a sample answer.
        case = _case(item, answer, references if len(references) == 1 else (), rubric.criteria)
        request = _request(PROMPTS.render("rubric", kinds=rubric.kinds), case, _schema(rubric))
        return await ask_json(judge, request, partial(_share_of, rubric), vital=True)

    def scorer_name(self, judge: str | None) -> str | None:
        return judge

    def gold_answer(self, item: Item) -> str:
        return "\n".join(item.gold["references"])

    def secrets(self, item: Item) -> list[str]:
        return list(item.gold["references"])


def _judge(item: Item, scoring: Scoring) -> Model:
    if scoring.judge is None:
        raise Stop(f"{item.id} is scored by a model. Name one with --judge-model.")
    return scoring.judge


def _rubric(item: Item) -> Rubric | None:
    rubric = read_rubric(item.gold["references"])
    if rubric and not any(criterion.weight for criterion in rubric.criteria):
        raise ScoringError(f"every criterion in the rubric of {item.id} is worth 0 points")
    return rubric


def _case(
    item: Item, answer: str, references: Sequence[str], criteria: Sequence[Criterion] = ()
) -> str:
    return PROMPTS.render(
        "judge_case",
        context=item.context.get("text"),
        full=item.full,
        references=references,
        criteria=criteria,
        answer=answer,
    )


def _request(system: str, case: str, schema: Json) -> Request:
    messages = [said("system", system), said("user", case)]
    return Request(messages, max_tokens=HELPER_TOKENS, schema=schema)


def _schema(rubric: Rubric) -> Json:
    fields: Json = {"entries": {"type": "array", "items": _ENTRY}}
    if len(rubric.kinds) > 1:
        fields = {"kind": {"type": "string", "enum": list(rubric.kinds)}, **fields}
    if "reference" in rubric.kinds:
        fields |= _VERDICT["properties"]
    return object_schema(**fields)


def _share_of(rubric: Rubric, verdict: Json) -> Score:
    if (kind := verdict.get("kind", rubric.kinds[0])) == "reference":
        return _score_of(verdict)
    entries, count = sorted(verdict["entries"], key=itemgetter("entry")), len(rubric.criteria)
    if [entry["entry"] for entry in entries] != list(range(1, count + 1)):
        raise BadReply(f"Judge each of the entries 1 to {count} once.")
    met = [index for index, entry in enumerate(entries) if entry["met"]]
    if kind == "levels" and len(met) != 1:
        raise BadReply("Exactly one level is met.")
    reasons = (
        f"{entry['entry']}. {'Met' if entry['met'] else 'Not met'} ({criterion.weight:+g}): "
        f"{entry['reason']}"
        for entry, criterion in zip(entries, rubric.criteria, strict=True)
    )
    return Score(value=100 * rubric.share(kind, met), explanation=" ".join(reasons))


def _score_of(verdict: Json) -> Score:
    return Score(value=100 * verdict["correct"], explanation=verdict["reason"])
