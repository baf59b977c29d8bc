"""What the three APIs have in common."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass

THOUGHT = 20
"""The tokens of reasoning in a reply, which count as input again where they are carried."""


@dataclass
class Answer:
    """A call's arguments are a dict or JSON text. An unknown `finish` is sent as it is."""

    text: str = ""
    calls: Sequence = ()
    finish: str = "stop"

    def written_calls(self):
        return [(name, as_text(arguments)) for name, arguments in self.calls]

    def tokens(self):
        return tokens(self.text + "".join(name + text for name, text in self.written_calls()))


def as_text(value):
    return value if isinstance(value, str) else json.dumps(value)


def tokens(text):
    return -(-len(text) // 4)


def digest(*values):
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:24]


def plain(content):
    """The text of a string or a list of parts."""
    if isinstance(content, str):
        return content
    return "".join(part.get("text", part.get("refusal", "")) for part in content or ())


def present(**fields):
    return {name: value for name, value in fields.items() if value is not None}


def tool_call(id, name, arguments):
    return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}


def halves(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]]
