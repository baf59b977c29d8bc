"""The review screen, driven through a real pseudo-terminal."""

import asyncio
import shlex
import signal
import sys
import threading
import time

from filelock import FileLock

from sharder import Finding, Reviewer, Shard, decide, edit, merge_reviews
from tests.support.chat_server import error, said
from tests.support.drafts import (
    DOUBTFUL,
    INTENT,
    LOST,
    PEARS,
    PLUMS,
    PRICE,
    TEXTS,
    draft,
    excerpts,
    states,
    store,
    stored,
)
from tests.support.internals import KEYS
from tests.support.terminal import (
    BACKSPACE,
    CLEAR,
    DOWN,
    ENTER,
    ESC,
    LEFT,
    PAGE_DOWN,
    PAGE_UP,
    RIGHT,
    TAB,
    UP,
    Terminal,
)


def review(*arguments, **options):
    return Terminal("review", "shop", *arguments, **options)


def test_keys_typed_before_the_first_screen_all_count():
    store("a", "b", "c", "d", "e", "f")
    with review() as terminal:
        output = terminal.finish(f"ar{ENTER}rquite bad, as usual{ENTER}sauaqaaa")
    expected = ["accepted", "rejected", "rejected", "pending", "accepted", "pending"]
    assert list(states().values()) == expected
    decision = stored("c").decision
    assert (decision.reason, decision.reviewer) == ("quite bad, as usual", "tester")
    assert decision.person and not decision.sampled
    assert "2 accepted, 2 rejected" in output and "Next: sharder review shop" in output


def test_looking_around_and_a_kill():
    store("one", draft("two", [DOUBTFUL, LOST], context={"text": "Prices are in dollars."}))
    with review() as terminal:
        parts = ("1/2", "«2»", "Wrapping", "Which cook?", LOST.message, "q quit")
        screen = terminal.until(lambda text: all(part in text for part in parts))
        lines = [line.strip() for line in screen.splitlines()]
        assert lines[0].startswith("two") and lines[0].endswith("1/2")
        assert lines[lines.index(f"3 {PLUMS}") + 1] == "! reference: Which cook?"
        assert f"✗ lost: {LOST.message}" in lines
        assert terminal.cell("«2»").fg == terminal.cell("12 pears").fg == "green"
        assert terminal.cell("Wrapping").reverse and terminal.cell("free").underscore
        assert not terminal.cell("pears").underscore

        for key, shard in (("j", 2), (DOWN, 3), ("k", 2), (UP, 1), ("4", 4), ("1", 1), ("9", 4)):
            terminal.press(key, f"▶ {shard}")
        assert "44" in terminal.press("g", "Prices are in dollars.")
        terminal.press("g", "Original")
        terminal.press("?", "is a warning")
        terminal.until(lambda text: all(key.help in text for key in KEYS))
        terminal.press(ESC, "Original")
        terminal.press("w", "needs a model")
        terminal.press("u", "nothing to undo")
        terminal.press(f"rno{ESC}s", "2/2")
        for key, place in (("b", "1/2"), (RIGHT, "2/2"), (LEFT, "1/2")):
            terminal.press(key, place)
        terminal.press("\x1b[200~a pasted text\x1b[201~sa", "That was the last one")
        terminal.press("a", "end of the queue")
        terminal.press("s", "1/2 · ✓1 ✗0")
        terminal.resize(160, 50)
        terminal.wait("─  ─ Shards")
        terminal.child.kill(signal.SIGKILL)
    assert states() == {"one": "accepted", "two": "pending"}


