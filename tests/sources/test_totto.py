import io
import json
import zipfile
from itertools import pairwise
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sharder import Selection, SharderError, Skipped, fetch, score_replies
from tests.conftest import STARTER, read_lines, write_lines
from tests.sources import reading
from tests.sources.reading import Original, TableCell, WebFile, parse, render, spare_captions, totto
from tests.support.paper_rows import exported, imported
from tests.support.scripted import audited, edited, errors, read, sharded

DEV = read_lines(STARTER / "totto/totto_dev_data.jsonl")
TRAIN = read_lines(STARTER / "totto/totto_train_data.jsonl")


def sentence(row):
    return row["sentence_annotations"][0]["final_sentence"]


def captions(item):
    return Original.read(item.full).captions


def archive():
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as zipped:
        for split, rows in {"dev": DEV, "train": TRAIN}.items():
            lines = "".join(json.dumps(row) + "\n" for row in rows)
            zipped.writestr(f"totto_data/totto_{split}_data.jsonl", lines)
        zipped.writestr("totto_data/unlabeled_totto_test_data.jsonl", "{}\n")
    return data.getvalue()


def prompts(path, **selection):
    return [(item.id, item.full, item.gold) for item in read("totto", path, **selection)]


@pytest.fixture
def seasons():
    """Its shards: table, captions, highlights, address, page title, section title, section text."""
    return sharded(read("totto")[1])


def test_shards_come_in_the_method_s_order(seasons):
    table, examples, highlights, *metadata = seasons.texts
    assert "<td>88</td>" in table and "30 words" in table and "highlighted" not in table
    assert all(sentence(row) in examples for row in TRAIN)
    assert '<td class="highlighted">88</td>' in highlights
    assert [text.partition(": ")[2] for text in metadata[1:]] == [
        "Thornwick United",
        "Seasons",
        "Only league matches are counted.",
    ]
    spans = sorted(shard.span for shard in seasons.shards)
    assert all(left[1] <= right[0] for left, right in pairwise(spans))
    assert all(seasons.full[slice(*shard.span)][4:] in shard.text for shard in seasons.shards[1:])


def test_the_starter_set_is_sound(score):
    items = read("totto")
    assert len(items) == 10
    assert [audited(sharded(item)) for item in items] == [[]] * 10
    replies = [(item.id, each) for item in items for each in item.gold["references"]]
    assert {row["score"] for row in score("totto", replies, "--starter")} == {100}


def test_every_reply_is_an_attempt(score):
    replies = ["", "Which year?", "<think>Hm.</think> Eastmere had a population of 8,870."]
    rows = score("totto", [("totto-starter/2", reply) for reply in replies], "--starter")
    assert [row["attempt"] for row in rows] == [True] * 3
    assert rows[0]["score"] == rows[1]["score"] == 0 and 50 < rows[2]["score"] < 100


def bleu(reply, references):
    file = write_lines(Path("own.jsonl"), [{"question": "Say it.", "references": references}])
    own = Selection(options={"scorer": "bleu"})
    (scored,) = score_replies("custom", [(0, reply)], path=file, selection=own).replies
    return scored.grade.score if scored.grade.attempt else 0


def test_bleu():
    assert bleu(" It won. ", ["No.", "It won."]) == 100
    # Precisions 4/5, 3/4, 2/3 and 1/2, and no penalty for brevity.
    assert bleu("a b c d e", ["a b c d f"]) == pytest.approx(100 * 0.2**0.25)


@settings(max_examples=30)
@given(st.text())
def test_bleu_of_anything_is_a_score(reply):
    assert 0 <= bleu(reply, ["The ferry carries 340 passengers."]) <= 100


MARKUP = st.lists(st.sampled_from(["<", ">", "&", "&amp;", "</td>", "</table>", "é", '"', "x"]))
CELLS = st.builds(
    TableCell,
    MARKUP.map("".join),
    st.booleans(),
    st.integers(1, 3),
    st.integers(1, 3),
    st.booleans(),
)


