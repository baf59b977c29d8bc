"""Results go to standard output, and all else to standard error. No text is read as markup."""

import json
import logging
import shlex
import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

from rich import box, filesize
from rich import progress as bars
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from sharder.models.budget import Usage
from sharder.support.printing import counted, printable
from sharder.support.progress import Progress

PIPE_WIDTH = 160  # a table in a file or a pipe should not be folded at 80 columns
LOG_SECONDS = 30
SILENCE_SECONDS = 20.0
LONGEST_GAP = 600

_bar_consoles: list[Console] = []
"""Only the console that draws a bar can print above it."""


def console(stderr: bool = False) -> Console:
    on_terminal = (sys.stderr if stderr else sys.stdout).isatty()
    width = None if on_terminal else PIPE_WIDTH
    return Console(stderr=stderr, width=width, markup=False, highlight=False, emoji=False)


def plain(text: object, style: str = "") -> Text:
    return Text(printable(str(text)), style=style)


def say(message: str, style: str = "") -> None:
    out = _bar_consoles[-1] if _bar_consoles else console(stderr=True)
    out.print(plain(message, style), soft_wrap=True)


def suggest(*words: object) -> None:
    """End a command by naming the natural next one."""
    say(f"Next: {shlex.join([_program(), *map(str, words)])}", "bold")


def _program() -> str:
    """In an environment that is not activated, the bare name would not be found."""
    typed = sys.argv[0]
    return typed if Path(typed).name == "sharder" and not shutil.which("sharder") else "sharder"


def emit(row: object) -> None:
    """One line of `--json` output."""
    print(json.dumps(row))


def table(columns: Sequence[str], rows: Iterable[Sequence[object]], title: str = "") -> Table:
    """A column whose name starts with `>` is aligned to the right."""
    grid = Table(
        box=box.SIMPLE_HEAD,
        padding=(0, 1, 0, 0),
        title=plain(title, "bold") or None,
        title_justify="left",
        min_width=cell_len(title),  # or a long title is folded to the table's width
    )
    for name in columns:
        right = name.startswith(">")
        header = plain(name.removeprefix(">"))
        grid.add_column(header, justify="right" if right else "left", overflow="fold")
    for row in rows:
        grid.add_row(*(cell if isinstance(cell, Text) else plain(cell) for cell in row))
    return grid


def say_usage(usage: Mapping[str, Usage]) -> None:
    for role, used in usage.items():
        cost = "cost unknown" if used.cost is None else f"${used.cost:,.4f}"
        say(f"Sent {counted(used.requests, 'request')} as the {role} ({cost}).", "dim")


def saving(unpaid: Usage) -> str:
    replies = f"{unpaid.requests:,} {'reply' if unpaid.requests == 1 else 'replies'}"
    return f"{replies}, which saves ${unpaid.cost:,.4f}" if unpaid.cost else replies


def show_error(error: Exception) -> None:
    if isinstance(error, OSError) and error.strerror:
        place = f"{error.filename}: " if error.filename else ""
        say(f"Error: {place}{error.strerror}", "red")
    else:
        say(f"Error: {error}", "red")


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage(), "yellow" if record.levelno >= logging.WARNING else "")


def show_notices() -> None:
    logger = logging.getLogger("sharder")
    logger.handlers, logger.propagate = [_Notices()], False
    logger.setLevel(logging.INFO)


class _Bar(Progress):
    """A bar on a terminal, and a line now and then in a log. Both tell of a long wait."""

    def __init__(self, display: bars.Progress) -> None:
        self._display = display
        self._in_bytes = False
        self._logged = self._moved = time.monotonic()
        self._changing = threading.Lock()
        self._awaited: Callable[[], list[str]] = list

    def start(self, activity: str, total: int | None = None, *, in_bytes: bool = False) -> None:
        with self._changing:
            for id in self._display.task_ids:
                self._display.remove_task(id)
            self._in_bytes, self._moved = in_bytes, time.monotonic()
            done = self._done(0, total)
            self._display.add_task(printable(activity), total=total, done=done, status="", wait="")

    def advance(self, steps: int = 1, status: str = "") -> None:
        with self._changing:
            task, self._moved = self._display.tasks[-1], time.monotonic()
            done = self._done(task.completed + steps, task.total)
            self._display.update(
                task.id, advance=steps, done=done, status=printable(status), wait=""
            )
            gap = LOG_SECONDS if steps else LONGEST_GAP  # a batch may stand still for hours
            if self._display.disable and self._moved - self._logged > gap:
                left = task.time_remaining
                self._log(task, f"{timedelta(seconds=left)} left" if left else "", status)

    def watch(self, awaited: Callable[[], list[str]]) -> None:
        self._awaited = awaited

    def tell_of_silences(self, ended: threading.Event) -> None:
        """Runs in a thread of its own, since a job that waits calls nothing."""
        while not ended.wait(SILENCE_SECONDS / 20):
            with self._changing:
                now = time.monotonic()
                if (silence := now - self._moved) < SILENCE_SECONDS or not self._display.tasks:
                    continue
                task, length = self._display.tasks[-1], timedelta(seconds=int(silence))
                models = printable(", ".join(dict.fromkeys(self._awaited())))
                wait = f"waiting {length} for {models}" if models else f"working for {length}"
                self._display.update(task.id, wait=wait)
                # In a log, each notice comes after twice as long a silence as the one before.
                if self._display.disable and now - self._logged >= min(silence / 2, LONGEST_GAP):
                    why = models and f"Waiting for {models} to reply."
                    self._log(task, f"Nothing has finished for {length}.", why)

    def _done(self, completed: float, total: float | None) -> str:
        amount = filesize.decimal if self._in_bytes else "{:,}".format
        return "/".join(amount(int(n)) for n in (completed, total) if n is not None)

    def _log(self, task: bars.Task, *remarks: str) -> None:
        self._logged = time.monotonic()
        say("  ".join(filter(None, (task.description, task.fields["done"], *remarks))))


@contextmanager
def progress_bar() -> Iterator[Progress]:
    display = bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(bar_width=16),
        bars.TextColumn("{task.fields[done]}", markup=False),
        bars.TimeRemainingColumn(compact=True),
        bars.TextColumn("{task.fields[status]}", style="dim", markup=False),
        bars.TextColumn("{task.fields[wait]}", style="yellow", markup=False),
        console=console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
        speed_estimate_period=600,  # one conversation can take minutes
        disable=not sys.stderr.isatty(),
    )
    bar, ended = _Bar(display), threading.Event()
    watcher = threading.Thread(
        target=bar.tell_of_silences, args=[ended], name="progress", daemon=True
    )
    with display:
        watcher.start()
        _bar_consoles.append(display.console)
        try:
            yield bar
        finally:
            _bar_consoles.pop()
            ended.set()
            watcher.join()
