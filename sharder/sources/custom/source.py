"""A user's own file, folder or Hub dataset."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from shlex import quote

from sharder.errors import FileError, SharderError
from sharder.records import Item
from sharder.sources.base import Selection, Skipped, Source
from sharder.sources.custom.columns import NONE, Columns, MappedRow
from sharder.sources.custom.inputs import Input, read_input, rows_of_split, usual_split
from sharder.sources.custom.scorers import (
    AnswerColumn,
    Scorer,
    guess_scorer,
    in_environment,
    scorer_named,
)
from sharder.sources.loading import STARTER_SUFFIX
from sharder.sources.registry import SOURCES
from sharder.store.attachments import Attachments
from sharder.store.rows import BadRow, Row
from sharder.text.language import ENGLISH, language_of

log = logging.getLogger(__name__)

LANGUAGE_SAMPLE = 100  # instructions, from all over the file


class Custom(Source):
    name = "custom"
    options = (
        "name",
        "instruction_column",
        "template",
        "answer_column",
        "context_column",
        "id_column",
        "choices_column",
        "subject_column",
        "scorer",
        "environment",
        "language",
        "skip_bad_rows",
    )
    layout = "CSV, TSV, Excel, JSON, JSON Lines or Parquet, a folder of those, or hf:USER/NAME"

    def complete(self, selection: Selection) -> Selection:
        """Only the data knows its splits and subsets, so `read` checks them."""
        super().complete(replace(selection, split="", subset=""))
        if (name := selection.options.get("name")) and not _is_free(name):
            raise SharderError(
                f'"{name}" cannot name a dataset. Use letters, digits, "-" and "_", and not the '
                "name of a benchmark."
            )
        return selection

    def dataset_name(self, selection: Selection) -> str:
        return selection.options.get("name", self.name)

    def full_id(self, selection: Selection, given: str) -> str:
        return f"{self.dataset_name(selection)}/{given}"

    def split_at(self, path: Path) -> str | None:
        return usual_split(path)

    def input(self, path: Path, selection: Selection) -> Input:
        return read_input(path, selection)

    def read(
        self, path: Path, selection: Selection, files: Attachments
    ) -> Iterator[Item | Skipped]:
        """Every row is checked before the first item is given, so a bad one costs no request."""
        data = self.input(path, selection)
        flags, name = selection.options, self.dataset_name(selection)
        rows, split = rows_of_split(path, data.rows, selection.split, data.split)
        columns = Columns.find(path, _readable(path, list(rows.values())), flags)
        faults = _Faults(skip=flags.get("skip_bad_rows", "no").lower() not in ("no", "false", "0"))
        entries = _entries(rows, columns, name, faults)
        if not (usable := [entry for entry in entries.values() if not entry.lacks]):
            faults.stop()
            raise FileError(path, f"no row has both an instruction and an answer ({columns})")
        scorer, language = _settle(path, columns, usable, flags, faults.skip)
        if "id" not in columns.roles and "id_column" not in flags:
            _refuse_unnamed_ids(path, entries, columns, selection.ids or frozenset())

        answers, found = AnswerColumn(usable, language, files), dict[int, Item | Skipped]()
        for index, entry in entries.items():
            if selection.wants(entry.id) and entry.lacks:
                found[index] = Skipped(entry.id, f"the row has no {entry.lacks}")
            elif selection.wants(entry.id):
                with faults.catch(index):
                    item = scorer.item(entry, answers)
                    found[index] = item.replace(source=name, revision=data.revision, split=split)
        if not faults.skip:
            faults.stop()
        for index, error in faults.by_row.items():
            if selection.wants(id := columns.id_of(rows[index], index, name)):
                place = FileError(Path(error.path).name, error.cause, error.line)
                found[index] = Skipped(id, f"a bad row: {place}")
        yield from (found[index] for index in sorted(found))


class _Faults:
    """The bad rows of a file, by their position."""

    def __init__(self, skip: bool) -> None:
        self.skip = skip
        self.by_row: dict[int, FileError] = {}

    @contextmanager
    def catch(self, index: int) -> Iterator[None]:
        try:
            yield
        except FileError as error:
            self.by_row[index] = error

    def stop(self) -> None:
        """Raise the first, if there is one."""
        if self.by_row:
            first, count = self.by_row[min(self.by_row)], len(self.by_row)
            others = f"Bad rows in all: {count:,}. " if count > 1 else ""
            advice = "" if self.skip else "--skip-bad-rows leaves such rows out, and lists them."
            raise FileError(first.path, f"{first.cause}. {others}{advice}".rstrip(), first.line)


def _readable(path: Path, rows: Sequence[Row]) -> list[Row]:
    if readable := [row for row in rows if not isinstance(row, BadRow)]:
        return readable
    if rows and isinstance(first := rows[0], BadRow):
        raise first.error(first.cause)
    raise FileError(path, "it has no rows")


def _entries(
    rows: Mapping[int, Row], columns: Columns, name: str, faults: _Faults
) -> dict[int, MappedRow]:
    entries, ids = {}, set[str]()
    for index, row in rows.items():
        with faults.catch(index):
            entry = columns.entry(row, index, name)
            if entry.id in ids and not entry.lacks:
                raise row.error(
                    f"the id {entry.id} is used twice; name another column with --id-column, "
                    "or number the rows with --id-column none"
                )
            entries[index] = entry
            ids.update([] if entry.lacks else [entry.id])
    return entries


def _refuse_unnamed_ids(
    path: Path, entries: Mapping[int, MappedRow], columns: Columns, given: frozenset[str]
) -> None:
    """Ids that are taken for row numbers, and are a column's, would name the wrong rows."""
    bare = {id for id in given if "/" not in id}
    names = dict.fromkeys(name for entry in entries.values() for name in entry.row.fields)
    for name in (name for name in names if bare and name not in columns.roles.values()):
        cells = {index: entry.row.fields.get(name) for index, entry in entries.items()}
        rows = {str(cell).strip().removesuffix(".0"): index for index, cell in cells.items()}
        if (
            len(rows) == len(cells)
            and bare <= rows.keys()
            and any(id != str(rows[id]) for id in bare)
        ):
            raise FileError(
                path,
                f'the ids could be row numbers from 0, or those in "{name}"; '
                f"give --id-column {quote(name)} or --id-column {NONE}",
            )


