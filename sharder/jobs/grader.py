"""From a reply to its class, its answer and its score."""

import asyncio
import re
from dataclasses import dataclass, replace
from typing import Literal, get_args

from sharder.errors import RequestRefused, ScoringError, SharderError
from sharder.jobs.workers import HERE, Workers
from sharder.models.base import Message, Model, Request
from sharder.models.structured import HELPER_TOKENS, BadReply, ask_json, object_schema
from sharder.records import Item, Json, Question, Record, digest
from sharder.store.cache import Cache
from sharder.support.templates import Prompts
from sharder.tasks.base import Points, Reading, Score, Scoring, Task
from sharder.tasks.registry import task_named
from sharder.text.asking import asks, questions_in, refuses

ReplyClass = Literal[
    "answer_attempt", "clarification", "interrogation", "discussion", "hedge", "refusal", "missing"
]

PROMPTS = Prompts(__file__)
INLINE_CHARS = 4000  # reading a shorter reply takes less time than handing it to a thread
_JUDGEMENT = object_schema(
    kind={"type": "string", "enum": list(get_args(ReplyClass))}, answer={"type": "string"}
)


class Grade(Record):
    kind: ReplyClass
    answer: str | None = None
    score: Points | None = None
    """Null if the reply is no attempt, or was not to be scored."""
    explanation: str = ""
    by: Literal["rule", "guess", "judge"] = "rule"
    """Who read the reply: a sure rule, an unsure one with no judge to ask, or the judge."""

    @property
    def attempt(self) -> bool:
        return self.kind == "answer_attempt"


@dataclass(frozen=True)
class Grader:
    scoring: Scoring
    scores: Cache
    """So that the same answer is never run twice."""
    workers: Workers = HERE

    async def grade(self, item: Item, reply: str) -> Grade:
        task_named(item.task).check_scorable(item)
        return await self.score(item, await self.read(item, reply))

    async def read(self, item: Item, reply: str) -> Grade:
        """Classify a reply and extract its answer."""
        task, question = task_named(item.task), item.question()
        reply = task.unwrap(question, reply)
        if task.always_attempts:
            return Grade(kind="answer_attempt", answer=task.extract(question, reply).answer or "")
        if not reply:
            return Grade(kind="missing")
        reading, judge = await _extract(task, question, reply), self.scoring.judge
        if judge and (not reading.sure or self.scoring.protocol == "paper"):
            try:
                return await _ask_judge(judge, task, question, reply)
            except (BadReply, RequestRefused) as error:
                # A cached failure would fail again on every start, so the rules' reading stands.
                return _by_rule(reading, reply).replace(by="guess", explanation=str(error))
        return _by_rule(reading, reply)

    async def score(self, item: Item, grade: Grade, *, saw_original: bool = False) -> Grade:
        task_named(item.task).check_scorable(item)
        if (answer := grade.answer) is None:
            return grade
        task = task_named(item.task)
        scoring = replace(self.scoring, saw_original=saw_original and task.minds_original)

        async def compute() -> str:
            return (await _scored(self.workers, item, answer, scoring)).model_dump_json()

        if task.quick_to_score:
            score = await _scored(HERE, item, answer, scoring)
        else:
            problem = item.model_dump(include={"task", "full", "context", "gold", "files"})
            key = digest(problem, task.grader_version(scoring), answer, scoring.saw_original)
            score = Score.model_validate_json(await self.scores.once(key, compute))
        return grade.replace(score=score.value, explanation=score.explanation or grade.explanation)


async def _scored(workers: Workers, item: Item, answer: str, scoring: Scoring) -> Score:
    try:
        return await workers.score(item, answer, scoring)
    except RequestRefused as error:
        raise ScoringError(f"the judge refused {item.id} ({error})") from error
    except SharderError:
        raise
    except Exception as error:
        raise ScoringError(f"the {item.task} scorer raised {error!r}") from error


async def _extract(task: Task, question: Question, reply: str) -> Reading:
    try:
        if len(reply) <= INLINE_CHARS:
            return task.extract(question, reply)
        return await asyncio.to_thread(task.extract, question, reply)
    except Exception as error:
        raise ScoringError(f"reading a {task.name} reply raised {error!r}") from error


def _by_rule(reading: Reading, reply: str) -> Grade:
    by: Literal["rule", "guess"] = "rule" if reading.sure else "guess"
    if reading.answer is not None:
        return Grade(kind="answer_attempt", answer=reading.answer, by=by)
    if reading.hedged:
        return Grade(kind="hedge", by=by)
    if questions_in(reply) > 1:
        return Grade(kind="interrogation", by=by)
    if asks(reply) or questions_in(reply):
        return Grade(kind="clarification", by=by)
    return Grade(kind="refusal" if refuses(reply) else "discussion", by=by)


async def _ask_judge(judge: Model, task: Task, question: Question, reply: str) -> Grade:
    def read(judgement: Json) -> Grade:
        if judgement["kind"] != "answer_attempt":
            return Grade(kind=judgement["kind"], by="judge")
        if (answer := _excerpt(reply, judgement["answer"])) is None:
            raise BadReply('"answer" must be copied from the reply, character for character.')
        if "```" in answer:  # a judge may copy the fence, and the prose around it
            answer = task.extract(question, answer).answer or answer
        return Grade(kind="answer_attempt", answer=answer, by="judge")

    messages: list[Message] = [
        {"role": "system", "content": PROMPTS.render("judge", wanted=task.answer_description)},
        {"role": "user", "content": PROMPTS.render("judge_case", full=question.full, reply=reply)},
    ]
    return await ask_json(
        judge, Request(messages, max_tokens=HELPER_TOKENS, schema=_JUDGEMENT), read
    )


def _excerpt(reply: str, quoted: str) -> str | None:
    """The reply's own text for what the judge quoted. "4" is not an excerpt of "48".

    A number keeps the sign and the percent sign that it has wherever the reply gives it.
    """
    if not (tokens := quoted.split()):
        return None
    pattern = r"\s+".join(map(re.escape, tokens))
    before = r"(?:(?<![\w)])-|negative )?(?<!\d)(?<!\d[.,])" if tokens[0][0].isdigit() else ""
    after = r"(?![.,]?\d)(?: ?\\?%)?" if tokens[-1][-1].isdigit() else ""
    return min(re.findall(before + pattern + after, reply), key=len, default=None)
