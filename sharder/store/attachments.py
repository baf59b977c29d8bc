"""Large things that grading needs, kept beside a dataset under their hash."""

import hashlib
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from sharder.errors import ScoringError
from sharder.records import Attachment
from sharder.store import places
from sharder.store.files import copy_file, replacing, sha256


class Attachments:
    """Stores files in `folder`. Finds them there, or by name in `search` and in `data/raw/`."""

    def __init__(self, folder: Path, search: Iterable[str | Path] = ()) -> None:
        self.folder = folder
        self.search = [path if path.is_dir() else path.parent for path in map(Path, search)]
        self._hashes: dict[Path, str] = {}

    def add_file(self, name: str, path: Path) -> Attachment:
        attachment = Attachment(name=name, sha256=self._hash(path))
        if not (stored := self.folder / stored_name(attachment)).exists():
            copy_file(path, stored)
        return attachment

    def add_bytes(self, name: str, data: bytes) -> Attachment:
        attachment = Attachment(name=name, sha256=hashlib.sha256(data).hexdigest())
        if not (stored := self.folder / stored_name(attachment)).exists():
            with replacing(stored) as file:
                file.write(data)
        return attachment

    def roots(self, *, starters: bool = True) -> list[Path]:
        """The folders in which a source's own files may lie."""
        bases = (places.RAW, places.STARTER) if starters else (places.RAW,)
        fetched = [path for base in bases for path in sorted(base.glob("*"))]
        return [*self.search, *filter(Path.is_dir, fetched)]

    def find(self, attachment: Attachment) -> Path | None:
        """The file, if it is anywhere with the right hash."""
        name = PurePosixPath(attachment.name)
        candidates = [folder / stored_name(attachment) for folder in (self.folder, *self.search)]
        # A dataset from elsewhere must not be able to name a file outside these folders.
        if not name.is_absolute() and ".." not in name.parts:
            tails = (name, name.relative_to(name.parts[0])) if name.parts else ()
            # By its name alone, a starter file would pass for the user's own.
            roots = self.roots(starters=attachment.sha256 is not None)
            candidates += [root / tail for root in roots for tail in tails]
        for path in filter(Path.is_file, candidates):
            if attachment.sha256 in (None, self._hash(path)):
                return path
        return None

    def path(self, attachment: Attachment) -> Path:
        if (path := self.find(attachment)) is None:
            pinned = f" (sha256 {attachment.sha256[:12]}…)" if attachment.sha256 else ""
            raise ScoringError(
                f"Grading needs {attachment.name}{pinned}, which is not in {self.folder} or "
                f"{places.RAW}. Get it with `sharder fetch`, or name its folder with --from."
            )
        return path

    def _hash(self, path: Path) -> str:
        if path not in self._hashes:
            self._hashes[path] = sha256(path)
        return self._hashes[path]


def stored_name(attachment: Attachment) -> str:
    return f"{(attachment.sha256 or 'unpinned')[:16]}-{PurePosixPath(attachment.name).name}"
