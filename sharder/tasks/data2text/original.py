"""The Full prompt, which is the one record of an item's table, metadata and example captions."""

import html
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

from sharder.errors import Unshardable
from sharder.records import Shard
from sharder.support.templates import Prompts

PROMPTS = Prompts(__file__)
WORD_LIMIT = 30
LABELS = {
    "table_webpage_url": "page address",
    "table_page_title": "page title",
    "table_section_title": "section title",
    "table_section_text": "section text",
}
"""What the prompts call each field of ToTTo's metadata."""

_KEYS = {label: key for key, label in LABELS.items()}
_METADATA = re.compile(r"^The (.+?) is: (.+)$", re.MULTILINE)
_CAPTION = re.compile(r"^- (.+)$", re.MULTILINE)


def full_prompt(table: str, metadata: Mapping[str, str], captions: Iterable[str]) -> str:
    """`table` is HTML with its highlights. Empty metadata and captions are left out."""
    labelled = {LABELS.get(key, key): _one_line(value) for key, value in metadata.items()}
    lines = list(filter(None, map(_one_line, captions)))
    return PROMPTS.render(
        "full",
        limit=WORD_LIMIT,
        table=table,
        metadata={label: value for label, value in labelled.items() if value},
        captions=PROMPTS.render("captions", captions=lines) if lines else "",
    )


def spare_captions() -> list[str]:
    """Invented examples, for when ToTTo's other split is not at hand."""
    return (PROMPTS.folder / "spare_captions.txt").read_text(encoding="utf-8").splitlines()


@dataclass(frozen=True)
class Original:
    """The parts of a Full prompt, each where it was found."""

    _table: re.Match[str]
    _metadata: list[re.Match[str]]
    _captions: list[re.Match[str]]

    @classmethod
    def read(cls, full: str) -> Self:
        if (table := TABLE.search(full)) is None:
            raise Unshardable("the original has no table")
        end = table.end()
        return cls(table, list(_METADATA.finditer(full, end)), list(_CAPTION.finditer(full, end)))

    @property
    def table(self) -> str:
        return self._table[0]

    @property
    def metadata(self) -> dict[str, str]:
        return {_KEYS.get(line[1], line[1]): line[2] for line in self._metadata}

    @property
    def captions(self) -> list[str]:
        return [line[1] for line in self._captions]

    def shards(self) -> list[Shard]:
        """The bare table, the example captions, the highlights, then each piece of metadata."""
        intent = PROMPTS.render("intent", limit=WORD_LIMIT, table=without_highlights(self.table))
        # Spans do not overlap, so the table's goes to the shard that has it word for word.
        request = self._table.string[: self._table.start()].rstrip()
        shards = [Shard(text=intent, span=(0, len(request)))]
        if self._captions:
            span = self._captions[0].start(), self._captions[-1].end()
            shards.append(Shard(text=PROMPTS.render("captions", captions=self.captions), span=span))
        highlights = PROMPTS.render("highlights", table=self.table)
        shards.append(Shard(text=highlights, span=self._table.span()))
        return shards + [
            Shard(text=f"The table's {line[1]} is: {line[2]}", span=line.span())
            for line in self._metadata
        ]


def _one_line(text: str) -> str:
    return " ".join(text.split())


# A table, to and from the HTML in which an assistant sees it

TABLE = re.compile(r"<table\b[^<>]*>(?:(?!<table\b).)*?</table>", re.DOTALL)
_TAG = re.compile(r"<(/?(?:table|tr|td|th))\b([^<>]*)>")
_HIGHLIGHT = re.compile(r"""(<t[dh]\b[^<>]*?) class=["']?highlighted["']? ?(?=[ >])""")


@dataclass(frozen=True)
class TableCell:
    value: str
    is_header: bool = False
    column_span: int = 1
    row_span: int = 1
    highlighted: bool = False


Cells = tuple[TableCell, ...]


def render(rows: Iterable[Iterable[TableCell]]) -> str:
    lines = (f"<tr>{''.join(map(_render_cell, row))}</tr>" for row in rows)
    return "\n".join(["<table>", *lines, "</table>"])


def without_highlights(table: str) -> str:
    return _HIGHLIGHT.sub(r"\1", table)


def parse(table: str) -> list[Cells]:
    """Read our HTML or the paper's, which pads its cells and does not escape them."""
    rows: list[list[TableCell]] = []
    for tag, following in pairwise(_TAG.finditer(table)):
        name, attributes = tag.groups()
        value = html.unescape(table[tag.end() : following.start()].strip())
        # Text between cells is read as a cell too, so that a check cannot overlook it.
        is_cell = name in ("td", "th") or bool(value)
        if name == "tr" or (is_cell and not rows):
            rows.append([])
        if is_cell:
            spans = _span("colspan", attributes), _span("rowspan", attributes)
            rows[-1].append(TableCell(value, name == "th", *spans, "highlighted" in attributes))
    return [tuple(row) for row in rows]


def _render_cell(cell: TableCell) -> str:
    name = "th" if cell.is_header else "td"
    spans = {"colspan": cell.column_span, "rowspan": cell.row_span}
    attributes = "".join(f' {span}="{size}"' for span, size in spans.items() if size != 1)
    if cell.highlighted:
        attributes += ' class="highlighted"'
    return f"<{name}{attributes}>{html.escape(cell.value, quote=False)}</{name}>"


def _span(name: str, attributes: str) -> int:
    match = re.search(rf"""{name}=["']?(\d{{1,9}})""", attributes)
    return int(match[1]) if match else 1
