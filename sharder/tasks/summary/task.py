"""The summary task. The documents are in `full`, and `context` has the `topic` and the `query`.

`gold` has the `insights`. Each has an `id`, its `text`, and the numbers of the documents that
state it: among the instruction's own (`documents`), and in the whole `haystack`.
"""

import asyncio
from collections.abc import Set
from functools import lru_cache
from statistics import fmean

from sharder.errors import ScoringError, Stop, Unshardable
from sharder.records import Finding, Item, Json, Question, Shard, ShardedInstruction
from sharder.store.attachments import Attachments
from sharder.store.rows import Row
from sharder.tasks.base import Score, Scoring, ScriptedTask
from sharder.tasks.summary import haystack
from sharder.tasks.summary.audit import audit
from sharder.tasks.summary.bullets import ask_judge, citations, read_bullets
from sharder.tasks.summary.embedded import (
    NEEDS_JUDGE,
    can_read,
    embedded_judge,
    get_ready,
    model_names,
)
from sharder.tasks.summary.haystack import DOCUMENT, PROMPTS, documents_in, shard_text

DOCUMENTS_PER_SHARD = 2


class Summary(ScriptedTask):
    name = "summary"
    score_description = "gets the joint score for covering the insights and citing their documents"
    version = 2
    last_turn_only = True

    def system_prompt(self, question: Question) -> str:
        return PROMPTS.render("system")

    def prepare(self, item: Item, scoring: Scoring) -> None:
        insights = [insight["text"] for insight in _insights(item)]
        if scoring.judge is None:
            if not can_read(insights):
                raise Stop(f"{item.id} is not in English. {NEEDS_JUDGE}")
            get_ready(insights)

    async def score(self, item: Item, answer: str, scoring: Scoring) -> Score:
        """The joint score: the mean over insights of coverage × F1 of that bullet's citations."""
        insights, as_paper = _insights(item), scoring.protocol == "paper"
        sources = [set(insight["haystack" if as_paper else "documents"]) for insight in insights]
        bullets = await asyncio.to_thread(read_bullets, answer, as_paper=as_paper)
        if not any(bullet.cited & wanted for bullet in bullets for wanted in sources):
            # No judgement could raise this score, so none is paid for.
            return Score(value=0, explanation="No bullet cites a document with an insight.")
        texts = [insight["text"] for insight in insights]
        if scoring.judge:
            judged = await ask_judge(scoring.judge, texts, [bullet.text for bullet in bullets])
        else:
            judged = await asyncio.to_thread(embedded_judge, texts, bullets)
        covered = [
            (coverage.degree, _f1(bullets[coverage.bullet].cited, wanted))
            for coverage, wanted in zip(judged, sources, strict=True)
            if coverage
        ]
        if not covered:
            return Score(value=0, explanation="No insight is covered.")
        degrees, f1s = zip(*covered, strict=True)
        return Score(
            value=100 * sum(degree * f1 for degree, f1 in covered) / len(insights),
            explanation=f"Covers {sum(degrees):g} of {len(insights)} insights, with a mean "
            f"citation F1 of {fmean(f1s):.2f}.",
        )

    def scorer_name(self, judge: str | None) -> str | None:
        return judge or f"word overlap and small local models ({', '.join(model_names())})"

    def gold_answer(self, item: Item) -> str:
        return "\n".join(
            f"- {' '.join(insight['text'].split())} "
            + "".join(f"[{number}]" for number in insight["documents"])
            for insight in _insights(item)
        )

    def cited_shards(self, instruction: ShardedInstruction, reply: str) -> list[int]:
        """For each citation of a document that some shard holds, that shard's number from 1."""
        shard_of: dict[int, int] = {}
        for shard, text in enumerate(instruction.texts, 1):
            shard_of = dict.fromkeys(_documents(text), shard) | shard_of
        return [shard_of[number] for number in citations(reply) if number in shard_of]

    def shard_by_rule(self, item: Item) -> list[Shard]:
        """The documents two at a time, in the original's order. The first two bring the request."""
        if not (found := list(DOCUMENT.finditer(item.full))):
            raise Unshardable("the original has no documents")
        shards = []
        for index in range(0, len(found), DOCUMENTS_PER_SHARD):
            batch = found[index : index + DOCUMENTS_PER_SHARD]
            start, end = batch[0].start() if index else 0, batch[-1].end()
            text = shard_text(item.context, documents_in(item.full[start:end]), first=not index)
            shards.append(Shard(text=text, span=(start, end)))
        return shards

    def audit(self, instruction: ShardedInstruction) -> list[Finding]:
        return list(audit(instruction))

    def from_paper(self, row: Row, shards: list[Json], files: Attachments) -> ShardedInstruction:
        item, texts = haystack.from_paper(row, shards)
        return ShardedInstruction(**dict(item), shards=tuple(Shard(text=text) for text in texts))

    def to_paper(self, instruction: ShardedInstruction, files: Attachments) -> Json:
        return haystack.to_paper(instruction)


def _insights(item: Item) -> list[Json]:
    if not (insights := list(item.gold.get("insights", ()))):
        raise ScoringError(f"{item.id} has no reference insights")
    return insights


def _f1(cited: Set[int], wanted: Set[int]) -> float:
    return 2 * len(cited & wanted) / (len(cited) + len(wanted)) if cited else 0.0


@lru_cache(maxsize=2048)
def _documents(shard: str) -> tuple[int, ...]:
    """A report asks for every reply, and a shard is tens of kilobytes long."""
    return tuple(documents_in(shard))
