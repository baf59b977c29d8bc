"""A report's tables as LaTeX, for `\\input` in a paper that loads booktabs."""

import re
import textwrap
import unicodedata
from collections.abc import Iterator
from dataclasses import replace

from sharder.benchmark.report import comparisons, tables
from sharder.benchmark.report.marks import legend
from sharder.benchmark.report.methods import methods
from sharder.benchmark.report.results import Report
from sharder.benchmark.report.tables import Entry, Table
from sharder.benchmark.report.wording import publishable

WIDTH = 100
"""The characters in a line of a table that fit the text of a plain `article`."""
HEADING_WIDTH = 56
MOST_LINES = 46
"""A table cannot break across pages, so a longer one goes on in another."""
MARK_WIDTH = 0.45
"""In em."""
MOST_FLOATS = 16
"""LaTeX fails when too many tables wait for a place, so a page break then places them."""

_OPENING = r"""% Written by `sharder report`. Load \usepackage{booktabs}, then \input this file.
% pdfLaTeX prints a character that it lacks as its code; XeLaTeX and LuaLaTeX print the character.
\providecommand{\sharderchar}[2]{\ifdefined\Umathchar#1\else[U+#2]\fi}
"""
_COMMANDS = {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\texttt{\char18}",
    "–": "--",
    "†": r"\dag{}",
    "‡": r"\ddag{}",
    "§": r"\S{}",
    "¶": r"\P{}",
    "°": r"\ensuremath{^\circ}",
    "±": r"\ensuremath{\pm}",
    "≠": r"\ensuremath{\neq}",
    "…": r"\dots{}",
    "“": "``",
    "”": "''",
    **{special: "\\" + special for special in "#$%&_{}"},
    # At the start of a row, these would be read as arguments of the line break before them.
    **{bracket: f"{{{bracket}}}" for bracket in "[]*"},
}
# Grave, acute, circumflex, tilde, diaeresis, ring and cedilla, on letters that every font has.
_WESTERN = re.compile("[ -~ßæøÆØ]|[A-Za-z][\u0300-\u0303\u0308\u030a\u0327]")
_MARKS = str.maketrans(
    {
        "†": r"\dagger",
        "‡": r"\ddagger",
        "#": r"\#",
        "°": r"\circ",
        "≠": r"\neq",
        "§": r"\S",
        "¶": r"\P",
        "~": r"\sim",
    }
)
"""In math mode, where they are raised."""
_NUMBER = re.compile(r"[-+]?(?:\\\$)?\d[\d,.]*")
_LIGATURE = re.compile(r"([-',])(?=\1)")


def as_latex(report: Report) -> str:
    made = [tables.main_table(report), *comparisons.loss_tables(report)]
    made += [*tables.difference_tables(report), _metrics_table(report)]
    made += [*tables.experiment_tables(report), *tables.why_tables(report)]
    floats = ["\n".join(lines) for table in made if table.rows for lines in _floats(table)]
    for index in range(MOST_FLOATS, len(floats), MOST_FLOATS):
        floats[index] = "\\clearpage\n" + floats[index]
    notes = [_comment(escaped(publishable(note))) for note in report.notes]
    ending = ["% Caveats", *notes, "%"] if notes else []
    ending += ["% Methods (remove the leading % to use it)", _comment(escaped(methods(report)))]
    return "\n".join([_OPENING, "\n\n".join(floats), "", *ending]) + "\n"


def _metrics_table(report: Report) -> Table:
    """Without its last column, "% of Full", for which a page is too narrow."""
    table = tables.metrics_table(report)
    return replace(table, columns=table.columns[:-1], rows=[row[:-1] for row in table.rows])


def escaped(text: str) -> str:
    """LaTeX that prints `text` as it is, in any font encoding."""
    pieces = _LIGATURE.sub("\\1\n", unicodedata.normalize("NFC", " ".join(text.split())))
    return "{}".join("".join(map(_character, piece)) for piece in pieces.split("\n"))


def _character(char: str) -> str:
    if char in _COMMANDS:
        return _COMMANDS[char]
    if ord(char) < 0x100 and _WESTERN.fullmatch(unicodedata.normalize("NFD", char)):
        return char
    return rf"\sharderchar{{{char}}}{{{ord(char):04X}}}"


