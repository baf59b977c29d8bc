"""A report in the terminal: its tables, and a conversation that went wrong."""

from collections.abc import Iterator
from itertools import groupby
from statistics import fmean

from rich.text import Text

from sharder.benchmark.report.analyses import Example
from sharder.benchmark.report.tables import GAP, Entry, Table
from sharder.benchmark.simulation.conversation import Conversation
from sharder.cli.instruction_view import gist, speech
from sharder.cli.output import plain
from sharder.support.printing import counted


def table_view(table: Table, width: int) -> Iterator[Text]:
    """The grouping columns become headings, and columns that do not fit go on below."""
    columns = [_column(table, index) for index in range(len(table.columns))]
    header, *rows = zip(*columns, strict=True)

    def line(cells: tuple[Text, ...], shown: list[int], style: str = "") -> Text:
        text = Text.assemble(" ", Text(" " * GAP).join(cells[i] for i in shown), style=style)
        text.rstrip()
        return text

    yield plain(table.title, "bold underline")
    if table.about:
        yield plain(table.about, "dim")
    for shown in table.pages([cell.cell_len for cell in header], width):
        yield line(header, shown, "bold")
        for heading, group in groupby(rows, key=lambda row: row[: table.groups]):
            if heading:
                yield Text(" · ".join(cell.plain.rstrip() for cell in heading), "cyan")
            yield from (line(row, shown) for row in group)
        yield Text()
    if table.legend:
        yield plain("\n".join(table.legend) + "\n", "dim")


def _column(table: Table, index: int) -> list[Text]:
    """Its name and its cells, all equally wide. The numbers line up, whatever follows them."""
    after = max((len(str(row[index])) - len(row[index].text) for row in table.entries), default=0)

    def shown(cell: str | Entry) -> Text:
        if isinstance(cell, str):
            return plain(cell, "dim" if table.holds_figures(index) and cell[:1] == "[" else "")
        bounds = f" {cell.interval}".rstrip().ljust(after - len(cell.marks))
        return Text.assemble(cell.text, (cell.marks, "yellow"), (bounds, "dim"))

    cells = [Text(table.header[index]), *(shown(row[index]) for row in table.rows)]
    width = max(cell.cell_len for cell in cells)
    for cell in cells:
        pad = cell.pad_left if table.holds_figures(index) else cell.pad_right
        pad(width - cell.cell_len)
    return cells


def example_view(example: Example, width: int) -> Iterator[Text]:
    yield plain("A conversation that went wrong", "bold underline")
    scores = example.scores.values()
    full, sharded = map(fmean, zip(*scores, strict=True))
    yield plain(
        f"On {example.place.task}, {example.place.who} scores {full:.1f} in Full and "
        f"{sharded:.1f} in Sharded. It does worse on {sum(one.loss > 0 for one in scores):,} of "
        f"{counted(len(scores), 'instruction')}, such as {example.full.trial.id}:"
    )
    yield from _side("Full", example.full, "green", width)
    yield from _side("Sharded", example.sharded, "red", width)


def _side(setting: str, conversation: Conversation, colour: str, width: int) -> Iterator[Text]:
    yield plain(f"{setting}: score {conversation.score:.0f}", f"bold {colour}")
    for turn in conversation.turns:
        yield speech("user", turn.user.message, width)
        yield speech("model", gist(turn, width), width)
