"""What all commands share: help, configuration, and errors in files."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import sharder
from tests.support.shop import instruction, patient, write_shop

COMMANDS = ("fetch", "build", "import", "export", "validate", "review")
COMMANDS += ("status", "show", "publish", "eval", "report", "score")
LINE = instruction().to_line()


def test_help_imports_nothing_heavy():
    script = (
        "import sys\nfrom sharder.cli import main\n"
        "try: main(['--help'])\nfinally: print(*sys.modules)"
    )
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert all(name in printed for name in COMMANDS)
    assert not {"pydantic", "rich", "numpy", "openai", "torch"} & set(
        printed.splitlines()[-1].split()
    )


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_explains_itself(cli, name):
    assert cli(name, "--help").out.startswith(f"Usage: sharder {name}")


def test_every_public_name_exists():
    assert all(getattr(sharder, name).__name__ == name for name in sharder.__all__)


def test_a_config_file_gives_defaults_that_flags_beat(cli, server, monkeypatch):
    write_shop()
    monkeypatch.delenv("OPENAI_BASE_URL")
    Path("sharder.toml").write_text(
        f'base_url = "{server.url}"\n[eval]\nmodel = "m"\nruns = 5\nsettings = ["full", "concat"]\n'
    )
    cli("eval", "shop", "--runs", 2)
    assert len(server.requests_to("m")) == 4


def test_a_sample_size_meant_for_review_does_not_shrink_an_evaluation(cli, server):
    write_shop(3)
    evaluate = ("eval", "shop", "--model", "m", "--settings", "full", "--runs", 1)
    Path("sharder.toml").write_text("sample = 1\n")
    assert "sample" in cli(*evaluate, "--out", "all", code=2).err and not server.requests
    Path("sharder.toml").write_text("[review]\nsample = 1\n[eval]\nsample = 2\n")
    cli(*evaluate, "--out", "some")
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("[status]\nrnus = 2", "rnus"),
        ("max_costs = 5", "max-costs"),
        ("[evaluate]", "[evaluate]"),
        ('model = "m"', "[eval]"),
        ("runs = ", "line 1"),
    ],
)
def test_a_wrong_config_is_named(cli, config, cause):
    Path("sharder.toml").write_text(config + "\n")
    assert cause in cli("status", code=2).err


def changed(**fields):
    return json.dumps(json.loads(LINE) | {"id": "other"} | fields).encode()


@pytest.mark.parametrize(
    ("second_line", "cause"),
    [
        (LINE, "shop/0"),
        (LINE[:50], "Invalid JSON"),
        (changed(shards="none"), "shards"),
        (changed(note="mine"), "note"),
        (changed(format=99), "upgrade sharder"),
        (changed(shards=[{"text": "a"}] * 201), "200"),
        (b'{"meta": ' + b"[" * 100_000, "recursion limit"),
        (b'{"task_id": "x"}', "sharder import"),
    ],
    ids=range(8),
)
def test_a_bad_dataset_names_its_file_line_and_cause_and_stays_as_it_is(cli, second_line, cause):
    Path("bad.jsonl").write_bytes(LINE + second_line)
    message = cli("validate", "bad.jsonl", code=2).err
    assert "bad.jsonl, line 2: " in message and cause in message
    assert Path("bad.jsonl").read_bytes() == LINE + second_line


@pytest.mark.parametrize("command", ["validate", "show", "eval --model m"])
def test_an_instruction_without_its_gold_is_named(cli, server, command):
    Path("bad.jsonl").write_bytes(changed(gold={}))
    message = cli(*command.split(), "bad.jsonl", code=2).err
    assert "other" in message and "answer" in message


def test_a_dataset_saved_on_windows_reads_the_same(cli):
    Path("windows.jsonl").write_bytes(b"\xef\xbb\xbf" + LINE.replace(b"\n", b"\r\n\r\n"))
    assert cli("show", "windows.jsonl", "--json").rows == [json.loads(LINE)]


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("build spidr", "spider"),
        ("build gsm8k --split dev", "test, train"),
        ("show nothing", "has shop"),
        ("show shop shop/9", "shop/0"),
        ("eval shop --model m --settings ful", "snowball"),
        ("report nothing", "sharder eval"),
    ],
)
def test_a_slip_gets_advice(cli, arguments, advice):
    write_shop()
    assert advice in cli(*arguments.split(), code=2).err


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)
@given(st.data())
def test_a_damaged_dataset_or_run_never_gives_a_traceback(cli, server, data):
    if not Path("run").exists():
        write_shop()
        server.respond = patient
        cli("eval", "shop", "--model", "m", "--runs", 1, "--out", "run")
    files = [
        "data/sharded/shop.jsonl",
        "run/run.json",
        "run/instructions.jsonl",
        "run/conversations.jsonl",
    ]
    path = Path(data.draw(st.sampled_from(files)))
    whole = path.read_bytes()
    start = data.draw(st.integers(0, len(whole)))
    end = start + data.draw(st.sampled_from([0, 1, 5, 100, 10_000]))
    path.write_bytes(whole[:start] + data.draw(st.binary(max_size=3)) + whole[end:])
    try:
        command = ("report", "run") if path.parent.name == "run" else ("show", "shop")
        assert cli(*command, code=None).code in (0, 2)
    finally:
        path.write_bytes(whole)
