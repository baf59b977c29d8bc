"""What each key does."""

import asyncio
import tempfile
from pathlib import Path

from sharder.errors import SharderError
from sharder.models.budget import Usage
from sharder.models.spec import name_of
from sharder.review import editor, edits
from sharder.review.background import Background
from sharder.review.decisions import Decision
from sharder.review.jobs import Redrafter
from sharder.review.screen import keys
from sharder.review.screen.loop import KeyLoop, Prompt
from sharder.review.session import ReviewSession
from sharder.support.terminal import printable


class ReviewApp(KeyLoop):
    TITLE = "sharder review"

    def __init__(self, session: ReviewSession, redrafter: Redrafter | None = None) -> None:
        super().__init__(session)
        self.usage = Usage()
        self._redrafter, self._background = redrafter, Background()

    def usual_hints(self) -> tuple[str, str]:
        return keys.DECIDING + (", w redraft" if self._redrafter else ""), keys.EDITING

    def on_unmount(self) -> None:
        self.action_cancel()
        self._background.stop()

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
            self.tell(f"{message}, which {other.reviewer} had just {other.action}ed.", "yellow")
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

    def action_edit_all(self) -> None:
        shown = self.session.shown
        text = editor.to_text(shown)
        with tempfile.NamedTemporaryFile(prefix="shards-", suffix=".txt", delete=False) as made:
            file = Path(made.name)
        try:
            shards = editor.from_text(shown, self._in_editor(file, text))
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
                text = editor.run_editor(file, text)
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