@given(st.lists(st.lists(CELLS, max_size=3).map(tuple), max_size=3))
def test_cell_text_stays_text(rows):
    assert parse(render(rows)) == rows


def test_every_format_gives_the_same_items(tmp_path):
    (tmp_path / "totto_data.zip").write_bytes(archive())
    for split, rows in {"validation": DEV, "train": TRAIN}.items():
        columns = [
            row
            | {
                "example_id": str(row["example_id"]),
                "sentence_annotations": {
                    "final_sentence": [s["final_sentence"] for s in row["sentence_annotations"]]
                },
            }
            for row in rows
        ]
        (folder := tmp_path / "hub" / split).mkdir(parents=True)
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(columns), folder / "0000.parquet")
    expected = prompts(STARTER / "totto")
    assert prompts(tmp_path / "totto_data.zip") == prompts(tmp_path / "hub") == expected
    assert prompts(STARTER / "totto/totto_dev_data.jsonl") == expected


def test_captions_depend_on_the_seed_and_the_id_alone(tmp_path):
    train = [
        TRAIN[0] | {"sentence_annotations": [{"final_sentence": f"Unit {n} ran."}]}
        for n in range(40)
    ]
    write_lines(tmp_path / "train.jsonl", [*train, DEV[3] | {"example_id": 99}])
    write_lines(tmp_path / "dev.jsonl", DEV)
    item = read("totto", tmp_path)[3]
    assert len(captions(item)) == 10
    assert read("totto", tmp_path, ids=frozenset({item.id})) == [item]
    others = [captions(read("totto", tmp_path, seed=seed)[3]) for seed in range(1, 15)]
    assert captions(item) not in others
    assert not any(sentence(DEV[3]) in each for each in others)


def test_captions_never_come_from_the_evaluated_split(tmp_path, caplog):
    item = read("totto", STARTER / "totto", split="train")[0]
    assert item.id == "totto/train/100" and set(captions(item)) == set(map(sentence, DEV))
    write_lines(tmp_path / "train-1.jsonl", TRAIN[:2])
    item = read("totto", write_lines(tmp_path / "train-2.jsonl", TRAIN[2:]))[0]
    assert set(captions(item)) == set(spare_captions())
    assert "invented" in caplog.text


def test_unusable_rows_are_skipped_and_broken_ones_named(tmp_path):
    changes = [
        {"highlighted_cells": []},
        {"highlighted_cells": [[9, 9]]},
        {"sentence_annotations": []},
    ]
    file = write_lines(tmp_path / "dev.jsonl", [r | c for r, c in zip(DEV, changes, strict=False)])
    assert [type(entry) for entry in read("totto", file)] == [Skipped] * 3
    write_lines(file, [DEV[0], DEV[1] | {"table": [[{"is_header": True}]]}])
    with pytest.raises(SharderError, match=r"line 2: table\.0\.0\.value"):
        read("totto", file)


def test_fetch_unpacks_only_what_is_needed(hub, monkeypatch):
    monkeypatch.setattr(totto, "ARCHIVE", WebFile(hub.serve("t.zip", archive()), "totto_data.zip"))
    folder = fetch("totto")
    names = {file.name for file in folder.iterdir()}
    assert names == {"totto_data.zip", "totto_dev_data.jsonl", "totto_train_head.jsonl"}
    assert prompts(folder) == prompts(STARTER / "totto")
    reading.read("totto", split="train")  # which finds that it has more to unpack
    assert prompts(folder, split="train") == prompts(STARTER / "totto", split="train")
    assert len(hub.seen("t.zip")) == 1


def test_a_damaged_archive_is_named(hub, monkeypatch):
    url = hub.serve("t.zip", archive()[:200])
    monkeypatch.setattr(totto, "ARCHIVE", WebFile(url, "totto_data.zip"))
    with pytest.raises(SharderError, match="damaged"):
        fetch("totto")
    assert not list(Path("data/raw/totto").glob("*.jsonl"))


