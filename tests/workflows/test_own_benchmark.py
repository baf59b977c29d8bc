"""A benchmark with the user's own scorer, in another language, from its file to a report."""

import re
import shlex
import sys
from pathlib import Path

import pytest

import sharder
from tests.conftest import ROOT, write_lines
from tests.sources.test_own_files import GERMAN
from tests.support.chat_server import said

SCORER = ("--scorer", "word_checks:has_word")
EVAL = ("eval", "custom", "--model", "m", "--runs", 1, "--out", "run", *SCORER)


@pytest.fixture
def built(cli, server, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    server.respond = lambda body: "Es sind sieben."
    Path("word_checks.py").write_text(
        "def has_word(row, reply):\n    return row['word'] in reply\n"
    )
    rows = [{"question": GERMAN.replace("3", str(n)), "word": "sieben"} for n in (3, 5, 6)]
    cli("build", "custom", "--from", write_lines(Path("own.jsonl"), rows), *SCORER)
    yield
    sys.modules.pop("word_checks", None)


def test_each_command_takes_the_scorer_again(cli, built):
    cli("validate", "custom", "--model", "m", "--runs", 2, *SCORER)
    cli(
        "build", "custom", "--from", "own.jsonl", *SCORER, "--verify-model", "m", "--out", "v.jsonl"
    )
    assert "Finished 2 " in cli(*EVAL, "--settings", "full", "--sample", 2).err
    assert "--scorer" in cli("score", "run", code=2).err
    assert "0 changed" in cli("score", "run", *SCORER).err
    episode = sharder.Episode("custom", "custom/0", scorers=SCORER[1:])
    episode.reset()
    assert episode.step("Es sind sieben.").score == 100


def test_added_sentences_are_german_or_the_users_own(cli, server, built):
    concat = (*EVAL, "--settings", "concat", "--ids", 1, "--hint")
    cli(*concat, "--wording", "lead_in=Los:")
    (body,) = server.requests
    assert said(body)[0].startswith("Los:\n- ")
    assert said(body, "system")[0].startswith("Der Nutzer")
    assert "--wording lead_in=Los:" in " ".join(cli(*concat, code=2).err.split())


def test_stored_scores_do_not_outlive_a_change_to_the_scorer(cli, server, built):
    full = (*EVAL, "--settings", "full")
    cli(*full)
    assert "graded again" not in cli(*full).err
    Path("word_checks.py").write_text("def has_word(row, reply):\n    return 40\n")
    del sys.modules["word_checks"]
    assert "3 score lower" in " ".join(cli(*full).err.split())
    assert len(server.requests) == 3


def test_the_recipes_lead_from_a_file_to_a_report(cli, server, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path, str(Path.cwd())])
    story = "Ida has 3 figs. She buys 4 figs. How many figs has she?"
    prompt = "Write a function to double a number. Return None for a negative number."
    note = {"key": 9, "prompt": "Write a note. It is about figs. Use no commas.", "kwargs": [{}]}
    files = {
        "math500.jsonl": [{"problem": story, "answer": "\\frac{14}{2}"}],
        "mmlu_pro.jsonl": [{"question": story, "options": ["6", "7"], "answer": "B"}],
        "mbpp.json": [
            {"task_id": 2, "prompt": prompt, "test_list": ["assert f(2) == 4", "assert f(0) == 0"]}
        ],
        "ifeval.jsonl": [
            note | {"instruction_id_list": [k]} for k in ("punctuation:no_comma", "x")
        ],
    }
    for name, rows in files.items():
        write_lines(Path(name), rows)
    Path("mgsm_de.tsv").write_text(f"{GERMAN}\t7\n", encoding="utf-8")
    Path("sharder.toml").write_text('[eval]\nruns = 1\nsettings = "full"\n')
    replies = {"double": "```python\nf = lambda n: 2 * n\n```", "B. 7": "Answer: B"}
    server.respond = lambda body: next(
        (reply for sign, reply in replies.items() if sign in said(body)[0]), "\\boxed{7}"
    )
    page, scores = (ROOT / "docs/recipes.md").read_text(encoding="utf-8"), []
    checks, keeping = re.findall(r"```python\n(.*?)```", page, re.S)
    Path("ifeval_checks.py").write_text(checks)
    exec(keeping, {})
    for line in re.findall(r"^sharder (.*)", page.replace("\\\n", ""), re.M):
        is_report = line.startswith("report")
        outcome = cli(*shlex.split(line), *["--json"] * is_report)
        scores += [row["performance"] for row in outcome.rows] if is_report else []
    del sys.modules["ifeval_checks"]
    assert scores == [100] * 5
