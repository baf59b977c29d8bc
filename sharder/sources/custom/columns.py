"""Which column holds what. A column is guessed only when no other could be meant."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from shlex import quote
from string import Formatter, ascii_lowercase, ascii_uppercase
from typing import Any

from sharder.errors import FileError, SharderError
from sharder.sources.custom.cells import structured, text_of
from sharder.store.rows import BadRow, Row
from sharder.store.table import column_key

NONE = "none"
ENTRY_POINT = "entry_point"  # the function that Python tests call
SET_UP = ("test_imports", "test_setup_code", "setup_code", "setup")  # what runs before them
REQUIRED = ("instruction", "answer")
# For each role, the names that say so, and then those that are taken only for want of these.
USUAL_NAMES = {
    "instruction": ("instruction question prompt problem", "query input text task q"),
    "answer": (
        "answer answers final_answer correct_answer expected_answer gold_answer answer_key gold "
        "ground_truth expected expected_output target reference references test tests test_list",
        "label output solution response completion correct result sql query calls a",
    ),
    "context": ("context passage background database db db_id tools functions", "input system"),
    "id": ("id", "task_id question_id uid uuid qid"),
    "choices": ("choices options", "endings"),
    "subject": ("subject category topic", "domain"),
}
_OPTION_PREFIXES = ("", "option", "choice", "answer", "op")
_FIELD = re.compile(r"([^\[\]]+)((?:\[[^\[\]]+\])*)")
_TEMPLATE_HELP = (
    "Write a column as {name}, a part of one as {name[0]}, and a plain brace as {{ or }}."
)


@dataclass(frozen=True)
class MappedRow:
    """A row, with its cells by role."""

    row: Row
    id: str
    instruction: str
    answer: Any
    context: Any
    choices: Any
    subject: str
    lacks: str | None
    """The role of a cell that must not be empty, and is."""


class Template:
    r"""`--template`: a Python format string that puts an instruction together from columns.

    `\n` is a line break, which is hard to type in a shell.
    """

    def __init__(self, text: str) -> None:
        self.text = text
        unescaped = re.sub(r"\\([n\\])", lambda match: match[1].replace("n", "\n"), text)
        try:
            parsed = list(Formatter().parse(unescaped))
        except ValueError as error:
            raise SharderError(f"--template cannot be read: {error}. {_TEMPLATE_HELP}") from None
        self._parts = [(words, *_field(name, spec or how)) for words, name, spec, how in parsed]
        self.columns = [column for _, column, _ in self._parts if column]
        if not self.columns:
            raise SharderError(f"--template names no column. {_TEMPLATE_HELP}")

    def fill(self, cells: Mapping[str, Any], lettered: str | None = None) -> str:
        """`cells` are by `column_key`. A list gives a line an entry, with letters in `lettered`.

        Empty if every cell that it names is. Raises `ValueError` for a part that the row lacks.
        """
        values = [
            _shown(_part(cells, column, path), column_key(column) == lettered) if column else ""
            for _, column, path in self._parts
        ]
        filled = (words + value for (words, _, _), value in zip(self._parts, values, strict=True))
        return "".join(filled).strip() if any(values) else ""


@dataclass(frozen=True)
class Columns:
    roles: dict[str, str]
    options: list[str]
    """Columns that hold one option each, such as A to D."""
    template: Template | None
    unused: list[str]

    @classmethod
    def find(cls, path: Path, rows: Sequence[Row], flags: Mapping[str, str]) -> "Columns":
        names = {column_key(name): name for row in reversed(rows) for name in row.fields}
        roles, template = _named_roles(path, names, flags), _template(flags)
        shown = [_named(path, names, "--template", name) for name in _columns_of(template)]
        free = {key: name for key, name in names.items() if name not in roles.values()}
        is_choice = flags.get("scorer", "choice") == "choice" and "environment" not in flags
        options = _option_columns(free) if is_choice and "choices_column" not in flags else []
        needless = {
            "instruction": template is not None,
            "answer": is_function(flags),
            "choices": bool(options) or not is_choice,
        }
        for role in USUAL_NAMES:
            if f"{role}_column" in flags or needless.get(role):
                continue
            taken = {*roles.values(), *options, *(shown if role == "context" else ())}
            found = _candidates(role, {k: name for k, name in free.items() if name not in taken})
            if len(found) == 1:
                roles[role] = found[0]
            elif role in REQUIRED or (found and role not in ("id", "subject")):
                raise FileError(path, _doubt(role, found, names))
        used = {*roles.values(), *options, *shown, ENTRY_POINT, *SET_UP}
        unused = [] if is_function(flags) else [name for name in names.values() if name not in used]
        return cls(roles, options, template, unused)

    @property
    def shows_answer(self) -> bool:
        """Whether the template puts the answer column into the instruction."""
        shown = map(column_key, _columns_of(self.template))
        return "answer" in self.roles and column_key(self.roles["answer"]) in shown

    def id_of(self, row: Row, index: int, dataset: str) -> str:
        """Also for a bad row, which goes by its position if its id cannot be read."""
        with suppress(ValueError):
            if key := text_of(self._cells(row).get("id")).removeprefix(f"{dataset}/"):
                return f"{dataset}/{key}"
        return f"{dataset}/{index}"

    def entry(self, row: Row, index: int, dataset: str) -> MappedRow:
        """Raises `FileError` for a bad row."""
        if isinstance(row, BadRow):
            raise row.error(row.cause)
        by_key, cells = _by_key(row), self._cells(row)
        for role in REQUIRED:
            if role in self.roles and column_key(self.roles[role]) not in by_key:
                found = ", ".join(row.fields)
                raise row.error(f'the field "{self.roles[role]}" is missing; found {found}')
        try:
            if self.template:
                lettered = column_key(self.roles.get("choices", ""))
                cells["instruction"] = self.template.fill(by_key, lettered)
            key, instruction = text_of(cells.get("id", index)), _instruction(cells["instruction"])
            answer, subject = text_of(cells.get("answer")), text_of(cells.get("subject"))
        except ValueError as error:
            raise row.error(str(error)) from None
        no_answer = "answer" in cells and not answer
        lacks = "instruction" if not instruction else "answer" if no_answer else None
        if not key and not lacks:
            raise row.error(f'"{self.roles["id"]}" is empty; fill it in, or use --id-column {NONE}')
        return MappedRow(
            row,
            self.id_of(row, index, dataset),
            instruction,
            cells.get("answer"),
            cells.get("context"),
            [by_key.get(column_key(name)) for name in self.options] or cells.get("choices"),
            subject,
            lacks,
        )

    def _cells(self, row: Row) -> dict[str, Any]:
        by_key = _by_key(row)
        return {role: by_key.get(column_key(name)) for role, name in self.roles.items()}

    def __str__(self) -> str:
        """The flags that would choose the same."""
        flags = [f"--template {quote(self.template.text)}"] if self.template else []
        flags += [f"--{role}-column {quote(name)}" for role, name in self.roles.items()]
        return " ".join(flags)


def is_function(flags: Mapping[str, str]) -> bool:
    """Whether the scorer is the user's own code, which needs no answer column."""
    return ":" in flags.get("scorer", "") or "environment" in flags


