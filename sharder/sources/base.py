"""The base class of sources, which read a benchmark's files as items."""

import filecmp
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from sharder.errors import FileError, SharderError
from sharder.records import Item
from sharder.store.attachments import Attachments
from sharder.store.files import sha256
from sharder.support.arguments import checked
from sharder.support.progress import Progress


@checked
class Selection:
    """Which items of a source to read. An empty split or subset means the paper's choice."""

    split: str = ""
    subset: str = ""
    seed: int = 0
    ids: frozenset[str] | None = None
    """Exactly these items, whatever the subset, and known bad ones too."""
    options: Mapping[str, str] = field(default_factory=dict)
    """What only one source understands, such as the columns of a user's file."""

    @property
    def scorers(self) -> list[str]:
        """The user's own function, if the option `scorer` names one."""
        return [name for name in [self.options.get("scorer", "")] if ":" in name]

    def wants(self, id: str) -> bool:
        return self.ids is None or id in self.ids


@dataclass(frozen=True)
class Skipped:
    """An item that is left out, and a reason that many items can share."""

    id: str
    reason: str


@dataclass(frozen=True)
class Credit:
    """What a dataset card says of a source."""

    title: str
    url: str
    licence: str | None
    """The Hub's identifier, such as `cc-by-sa-4.0`. Null if the licence is unclear."""
    citation: str


USUAL_SPLITS = ("test", "validation", "valid", "val", "dev", "train")  # the first is preferred
DEV_SPLITS = ("dev", "validation", "valid", "val")


class Source(ABC):
    name: str
    credit: Credit | None = None
    splits: tuple[str, ...] = ()
    """The first is the paper's choice, and so the default. The same goes for `subsets`."""
    splits_are_releases = False
    """Then all of them hold test data, and may share a dataset."""
    subsets: tuple[str, ...] = ()
    options: tuple[str, ...] = ()
    """The keys of `Selection.options` that it understands."""
    layout: str = ""
    """The files that it reads, for a user who has to supply them."""

    @abstractmethod
    def read(
        self, path: Path, selection: Selection, files: Attachments
    ) -> Iterator[Item | Skipped]:
        """Stream the items in a file or folder. What grading needs from disk goes into `files`."""

    def is_fetched(self, folder: Path, selection: Selection) -> bool:
        """Whether a folder has every file that `selection` needs."""
        return folder.is_dir()

    def fetch(self, folder: Path, selection: Selection, progress: Progress) -> None:
        """Download what `selection` needs and `folder` lacks. Raises `DownloadError`."""
        raise SharderError(f"{self.name} has nothing to download. Name your data with --from.")

    def complete(self, selection: Selection) -> Selection:
        """Fill in the defaults, and refuse what this source does not have."""
        for option in selection.options.keys() - set(self.options):
            known = f" Its options are {', '.join(self.options)}." if self.options else ""
            raise SharderError(f"{self.name} does not take --{option.replace('_', '-')}.{known}")
        return replace(
            selection,
            split=self._choose("split", selection.split, self.splits),
            subset=self._choose("subset", selection.subset, self.subsets),
        )

    def dataset_name(self, selection: Selection) -> str:
        return self.name

    def item_id(self, selection: Selection, key: object) -> str:
        default = selection.split in ("", *self.splits[:1])
        return f"{self.name}/{key}" if default else f"{self.name}/{selection.split}/{key}"

    def full_id(self, selection: Selection, given: str) -> str:
        """An item's id, given that id or the one in the source's own file, such as `7`."""
        head, slash, rest = given.partition("/")
        if slash and head.casefold() == self.name.casefold():  # HumanEval's own are HumanEval/7
            return f"{self.name}/{rest}"
        return self.item_id(selection, given)

    def split_of_id(self, id: str) -> str | None:
        """The split that an id shows, if it shows one."""
        prefixes = {self.item_id(Selection(split), ""): split for split in self.splits}
        fitting = [prefix for prefix in prefixes if id.startswith(prefix)]
        distinct = len(prefixes) == len(self.splits)
        return prefixes[max(fitting, key=len)] if fitting and distinct else None

    def split_at(self, path: Path) -> str | None:
        """The split that is read from a file or folder when none is asked for, if that is known."""
        if not path.is_file():
            return next(iter(self.splits), None)
        named = split_in_name(path.name)
        named = "dev" if named in DEV_SPLITS and named not in self.splits else named
        return named if named in self.splits else None

    def locate(self, path: Path, *patterns: str) -> Path:
        """`path` if it is a file, else the one file under it that matches the likeliest pattern."""
        if not (found := _matches(path, patterns)):
            cause = "no such file or folder" if not path.exists() else f"it lacks {patterns[0]}"
            raise FileError(path, f"{cause}. {self.name} reads {self.layout}")
        first, *others = found
        # Another benchmark's file of that name, or a further part of this one.
        for other in (other for other in others if first.parent != path or other.parent == path):
            if not filecmp.cmp(first, other, shallow=False):
                raise FileError(path, f"it has both {first} and {other}; name one with --from")
        return first

    def _choose(self, noun: str, given: str, choices: tuple[str, ...]) -> str:
        if given and given not in choices:
            known = f"It has {', '.join(choices)}." if choices else f"It has no {noun}s."
            raise SharderError(f'{self.name} has no {noun} "{given}". {known}')
        return given or (choices[0] if choices else "")


def split_in_name(name: str, splits: Sequence[str] = USUAL_SPLITS) -> str | None:
    """The first of `splits` that is a word of a file's name or path."""
    for split in splits:
        if re.search(rf"(?<![a-z]){re.escape(split)}(?![a-z])", name, re.IGNORECASE):
            return split
    return None


def find_file(path: Path, *patterns: str) -> Path | None:
    return next(iter(_matches(path, patterns)), None)


def _matches(path: Path, patterns: Sequence[str]) -> list[Path]:
    """Those of the first pattern that has any, the nearest first."""
    if path.is_file():
        return [path]
    found = next(filter(None, (list(path.rglob(pattern)) for pattern in patterns)), [])
    return sorted(found, key=lambda file: (len(file.parts), file))


def revision_of(path: Path) -> str:
    """Pins what was really read, wherever the file came from."""
    return f"sha256:{sha256(path)[:16]}"
