"""Making shards from an item: by its task's rules, or with a model.

A model drafts in the paper's two steps, segment and then rephrase, and repairs what fails a check.
"""

import json
import logging
import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

from babel import Locale
from pydantic import ValidationError

from sharder.drafting.spans import FalseExcerpts, gaps, locate
from sharder.errors import FileError, RequestRefused, Unshardable
from sharder.jobs.job import Job
from sharder.models.base import Message, Model, Request, said
from sharder.models.spec import ModelLike, name_of, spec_of
from sharder.models.structured import BadReply, ask_json, object_schema
from sharder.records import (
    Finding,
    Item,
    Json,
    Origin,
    Record,
    Shard,
    ShardedInstruction,
    Span,
    digest,
    explain,
)
from sharder.store.readiness import is_blank
from sharder.support.limits import MAX_SHARDS, MIN_SHARDS
from sharder.support.templates import Prompts
from sharder.tasks.registry import task_named
from sharder.text.language import ENGLISH, base_language, language_of
from sharder.text.sentences import blocks
from sharder.text.words import content_lemmas
from sharder.validators.checker import Checker

log = logging.getLogger(__name__)

TOO_FEW = f"fewer than {MIN_SHARDS} shards"
PROMPTS = Prompts(__file__)
DRAFT_TOKENS = 8000
LONGEST_GAP = 300

_SEGMENTS = object_schema(segments={"type": "array", "items": {"type": "string"}})
_MESSAGE = object_schema(segment={"type": "integer"}, text={"type": "string"})
_MESSAGES = object_schema(messages={"type": "array", "items": _MESSAGE})


def draft_by_rule(item: Item) -> ShardedInstruction:
    """Raises `Unshardable`."""
    shards = [one for one in task_named(item.task).shard_by_rule(item) if not is_blank(one.text)]
    if len(shards) < MIN_SHARDS:
        raise Unshardable(TOO_FEW)
    if len(shards) > MAX_SHARDS:
        raise Unshardable(f"more than {MAX_SHARDS} shards")
    return ShardedInstruction.drafted(item, shards, Origin(drafter="rules"))


class ExampleShard(Record):
    segment: str
    text: str


class WorkedExample(Record):
    full: str
    shards: list[ExampleShard]
    """The intent first."""

    @property
    def segments(self) -> list[str]:
        """In the order of the text, which is how a model finds them."""
        return sorted((shard.segment for shard in self.shards), key=self.full.find)


class Guide(Record):
    advice: str
    examples: list[WorkedExample]


@cache
def read_guide(path: Path) -> Guide:
    try:
        return Guide.model_validate(tomllib.loads(path.read_text(encoding="utf-8")))
    except tomllib.TOMLDecodeError as error:
        raise FileError(path, str(error)) from None
    except ValidationError as error:
        raise FileError(path, explain(error)) from None


@dataclass(frozen=True)
class ModelDrafter:
    model: Model
    name: str
    """The model's own name. A label can be given to another, and so tells no author."""

    @classmethod
    def of(cls, model: ModelLike, job: Job) -> Self:
        return cls(job.model(model, "drafter"), name_of(spec_of(model).name))

    async def best_draft(self, item: Item, checker: Checker, repairs: int) -> ShardedInstruction:
        """The best of the drafts. It may still fail a check, and is then left for review."""
        try:
            first = await self.draft(item)
        except BadReply as error:
            log.warning("%s: %s", item.id, error)
            raise Unshardable("the model kept breaking the format") from error
        drafts = [await checker.check(first, only_missing=True)]
        # A repair pulls the wording back towards the original's, so a mere doubt buys none.
        while drafts[-1].flagged and len(drafts) <= repairs:
            try:
                draft = await self.redraft(drafts[-1], drafts[-1].errors)
            except (BadReply, RequestRefused):
                break
            if any(draft.texts == earlier.texts for earlier in drafts):
                break  # asking again would only bring the same answer
            drafts.append(await checker.check(draft, only_missing=True))
        best = min(drafts, key=_badness)
        return best.replace(origin=best.origin and best.origin.replace(tries=len(drafts)))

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


def _badness(draft: ShardedInstruction) -> tuple[bool, bool, int, int, int]:
    """A draft that got as far as a later check is better than one that failed an earlier one."""
    counts = -len(draft.standing), len(draft.errors), len(draft.findings)
    return draft.flagged, draft.undecided, *counts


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
