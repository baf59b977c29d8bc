"""Users' files that need a template, positions, a language, or some rows left out."""

import datetime
import json
import random
import re
from pathlib import Path

import openpyxl
import pytest

import sharder
from sharder import SharderError
from tests.conftest import write_lines
from tests.sources.reading import ROW, golds, read_own, saved

BY_POSITION = {"instruction_column": "1", "answer_column": "2"}
GERMAN = "Ida hat 3 Feigen. Sie kauft noch 4 Feigen. Wie viele Feigen hat sie jetzt?"


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save("own.xlsx")
    return book


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("own.tsv", "Well, how many?\t1\nSo, how far?\t2\n"),
        ("own.txt", "Well, how many?\t1\nSo, how far?\t2\n"),
        ("own.csv", '"Well, how many?",1\n\n"So, how far?",2\n'),
        ("own.csv", "sep=;\nWell, how many?;1\nSo, how far?;2\n"),
        ("own.csv", '1,2\n"Well, how many?",1\n"So, how far?",2\n'),
    ],
    ids=range(5),
)
def test_columns_go_by_position_and_no_row_is_lost(name, content):
    items = read_own(saved(content, name), **BY_POSITION)
    assert [(item.id, item.full, item.gold["answer"]) for item in items] == [
        ("custom/0", "Well, how many?", "1"),
        ("custom/1", "So, how far?", "2"),
    ]


def test_a_header_is_never_taken_for_a_row_and_its_lack_is_explained():
    with pytest.raises(SharderError, match=r"columns are: question, answer\. Positions"):
        read_own(saved("question,answer\nWhy?,4\n"), **BY_POSITION)
    with pytest.raises(SharderError, match="--instruction-column 1 --answer-column 2"):
        read_own(saved("Why?\t4\nHow?\t5\n", "own.tsv"))


def test_a_workbook_gives_what_its_cells_show():
    answers = [123456789012, 0.1 + 0.2, 0.25, datetime.date(2020, 3, 4), "007"]
    book = workbook(figs=[["Figs"], [], ["Question", "Answer"], *(["Why?", a] for a in answers)])
    book["figs"]["B6"].number_format = "0%"
    book.save("own.xlsx")
    found = [item.gold["answers"][0] for item in read_own("own.xlsx", scorer="exact")]
    assert found == ["123456789012", "0.3", "25%", "2020-03-04", "007"]
    with pytest.raises(SharderError, match=r'line 7: .*"2020-03-04"'):
        read_own("own.xlsx", scorer="number")


def test_a_sheet_is_a_subset_or_a_split():
    workbook(figs=[["Why?", 1]], plums=[["How?", 2]])
    assert read_own("own.xlsx", subset="plums", **BY_POSITION)[0].full == "How?"
    with pytest.raises(SharderError, match="--subset from figs, plums"):
        read_own("own.xlsx")
    workbook(Train=[["Why?", 1]], Test=[["How?", 2]])
    assert [(i.full, i.split) for i in read_own("own.xlsx", **BY_POSITION)] == [("How?", "test")]
    with pytest.raises(SharderError, match=r"cut\.xlsx.*damaged"):
        read_own(saved(Path("own.xlsx").read_bytes()[:-40], "cut.xlsx"))


def test_a_split_column_keeps_training_rows_out_and_moves_no_id():
    file = saved([ROW | {"split": split} for split in ("train", "test", "train")])
    assert [(item.id, item.split) for item in read_own(file)] == [("custom/1", "test")]
    assert [item.id for item in read_own(file, split="train")] == ["custom/0", "custom/2"]


@pytest.mark.parametrize(
    ("template", "full"),
    [
        (r"{Input}\n{question} {{x}} \\nu", "Figs {a}\nWhich? {x} \\nu\n\nA. oak\nB. elm"),
        (r"{question}\n{options}\nSay {tags[1]}.", "Which?\nA. oak\nB. elm\nSay y."),
    ],
)
def test_a_template_joins_columns_and_shows_none_twice(template, full):
    row = {"question": "Which?", "options": ["oak", "elm"], "answer": "B", "tags": ["x", "y"]}
    (item,) = read_own(
        saved([row | {"input": "Figs {a}" * ("Input" in template)}]), template=template
    )
    assert (item.full, item.context, item.gold) == (full, {}, {"answer": "B"})


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("{question} {answer}", '--template.*"answer"'),
        ("{title}", '--template.*"title".*question, answer'),
        ("{{ question }}", "no column"),
        ("{question} \\boxed{}", "{{ or }}"),
        ("{question", "--template.*expected '}'"),
        ("{question[3]}", r'line 1: "question" has no \[3\]'),
        ("{question.__class__}", "__class__.*question, answer"),
    ],
)
def test_a_bad_template_is_explained(template, message):
    with pytest.raises(SharderError, match=message):
        read_own(saved([ROW]), template=template)


def test_set_up_code_runs_and_a_builtins_name_can_be_the_answers(score):
    tests = ["assert math.isclose(abs(sum(1, 2)), 2)", "assert sum(3, 4) == 12"]
    row = {"task_id": 5, "prompt": "Multiply.", "test_imports": ["import math"], "test_list": tests}
    replies = [(5, f"```python\ndef sum(a, b):\n    return a {sign} b\n```") for sign in "*+"]
    rows = score("custom", replies, "--from", saved([row]), "--template", "{prompt} {test_list[1]}")
    assert [row["score"] for row in rows] == [100, 0]


