"""Evaluating at an endpoint needs no torch and no download, and a missing model costs nothing."""

import os
import subprocess
import sys

from tests.conftest import ROOT, write_lines
from tests.support.shop import RIGHT, write_shop

WITHOUT_TORCH = """
import sys
sys.modules.update(dict.fromkeys(["torch", "transformers", "sentence_transformers"]))
from sharder.cli import main
for command in sys.argv[1:]:
    try:
        main(command.split())
    except SystemExit as leaving:
        assert not leaving.code, command
"""


def run(tmp_path, *arguments):
    offline = {"HF_HOME": str(tmp_path / "empty"), "HF_HUB_OFFLINE": "1"}
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=os.environ | offline, capture_output=True, text=True)


def test_eval_report_score_and_import_need_no_torch(server, tmp_path):
    write_shop()
    write_lines(tmp_path / "replies.jsonl", [{"id": "gsm8k-starter/0", "reply": RIGHT}])
    server.respond = lambda body: "What do the goods go for?"
    starters = " ".join(str(ROOT / f"data/sharded/{n}-starter.jsonl") for n in ("spider", "bfcl"))
    done = run(
        tmp_path,
        *("-c", WITHOUT_TORCH),
        f"eval shop {starters} --model m --limit 1 --runs 1 --out run",
        "report run --html page.html",
        "score run",
        "score gsm8k --starter --replies replies.jsonl",
        "export shop --out paper.json",
        "import paper.json",
        "explain run",
    )
    assert done.returncode == 0, done.stderr
    assert len(server.requests) > 20


def test_a_build_finds_that_it_cannot_check_before_it_pays(server, tmp_path):
    done = run(tmp_path, "-m", "sharder", "build", "gsm8k", "--starter", "--model", "m")
    assert done.returncode == 2 and "SHARDER_EMBEDDING_MODEL" in done.stderr
    assert server.requests == []
