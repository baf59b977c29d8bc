"""The table of keys: what each does, and its help text."""

from itertools import zip_longest
from typing import NamedTuple

from rich.text import Text

from sharder.review.screen.view import LOST, UNCOVERED, Paragraph, marker


class Key(NamedTuple):
    names: str
    """Characters, or `textual`'s names for other keys, with spaces between."""
    action: str
    help: str


KEYS = (
    Key("a", "accept", "accept"),
    Key("r", "reject", "reject, with a reason if you like"),
    Key("s right", "skip", "skip"),
    Key("b left", "back", "go back one"),
    Key("u", "undo", "undo your last action"),
    Key("j down", "select(1)", "choose the next shard"),
    Key("k up", "select(-1)", "choose the shard before"),
    Key("g", "gold", "gold answer and context"),
    Key("z", "unfold", "unfold or fold long text"),
    Key("space pagedown", "page(1)", "scroll down"),
    Key("- pageup", "page(-1)", "scroll up"),
    Key("tab", "other_pane", "scroll the other pane"),
    Key("e", "edit", "edit the chosen shard"),
    Key("E", "edit_all", "edit all shards in $EDITOR"),
    Key("n", "add", "add a new shard after it"),
    Key("d", "delete", "delete it"),
    Key("x", "split", "split it in two"),
    Key("m", "merge", "merge it with the next"),
    Key("J", "move(1)", "move it down"),
    Key("K", "move(-1)", "move it up"),
    Key("i", "intent", "make it the intent (shard 1)"),
    Key("w", "redraft", "have --model write a new draft"),
    Key("v", "rival", "take a rival edit, in a dispute"),
    Key("?", "help", "show or hide this help"),
    Key("q", "quit", "quit; everything is saved"),
)
ACTIONS = {name: key.action for key in KEYS for name in key.names.split()} | {
    **{str(number): f"choose({number - 1})" for number in range(1, 10)},
    "escape": "cancel",
}
# These change nothing, so they work while a model is drafting.
LOOKING = ("select", "choose", "gold", "unfold", "page", "other_pane", "help", "cancel", "quit")

DECIDING = "a accept, r reject, s skip, u undo, e edit, g gold, ? help, q quit"
EDITING = "↑↓ shard, n new, d delete, x split, m merge, JK move, i intent, E $EDITOR"
AT_THE_END = "q quit, u undo, b back, s go through the skipped ones"
WAITING = "Esc stop waiting, q quit"
REJECTING = "Enter reject, Esc cancel"
ASKING = "Enter ask, Esc cancel"
TYPING = "Enter save, Esc cancel, ^U clear to start, ^W delete word, ^N new line"
SPLITTING = "←→ move the cursor, Enter split there, Esc cancel"

_SHOWN = {"right": "→", "left": "←", "down": "↓", "up": "↑", "pagedown": "PgDn", "pageup": "PgUp"}


def hints(*lines: str) -> Text:
    def hint(entry: str) -> Text:
        key, _, meaning = entry.partition(" ")
        return Text.assemble((key, "bold cyan"), f" {meaning}")

    return Text("\n").join(Text("  ").join(map(hint, line.split(", "))) for line in lines)


def help_blocks() -> list[Paragraph]:
    half = len(KEYS) // 2
    left = [_entry(key, 11, 34) for key in (*KEYS[:half], Key("1 to 9", "", "choose that shard"))]
    right = [_entry(key, 2, 0) for key in KEYS[half:]]
    rows = [a + b for a, b in zip_longest(left, right, fillvalue=Text())]
    legend = [
        Text(),
        Text.assemble((marker(1), "bold green"), (" what shard 2 was made from", "green")),
        Text.assemble(("Underlined", UNCOVERED), " words are in no shard, perhaps just reworded."),
        Text.assemble(("Reversed", LOST), " words are lost, according to a check."),
        Text("✗ fails a check, ? is a doubt for you to settle, and ! is a warning."),
    ]
    return [Paragraph(row) for row in (*rows, *legend)]


def _entry(key: Key, key_width: int, help_width: int) -> Text:
    names = " ".join(_SHOWN.get(name, name) for name in key.names.split())
    return Text.assemble((names.ljust(key_width), "bold cyan"), key.help.ljust(help_width))
