"""Progress reports from long jobs to their caller. Notices go to the `sharder` logger."""

from collections.abc import Callable


class Progress:
    """Ignores everything. Subclass it to show progress."""

    def start(self, activity: str, total: int | None = None, *, in_bytes: bool = False) -> None:
        """A new stage begins, and the one before it is over."""

    def advance(self, steps: int = 1, status: str = "") -> None:
        """Part of the stage is done. `status` replaces the last one."""

    def watch(self, awaited: Callable[[], list[str]]) -> None:
        """From now on, `awaited` gives the models that have a request to answer."""


SILENT = Progress()
