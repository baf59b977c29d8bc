"""A report's table as terminal lines. No number is ever split, however narrow the terminal."""

from collections.abc import Iterator
from itertools import groupby

from rich.text import Text

from sharder.benchmark.report.tables import GAP, Entry, Table
from sharder.cli.output import plain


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
