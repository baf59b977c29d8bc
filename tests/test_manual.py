"""The manual's commands and code, run in reading order on starter data and loopback servers."""

import glob
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import sharder
from sharder.cli import COMMANDS
from sharder.store import places
from tests.conftest import ROOT, write_lines
from tests.support.chat_server import said
from tests.support.hub_server import TOKEN
from tests.support.shop import FULL

PAGES = """building own-data checks evaluating comparing mitigations grading large-runs report
explaining publishing review paper""".split()  # noqa: SIM905
# The shell unrolls loops and quotes, and prints each command in place of running it.
RECORDER = r"""set -f; make() { :; }; pip() { :; }; hf() { :; }
sharder() { printf '%s\0' "$@"; echo; }
"""
PLACEHOLDERS = {"USER/NAME": "me/shards", "MODEL": "m", "=...": "=key"}


def any_role(body):
    """A drafter that cuts into thirds, a user that fails, a judge that agrees, or an assistant."""
    if "response_format" not in body:
        return "The answer is 25."
    case, fields = said(body)[-1], body["response_format"]["json_schema"]["schema"]["required"]
    if fields == ["segments"]:
        words = case.split(" ")
        cuts = [len(words) * third // 3 for third in range(4)]
        return {"segments": [" ".join(words[cuts[n] : cuts[n + 1]]) for n in range(3)]}
    if fields == ["messages"]:
        segments = re.findall(r"^(\d+)\. (.*)", case, re.M)
        return {"messages": [{"segment": int(n), "text": text} for n, text in segments]}
    return {"faults": []} if fields == ["faults"] else {}


@pytest.fixture
def files(embedder):
    shutil.copytree(places.STARTER, places.RAW)
    Path("sharder.toml").write_text("limit = 2\n[eval]\nruns = 1\n[validate]\nruns = 1\n")
    Path("questions.csv").write_text(f"question,answer\n{FULL},71\n")
    release = sharder.build(sharder.BuildOptions("gsm8k", starter=True, out="release.jsonl"))
    sharder.export_paper(release.path, "lost_in_conversation.json")


def blocks(page, language):
    text = page.read_text(encoding="utf-8")
    for placeholder, value in PLACEHOLDERS.items():
        text = re.sub(rf"(?<!_){re.escape(placeholder)}", value, text)
    return re.findall(rf"```{language}\n(.*?)```", text, re.S)


def commands(page):
    script = RECORDER + "".join(blocks(page, "sh"))
    printed = subprocess.check_output(["bash", "-c", script], text=True)
    return [line.split("\0")[:-1] for line in printed.splitlines()]


def as_reviewers(arguments):
    """Stands in for the people who have copies, or for the person at the screen."""
    if "--merge" not in arguments:
        return ["--accept", "spider/0", "--accept", "spider/1"]
    for copy in map(Path, arguments[2:]):
        copy.parent.mkdir()
        shutil.copy(places.SHARDED / copy.name, copy)
    return []


def test_the_tutorial_prints_what_it_shows_and_needs_no_download(cli, server, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    for model in ("EMBEDDING", "ENTAILMENT"):
        monkeypatch.setenv(f"SHARDER_{model}_MODEL", str(Path.cwd()))  # where there is none
    page = ROOT / "docs/tutorial.md"
    *free, paid = commands(page)
    outcomes = [cli(*command) for command in free]
    del sys.modules["hasty"]
    printed = [line.split() for one in outcomes for line in (one.out + one.err).splitlines()]
    shown = "".join(blocks(page, "text")).splitlines()
    assert shown and [line for line in shown if line.split() not in printed] == []
    assert not server.requests
    cli(*paid)
    assert server.requests


def test_the_manual_works(files, cli, server, hub, monkeypatch):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", Path("cache").resolve())
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    server.respond, ran = any_role, set()
    for page in [ROOT / "README.md", *(ROOT / f"docs/{name}.md" for name in PAGES)]:
        for command, *arguments in commands(page):
            if command == "review":
                arguments += as_reviewers(arguments)
            elif command == "publish" and "gsm8k" in arguments:
                cli("review", "gsm8k", "--accept", "gsm8k/0")
            elif command == "score":
                write_lines(Path("replies.jsonl"), [{"id": f"{arguments[0]}/0", "reply": "71"}])
            elif command == "import" and "--dataset" in arguments:
                cli("export", "runs/gsm8k", "--model=gpt-6-luna", "--out=logs/chats.jsonl")
            elif command == "fetch":
                continue  # tests/test_fetch.py has a Hub with its files
            expanded = [path for one in arguments for path in glob.glob(one) or [one]]  # noqa: PTH207
            outcome = cli(command, *expanded, code=None)
            assert outcome.code == 0 or re.search(r"passed, [1-9]\d* failed", outcome.err), (
                outcome.err
            )
            ran.add(command)
        for code in blocks(page, "python"):
            exec(code, {})
    assert set(COMMANDS) - ran == {"fetch", "show"}
