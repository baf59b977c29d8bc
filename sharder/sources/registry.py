"""The sources by name. Other packages add their own through the entry point `sharder.sources`."""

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
    "custom": "sharder.sources.custom.source:Custom",
}


@cache
def source_named(name: str) -> Source:
    return load_named(name, SOURCES, "source", Source)  # type: ignore[type-abstract]
