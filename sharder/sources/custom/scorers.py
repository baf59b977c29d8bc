"""What each `--scorer` makes of a row, and which one suits a column of answers."""

import re
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from sharder.errors import FileError, SharderError
from sharder.records import Item, Json, explain, storable_json
from sharder.sources.custom.answers import (
    SEVERAL,
    ChoiceColumn,
    NumberColumn,
    is_number,
    names_a_listed_option,
)
from sharder.sources.custom.cells import is_empty, sole, structured, text_of, texts_of
from sharder.sources.custom.columns import ENTRY_POINT, SET_UP, MappedRow
from sharder.sources.sampling import SUBJECT
from sharder.store.attachments import Attachments
from sharder.store.table import column_key
from sharder.tasks.general.choice import names_several
from sharder.tasks.general.environment import load_environment
from sharder.tasks.general.exact import SHORT_WORDS
from sharder.tasks.general.function import load_scorer
from sharder.tasks.registry import TASKS, task_named, task_of

MOST = 0.75
ENOUGH_ROWS = 5  # to tell a column of labels from answers that happen to look like them

_SQL = re.compile(r"\(?select\s.*\bfrom\b|with\s.{1,200}\bas\s*\(", re.IGNORECASE | re.DOTALL)
_TESTS = re.compile(r"^[ \t]{0,40}(?:assert\b|self\.assert)", re.MULTILINE)
_CALL = re.compile(r"\[?\s*(?:[\w.]+\(|\{)")
_LATEX = re.compile(
    r"(?<![A-Z]:)\\(?:[a-z]+[{\d]|pi\b|infty|circ|le|ge|c?dot|times)|\w\^[\w{]|^\$.+\$$"
)
_LATEX_NAMES = re.compile(r"\\(?:text\w*|mbox|begin|end)\{[^{}]*\}|\\[a-zA-Z]+")
_WORD = re.compile(r"[^\W\d_]{4}")
_CODE_NAME = re.compile(r"[a-z]\w*[:_][\w:]*[a-z]")
_SPREADSHEET_ERROR = re.compile(r"#(?:N/A|(?:DIV/0|VALUE|REF|NUM|NULL|SPILL)!|NAME\?)")
# Excel saves a number of 12 digits or more as it shows it, with 6 digits at most.
_SPREADSHEET_ROUNDING = re.compile(r"-?\d(?:[.,]\d{1,5})?E\+(?:1[1-9]|[2-9]\d)")


@dataclass
class AnswerColumn:
    """What a scorer may need to know beyond one row."""

    entries: Sequence[MappedRow]
    language: str
    files: Attachments

    @cached_property
    def numbers(self) -> NumberColumn:
        return NumberColumn(self.entries, self.language)

    @cached_property
    def choices(self) -> ChoiceColumn:
        return ChoiceColumn(self.entries)


@dataclass(frozen=True)
class Scorer:
    """What a name after `--scorer` stands for."""

    task: str
    fields: Callable[[MappedRow, AnswerColumn], Json]
    """The item's `gold`, and what else differs from the row. `ValueError` marks a bad row."""
    may_show_answer: bool = False

    def item(self, entry: MappedRow, column: AnswerColumn) -> Item:
        """A bad row raises `FileError`."""
        try:
            _check_intact(text_of(entry.answer))
            known = text_of(entry.context)
            usual = {"full": entry.instruction, "context": {"text": known} if known else {}}
            return Item(
                id=entry.id,
                task=self.task,
                language=column.language,
                meta={SUBJECT: entry.subject} if entry.subject else {},
                **usual | self.fields(entry, column),
            )
        except ValidationError as error:
            raise entry.row.error(explain(error).replace("full:", "the instruction:")) from None
        except ValueError as error:
            raise entry.row.error(str(error)) from None


def scorer_named(name: str) -> Scorer:
    """One of `SCORERS`, a user's function as `MODULE:NAME`, or a task that was added."""
    if name in SCORERS:
        return SCORERS[name]
    if ":" in name:
        load_scorer(name)  # one that cannot be loaded should say so now
        return Scorer("function", partial(_own_code, "scorer", name))
    plugged = entry_points(group="sharder.tasks").names - TASKS.keys()
    if name not in plugged and not (name in TASKS and _needs_only_an_answer(name)):
        others = "".join(f", or {other}" for other in sorted(plugged))
        raise SharderError(f'There is no scorer "{name}". Choose {_NAMES}{others}.')
    task_named(name)
    return Scorer(name, _as_given)


def in_environment(reference: str) -> Scorer:
    load_environment(reference)
    return Scorer("environment", partial(_own_code, "environment", reference))


