"""The sources by name. Other packages add their own through the entry point `sharder.sources`."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache

from sharder.sources.base import Source
from sharder.support.plugins import load_named

# Named rather than imported, so that a command loads only what it uses.
SOURCES = {
    "humaneval": "sharder.sources.humaneval:HumanEval",
    "livecodebench": "sharder.sources.livecodebench:LiveCodeBench",
    "spider": "sharder.sources.spider:Spider",
    "bfcl": "sharder.sources.bfcl:Bfcl",
    "gsm8k": "sharder.sources.gsm8k:Gsm8k",
    "totto": "sharder.sources.totto:Totto",
    "summhay": "sharder.sources.summhay:SummHay",
    "storefront": "sharder.sources.storefront:Storefront",
    "custom": "sharder.sources.custom.source:Custom",
}
_PAPERS_ID = re.compile(
    r"sharded-(humaneval|livecodebench|spider|bfcl|gsm8k|totto)(?:[/_]|-val-)(.+?)"
    r"(?:-(?:easy|medium|hard|extra))?",
    re.IGNORECASE,
)
"""The paper's summaries have numbers of their own, which no source shares."""


def own_id(id: str) -> str:
    """`gsm8k/7` for the paper's `sharded-GSM8K/7`. Any other stays as it is."""
    return f"{match[1].lower()}/{match[2]}" if (match := _PAPERS_ID.fullmatch(id)) else id


def ids_in(ids: Iterable[str]) -> Callable[[str], str | None]:
    """Finds one of `ids` by itself, or by `7` for `gsm8k/7` if that can mean no other."""
    known, by_end = {id: id for id in ids}, defaultdict[str, list[str]](list)
    for id in known:
        by_end[id.rpartition("/")[2]].append(id)
    return ({end: own[0] for end, own in by_end.items() if len(own) == 1} | known).get


@cache
def source_named(name: str) -> Source:
    return load_named(name, SOURCES, "source", Source)  # type: ignore[type-abstract]
