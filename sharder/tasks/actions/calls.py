"""The calls in a text, as in Python or as JSON. Nothing here runs what it reads."""

import ast
import json
import operator
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from sharder.records import Json, Span

_START = re.compile(r"""(?<![\w.])(?P<name>[^\W\d][\w.-]{0,200}+)\(|\{(?=\s*+["'])""")
_KEYWORD = re.compile(r"""\s*+["']?([^\W\d][\w-]{0,200}+)["']?\s*+=(?!=)\s*+""")
_IN_LIST = re.compile(r"(?:\[|\),)\s*\Z")
_NAMESPACE = re.compile(r"^(?:functions|tools|default_api)\.")
_PLACEHOLDER = re.compile(r"(?:\[?(?:\?+|_+|\.\.\.|…|<.*>)\]?)?")
_NAME_KEYS = ("name", "function", "function_name", "tool", "tool_name")
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "params", "input")
_WRAPPER_KEYS = ("function", "function_call", "tool_call", "tool_calls", "function_calls", "calls")


@dataclass(frozen=True)
class Call:
    name: str
    arguments: Json = field(default_factory=dict)
    fault: str = ""
    """Why it cannot be read, in words that follow its name."""
    template: bool = False
    """It has a placeholder where a value should be."""
    span: Span = (0, 0)

    def __str__(self) -> str:
        return f"{self.name}({', '.join(f'{k}={v!r}' for k, v in self.arguments.items())})"


class Names:
    """The functions on offer. Tool APIs allow no dots, so `a.b` may come back as `a_b`."""

    def __init__(self, functions: Iterable[Json]) -> None:
        names: list[str] = [function["name"] for function in functions]
        self._spellings = {n.replace(".", "_"): n for n in names} | {n: n for n in names}

    def __contains__(self, written: str) -> bool:
        return self.proper(written) in self._spellings

    def proper(self, written: str) -> str:
        spellings = self._spellings
        return spellings.get(written) or spellings.get(_NAMESPACE.sub("", written), written)


def parameters_of(function: Json) -> Json:
    """The schema of each parameter, by name."""
    properties = (function.get("parameters") or {}).get("properties") or {}
    return {name: schema for name, schema in properties.items() if isinstance(schema, dict)}


def find_calls(text: str, names: Names) -> Iterator[Call]:
    """Every call, in order, with those that are broken or go to unknown functions."""
    position = data_end = 0
    while match := _START.search(text, position):
        start, position = match.span()
        if match["name"] and _is_call(text, match, names):
            call = _python_call(text, match, names)
            position = call.span[1]
            yield call
        elif not match["name"] and start >= data_end:
            data_end = bracketed(text, start).end
            for call in _json_text(text[start:data_end], names):
                position = data_end
                yield replace(call, span=(start, data_end))


def json_calls(value: Any, names: Names) -> list[Call]:
    """The calls in a JSON value, in the forms that tool APIs and chat templates use."""
    if isinstance(value, list):
        return [call for entry in value for call in json_calls(entry, names)]
    if not isinstance(value, dict):
        return []
    name = next((value[key] for key in _NAME_KEYS if isinstance(value.get(key), str)), None)
    given = next((value[key] for key in _ARGUMENT_KEYS if key in value), None)
    if name and (given is not None or (name in names and len(value) == 1)):
        is_schema = "description" in value and isinstance(given, dict) and "properties" in given
        return [] if is_schema else [_json_call(names.proper(name), given or {})]
    if value and all(isinstance(key, str) and key in names for key in value):
        return [_json_call(names.proper(k), v) for k, v in value.items() if isinstance(v, dict)]
    return json_calls([value[key] for key in _WRAPPER_KEYS if key in value], names)


def _is_call(text: str, match: re.Match[str], names: Names) -> bool:
    """Prose has brackets too, so an unknown name needs a keyword or a place in a list."""
    before = text[max(0, match.start() - 20) : match.start()]
    return bool(
        match["name"] in names or _KEYWORD.match(text, match.end()) or _IN_LIST.search(before)
    )


def _python_call(text: str, match: re.Match[str], names: Names) -> Call:
    inside = bracketed(text, match.end() - 1)
    call = Call(names.proper(match["name"]), span=(match.start(), inside.end))
    if inside.parts is None:
        return replace(call, fault="is not closed")
    arguments, faults, template = {}, [], False
    for part in inside.parts:
        keyword = _KEYWORD.match(part)
        source = part[keyword.end() :] if keyword else part
        template |= bool(part and _PLACEHOLDER.fullmatch(source))
        if not keyword:
            faults.append("has an argument without a name")
        elif keyword[1] in arguments:
            faults.append(f"has {keyword[1]} twice")
        else:
            try:
                arguments[keyword[1]] = literal(source)
            except ValueError:
                faults.append(f"has no readable value for {keyword[1]}")
    template |= _has_blank(arguments)
    return replace(call, arguments=arguments, fault=faults[0] if faults else "", template=template)


