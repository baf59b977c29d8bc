"""One simulated assistant through Chat Completions, Responses and Messages, on strict servers."""

import json
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import sharder
from tests.conftest import ROOT, read_lines, write_lines
from tests.support import lost_assistants
from tests.support.chat_server import said
from tests.support.internals import listed_price, turn
from tests.support.known_assistants import answer, crates, forgets, waits
from tests.support.providers import Answer, ProviderServer, anthropic_error, openai_error

NAMES = {"chat": "open-model", "responses": "gpt-6.1-sol", "anthropic": "claude-sonnet-5-6"}
ROUTES = {"chat": "/v1/chat/completions", "responses": "/v1/responses", "anthropic": "/v1/messages"}
NATIVE = ("responses", "anthropic")
SCORES = {"full": 100, "concat": 100, "sharded": 0, "recap": 100, "snowball": 100}


@pytest.fixture
def provider(workspace):
    """Each API has a label of its own name."""
    rows = [crates(number) | {"context": {"text": f"Depot {number}."}} for number in range(2)]
    write_lines(workspace / "crates.jsonl", rows)
    with ProviderServer(lambda body: forgets(body["messages"])) as server:
        labels = (
            f'[models.{api}]\nname = "{name}"\napi = "{api}"\nbase_url = "{server.url}"\n'
            for api, name in NAMES.items()
        )
        Path("sharder.toml").write_text("".join(labels))
        yield server


def command(api, *options, dataset="crates.jsonl"):
    return ["eval", dataset, f"--model={api}", "--runs=1", "--out=run", *options]


def scores(cli):
    return {row["setting"]: row["performance"] for row in cli("report", "run", "--json").rows}


def carried(provider):
    replies = (m for body in provider.requests for m in body["messages"])
    return {bool(one.get("carried")) for one in replies if one["role"] == "assistant"}


@pytest.mark.parametrize("batch", [(), ("--batch",)], ids=["direct", "batch"])
@pytest.mark.parametrize("api", NAMES)
def test_every_api_gives_the_same_scores_and_pays_once(cli, provider, api, batch):
    for _ in range(2):
        cli(*command(api, *batch))
    assert scores(cli) == SCORES and provider.stored == 0
    assert provider.billed.total() == len(provider.billed) == 24
    assert {path for path, _ in provider.raw} == {ROUTES[api]}
    assert all("temperature" in why for why in provider.rejected)


@pytest.mark.parametrize(
    "moment", [("create", "before"), ("create", "after"), ("download", "after")]
)
@pytest.mark.parametrize("api", NATIVE)
def test_a_kill_in_a_batch_pays_for_nothing_twice(cli, provider, monkeypatch, api, moment):
    turn(monkeypatch, LISTING_DELAY=0)
    killed = threading.Event()

    def interfere(*now):
        if now == moment and len(provider.batches) >= 2 and not killed.is_set():
            killed.set()
            process.kill()
            return openai_error(500, "Gone.")
        return None

    provider.interfere = interfere
    process = subprocess.Popen([sys.executable, "-m", "sharder", *command(api, "--batch")])
    assert process.wait() == -9
    cli(*command(api, "--batch"))
    assert scores(cli) == SCORES and set(provider.billed.values()) == {1}


@pytest.mark.parametrize("api", NATIVE)
def test_reasoning_is_stored_and_carried_unless_it_is_dropped(cli, provider, api):
    cli(*command(api, "--settings=sharded"))
    provider.requests.clear()
    cli(*command(api, "--settings=recap"))
    assert carried(provider) == {True}
    assert "earlier reasoning sent back" in cli("report", "run", "--details").out
    provider.requests.clear()
    cli(*command(api, "--drop-reasoning"), code=2)
    cli(*command(api, "--drop-reasoning", "--out=dropped"))
    assert carried(provider) == {False}
    conditions = {row["condition"] for row in cli("report", "run", "dropped", "--json").rows}
    assert conditions == {"no --drop-reasoning", "--drop-reasoning"}


@pytest.mark.parametrize("api", NATIVE)
def test_a_changed_history_never_sends_reasoning_that_was_bound_to_another(cli, provider, api):
    def shout(messages, model):
        return model([one | {"content": one["content"] + "!"} for one in messages[-3:]])

    assistant = lost_assistants.Assumes(2)
    provider.respond = lambda body: assistant(body["messages"])
    dataset = lost_assistants.write_crates(Path("crates.jsonl"), 1)
    model = sharder.ModelSpec(NAMES[api], provider.url, api=api, label=api)
    options = {"settings": ["full", "sharded"], "runs": 1, "mitigations": [shout, "rewrite"]}
    assert not sharder.evaluate(sharder.Experiment(dataset, model, out="run", **options)).failures
    assert [row["turn"] for row in cli("explain", "run", "--json").rows] == [2]
    cli("fork", "run", "crates/0", "--turn=2", "--drop", "--runs=1")
    assert all("temperature" in why for why in provider.rejected)


