"""The task behind `--scorer MODULE:NAME`. `gold` has that name as `scorer`, and the whole `row`.

A dataset may come from anyone, so the name in it is only compared with those that the user gives.
"""

import copy
import inspect
import json
import re
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sharder.errors import ScoringError, Stop
from sharder.records import Item, Json, Question, digest
from sharder.store.files import sha256
from sharder.support.plugins import call_own, load_own
from sharder.tasks.base import Reading, Score, Scoring, Task
from sharder.tasks.replies import is_english, whole_reply
from sharder.text.asking import is_question, requests_details

_WANTS_A_QUESTION = re.compile(r"\b(?:question|ask|riddle|quiz|request|clarif)", re.IGNORECASE)
_REFERENCE = re.compile(r"\w+(?:\.\w+)*:\w+(?:\.\w+)*")


@dataclass(frozen=True)
class OwnScorer:
    function: Callable[[Json, str], Any]
    file: Path | None

    @property
    def code_hash(self) -> str:
        return sha256(self.file) if self.file and self.file.is_file() else ""


class Function(Task):
    name = "function"
    score_description = "is scored by a function of our own"
    version = 2
    answer_description = "the whole answer"
    # Never cached, since the user's code may change, and never sent to a node that lacks it.
    quick_to_score = True

    def extract(self, question: Question, reply: str) -> Reading:
        # "Which topic?" may pass a check of form by chance, and so end a conversation as solved.
        doubtful = whole_reply(reply).answer is None
        may_be_wanted = _WANTS_A_QUESTION.search(question.full) or not is_english(question, "")
        if doubtful and not may_be_wanted and _only_asks(reply):
            return Reading(None, sure=False)
        return Reading(reply, sure=not doubtful)

    def prepare(self, item: Item, scoring: Scoring) -> None:
        _scorer(item, scoring)

    async def score(self, item: Item, answer: str, scoring: Scoring) -> Score:
        scorer, row = _scorer(item, scoring), copy.deepcopy(item.gold["row"])
        try:
            result = await call_own(scorer.function, row, answer)
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [frame.lineno for frame in frames if frame.filename == str(scorer.file)]
            place = f" in line {lines[-1]}" if lines else ""
            raise ScoringError(f"{item.gold['scorer']} raised {error!r}{place}") from error
        return Score(value=points(result, item.gold["scorer"]))

    def grader_version(self, scoring: Scoring) -> int:
        references = filter(_is_reference, scoring.scorers)  # sharder.toml may hold `build`'s
        hashes = sorted({load_scorer(reference).code_hash for reference in references})
        return int(digest(self.version, hashes)[:12], 16)

    def own_scorer(self, item: Item) -> str:
        return str(item.gold.get("scorer"))

    def gold_answer(self, item: Item) -> str:
        others = {name: cell for name, cell in item.gold["row"].items() if cell != item.full}
        return f"Scored by {item.gold['scorer']}, with {json.dumps(others, ensure_ascii=False)}"


def _only_asks(reply: str) -> bool:
    return requests_details(reply) or (is_question(reply) and not re.search(r"[.!:]\s|\n", reply))


def _scorer(item: Item, scoring: Scoring) -> OwnScorer:
    if not _is_reference(reference := str(item.gold.get("scorer"))):
        raise Stop(f"{item.id} does not name its scorer as MODULE:NAME.")
    if reference not in scoring.scorers:
        raise Stop(
            f"{item.id} is scored by the Python function {reference}, and sharder never runs code "
            f"just because a dataset names it. If you trust that code, add --scorer {reference}."
        )
    return load_scorer(reference)


def points(result: Any, reference: str) -> float:
    value = result.item() if getattr(result, "shape", None) == () else result  # NumPy's scalars
    if isinstance(value, bool):
        return 100.0 * value
    if isinstance(value, Score):
        return value.value
    if isinstance(value, int | float) and 0 < value <= 1:
        # Not a mere error: that would leave the right answers out, and the zeros in.
        raise Stop(
            f"{reference} returned {value}, which could be out of 1 or out of 100. Return True or "
            "False, or multiply by 100. For one point or less, return sharder.Score(value=...)."
        )
    if isinstance(value, int | float) and 0 <= value <= 100:
        return float(value)
    raise ScoringError(
        f"{reference} returned {repr(result)[:60]}, not True, False or a number from 0 to 100"
    )


def _is_reference(text: str) -> bool:
    return bool(_REFERENCE.fullmatch(text))


def load_scorer(reference: str) -> OwnScorer:
    """Only for a name that the user gave, never for one that was read from a dataset."""
    function, file = load_own(reference, "scorer")
    try:
        inspect.signature(function).bind("row", "reply")
    except (TypeError, ValueError):
        raise Stop(f"The scorer {reference} must be a function of (row, reply).") from None
    return OwnScorer(function, file)
