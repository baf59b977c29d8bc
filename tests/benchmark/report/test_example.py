"""`report --example`: one conversation that went wrong."""

import re

from tests.support.chat_server import completion, said
from tests.support.known_assistants import forgets, waits


def example(cli, *runs):
    outcome = cli("report", *runs, "--example")
    return outcome.out.partition("A conversation that went wrong\n")[2], outcome.err


def test_it_shows_a_lost_conversation_beside_full_and_how_to_see_all_of_it(cli, server, evaluate):
    def lost_on_one(body):
        is_lost = body["model"] == "b" and "211" in " ".join(said(body))
        return (forgets if is_lost else waits)(body["messages"])

    server.respond = lost_on_one
    evaluate(model="a,b", settings="full,sharded")
    shown, advice = example(cli, "run")
    assert re.search(r"\bb \D*100\.0\D*Full\D*66\.7\D*Sharded\D* 1 of 3\D*crates/1", shown)
    full, sharded = shown.split("Sharded: score 0\n")
    assert "Full: score 100\n user  How many crates are there? One van has 211" in full
    assert len(re.findall(r"^ user ", sharded, re.M)) == 5
    assert sharded.endswith(" user  One van has 244 crates.\n model The answer is 244.\n\n")
    assert advice.endswith("Next: sharder show run crates/1\n")


def test_it_prefers_shards_that_work_when_they_are_joined(cli, server, evaluate):
    def fails_concat(body):
        last = said(body)[-1]
        return "It is 1." if "\n- " in last and "311" not in last else forgets(body["messages"])

    server.respond = fails_concat
    evaluate(settings="full,concat,sharded")
    assert "such as crates/2" in example(cli, "run")[0]


def test_each_message_takes_one_line_and_stays_text(cli, server, evaluate):
    opening = "[red]\x1b[J" + "Let me see.\n" * 30
    server.respond = lambda body: (
        opening + "What else?" if len(body["messages"]) == 2 and "van" not in said(body)[-1]
        else opening + forgets(body["messages"])
    )  # fmt: skip
    evaluate(settings="full,sharded")
    shown = example(cli, "run")[0]
    assert re.search(r"^ model \[red\]\\x1b\[JLet me see\. Let .*…$", shown, re.M)
    assert " model … 144\n" in shown and len(shown.splitlines()) == 16


def test_a_conversation_that_the_server_ended_is_no_example(cli, server, evaluate):
    server.respond = lambda body: (
        completion("", "content_filter") if len(said(body)) == 3 else waits(body["messages"])
    )
    evaluate(settings="full,sharded")
    assert example(cli, "run")[0] == ""


def test_the_sides_may_be_in_different_runs(cli, server, evaluate):
    server.respond = lambda body: forgets(body["messages"])
    evaluate(settings="full", out="one")
    evaluate(settings="sharded", out="two")
    assert example(cli, "one", "two")[1].endswith("show two crates/0\n")


def test_with_no_loss_it_says_so(cli, evaluate):
    evaluate(settings="full,sharded")
    shown, advice = example(cli, "run")
    assert not shown and "no example" in advice
