"""Undoes what a model wraps around its answer, once, before a task or the judge reads the reply."""
# ruff: noqa: RUF001 - the characters that look like others are meant

import json
import re
import unicodedata
from collections.abc import Callable

from sharder.models.reasoning import visible
from sharder.support.quoted import Quoted

GROUP_SPACE = "\u202f"
"""Any space but the plain one becomes this where it parts the thousands of a number."""

_END_OF_TURN = re.compile(
    r"<\|(?:im_end|im_start|eot_id|eom_id|eot|end|return|endoftext|end_of_text|user"
    r"|END_OF_TURN_TOKEN)\|>|<end_of_turn>|<turn\|>|<｜(?:end▁of▁sentence|User)｜>"
    r"|</s>(?=\s*+(?:\[INST|\Z))"
)
_REPLY_MARKER = re.compile(r"<\|(?:(?:begin|end)_of_solution|(?:START|END)_(?:RESPONSE|TEXT))\|>")
_TAG = re.compile(
    r"<(?P<end>/?)(?:(?:final_?)?answer|solution|result|output|sql|query)>"
    r"|\[(?P<bracket_end>/?)(?:ANSWER|SQL)\]|<\|(?:begin|(?P<box_end>end))_of_box\|>",
    re.IGNORECASE,
)
_FENCED_JSON = re.compile(r"(?:\A|```(?:json)?\s*+|\n)(?P<object>\{\s*+\"[^`]*\})\s*+(?:```)?\Z")
_WHOLE_JSON = re.compile(r"(?:```(?:json)?\s*+)?(?P<object>\{\s*+\".*\})\s*+(?:```)?", re.S)
_ANSWER_KEYS = (
    "finalanswer", "answer", "correctanswer", "sql", "sqlquery", "query", "code", "choice",
    "option", "letter", "result", "solution", "output", "response",
)  # fmt: skip
_SPACED_THOUSANDS = re.compile(r"(?<=\d)[\u00a0\u2007\u2009\u202f](?=\d{3}(?!\d))")
_LOOK_ALIKES = str.maketrans(
    dict.fromkeys("‐‑‒−﹣", "-")
    | dict.fromkeys("‘’ʼ", "'")
    | dict.fromkeys("“”", '"')
    | dict.fromkeys("\u00ad\u200b\u2060\ufeff\u200e\u200f", "")
    | {"⁄": "/", "∕": "/"}
)
_NON_ASCII = re.compile(r"[^\0-\x7f]")


def own_turn(reply: str) -> str:
    """Without reasoning, and without the talk that a model makes up if a server misses its end."""
    reply = visible(reply)
    quoted = Quoted(reply)
    end = next((m.start() for m in _END_OF_TURN.finditer(reply) if m.start() not in quoted), None)
    return _REPLY_MARKER.sub("", reply[:end]).strip()


def unwrap_answer(reply: str) -> str:
    """A short answer in tags or JSON becomes a line `Answer: ...`."""
    return plain_characters(_opened(_untagged(own_turn(reply), _declared), _declared))


def unwrap_code(reply: str) -> str:
    """Code in tags or JSON gets a fence. Look-alikes stay, since a string in it may need them."""
    return _untagged(_opened(own_turn(reply), _fenced), _fenced)


def plain_characters(text: str) -> str:
    """With ASCII for the digits, letters, spaces and marks that only look different: not "²"."""
    if text.isascii():
        return text
    parts = _SPACED_THOUSANDS.split(unicodedata.normalize("NFC", text).translate(_LOOK_ALIKES))
    return GROUP_SPACE.join(_NON_ASCII.sub(lambda match: _plain(match[0]), part) for part in parts)


def _plain(character: str) -> str:
    if character.isdecimal():
        return str(int(character))
    kind = unicodedata.decomposition(character).partition(" ")[0]
    if kind in ("<wide>", "<font>", "<circle>", "<small>"):
        return unicodedata.normalize("NFKC", character)
    return " " if unicodedata.category(character) == "Zs" else character


def _untagged(reply: str, form: Callable[[str], str]) -> str:
    """With `form` of what each pair of answer tags holds. A stop word may have eaten the last."""
    quoted, pieces, position, inside = Quoted(reply), [], 0, False
    for tag in (tag for tag in _TAG.finditer(reply) if tag.start() not in quoted):
        piece = reply[position : tag.start()]
        closes = bool(tag["end"] or tag["bracket_end"] or tag["box_end"])
        pieces.append(form(piece) if inside and closes else piece)
        position, inside = tag.end(), not closes
    pieces.append(form(reply[position:]) if inside else reply[position:])
    return "".join(pieces).strip()


def _opened(reply: str, form: Callable[[str], str]) -> str:
    """If the reply is or ends in a JSON object with an answer in it, with `form` of that answer."""
    if "{" not in reply:
        return reply
    tail = max(0, len(reply) - 10_000)
    if not (match := _WHOLE_JSON.fullmatch(reply) or _FENCED_JSON.search(reply, tail)):
        return reply
    try:
        # Numbers stay as written. LaTeX is often not escaped, and "\frac" holds no form feed.
        source = re.sub(r'(\\\\)|\\(?=[^"nurt/]|times|text|right)', r"\\\\", match["object"])
        fields = json.loads(source, parse_int=str, parse_float=str, strict=False)
    except (ValueError, RecursionError):
        return reply
    by_key = {re.sub(r"[\W_]", "", key.lower()): value for key, value in fields.items()}
    answer = next((by_key[key] for key in _ANSWER_KEYS if key in by_key), None)
    if isinstance(answer, list) and len(answer) == 1:
        (answer,) = answer
    if not isinstance(answer, str) or not answer.strip():
        return reply
    return (reply[: match.start()] + form(answer)).strip()


def _declared(answer: str) -> str:
    """Several lines in tags are a whole solution, which declares its answer itself."""
    answer = answer.strip()
    return f"\n{answer}\n" if "\n" in answer or not answer else f"\nAnswer: {answer}\n"


def _fenced(source: str) -> str:
    return f"\n{source}\n" if "```" in source else f"\n```\n{source.strip(chr(10))}\n```\n"
