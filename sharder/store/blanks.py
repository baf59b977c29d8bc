"""The parts of an item that must say something, or every model would get one score on it."""

from collections.abc import Iterator

from sharder.records import Item, ShardedInstruction

_CONTEXT = ("schema", "functions", "query")
_GOLD = ("answer", "answers", "references", "sql", "tests", "calls", "insights")


def is_blank(value: object) -> bool:
    """Whether nothing would show of it. A list is blank if all its entries are; 0 is not blank."""
    if isinstance(value, str):
        return not any(char.isprintable() and not char.isspace() for char in value)
    return all(map(is_blank, value)) if isinstance(value, list) else value is None


def blank_part(item: Item) -> str | None:
    """The first part that is blank and must not be, such as `shard 2`."""
    return next((name for name, value in _parts(item) if is_blank(value)), None)


def _parts(item: Item) -> Iterator[tuple[str, object]]:
    yield "the instruction", item.full
    for place, fields, names in (("context", item.context, _CONTEXT), ("gold", item.gold, _GOLD)):
        yield from ((f'the {place} "{name}"', fields[name]) for name in names if name in fields)
    if isinstance(item, ShardedInstruction):
        yield from ((f"shard {number}", text) for number, text in enumerate(item.texts, 1))
