"""Short answers. `gold` has the `answers`, of which any is right."""

import re

from sharder.records import Item, Question
from sharder.support.templates import Prompts
from sharder.tasks.base import Reading, Score, Scoring, Task
from sharder.tasks.general.choice import names_several
from sharder.tasks.general.sameness import normalized, same_text
from sharder.tasks.replies import (
    READ_CHARS,
    Declaration,
    declarations,
    denies,
    stands_by,
    withdraws,
)
from sharder.tasks.unwrapping import unwrap_answer
from sharder.text.asking import declines

PROMPTS = Prompts(__file__)
SHORT_WORDS = 6

_ABOUT_CASE = re.compile(
    r"\b(?:(?:upper|lower|camel|pascal|snake|title|swap)[- _]?case|case[- ]sensitive|all caps"
    r"|capital letters?\b|capitali[sz]e|\.(?:upper|lower|title)\()",
    re.IGNORECASE,
)
_YES_OR_NO = re.compile(r"\W*(yes|no|true|false)\**(?:[,.;:!]| [-–—]) (?!or\b)", re.IGNORECASE)
_MARKS_ALONE = re.compile(r"Answer:(?:\*\*)? +([*_$]{1,2})\Z")
_BOLD = re.compile(r"\*\*([^*\n][^\n]{0,200}?)\*\*(?!\*)")
_END_OF_CLAUSE = re.compile(r"(?<=\w{3})\. |[;!] |,? (?:because|since|which) |です|입니다")
_COPULA = re.compile(r" (?:is|are|was|were|be) ")
_NO_ANSWER = re.compile(r"(?:unclear|unknown|pending|not (?:yet|enough|clear))\b", re.IGNORECASE)


class Exact(Task):
    name = "exact"
    score_description = (
        "is right if it equals a gold text, apart from case, spacing and an opening article"
    )
    version = 3
    answer_description = "the final answer alone, in as few words as the reply allows"

    def system_prompt(self, question: Question) -> str:
        return PROMPTS.render("exact", context=question.context.get("text"))

    def unwrap(self, question: Question, reply: str) -> str:
        return unwrap_answer(reply)

    def extract(self, question: Question, reply: str) -> Reading:
        reply = reply[-READ_CHARS:]
        if declared := declarations(reply):
            return _declared(question, reply, declared)
        if marks := _MARKS_ALONE.search(reply):
            return Reading(marks[1], sure=False)
        if not reply.strip() or declines(reply):
            return Reading(None, sure=False)
        if verdict := _YES_OR_NO.match(reply):
            return Reading(verdict[1], sure=False)
        if _is_short(reply) and not _COPULA.search(reply):
            return Reading(reply.strip(), sure=_is_bare(reply))
        last_line = reply.strip().rpartition("\n")[2]
        return Reading(_core(_COPULA.split(last_line)[-1]), sure=False)

    async def score(self, item: Item, answer: str, scoring: Scoring) -> Score:
        keep_case = _ABOUT_CASE.search(item.full) is not None
        right = any(same_text(gold, answer, keep_case) for gold in item.gold["answers"])
        return Score(value=100 * right)

    def unscorable(self, item: Item) -> str | None:
        several = names_several(item.full, item.gold["answers"])
        return "several right options, of which one would pass for all" if several else None

    def gold_answer(self, item: Item) -> str:
        return "\n".join(item.gold["answers"])

    def secrets(self, item: Item) -> list[str]:
        return list(item.gold["answers"])


def _declared(question: Question, reply: str, declared: list[Declaration]) -> Reading:
    last = declared[-1]
    lead, text = reply[: last.end - len(last.text)], last.text
    labelled = last.boxed or ":" in lead[last.start :]
    if lead.rpartition("\n")[2].count("**") % 2:  # "**Answer: A**" does not end in "A**"
        text = re.sub(r"\*\*(?=\.?\Z)", "", text)
    if (not labelled and declines(text)) or withdraws(reply[last.sentence_end :]):
        return Reading(None, sure=False)
    if verdict := _YES_OR_NO.match(text):
        return Reading(verdict[1], sure=False)
    # A label asks for the answer alone, and a quiz may want "Who Are You?" or "Dr. No".
    answer = text if labelled and _is_short(text) else _core(text)
    sure = (
        normalized(answer) == normalized(text)
        and (_is_bare(answer) or (labelled and _is_short(answer) and not _COPULA.search(answer)))
        and not _NO_ANSWER.match(answer)
        and " (" not in answer  # a gloss, or part of the answer
        and len({normalized(one.text) for one in declared}) == 1
        and not re.search(r"\w", reply[last.end :])  # any word could be another answer
        and stands_by(question, reply, last.start, last.end)
    )
    return Reading(answer, sure=sure)


def _is_bare(text: str) -> bool:
    """Whether it is too short to be a sentence. Chinese and Japanese have no spaces to go by."""
    return len(text.split()) <= 2 and len(re.findall("[\u0e00-\u0e7f\u3040-\u9fff]", text)) <= 4


def _is_short(text: str) -> bool:
    return len(text.split(maxsplit=SHORT_WORDS)) <= SHORT_WORDS


def _core(text: str) -> str:
    """The emphasized part of a phrase, or else its first clause."""
    bold = next((one for one in _BOLD.finditer(text) if not denies(text[: one.start()])), None)
    return bold[1] if bold else _END_OF_CLAUSE.split(text, maxsplit=1)[0].strip()
