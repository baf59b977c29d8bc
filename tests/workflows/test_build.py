"""Building with rules and with a model, and building again."""

import json
import shutil
import tomllib
from pathlib import Path

import pytest

import sharder
from tests.conftest import ROOT, SOURCES, STARTER, read_lines, write_lines
from tests.support.chat_server import completion, error, said
from tests.support.shop import FULL, RIGHT, SHARDS, WRONG, patient

SEGMENTS = [*SHARDS[1:], SHARDS[0]]
SOUND = [(5, SHARDS[0]), *enumerate(SHARDS[1:], 1)]
LOSSY = [*SOUND[:4], (4, "Melons have a price too.")]
BUILD = ("build", "gsm8k", "--from", "test.jsonl")
DATASET = Path("data/sharded/gsm8k.jsonl")


def messages(pairs):
    return {"messages": [{"segment": number, "text": text} for number, text in pairs]}


@pytest.fixture
def drafter(server):
    """Scripts a model's segmentings and its drafts. The last of each is repeated."""

    def script(segmentings=({"segments": SEGMENTS},), drafts=(SOUND,), solver=patient):
        queues = {"segments": list(segmentings), "messages": list(map(messages, drafts))}

        def respond(body):
            if "response_format" not in body:
                return solver(body)
            queue = queues[body["response_format"]["json_schema"]["schema"]["required"][0]]
            return queue.pop(0) if len(queue) > 1 else queue[0]

        server.respond = respond

    write_lines(Path("test.jsonl"), [{"question": FULL, "answer": "12*3+7*5=71\n#### 71"}])
    script()
    return script


def built():
    return sharder.Dataset(DATASET)["gsm8k/0"]


@pytest.mark.parametrize("source", SOURCES)
def test_every_starter_set_builds_passes_and_is_evaluated(cli, server, source):
    assert "rule-based" in cli("build", source, "--starter").err
    rows = cli("validate", f"{source}-starter", "--json").rows
    assert len(rows) >= 3 and all(row["passed"] and "-starter/" in row["id"] for row in rows)
    for instruction in sharder.open_dataset(f"{source}-starter"):
        assert all(
            instruction.full[slice(*shard.span)].strip()
            for shard in instruction.shards
            if shard.span
        )
    world = ["--environment=sharder.shop:Shop"] * (source == "storefront")
    cli("eval", f"{source}-starter", "--model=m", "--limit=1", "--runs=1", "--out=run", *world)
    assert [row["conversations"] for row in cli("report", "run", "--json").rows] == [1] * 5


def test_own_starter_data_takes_a_name(cli):
    cli("build", "custom", "--starter", "--name", "dogs", "--ids", "3")
    assert sharder.open_dataset("dogs-starter").ids == ["dogs-starter/3"]


def test_building_again_adds_what_is_missing_and_keeps_edits_and_reviews(cli):
    path = Path("data/sharded/gsm8k-starter.jsonl")
    cli("build", "gsm8k", "--starter", "--limit", 3)
    cli("review", path, "--reject", "gsm8k-starter/1", "--reviewer", "a test")
    rows = read_lines(path)
    rows[0]["shards"][1]["text"] += " Really."
    write_lines(path, rows)
    cli("build", "gsm8k", "--starter", "--limit", 5, "--redraft")
    first, second, *others = sharder.Dataset(path)
    assert first.texts[1].endswith("Really.") and first.passed
    assert second.review == "rejected" and len(others) == 3
    before = path.read_bytes()
    assert "already there" in cli("build", "gsm8k", "--starter", "--limit", 5).out
    assert path.read_bytes() == before


def test_an_impossible_download_builds_nothing_and_pays_nothing(cli, hub, server):
    for options in ((), ("--dry-run",)):
        said = cli("build", "spider", "--model", "m", *options, code=2).err
        assert "--from" in said and "sharder build spider --starter" in said
    assert not server.requests and not Path("data").exists()


def test_an_item_with_an_empty_part_is_left_out_and_counted(cli, drafter, server):
    write_lines(Path("test.jsonl"), [{"question": " ", "answer": "#### 71"}])
    assert "empty" in cli(*BUILD, "--model", "m", code=1).out
    assert not server.requests


