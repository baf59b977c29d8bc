"""GSM8K: grade-school word problems with worked solutions."""

from collections.abc import Iterator
from pathlib import Path

from sharder.records import Item
from sharder.sources.base import Credit, Selection, Skipped, Source, find_file, revision_of
from sharder.sources.download import HubFile, download
from sharder.store.attachments import Attachments
from sharder.store.rows import read_rows
from sharder.support.progress import Progress
from sharder.tasks.math.task import gold_of

REPO = "openai/gsm8k"
REVISION = "740312add88f781978c0658806c59bc2815b9866"


class Gsm8k(Source):
    name = "gsm8k"
    credit = Credit(
        title="GSM8K",
        url="https://github.com/openai/grade-school-math",
        licence="mit",
        citation="Cobbe et al., Training Verifiers to Solve Math Word Problems, arXiv:2110.14168",
    )
    splits = ("test", "train")
    layout = "test.jsonl or train.jsonl of openai/grade-school-math, or the Hub's Parquet files"

    def read(
        self, path: Path, selection: Selection, files: Attachments
    ) -> Iterator[Item | Skipped]:
        file = self.locate(path, *_patterns(selection))
        revision = revision_of(file)
        for row in read_rows(file):
            if selection.wants(id := self.item_id(selection, row.index)):
                yield Item(
                    id=id,
                    task="math",
                    full=row.get("question", str),
                    gold=gold_of(row),
                    source=self.name,
                    revision=revision,
                )

    def is_fetched(self, folder: Path, selection: Selection) -> bool:
        return find_file(folder, *_patterns(selection)) is not None

    def fetch(self, folder: Path, selection: Selection, progress: Progress) -> None:
        name = f"main/{selection.split}-00000-of-00001.parquet"
        download(HubFile(REPO, name, REVISION), folder, progress)


def _patterns(selection: Selection) -> tuple[str, ...]:
    lines, table = f"{selection.split}.jsonl", f"{selection.split}-*.parquet"
    return lines, f"{lines}.gz", f"main/{table}", table  # the Hub has socratic/ beside main/
