"""Drafting with a model, in the paper's two steps: segment, then rephrase."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

from babel import Locale

from sharder.drafting.guide import Guide, read_guide
from sharder.drafting.rules import TOO_FEW
from sharder.drafting.spans import FalseExcerpts, gaps, locate
from sharder.errors import Unshardable
from sharder.models.base import Message, Model, Request, said
from sharder.models.session import Session
from sharder.models.spec import ModelLike, name_of, spec_of
from sharder.models.structured import BadReply, ask_json, object_schema
from sharder.records import Finding, Item, Json, Origin, Shard, ShardedInstruction, Span, digest
from sharder.store.blanks import is_blank
from sharder.support.limits import MAX_SHARDS, MIN_SHARDS
from sharder.support.templates import Prompts
from sharder.tasks.registry import task_named
from sharder.text.language import ENGLISH, base_language, language_of
from sharder.text.sentences import blocks
from sharder.text.words import content_lemmas

PROMPTS = Prompts(__file__)
DRAFT_TOKENS = 8000
LONGEST_GAP = 300

_SEGMENTS = object_schema(segments={"type": "array", "items": {"type": "string"}})
_MESSAGE = object_schema(segment={"type": "integer"}, text={"type": "string"})
_MESSAGES = object_schema(messages={"type": "array", "items": _MESSAGE})


@dataclass(frozen=True)
class ModelDrafter:
    model: Model
    name: str
    """The model's own name. A label can be given to another, and so tells no author."""

    @classmethod
    def of(cls, model: ModelLike, session: Session) -> Self:
        return cls(session.model(model, "drafter"), name_of(spec_of(model).name))

    async def draft(self, item: Item) -> ShardedInstruction:
        """Raises `Unshardable`, or `BadReply` if the model cannot keep to the format."""
        spans = await self._segment(item)
        if len(spans) < MIN_SHARDS:
            raise Unshardable(TOO_FEW)
        shards = await self._rephrase(item, spans)
        return self._instruction(item, shards, tries=1)

    async def redraft(
        self, draft: ShardedInstruction, findings: Sequence[Finding] = (), note: str = ""
    ) -> ShardedInstruction:
        """A new draft, given what is wrong with this one. It has no verdicts or reviews.

        It is asked for afresh, with the faults as notes. Told of them in a further turn, a small
        model copies the complaints into its shards.
        """
        spans = sorted({shard.span for shard in draft.shards if shard.span})
        if not spans:
            spans = await self._segment(draft)
        lost = [_bare(finding.words) for finding in findings if finding.words and not finding.shard]
        for start, end in gaps(draft.full, spans):
            gap = _bare(draft.full[start:end])
            if end - start <= LONGEST_GAP and any(
                w in gap or (" " in gap and gap in w) for w in lost
            ):
                spans = sorted([*spans, (start, end)])
        notes = PROMPTS.render("repair", findings=findings, note=note, texts=draft.texts)
        shards = await self._rephrase(draft, spans, notes)
        return self._instruction(draft, shards, tries=draft.origin.tries + 1 if draft.origin else 1)

    async def _segment(self, item: Item) -> list[Span]:
        guide = _guide(item)
        messages = [said("system", PROMPTS.render("segment", advice=guide.advice.strip()))]
        for example in guide.examples:
            answer = json.dumps({"segments": example.segments}, ensure_ascii=False)
            messages += [said("user", example.full), said("assistant", answer)]
        request = Request(
            [*messages, said("user", item.full)], max_tokens=DRAFT_TOKENS, schema=_SEGMENTS
        )
        try:
            return await ask_json(self.model, request, lambda r: locate(item.full, r["segments"]))
        except BadReply as error:
            # Go on with the real excerpts. The check will find what is lost, and a repair add it.
            if isinstance(last := error.__cause__, FalseExcerpts) and len(last.real) >= MIN_SHARDS:
                return last.real
            raise

    async def _rephrase(self, item: Item, spans: list[Span], notes: str = "") -> list[Shard]:
        def read(reply: Json) -> list[Shard]:
            numbers = [int(message["segment"]) for message in reply["messages"]]
            if any(map(is_blank, texts := [one["text"].strip() for one in reply["messages"]])):
                raise BadReply("A message is empty.")
            _check_numbers(numbers, len(spans))
            if not notes:  # a repair may leave out a segment on purpose
                _check_nothing_dropped([item.full[a:b] for a, b in spans], numbers, texts)
            return [
                Shard(text=text, span=spans[number - 1])
                for number, text in zip(numbers, texts, strict=True)
            ]

        request = Request(
            _rephrasing(item, spans, notes), max_tokens=DRAFT_TOKENS, schema=_MESSAGES
        )
        return await ask_json(self.model, request, read)

    def _instruction(self, item: Item, shards: list[Shard], tries: int) -> ShardedInstruction:
        prompts = _prompts_hash(task_named(item.task).sharding_guide)
        origin = Origin(drafter="model", model=self.name, prompts=prompts, tries=tries)
        return ShardedInstruction.drafted(item, shards, origin)


