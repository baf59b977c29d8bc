"""Spider: questions about small SQLite databases, each with a gold query."""

from collections.abc import Iterator
from pathlib import Path

from sharder.errors import FileError
from sharder.records import Attachment, Item, Json
from sharder.sources.base import Credit, Selection, Skipped, Source, find_file, revision_of
from sharder.sources.download import HubFile, download
from sharder.store.attachments import Attachments
from sharder.store.rows import Row, read_rows
from sharder.support.progress import Progress
from sharder.tasks.database.gold import LEVELS, hardness
from sharder.tasks.database.schema import database_name, db_id, sql_fields

QUESTIONS_REPO = "xlangai/spider"
QUESTIONS_REVISION = "0c350918f3f29ec754f1181c65cdce76cd6c133c"
DATABASES_REPO = "prem-research/spider"
DATABASES_REVISION = "2abe051bece3132d964271f79dc8589a84e63d06"
HUB_SPLITS = {"dev": "validation", "train": "train"}


class Spider(Source):
    name = "spider"
    credit = Credit(
        title="Spider",
        url="https://yale-lily.github.io/spider",
        licence="cc-by-sa-4.0",
        citation="Yu et al., Spider: A Large-Scale Human-Labeled Dataset for Complex and "
        "Cross-Domain Semantic Parsing and Text-to-SQL Task, arXiv:1809.08887",
    )
    splits = ("dev", "train")
    subsets = ("non-easy", "all", *LEVELS)
    layout = (
        "dev.json or train_spider.json of spider_data.zip, or the Hub's Parquet files, "
        "with the databases as database/NAME/NAME.sqlite"
    )

    def read(
        self, path: Path, selection: Selection, files: Attachments
    ) -> Iterator[Item | Skipped]:
        file = self.locate(path, *_patterns(selection))
        revision = revision_of(file)
        databases: dict[str, tuple[Json, Json, dict[str, Attachment]]] = {}
        for id, row, level in self._rows(file, selection):
            if not _in_subset(level, selection):
                yield Skipped(id, f"outside the {selection.subset} subset")
                continue
            sql = row.get("query", str)
            if (name := db_id(row)) not in databases:
                databases[name] = sql_fields(sql, _database(file, name, files), files)
            context, _, attachments = databases[name]
            yield Item(
                id=id,
                task="database",
                full=row.get("question", str),
                context=context,
                gold={"sql": sql},
                files=attachments,
                source=self.name,
                revision=revision,
                meta={"hardness": level},
            )

    def is_fetched(self, folder: Path, selection: Selection) -> bool:
        file = find_file(folder, *_patterns(selection))
        return file is not None and not self._missing_databases(file, selection)

    def fetch(self, folder: Path, selection: Selection, progress: Progress) -> None:
        questions = f"spider/{HUB_SPLITS[selection.split]}-00000-of-00001.parquet"
        file = find_file(folder, *_patterns(selection))
        file = file or download(
            HubFile(QUESTIONS_REPO, questions, QUESTIONS_REVISION), folder, progress
        )
        for name in self._missing_databases(file, selection):
            database = HubFile(DATABASES_REPO, database_name(name), DATABASES_REVISION)
            download(database, folder, progress)

    def _rows(self, file: Path, selection: Selection) -> Iterator[tuple[str, Row, str]]:
        """The id, row and hardness of each item that is not ruled out by its id."""
        for row in read_rows(file):
            if selection.wants(id := self.item_id(selection, row.index)):
                yield id, row, hardness(row.get("query", str))

    def _missing_databases(self, file: Path, selection: Selection) -> list[str]:
        rows = self._rows(file, selection)
        names = {db_id(row) for _, row, level in rows if _in_subset(level, selection)}
        return sorted(name for name in names if _beside(file, name) is None)


def _patterns(selection: Selection) -> tuple[str, ...]:
    upstream = "dev.json" if selection.split == "dev" else "train_spider.json"
    return upstream, f"{HUB_SPLITS[selection.split]}-*.parquet", f"{selection.split}.json*"


def _in_subset(level: str, selection: Selection) -> bool:
    if selection.ids is not None or selection.subset in ("all", level):
        return True
    return selection.subset == "non-easy" and level != "easy"


def _beside(questions: Path, name: str) -> Path | None:
    """The Hub keeps its questions one folder deeper than the official archive does."""
    paths = (folder / database_name(name) for folder in questions.absolute().parents)
    return next(filter(Path.is_file, list(paths)[:3]), None)


def _database(questions: Path, name: str, files: Attachments) -> Path:
    found = _beside(questions, name) or files.find(Attachment(name=database_name(name)))
    if found is None:
        raise FileError(
            questions,
            f"its database {name} is missing. Put it at {questions.parent / database_name(name)}, "
            "or run `sharder fetch spider`.",
        )
    return found