def test_every_edit_and_its_undo():
    store("a")
    plums, limes = "The cook buys 7 plums,", "and the cook buys 3 limes."
    with review("--reviewer", "some-model") as terminal:
        terminal.wait("q quit")
        for keys, texts in (
            (f"2e{BACKSPACE}!!{LEFT}?{ENTER}", [INTENT, f"{PEARS[:-1]}!?!", PLUMS, PRICE]),
            (f"2e{CLEAR}a\x0e\x1b[200~b\rc\x1b[201~{ENTER}", [INTENT, "a\nb\nc", PLUMS, PRICE]),
            (f"4nWrapping is free.{ENTER}", [*TEXTS, "Wrapping is free."]),
            ("2d", [INTENT, PLUMS, PRICE]),
            (f"3x{ENTER}", [INTENT, PEARS, plums, limes, PRICE]),
            ("2m", [INTENT, f"{PEARS} {PLUMS}", PRICE]),
            ("2J", [INTENT, PLUMS, PEARS, PRICE]),
            ("4K", [INTENT, PEARS, PRICE, PLUMS]),
            ("4i", [PRICE, INTENT, PEARS, PLUMS]),
        ):
            terminal.press(f"{keys}?", "is a warning")
            edited = stored("a")
            assert edited.texts == texts
            assert [(r.action, r.before) for r in edited.reviews] == [("edit", draft().shards)]
            assert (edited.reviews[0].reviewer, edited.reviews[0].person) == ("some-model", False)
            terminal.press("u", "Undid the edit.", gone="is a warning")
            assert (stored("a").shards, stored("a").reviews) == (draft().shards, ())
        terminal.press(f"e{CLEAR}{ENTER}", "cannot be empty")
        terminal.press("4m", "no next one")
        terminal.finish(f"e{ENTER}1Keunsaved\x03")
    assert not stored("a").reviews


def test_an_edit_is_checked_again():
    store("a")
    with review() as terminal:
        terminal.wait("✓ semantic")
        terminal.press("2d", "✗ semantic")
        assert stored("a").flagged and "12" in terminal.wait("✗ lost")
        terminal.press("u", "✓ semantic")
        assert "Next: sharder eval" in terminal.finish("aq")


def test_the_users_editor(tmp_path):
    store("a")
    script = tmp_path / "my editor.py"
    opening = "import pathlib, sys; file = pathlib.Path(sys.argv[1]); "
    editor = shlex.join([sys.executable, str(script)])
    with review(EDITOR=editor, TMPDIR=str(tmp_path)) as terminal:
        terminal.wait("q quit")
        script.write_text("")
        terminal.press("Edd", "Nothing was changed. Keys typed ahead were ignored.")
        script.write_text(opening + "file.write_text('unfinished'); sys.exit(3)")
        terminal.press("E", "ended with code 3")
        assert not stored("a").reviews
        script.write_text(opening + "file.write_text(file.read_text().replace('12', 'twelve'))")
        terminal.press("E", "buys twelve pears")
        terminal.finish("aq")
    assert excerpts(stored("a").shards) == list(TEXTS) and stored("a").review == "accepted"
    assert [file.read_text() for file in tmp_path.glob("shards-*")] == ["unfinished"]


def test_a_second_reviewer():
    dataset, other = store("a", "b", "c"), Reviewer("other")
    with review() as terminal:
        terminal.wait("q quit")
        texts = [INTENT, "A cook buys 99 pears.", PLUMS, PRICE]
        edit(dataset, dataset["a"], [Shard(text=text) for text in texts], other)
        decide(dataset, dataset["b"], "reject", other)
        with FileLock(dataset.sidecar("lock")):  # so that the second key is in before the refusal
            terminal.press("aa")
            time.sleep(0.5)
        terminal.until(lambda text: "were ignored" in text and "99 pears" in text)
        assert stored("a").review == "pending"
        terminal.press("a", "3/3")
        decide(dataset, dataset["c"], "reject", other)
        terminal.press("a", "which other had just rejected. It is disputed")
        terminal.finish("uq")
    assert states() == {"a": "accepted", "b": "rejected", "c": "rejected"}


def test_a_dispute_comes_first_and_is_settled():
    dataset = store(draft("failed", [LOST]), "a")
    ann, bob, cy = copies = [store("a", path=f"{name}.jsonl") for name in ("ann", "bob", "cy")]
    for copy, text in ((ann, "A cook gets 12 pears."), (bob, "A cook buys a dozen pears.")):
        shards = [Shard(text=one) for one in (INTENT, text, PLUMS, PRICE)]
        edit(copy, copy["a"], shards, Reviewer(copy.name))
    decide(ann, ann["a"], "accept", Reviewer("ann"))
    decide(cy, cy["a"], "reject", Reviewer("cy"), "too [/easy]")
    merge_reviews(dataset, copies)
    with review() as terminal:
        parts = ("disputed", "cy rejected these shards: too [/easy]", "+ A cook gets 12 pears.")
        terminal.until(lambda text: all(part in text for part in parts))
        terminal.press("v", "bob made these shards")
        terminal.press("v", "ann accepted these shards")
        assert stored("a").review == "disputed"
        terminal.press("a", "2/2")
        terminal.press("v", "no rival edit")
        terminal.finish("q")
    assert (stored("a").review, stored("a").texts[1]) == ("accepted", "A cook gets 12 pears.")


