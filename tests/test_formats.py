"""What users stored with any format opens whole. The files in `format-N/` must never be changed."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import sharder
from sharder.sources.registry import SOURCES
from sharder.store.readiness import usable
from tests.conftest import ROOT, read_lines

DATASET, RUN = Path("data/sharded/mixed.jsonl"), Path("runs/mixed")
# The options of the `eval` that made each format's run.
OPTIONS = {
    "format-1": ("--user-model", "u"),
    "format-2": (
        *("--param", "top_p=0.9", "--native-tools", "--system-prompt", "Be brief."),
        *("--mitigation", "user-turns", "--settings", "full,sharded,recap,revised"),
    ),
    "format-3": ("--param", "seed=7", "--settings", "full,concat,sharded,recap", "--same-models"),
}


@pytest.fixture(params=OPTIONS)
def stored(request):
    folder = Path(__file__).parent / request.param
    shutil.copytree(folder, Path(), dirs_exist_ok=True)
    return folder


def holds(now, then):
    """A later format may add fields, but lose none."""
    if isinstance(then, dict):
        return all(holds(now[name], value) for name, value in then.items() if name != "format")
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


def test_a_dataset_keeps_its_fields_verdicts_and_reviews(cli, stored):
    opened = [one.model_dump(mode="json") for one in sharder.open_dataset("mixed")]
    assert holds(opened, read_lines(stored / DATASET))
    assert holds(cli("status", "mixed", "--json").rows, read_lines(stored / "status.jsonl"))


def test_a_run_keeps_its_conversations_and_its_figures(cli, stored):
    conversations = read_lines(stored / RUN / "conversations.jsonl")
    assert holds(cli("show", RUN, "--json").rows, conversations)
    figures = ("model", "task", "setting", "performance", "conversations", "errors")
    then = [{name: row[name] for name in figures} for row in read_lines(stored / "report.jsonl")]
    assert holds(cli("report", RUN, "--json").rows, then)
    assert "0 changed" in cli("score", RUN).err


def test_stored_replies_are_not_paid_for_again(cli, server, stored):
    finished = (RUN / "conversations.jsonl").read_text().splitlines()
    (RUN / "conversations.jsonl").write_text("")
    server.respond = lambda body: "Only the conversation that failed asks again."
    cli("eval", "mixed", "--model", "m", "--runs", 1, "--out", RUN, *OPTIONS[stored.name])
    assert len(server.requests) == len(read_lines(RUN / "failures.jsonl")) <= 1
    again = [row["turns"] for row in read_lines(RUN / "conversations.jsonl")]
    for line in finished:
        assert any(holds(turns, json.loads(line)["turns"]) for turns in again)


def test_a_finished_run_resumes_with_no_request_and_keeps_its_limit(cli, server, stored):
    manifest = json.loads((RUN / "run.json").read_text())
    manifest["endpoints"] = dict.fromkeys(manifest["endpoints"], server.url)
    (RUN / "run.json").write_text(json.dumps(manifest))
    command = ("eval", "mixed", "--model", "m", "--out", RUN, *OPTIONS[stored.name], "--runs")
    cli(*command, 1)
    assert len(server.requests) == len(read_lines(stored / RUN / "failures.jsonl"))
    cli(*command, 2, "--ids", "gsm8k-starter/0")
    assert (
        server.requests_to("m")[-1]["max_tokens"] == manifest.get("token_limits", {"m": 1000})["m"]
    )


def test_a_published_repository_opens_and_takes_another_config(cli, hub, stored):
    files = (path for path in Path("hub").rglob("*") if path.is_file())
    hub.put("me/mixed", {path.relative_to("hub").as_posix(): path.read_bytes() for path in files})
    local = {one.id: one.content for one in sharder.open_dataset("mixed") if usable(one)}
    assert {one.id: one.content for one in sharder.open_dataset("hf:me/mixed")} == local
    shutil.copy(DATASET, DATASET.with_stem("second"))
    cli("publish", "second", "--repo", "me/mixed", "--unreviewed", "--dry-run", "hub")
    assert list(json.loads(Path("hub/sharder.json").read_text())["configs"]) == ["mixed", "second"]


def test_a_run_of_a_later_format_asks_for_an_upgrade(cli, stored):
    (RUN / "run.json").write_text('{"format": 99}')
    assert "upgrade sharder" in cli("report", RUN, code=2).err


@pytest.mark.parametrize("source", SOURCES)
def test_the_shipped_starter_set_is_what_the_product_makes(source):
    def summary(path):
        return [(i.id, i.content, i.passed, i.review, i.meta) for i in sharder.Dataset(path)]

    shipped = ROOT / f"data/sharded/{source}-starter.jsonl"
    made = sharder.build(sharder.BuildOptions(source, starter=True))
    assert summary(shipped) == summary(made.path) and not made.flagged
    for instruction in (dataset := sharder.Dataset(shipped)):
        assert "model-written" in instruction.meta["provenance"]
        assert all(map(dataset.files.find, instruction.files.values()))


def test_a_reply_that_cannot_be_read_is_named(cli, stored):
    with closing(sqlite3.connect(RUN / "requests.sqlite")) as cache, cache:
        cache.execute("UPDATE results SET value = '{}'")
    assert "requests.sqlite: a stored reply is damaged" in cli("report", RUN, code=2).err


def test_an_agents_steps_and_a_fork_open(cli):
    shutil.copytree(Path(__file__).parent / "format-3", Path(), dirs_exist_ok=True)
    [_, sharded] = cli("report", "runs/shop", "--json").rows
    assert (sharded["performance"], sharded["steps"], sharded["early_calls"]) == (0, 1, 1)
    assert "0 changed" in cli("score", "runs/shop", "--environment=sharder.shop:Shop").err
    [branch] = read_lines(RUN / "branches/branches.jsonl")
    assert "reply 1 dropped" in cli("show", RUN, branch["trial"]["id"]).out
