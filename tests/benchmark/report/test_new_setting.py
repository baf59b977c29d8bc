"""A setting that is only a class and an entry in the registry appears in every format."""

from pathlib import Path

from sharder import make_report
from tests.benchmark.report.internals import SETTINGS, Sharded


class Polite(Sharded):
    name, title = "very-polite", "VeryPolite"
    about = "In VeryPolite, each shard ended with a please."
    variant_of = "sharded"
    leaves_out = "which are rude"

    def unfit(self, one, recipe, files):
        return "a rude shard" if one.id == "crates/0" else None

    def shards(self, state):
        return [f"{text} Please." for text in super().shards(state)]


def test_it_has_its_figures_its_own_table_and_its_words(cli, evaluate, monkeypatch):
    monkeypatch.setitem(SETTINGS, Polite.name, f"{__name__}:Polite")
    evaluate("--runs=1", settings="full,sharded,very-polite")
    files = ("--html=r.html", "--latex=r.tex", "--markdown=r.md")
    terminal = cli("report", "run", "--details", *files).out
    for text in (terminal, *(file.read_text("utf-8") for file in Path().glob("r.*"))):
        words = " ".join(text.replace("\n% ", " ").split())
        assert "in the Full, Sharded and VeryPolite settings" in words and Polite.about in words
        assert "VeryPolite leaves out 1 of 3 instructions, which are rude" in words
        assert "minus Sharded" in words and "withdrawn" not in words
    rows = make_report("run").rows
    assert [(row["setting"], row["instructions"], row["ratio"]) for row in rows] == [
        ("full", 3, None),
        ("sharded", 3, 100),
        ("very-polite", 2, 100),
    ]
