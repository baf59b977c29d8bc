"""Replies that must be JSON of a given shape."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import TypeVar

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match

from sharder.errors import RequestFailed
from sharder.models.base import Model, Reply, Request, said
from sharder.records import Json

T = TypeVar("T")

HELPER_TOKENS = 4000
"""For a judge or a user. Their replies are short, but they may reason first."""

# A brace and a key, however it is quoted. `\boxed{7}` and `{x: x > 0}` open no object.
_OPENING = re.compile(r"""\{\s*(?:["'“]|[A-Za-z_]{2,}\s*:)""")
_BRACE = re.compile(r"[{}]")


class BadReply(RequestFailed):
    """A reply that cannot be used. The message is sent to the model, so it says what to change."""


def object_schema(**properties: Json) -> Json:
    """An object with exactly these fields, which is the form that strict servers require."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


async def ask_json(
    model: Model,
    request: Request,
    read: Callable[[Json], T],
    tries: int = 3,
    *,
    vital: bool = False,
) -> T:
    """Ask until the reply fits `request.schema` and `read` accepts it, showing each error.

    Of several objects in a reply the last counts, since a model may think aloud in drafts.
    Broken JSON is never repaired: a reply that was cut off would become a valid, shorter list.
    If the answer is `vital`, a failure is not final: the next command repeats the last try.
    """
    while True:
        reply = await model.complete(request)
        try:
            return read(_parse(reply, request.schema or {}))
        except BadReply as error:
            if (tries := tries - 1) == 0:
                if vital:
                    model.forget(request)
                raise BadReply(f"{model.name} gave no usable reply: {error}") from error
            correction = [
                said("assistant", reply.text or "(nothing)"),
                said("user", f"{error}\nSend the whole JSON object again, fixed."),
            ]
            request = replace(request, messages=[*request.messages, *correction])


def _parse(reply: Reply, schema: Json) -> Json:
    if reply.cut_off:  # even an object that is whole may be a draft
        raise BadReply("The reply was cut off at the token limit.")
    text = reply.text
    try:
        start = _last_answer(text, schema.get("properties", ()))
        value: Json = json.JSONDecoder().raw_decode(text, start)[0]
        json.dumps(value, ensure_ascii=False).encode()
    except UnicodeEncodeError:
        raise BadReply("The reply has half of a surrogate pair. Write characters whole.") from None
    except (ValueError, RecursionError) as error:
        cause = error.msg if isinstance(error, json.JSONDecodeError) else "no object found"
        raise BadReply(f"The reply is not valid JSON ({cause}).") from None
    if problem := best_match(Draft202012Validator(schema).iter_errors(value)):
        raise BadReply(f"The JSON is wrong at {problem.json_path}: {problem.message[:200]}.")
    return value


def _last_answer(text: str, fields: Iterable[str]) -> int:
    """Where the last object with one of `fields` starts, whole or not: a draft never stands in."""
    key = re.compile(rf"""["'{{]\s*(?:{"|".join(map(re.escape, fields))})["']?\s*:""")
    start, after = text.index("{"), None
    for begin, end, whole in _objects(text):
        if not whole or key.search(text, begin, end):
            start, after = begin, end
    if after and key.search(text, after):
        raise BadReply("The reply gives a field again after its JSON object.")
    return start


def _objects(text: str) -> Iterator[tuple[int, int, bool]]:
    """The start and end of each outermost object, and whether it is valid JSON."""
    end = 0
    while opening := _OPENING.search(text, end):
        try:
            end, whole = json.JSONDecoder().raw_decode(text, opening.start())[1], True
        except (ValueError, RecursionError):
            end, whole = _closed_at(text, opening.start()), False
        yield opening.start(), end, whole


def _closed_at(text: str, start: int) -> int:
    depth = 0
    for brace in _BRACE.finditer(text, start):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return brace.end()
    return len(text)