def _json_text(source: str, names: Names) -> list[Call]:
    try:
        return json_calls(literal(source), names)
    except (ValueError, RecursionError):
        named = re.search(r"""["']name["']\s*+:\s*+["']([\w.-]++)""", source[:200])
        return [Call(named[1], fault="is not valid JSON")] if named and named[1] in names else []


def _json_call(name: str, arguments: Any) -> Call:
    try:
        arguments = literal(arguments) if isinstance(arguments, str) else arguments
    except ValueError:
        return Call(name, fault="has arguments that are not valid JSON")
    if not isinstance(arguments, dict):
        return Call(name, fault="has arguments without names")
    return Call(name, arguments, template=_has_blank(arguments))


def _has_blank(arguments: Json) -> bool:
    """`city="<city>"` or `city="<your city>"`. Other strings in angle brackets may be meant."""
    return any(
        isinstance(value, str) and value[:1] + value[-1:] == "<>" and _names(value, str(name))
        for name, value in arguments.items()
    )


def _names(blank: str, parameter: str) -> bool:
    return blank[1:-1].lower().replace(" ", "_").removeprefix("your_") == parameter.lower()


# Bracketed text, and the values in it

_FILENAME = "<argument>"
# Python would print a warning for each odd escape in a reply, such as the one in "C:\data".
warnings.filterwarnings("ignore", module=_FILENAME)

_TOKEN = re.compile(
    r"""\\.|(?P<triple>'{3}|"{3})(?:\\.|(?!(?P=triple))[^\\])*+(?P=triple)"""
    r"""|'(?:\\.|[^'\\\n])*+'|"(?:\\.|[^"\\\n])*+"|(?P<comment>(?<=\s)\#\ [^\n]*+)"""
    r"""|(?P<open>[(\[{])\s*+|(?P<close>[)\]}])|(?P<comma>,)\s*+"""
    r"""|(?P<paragraph>\n[\ \r]*+\n(?![\ \t]*+[)\]}]))""",
    re.DOTALL,
)
_WORDS = {"true": True, "false": False, "null": None}
_ARITHMETIC: dict[type[ast.operator], Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
}
_LARGEST_OPERAND = 1e100
_LARGEST_EXPONENT = 400


@dataclass(frozen=True)
class Bracketed:
    end: int
    parts: list[str] | None
    """What stands between its own commas. Null if the bracket is never closed."""


def bracketed(text: str, start: int) -> Bracketed:
    """Follow the bracket at `start` to its partner, or else to the end of its paragraph."""
    depth, position, part, parts = 0, start + 1, "", []
    for token in _TOKEN.finditer(text, start):
        kind = token.lastgroup
        depth += (kind == "open") - (kind == "close")
        if kind == "paragraph":
            return Bracketed(token.start(), None)
        if depth == 0 or (depth == 1 and kind in ("comma", "comment")):
            part, position = part + text[position : token.start()].strip(), token.end()
            if kind != "comment" and (part or depth):
                parts.append(part)
                part = ""
        if depth == 0:
            return Bracketed(token.end(), parts)
    return Bracketed(len(text), None)


def literal(source: str) -> Any:
    """A JSON or Python value. A name or other code stays text. Raises `ValueError`."""
    try:
        try:
            return json.loads(source)
        except json.JSONDecodeError:
            return _value(ast.parse(source.strip(), _FILENAME, "eval").body)
    except (SyntaxError, RecursionError, MemoryError, ArithmeticError, TypeError) as error:
        raise ValueError("not a value") from error


def _value(node: ast.expr | None) -> Any:
    match node:
        case ast.Constant(value=str() | int() | float() | None as value):
            return value
        case ast.Name(id=word) if word in _WORDS:
            return _WORDS[word]
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return [_value(item) for item in items]
        case ast.Dict(keys=keys, values=values):
            return {_value(key): _value(value) for key, value in zip(keys, values, strict=True)}
        case None:
            raise ValueError("a dictionary is unpacked")
    return ast.unparse(node) if (number := _number(node)) is None else number


def _number(node: ast.expr) -> float | None:
    """BFCL takes `1/4` for 0.25. The bounds keep `9**9**9` from being worked out."""
    match node:
        case ast.Constant(value=int() | float() as value):
            return value
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign):
            number = _number(node.operand)
            return -number if number and isinstance(sign, ast.USub) else number
        case ast.BinOp(op=operation) if type(operation) in _ARITHMETIC:
            left, right = _number(node.left), _number(node.right)
            limit = _LARGEST_EXPONENT if isinstance(operation, ast.Pow) else _LARGEST_OPERAND
            if left is None or right is None or abs(left) > _LARGEST_OPERAND or abs(right) > limit:
                return None
            result = _ARITHMETIC[type(operation)](left, right)
            return result if isinstance(result, int | float) else None
    return None
