"""The one place where the tests of tasks reach inside sharder, and the helpers that they share."""
# ruff: noqa: F401 - the tests import these names from here

import asyncio
from pathlib import Path

from sharder import Attachments, Item, Scoring
from sharder.benchmark.simulation.conversation import Turn, Utterance
from sharder.benchmark.simulation.user import VerbatimUser
from sharder.jobs.grader import Grade, Grader
from sharder.store.cache import NoCache
from sharder.tasks.actions.gold import calls_fields
from sharder.tasks.code.gold import python_tests_gold
from sharder.tasks.database import engine
from sharder.tasks.database.engine import connect, run_untrusted
from sharder.tasks.database.schema import DatabaseFile, sql_fields
from sharder.tasks.database.suite import generated_cases
from sharder.tasks.general.choice import with_options
from sharder.tasks.general.rubric import read_rubric
from sharder.tasks.latex import equivalence
from sharder.tasks.latex.equivalence import equivalent
from sharder.tasks.math.notation import value_of
from sharder.tasks.mistakes import Revision, wrong_numbers
from sharder.tasks.registry import TASKS, task_named
from sharder.tasks.summary.bullets import citations, read_bullets
from sharder.tasks.summary.haystack import documents_in
from sharder.tasks.unwrapping import plain_characters
from sharder.text.values import numbers, quotes
from sharder.text.words import content_lemmas
from tests.conftest import write_lines

FERRY = "A ferry takes 6 cars a trip, and 30 cars wait. How many trips does it make?"


def unwrapped(item, reply):
    return task_named(item.task).unwrap(item, reply)


def grade(item, reply):
    return asyncio.run(Grader(Scoring(Attachments(Path())), NoCache()).grade(item, reply))


def outcomes(score, row, replies, *arguments):
    """The score of each reply, or None where it is no attempt."""
    file = write_lines(Path("own.jsonl"), [row])
    rows = score("custom", [("custom/0", reply) for reply in replies], "--from", file, *arguments)
    return {
        r: row["score"] if row["attempt"] else None for r, row in zip(replies, rows, strict=True)
    }


def math(gold, full=FERRY, language=None):
    return Item(id="1", task="math", full=full, gold={"answer": gold}, language=language)


def exact(answer, language=None):
    return Item(id="1", task="exact", full="Where?", gold={"answers": [answer]}, language=language)


def latex(answer):
    return Item(id="1", task="latex", full="Find it.", gold={"answer": answer})