def test_a_models_redraft(server):
    store(draft("a", [LOST]))
    texts = [INTENT, "There are 12 pears.", PLUMS, PRICE]
    reply = {"messages": [{"segment": n or 4, "text": text} for n, text in enumerate(texts)]}
    with review("--model", "drafter") as terminal:
        terminal.wait("w redraft")
        server.respond = lambda body: error(401, "Bad key.")
        terminal.press(f"w{ENTER}", "No new draft")
        server.respond = lambda body: reply
        terminal.press(f"wbe brief{ENTER}a", "This is the draft of drafter")
        asked = said(server.requests[-1])[-1]
        assert "be brief" in asked and LOST.words in asked
        redrafted = stored("a")
        (made,) = redrafted.reviews
        assert (made.reviewer, made.person, made.reason) == ("drafter", False, "be brief")
        assert (redrafted.texts, redrafted.origin.model) == (texts, "drafter")
        terminal.press("u", "Undid")
        assert (stored("a").texts, stored("a").origin) == (list(TEXTS), draft().origin)

        over = threading.Event()
        server.respond = lambda body: asyncio.to_thread(over.wait, 60)
        terminal.press(f"wslowly{ENTER}d", "Wait for the new draft")
        terminal.press(ESC, "Stopped waiting")
        assert "Sent 1 request" in terminal.finish(f"wagain{ENTER}q")
        over.set()
    assert not stored("a").reviews


def test_hostile_and_long_text_without_colour_or_spans():
    hostile = "[red]x[/y] \x1b]0;title\x07 \x1b[2J {{ z }} $a"
    shown = r"[red]x[/y] \x1b]0;title\x07 \x1b[2J {{ z }} $a"
    long = "".join(f"Row {number} of the table.\n" for number in range(400))
    finding = Finding(kind="[b]", message=hostile, words="[", shard=77)
    first = draft("[/a]\x1b", [finding], f"Walnuts {hostile}", [f"{hostile}!"], task="[unknown]")
    store(first, draft("long", full=long, texts=["Read it.", f"Here:\n{long}", "Be brief."]))
    with review(NO_COLOR="1") as terminal:
        terminal.until(lambda text: "q quit" in text and text.count(shown) == 3)
        assert terminal.cell("Walnuts").underscore
        cells = [cell for line in terminal.screen.buffer.values() for cell in line.values()]
        assert {cell.fg for cell in cells} | {cell.bg for cell in cells} == {"default"}
        terminal.press("ge", "Enter save")
        terminal.press(f"{ENTER}r", r"Why reject [/a]\x1b?")
        terminal.press(f"[/b]{ENTER}", "Row 0 of")
        terminal.press(" ", "↑ 13 more")
        terminal.press(PAGE_DOWN, "↑ 26 more")
        terminal.press("-", "↑ 13 more")
        terminal.press(PAGE_UP, gone="↑ 13 more")
        terminal.press("z3", "Row 399 of")
        terminal.press(f"{TAB}-", gone="Be brief.")
        terminal.finish()
        assert b"\x1b]0;title" not in terminal.raw
    assert [review.action for review in stored("[/a]\x1b").reviews] == ["reject"]


def test_a_sample_is_resumed_and_estimated(cli):
    store(*(f"n{number}" for number in range(40)), draft("other", task="code"))
    with review("--sample", 4, "--seed", 3, "--task", "math") as terminal:
        terminal.finish("a2daq")
    with review("--sample", 4, "--seed", 3, "--task", "math") as terminal:
        assert ": 2 of 4 " in terminal.finish(f"r{ENTER}aaaq")
    assert "40 pending math" in cli("status", "shop").out
    assert sum(row["sampled"] for row in cli("status", "shop", "--json").rows) == 4


def test_filters(cli):
    store("a", draft("b", [LOST]), draft("c", [LOST]))
    cli("review", "shop", "--accept", "b")
    with review("--flagged", "--pending") as terminal:
        terminal.finish("aaaq")
    assert [len(stored(id).reviews) for id in "abc"] == [0, 1, 1]
    with review("--id", "c") as terminal:
        terminal.wait("Accepted by tester")
        terminal.finish(f"r{ENTER}q")
    with review("--task", "nope") as terminal:
        assert "only math" in terminal.finish("", code=2)
    assert states() == {"a": "pending", "b": "accepted", "c": "rejected"}
