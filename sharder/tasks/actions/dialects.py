"""The text forms in which open models call tools, rewritten as JSON calls.

They reach us when a server does not parse them. Forms that already hold a call as JSON or Python,
such as Hermes's `<tool_call>{...}</tool_call>`, need only lose their markers.
"""
# ruff: noqa: RUF001 - the characters that look like others are meant

import json
import re
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from sharder.records import Json
from sharder.tasks.actions.calls import Names, bracketed, literal, parameters_of

_NAME = r"(?P<name>[\w.-]{1,200}+)"
# A name, and then its arguments as one JSON object.
_HEADS = [
    re.compile(rf"{head}\s*+(?:```(?:json)?\s*+)?(?=\{{)")
    for head in (
        rf"\[TOOL_CALLS\]\s*+{_NAME}(?:\[CALL_ID\]\w++)?(?:\[ARGS\])?",  # Mistral
        rf"<function={_NAME}>",  # Llama
        rf"<｜tool▁call▁begin｜>function<｜tool▁sep｜>{_NAME}",  # DeepSeek V3
        rf"<｜tool▁call▁begin｜>{_NAME}<｜tool▁sep｜>",  # DeepSeek V3.1
        rf"<\|tool_call_begin\|>\s*+{_NAME}(?::\d++)?\s*+<\|tool_call_argument_begin\|>",  # Kimi
        rf"to=(?=functions\.){_NAME}\s*+(?:json)?",  # gpt-oss, without its tokens
    )
]
# A name, and then an element for each argument, whose value is bare text.
_ELEMENTS = [
    (
        re.compile(rf"{opening}(?P<body>(?:\s*+{argument})*+)\s*+{closing}", re.S),
        re.compile(argument, re.S),
    )
    for opening, argument, closing in (
        (  # Qwen3-Coder
            rf"<function={_NAME}>",
            r"<parameter=([\w.-]++)>([^<]*+(?:<(?!/?parameter)[^<]*+)*+)</parameter>",
            r"</function>",
        ),
        (  # GLM
            rf"<tool_call>{_NAME}",
            r"<arg_key>([\w.-]++)</arg_key>\s*+<arg_value>([^<]*+(?:<(?!/?arg_)[^<]*+)*+)</arg_value>",
            r"</tool_call>",
        ),
        (  # MiniMax, DeepSeek V3.2
            rf'<(?:｜DSML｜)?invoke name="{_NAME}">',
            r'<(?:｜DSML｜)?parameter name="([\w.-]++)"[^<>]*+>'
            r"([^<]*+(?:<(?!/?(?:｜DSML｜)?parameter)[^<]*+)*+)</(?:｜DSML｜)?parameter>",
            r"</(?:｜DSML｜)?invoke>",
        ),
    )
]
_MARKERS = re.compile(
    r"\[TOOL_CALLS\]|<[|｜][\w▁]{0,40}(?:tool|python|action)[\w▁]{0,40}[|｜]>"
    r"|</?(?:\w{1,12}:|｜DSML｜)?(?:tool_?calls?|function(?:_calls?)?)>",
    re.IGNORECASE,
)


def with_json_calls(reply: str, functions: Iterable[Json]) -> str:
    schemas = {function["name"]: function for function in functions}
    for call, argument in _ELEMENTS:
        reply = call.sub(partial(_from_elements, argument, schemas), reply)
    for head in _HEADS:
        reply = _from_heads(head, reply)
    return _MARKERS.sub("\n", reply).strip()


def _from_heads(head: re.Pattern[str], reply: str) -> str:
    pieces, position = [], 0
    while match := head.search(reply, position):
        end = bracketed(reply, match.end()).end
        call = f'\n{{"name": "{match["name"]}", "arguments": {reply[match.end() : end]}}}\n'
        pieces += [reply[position : match.start()], call]
        position = end
    return "".join([*pieces, reply[position:]])


def _from_elements(
    argument: re.Pattern[str], schemas: Mapping[str, Json], call: re.Match[str]
) -> str:
    name = Names(schemas.values()).proper(call["name"])
    parameters = parameters_of(schemas.get(name, {}))
    arguments = (
        f"{json.dumps(key)}: {_as_literal(text.strip(), parameters.get(key, {}).get('type'))}"
        for key, text in argument.findall(call["body"])
    )
    return f'\n{{"name": "{name}", "arguments": {{{", ".join(arguments)}}}}}\n'


def _as_literal(text: str, kind: Any) -> str:
    """Only the schema tells the string "20" from the number, as it does for a server."""
    try:
        literal(text)
    except ValueError:
        kind = "string"
    return json.dumps(text, ensure_ascii=False) if kind == "string" else text
