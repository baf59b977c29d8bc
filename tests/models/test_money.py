"""Money and keys stay where the user put them."""

import asyncio
from datetime import UTC, datetime
from pathlib import Path

import pytest
from aiohttp import web
from genai_prices import Usage, calc_price

import sharder
from tests.support.chat_server import ChatServer, completion
from tests.support.internals import listed_price, transport_for, turn
from tests.support.shop import RIGHT, write_shop

FULL = ("eval", "shop", "--model", "m", "--settings", "full", "--out", "run")


@pytest.fixture(autouse=True)
def shop():
    write_shop()


@pytest.mark.parametrize(
    "thought",
    [lambda n: 20_000, lambda n: 20_000 * (n > 1), lambda n: (1000, 9000, 20_000)[n % 3]],
    ids=["always", "after the first", "unevenly"],
)
@pytest.mark.parametrize("limit", [(), ("--max-tokens", 1000)])
def test_the_cap_holds_when_reasoning_is_billed_past_the_limit(cli, server, thought, limit):
    billed = []

    async def respond(body):
        billed.append(tokens := 10 + thought(len(server.requests)))
        await asyncio.sleep(0.1)
        return completion(RIGHT, usage={"total_tokens": 100 + tokens})

    server.respond = respond
    budget = ("--price", "0,10", "--max-cost", 1, "--concurrency", 64)
    cli(*FULL, "--runs", 200, *budget, *limit, code=2)
    assert 0.7 < sum(billed) * 10 / 1e6 <= 1 + 0.2001


def test_a_cap_below_the_most_that_a_reply_can_cost_is_still_used(cli, server):
    server.respond = lambda body: RIGHT
    cli(*FULL, "--runs", 40, "--price", "0,1000", "--max-cost", 0.105, code=2)  # a cent a reply
    assert len(server.requests) == 10


@pytest.mark.parametrize("price", ["2,-10", "nan,nan", "1,inf", "m=1,1,-1"])
def test_a_price_that_would_switch_the_cap_off_is_refused(cli, server, price):
    cli(*FULL, "--price", price, "--max-cost", 1, code=2)
    assert server.requests == []
    with pytest.raises(sharder.SharderError):
        sharder.Price(2, -10)


def test_a_cap_that_is_no_number_is_refused(cli, server):
    cli(*FULL, "--price", "1,1", "--max-cost", "nan", code=2)
    assert server.requests == []


def test_a_price_by_the_hour_is_that_of_the_replys_time():
    price, tokens = listed_price("deepseek-v4-pro", ""), Usage(input_tokens=1000, output_tokens=50)
    times = [datetime(2026, 12, 30, hour, tzinfo=UTC) for hour in range(24)]
    listed = [calc_price(tokens, "deepseek-v4-pro", genai_request_timestamp=t) for t in times]
    costs = [price.at_time(time).cost(1000, 50) for time in times]
    assert costs == pytest.approx([float(one.total_price) for one in listed])
    assert len(set(costs)) > 1


ELSEWHERE, AZURE = "http://llm.invalid/v1", "https://lab.openai.azure.com"


@pytest.mark.parametrize(
    ("base_url", "key_env", "environment", "key"),
    [
        (None, None, {}, "for-openai"),
        ("https://eu.api.openai.com/v1", None, {}, "for-openai"),
        ("http://localhost:8000/v1", None, {}, "for-openai"),
        (None, None, {"OPENAI_BASE_URL": ELSEWHERE}, "for-openai"),
        (None, None, {"AZURE_OPENAI_ENDPOINT": AZURE}, "for-azure"),
        (ELSEWHERE, "OPENAI_API_KEY", {}, "for-openai"),
        (ELSEWHERE, None, {}, "none"),
        (ELSEWHERE, None, {"OPENAI_BASE_URL": "https://llm.invalid/v1"}, "none"),
        ("http://api.openai.com/v1", None, {}, "none"),
        ("https://api.openai.com.llm.invalid/v1", None, {}, "none"),
        ("https://localhost@llm.invalid/v1", None, {}, "none"),
        ("https://other.openai.azure.com", None, {"AZURE_OPENAI_ENDPOINT": AZURE}, "none"),
    ],
)
def test_a_key_goes_only_to_the_server_that_it_is_for(
    monkeypatch, base_url, key_env, environment, key
):
    """The transport is only made, so nothing is sent to these hosts."""
    keys = {"OPENAI_API_KEY": "for-openai", "AZURE_OPENAI_API_KEY": "for-azure"}
    for name, value in (keys | environment).items():
        monkeypatch.setenv(name, value)
    headers = transport_for(sharder.ModelSpec("m", base_url, api_key_env=key_env)).headers()
    assert [value.removeprefix("Bearer ") for value in headers.values()] == [key]


