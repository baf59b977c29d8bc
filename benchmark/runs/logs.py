"""Reads conversations that other code has logged. Nothing is graded here.

A line has either a `trace`, as the paper's code and its forks write, or OpenAI-style `messages`.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from sharder.benchmark.simulation.conversation import (
    RIGHT,
    Log,
    LoggedGrade,
    ToolStep,
    Turn,
    Utterance,
    told_steps,
)
from sharder.errors import FileError
from sharder.jobs.grader import Grade
from sharder.models.base import Reply
from sharder.models.transports.completion import read_message
from sharder.records import Json, ShardedInstruction, digest, storable
from sharder.store.rows import Row, read_rows
from sharder.tasks.registry import task_of
from sharder.tasks.toolbox import calls_as_text

ID_FIELDS = ("task_id", "instruction_id", "id")
REVEALS = ("shard_revealed", "hint_revealed")
NOBODY = ("", "NA", "None")
"""How the paper's code names the user model of a conversation that had none."""


@dataclass(frozen=True)
class LoggedConversation:
    instruction: ShardedInstruction
    model: str | None
    condition: str | None
    """In the log's own word."""
    is_trace: bool
    turns: tuple[Turn, ...]
    log: Log


@dataclass
class _Exchange:
    """What the user says, and all that the assistant says to it."""

    user: list[str] = field(default_factory=list)
    shard_ids: list[object] = field(default_factory=list)
    replies: list[Reply] = field(default_factory=list)
    messages: list[Json] = field(default_factory=list)
    """Those replies as they were logged, with the results of their calls."""
    verdict: Json = field(default_factory=dict)


def log_files(paths: Iterable[Path]) -> list[Path]:
    """A folder stands for every JSON Lines file under it."""
    files: dict[Path, Path] = {}
    for path in paths:
        if not (found := sorted(path.rglob("*.jsonl")) if path.is_dir() else [path]):
            raise FileError(path, "it has no .jsonl file")
        files |= {file.resolve(): file for file in found}
    return list(files.values())


def read_logs(
    files: Iterable[Path], instruction: Callable[[str], ShardedInstruction | None]
) -> Iterator[LoggedConversation]:
    for file in files:
        seen = Counter[str]()
        for row in read_rows(file):
            id = _text(row, *ID_FIELDS)
            if id is None:
                raise row.error(f"it needs its instruction's id, as {' or '.join(ID_FIELDS)}")
            if (found := instruction(id)) is None:
                raise row.error(f"the dataset has no instruction {id}")
            if (task := _text(row, "task")) and _is_trace(row) and task != found.task:
                raise row.error(f"its task is {task}, but in the dataset {id} is {found.task}")
            yield _conversation(row, found, seen)
        if not seen:
            raise FileError(file, "it has no conversations")


def _is_trace(row: Row) -> bool:
    return "trace" in row.fields


def _conversation(
    row: Row, instruction: ShardedInstruction, seen: Counter[str]
) -> LoggedConversation:
    system, exchanges = _exchanges(row)
    unanswered = not exchanges[-1].replies and bool(exchanges.pop().user)
    if not exchanges:
        raise row.error("it has no reply of the assistant's")
    told = _shards_told(exchanges, instruction)
    turns = tuple(_turn(at, one, told[at], instruction) for at, one in enumerate(exchanges))
    model, own_id = _text(row, "assistant_model", "model"), _text(row, "conv_id")
    condition, user = _text(row, "conv_type", "setting"), _text(row, "user_model")
    # Without ids of their own, equal lines are repeats that came out alike.
    seen[content := digest(row.fields)] += 1
    log = Log(
        id=own_id or f"{row.path.name}:{row.line or row.index + 1}",
        key=digest(content) if own_id else digest(content, row.path.name, seen[content]),
        system=system,
        score=_points(row, row.fields),
        user_model=None if user in NOBODY else user,
        dataset=Path(_text(row, "dataset_fn") or "").name or None,
        said_all=len(set().union(*told) or turns) >= len(instruction.shards),
        unanswered=unanswered,
    )
    return LoggedConversation(instruction, model, condition, _is_trace(row), turns, log)


def _exchanges(row: Row) -> tuple[str, list[_Exchange]]:
    """The system prompt, and the turns. The last may have no reply."""
    system, exchanges = list[str](), [_Exchange()]
    for number, message in enumerate(row.get("trace" if _is_trace(row) else "messages", list), 1):
        role = message.get("role") if isinstance(message, dict) else None
        if role == "log":
            _note(row, message.get("content"), exchanges)
        elif role in ("system", "developer") and not exchanges[0].user:
            system.append(_read(row, message, number).raw)
        elif role in ("user", "system", "developer"):
            _awaiting(exchanges).user.append(_read(row, message, number).raw)
        elif role == "assistant":
            if not (answering := next((one for one in reversed(exchanges) if one.user), None)):
                raise row.error(f"message {number} is the assistant's, and the user has not spoken")
            answering.replies.append(_read(row, message, number))
            answering.messages.append(message)
        elif role in ("tool", "function"):
            _read(row, message, number)
            exchanges[-1].messages.append(message)
        else:
            raise row.error(f'message {number} must have a "role" such as user, not {role!r:.40}')
    return "\n\n".join(system), exchanges


