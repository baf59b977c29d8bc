"""From a row to an item of the task that a scorer's name stands for."""

import json
import re
import textwrap
from collections.abc import Callable, Sequence
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from sharder.errors import SharderError
from sharder.records import Item, Json, explain, storable
from sharder.sources.own.cells import is_empty, sole, structured, text_of, texts_of
from sharder.sources.own.choices import SEVERAL, ChoiceColumn
from sharder.sources.own.columns import ENTRY_POINT, SET_UP, MappedRow
from sharder.sources.own.guessing import SCORERS
from sharder.sources.own.numbers import NumberColumn, is_number
from sharder.sources.sampling import SUBJECT
from sharder.store.attachments import Attachments
from sharder.tasks.general.choice import names_several
from sharder.tasks.general.function import load_scorer
from sharder.tasks.registry import TASKS, task_named

Fields = Callable[[MappedRow], Json]

_SPREADSHEET_ERROR = re.compile(r"#(?:N/A|(?:DIV/0|VALUE|REF|NUM|NULL|SPILL)!|NAME\?)")
# Excel saves a number of 12 digits or more as it shows it, with 6 digits at most.
_SPREADSHEET_ROUNDING = re.compile(r"-?\d(?:[.,]\d{1,5})?E\+(?:1[1-9]|[2-9]\d)")


def item_maker(
    scorer: str, entries: Sequence[MappedRow], language: str, files: Attachments
) -> Callable[[MappedRow], Item]:
    """Some scorers need the whole column to read one answer. A bad row raises `FileError`."""
    fields = _fields(scorer, entries, language, files)

    def make(entry: MappedRow) -> Item:
        try:
            _check_intact(text_of(entry.answer))
            known = text_of(entry.context)
            usual = {"full": entry.instruction, "context": {"text": known} if known else {}}
            meta = {SUBJECT: entry.subject} if entry.subject else {}
            return Item(id=entry.id, language=language, meta=meta, **usual | fields(entry))
        except ValidationError as error:
            raise entry.row.error(explain(error).replace("full:", "the instruction:")) from None
        except ValueError as error:
            raise entry.row.error(str(error)) from None

    return make


def _check_intact(answer: str) -> None:
    if _SPREADSHEET_ERROR.fullmatch(answer):
        raise ValueError(f"the answer is a spreadsheet's error, {answer}")
    if _SPREADSHEET_ROUNDING.fullmatch(answer):
        raise ValueError(
            f'the answer "{answer}" looks like a long number that a spreadsheet rounded when it '
            "saved the file; read the .xlsx file itself, write all the digits, or if it is exact, "
            f"write {answer.replace('E+', 'e')}"
        )


def _fields(scorer: str, entries: Sequence[MappedRow], language: str, files: Attachments) -> Fields:
    if ":" in scorer:
        load_scorer(scorer)  # one that cannot be loaded should say so now
        return partial(_function, scorer)
    if scorer in ("number", "math"):
        return partial(_number if scorer == "number" else _latex, NumberColumn(entries, language))
    if scorer == "choice":
        return partial(_choice, ChoiceColumn(entries))
    by_row: dict[str, Fields] = {
        "exact": _exact,
        "bleu": partial(_texts, "bleu", "references"),
        "judge": partial(_texts, "judged", "references"),
        "python": _python,
        "sql": partial(_sql, files),
        "calls": _calls,
    }
    if scorer in by_row:
        return by_row[scorer]
    if scorer not in (plugged := entry_points(group="sharder.tasks").names - TASKS.keys()):
        others = "".join(f", or {name}" for name in sorted(plugged))
        raise SharderError(f'There is no scorer "{scorer}". Choose {SCORERS}{others}.')
    task_named(scorer)
    return lambda entry: {"task": scorer, "gold": {"answer": _as_given(entry.answer)}}


def _function(reference: str, entry: MappedRow) -> Json:
    """The row goes through JSON now, so that `score` and a stored dataset give the same."""
    row = json.loads(storable(json.dumps(entry.row.fields, ensure_ascii=False, default=str)))
    return {"task": "function", "gold": {"scorer": reference, "row": row}}


def _as_given(cell: Any) -> Any:
    return structured(text_of(cell)) if isinstance(cell, list | dict) else text_of(cell)


def _number(column: NumberColumn, entry: MappedRow) -> Json:
    written = text_of(entry.answer)
    solution = {"solution": written} if "####" in written else {}
    return {"task": "math", "gold": {"answer": column.read(entry), **solution}}


def _latex(column: NumberColumn, entry: MappedRow) -> Json:
    if len(texts_of(cell := sole(entry.answer))) > 1:
        raise ValueError("the answer is a list of several; write them as one, such as 1, 2")
    written = text_of(cell)
    # In LaTeX "1,2" is two solutions, where a column of plain numbers would have 1.2.
    is_plain = is_number(entry.answer) and "," not in written
    answer = column.read(entry) if is_plain else _last_boxed(written) or written
    return {"task": "latex", "gold": {"answer": answer}}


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


def _choice(column: ChoiceColumn, entry: MappedRow) -> Json:
    full, letter = column.read(entry)
    return {"task": "choice", "full": full, "gold": {"answer": letter}}


def _texts(task: str, name: str, entry: MappedRow) -> Json:
    if not (texts := texts_of(entry.answer)):
        raise ValueError("the list of answers is empty")
    return {"task": task, "gold": {name: texts}}


def _exact(entry: MappedRow) -> Json:
    if names_several(entry.instruction, texts_of(entry.answer)):
        raise ValueError(SEVERAL)
    return _texts("exact", "answers", entry)


def _python(entry: MappedRow) -> Json:
    from sharder.tasks.code.gold import python_tests_gold

    set_up = [entry.row.fields.get(name) for name in SET_UP]
    tests = "\n".join(
        _code(cell) for cell in (*set_up, entry.answer) if not is_empty(structured(cell))
    )
    entry_point = text_of(entry.row.fields.get(ENTRY_POINT))
    return {"task": "code", "gold": python_tests_gold(tests, entry.instruction, entry_point)}


def _code(cell: Any) -> str:
    """Not trimmed like other text, since that would break the first line's indentation."""
    listed = structured(cell)
    return textwrap.dedent("\n".join(map(str, listed)) if isinstance(listed, list) else str(cell))


def _sql(files: Attachments, entry: MappedRow) -> Json:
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
    context, gold, attached = sql_fields(str(entry.answer).strip(), database, files)
    return {"task": "database", "context": context, "gold": gold, "files": attached}


def _calls(entry: MappedRow) -> Json:
    from sharder.tasks.actions.gold import calls_fields

    if is_empty(entry.context):
        raise ValueError("it has no function schemas; give that column with --context-column")
    context, gold = calls_fields(entry.context, entry.answer)
    return {"task": "actions", "context": context, "gold": gold}
