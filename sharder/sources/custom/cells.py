"""What a cell holds, whether it was saved as JSON, as Parquet or as a spreadsheet's text."""

import ast
import json
import math
import re
import unicodedata
import warnings
from contextlib import suppress
from typing import Any

MAX_LITERAL_CHARS = 100_000  # Python's parser is not made for more
_NO_COMMA = re.compile(r"""[^,:\s]['"]\s+['"]""")  # NumPy's ['a' 'b'] is ['ab'] to Python


def is_empty(value: Any) -> bool:
    if isinstance(value, float):
        return math.isnan(value)  # how pandas writes a missing value
    return value in (None, [], {}) or (isinstance(value, str) and not value.strip(" \t\r\n\xa0\0"))


def text_of(value: Any) -> str:
    """The same text from any format and any system. Raises `ValueError` for what is no text."""
    if is_empty(value):
        return ""
    if isinstance(value, bytes):
        value = value.decode()
    elif isinstance(value, list | dict):
        value = json.dumps(value, ensure_ascii=False, default=str)
    elif isinstance(value, float) and value.is_integer():
        value = int(value)  # one gap in a column of integers makes them all floats
    text = unicodedata.normalize("NFC", str(value).replace("\r\n", "\n")).strip().rstrip("\0")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise ValueError(
            f"it holds an incomplete Unicode character ({text[error.start]!a})"
        ) from None
    return text


def structured(value: Any) -> Any:
    """A list or an object that was saved as JSON text, or as Python prints it. Else the value."""
    if not isinstance(value, str) or not value.lstrip().startswith(("[", "{")):
        return value
    with suppress(ValueError, RecursionError):
        return json.loads(value)
    if len(value) <= MAX_LITERAL_CHARS and not _NO_COMMA.search(value):
        with (
            suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError),
            warnings.catch_warnings(action="ignore"),
        ):
            if isinstance(parsed := ast.literal_eval(value.strip()), list | dict):
                return parsed
    return value


def sole(value: Any) -> Any:
    """The one entry of a list such as `[1]` or `["B"]`. Else the value."""
    inner = structured(value)
    is_one = isinstance(inner, list) and len(inner) == 1 and not isinstance(inner[0], list | dict)
    return inner[0] if is_one else value


def texts_of(value: Any) -> list[str]:
    """The answers in a cell that may list several. `[1, 2]`, saved as text, is one answer."""
    inner = structured(value)
    if isinstance(inner, dict) and isinstance(inner.get("text"), list):  # as in SQuAD
        inner = inner["text"]
    if isinstance(inner, list) and all(isinstance(entry, str) for entry in inner):
        return list(dict.fromkeys(filter(None, map(text_of, inner))))
    entry = sole(value) if isinstance(value, list) else value
    return list(dict.fromkeys([text_of(value), text_of(entry)]))
