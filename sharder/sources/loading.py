"""Finding a source's files: where the user says, else in data/raw/, else by download."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from sharder.errors import DownloadError, FileError, SharderError
from sharder.records import Item
from sharder.sources.base import Selection, Skipped, Source
from sharder.sources.registry import source_named
from sharder.sources.sampling import sample_ids
from sharder.store import places
from sharder.store.attachments import Attachments
from sharder.store.files import within_memory
from sharder.store.readiness import blank_part
from sharder.support.progress import SILENT, Progress

log = logging.getLogger(__name__)

STARTER_SUFFIX = "-starter"
STARTER_META = {"provenance": "model-written starter data, not reviewed by a person when shipped"}

Rows = Any
"""A list of dicts, a pandas DataFrame or a `datasets.Dataset`."""


def fetch(source: str, selection: Selection | None = None, progress: Progress = SILENT) -> Path:
    """Download a source into `data/raw/SOURCE/`, and return that folder."""
    found, folder = source_named(source), places.RAW / source
    try:
        found.fetch(folder, found.complete(selection or Selection()), progress)
    except DownloadError as error:
        starter = f" To try sharder without it: `sharder build {source} --starter`."
        starter *= (places.STARTER / source).is_dir()
        raise DownloadError(
            f"{error}\nRun the command again, or put the files of {source} in {folder}, or name "
            f"them with --from. It reads {found.layout}.{starter}"
        ) from error
    return folder


@dataclass(frozen=True)
class SourceReader:
    """Reads the selected items of a source, whose files have been found."""

    source: Source
    path: Path
    selection: Selection
    starter: bool = False
    split: str | None = None
    """The split that will be read, if that is known beforehand."""

    @classmethod
    def find(
        cls,
        name: str | Rows,
        selection: Selection,
        path: Path | None = None,
        starter: bool = False,
        progress: Progress = SILENT,
    ) -> Self:
        """`name` is a source's name, or else the rows themselves, which `custom` reads."""
        if not isinstance(name, str):
            if path or starter:
                raise SharderError("Rows in memory take no `path` and no `starter`.")
            return cls._of_rows(name, selection)
        if path and starter:
            raise SharderError("Give --from or --starter, not both.")
        source, split = source_named(name), selection.split or None
        if not split and not starter:
            split = source.split_at(path or places.RAW / name)
        if split in source.splits:
            selection = replace(selection, split=split)
        selection = source.complete(selection)
        if starter:
            return cls._of_starter(name, selection, split)
        if path and path.is_file() and source.splits and source.split_at(path) not in (None, split):
            raise FileError(
                path, f"by its name it is the {source.split_at(path)} split, not {split}"
            )
        if path is None and not source.is_fetched(places.RAW / name, selection):
            fetch(name, selection, progress)
        return cls(source, path or places.RAW / name, selection, split=split)

    @classmethod
    def _of_starter(cls, name: str, selection: Selection, split: str | None) -> Self:
        if not (places.STARTER / name).is_dir():
            raise SharderError(f"{name} has no starter set. Name your data with --from.")
        source = source_named(name)
        default = source.complete(replace(selection, split=""))
        if split not in (None, default.split):
            raise SharderError(f"The starter set has no {split} split. Leave out --split.")
        return cls(source, places.STARTER / name, default, starter=True)

    @classmethod
    def _of_rows(cls, rows: Rows, selection: Selection) -> Self:
        from sharder.sources.custom.memory import ROWS, InMemory

        source = InMemory(rows)
        return cls(source, ROWS, source.complete(selection), split=selection.split or None)

    @property
    def name(self) -> str:
        """The dataset's name. The starter set has its own, and never passes for the benchmark."""
        return self.source.dataset_name(self.selection) + (STARTER_SUFFIX if self.starter else "")

    def full_id(self, given: str) -> str:
        """An item's id, given that id or the one in the source's own file."""
        if given.startswith(f"{self.name}/"):
            return given
        id = self.source.full_id(self.selection, given)
        return self._starter_id(id) if self.starter else id

    def read(self, files: Attachments) -> Iterator[Item | Skipped]:
        if self.starter:
            yield from self._read_starter(files)
            return
        with within_memory(self.path):
            for entry in self.source.read(self.path, self.selection, files):
                if isinstance(entry, Skipped):
                    yield entry
                elif part := blank_part(entry):
                    yield Skipped(entry.id, f"{part} is empty")
                else:
                    yield entry.replace(split=entry.split or self.split)

    def read_ids(self, files: Attachments) -> dict[str, Item | Skipped]:
        """The items that the selection's ids name, by the id as it was given."""
        given = self.selection.ids or frozenset()
        # Someone else's source may give its items ids of any form, so both are looked for.
        found: dict[str, Item | Skipped] = {}
        for entry in self._only({*given, *map(self.full_id, given)}).read(files):
            if not isinstance(found.get(entry.id), Item):  # a bad row may repeat a good one's id
                found[entry.id] = entry
        place = {id: index for index, id in enumerate(found)}
        meant = {id: id if id in found else self.full_id(id) for id in given}
        known = sorted((id for id in given if meant[id] in found), key=lambda id: place[meant[id]])
        return {id: found[meant[id]] for id in known}

    def read_sample(self, size: int, files: Attachments) -> list[Item | Skipped]:
        """A random sample, and all that was left out before it was drawn."""
        with TemporaryDirectory() as folder:  # so that only the sample's databases are kept
            entries = list(self.read(Attachments(Path(folder), files.search)))
        items = [entry for entry in entries if isinstance(entry, Item)]
        ids = sample_ids(items, size, self.selection.seed)
        if len(ids) < size:
            log.info(
                "The sample has only %d items: there are no more, except paraphrases.", len(ids)
            )
        sample = [item for item in items if item.id in ids]
        skipped = [entry for entry in entries if isinstance(entry, Skipped)]
        has_files = any(item.files for item in sample)
        return [*skipped, *(self._only(ids).read(files) if has_files else sample)]

    def _only(self, ids: Iterable[str]) -> Self:
        return replace(self, selection=replace(self.selection, ids=frozenset(ids)))

    def _starter_id(self, id: str) -> str:
        return self.name + id.removeprefix(self.source.dataset_name(self.selection))

    def _read_starter(self, files: Attachments) -> Iterator[Item | Skipped]:
        for entry in self.source.read(self.path, replace(self.selection, ids=None), files):
            if not self.selection.wants(id := self._starter_id(entry.id)):
                continue
            if isinstance(entry, Skipped):
                yield replace(entry, id=id)
            else:
                yield entry.replace(id=id, source=self.name, meta=entry.meta | STARTER_META)