ROW = "<tr><td>2017–18</td><td>Second</td><td>4th</td><td>71</td></tr>\n"


@pytest.mark.parametrize(
    ("shard", "old", "new", "kind", "words"),
    [
        (1, "<td>71</td>", "<td>17</td>", "changed", "17"),
        (1, "<td>71</td>", "", "lost", "71"),
        (1, "<td>71</td>", "<td>71</td> champions", "invented", "champions"),
        (1, "<td>88", '<td class="highlighted">88', "leak", "88"),
        (1, "30 words", "50 words", "changed", "50 words"),
        (3, ROW, "", "lost", "2017–18"),
        (3, ROW, ROW * 2, "duplicate", "2017–18"),
        (3, ' class="highlighted">88', ">88", "lost", "88"),
        (3, "<td>42", '<td class="highlighted">42', "invented", "42"),
        (3, "<th>Points</th>", "<td>Points</td>", "changed", "Points"),
        (2, "1983", "1984", "changed", "1984"),
        (2, "- ", "- The river froze in 1947.\n- ", "invented", "1947"),
        (5, "Thornwick United", "Thornwick City", "changed", "Thornwick City"),
        (5, "United", "United Reserves 2", "invented", "Reserves"),
        (6, "Seasons", "Thornwick United", "changed", "Thornwick United"),
    ],
)
def test_the_audit_names_the_shard_and_the_words(seasons, shard, old, new, kind, words):
    findings = audited(seasons, edited(seasons, shard, old, new))
    assert errors(findings) == [(kind, shard)]
    assert words in findings[0].words


@pytest.mark.parametrize("index", range(1, 7))
def test_the_audit_finds_any_lost_or_repeated_shard(seasons, index):
    texts = seasons.texts
    assert set(errors(audited(seasons, texts[:index] + texts[index + 1 :]))) == {("lost", None)}
    assert set(errors(audited(seasons, [*texts, texts[index]]))) == {("duplicate", 8)}


def test_the_audit_finds_leaks_and_foreign_shards(seasons):
    first, *rest = seasons.texts
    reference = seasons.gold["references"][0].upper()
    assert ("leak", 8) in errors(audited(seasons, [first, *rest, reference]))
    assert errors(audited(seasons, [f"{first}\n{rest[-1]}", *rest[:-1]])) == [("leak", 1)]
    assert errors(audited(seasons, [first, *rest, "Make it funny."])) == [("invented", 8)]


def test_the_audit_allows_rewording_reordering_and_merging(seasons):
    table, examples, highlights, address, _, section, text = seasons.texts
    title = 'It comes from the page called "Thornwick United".'
    assert (
        audited(seasons, [table, title, highlights, f"{section} {address}", text, examples]) == []
    )


def test_a_reference_in_the_source_s_own_text_is_only_a_warning(tmp_path):
    file = write_lines(tmp_path / "dev.jsonl", [DEV[0] | {"table_section_text": sentence(DEV[0])}])
    [finding] = audited(sharded(read("totto", file)[0]))
    assert (finding.kind, finding.severity) == ("leak", "warning")


def test_built_instructions_go_through_the_paper_s_format():
    for item, source in zip(read("totto"), DEV, strict=True):
        row = exported(instruction := sharded(item))
        assert row["raw_table"] == source["table"] and "highlighted" not in row["table_html"]
        assert imported(row).content == instruction.content


def test_the_paper_s_own_rows(shared):
    rows = json.loads((shared / "cases/curated.json").read_text(encoding="utf-8"))
    for row in (row for row in rows if row["task"] == "data2text"):
        instruction = imported(row)
        assert audited(instruction) == []
        assert exported(instruction) | {"shards": row["shards"]} == row
        assert errors(audited(instruction, instruction.texts[:-1])) == [("lost", None)]
