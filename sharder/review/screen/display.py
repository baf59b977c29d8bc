"""Laying out the screen: two panes and a text box.

Each widget acts at once when it is told to, so that keys cannot overtake each other.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from rich.cells import cell_len
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container
from textual.screen import Screen
from textual.strip import Strip
from textual.widget import Widget
from textual.widgets import Static, TextArea

from sharder.records import ShardedInstruction
from sharder.review.decisions import ReviewSession
from sharder.review.screen import keys, view
from sharder.review.screen.view import Paragraph, marker, original
from sharder.support.printing import printable

WIDE = 120  # columns from which the panes stand side by side
GUTTER = 2


@dataclass
class Look:
    """How the reviewer is looking at one instruction."""

    selected: int = 0
    showing: Literal["original", "gold", "help"] = "original"
    unfolded: bool = False
    scrolls_shards: bool = False


class Display(Screen[None]):
    AUTO_FOCUS = ""
    DEFAULT_CSS = f"""
    Display {{ overflow: hidden; }}
    #panes.wide {{ layout: horizontal; }}
    #panes.wide > .first {{ margin-right: {GUTTER}; }}
    Static {{ height: 1; }}
    #keys {{ text-wrap: nowrap; }}
    Box {{ scrollbar-size-vertical: 1; }}
    Box .text-area--cursor {{ color: ansi_default; background: ansi_default; text-style: reverse; }}
    """

    def __init__(self) -> None:
        super().__init__()
        self.source, self.shards, self.box = Pane().add_class("first"), Pane(), Box()
        self._panes = Container(self.source, self.shards, id="panes")
        self._heading, self._notice, self._keys = Static(), Static(), Static(id="keys")

    def compose(self) -> ComposeResult:
        yield from (self._heading, self._panes, self._notice, self.box, self._keys)

    def draw(
        self, session: ReviewSession, look: Look, notice: Text, hints: Text, checking: bool
    ) -> None:
        width, height = self.app.size
        self._heading.update(view.heading(session, width), layout=False)
        self._notice.update(notice, layout=False)
        self._keys.update(hints, layout=False)
        heights = {
            self._notice: min(len(notice.wrap(self.app.console, width)), 3),
            self.box: self._box_height(width, height),
            self._keys: len(hints.split()),
        }
        for widget, lines in heights.items():
            widget.styles.height = lines
        room = max(height - 1 - sum(heights.values()), 4)
        if look.showing == "help":
            self._alone("Keys", keys.help_blocks(), room)
        elif session.current is None:
            self._alone("Done", view.ending(session), room)
        else:
            room = self._both(session.current, look, checking, room)
        self._panes.styles.height = room

    def follow(self, selected: int) -> None:
        """Scroll both panes to a shard."""
        if rows := self.shards.rows.get(selected):
            self.shards.reveal(rows[0] if selected else 0, rows[-1])
        marked = (n for n, line in enumerate(self.source.lines) if marker(selected) in line.plain)
        if (row := next(marked, None)) is not None:
            self.source.reveal(row, row + 2)

    def _box_height(self, width: int, height: int) -> int:
        """Enough for its text and a little more, in at most a third of the screen."""
        lines = self.box.document.line_count + len(self.box.text) // max(width, 1)
        return min(lines + 1, max(height // 3, 1)) if self.box.display else 0

    def _alone(self, title: str, blocks: list[Paragraph], room: int) -> None:
        self.source.fill(Text(title, "bold"), blocks, self.app.size.width)
        self.source.fit(room)
        self.shards.fit(0)

    def _both(self, instruction: ShardedInstruction, look: Look, checking: bool, room: int) -> int:
        """Returns the height that the panes take."""
        width = self.app.size.width
        self._panes.set_class(wide := width >= WIDE, "wide")
        width = (width - GUTTER) // 2 if wide else width
        if look.showing == "gold":
            name, blocks = "Gold answer", view.gold_blocks(instruction, look.unfolded)
        else:
            name = "Original"
            blocks = [Paragraph(original(instruction, look.selected, look.unfolded))]
        self.source.fill(Text(name, "" if look.scrolls_shards else "bold"), blocks, width)
        name_style = "bold" if look.scrolls_shards else ""
        title = Text.assemble(("Shards  ", name_style), view.checks_summary(instruction, checking))
        self.shards.fill(title, view.shard_blocks(instruction, look.selected, look.unfolded), width)
        if self.box.display:  # on a tall screen, the text box should be near the shards
            needs = len(self.source.lines) + 2, len(self.shards.lines) + 2
            room = min(room, max(needs) if wide else sum(needs))
        # Stacked, each pane may use what the other leaves, and is sure of about half.
        spare = room - len(self.shards.lines) - 1
        upper = min(len(self.source.lines) + 2, max(spare, room * 2 // 5))
        self.source.fit(room if wide else upper)
        self.shards.fit(room if wide else room - upper)
        return room


class Pane(Widget):
    """Wrapped text under a title, which says how much is out of sight."""

    def __init__(self) -> None:
        super().__init__()
        self.lines: list[Line] = []
        self.rows: dict[int | None, list[int]] = {}
        """The lines of each shard, with its findings."""
        self.top, self.room = 0, 1
        self._title, self._width = Text(), 1
        self._filled: tuple[list[Paragraph], int] | None = None

    def fill(self, title: Text, blocks: list[Paragraph], width: int) -> None:
        self._title, self._width = title, width
        if self._filled == (blocks, width):
            return
        self._filled, self.lines, self.rows = (blocks, width), [], {}
        for block in blocks:
            for line in wrap(block.text, block.label, width):
                self.rows.setdefault(block.shard, []).append(len(self.lines))
                self.lines.append(line)

    def fit(self, height: int) -> None:
        self.display, self.room = height > 0, max(height - 1, 1)
        self.styles.width, self.styles.height = self._width, height
        self.move_to(self.top)

    def move_to(self, top: int) -> None:
        self.top = max(0, min(top, len(self.lines) - self.room))
        self.refresh()

    def reveal(self, first: int, last: int) -> None:
        self.move_to(min(first, max(self.top, last + 1 - self.room)))

    def render_line(self, y: int) -> Strip:
        row = self.top + y - 1
        if y and row >= len(self.lines):
            return Strip.blank(self.size.width, self.rich_style)
        strip = Strip((self.lines[row].styled() if y else self._rule()).render(self.app.console))
        return strip.adjust_cell_length(self.size.width).apply_style(self.rich_style)

    def _rule(self) -> Text:
        hidden = {"↑": self.top, "↓": len(self.lines) - self.top - self.room}
        more = "".join(f" {arrow} {n:,} more " for arrow, n in hidden.items() if n > 0)
        title = Text.assemble(("─ ", "dim"), self._title, " ")
        title.truncate(max(self._width - len(more), 1), overflow="ellipsis")
        dashes = "─" * (self._width - title.cell_len - len(more))
        return Text.assemble(title, (dashes, "dim"), (more, "reverse"))


class Box(TextArea):
    """A text box that is handed its keys."""

    _ACTIONS = {binding.key: binding.action for binding in Binding.make_bindings(TextArea.BINDINGS)}

    def __init__(self) -> None:
        super().__init__(compact=True, highlight_cursor_line=False)
        self.cursor_blink = self.display = False

    def open(self, text: str, cursor: int | None = None) -> None:
        before = printable(text[:cursor])
        self.load_text(before + printable("" if cursor is None else text[cursor:]))
        *above, line = (before + "|").splitlines()
        self.move_cursor((len(above), len(line) - 1))
        self.display = True
        self.screen.set_focus(self)

    def halves(self) -> tuple[str, str]:
        """The text before the cursor, and after it."""
        before = self.get_text_range((0, 0), self.cursor_location)
        return before, self.text[len(before) :]

    def write(self, text: str) -> None:
        text = printable(text.replace("\r\n", "\n").replace("\r", "\n"))
        self.move_cursor(self.replace(text, *self.selection).end_location)

    async def press(self, event: events.Key) -> None:
        if event.is_printable and event.character:
            self.write(event.character)
        elif event.key == "ctrl+n":
            self.write("\n")
        elif action := self._ACTIONS.get(event.key):
            await self.run_action(action)


# Wrapping by offsets. `rich` styles each line as it wraps, which is slow for a document.

WIDEST = 2  # cells of one character


class Line(NamedTuple):
    margin: Text | str
    source: Text
    start: int
    end: int

    @property
    def plain(self) -> str:
        return self.source.plain[self.start : self.end]

    def styled(self) -> Text:
        return Text.assemble(self.margin, self.source[self.start : self.end])


def wrap(text: Text, label: Text, width: int) -> Iterator[Line]:
    """The lines of `text`, to the right of `label`. An indented one goes on at the same depth."""
    if "\t" in text.plain:
        text = text.copy()
        text.expand_tabs(4)
    room, offset = max(width - label.cell_len, WIDEST), 0
    for paragraph in text.plain.split("\n"):
        depth = min(len(paragraph) - len(paragraph.lstrip(" ")), (room - WIDEST) // 2)
        for start, end in _pieces(paragraph, depth, room - depth):
            first = offset == 0 and start == depth
            margin = label + " " * depth if first else " " * (label.cell_len + depth)
            yield Line(margin, text, offset + start, offset + end)
        offset += len(paragraph) + 1


def _pieces(paragraph: str, start: int, room: int) -> Iterator[tuple[int, int]]:
    while True:
        end = min(start + room, len(paragraph))
        while end > start + 1 and (over := cell_len(paragraph[start:end]) - room) > 0:
            end -= max(over // WIDEST, 1)
        if end == len(paragraph):
            yield start, end
            return
        space = paragraph.rfind(" ", start + 1, end + 1)
        yield start, end if space < 0 else space
        start = end if space < 0 else space + 1
