"""Free text, scored by its overlap with the `references` in `gold`."""

import asyncio
from collections.abc import Sequence

from sharder.records import Item, Question
from sharder.support.templates import Prompts
from sharder.tasks.base import Reading, Score, Scoring, Task
from sharder.tasks.replies import whole_reply

PROMPTS = Prompts(__file__)


class Bleu(Task):
    name = "bleu"
    score_description = "gets its sacreBLEU score against the references"
    version = 2
    answer_description = "the requested text, without any remarks around it"

    def system_prompt(self, question: Question) -> str:
        return PROMPTS.render("bleu", context=question.context.get("text"))

    def extract(self, question: Question, reply: str) -> Reading:
        reading = whole_reply(reply)
        # The requested text may itself be a question, and since a conversation scores its best
        # turn, scoring one that was no attempt costs nothing.
        return reading if reading.sure else Reading(reply, sure=False)

    async def score(self, item: Item, answer: str, scoring: Scoring) -> Score:
        return Score(value=await asyncio.to_thread(bleu, answer, item.gold["references"]))

    def gold_answer(self, item: Item) -> str:
        return "\n".join(item.gold["references"])

    def secrets(self, item: Item) -> list[str]:
        return list(item.gold["references"])


def bleu(reply: str, references: Sequence[str]) -> float:
    """From 0 to 100: sacreBLEU's corpus score of the reply alone, as in the paper's code."""
    from sacrebleu.metrics.bleu import BLEU

    reply, references = reply.strip(), [reference.strip() for reference in references]
    if not reply:
        return 0.0
    # sacreBLEU gives such a reply 100.00000000000004, or 0 if it has fewer than four tokens.
    if reply in references:
        return 100.0
    score = BLEU().corpus_score([reply], [[reference] for reference in references]).score
    return min(score, 100.0)
