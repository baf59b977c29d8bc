"""The Berkeley Function Calling Leaderboard: its single-turn Python subsets."""

from collections.abc import Iterator
from pathlib import Path

from sharder.errors import FileError
from sharder.records import Item
from sharder.sources.base import Credit, Selection, Skipped, Source, revision_of
from sharder.sources.download import HubFile, download
from sharder.store.attachments import Attachments
from sharder.store.rows import Row, read_rows
from sharder.support.progress import Progress
from sharder.tasks.actions.task import bfcl_fields

REPO = "gorilla-llm/Berkeley-Function-Calling-Leaderboard"
REVISION = "61fc0608cfd831fcfbbaa676ebdfef0ed963eeda"
ANSWERS = "possible_answer"
KNOWN_BAD = {
    f"bfcl/parallel_{number}": "its gold answer was reported wrong"
    for number in (84, 155, 158, 170)
}
# Version 4 fixes these, and the Hub has version 3.
BAD_IN_V3 = {"bfcl/parallel_multiple_141": "its gold answer misspells February"}
UNREADABLE_IN_V3 = {"bfcl/simple_python_363": "its gold answer calls a function that has no schema"}


class Bfcl(Source):
    name = "bfcl"
    credit = Credit(
        title="Berkeley Function Calling Leaderboard",
        url="https://github.com/ShishirPatil/gorilla",
        licence="apache-2.0",
        citation="Patil et al., The Berkeley Function Calling Leaderboard (BFCL), ICML 2025",
    )
    subsets = ("parallel", "parallel_multiple", "multiple", "simple_python")
    layout = (
        f"BFCL_v4_SUBSET.json or BFCL_v3_SUBSET.json, and the same name in {ANSWERS}/ beside it"
    )

    def read(
        self, path: Path, selection: Selection, files: Attachments
    ) -> Iterator[Item | Skipped]:
        if path.is_file() and selection.ids is None:
            self._refuse_other_subset(path, selection.subset)
        for file in [path] if path.is_file() else self._files(path, selection):
            answer_file = file.parent / ANSWERS / file.name
            if not answer_file.is_file():
                raise FileError(answer_file, f"no such file. bfcl reads {self.layout}")
            answers = {_id_of(row): row for row in read_rows(answer_file)}
            revision, left_out = revision_of(file), _left_out(file, selection)
            for row in read_rows(file):
                if not selection.wants(id := _id_of(row)):
                    continue
                if id in left_out:
                    yield Skipped(id, left_out[id])
                elif id not in answers:
                    raise row.error(f"{answer_file} has no answer for {row.fields['id']}")
                else:
                    yield _item(id, row, answers[id], revision)

    def is_fetched(self, folder: Path, selection: Selection) -> bool:
        return not self._lacking(folder, selection)

    def fetch(self, folder: Path, selection: Selection, progress: Progress) -> None:
        for subset in self._lacking(folder, selection):
            for name in (_hub_name(subset), f"{ANSWERS}/{_hub_name(subset)}"):
                download(HubFile(REPO, name, REVISION), folder, progress)

    def _refuse_other_subset(self, file: Path, wanted: str) -> None:
        """The default subset is no choice of the user's, so a file may stand in for it."""
        named = (s for s in self.subsets if file.name in (f"BFCL_v4_{s}.json", _hub_name(s)))
        if wanted not in ("", self.subsets[0], held := next(named, wanted)):
            raise FileError(file, f"by its name it is the subset {held}, not {wanted}")

    def _wanted(self, selection: Selection) -> list[str]:
        if selection.ids is None:
            return [selection.subset or self.subsets[0]]
        named = {id.removeprefix("bfcl/").rpartition("_")[0] for id in selection.ids}
        return [subset for subset in self.subsets if subset in named]

    def _lacking(self, folder: Path, selection: Selection) -> list[str]:
        found = {subset: _questions(folder, subset) for subset in self._wanted(selection)}
        return [s for s, file in found.items() if not file or not _has_answers(file)]

    def _files(self, folder: Path, selection: Selection) -> Iterator[Path]:
        for subset in self._wanted(selection):
            if (file := _questions(folder, subset)) is None:
                cause = f"it lacks the subset {subset}" if folder.exists() else "no such folder"
                raise FileError(folder, f"{cause}. bfcl reads {self.layout}")
            yield file


def _left_out(file: Path, selection: Selection) -> dict[str, str]:
    """The reason for each. An item that is asked for by its id is given, if it can be read."""
    bad, unreadable = (BAD_IN_V3, UNREADABLE_IN_V3) if "_v3_" in file.name else ({}, {})
    return KNOWN_BAD | bad | unreadable if selection.ids is None else unreadable


def _item(id: str, question: Row, answer: Row, revision: str) -> Item:
    full, context, gold = bfcl_fields(question, "question", answer, "ground_truth")
    return Item(
        id=id,
        task="actions",
        full=full,
        context=context,
        gold=gold,
        source="bfcl",
        revision=revision,
    )


def _id_of(row: Row) -> str:
    """Version 4 renamed `simple` to `simple_python`. An item has the same id in both."""
    subset, joint, number = row.get("id", str).rpartition("_")
    return f"bfcl/{'simple_python' if subset == 'simple' else subset}{joint}{number}"


def _hub_name(subset: str) -> str:
    return f"BFCL_v3_{subset.removesuffix('_python')}.json"


def _questions(folder: Path, subset: str) -> Path | None:
    """The newest version's file of questions. The file of answers has the same name."""
    for name in (f"BFCL_v4_{subset}.json", _hub_name(subset)):
        if found := [file for file in folder.rglob(name) if file.parent.name != ANSWERS]:
            return min(found, key=lambda file: (len(file.parts), file))
    return None


def _has_answers(questions: Path) -> bool:
    return (questions.parent / ANSWERS / questions.name).is_file()