def _awaiting(exchanges: list[_Exchange]) -> _Exchange:
    if exchanges[-1].replies:
        exchanges.append(_Exchange())
    return exchanges[-1]


def _note(row: Row, entry: object, exchanges: list[_Exchange]) -> None:
    """Forks add entries of their own, which are passed over."""
    if not isinstance(entry, dict):
        return
    if entry.get("type") in REVEALS:  # before the user's turn or after it, by the fork
        _awaiting(exchanges).shard_ids.append(entry.get("shard_id", entry.get("hint_id")))
    elif answered := next((one for one in reversed(exchanges) if one.replies), None):
        answered.verdict |= _verdict(row, entry)


def _read(row: Row, message: Json, number: int) -> Reply:
    with suppress(LookupError, TypeError, AttributeError):
        is_text = isinstance(message.get("content"), str | list | None)
        if is_text and not (reply := read_message(message)).refusal:
            return reply
    raise row.error(f"message {number} is not in OpenAI's format, or is too long")


def _verdict(row: Row, entry: Json) -> Json:
    if entry.get("type") == "answer-evaluation":
        answer = entry.get("exact_answer")
        return {"answer": storable(str(answer or "")), "score": _points(row, entry)}
    response = entry.get("response")
    if entry.get("type") == "system-verification" and isinstance(response, dict):
        return {"kind": storable(str(response.get("response_type")))}
    return {}


def _points(row: Row, fields: Json) -> float | None:
    """Logs give a bool, a share of 1, or points."""
    score = fields.get("is_correct") if fields.get("score") is None else fields["score"]
    if score is None:
        return None
    if not isinstance(score, int | float) or not 0 <= score <= RIGHT:
        raise row.error(f"a score must be true, false or from 0 to 100, not {score!r:.40}")
    return float(RIGHT * score if score <= 1 else score)


def _text(row: Row, *names: str) -> str | None:
    """The first of those fields that is there."""
    for name in (name for name in names if row.fields.get(name) is not None):
        value = row.fields[name]
        return storable(str(value) if type(value) is int else row.get(name, str)).strip()
    return None


def _shards_told(exchanges: list[_Exchange], instruction: ShardedInstruction) -> list[list[int]]:
    """For each turn, the shards that it first says. All are empty if that cannot be known."""
    shards = instruction.meta.get("paper", {}).get("fields", {}).get("shards") or ()
    ids = [str(one.get("shard_id")) for one in shards if "shard_id" in one]
    ids = sorted(ids, key=float) or [str(n) for n in range(1, len(instruction.shards) + 1)]
    numbers = {id: number for number, id in enumerate(ids, 1)}
    logged = [[numbers.get(str(id)) for id in one.shard_ids if id != -1] for one in exchanges]
    if not any(logged):
        logged = [_quoted("\n".join(one.user), instruction) or [None] for one in exchanges]
    if any(None in turn for turn in logged):
        return [[] for _ in exchanges]
    told, known = [], set[int]()
    for turn in logged:
        told.append([number for number in dict.fromkeys(turn) if number and number not in known])
        known.update(told[-1])
    return told


def _quoted(text: str, instruction: ShardedInstruction) -> list[int | None]:
    return [number for number, shard in enumerate(instruction.texts, 1) if shard.strip() in text]


def _turn(
    number: int, exchange: _Exchange, shards: list[int], instruction: ShardedInstruction
) -> Turn:
    replies = exchange.replies
    calls = [call for reply in replies for call in reply.tool_calls]
    if calls and (tools := task_of(instruction).toolbox(instruction)):  # they are the answer
        texts, steps = (
            [*(reply.text for reply in replies), calls_as_text(calls, tools)],
            tuple[ToolStep, ...](),
        )
    else:
        texts = [reply.text for reply in replies if not reply.tool_calls]
        steps = told_steps(exchange.messages, number)
    return Turn(
        user=Utterance(text="\n\n".join(exchange.user), shards=tuple(shards)),
        steps=steps,
        reply="\n".join(filter(None, texts)),
        reasoning="\n".join(filter(None, (reply.thought for reply in replies))),
        grade=Grade(kind="missing"),
        logged=LoggedGrade(**exchange.verdict) if exchange.verdict else None,
    )
