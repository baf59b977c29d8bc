"""The data2text task. `gold` has the `references`; the table and all else are in `full`."""

import asyncio
import re
from dataclasses import asdict

from sharder.errors import ScoringError, Unshardable
from sharder.records import Finding, Item, Json, Question, Shard, ShardedInstruction
from sharder.store.attachments import Attachments
from sharder.store.readiness import is_blank
from sharder.store.rows import Row
from sharder.tasks.base import Score, Scoring, ScriptedTask
from sharder.tasks.data2text.audit import audit
from sharder.tasks.data2text.original import (
    PROMPTS,
    TABLE,
    Original,
    full_prompt,
    parse,
    without_highlights,
)
from sharder.tasks.general.bleu import bleu


class DataToText(ScriptedTask):
    name = "data2text"
    score_description = "gets its sacreBLEU score against the references"
    version = 2

    def system_prompt(self, question: Question) -> str:
        return PROMPTS.render("system")

    def prepare(self, item: Item, scoring: Scoring) -> None:
        if not item.gold.get("references"):
            raise ScoringError(f"{item.id} has no reference sentence")

    async def score(self, item: Item, answer: str, scoring: Scoring) -> Score:
        self.prepare(item, scoring)
        return Score(value=await asyncio.to_thread(bleu, answer, item.gold["references"]))

    def gold_answer(self, item: Item) -> str:
        """One of the references, so that it is itself an answer."""
        return str(item.gold["references"][0])

    def shard_by_rule(self, item: Item) -> list[Shard]:
        return Original.read(item.full).shards()

    def audit(self, instruction: ShardedInstruction) -> list[Finding]:
        try:
            return list(audit(instruction))
        except Unshardable:
            return [Finding(kind="lost", message="The original has no table.")]

    def from_paper(self, row: Row, shards: list[Json], files: Attachments) -> ShardedInstruction:
        table, metadata = row.get("table_highlighted_html", str), row.get("metadata", dict)
        references = row.get("references", list)
        if not TABLE.search(table):
            raise row.error('the field "table_highlighted_html" holds no <table>')
        if is_blank(re.sub(r"<[^<>]*>", "", table)):
            raise row.error("the table is empty")
        if not references or not all(isinstance(reference, str) for reference in references):
            raise row.error('the field "references" must be a list of sentences')
        captions = row.get("fewshot_descriptions", str).split("\n")
        return ShardedInstruction(
            id=row.get("task_id", str),
            task=self.name,
            full=full_prompt(table, {k: str(v or "") for k, v in metadata.items()}, captions),
            gold={"references": references},
            source="totto",
            meta={"example_id": row.fields.get("original_task_id")},
            shards=tuple(Shard(text=shard["shard"]) for shard in shards),
        )

    def to_paper(self, instruction: ShardedInstruction, files: Attachments) -> Json:
        original = Original.read(instruction.full)
        raw_table = [[asdict(cell) for cell in row] for row in parse(original.table)]
        for cell in (cell for row in raw_table for cell in row):
            del cell["highlighted"]
        return {
            "original_task_id": instruction.meta.get("example_id"),
            "raw_table": raw_table,
            "fewshot_descriptions": "\n".join(original.captions),
            "table_html": without_highlights(original.table),
            "metadata": original.metadata,
            "table_highlighted_html": original.table,
            "references": instruction.gold["references"],
        }
