"""The token limit is generous, and never passes for getting lost. Reasoning is never graded."""

import pytest

import sharder
from tests.support.chat_server import completion, error, said
from tests.support.shop import RIGHT, WRONG, patient, write_shop

EVAL = ("eval", "shop", "--model", "m", "--out", "run")
THOUGHT = "Let me see. The answer is 1000."
COUNTED = {"completion_tokens_details": {"reasoning_tokens": 7}}
FORMS = {
    "in a field": lambda text, end: completion(text, end, reasoning_content=THOUGHT),
    "in Ollama's field": lambda text, end: completion(text, end, reasoning=THOUGHT),
    "only counted": lambda text, end: completion(text, end, usage=COUNTED),
    "between tags": lambda text, end: completion(
        f"<think>{THOUGHT}" + (f"</think>{text}" if text else ""), end
    ),
    "in a part": lambda text, end: completion(
        [
            {"type": "thinking", "thinking": [{"type": "text", "text": THOUGHT}]},
            {"type": "text", "text": text},
        ],
        end,
    ),
    "out of sight": lambda text, end: completion(text, end),
}


def thinker(form="in a field"):
    """It needs more than 1,000 tokens."""

    def respond(body):
        has_room = body["max_tokens"] > 1000
        return FORMS[form](*((patient(body), "stop") if has_room else ("", "length")))

    return respond


def conversations():
    return list(sharder.Run.open("run").conversations())


def limits(server):
    return [body["max_tokens"] for body in server.requests]


@pytest.fixture(autouse=True)
def shop():
    write_shop()


def cut_off(body, text):
    return completion(text, "length", usage={"completion_tokens": body["max_tokens"]})


@pytest.mark.parametrize("form", FORMS)
def test_a_model_that_thinks_has_room_from_its_first_request(cli, server, form):
    server.respond = thinker(form)
    cli(*EVAL, "--runs", 2)
    assert set(limits(server)) == {16_000}
    assert {one.score for one in conversations()} == {100}


@pytest.mark.parametrize(("form", "limit"), [*((form, 10_000) for form in FORMS), (None, 1000)])
def test_the_papers_protocol_keeps_the_papers_limits(cli, server, form, limit):
    def respond(body):
        if body["model"] == "j":
            return {"kind": "answer_attempt", "answer": "71"}
        return thinker(form)(body) if form else RIGHT

    server.respond = respond
    for runs in (2, 3):
        cli(
            *EVAL, "--settings", "full", "--protocol", "paper", "--judge-model", "j", "--runs", runs
        )
    sent = [body["max_tokens"] for body in server.requests_to("m")]
    assert sent == ([1000] + [limit] * 3 if form else [1000] * 3)
    assert {one.score for one in conversations()} == {100}


def test_in_the_papers_protocol_a_cut_reply_earns_nothing_and_the_user_goes_on(cli, server):
    server.respond = lambda body: cut_off(body, RIGHT)
    cli(*EVAL, "--settings", "sharded", "--protocol", "paper", "--judge-model", "j", "--runs", 1)
    assert [(one.score, len(one.turns)) for one in conversations()] == [(0, 5)]


def test_a_reply_that_is_cut_off_is_never_graded_as_if_whole(cli, server):
    server.respond = lambda body: cut_off(body, "So the answer is 71. Wait, no, I should not")
    for _ in range(2):
        cli(*EVAL, "--runs", 1, "--max-tokens", 20)
        cli("score", "run")
    assert {(one.stop, one.score) for one in conversations()} == {("cut_off", None)}
    assert len(server.requests) == 3, "one each for Full, Concat and the first shard"
    episode = sharder.Episode("shop", "shop/0", "full")
    episode.reset()
    assert episode.step(sharder.Reply(raw=RIGHT, cut_off=True)).score == 0


@pytest.mark.parametrize("higher", [("--max-tokens", 500), ()])
@pytest.mark.parametrize("out", [("--out", "runs/a"), ()])
def test_a_higher_limit_pays_only_for_what_was_cut_off(cli, server, out, higher):
    write_shop(10)
    server.respond = lambda body: (
        cut_off(body, "First") if "Stall 3" in str(body) and body["max_tokens"] == 50 else RIGHT
    )
    command = ("eval", "shop", "--model", "m", "--settings", "full", "--runs", 8, *out)
    cli(*command, "--max-tokens", 50)
    assert "Estimate" in cli(*command, *higher, "--dry-run").out
    for _ in range(2):
        folder = cli(*command, *higher).err.split()[-1]
    assert len(server.requests) == 80 + 8
    (row,) = cli("report", folder, "--json").rows
    assert (row["performance"], row["conversations"]) == (100, 80)
    if out:
        assert "--max-tokens 40" in cli(*command, "--max-tokens", 40, code=2).err


