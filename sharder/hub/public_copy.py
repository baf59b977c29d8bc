"""The copy of an instruction that is published: no keys, paths, addresses or reviewers' names."""

import json
import re
from collections.abc import Callable
from datetime import UTC
from pathlib import PurePosixPath
from typing import Any

from sharder.errors import SharderError
from sharder.hub.table import ANONYMOUS
from sharder.records import Attachment, Json, Review, ShardedInstruction, Verdict
from sharder.text.redaction import public_model_name, without_local_paths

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
    return decision.replace(reviewer=ANONYMOUS, at=at, reason="", before=None, sampled=False)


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