def test_data_raw_is_used_and_the_dataset_then_stands_alone(cli, server):
    shutil.copytree(STARTER / "spider", "data/raw/spider")
    cli("build", "spider", "--limit", 1)
    shutil.rmtree("data/raw")
    (instruction,) = sharder.open_dataset("spider")
    assert instruction.id == "spider/0" and len(list(Path("data/sharded/files").iterdir())) == 1
    server.respond = lambda body: f"```sql\n{instruction.gold['sql']}\n```"
    cli("eval", "spider", "--model", "m", "--settings", "full", "--runs", 1)
    assert cli("report", "spider", "--json").rows[0]["performance"] == 100


def test_other_data_never_joins_a_dataset_silently(cli, drafter):
    cli(*BUILD)
    write_lines(Path("test.jsonl"), [{"question": FULL.replace("12", "13"), "answer": "#### 74"}])
    assert "another --out" in cli(*BUILD, code=2).err
    assert built().full == FULL


def test_a_bad_row_is_found_before_anything_is_paid(cli, drafter, server):
    with Path("test.jsonl").open("a") as file:
        file.write('{"question": "Why?"}\n')
    assert 'test.jsonl, line 2: the field "answer"' in cli(*BUILD, "--model", "m", code=2).err
    assert server.requests == []


def test_a_model_segments_then_rephrases_and_is_paid_once(cli, drafter, server):
    for again in ((), ("--redraft",)):
        cli(*BUILD, "--model", "m", *again)
    instruction = built()
    assert len(server.requests) == 2 and "71" not in str(server.requests)
    assert instruction.texts == list(SHARDS)
    assert [FULL[slice(*s.span)] for s in instruction.shards] == [t[:-1] for t in SHARDS]
    origin = instruction.origin
    assert (origin.model, origin.tries, bool(origin.prompts), bool(instruction.revision)) == (
        "m",
        1,
        True,
        True,
    )


@pytest.mark.parametrize(
    ("broken", "complaint"),
    [
        (lambda: "Sure!", "JSON"),
        (lambda: {"segments": "all"}, "$.segments"),
        (lambda: completion(json.dumps({"segments": SEGMENTS})[:60], "length"), "cut off"),
        (lambda: {"segments": [*SEGMENTS, "Noor owns a goat"]}, "Noor owns a goat"),
        (lambda: {"segments": [*SEGMENTS, "12 pears"]}, "overlaps"),
    ],
)
def test_a_broken_reply_is_asked_for_again_with_its_error(cli, drafter, server, broken, complaint):
    drafter(segmentings=[broken(), {"segments": SEGMENTS}])
    cli(*BUILD, "--model", "m")
    assert complaint in said(server.requests[1])[-1]
    assert built().texts == list(SHARDS)


def test_no_segment_may_go_without_a_message(cli, drafter, server):
    drafter(drafts=[SOUND[:4], SOUND])
    cli(*BUILD, "--model", "m")
    assert "no message: [4]" in said(server.requests[2])[-1]


@pytest.mark.parametrize(
    ("segmenting", "reason"),
    [({"segments": SEGMENTS[:2]}, "3 shards"), ("No.", "format")],
)
def test_a_dropped_item_has_a_reason_and_is_not_paid_for_again(
    cli, drafter, server, segmenting, reason
):
    drafter(segmentings=[segmenting])
    assert reason in cli(*BUILD, "--model", "m", code=1).out
    paid = len(server.requests)
    cli(*BUILD, "--model", "m", code=1)
    assert len(server.requests) == paid


def test_a_failed_request_is_tried_again_by_the_next_build(cli, drafter):
    drafter(segmentings=[error(400, "odd"), {"segments": SEGMENTS}])
    assert "HTTP 400: odd" in cli(*BUILD, "--model", "m", code=1).out
    cli(*BUILD, "--model", "m")
    assert built().passed


def test_findings_go_back_to_the_drafter(cli, drafter, server):
    drafter(drafts=[LOSSY, SOUND])
    assert "repair" in cli(*BUILD, "--model", "m").out
    assert "No shard has the 5 of" in said(server.requests[2])[-1]  # a prompt: it must not change
    assert (built().passed, built().origin.tries) == (True, 2)


def test_what_still_fails_is_kept_flagged_at_its_best(cli, drafter, server):
    worse = [*LOSSY[:3], (3, "Noor buys melons."), LOSSY[4]]
    drafter(drafts=[worse, LOSSY, [*worse[:4], (4, "Melons cost coins.")]])
    cli(*BUILD, "--model", "m")
    assert len(server.requests) == 1 + 3
    assert (built().flagged, built().origin.tries) == (True, 3)
    assert built().texts == [text for _, text in LOSSY]