@pytest.mark.parametrize("options", [(), ("--drop-reasoning",)])
@pytest.mark.parametrize("api", NATIVE)
def test_native_tools(cli, provider, api, options):
    dataset = ROOT / "data/sharded/bfcl-starter.jsonl"
    [first, *_] = sharder.open_dataset(dataset)
    gold = [next(iter(call.items())) for call in first.gold["calls"]]
    calls = [
        (name.replace(".", "_"), {k: v[0] for k, v in args.items() if v[0] != ""})
        for name, args in gold
    ]
    provider.respond = lambda body: Answer(
        "", calls if first.texts[-1] in str(said(body)) else calls[:1]
    )
    cli(
        *command(
            api,
            "--native-tools",
            "--limit=1",
            "--settings=sharded,recap",
            *options,
            dataset=dataset,
        )
    )
    assert scores(cli) == {"sharded": 100, "recap": 100}


@pytest.mark.parametrize(
    "options", [(), ("--drop-reasoning",), ("--batch",), ("--max-tokens=30000",)], ids=str
)
@pytest.mark.parametrize("api", NATIVE)
def test_a_turn_of_several_tool_steps_keeps_its_reasoning(cli, provider, api, options):
    dataset, seen = ROOT / "data/sharded/spider-starter.jsonl", []
    steps = [
        Answer("Let me look.", [("run_sql", {"query": f"SELECT {n}"}) for n in (1, 2)]),
        Answer("", [("run_sql", {"query": "SELECT 3"})]),
        Answer("Which one?"),
    ]

    def respond(body):
        if body["max_completion_tokens"] == 16:  # a probe, since dropping shortens the prompt
            return "Hello."
        messages = body["messages"]
        start = max(at for at, one in enumerate(messages) if one["role"] == "user")
        own = [one for one in messages[start:] if one["role"] == "assistant"]
        earlier = [one for one in messages[:start] if one["role"] == "assistant"]
        seen.append(([one.get("carried") for one in earlier], [one.get("carried") for one in own]))
        return steps[len(own)]

    provider.respond, provider.redacts = respond, True
    for _ in range(2):
        cli(*command(api, "--tools", "--limit=1", "--settings=sharded", *options, dataset=dataset))
    [row] = read_lines("run/conversations.jsonl")
    for own in row["turns"]:
        results = [one["text"] for step in own["steps"] for one in step["results"]]
        assert results == ["1\n1", "2\n2", "3\n3"]
    assert len(seen) == 3 * len(row["turns"]) > 3
    assert {one for _, own in seen for one in own} == {True}
    assert {bool(one) for earlier, _ in seen for one in earlier} == {
        "--drop-reasoning" not in options
    }
    assert all("temperature" in why for why in provider.rejected)


@pytest.mark.parametrize("call", [("run sql!", "{}"), ("run_sql", '{"query": ')])
def test_a_call_that_no_server_would_take_back_goes_back_mended(cli, provider, call):
    dataset = ROOT / "data/sharded/spider-starter.jsonl"
    provider.respond = lambda body: "No idea." if said(body, "tool") else Answer("", [call])
    cli(*command("responses", "--tools", "--limit=1", "--settings=full", dataset=dataset))
    [sent] = (one for one in provider.raw[-1][1]["input"] if one.get("type") == "function_call")
    assert sent["name"].isidentifier() and isinstance(json.loads(sent["arguments"]), dict)


def test_replies_keep_their_phase_when_their_reasoning_is_dropped(cli, provider):
    cli(*command("responses", "--settings=sharded", "--limit=1", "--drop-reasoning"))
    replies = [one for one in provider.raw[-1][1]["input"] if one["role"] == "assistant"]
    assert [one["phase"] for one in replies] == ["final_answer"] * 4


def test_an_older_model_gets_only_what_it_takes(cli, provider):
    Path("sharder.toml").write_text(
        f'[models.old]\nname = "gpt-4.1"\napi = "responses"\nbase_url = "{provider.url}"\n'
    )
    cli(*command("old"))
    assert scores(cli) == SCORES
    assert provider.raw[-1][1].keys().isdisjoint(["include", "prompt_cache_options"])
    assert "reasoning sent back" not in " ".join(cli("report", "run", "--details").out.split())