def _comment(text: str) -> str:
    lines = textwrap.wrap(text, 98, break_long_words=False, break_on_hyphens=False)
    return "\n".join(f"% {line}" for line in lines)


def _floats(table: Table) -> Iterator[list[str]]:
    """One `table` environment, or several if it is too wide or too long for a page."""
    columns = zip(table.header, *table.rows, strict=True)
    widths = [max(len(str(cell)) for cell in column) for column in columns]
    name = "-".join(re.findall(r"\w+", table.title.partition(",")[0].lower()))
    caption = rf"\caption{{{escaped(f'{table.title}. {table.about}')}}}\label{{tab:{name}}}"
    for label, *shown in table.pages(widths, WIDTH):
        # Values and their intervals get a column each, so that the decimal points line up.
        doubled = {column: any(row[column].interval for row in table.entries) for column in shown}
        alignment, names = "l", [escaped(table.header[label])]
        for column, double in doubled.items():
            name = escaped(table.header[column])
            names.append(rf"\multicolumn{{2}}{{c}}{{{name}}}" if double else name)
            alignment += "r@{}l" if double else "r" + _room_for(table.most_marks[column])
        for body, marks in _bodies(table, doubled):
            yield [
                r"\begin{table}[htbp]",
                r"\centering\footnotesize\setlength{\tabcolsep}{3pt}",
                caption,
                r"\smallskip",
                rf"\begin{{tabular}}{{@{{}}{alignment}@{{}}}}",
                r"\toprule",
                _line(names),
                *body,
                r"\bottomrule",
                r"\end{tabular}",
                *_legend(marks),
                r"\end{table}",
            ]
            caption = rf"\caption{{{escaped(table.title)} (continued).}}"


def _room_for(marks: int) -> str:
    """Marks take no width, so that they push no number out of line, and hang into this gap."""
    return rf"@{{\hspace{{{0.6 + MARK_WIDTH * marks:.2f}em}}}}" if marks else ""


def _legend(marks: str) -> Iterator[str]:
    if marks:
        yield r"\par\smallskip\scriptsize\begin{tabular}{c@{\,}l}"
        for symbol, _, meaning in (line.partition(" ") for line in legend(marks)):
            yield _line([_raised(symbol), escaped(meaning.replace("`", ""))])
        yield r"\end{tabular}"


def _bodies(table: Table, doubled: dict[int, bool]) -> Iterator[tuple[list[str], str]]:
    """The rows under their headings, and their marks. A heading is never parted from its rows."""
    body, marks, across = list[str](), "", 1 + len(doubled) + sum(doubled.values())
    for heading, group in table.grouped():
        block, rows = [r"\midrule"], list(group)
        for part in textwrap.wrap(": ".join(map(publishable, heading)), HEADING_WIDTH):
            bold = rf"\textbf{{{escaped(part)}}}"
            block.append(_line([rf"\multicolumn{{{across}}}{{@{{}}l}}{{{bold}}}"]))
        for row in rows:
            numbers = (_cell(row[column], double) for column, double in doubled.items())
            block.append(_line([escaped(publishable(row[table.groups].text)), *numbers]))
        if body and len(body) + len(block) > MOST_LINES:
            yield body, marks
            body, marks = [], ""
        body += block
        marks += "".join(row[column].marks for row in rows for column in doubled)
    yield body, marks


def _cell(entry: Entry, double: bool) -> str:
    """Its text is a number, an amount of money, a word, or in the main table an interval."""
    if entry.text.startswith("["):
        return _interval(entry.text)
    # In math mode, for the sake of the minus signs.
    value = _NUMBER.sub(lambda n: f"${n[0].replace(',', '{,}')}$", escaped(entry.text))
    if double:
        return rf"{value} & {_raised(entry.marks)}\,{_interval(entry.interval)}"
    return rf"{value}\rlap{{{_raised(entry.marks)}}}" if entry.marks else value


def _interval(bounds: str) -> str:
    return bounds and rf"{{\scriptsize ${bounds}$}}"


def _raised(marks: str) -> str:
    return marks and f"$^{{{marks.translate(_MARKS)}}}$"


def _line(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"
