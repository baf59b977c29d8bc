"""What stays on this machine when an instruction is published.

What a dataset has beyond the fields that sharder itself writes goes only if it is named:
`annotator` is a column that a user's own scorer is given, `shop.sqlite` a file, and `meta.note` or
`gold.note` a field.
"""

import json
import re
import shlex
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC
from pathlib import PurePosixPath
from typing import Any, Literal

from sharder.errors import SharderError
from sharder.hub.repository import ANONYMOUS
from sharder.records import Attachment, Json, Review, ShardedInstruction, Verdict
from sharder.sources.loading import STARTER_META, STARTER_SUFFIX
from sharder.sources.registry import SOURCES
from sharder.tasks.registry import own_scorer
from sharder.text.redaction import public_model_name, without_local_paths

NO_COLUMN = "none"
EXAMPLE_CHARS = 60

_USUAL = {
    "context": "text schema functions stdin topic query",
    "gold": "answer answers solution references sql calls kind entry_point tests cases private "
    "insights scorer environment",
}
_BENCHMARK_META = {
    "spider": "hardness",
    "livecodebench": "question_title platform question_id contest_id contest_date difficulty tests",
    "totto": "example_id",
    "summhay": "topic_id subtopic_id domain documents",
}

Kind = Literal["column", "needed", "note"]
"""A scorer may read a column, though only its author knows which. No score depends on a note."""


@dataclass(frozen=True)
class OwnPart:
    name: str
    kind: Kind
    about: str
    """What it is, with no value from it, since this may go into a log."""
    example: str = ""


class NotAgreed(SharderError):
    """Publishing needs a yes or a no to each of `parts`. Nothing was sent."""

    def __init__(self, place: str, parts: Sequence[OwnPart]) -> None:
        super().__init__(place, parts)
        self.place, self.parts = place, parts

    def __str__(self) -> str:
        lines = [f"{self.place} has data of your own, which is published only if you name it:"]
        lines += [f"  {flag(part.name)}  ({part.about})" for part in self.parts]
        if any(part.kind == "column" for part in self.parts):
            lines.append(
                "Name every column that the scorer reads, or it cannot score the published copy. "
                f"If it reads none of these, give {flag(NO_COLUMN)}."
            )
        return "\n".join(lines)


def flag(name: str) -> str:
    return f"--share {shlex.quote(name)}"


def own_parts(instructions: Sequence[ShardedInstruction]) -> list[OwnPart]:
    parts: dict[tuple[str, Kind], OwnPart] = {}
    for part in (part for instruction in instructions for part in _parts(instruction)):
        parts.setdefault((part.name, part.kind), part)
    return list(parts.values())


def unanswered(parts: Sequence[OwnPart], share: Collection[str]) -> list[OwnPart]:
    """Naming some of the columns says no to the others."""
    columns = [part for part in parts if part.kind == "column"]
    chosen = NO_COLUMN in share or any(column.name in share for column in columns)
    needed = [part for part in parts if part.kind == "needed" and part.name not in share]
    return needed if chosen else [*columns, *needed]


def without(instruction: ShardedInstruction, parts: Collection[OwnPart]) -> ShardedInstruction:
    """What was said of the instruction still holds, as nothing that a model sees is taken out."""
    columns = {part.name for part in parts if part.kind == "column"}
    names = {part.name for part in parts if part.kind != "column"}

    def kept(place: str, fields: Json) -> Json:
        return {key: value for key, value in fields.items() if f"{place}.{key}" not in names}

    gold, meta = kept("gold", instruction.gold), kept("meta", instruction.meta)
    if row := row_of(instruction):
        gold["row"] = {name: cell for name, cell in row.items() if name not in columns}
    if (imported := _imported(instruction)) is not None:
        fields = kept("meta.paper", imported)
        gone, replaced = imported.keys() - fields.keys(), meta["paper"].get("replaces") or {}
        replaces = {name: replaced[name] for name in replaced if name not in gone}
        meta["paper"] = {"fields": fields, "replaces": replaces}
        if gone and not fields:
            del meta["paper"]
    less = instruction.replace(context=kept("context", instruction.context), gold=gold, meta=meta)
    return _rehashed(less, instruction)


def row_of(instruction: ShardedInstruction) -> Json:
    """The row of a user's file, which is stored whole for a scorer of their own."""
    row = instruction.gold.get("row")
    return row if isinstance(row, dict) and own_scorer(instruction) else {}


def is_built_in(source: str) -> bool:
    """A public benchmark or a starter set, whose files are nobody's secret."""
    return source != "custom" and source.removesuffix(STARTER_SUFFIX) in SOURCES


def file_name(file: Attachment) -> str:
    return PurePosixPath(file.name).name


def _parts(instruction: ShardedInstruction) -> Iterator[OwnPart]:
    shown = [instruction.full, instruction.context.get("text"), instruction.id.partition("/")[2]]
    for name, cell in (row := row_of(instruction)).items():
        if str(cell).strip() not in shown and not is_built_in(instruction.source):
            yield _field(name, "column", f"a column for {own_scorer(instruction)}", cell)
    for place, fields in (("context", instruction.context), ("gold", instruction.gold)):
        usual = [*_USUAL[place].split(), *["row"] * (place == "gold" and bool(row))]
        for key in (key for key in fields if key not in usual):
            yield _field(f"{place}.{key}", "needed", "a field that grading may need", fields[key])
    if not is_built_in(instruction.source):
        for file in instruction.files.values():
            yield OwnPart(file_name(file), "needed", "a file that grading needs, with all it holds")
    yield from (_field(name, "note", "a note", value) for name, value in _notes(instruction))


