"""A report's table as terminal lines. No number is ever split, however narrow the terminal."""

from collections.abc import Iterator
from itertools import groupby

from rich.cells import cell_len
from rich.text import Text

from sharder.benchmark.report.tables import GAP, Table
from sharder.cli.output import plain
from sharder.support.terminal import printable


def table_view(table: Table, width: int) -> Iterator[Text]:
    """The grouping columns become headings, and columns that do not fit go on below."""
    header = table.header
    rows = [[printable(cell) for cell in row] for row in table.rows]
    widths = [max(map(cell_len, column)) for column in zip(header, *rows, strict=True)]

    def line(cells: list[str], shown: list[int]) -> str:
        padded = []
        for i in shown:
            space = " " * (widths[i] - cell_len(cells[i]))
            padded.append(space + cells[i] if table.holds_figures(i) else cells[i] + space)
        return (" " + (" " * GAP).join(padded)).rstrip()

    yield plain(table.title, "bold underline")
    if table.about:
        yield plain(table.about, "dim")
    for shown in table.pages(widths, width):
        yield Text(line(header, shown), "bold")
        for heading, group in groupby(rows, key=lambda row: row[: table.groups]):
            if heading:
                yield Text(" · ".join(heading), "cyan")
            for row in group:
                text = Text(line(row, shown))
                text.highlight_regex(r"\[[-+\d.]+, [-+\d.]+\]", "dim")
                yield text
        yield Text()
    if table.legend:
        yield plain("\n".join(table.legend) + "\n", "dim")