def test_a_server_that_gets_no_key_gets_no_other_secret_header(cli, server, monkeypatch):
    turn(monkeypatch, is_this_machine=lambda _: False)
    monkeypatch.delenv("OPENAI_BASE_URL")
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "a-secret-value")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gate: a-secret\nAuthorization: Bearer a-secret")
    cli(*FULL, "--runs", 2, "--base-url", server.url)
    assert len(server.headers) == 2 and "secret" not in str(server.headers)


def test_the_environments_headers_go_with_its_key(cli, server, monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "org")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gate: a:b")
    cli(*FULL, "--runs", 1)
    assert [server.headers[0][name] for name in ("OpenAI-Organization", "X-Gate")] == ["org", "a:b"]


def test_a_password_and_a_query_in_the_address_are_sent_and_never_stored(cli, server):
    address = server.url.replace("//", "//me:a-secret@") + "?key=a-secret"
    cli(*FULL, "--runs", 1, "--base-url", address)
    assert server.paths == ["/v1/chat/completions?key=a-secret"]
    assert server.headers[0]["Authorization"].startswith("Basic ")
    assert not any(b"secret" in file.read_bytes() for file in Path("run").iterdir())


@pytest.mark.parametrize(("bypassed", "direct"), [("", 0), ("127.0.0.1", 1)])
def test_the_environments_proxy_is_used(cli, server, monkeypatch, bypassed, direct):
    with ChatServer() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1"))
        monkeypatch.setenv("no_proxy", bypassed)
        monkeypatch.delenv("NO_PROXY", raising=False)
        cli(*FULL, "--runs", 1)
    assert (len(server.requests), len(proxy.requests)) == (direct, 1 - direct)


def test_azures_key_does_not_follow_a_redirect(cli, server, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", server.url.removesuffix("/v1"))
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "azure-key")
    with ChatServer() as other:
        server.respond = lambda _: web.Response(status=307, headers={"Location": other.url})
        cli(*FULL, "--runs", 1, code=1)
    assert other.requests == []


def test_an_error_that_is_billed_counts_against_the_cap(cli, server, monkeypatch):
    turn(monkeypatch, FIRST_PAUSE=0.001)
    usage = {"prompt_tokens": 100, "completion_tokens": 10}
    failure = {"choices": [{"error": {"message": "upstream", "code": 502}}], "usage": usage}
    server.respond = lambda body: web.json_response(failure)
    cli(*FULL, "--max-tokens", 10, "--price", "0,1000", "--max-cost", 0.055, code=2)
    assert len(server.requests) == 5


@pytest.mark.parametrize("count", [0, -1])
def test_placeholders_for_counts_do_not_lift_the_cap(cli, server, count):
    usage = {"prompt_tokens": count, "completion_tokens": count}
    server.respond = lambda body: completion(RIGHT, usage=usage)
    cli(*FULL, "--max-tokens", 10, "--price", "0,1000", "--max-cost", 0.055, code=2)
    assert len(server.requests) == 5


def test_a_gateways_header_does_not_go_along_with_another_key(cli, server, monkeypatch):
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gate: a-secret")
    monkeypatch.setenv("OTHER_KEY", "other")
    cli(*FULL, "--runs", 1, "--api-key-env", "OTHER_KEY")
    assert "secret" not in str(server.headers)


@pytest.mark.parametrize(
    "mistake",
    [
        *(("--base-url", f"http://{at}/v1") for at in ("127.0.0.1:80x", "127.0.0.1:99999", "[::1")),
        ("--api-key-env", "TORN_KEY"),
        ("--ids", ""),
        ("--gradual", 1),
    ],
)
def test_a_slip_is_refused_before_anything_is_sent(cli, server, monkeypatch, mistake):
    monkeypatch.setenv("TORN_KEY", "a-sec\nret")
    assert "a-sec" not in cli(*FULL, *mistake, code=2).err and not server.requests