def expected_names(flags: Mapping[str, str]) -> list[str]:
    usual = [name for tiers in USUAL_NAMES.values() for tier in tiers for name in tier.split()]
    return [*usual, *_given_names(flags)]


def all_by_position(flags: Mapping[str, str]) -> bool:
    """Whether the user names columns, and all of them by number."""
    given = [name for name in _given_names(flags) if name != NONE]
    return bool(given) and all(map(str.isdecimal, given))


def _given_names(flags: Mapping[str, str]) -> list[str]:
    named = [name for flag, name in flags.items() if flag.endswith("_column")]
    return [*named, *_columns_of(_template(flags))]


def _template(flags: Mapping[str, str]) -> Template | None:
    if "template" in flags and "instruction_column" in flags:
        raise SharderError("Give --template or --instruction-column, not both.")
    return Template(flags["template"]) if "template" in flags else None


def _columns_of(template: Template | None) -> list[str]:
    return template.columns if template else []


def _by_key(row: Row) -> dict[str, Any]:
    return {column_key(name): value for name, value in row.fields.items()}


def _named_roles(path: Path, names: dict[str, str], flags: Mapping[str, str]) -> dict[str, str]:
    roles = {}
    for role in USUAL_NAMES:
        given = flags.get(f"{role}_column")
        if given is not None and (given != NONE or role in REQUIRED or NONE in names):
            roles[role] = _named(path, names, f"--{role}-column", given)
    if "answer" in roles and list(roles.values()).count(roles["answer"]) > 1:
        raise FileError(path, f'"{roles["answer"]}" is the answer, so it can have no other role')
    return roles


