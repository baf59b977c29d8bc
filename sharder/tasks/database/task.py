"""The database task.

`context` has the `schema`, `gold` the `sql`, and `files` the `database` to run it on.
"""

import asyncio
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path, PurePosixPath

from sqlglot import exp

from sharder.errors import ScoringError
from sharder.records import Attachment, Finding, Item, Json, Question, Shard, ShardedInstruction
from sharder.store.attachments import Attachments
from sharder.store.rows import Row
from sharder.support.templates import Prompts
from sharder.tasks.base import Reading, Score, Scoring, Task
from sharder.tasks.database.extract import read_reply
from sharder.tasks.database.gold import hardness, literals, lost_ordering, names
from sharder.tasks.database.parsing import parse, quoted
from sharder.tasks.database.rules.drafter import shard_question
from sharder.tasks.database.schema import DatabaseFile, database_name, db_id, reading, tables_of
from sharder.tasks.database.scorer import (
    SUITE_FOLDERS,
    official_suite,
    score_leniently,
    score_query,
)
from sharder.tasks.database.suite import check_generable, file_case
from sharder.tasks.database.tool import Sql
from sharder.tasks.mistakes import Mistakes, Revision
from sharder.tasks.unwrapping import unwrap_code

PROMPTS = Prompts(__file__)
MOST_VALUES = 5000
"""Read from one column."""


class Database(Task):
    name = "database"
    score_description = (
        "is right if it gives the gold query's result on the database, on generated variants "
        "of it, and on any test-suite databases that came with it"
    )
    version = 3
    answer_description = "the final SQL query, whole"
    sharding_guide = PROMPTS.folder / "sharding.toml"

    def system_prompt(self, question: Question) -> str:
        return PROMPTS.render("system", schema=question.context["schema"])

    def world_class(self, scoring: Scoring) -> type:
        return Sql

    def new_world(self, item: Item, scoring: Scoring) -> object:
        return Sql(_database(item, scoring.files))

    def unwrap(self, question: Question, reply: str) -> str:
        return unwrap_code(reply)

    def extract(self, question: Question, reply: str) -> Reading:
        return read_reply(question.context["schema"], reply)

    async def score(self, item: Item, answer: str, scoring: Scoring) -> Score:
        return await asyncio.to_thread(_score, item, answer, scoring)

    def gold_answer(self, item: Item) -> str:
        return str(item.gold["sql"])

    def unscorable(self, item: Item) -> str | None:
        parses = _parses(item.gold["sql"])
        return None if parses else "a gold query for which no test databases can be generated"

    def prepare(self, item: Item, scoring: Scoring) -> None:
        database = DatabaseFile.at(_database(item, scoring.files))
        file_case(item.gold["sql"], database)
        self.check_scorable(item)
        check_generable(database)

    def files_used(self, item: Item, files: Attachments) -> dict[str, Path]:
        suite, folder = official_suite(_name(item), files), f"{SUITE_FOLDERS[0]}/{_name(item)}"
        return super().files_used(item, files) | {f"{folder}/{path.name}": path for path in suite}

    def shard_by_rule(self, item: Item) -> list[Shard]:
        return shard_question(item.full, item.gold["sql"])

    def needs(self, item: Item) -> list[str]:
        return literals(item.gold["sql"], item.context["schema"])

    def secrets(self, item: Item) -> list[str]:
        return list(dict.fromkeys(names(item.gold["sql"]) + self.needs(item)))

    def audit(self, instruction: ShardedInstruction) -> list[Finding]:
        return lost_ordering(instruction.full, instruction.gold["sql"], instruction.texts)

    def mistakes(self, instruction: ShardedInstruction, files: Attachments) -> list[Revision]:
        mistakes = Mistakes(instruction, self.needs(instruction), self.gold_answer(instruction))
        return mistakes.possible(dict(_column_values(instruction, files)))

    def from_paper(self, row: Row, shards: list[Json], files: Attachments) -> ShardedInstruction:
        database, sql = Attachment(name=database_name(db_id(row))), row.get("reference_sql", str)
        if path := files.find(database):
            database = files.add_file(database.name, path)
        return ShardedInstruction(
            id=row.get("task_id", str),
            task=self.name,
            full=row.get("fully_specified_question", str),
            context={"schema": row.get("schema_sql", str)},
            gold={"sql": sql},
            files={"database": database},
            source="spider",
            meta={"hardness": row.fields.get("spider_difficulty") or hardness(sql)},
            shards=tuple(Shard(text=shard["shard"]) for shard in shards),
        )

    def to_paper(self, instruction: ShardedInstruction, files: Attachments) -> Json:
        sql = instruction.gold["sql"]
        return {
            "fully_specified_question": instruction.full,
            "reference_sql": sql,
            "db_id": _name(instruction),
            "schema_sql": instruction.context["schema"],
            "spider_difficulty": instruction.meta.get("hardness") or hardness(sql),
        }


@lru_cache(maxsize=4096)
def _parses(sql: str) -> bool:
    return parse(sql) is not None


def _score(item: Item, answer: str, scoring: Scoring) -> Score:
    gold, database = item.gold["sql"], DatabaseFile.at(_database(item, scoring.files))
    suite = official_suite(_name(item), scoring.files)
    scorer = score_leniently if scoring.protocol == "paper" else score_query
    return scorer(answer, gold, database, suite)


def _database(item: Item, files: Attachments) -> Path:
    if "database" not in item.files:
        raise ScoringError(f"{item.id} names no database to run its query on")
    return files.path(item.files["database"])


def _name(item: Item) -> str:
    return PurePosixPath(item.files["database"].name).stem


def _column_values(item: Item, files: Attachments) -> Iterator[tuple[str, list[str]]]:
    """Each text that the gold query compares a column with, and that column's values."""
    if not (query := parse(item.gold["sql"])):
        return
    used = {table.name.lower() for table in query.find_all(exp.Table)}
    with reading(files.path(item.files["database"])) as connection:
        tables = [table.name for table in tables_of(connection) if table.name.lower() in used]
        for test in query.find_all(exp.EQ, exp.NEQ):
            for table in tables:
                # SQLite reads a "name" that is no column as a string, and so gives no other value.
                column, literal = quoted(test.this.name), test.expression.name
                rows = connection.execute(
                    f"SELECT DISTINCT trim({column}) FROM {quoted(table)} WHERE "
                    f"typeof({column}) = 'text' ORDER BY 1 LIMIT {MOST_VALUES}"
                )
                values = [value for (value,) in rows]
                if literal.lower() in map(str.lower, values):
                    yield literal, values
