"""Opening a dataset by what a user calls it."""

from collections.abc import Iterable
from os import PathLike, fspath
from pathlib import Path

from sharder.errors import SharderError
from sharder.sources.registry import SOURCES
from sharder.store import places
from sharder.store.dataset import Dataset
from sharder.store.places import HUB

DatasetLike = str | PathLike[str] | Dataset


def open_dataset(name: DatasetLike, search: Iterable[str | Path] = ()) -> Dataset:
    """A name in `data/sharded/`, a path, or `hf:USER/NAME`. `search` may hold its databases."""
    first, *others = open_datasets([name], search)
    if others:
        configs = ", ".join(dataset.name for dataset in (first, *others))
        raise SharderError(f"{name} has several datasets ({configs}). Name one as {name}/CONFIG.")
    return first


def open_datasets(
    names: DatasetLike | Iterable[DatasetLike], search: Iterable[str | Path] = ()
) -> list[Dataset]:
    """Like `open_dataset`, but a Hub repository stands for all of its configs."""
    folders, opened = list(search), dict[Path, Dataset]()
    for name in [names] if isinstance(names, str | PathLike | Dataset) else names:
        found = (
            [name]
            if isinstance(name, Dataset)
            else [Dataset(p, folders) for p in _paths(fspath(name))]
        )
        opened |= {dataset.path.resolve(): dataset for dataset in found}
    return list(opened.values())


def is_dataset(name: str) -> bool:
    return name.startswith(HUB) or _local_path(name) is not None


def local_datasets() -> list[Path]:
    return sorted(places.SHARDED.glob("*.jsonl"))


def short_name(path: Path) -> str:
    """What to type to name a dataset."""
    in_place = path.parent.resolve() == places.SHARDED.resolve() and path.suffix == ".jsonl"
    return path.stem if in_place else str(path)


def _local_path(name: str | Path) -> Path | None:
    paths = (Path(name), places.SHARDED / f"{name}.jsonl", places.SHARDED / name)
    return next(filter(Path.is_file, paths), None)


def _paths(name: str | Path) -> list[Path]:
    if str(name).startswith(HUB):
        from sharder.hub.remote import pull

        return pull(str(name).removeprefix(HUB))
    if path := _local_path(name):
        return [path]
    here = ", ".join(path.stem for path in local_datasets())
    build = f"sharder build {name if name in SOURCES else 'SOURCE'}"
    others = f" {places.SHARDED} has {here}." if here else ""
    raise SharderError(f"There is no dataset {name}. Make it with `{build}`.{others}")
