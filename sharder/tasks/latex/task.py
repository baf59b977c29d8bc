"""The latex task. `gold` has the final `answer` in LaTeX, and perhaps a worked `solution`."""

import asyncio

from sharder.records import Item, Question
from sharder.support.templates import Prompts
from sharder.tasks.base import Reading, Score, Scoring
from sharder.tasks.latex.equivalence import equivalent
from sharder.tasks.latex.extract import expression_of, read_reply
from sharder.tasks.python_tool import WithPython
from sharder.tasks.unwrapping import unwrap_answer

PROMPTS = Prompts(__file__)


class Latex(WithPython):
    name = "latex"
    score_description = "is right if SymPy finds it equal to the gold answer"
    version = 2
    answer_description = "the final expression alone"

    def system_prompt(self, question: Question) -> str:
        return PROMPTS.render("system", context=question.context.get("text"))

    def unwrap(self, question: Question, reply: str) -> str:
        return unwrap_answer(reply)

    def extract(self, question: Question, reply: str) -> Reading:
        return read_reply(question, reply)

    async def score(self, item: Item, answer: str, scoring: Scoring) -> Score:
        gold = expression_of(str(item.gold["answer"]))
        same = await asyncio.to_thread(equivalent, gold, expression_of(answer), item.full)
        if same is None:
            return Score(value=0, explanation="the answer could not be worked out in time")
        return Score(value=100 * same)

    def gold_answer(self, item: Item) -> str:
        return str(item.gold["answer"])

    def secrets(self, item: Item) -> list[str]:
        return [str(item.gold["answer"])]