@pytest.mark.parametrize("field", ["prompt_cache_key", "phase", "include"])
def test_another_responses_server_may_refuse_what_is_optional(cli, provider, field):
    def respond(body):
        is_sent = f'"{field}"' in json.dumps(provider.raw[-1][1])
        refusal = openai_error(400, f"property '{field}' is unsupported")
        return refusal if is_sent else forgets(body["messages"])

    provider.respond = respond
    cli(*command("responses", "--drop-reasoning", "--concurrency=1"))
    assert scores(cli) == SCORES


@pytest.mark.parametrize("api", NATIVE)
def test_an_effort_that_the_model_lacks_stops_the_run(cli, provider, api):
    assert "reasoning_effort" in cli(*command(api, "--param=reasoning_effort=none"), code=2).err
    assert not provider.billed


@pytest.mark.parametrize("api", NATIVE)
def test_a_judge_gets_structured_output(cli, provider, api):
    def respond(body):
        if "response_format" in body:
            return {"kind": "answer_attempt", "answer": "510"}
        return "Perhaps 510, or 7 if the vans are small."

    provider.respond = respond
    cli(*command("chat", "--settings=full", "--limit=1", f"--judge-model={api}"))
    [row] = read_lines("run/conversations.jsonl")
    assert (row["score"], row["turns"][0]["grade"]["by"]) == (100, "judge")


@pytest.mark.parametrize(
    ("api", "sent"),
    [
        ("responses", {"reasoning": {"effort": "high"}, "max_output_tokens": 30000}),
        ("anthropic", {"output_config": {"effort": "high"}, "max_tokens": 30000, "stream": True}),
    ],
)
def test_a_parameter_means_the_same_in_every_api(cli, provider, api, sent):
    cli(*command(api, "--param=reasoning_effort=high", "--max-tokens=30000"))
    assert provider.raw[-1][1].items() >= sent.items() and scores(cli) == SCORES
    assert carried(provider) == {True}


@pytest.mark.parametrize(
    ("reply", "stop", "code"),
    [
        (Answer(answer(510), finish="length"), "cut_off", 0),
        (Answer(answer(510), finish="pause_turn"), None, 1),
        (Answer("", finish="length"), None, 1),
    ],
)
@pytest.mark.parametrize("api", NATIVE)
def test_what_is_no_measurement_gets_no_score(cli, provider, api, reply, stop, code):
    if api == "responses" and reply.finish == "pause_turn":
        reply = Answer(reply.text, finish="steered")
    provider.respond = lambda body: reply
    cli(*command(api, "--settings=full", "--limit=1", "--max-tokens=16"), code=code)
    assert [(row["stop"], row["score"]) for row in read_lines("run/conversations.jsonl")] == [
        (stop, None)
    ] * bool(stop)


@pytest.mark.parametrize(
    ("status", "message", "code", "stops"),
    [
        (400, "Your credit balance is too low to access the Anthropic API.", 2, []),
        (400, "prompt is too long: 250000 tokens > 200000 maximum", 0, ["context_length"]),
        (529, "Overloaded", 0, ["solved"]),
    ],
)
def test_anthropics_errors(cli, provider, status, message, code, stops):
    def respond(body):
        is_over = status == 529 and len(provider.requests) > 1
        return waits(body["messages"]) if is_over else anthropic_error(status, message)

    provider.respond = respond
    cli(*command("anthropic", "--settings=full", "--limit=1"), code=code)
    assert [row["stop"] for row in read_lines("run/conversations.jsonl")] == stops


@pytest.mark.parametrize("api", NATIVE)
def test_a_long_prefix_is_cached_priced_and_foreseen(cli, provider, api):
    context = {"text": "The depot is large. " * 2000}
    rows = [crates(number) | {"task": "exact", "context": context} for number in range(6)]
    write_lines(Path("crates.jsonl"), [row | {"gold": {"answers": ["x"]}} for row in rows])
    provider.respond, provider.reasons = lambda body: "Go on? " * 171, False
    model = sharder.ModelSpec(NAMES[api], provider.url, api=api, price=sharder.Price(2, 0, 0.2))

    def cost(out):
        experiment = sharder.Experiment("crates.jsonl", model, settings="sharded", runs=1, out=out)
        forecast = sharder.estimate_evaluation(experiment)["assistant", model.name]
        return sharder.evaluate(experiment).usage["assistant"].cost, forecast.cost

    cached, foreseen = cost("cached")
    provider.caches = False
    assert cached < 0.2 * cost("plain")[0] and foreseen == pytest.approx(cached, rel=0.15)


