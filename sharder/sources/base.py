"""The base class of sources, which read a benchmark's files as items."""

import filecmp
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from pathlib import Path
from typing import Annotated

from sharder.errors import FileError, SharderError
from sharder.records import Item
from sharder.store.attachments import Attachments
from sharder.store.files import sha256
from sharder.support.options import Flag, option_group
from sharder.support.progress import Progress


@option_group
class OwnData:
    """Your own data. Columns and the scorer are guessed where they can be."""

    _: KW_ONLY
    name: Annotated[str, Flag("NAME")] = ""
    """The name of the dataset, and of its ids."""
    instruction_column: Annotated[str, Flag("NAME")] = ""
    """The instruction. With no header, columns are 1, 2, ..."""
    template: Annotated[str, Flag("TEXT")] = ""
    """The instruction from several columns: '{a}\\n{b}'."""
    answer_column: Annotated[str, Flag("NAME")] = ""
    """The right answer."""
    context_column: Annotated[str, Flag("NAME")] = ""
    """What the model is given from the first turn."""
    id_column: Annotated[str, Flag("NAME")] = ""
    """Each row's id."""
    choices_column: Annotated[str, Flag("NAME")] = ""
    """The options to choose from."""
    subject_column: Annotated[str, Flag("NAME")] = ""
    """The subject, so that a sample covers them all."""
    scorer: Annotated[str, Flag("NAME")] = ""
    """exact, number, math, choice, python, sql, calls, bleu, judge, or MODULE:NAME for your own."""
    language: Annotated[str, Flag("CODE")] = ""
    """The instructions' language, such as de."""
    skip_bad_rows: Annotated[bool, Flag()] = False
    """List bad rows, and go on without them."""


@option_group
class Selection(OwnData):
    """Which items of the source."""

    split: Annotated[str, Flag("NAME")] = ""
    """Such as train. By default, the paper's."""
    subset: Annotated[str, Flag("NAME")] = ""
    """By default, the paper's. For custom data: a Hub config, a subfolder or a sheet."""
    seed: Annotated[int, Flag("N")] = 0
    """The seed of the sample, and of a source's other random choices."""
    ids: Annotated[frozenset[str] | None, Flag("A,B", form="commas")] = None
    """Only these, whatever the subset, such as gsm8k/7 or 7."""
    options: Annotated[Mapping[str, str], Flag("KEY=VALUE", "--option")] = field(
        default_factory=dict
    )
    """For a source of your own. Repeat for more."""

    def __post_init__(self) -> None:
        """A source reads all of its options in one place."""
        own = {
            one.name: str(value) for one in fields(OwnData) if (value := getattr(self, one.name))
        }
        object.__setattr__(self, "options", own | dict(self.options))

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