def _needs_only_an_answer(task: str) -> bool:
    """One that has a scorer here is named by that, which checks its answers."""
    try:
        task_of(Item(id="any", task=task, full="", gold={"answer": "1"}))
    except SharderError:
        return False
    return all(task != scorer.task for scorer in SCORERS.values())


def _check_intact(answer: str) -> None:
    if _SPREADSHEET_ERROR.fullmatch(answer):
        raise ValueError(f"the answer is a spreadsheet's error, {answer}")
    if _SPREADSHEET_ROUNDING.fullmatch(answer):
        raise ValueError(
            f'the answer "{answer}" looks like a long number that a spreadsheet rounded when it '
            "saved the file; read the .xlsx file itself, write all the digits, or if it is exact, "
            f"write {answer.replace('E+', 'e')}"
        )


def _own_code(role: str, reference: str, entry: MappedRow, _: AnswerColumn) -> Json:
    """The row goes through JSON now, so that `score` and a stored dataset give the same."""
    row = storable_json(entry.row.fields)
    return {"gold": {role: reference, "row": row}}


def _as_given(entry: MappedRow, _: AnswerColumn) -> Json:
    text = text_of(entry.answer)
    return {"gold": {"answer": structured(text) if isinstance(entry.answer, list | dict) else text}}


def _number(entry: MappedRow, column: AnswerColumn) -> Json:
    written = text_of(entry.answer)
    solution = {"solution": written} if "####" in written else {}
    return {"gold": {"answer": column.numbers.read(entry), **solution}}


def _latex(entry: MappedRow, column: AnswerColumn) -> Json:
    if len(texts_of(cell := sole(entry.answer))) > 1:
        raise ValueError("the answer is a list of several; write them as one, such as 1, 2")
    written = text_of(cell)
    # In LaTeX "1,2" is two solutions, where a column of plain numbers would have 1.2.
    is_plain = is_number(entry.answer) and "," not in written
    answer = column.numbers.read(entry) if is_plain else _last_boxed(written) or written
    return {"gold": {"answer": answer}}


def _last_boxed(solution: str) -> str | None:
    """The answer in a worked solution, as MATH has them."""
    if not (boxes := list(re.finditer(r"\\boxed\s*\{", solution))):
        return None
    start, depth = boxes[-1].end(), 1
    for brace in re.finditer(r"\\.|[{}]", solution[start:]):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if depth == 0:
            return solution[start : start + brace.start()].strip()
    raise ValueError("the answer has a \\boxed{ that never closes")


def _choice(entry: MappedRow, column: AnswerColumn) -> Json:
    full, letter = column.choices.read(entry)
    return {"full": full, "gold": {"answer": letter}}


def _exact(entry: MappedRow, _: AnswerColumn) -> Json:
    if names_several(entry.instruction, answers := _answers(entry)):
        raise ValueError(SEVERAL)
    return {"gold": {"answers": answers}}


def _references(entry: MappedRow, _: AnswerColumn) -> Json:
    return {"gold": {"references": _answers(entry)}}


def _answers(entry: MappedRow) -> list[str]:
    if not (texts := texts_of(entry.answer)):
        raise ValueError("the list of answers is empty")
    return texts


def _python(entry: MappedRow, _: AnswerColumn) -> Json:
    from sharder.tasks.code.gold import python_tests_gold

    set_up = [entry.row.fields.get(name) for name in SET_UP]
    tests = "\n".join(
        _code(cell) for cell in (*set_up, entry.answer) if not is_empty(structured(cell))
    )
    entry_point = text_of(entry.row.fields.get(ENTRY_POINT))
    return {"gold": python_tests_gold(tests, entry.instruction, entry_point)}


def _code(cell: Any) -> str:
    """Not trimmed like other text, since that would break the first line's indentation."""
    listed = structured(cell)
    return textwrap.dedent("\n".join(map(str, listed)) if isinstance(listed, list) else str(cell))


def _sql(entry: MappedRow, column: AnswerColumn) -> Json:
    from sharder.tasks.database.schema import database_name, sql_fields

    if not (name := text_of(entry.context).replace("\\", "/")):
        raise ValueError("it names no SQLite file; give that column with --context-column")
    # Data from elsewhere must not be able to have any file on this machine copied and published.
    if Path(name).is_absolute() or ".." in Path(name).parts:
        raise ValueError(f"the database {name[:60]} must lie in or under the data's own folder")
    folder = entry.row.path.parent
    places = [folder / file for file in (name, f"{name}.sqlite", f"{name}.db", database_name(name))]
    if len(name) > 200 or (database := next(filter(Path.is_file, places), None)) is None:
        raise ValueError(f"there is no database {name[:60]} in {folder.resolve()}")
    context, gold, attached = sql_fields(str(entry.answer).strip(), database, column.files)
    return {"context": context, "gold": gold, "files": attached}