@pytest.mark.parametrize(
    ("complaint", "limit"),
    [
        ("This model's maximum context length is 8192 tokens. You requested LIMIT tokens.", 4096),
        ("max_tokens is too large: LIMIT. This model supports at most 4096.", 4000),
        ("Invalid max_tokens value, it must be in [1, 4096]", 4000),
        ("The request exceeds the available context size.", 4000),
    ],
)
def test_the_default_is_lowered_once_to_fit_the_server(cli, server, complaint, limit):
    def respond(body):
        too_large = error(400, complaint.replace("LIMIT", str(body["max_tokens"])))
        return too_large if body["max_tokens"] > 4096 else patient(body)

    server.respond = respond
    cli(*EVAL, "--runs", 2, "--concurrency", 1)
    assert set(limits(server)[2:]) == {limit}
    assert {one.score for one in conversations()} == {100}
    assert f"at most {limit:,} tokens" in cli("report", "run", "--details").out


def test_a_long_conversation_gets_what_room_is_left(cli, server):
    def respond(body):
        if (asked := body["max_tokens"] + 700 * len(said(body))) > 4096:
            return error(400, f"The maximum context length is 4096. You requested {asked} tokens.")
        return patient(body)

    server.respond = respond
    cli(*EVAL, "--settings", "sharded", "--runs", 1)
    assert [one.score for one in conversations()] == [100]


def test_a_check_has_room_too(cli, server):
    server.respond = thinker()
    assert "1 passed" in cli("validate", "shop", "--model", "m", "--runs", 2).err


def test_a_cut_reply_fails_no_check(cli, server):
    server.respond = lambda body: (
        cut_off(body, "First") if "- Noor" in str(body) and body["max_tokens"] == 50 else RIGHT
    )
    command = ("validate", "shop", "--model", "m", "--runs", 2)
    cli(*command, "--max-tokens", 50, code=None)
    assert sharder.open_dataset("shop")["shop/0"].standing["concat"].passed is None
    assert "1 passed" in cli(*command, "--max-tokens", 500).err
    asked = [str(body["messages"]) for body in server.requests if "- Noor" not in str(body)]
    assert len(asked) <= 2, "Full's replies were whole"


@pytest.mark.parametrize("limit", [1000, 10_000])
def test_a_check_finds_the_replies_that_it_stored_under_an_earlier_default(cli, server, limit):
    server.respond = patient
    command = ("validate", "shop", "--model", "o3", "--runs", 2)
    cli(*command, "--max-tokens", limit)
    paid = len(server.requests)
    assert "1 passed" in cli(*command).err
    assert len(server.requests) == paid


def test_reasoning_is_stored_counted_and_shown_folded(cli, server):
    server.respond = lambda body: completion(RIGHT, usage=COUNTED, reasoning_content=THOUGHT)
    cli(*EVAL, "--settings", "full", "--runs", 1)
    (one,) = conversations()
    assert (one.score, one.turns[0].reasoning) == (100, THOUGHT)
    assert one.usage["assistant"].reasoning_tokens == 7
    folded = cli("show", "run", "shop/0").out
    assert "Reasoning (7 tokens)" in folded and THOUGHT not in folded
    assert THOUGHT in cli("show", "run", "shop/0", "--reasoning").out


@pytest.mark.parametrize("asked", [[], ["--keep-reasoning"]])
def test_reasoning_goes_back_only_if_the_user_asks(cli, server, asked):
    server.respond = lambda body: completion(WRONG, reasoning_content=THOUGHT)
    cli(*EVAL, "--settings", "sharded", "--runs", 1, *asked)
    assert str(server.requests[-1]).count(THOUGHT) == 4 * len(asked)
    assert said(server.requests[-1], "assistant") == [WRONG] * 4


def test_an_estimate_counts_reasoning_that_is_known_and_prices_the_rest_apart(cli, server):
    def written(**params):
        model = sharder.ModelSpec("m", params=params)
        experiment = sharder.Experiment(["shop"], [model], settings=["full"], runs=2, out="run")
        return sharder.estimate_evaluation(experiment)["assistant", "m"].output_tokens

    assert written() == written(reasoning_effort="none") == 600
    assert written(reasoning_effort="low") == written(chat_template_kwargs={"thinking": 1}) == 4600
    once = (*EVAL, "--settings", "full", "--runs", 1, "--price", "0,1000")
    assert "$2.00" in cli(*once, "--dry-run").err
