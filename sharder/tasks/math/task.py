"""The math task. `gold` has the final `answer`, and the worked `solution` if there is one."""

import re
from fractions import Fraction

from sharder.errors import ScoringError
from sharder.records import Item, Json, Question, Shard, ShardedInstruction
from sharder.store.attachments import Attachments
from sharder.store.rows import Row
from sharder.support.templates import Prompts
from sharder.tasks.base import Reading, Score, Scoring
from sharder.tasks.math.extract import read_reply
from sharder.tasks.math.mistakes import MathMistakes
from sharder.tasks.math.notation import PERCENT, meanings, plain, value_of
from sharder.tasks.mistakes import Revision, holds
from sharder.tasks.python_tool import WithPython
from sharder.tasks.replies import language_code
from sharder.tasks.unwrapping import unwrap_answer
from sharder.text.language import ENGLISH
from sharder.text.values import numbers

PROMPTS = Prompts(__file__)


class Math(WithPython):
    name = "math"
    score_description = "is right if its final number equals the gold one"
    version = 3
    quick_to_score = True
    has_scenery = True
    answer_description = "the final number alone"
    sharding_guide = PROMPTS.folder / "sharding.toml"

    def system_prompt(self, question: Question) -> str:
        return PROMPTS.render("system", context=question.context.get("text"))

    def unwrap(self, question: Question, reply: str) -> str:
        return unwrap_answer(reply)

    def extract(self, question: Question, reply: str) -> Reading:
        return read_reply(question, reply)

    async def score(self, item: Item, answer: str, scoring: Scoring) -> Score:
        gold, language = _gold_value(item), language_code(item)
        value = value_of(answer, language, item.full)
        if value is None:
            return Score(value=0, explanation="the answer is not one number")
        values = [value]
        match bool(PERCENT.search(plain(answer))), "%" in str(item.gold["answer"]):
            case True, False:
                values = meanings(value, gold, item.full)
            case False, True:
                values = [value, value * 100]
        return Score(value=100 * any(one == gold or _is_float_of(one, gold) for one in values))

    def prepare(self, item: Item, scoring: Scoring) -> None:
        super().prepare(item, scoring)
        _gold_value(item)

    def gold_answer(self, item: Item) -> str:
        solution = re.sub(r"<<.*?>>", "", item.gold.get("solution", ""))
        return solution or str(item.gold["answer"])

    def needs(self, item: Item) -> list[str]:
        working = re.sub(r"=[^<>=]*>>\S*|####.*", " ", item.gold.get("solution", ""))
        operands = (number for number in numbers(working) if number.form != "ordinal")
        return list(dict.fromkeys(number.text.lstrip("-") for number in operands))

    def secrets(self, item: Item) -> list[str]:
        return [str(item.gold["answer"])]

    def mistakes(self, instruction: ShardedInstruction, files: Attachments) -> list[Revision]:
        return MathMistakes(instruction, self.needs(instruction)).possible()

    def keeps_mistake(self, revision: Revision, answer: str, reply: str) -> bool:
        if value_of(answer, ENGLISH) in [Fraction(trace) for trace in revision.traces]:
            return True
        # A reply that names both may only be acknowledging the correction.
        return holds(reply, revision.wrong) and not holds(reply, revision.right)

    def from_paper(self, row: Row, shards: list[Json], files: Attachments) -> ShardedInstruction:
        return ShardedInstruction(
            id=row.get("task_id", str),
            task=self.name,
            full=row.get("question", str),
            gold=gold_of(row),
            source="gsm8k",
            shards=tuple(Shard(text=shard["shard"]) for shard in shards),
        )

    def to_paper(self, instruction: ShardedInstruction, files: Attachments) -> Json:
        answer, solution = str(instruction.gold["answer"]), instruction.gold.get("solution", "")
        working, marker, final = solution.rpartition("####")
        if not marker or final.strip() != answer:  # it is the answer that is graded
            solution = f"{(working if marker else solution).rstrip()}\n#### {answer}".lstrip()
        return {"question": instruction.full, "answer": solution}


def gold_of(row: Row) -> Json:
    """Read GSM8K's `answer`: a worked solution that ends in `#### 42`."""
    solution = row.get("answer", str)
    _, marker, answer = solution.rpartition("####")
    if not marker or not answer.strip():
        raise row.error('the field "answer" must end in "#### " and the final number')
    return {"answer": answer.strip(), "solution": solution}


def _is_float_of(value: Fraction, gold: Fraction) -> bool:
    """A gold answer that a program worked out, such as 0.30000000000000004, is off at its end."""
    return gold.denominator > 10**6 and abs(value - gold) <= abs(gold) / 10**14


def _gold_value(item: Item) -> Fraction:
    answer = str(item.gold.get("answer", ""))
    if (value := value_of(answer, ENGLISH)) is None:
        raise ScoringError(f"the gold answer of {item.id}, {answer[:40]!r}, is not one number")
    return value