def test_replies_may_use_the_files_own_ids(score):
    file = saved([ROW | {"id": 1}, ROW | {"id": "a/b", "answer": 8}])
    replies = [(id, "Answer: 7") for id in (1, "1", 1.0, "figs/1", "a/b")]
    rows = score("custom", replies, "--from", file, "--name", "figs")
    assert [(r["id"], r["score"]) for r in rows] == [*[("figs/1", 100)] * 4, ("figs/a/b", 0)]
    assert score("humaneval", [("HumanEval/0", "No.")], "--from", humaneval())[0]["score"] == 0


def humaneval():
    prompt, test = 'def f():\n    """One."""\n', "def check(candidate):\n    assert candidate()\n"
    row = {"task_id": "HumanEval/0", "prompt": prompt, "entry_point": "f", "test": test}
    return write_lines(Path("humaneval.jsonl"), [row | {"canonical_solution": "    return 1\n"}])


def test_skipping_bad_rows_lists_each_and_leaves_the_others_as_they_were():
    spoilt = ['{"question": "cut', "[]", '{"answer": 1}', json.dumps(ROW | {"answer": "#REF!"})]
    for seed in range(10):
        rng = random.Random(seed)
        lines = [json.dumps(ROW | {"answer": n}) for n in range(20)]
        bad = sorted(rng.sample(range(1, 20), 4))
        for index in bad:
            lines[index] = rng.choice(spoilt)
        file = saved("\n".join(lines), "own.jsonl")
        with pytest.raises(SharderError, match=f"line {bad[0] + 1}: .*in all: 4. --skip-bad-rows"):
            read_own(file, scorer="number")
        for index, entry in enumerate(read_own(file, skip_bad_rows="yes")):
            assert entry.id == f"custom/{index}"
            if index in bad:
                assert f"own.jsonl, line {index + 1}: " in entry.reason
            else:
                assert entry.gold == {"answer": str(index)}


def test_build_lists_the_bad_rows_of_a_table(cli):
    file = saved(f"id,question,answer\n1,Well, why?,5\n2,{ROW['question']},7\n2,Again?,8\n")
    listed = " ".join(cli("build", "custom", "--from", file, "--skip-bad-rows").out.split())
    assert re.search(r"line 2: \D*3 columns", listed) and re.search(r"line 4: \D*custom/2", listed)
    assert sharder.open_dataset("custom").ids == ["custom/2"]


@pytest.mark.parametrize(
    ("language", "cells", "numbers"),
    [
        ("de", ["70.000"], ["70000"]),
        ("de", ["1,250"], ["1.25"]),
        ("de", ["1.250", "0.5"], ["1.25", "0.5"]),
        ("es-MX", ["1,250"], ["1250"]),
        ("de", ["2,125", "31,000", *"12345"], ["2125", "31000", *"12345"]),
        ("en", [str(0.1 + 0.2), "434.99999999999994"], ["0.3", "435"]),
        ("en", [str(1 / 3), "10000000000000001"], [str(1 / 3), "10000000000000001"]),
    ],
)
def test_gold_numbers_are_read_as_they_were_meant(language, cells, numbers):
    content = "".join(f"Why?\t{cell}\n" for cell in cells)
    assert golds(content, language=language, **BY_POSITION) == numbers


@pytest.mark.parametrize(
    ("answers", "options", "message"),
    [
        (["2,125", *"12345"], {"language": "de"}, "could be 2.125 or 2125"),
        (["1", "1.23457E+11"], {}, 'line 2: .*"1.23457E\\+11".*rounded'),
        (["1"], {"language": "German"}, '--language.*"German"'),
        (list("ABCBD"), {}, "--choices-column"),
        ([{"n": 3}], {}, "JSON objects"),
        ([["case:lower", "no_comma"]] * 5, {}, "code identifiers"),
        ([0, 1, 1, 0, 2], {}, "class numbers"),
    ],
)
def test_a_gold_that_would_mean_nothing_is_refused(answers, options, message):
    with pytest.raises(SharderError, match=message):
        read_own(saved([{"question": "Why?", "label": answer} for answer in answers]), **options)


def test_latex_answers_get_the_math_scorer():
    answers = [*"123456789", "\\frac{14}{3}", "So it is $\\boxed{\\{1, \\frac{1}{2}\\}}$.", "1,2"]
    items = read_own(saved([ROW | {"answer": answer} for answer in answers]))
    assert {item.task for item in items} == {"latex"}
    assert [i.gold["answer"] for i in items[-3:]] == [answers[-3], "\\{1, \\frac{1}{2}\\}", "1,2"]
    assert read_own(saved([ROW | {"answer": "C:\\temp1"}]))[0].task == "exact"


def test_the_language_is_guessed_spoken_and_kept_through_an_export(cli):
    cli("build", "custom", "--from", saved([{"question": GERMAN, "answer": 7, "split": "dev"}]))
    cli("export", "custom", "--out", "copy.json")
    cli("import", "copy.json")
    assert [(one.language, one.split) for one in sharder.open_dataset("copy")] == [("de", "dev")]
    for setting, words in {"concat": "Bitte beantworte", "snowball": "Außerdem:"}.items():
        episode = sharder.Episode("custom", "custom/0", setting)
        episode.reset()
        assert words in json.dumps(episode.step("Hm.").messages, ensure_ascii=False)
    assert read_own(saved([ROW]))[0].language == "en"