def _settle(
    path: Path,
    columns: Columns,
    entries: Sequence[MappedRow],
    flags: Mapping[str, str],
    lenient: bool,
) -> tuple[Scorer, str]:
    """The scorer and the language, as given or as guessed. The user is told of all guesses."""
    if world := flags.get("environment"):
        chosen, scorer = f"--environment {world}", in_environment(world)
    else:
        name = flags.get("scorer") or guess_scorer(path, columns.roles["answer"], entries, lenient)
        chosen, scorer = f"--scorer {name}", scorer_named(name)
    language = _language(flags, entries)
    if columns.shows_answer and not scorer.may_show_answer:
        raise SharderError(
            f'--template would show the model the right answer, "{columns.roles["answer"]}".'
        )
    log.info("Reading %s with %s %s --language %s", path, columns, chosen, language)
    if columns.unused:
        log.info("Columns that are not used: %s.", ", ".join(columns.unused))
    return scorer, language


def _language(flags: Mapping[str, str], entries: Sequence[MappedRow]) -> str:
    if not (given := flags.get("language")):
        spread = entries[:: max(1, len(entries) // LANGUAGE_SAMPLE)]
        return language_of("\n".join(entry.instruction[:200] for entry in spread))
    from babel import Locale, UnknownLocaleError

    try:
        locale = Locale.parse(given.replace("-", "_"))
    except (UnknownLocaleError, ValueError):
        raise SharderError(f'--language takes a code such as de or pt-BR, not "{given}".') from None
    regional = locale.territory and locale.language != ENGLISH and not given.isalpha()
    return f"{locale.language}-{locale.territory}" if regional else locale.language


def _is_free(name: str) -> bool:
    """A benchmark's name would bring its credit and its licence to the dataset's card."""
    taken = name in SOURCES.keys() - {Custom.name}
    return bool(re.fullmatch(r"\w[\w-]*", name)) and not (taken or name.endswith(STARTER_SUFFIX))