@pytest.mark.parametrize("api", NATIVE)
def test_later_turns_and_recap_read_the_history_from_the_cache(cli, provider, api):
    row = crates(0) | {"task": "exact", "gold": {"answers": ["x"]}}
    row["shards"][0]["text"] += " The depot is large." * 2000
    write_lines(Path("crates.jsonl"), [row])
    provider.respond, provider.reasons = lambda body: "Go on? " * 171, False
    model = sharder.ModelSpec(NAMES[api], provider.url, api=api, price=sharder.Price(1e6, 0, 0))
    experiment = sharder.Experiment("crates.jsonl", model, settings=["sharded", "recap"], runs=1)
    foreseen = sharder.estimate_evaluation(experiment)["assistant", model.name].cost
    cost = sharder.evaluate(experiment).usage["assistant"].cost
    # The 10,000 tokens are written to the cache once, and said again in Recap's own turn.
    assert 22_500 < cost < 27_000 and foreseen == pytest.approx(cost, rel=0.15)


@pytest.mark.parametrize("name", ["gpt-6-sol", "unlisted"])
def test_cached_tokens_that_a_gateway_counts_apart_are_priced(name):
    price = listed_price(name, "https://api.openai.com/v1") or sharder.Price(2, 10, 0.2)
    assert price.cost(10, 0, 1000) == pytest.approx((10 * 2 + 1000 * 0.2) / 1e6)


@pytest.mark.parametrize("api", NATIVE)
def test_a_prompt_that_is_sent_once_is_not_written_to_the_cache(cli, provider, api):
    write_lines(Path("crates.jsonl"), [crates(0, "The depot is large. " * 2000)])
    spec = sharder.ModelSpec(NAMES[api], provider.url, api=api, price=sharder.Price(1e6, 0))
    experiment = sharder.Experiment("crates.jsonl", spec, settings="full", runs=1)
    used = sharder.evaluate(experiment).usage["assistant"]
    assert used.cost == used.input_tokens > 9000


@pytest.mark.parametrize("field", ["reasoning", "reasoning_content"])
def test_a_chat_server_gets_reasoning_back_in_the_field_that_it_used(cli, provider, field):
    provider.reasoning_field = field
    cli(*command("chat", "--keep-reasoning"))
    assert carried(provider) == {True} and not provider.rejected
    assert read_lines("run/conversations.jsonl")[0]["turns"][0]["reasoning"] == "Let me think."


def test_a_server_that_takes_no_reasoning_back_stops_the_run(cli, provider):
    provider.reasoning_field = "reasoning"
    refusal = "property 'reasoning' is unsupported"
    provider.respond = lambda body: openai_error(400, refusal) if said(body, "assistant") else "?"
    assert "--keep-reasoning" in cli(*command("chat", "--keep-reasoning"), code=2).err


def test_a_server_that_demands_a_stream_gets_one(cli, provider):
    provider.streams_above, provider.reasoning_field = 4096, "reasoning"
    cli(*command("chat"))
    assert scores(cli) == SCORES and provider.raw[-1][1]["max_tokens"] == 16000
    [row, *_] = read_lines("run/conversations.jsonl")
    assert (
        row["turns"][0]["reasoning"] == "Let me think."
        and row["usage"]["assistant"]["output_tokens"]
    )


@pytest.mark.parametrize("batch", [(), ("--batch",)], ids=["direct", "batch"])
def test_a_model_that_exists_only_in_responses_runs(cli, provider, batch):
    cli(*command("gpt-5.5-pro", f"--base-url={provider.url}", *batch))
    assert scores(cli) == SCORES and "Responses API" in cli("report", "run", "--details").out


def test_the_makers_address_gets_its_api_but_a_stored_run_keeps_its_own(cli, provider, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", provider.url)
    cli(*command("gpt-6-luna", "--settings=full"))
    turn(monkeypatch, is_openai=lambda address: True)
    routes = {}
    for name, options in {"run": (), "new": (), "seeded": ("--param=seed=7",)}.items():
        cli(*command("gpt-6-luna", "--settings=sharded", f"--out={name}", *options))
        routes[name] = provider.raw[-1][0]
    assert routes == {"run": ROUTES["chat"], "new": ROUTES["responses"], "seeded": ROUTES["chat"]}
    conditions = {row["condition"] for row in cli("report", "run", "new", "--json").rows}
    assert conditions == {"chat API", "responses API"}


def test_claude_goes_to_anthropic_with_its_key_alone(cli, provider, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for-openai")
    assert "ANTHROPIC_API_KEY" in cli(*command("claude-haiku-5-5"), code=2).err
    monkeypatch.setenv("ANTHROPIC_BASE_URL", provider.url.removesuffix("/v1"))
    monkeypatch.setenv("ANTHROPIC_API_KEY", "for-anthropic")
    cli(*command("claude-haiku-5-5", "--settings=full"))
    sent = json.dumps(dict(provider.headers[-1]))
    assert "for-anthropic" in sent and "for-openai" not in sent
    assert sharder.make_report("run").usage["assistant", "claude-haiku-5-5"].cost > 0
