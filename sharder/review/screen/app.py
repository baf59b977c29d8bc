"""The review screen: the order of keys, and what each does.

Every key is dealt with here, completely, before the next is looked at. Left to `textual`, keys
would travel through the queues of several widgets, and the letters of a reason typed ahead could
arrive as commands.
"""

import asyncio
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from rich.text import Text
from textual import events
from textual.app import App

from sharder.errors import SharderError
from sharder.models.budget import Usage
from sharder.models.spec import name_of
from sharder.review import edits
from sharder.review.background import Background, Rechecker
from sharder.review.decisions import Changed, Decision, ReviewSession
from sharder.review.jobs import Redrafter
from sharder.review.screen import keys, view
from sharder.review.screen.display import Display, Look
from sharder.support.printing import printable
from sharder.tasks.registry import task_named

# Typed before the terminal is in raw mode, Enter arrives as a line feed.
ENTER = ("enter", "ctrl+j")
PRELOAD_SECONDS = 0.3


class Prompt(NamedTuple):
    question: str
    hints: str
    answer: Callable[[str], None]


class ReviewApp(App[None]):
    TITLE = "sharder review"
    ENABLE_COMMAND_PALETTE = False

    def __init__(self, session: ReviewSession, redrafter: Redrafter | None = None) -> None:
        super().__init__(ansi_color=True)  # or NO_COLOR would turn all text black
        self.theme = "ansi-dark"
        self.session, self.look, self.layout = session, Look(), Display()
        self.usage = Usage()
        self._redrafter, self._background = redrafter, Background()
        self.drafting: asyncio.Task[None] | None = None
        self._rechecker = Rechecker(session, self._checked)
        self._prompt: Prompt | None = None
        self._notice = Text()
        self._place = -1
        self._followed = 0
        self._deaf_before = 0.0
        self._leaving = False
        self._preloaded: set[str] = set()

    def get_default_screen(self) -> Display:
        return self.layout

    def on_mount(self) -> None:
        self.redraw()
        self.call_after_refresh(self.run_worker, self._rechecker.run)
        self.set_interval(PRELOAD_SECONDS, self._preload_task)

    def on_unmount(self) -> None:
        self.action_cancel()
        self._background.stop()

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key):
            for key in _untangled(event):
                await self._press(key, event.time)
        elif isinstance(event, events.Paste):
            if self._prompt:  # anywhere else, its letters must not become commands
                self.layout.box.write(event.text)
        else:
            await super().on_event(event)
            if isinstance(event, events.Resize) and self.layout.is_mounted:
                self.redraw()

    def tell(self, message: str, style: str = "") -> None:
        self._notice = view.plain(message, style)

    def ask(self, prompt: Prompt, text: str = "", cursor: int | None = None) -> None:
        self._prompt = prompt
        self.layout.box.open(text, cursor)

    def ignore_typed_keys(self) -> None:
        """Keys that are waiting were meant for something that is no longer on the screen."""
        self._deaf_before = events.Event().time

    @contextmanager
    def reporting(self) -> Iterator[None]:
        try:
            yield
        except (SharderError, OSError) as error:
            self.tell(str(error), "bold red")
            if isinstance(error, Changed):
                self.ignore_typed_keys()

    def redraw(self) -> None:
        current, layout = self.session.current, self.layout
        if self._place != self.session.place:
            self._place, self.look = self.session.place, Look(_most_doubtful_shard(self.session))
            layout.source.top = layout.shards.top = self._followed = 0
        checking, notice = False, self._notice
        if current:
            self.look.selected = max(0, min(self.look.selected, len(current.shards) - 1))
            checking, notice = self._rechecker.request(current), notice or view.history(current)
        if self._prompt:
            notice = Text.assemble((self._prompt.question, "bold reverse"), " ", self._notice)
        layout.draw(self.session, self.look, notice, self._hints(), checking)
        if self._followed != self.look.selected or self._prompt:
            self._followed = self.look.selected
            layout.follow(self.look.selected)

    async def action_quit(self) -> None:
        self._leaving = True
        self.exit()

    async def _press(self, event: events.Key, at: float) -> None:
        name = event.character if event.is_printable and event.key != "space" else event.key
        if self._leaving:
            return
        if name == "ctrl+c" or (name == "q" and not self._prompt):
            await self.action_quit()
        elif at < self._deaf_before:
            if not self._notice.plain.endswith(ignored := " Keys typed ahead were ignored."):
                self._notice.append(ignored)
                self.redraw()
        elif self._prompt:
            await self._type(event, self._prompt)
        elif action := keys.ACTIONS.get(name or ""):
            await self._act(action)

    async def _act(self, action: str) -> None:
        if self.drafting and not action.startswith(keys.LOOKING):
            self.tell("Wait for the new draft, or press Esc.", "bold yellow")
        else:
            if not self.drafting:
                self.tell("")
            if self.look.showing == "help" and not action.startswith(("help", "page")):
                self.look.showing = "original"
            with self.reporting():
                await self.run_action(action)
        self.redraw()

    async def _type(self, event: events.Key, prompt: Prompt) -> None:
        box = self.layout.box
        if event.key not in (*ENTER, "escape"):
            await box.press(event)
            return
        self._prompt, box.display = None, False
        self.tell("")
        if event.key in ENTER:
            with self.reporting():
                prompt.answer(box.text)
        self.redraw()

    def _hints(self) -> Text:
        if self._prompt:
            return keys.hints(self._prompt.hints)
        if self.drafting:
            return keys.hints(keys.WAITING)
        if self.session.current is None:
            return keys.hints(keys.AT_THE_END)
        return keys.hints(keys.DECIDING + (", w redraft" if self._redrafter else ""), keys.EDITING)

    def _preload_task(self) -> None:
        """The gold answer needs its task, whose imports would make that key slow."""
        if (current := self.session.current) and current.task not in self._preloaded:
            self._preloaded.add(current.task)
            self.run_worker(partial(task_named, current.task), thread=True, exit_on_error=False)

    def _checked(self, failure: str) -> None:
        if failure:
            self.tell(failure, "bold red")
        self.redraw()

    # Deciding

    def action_accept(self) -> None:
        self._decide("accept")

    def action_reject(self) -> None:
        question = f"Why reject {printable(self.session.shown.id)}? (optional)"
        self.ask(Prompt(question, keys.REJECTING, lambda reason: self._decide("reject", reason)))

    def action_skip(self) -> None:
        at_the_end = self.session.current is None
        self.session.skip()
        if at_the_end and self.session.current is None:
            self.tell("No skipped instruction is left.")

    async def action_back(self) -> None:
        self.session.back()

    def action_undo(self) -> None:
        self.tell(f"Undid the {self.session.undo()}.")

    def _decide(self, decision: Decision, reason: str = "") -> None:
        seen = self.session.shown
        self.session.decide(decision, reason)
        message = f"{decision.capitalize()}ed {seen.id}"
        others = self.session.dataset[seen.id].reviews[len(seen.reviews) : -1]
        if others and others[-1].action not in (decision, "edit"):
            other = others[-1]
            message += f", which {other.reviewer} had just {other.action}ed."
            disputed = self.session.dataset[seen.id].dispute
            self.tell(message + " It is disputed now." * bool(disputed), "yellow")
        elif not (self.session.current and self.session.current.reviews):
            self.tell(f"{message}.", "dim")

    # Looking

    def action_select(self, step: int) -> None:
        self.look.selected += step

    def action_choose(self, index: int) -> None:
        self.look.selected = index

    def action_gold(self) -> None:
        self.look.showing = "original" if self.look.showing == "gold" else "gold"
        self.layout.source.top = 0

    def action_help(self) -> None:
        self.look.showing = "original" if self.look.showing == "help" else "help"
        self.layout.source.top = 0

    def action_unfold(self) -> None:
        self.look.unfolded = not self.look.unfolded

    def action_other_pane(self) -> None:
        self.look.scrolls_shards = not self.look.scrolls_shards
        self.tell(f"Space now scrolls the {'shards' if self.look.scrolls_shards else 'original'}.")

    def action_page(self, step: int) -> None:
        source, shards = self.layout.source, self.layout.shards
        fits = len(source.lines) <= source.room
        pane = shards if shards.display and (self.look.scrolls_shards or fits) else source
        pane.move_to(pane.top + step * max(pane.room - 1, 1))

    def action_cancel(self) -> None:
        self.look.showing = "original"
        if self.drafting:
            self.drafting.cancel()
            self.drafting = None
            self._background.stop()
            self.tell("Stopped waiting for the draft.")

    # Editing

    def action_edit(self) -> None:
        shown, index = self.session.shown, self.look.selected

        def save(text: str) -> None:
            if text != opened:
                self._apply(edits.rewrite(shown, index, text.rstrip()), index)

        self.ask(Prompt(f"Shard {index + 1}", keys.TYPING, save), shown.texts[index])
        opened = self.layout.box.text

    def action_add(self) -> None:
        shown, index = self.session.shown, self.look.selected + 1

        def save(text: str) -> None:
            self._apply(edits.add(shown, index, text.rstrip()), index)

        self.ask(Prompt(f"New shard {index + 1}", keys.TYPING, save))

    def action_split(self) -> None:
        shown, index = self.session.shown, self.look.selected

        def save(_: str) -> None:
            self._apply(edits.split(shown, index, *self.layout.box.halves()), index + 1)

        text = shown.texts[index]
        self.ask(
            Prompt(f"Split shard {index + 1}", keys.SPLITTING, save), text, edits.likely_cut(text)
        )

    def action_delete(self) -> None:
        index = self.look.selected
        self._apply(edits.delete(self.session.shown, index), index)
        self.tell(f"Deleted shard {index + 1}. u brings it back.")

    def action_merge(self) -> None:
        self._apply(edits.merge(self.session.shown, self.look.selected), self.look.selected)

    def action_move(self, step: int) -> None:
        to = self.look.selected + step
        if 0 <= to < len(self.session.shown.shards):
            self._apply(edits.move(self.session.shown, self.look.selected, to), to)

    def action_intent(self) -> None:
        self.action_move(-self.look.selected)

    def action_rival(self) -> None:
        if not (rivals := edits.rivals(self.session.shown)):
            raise SharderError("This instruction has no rival edit.")
        self._apply(rivals[0], self.look.selected)

    def action_edit_all(self) -> None:
        shown = self.session.shown
        text = edits.to_text(shown)
        with tempfile.NamedTemporaryFile(prefix="shards-", suffix=".txt", delete=False) as made:
            file = Path(made.name)
        try:
            shards = edits.from_text(shown, self._in_editor(file, text))
            if shards and [shard.text for shard in shards] != shown.texts:
                self._apply(shards, self.look.selected)
            else:
                self.tell("Nothing was changed.")
        except SharderError as error:
            if file.exists() and file.read_bytes() != text.encode():
                raise SharderError(f"{error} Your text is in {file}") from None
            file.unlink(missing_ok=True)
            raise
        file.unlink()

    def _in_editor(self, file: Path, text: str) -> str:
        # An exception must not pass through `suspend`, which would then not restore the screen.
        failure = None
        with self.suspend():
            try:
                text = edits.run_editor(file, text)
            except (SharderError, OSError) as error:
                failure = error
            self.ignore_typed_keys()
        if failure:
            raise failure
        return text

    def _apply(self, shards: edits.Shards, selected: int) -> None:
        self.session.edit(shards)
        self.look.selected = selected

    # A new draft

    def action_redraft(self) -> None:
        if (redrafter := self._redrafter) is None:
            raise SharderError("A new draft needs a model: start the review with --model.")

        def start(note: str) -> None:
            self.tell(f"Waiting for {name_of(redrafter.model)}…", "yellow")
            self.drafting = asyncio.create_task(self._redraft(redrafter, note))

        question = f"A note for the new draft of {printable(self.session.shown.id)} (optional)"
        self.ask(Prompt(question, keys.ASKING, start))

    async def _redraft(self, redrafter: Redrafter, note: str) -> None:
        model = name_of(redrafter.model)
        with self.reporting():
            result = await self._background.call(redrafter.redraft, self.session.shown, note)
            self.usage += result.usage
            if result.draft is None:
                raise SharderError(f"No new draft: {result.failure}")
            self.session.take_draft(result.draft, model, note)
            self.tell(f"This is the draft of {model}. u brings back the one before.")
        self.drafting = None
        self.redraw()


def _untangled(event: events.Key) -> list[events.Key]:
    """A terminal sends Esc and a quick letter just as it sends Alt with that letter."""
    modifier, _, letter = event.key.partition("+")
    if modifier == "alt" and len(letter) == 1:
        return [events.Key("escape", None), events.Key(letter, letter)]
    return [event]


def _most_doubtful_shard(session: ReviewSession) -> int:
    errors = session.current.errors if session.current else []
    return next((error.shard - 1 for error in errors if error.shard), 0)