def _named(path: Path, names: dict[str, str], flag: str, given: str) -> str:
    if column_key(given) in names:
        return names[column_key(given)]
    advice = ". Positions count from 1, and are for tables with no header" * given.isdecimal()
    raise FileError(path, f'{flag} names "{given}", but {_listing(names, "the")}{advice}')


def _doubt(role: str, found: list[str], names: dict[str, str]) -> str:
    doubt = f"could be {' or '.join(found)}" if found else "is not obvious"
    message = f"the {role} column {doubt}; name it with --{role}-column. {_listing(names)}"
    if found:
        return message
    if role == "answer":
        return f"{message}. Your own code needs none: see --scorer MODULE:NAME, or --environment"
    return (
        f"{message}. In a table with no header, give positions: --instruction-column 1 "
        "--answer-column 2"
    )


def _candidates(role: str, free: dict[str, str]) -> list[str]:
    for tier in USUAL_NAMES[role]:
        if found := [free[key] for key in map(column_key, tier.split()) if key in free]:
            return found
    return []


def _option_columns(free: dict[str, str]) -> list[str]:
    """A run such as `A, B, C`, `option_a, option_b` or `Choice 1, Choice 2`."""
    for prefix in _OPTION_PREFIXES:
        for marks in (ascii_lowercase, range(26), range(1, 27)):
            keys = list(takewhile(free.__contains__, (f"{prefix}{mark}" for mark in marks)))
            if len(keys) > 1:
                return [free[key] for key in keys]
    return []


def _instruction(cell: Any) -> str:
    """Text, or a chat of one message from the user."""
    if isinstance(cell, list) and len(cell) == 1 and isinstance(cell[0], dict):
        cell = cell[0].get("content", cell)
    if isinstance(cell, list | dict) and cell:
        raise ValueError(f"the instruction must be text, not {text_of(cell)[:60]}")
    return text_of(cell).replace("\xa0", " ")  # as in text that was copied from a web page


def _listing(names: dict[str, str], opening: str = "The") -> str:
    shown = (re.sub(r"(?s)(?<=^.{40}).+", "…", name) for name in list(names.values())[:40])
    return f"{opening} columns are: {', '.join(shown)}"


def _field(name: str | None, formatting: str | None) -> tuple[str, list[str]]:
    """The column, and the way to a part of it."""
    if name is None:
        return "", []
    if formatting or not (match := _FIELD.fullmatch(name)):
        raise SharderError(
            f"--template has a field that is no column, at {{{name}. {_TEMPLATE_HELP}"
        )
    return match[1].strip(), re.findall(r"\[(.*?)\]", match[2])


def _part(cells: Mapping[str, Any], column: str, path: list[str]) -> Any:
    if column_key(column) not in cells:
        raise ValueError(f'the field "{column}" is missing')
    value = cells[column_key(column)]
    for step in path:
        whole = structured(value)
        try:
            value = whole[int(step)] if isinstance(whole, list) else whole[step]
        except (LookupError, TypeError, ValueError):
            raise ValueError(f'"{column}" has no [{step}], which --template names') from None
    return value


def _shown(value: Any, lettered: bool) -> str:
    """Text such as `[1, 2]` stays as it is written. Only a list of texts becomes lines."""
    entries = structured(value)
    if not isinstance(entries, list) or not (lettered or all(type(e) is str for e in entries)):
        return text_of(value)
    marks = [f"{letter}. " for letter in ascii_uppercase] if lettered else []
    marks += [""] * len(entries)
    return "\n".join(mark + text_of(entry) for mark, entry in zip(marks, entries, strict=False))