def _bare(text: str) -> str:
    return " ".join(re.findall(r"\w+", text))


def _check_numbers(numbers: list[int], segments: int) -> None:
    if unknown := [number for number in numbers if not 1 <= number <= segments]:
        raise BadReply(f"There is no segment {unknown[0]}. They are numbered 1 to {segments}.")
    if len(numbers) > MAX_SHARDS:
        raise BadReply(f"There must be at most {MAX_SHARDS} messages.")
    if len(numbers) < MIN_SHARDS:  # told only the count, a small model sends the same again
        missing = [number for number in range(1, segments + 1) if number not in numbers]
        raise BadReply(
            f"There must be at least {MIN_SHARDS} messages, each with one segment alone. "
            f"These segments have no message: {missing}."
        )


def _check_nothing_dropped(segments: list[str], numbers: list[int], texts: list[str]) -> None:
    """A segment such as "of the song" needs no message of its own if the others say it."""

    def gist(text: str) -> set[object]:
        return {*content_lemmas(text), *re.findall(r"\d+", text)}

    written = gist(" ".join(texts))
    unsaid = [n for n, s in enumerate(segments, 1) if n not in numbers and not gist(s) <= written]
    if unsaid:
        raise BadReply(f"These segments have no message: {unsaid}.")


@cache
def _prompts_hash(guide: Path) -> str:
    files = [*sorted(PROMPTS.folder.iterdir()), guide]
    return digest([file.read_text(encoding="utf-8") for file in files])[:12]


def _rephrasing(item: Item, spans: list[Span], notes: str) -> list[Message]:
    guide = _guide(item)
    messages = [said("system", PROMPTS.render("rephrase", advice=guide.advice.strip()))]
    for example in guide.examples:
        written = [(example.segments.index(s.segment) + 1, s.text) for s in example.shards]
        case = PROMPTS.render(
            "rephrase_case", full=example.full, segments=example.segments, language=None
        )
        messages += [said("user", case), said("assistant", _messages_json(written))]
    excerpts = (item.full[start:end] for start, end in spans)
    segments = [text if blocks(text) else " ".join(text.split()) for text in excerpts]
    # The examples are in English, which a model would otherwise follow.
    code = item.language or language_of(item.full)
    language = None if code == ENGLISH else Locale(ENGLISH).languages.get(base_language(code), code)
    case = PROMPTS.render("rephrase_case", full=item.full, segments=segments, language=language)
    return [*messages, said("user", f"{case}\n\n{notes}".strip())]


def _guide(item: Item) -> Guide:
    return read_guide(task_named(item.task).sharding_guide)


def _messages_json(written: list[tuple[int, str]]) -> str:
    messages = [{"segment": number, "text": text} for number, text in written]
    return json.dumps({"messages": messages}, ensure_ascii=False)
