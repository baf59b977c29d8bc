"""A starter set for agents: requests about orders, which take place in `sharder.shop:Shop`."""

from collections.abc import Iterator
from pathlib import Path

from sharder.errors import SharderError
from sharder.records import Item
from sharder.sources.base import Selection, Skipped, Source, revision_of
from sharder.store.attachments import Attachments
from sharder.store.rows import read_rows
from sharder.support.progress import Progress


class Storefront(Source):
    name = "storefront"
    layout = "requests.jsonl, with a `request`, its `orders`, and the `changes` that it asks for"

    def read(
        self, path: Path, selection: Selection, files: Attachments
    ) -> Iterator[Item | Skipped]:
        file = self.locate(path, "requests.jsonl")
        for row in read_rows(file):
            if selection.wants(id := self.item_id(selection, row.index)):
                yield Item(
                    id=id,
                    task="environment",
                    full=row.get("request", str),
                    gold={"environment": "sharder.shop:Shop", "row": row.fields},
                    source=self.name,
                    revision=revision_of(file),
                )

    def fetch(self, folder: Path, selection: Selection, progress: Progress) -> None:
        raise SharderError(
            "storefront is only a starter set: `sharder build storefront --starter`."
        )