def _calls(entry: MappedRow, _: AnswerColumn) -> Json:
    from sharder.tasks.actions.gold import calls_fields

    if is_empty(entry.context):
        raise ValueError("it has no function schemas; give that column with --context-column")
    context, gold = calls_fields(entry.context, entry.answer)
    return {"context": context, "gold": gold}


SCORERS = {
    "exact": Scorer("exact", _exact),
    "number": Scorer("math", _number),
    "math": Scorer("latex", _latex),
    "choice": Scorer("choice", _choice),
    "python": Scorer("code", _python, may_show_answer=True),  # MBPP's tests name the function
    "sql": Scorer("database", _sql),
    "calls": Scorer("actions", _calls),
    "bleu": Scorer("bleu", _references),
    "judge": Scorer("judged", _references),
}
_NAMES = f"{', '.join(SCORERS)} or MODULE:NAME"


def guess_scorer(path: Path, column: str, entries: Sequence[MappedRow], lenient: bool) -> str:
    """The scorer that fits every answer in `column`. None does where scores would mean nothing.

    If one fits only most, a row may be wrong. That is an error, unless the guess is `lenient`.
    """
    if any(not is_empty(entry.choices) for entry in entries):
        return "choice"
    if _is_latex(entries):
        return "math"
    for name, fits in _SIGNS.items():
        odd = [entry for entry in entries if not fits(entry)]
        if len(odd) > (0 if name == "exact" else (1 - MOST) * len(entries)):
            continue
        if odd and not lenient:
            raise odd[0].row.error(
                f'most answers suit --scorer {name}, but not "{text_of(odd[0].answer)[:60]}"; '
                f"correct it, add --skip-bad-rows, or choose --scorer from {_NAMES}"
            )
        if name in ("number", "exact") and (kind := _not_answers(column, entries)):
            cause = f'"{column}" holds {kind}, which a reply would not contain'
            raise FileError(path, f"{cause}; name another column, or give --scorer {_NAMES}")
        return name
    raise FileError(path, f"how to score the answers is not obvious; give --scorer {_NAMES}")


def _is_latex(entries: Sequence[MappedRow]) -> bool:
    """Some answers are marked as LaTeX, and most are formulas or solutions with a boxed one."""
    answers = [text_of(entry.answer) for entry in entries]
    formulas = sum("\\boxed" in a or not _WORD.search(_LATEX_NAMES.sub("", a)) for a in answers)
    marked = (
        _LATEX.search(a) for a, e in zip(answers, entries, strict=True) if not is_number(e.answer)
    )
    return any(marked) and formulas >= MOST * len(answers)


def _not_answers(column: str, entries: Sequence[MappedRow]) -> str | None:
    """What the column holds, if that is only a key to something that the model is not shown."""
    if any(_is_record(entry) for entry in entries):
        return "JSON objects"
    unseen = [texts_of(entry.answer) for entry in entries if not _is_offered(entry)]
    answers = [text for texts in unseen for text in texts]
    if len(unseen) < max(ENOUGH_ROWS, MOST * len(entries)):
        return None
    if all(re.fullmatch(r"\(?[A-J]\)?", answer) for answer in answers):
        return "the letters of options that are not listed (see --choices-column)"
    if column_key(column) == "label" and all(re.fullmatch(r"-?\d", answer) for answer in answers):
        return "class numbers"
    return "code identifiers" if all(map(_CODE_NAME.fullmatch, answers)) else None


def _is_record(entry: MappedRow) -> bool:
    value = structured(entry.answer)
    parts = value if isinstance(value, list) else [value]
    return any(isinstance(part, dict) and not isinstance(part.get("text"), list) for part in parts)


def _is_offered(entry: MappedRow) -> bool:
    """Whether the model is shown the answer as a word, as in "Reply with 0 or 1"."""
    words = re.findall(r"[\w:]*\w", f"{entry.instruction} {text_of(entry.context)}")
    return not set(texts_of(entry.answer)).isdisjoint(words)


def _has_calls(entry: MappedRow) -> bool:
    return "parameters" in text_of(entry.context) and bool(_CALL.match(text_of(entry.answer)))


def _is_short(entry: MappedRow) -> bool:
    return all(len(text.split()) <= SHORT_WORDS for text in texts_of(entry.answer))


_SIGNS: dict[str, Callable[[MappedRow], bool]] = {
    "choice": names_a_listed_option,
    "number": lambda entry: is_number(entry.answer),
    "sql": lambda entry: bool(_SQL.match(text_of(entry.answer))),
    "python": lambda entry: bool(_TESTS.search("\n".join(texts_of(entry.answer)))),
    "calls": _has_calls,
    "exact": _is_short,
}
