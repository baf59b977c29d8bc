"""Short answers. `gold` has the `answers`, of which any is right."""

import re
import unicodedata

from sharder.records import Item, Question
from sharder.support.templates import Prompts
from sharder.tasks.base import Reading, Score, Scoring, Task
from sharder.tasks.general.declarations import READ_CHARS, Declaration, declarations, stands_by
from sharder.tasks.unwrapping import plain_characters
from sharder.text.asking import declines

PROMPTS = Prompts(__file__)
SHORT_WORDS = 6

_WRAPPING = " *_`\"'„«»「」『』《》"
_LATEX = re.compile(r"\$?\\(?:text\w*|math\w+)\{([^{}]*)\}\$?|^\$([^$]+)\$|\\\((.+?)\\\)")
_BOLD = re.compile(r"\*\*([^*\n]{1,200})\*\*")
_END_OF_CLAUSE = re.compile(r"(?<=\w{3})\. |[;!] |,? (?:because|since|which) |です|입니다")
_COPULA = re.compile(r" (?:is|are|was|were|be) ")
_NO_ANSWER = re.compile(r"(?:unclear|unknown|pending|not (?:yet|enough|clear))\b", re.IGNORECASE)


class Exact(Task):
    name = "exact"
    score_description = (
        "is right if it equals a gold text, apart from case, spacing and an opening article"
    )
    version = 2
    answer_description = "the final answer alone, in as few words as the reply allows"

    def system_prompt(self, question: Question) -> str:
        return PROMPTS.render("exact", context=question.context.get("text"))

    def extract(self, question: Question, reply: str) -> Reading:
        reply = reply[-READ_CHARS:]
        if declared := declarations(reply):
            return _declared(question, reply, declared)
        if not reply.strip() or declines(reply):
            return Reading(None, sure=False)
        if _is_short(reply) and not _COPULA.search(reply):
            return Reading(reply.strip(), sure=_is_bare(reply))
        last_line = reply.strip().rpartition("\n")[2]
        return Reading(_core(_COPULA.split(last_line)[-1]), sure=False)

    async def score(self, item: Item, answer: str, scoring: Scoring) -> Score:
        return Score(value=100 * (normalized(answer) in map(normalized, item.gold["answers"])))

    def gold_answer(self, item: Item) -> str:
        return "\n".join(item.gold["answers"])

    def secrets(self, item: Item) -> list[str]:
        return list(item.gold["answers"])


def normalized(answer: str) -> str:
    """Without case, spacing, emphasis, a closing stop or an opening article.

    Other punctuation stays, since "C++" is not "C" and "-5" is not "5".
    """
    text = plain_characters(answer).replace("\\ ", " ")
    text = _LATEX.sub(lambda match: match[match.lastindex or 0], text)
    text = " ".join(unicodedata.normalize("NFKC", text).casefold().split()).replace("–", "-")
    bare = text.lstrip(_WRAPPING).rstrip(_WRAPPING + ".!。।")
    return re.sub(r"^(?:the|an?) (?!(?:the|an)$)(?=[^\W\d]{2})", "", bare) or text


def _declared(question: Question, reply: str, declared: list[Declaration]) -> Reading:
    last = declared[-1]
    labelled = last.boxed or ":" in reply[last.start : last.end - len(last.text)]
    if not labelled and declines(last.text):
        return Reading(None, sure=False)
    # A label asks for the answer alone, and a quiz may want "Who Are You?" or "Dr. No".
    answer = last.text if labelled and _is_short(last.text) else _core(last.text)
    sure = (
        normalized(answer) == normalized(last.text)
        and (_is_bare(answer) or (labelled and _is_short(answer) and not _COPULA.search(answer)))
        and not _NO_ANSWER.match(answer)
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
    bold = _BOLD.search(text)
    return bold[1] if bold else _END_OF_CLAUSE.split(text, maxsplit=1)[0].strip()
