"""Free text that a judge model compares with the `references` in `gold`, or with a rubric there."""

from sharder.errors import Stop
from sharder.models.base import Message, Model, Request
from sharder.models.structured import HELPER_TOKENS, ask_json, object_schema
from sharder.records import Item, Json, Question
from sharder.support.templates import Prompts
from sharder.tasks.base import Reading, Score, Scoring, Task
from sharder.tasks.general.replies import whole_reply

PROMPTS = Prompts(__file__)
_VERDICT = object_schema(reason={"type": "string"}, correct={"type": "boolean"})


class Judged(Task):
    name = "judged"
    score_description = "is right if a judge model says so"
    version = 2
    answer_description = "the whole answer"

    def extract(self, question: Question, reply: str) -> Reading:
        # The scorer is the judge, so asking it first whether this is an attempt would pay twice.
        return Reading(reply) if whole_reply(reply).answer else Reading(None, sure=False)

    def prepare(self, item: Item, scoring: Scoring) -> None:
        _judge(item, scoring)

    async def score(self, item: Item, answer: str, scoring: Scoring) -> Score:
        case = PROMPTS.render(
            "judge_case",
            context=item.context.get("text"),
            full=item.full,
            references=item.gold["references"],
            answer=answer,
        )
        messages: list[Message] = [
            {"role": "system", "content": PROMPTS.render("judge")},
            {"role": "user", "content": case},
        ]
        request = Request(messages, max_tokens=HELPER_TOKENS, schema=_VERDICT)
        return await ask_json(_judge(item, scoring), request, _score_of, vital=True)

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


def _score_of(verdict: Json) -> Score:
    return Score(value=100 * verdict["correct"], explanation=verdict["reason"])