def _notes(instruction: ShardedInstruction) -> Iterator[tuple[str, object]]:
    usual = _BENCHMARK_META.get(instruction.source.removesuffix(STARTER_SUFFIX), "").split()
    for key, value in instruction.meta.items():
        if key == "paper" and (imported := _imported(instruction)) is not None:
            yield from ((f"meta.paper.{name}", field) for name, field in imported.items())
        elif key not in usual and (key, value) not in STARTER_META.items():
            yield f"meta.{key}", value


def _field(name: str, kind: Kind, about: str, value: object) -> OwnPart:
    inner = value if isinstance(value, list) else [value]
    keys = dict.fromkeys(key for one in inner if isinstance(one, dict) for key in one)
    about += f", which holds {', '.join(keys)}" if keys else ""
    return OwnPart(name, kind, about, json.dumps(value, ensure_ascii=False)[:EXAMPLE_CHARS])


def _imported(instruction: ShardedInstruction) -> Json | None:
    """The fields of an imported row that its task does not use, or spells otherwise."""
    match instruction.meta.get("paper"):
        case {"fields": dict(fields)}:
            return fields
    return None


def _rehashed(instruction: ShardedInstruction, was: ShardedInstruction) -> ShardedInstruction:
    if (new := instruction.content) == (old := was.content):
        return instruction
    origin, decision = instruction.origin, was.decision
    return instruction.replace(
        origin=origin.replace(content=new) if origin and origin.content == old else origin,
        verdicts=tuple(v.replace(content=new) for v in instruction.verdicts if v.content == old),
        reviews=(decision.replace(content=new),) if decision else (),
    )


# Keys, paths, addresses and reviewers' names never go.

SCORED = {"id", "task", "full", "shards", "context", "gold"}
NOTES = {"source", "revision", "meta", "origin", "verdicts"}


def public(instruction: ShardedInstruction, keys: re.Pattern[str]) -> ShardedInstruction:
    """The instruction with its content, standing verdicts and decision, and nothing private."""
    scored = json.dumps(instruction.model_dump(include=SCORED), ensure_ascii=False)
    if keys.search(scored.replace("\\n", " ")):
        raise SharderError(
            f"{instruction.id} holds what looks like an API key. Take it out, or reject that "
            "instruction with `sharder review`."
        )
    content, decision = instruction.content, instruction.decision
    current = instruction.replace(
        verdicts=tuple(_without_server(v) for v in instruction.verdicts if v.content == content),
        reviews=(_anonymous(decision),) if decision else (),
        files={role: _relative(file) for role, file in instruction.files.items()},
        meta=_without_old_text(instruction),
    )
    fields = current.model_dump()
    models = {made.model for made in (current.origin, *current.verdicts) if made and made.model}
    renamed = {name: short for name in models if (short := public_model_name(name)) != name}

    def clean(text: str) -> str:
        for name in sorted(renamed, key=len, reverse=True):
            text = text.replace(name, renamed[name])
        return without_local_paths(keys.sub("[key]", text), scored)

    notes = {name: _each_text(fields[name], clean) for name in NOTES}
    return ShardedInstruction.model_validate(fields | notes)


def _without_old_text(instruction: ShardedInstruction) -> Json:
    """An import keeps the fields that it spells otherwise, and an edit leaves those out of date."""
    match instruction.meta.get("paper"):
        case {"fields": dict(fields), "replaces": dict(replaced)} if instruction.edited:
            others = {name: value for name, value in fields.items() if name not in replaced}
            return instruction.meta | {"paper": {"fields": others}}
    return instruction.meta


def _without_server(verdict: Verdict) -> Verdict:
    """Request parameters may name an account, and a server's refusal may say anything."""
    findings = (
        finding.replace(message="Undecided.") if finding.kind == "inconclusive" else finding
        for finding in verdict.findings
    )
    details = {name: value for name, value in verdict.details.items() if name != "params"}
    if isinstance(judge := details.get("judge"), str):
        details["judge"] = public_model_name(judge)
    return verdict.replace(findings=tuple(findings), details=details)


def _anonymous(decision: Review) -> Review:
    # A sample without its rejections would estimate no faults, so `sampled` stays behind too.
    at = decision.at.astimezone(UTC)
    history = dict.fromkeys(("before", "saw", "shards"))
    return decision.replace(reviewer=ANONYMOUS, at=at, reason="", sampled=False, **history)


def _relative(file: Attachment) -> Attachment:
    """The name of a pinned file is no part of the content, so it can be cut short."""
    path = PurePosixPath(file.name)
    return file.replace(name=path.name) if file.sha256 and path.is_absolute() else file


def _each_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {change(key): _each_text(inner, change) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_each_text(inner, change) for inner in value]
    return change(value) if isinstance(value, str) else value