def test_verify_repairs_what_concat_fails_and_reuses_fulls_runs(cli, drafter, server):
    odd = [*SOUND[:4], (4, "A melon costs 5 coins, mind.")]
    drafter(drafts=[odd, SOUND], solver=lambda body: WRONG if "mind" in said(body)[0] else RIGHT)
    cli(*BUILD, "--model", "m", "--verify")
    verdict = built().standing["concat"]
    assert (verdict.passed, verdict.model, built().origin.tries) == (True, "m", 2)
    assert sum(said(body) == [FULL] for body in server.requests) <= 10


def test_a_dry_run_of_a_build_leaves_no_trace(cli, drafter, server):
    verified = cli(*BUILD, "--model", "m", "--verify", "--dry-run")
    assert "drafter" in verified.out and "Concat-equals-Full" in verified.err
    assert "Concat-equals-Full" not in cli(*BUILD, "--model", "m", "--dry-run").err
    assert server.requests == [] and not Path("data").exists()


def test_the_examples_in_each_guide_are_real_excerpts():
    files = ROOT.glob("sharder/tasks/**/*.toml")
    guides = [tomllib.loads(file.read_text("utf-8")) for file in files]
    assert guides
    for example in (example for guide in guides for example in guide["examples"]):
        assert len(example["shards"]) >= 3
        assert all(shard["segment"] in example["full"] for shard in example["shards"])


def test_a_lost_sentence_gets_a_segment_in_the_repair(cli, drafter, server):
    drafter([{"segments": [*SEGMENTS[:3], SHARDS[0]]}], [[(4, SHARDS[0]), *SOUND[1:4]], SOUND])
    cli(*BUILD, "--model", "m")
    assert f"4. {SHARDS[4][:-1]}" in said(server.requests[2])[-1]
    assert built().passed


def test_text_without_spaces_has_excerpts_too(cli, drafter):
    segments = ["小明有5个苹果", "他吃了2个", "还剩几个"]
    write_lines(Path("test.jsonl"), [{"question": "".join(segments), "answer": "#### 3"}])
    drafter([{"segments": segments}], [[(3, segments[2]), (1, segments[0]), (2, segments[1])]])
    cli(*BUILD, "--model", "m")
    assert [shard.span for shard in built().shards] == [(12, 16), (0, 7), (7, 12)]


@pytest.mark.parametrize("nearly", ["Noor also buy 7 melons", "Noor also buys 7 melons market"])
def test_a_nearly_exact_excerpt_costs_no_second_request(cli, drafter, server, nearly):
    drafter([{"segments": [*SEGMENTS[:2], nearly, *SEGMENTS[3:]]}])
    cli(*BUILD, "--model", "m")
    assert len(server.requests) == 2
    assert "Noor also buys 7 melons" in FULL[slice(*built().shards[3].span)]


def test_building_again_does_not_undo_a_later_validation(cli, drafter):
    drafter(solver=lambda b: WRONG if b["model"] == "weak" and said(b) != [FULL] else RIGHT)
    cli(*BUILD, "--verify-model", "weak", code=None)
    assert built().flagged
    cli("validate", "gsm8k", "--model", "strong")
    assert "`sharder validate`" in cli(*BUILD, "--verify-model", "weak").err
    assert built().passed and built().standing["concat"].model == "strong"


def test_a_judge_that_breaks_its_format_fails_an_item_and_does_not_drop_it(cli, server):
    write_lines(Path("own.jsonl"), [{"question": FULL, "answer": "71"}])
    server.respond = lambda body: {"faults": []} if body["model"] == "j" else RIGHT
    options = ("--scorer", "judge", "--verify-model", "m", "--judge-model", "j")
    outcome = cli("build", "custom", "--from", "own.jsonl", *options, code=1)
    assert "unfinished" in outcome.out and "dropped" not in outcome.out


def test_a_sample_replaces_what_is_dropped_and_names_it(cli):
    def row(n):
        return f"Ann has {n} pears. Bo has 4 plums. " * (n % 2) + f"What is {n} and 4?"

    Path("own.csv").write_text("question,answer\n" + "".join(f"{row(n)},7\n" for n in range(5, 25)))
    for _ in range(2):
        told = cli("build", "custom", "--from=own.csv", "--sample=6").out
        assert len(sharder.open_dataset("custom")) == 6 and "custom/" in told
