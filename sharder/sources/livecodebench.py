"""LiveCodeBench: contest problems. A split is a release, each with one file more than the last."""

from collections.abc import Iterator
from pathlib import Path

from sharder.errors import FileError
from sharder.records import Item
from sharder.sources.base import Credit, Selection, Skipped, Source, find_file
from sharder.sources.download import HubFile, download
from sharder.store.attachments import Attachments
from sharder.store.rows import Row, read_rows
from sharder.support.progress import Progress
from sharder.tasks.code.rows import contest_item, is_call_based

REPO = "livecodebench/code_generation_lite"
REVISION = "0fe84c3912ea0c4d4a78037083943e8f0c4dd505"
FILES = ("test.jsonl", *(f"test{number}.jsonl" for number in range(2, 7)))
# By id, or for LeetCode by title.
ERRATA = frozenset({
    "abc311_c", "abc326_d", "abc327_b", "abc333_e", "abc337_e", "abc343_a", "abc343_e", "abc350_c",
    "abc355_e", "abc362_c", "arc185_c", "arc189_a", "find-words-containing-character",
    "find-the-peaks", "generate-binary-strings-without-adjacent-zeros",
    "apply-operations-to-make-string-empty", "most-frequent-ids",
})  # fmt: skip
_OTHER_COPIES = ("*.jsonl", "*.jsonl.gz", "*.parquet")


class LiveCodeBench(Source):
    name = "livecodebench"
    credit = Credit(
        title="LiveCodeBench",
        url="https://github.com/LiveCodeBench/LiveCodeBench",
        licence=None,
        citation="Jain et al., LiveCodeBench, arXiv:2403.07974",
    )
    splits = ("v5", "v1", "v2", "v3", "v4", "v6")
    splits_are_releases = True
    subsets = ("paper", "call-based", "stdin", "all")
    layout = f"test.jsonl to test6.jsonl of {REPO}, or its rows in any JSON Lines or Parquet files"

    def read(
        self, path: Path, selection: Selection, files: Attachments
    ) -> Iterator[Item | Skipped]:
        seen = set[str]()
        for row in (row for file in self._files(path, selection) for row in read_rows(file)):
            key = row.fields.get("question_id")
            id = self.item_id(selection, key if type(key) is int else row.get("question_id", str))
            if id in seen or not selection.wants(id):
                continue
            seen.add(id)
            if selection.ids is None and (reason := _reason_to_skip(row, selection.subset)):
                yield Skipped(id, reason)
                continue
            item = contest_item(row, id, files)
            # Hashing gigabytes would take longer than reading them. Long tests have their own hash.
            yield item.replace(revision=f"{row.path.name}:{row.path.stat().st_size}")
            if selection.ids is not None and seen >= selection.ids:
                return

    def item_id(self, selection: Selection, key: object) -> str:
        """A problem is the same in every release, so the release is no part of its id."""
        return f"{self.name}/{key}"

    def is_fetched(self, folder: Path, selection: Selection) -> bool:
        if any(find_file(folder, name) for name in FILES):
            return all(find_file(folder, name) for name in _release(selection))
        return find_file(folder, *_OTHER_COPIES) is not None

    def fetch(self, folder: Path, selection: Selection, progress: Progress) -> None:
        for name in _release(selection):
            download(HubFile(REPO, name, REVISION), folder, progress)

    def _files(self, path: Path, selection: Selection) -> list[Path]:
        if path.is_file():
            return [path]
        release = {name: find_file(path, name) for name in _release(selection)}
        if found := [file for file in release.values() if file]:
            if missing := [name for name, file in release.items() if not file]:
                raise FileError(
                    path,
                    f"it lacks {', '.join(missing)} of release {selection.split or self.splits[0]};"
                    " name an earlier release with --split, or one file with --from",
                )
            return found
        copies = sorted(file for pattern in _OTHER_COPIES for file in path.rglob(pattern))
        return copies or [self.locate(path, FILES[0])]


def _release(selection: Selection) -> tuple[str, ...]:
    return FILES[: int((selection.split or LiveCodeBench.splits[0]).removeprefix("v"))]


def _reason_to_skip(row: Row, subset: str) -> str | None:
    if {str(row.fields.get(name)) for name in ("question_id", "question_title")} & ERRATA:
        return "LiveCodeBench's errata list its tests as faulty"
    if subset == "stdin" and is_call_based(row):
        return "call-based, so outside the subset"
    if subset in ("", "paper", "call-based") and not is_call_based(row):
        return "reads standard input, so outside the subset"
    if subset in ("", "paper") and row.fields.get("difficulty") not in ("easy", "medium"):
        return "neither easy nor medium, so outside the subset"
    return None
