"""What must not leave this machine: keys, local paths, and who reviewed and why."""

import json
import os
import re
from collections.abc import Callable
from datetime import UTC
from pathlib import Path, PurePosixPath
from typing import Any

from sharder.errors import SharderError
from sharder.hub.table import ANONYMOUS
from sharder.records import Attachment, Json, Review, ShardedInstruction

KEY_SHAPES = (
    r"\bsk-[\w-]{0,60}[A-Za-z0-9]{20}[\w-]*",
    r"\b(?:hf_|gsk_|xai-)[A-Za-z0-9]{30,}",
    r"\bAIza[\w-]{35}",
)
KEY_VARIABLE = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)(_\w?\d*)?$", re.IGNORECASE)
SHORTEST_KEY = 12  # anything shorter is a placeholder, such as "ollama"
PATH = re.compile(r"""(?<![\w.])(~|[A-Za-z]:[/\\]+Users|/[\w.-]{1,60})(?:[/\\]+[^\s/\\"']+)+""")
HUB_MODEL = re.compile(r"\w[\w.:@+-]*(/[\w.:@+-]+)?")

SCORED = {"id", "task", "full", "shards", "context", "gold"}
NOTES = {"source", "revision", "meta", "origin", "verdicts"}


def known_keys() -> re.Pattern[str]:
    """Matches the keys in the environment, and whatever has the shape of one."""
    values = (value.strip() for name, value in os.environ.items() if KEY_VARIABLE.search(name))
    literals = [re.escape(value) for value in values if len(value) >= SHORTEST_KEY]
    return re.compile("|".join([*literals, *KEY_SHAPES]))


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
        verdicts=tuple(verdict for verdict in instruction.verdicts if verdict.content == content),
        reviews=(_anonymous(decision),) if decision else (),
        files={role: _relative(file) for role, file in instruction.files.items()},
        meta=_without_old_text(instruction),
    )
    fields = current.model_dump()
    models = {made.model for made in (current.origin, *current.verdicts) if made and made.model}
    renamed = {name: short for name in models if (short := _model_name(name)) != name}

    def clean(text: str) -> str:
        for name in sorted(renamed, key=len, reverse=True):
            text = text.replace(name, renamed[name])
        return PATH.sub(lambda path: _shortened(path, scored), keys.sub("[key]", text))

    notes = {name: _each_text(fields[name], clean) for name in NOTES}
    return ShardedInstruction.model_validate(fields | notes)


def _without_old_text(instruction: ShardedInstruction) -> Json:
    """An import keeps the fields that it spells otherwise, and an edit leaves those out of date."""
    match instruction.meta.get("paper"):
        case {"fields": dict(fields), "replaces": dict(replaced)} if instruction.edited:
            others = {name: value for name, value in fields.items() if name not in replaced}
            return instruction.meta | {"paper": {"fields": others}}
    return instruction.meta


def _anonymous(decision: Review) -> Review:
    # A sample without its rejections would estimate no faults, so `sampled` stays behind too.
    at = decision.at.astimezone(UTC)
    return decision.replace(reviewer=ANONYMOUS, at=at, reason="", before=None, sampled=False)


def _relative(file: Attachment) -> Attachment:
    """The name of a pinned file is no part of the content, so it can be cut short."""
    path = PurePosixPath(file.name)
    return file.replace(name=path.name) if file.sha256 and path.is_absolute() else file


def _model_name(name: str) -> str:
    """A model in a folder is known by the folder's last name. Servers use such names too."""
    kind, rest = re.findall(r"^(local:|python:)?(.*)", name, re.DOTALL)[0]
    if HUB_MODEL.fullmatch(rest) and not os.path.exists(rest):  # noqa: PTH110 (never raises)
        return name
    return f"{kind}{_last_name(rest)}"


def _shortened(path: re.Match[str], scored: str) -> str:
    """A path that the instruction itself mentions is part of the problem, and stays."""
    root = path[1]
    is_local = not root.startswith("/") or root in ("/home", "/Users") or Path(root).is_dir()
    if not is_local or json.dumps(path[0], ensure_ascii=False)[1:-1] in scored:
        return path[0]
    is_home = re.fullmatch(r".*[/\\](home|Users)[/\\]+[^/\\]+", path[0])
    return "~" if is_home else _last_name(path[0])


def _last_name(path: str) -> str:
    return re.split(r"[/\\]", path.rstrip("/\\"))[-1]


def _each_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {change(key): _each_text(inner, change) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_each_text(inner, change) for inner in value]
    return change(value) if isinstance(value, str) else value
