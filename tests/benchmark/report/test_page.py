"""The HTML report, in a real browser where there is one."""

import json
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from sharder import make_report, metrics
from tests.benchmark.report.internals import MOST_CONVERSATIONS
from tests.conftest import write_lines
from tests.support import chromium, lost_assistants
from tests.support.chat_server import completion, error, said
from tests.support.known_assistants import answer, crates, forgets, waits, write_crates
from tests.support.synthetic_run import write_run

HOSTILE = (
    "</script><script>window.hit = 1</script><img src=x onerror='window.hit = 1'>"
    '"><svg onload=window.hit=1><!-- {{ 7 * 7 }} &amp; \u2028 </title></style> $x^2$ \uffff 中'
)
COLOURS = """[
    getComputedStyle(document.body).backgroundColor,
    getComputedStyle(document.querySelector("svg text")).fill,
    getComputedStyle(document.querySelector("svg path[fill^=var]")).fill,
]"""


@pytest.fixture(scope="module")
def browser():
    if not chromium.PATH:
        pytest.skip("there is no Chromium on PATH")
    with chromium.chromium() as running:
        yield running


@pytest.fixture
def visit(browser):
    """Opens report.html, and afterwards checks that it neither complained nor loaded anything."""
    page, events = browser.new_page(), []
    page.set_default_timeout(10_000)
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))
    page.on("pageerror", lambda problem: events.append(str(problem)))
    address = Path("report.html").resolve().as_uri()

    def open_page(view=""):
        page.goto(address + view)
        return page

    yield open_page
    page.close()
    assert {event.partition("#")[0] for event in events} == {address}


def report_on(cli, *options, code=0):
    cli("eval", "set.jsonl", "--out=run", "--settings=full,sharded,recap", *options, code=code)
    cli("report", Path("run").resolve(), "--html=report.html")


def entries(html):
    data = re.search(r'<script id="data"[^>]*>(.*?)</script>', html, re.DOTALL)[1]
    return [entry for entry in map(json.loads, data.strip().splitlines()) if "repeat" in entry]


def test_hostile_text_stays_text(cli, server, workspace, visit):
    instruction = crates(0, HOSTILE) | {"id": HOSTILE, "context": {"text": HOSTILE}}
    write_lines(workspace / "set.jsonl", [instruction])
    server.respond = lambda body: (
        error(400, HOSTILE) if "recap" in said(body)[-1] else f"{HOSTILE}\n{answer(1)}"
    )
    report_on(cli, f"--model={HOSTILE}", "--runs=1", code=1)
    page = visit()
    assert page.locator(".reply").first.text_content() == f"{HOSTILE}\n{answer(1)}"
    assert page.locator(".about h3").text_content() == HOSTILE
    assert "<img src=x" in page.locator(".main tbody th").text_content()
    drawn = " ".join(page.locator("#comparison svg text").all_text_contents())
    assert "</script><script>" in drawn and "$x^2$" in drawn and "中" in drawn
    page.fill("#text", "{{ 7 * 7 }}")
    page.select_option("#setting", "recap")
    assert "No score: " in page.locator("#detail").text_content()
    assert page.locator("img, svg[onload]").count() == 0
    assert page.locator("script").count() == 1
    assert page.evaluate("window.hit") is None


def test_the_browser_filters_and_sets_full_beside_sharded(cli, server, workspace, visit):
    write_crates(workspace / "set.jsonl", 3)
    server.respond = lambda body: {"waits": waits, "forgets": forgets}[body["model"]](
        body["messages"]
    )
    report_on(cli, "--model=waits,forgets", "--runs=2", "--gradual=2")
    page = visit()
    assert page.locator(".headlines .big").last.text_content().startswith("100.0")
    assert page.locator("#gradual svg").count() == page.locator("#spread svg").count() == 2
    assert page.text_content("#count") == "1–12 of 12"

    page.select_option("#outcome", "worse than in Full")
    assert page.text_content("#count") == "1–6 of 6"
    page.fill("#text", "HAS 222")
    assert page.text_content("#count") == "1–2 of 2"
    page.locator("#list button").last.click()
    full, sharded = page.locator(".pane").all()
    assert full.locator(".turn .chip").all_text_contents() == ["answer attempt", "score 100"]
    assert sharded.locator(".shard").all_text_contents() == [f"shard {n}" for n in range(1, 6)]
    assert sharded.locator(".answer").all_text_contents() == ["0", "211", "222", "233", "244"]
    assert "Repeat 2." in full.text_content()

    full.get_by_label("Setting").select_option("recap")
    assert "After 5 turns" in full.text_content()
    sharded.get_by_label("Model").select_option("waits")
    assert sharded.locator(".answer").all_text_contents() == ["910"]

    page.select_option("#model", "waits")
    assert page.text_content("#detail") == "No conversation matches."
    page.click("nav a[href='#analyses']")
    before = page.locator("#charts-of").bounding_box()
    page.select_option("#charts-of", "waits")
    assert page.locator("#charts-of").bounding_box() == before
    captions = page.locator("figure:visible figcaption b").all_text_contents()
    assert len(captions) > 2 and set(captions) == {"waits"}


@pytest.fixture(scope="module")
def synthetic_page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("synthetic")
    make_report(write_run(folder / "run", 200).folder, html=folder / "report.html")
    return folder / "report.html"


@pytest.fixture
def synthetic(synthetic_page, workspace):
    """Two models, five settings and ten repeats of two instructions."""
    shutil.copy(synthetic_page, workspace)


def shown(page):
    """Every control's value, and every word of the list and the panes."""
    values = page.eval_on_selector_all("select, input", "all => all.map(one => one.value)")
    chosen = page.text_content('#list [aria-current="true"]')
    return values, chosen, page.text_content(".browser")


def test_a_link_a_reload_and_back_restore_the_view(synthetic, visit):
    page = visit()
    page.select_option("#model", "second")
    page.fill("#text", "crates/1")
    page.locator("#list button").nth(3).click()
    before = shown(page)
    page.select_option("#other-setting", "concat")
    view = shown(page)
    page.go_back()
    assert shown(page) == before != view
    page.go_forward()
    page.click("nav a[href='#tables']")
    link = page.url

    page.reload()
    assert shown(page) == view
    page.goto("about:blank")
    page.go_back()
    assert shown(page) == view
    page.goto("about:blank")
    assert shown(visit(link[link.index("#") :])) == view
    assert abs(page.locator("#tables").bounding_box()["y"]) < 100

    visit("#conversations?model=gone&open=nothing&outcome=constructor&other=%")
    assert page.text_content("#count") == "1–40 of 40"
    assert "no conversation “nothing”" in page.text_content("#detail")


@pytest.mark.parametrize("width", [1280, 400])
def test_a_link_lands_on_its_conversation_even_in_an_open_tab(synthetic, visit, width):
    page = visit()
    page.set_viewport_size({"width": width, "height": 700})
    link = "#conversations?open=crates/1|second|recap|4"
    for prepare in (lambda: None, lambda: page.goto("about:blank")):
        prepare()
        visit(link)
        page.wait_for_function("() => document.activeElement.id === 'detail'")
        assert 0 <= page.locator(".about").bounding_box()["y"] < 100
        assert page.text_content(".about h3") == "crates/1"
        assert page.input_value("#main-setting") == "recap"


def test_it_leads_with_the_answer_and_defines_its_words(synthetic, visit):
    page = visit()
    assert page.title().startswith("How lost first and second get")
    assert "loses less" in page.text_content(".lead")
    assert page.locator("text=Which loses less").first.bounding_box()["y"] < 720
    assert page.locator("#conversations").bounding_box()["y"] < 2000
    defined = page.locator(".glossary b").all_text_contents()
    assert defined == ["shard", "Full", "Concat", "Sharded", "Recap", "Snowball"]


def test_the_focus_follows_a_jump_and_survives_the_last_page(synthetic, visit):
    page = visit("#answer?setting=")
    for section in ("performance", "tables", "conversations"):
        page.focus(f"nav a[href='#{section}']")
        page.keyboard.press("Enter")
        assert page.evaluate(f"document.activeElement.closest('#{section}') !== null")
    assert page.locator("#tables table").first.is_visible()
    page.focus("#next")
    for _ in range(3):
        page.keyboard.press("Enter")
    assert page.is_disabled("#next") and page.locator("#list :focus").count() == 1


CONTRAST = """cell => {
    const pen = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
    const light = (...layers) => {
        for (const colour of layers) { pen.fillStyle = colour; pen.fillRect(0, 0, 1, 1); }
        const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map(v => ((v / 255 + 0.055) / 1.055) ** 2.4);
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    cell.className = "lost4";
    const ground = light(...[cell.closest(".card"), cell].map(e => getComputedStyle(e).backgroundColor));
    const ink = light(getComputedStyle(cell.querySelector("small")).color);
    return Math.max(ink / ground, ground / ink);
}"""  # noqa: E501


def test_the_theme_is_kept_and_the_reddest_cell_can_be_read_in_both(synthetic, visit):
    page = visit()
    for _ in range(2):
        page.click("#theme")
        colours = page.evaluate(COLOURS)
        page.reload()
        assert page.evaluate(COLOURS) == colours
        assert page.locator(".main td").first.evaluate(CONTRAST) >= 4.5


def test_the_keyboard_works_the_list_and_keeps_its_place(synthetic, visit):
    page = visit("#conversations?setting=")
    page.focus("#next")
    for key in ("Tab", "ArrowDown", "ArrowDown", "ArrowUp"):
        page.keyboard.press(key)
    assert "repeat 2" in page.text_content(":focus")
    page.keyboard.press("End")
    assert page.text_content("#count") == "151–200 of 200"
    page.keyboard.press("Tab")
    assert page.locator("#detail :focus").count() == 1

    page.focus("#other-setting")
    for setting in ("concat", "sharded"):
        page.keyboard.press("ArrowDown")
        assert page.input_value(":focus") == setting
    page.focus("#main-repeat-2")
    page.keyboard.press("Enter")
    assert page.get_attribute(":focus", "aria-current") == "true"


@pytest.mark.parametrize("width", [1280, 400])
def test_a_new_conversation_opens_at_its_start_beside_the_same_setting(synthetic, visit, width):
    page = visit()
    page.set_viewport_size({"width": width, "height": 600})
    page.select_option("#other-setting", "snowball")
    page.select_option("#other-model", "second")
    page.locator(".turn").last.scroll_into_view_if_needed()
    page.locator("#list button").nth(2).click()
    assert 0 <= page.locator(".about").bounding_box()["y"] < 100
    assert [page.input_value(f"#other-{n}") for n in ("setting", "model")] == ["snowball", "second"]
    assert page.locator(".repeats small").all_text_contents() == ["Repeat 3. All scores:"] * 2


def test_search_finds_separate_words_apostrophes_and_the_full_side(cli, server, workspace, visit):
    def respond(body):
        is_full = said(body)[-1].count("crates") > 1
        return f"It\u2019s easy, {'altogether' if is_full else 'piecemeal'}. {answer(1)}"

    write_crates(workspace / "set.jsonl", 2)
    server.respond = respond
    report_on(cli, "--model=m", "--runs=1")
    page = visit()
    found = {"piecemeal 111": 1, "it's": 2, "altogether": 2, '"piecemeal easy"': 0, '"s easy"': 2}
    for query, count in found.items():
        page.fill("#text", query)
        assert page.locator("#list button").count() == count, query
    for query, in_twin in {"altogether": 2, "piecemeal": 0}.items():
        page.fill("#text", query)
        assert page.locator("#list .twin").count() == in_twin
        assert set(page.locator("#detail mark").all_text_contents()) == {query}


def test_errors_and_cut_offs_are_found_and_explained(cli, server, workspace, visit):
    def respond(body):
        last = said(body)[-1]
        if "has 211" in last:
            return error(400, "Out of order.")
        if "has 311" in last:
            return error(400, "maximum context length")
        cut_off = completion("The sum", "length", usage={"completion_tokens": 50})
        return cut_off if "has 111" in last else answer(1)

    write_crates(workspace / "set.jsonl", 4)
    server.respond = respond
    report_on(cli, "--model=m", "--runs=1", "--max-tokens=50", code=None)
    page = visit()
    totals = re.search(r"(\d+) ended early, (\d+) with an error", page.inner_text("#performance"))
    for outcome, count in zip(("ended early", "with an error"), totals.groups(), strict=True):
        page.select_option("#setting", "sharded")
        page.select_option("#outcome", outcome)
        page.click("#meaning button")
        assert page.text_content("#count") == f"1–{count} of {count}"
    page.select_option("#setting", "sharded")
    assert page.locator("#list b").all_text_contents() == ["crates/1"]
    assert "No score: HTTP 400: Out of order." in page.locator(".pane").last.inner_text()

    page.select_option("#outcome", "")
    for words, id in {'"token limit"': "crates/0", "maximum context": "crates/2"}.items():
        page.fill("#text", words)
        assert page.locator("#list b").all_text_contents() == [id]
    page.fill("#text", "")
    page.select_option("#outcome", "wrong")
    assert page.locator("#list button").count() == 1


def test_an_outcome_that_only_another_setting_has_is_shown(cli, server, workspace, visit):
    write_crates(workspace / "set.jsonl", 2)
    server.respond = lambda body: error(400, "No.") if "recap" in said(body)[-1] else answer(1)
    report_on(cli, "--model=m", "--runs=1", code=1)
    page = visit()
    page.select_option("#outcome", "with an error")
    assert page.text_content("#count") == "1–2 of 2"


def test_scores_that_are_all_alike_leave_room_for_doubt():
    found = metrics([[100, 100, 40 + number, 100, 100] for number in range(6)])
    assert found.aptitude.value == 100 and found.aptitude.low < 80


def test_tables_show_every_row_and_interval_and_keep_their_labels(synthetic, visit):
    page = visit()
    assert re.fullmatch(r"[\d.]+\s\[[\d.]+, [\d.]+\]", page.locator(".main td").first.inner_text())
    assert page.locator("#comparison svg").first.locator("path[fill^='var(--c']").count() == 4
    page.set_viewport_size({"width": 400, "height": 600})
    for table in page.locator(".scroll:visible").all():
        assert table.evaluate("box => box.scrollHeight <= box.clientHeight + 1")
        table.evaluate("box => box.scrollLeft = box.scrollWidth")
        for label in table.locator("tbody .label, .heading span").all()[:2]:
            assert label.bounding_box()["x"] >= 0


def test_it_has_two_themes_and_fits_a_phone(synthetic, visit):
    page, colours = visit(), []
    for change in (lambda: None, lambda: page.emulate_media(color_scheme="dark")):
        change()
        colours.append(page.evaluate(COLOURS))
    page.click("#theme")
    assert page.evaluate(COLOURS) == colours[0]
    assert all(light != dark for light, dark in zip(*colours, strict=True))
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_the_conversations_are_all_there_a_page_at_a_time(synthetic, visit):
    page = visit()
    page.select_option("#setting", "")
    page.click("#next")
    assert page.text_content("#count") == "51–100 of 200"
    assert page.locator("#list button").count() == 50
    page.fill("#text", "crates/1")
    assert page.text_content("#count") == "1–50 of 100"


def test_past_its_limit_the_page_keeps_a_stated_sample_of_whole_pairs(
    workspace, monkeypatch, visit
):
    monkeypatch.setattr(MOST_CONVERSATIONS, 55)
    make_report(write_run(workspace / "run", 200).folder, html="report.html")
    html = Path("report.html").read_text("utf-8")
    kept = Counter((entry["id"], entry["repeat"]) for entry in entries(html))
    assert set(kept.values()) == {10}  # both models, in all five settings
    assert Counter(repeat for _, repeat in kept) == {1: 2, 2: 2, 3: 1}
    assert "200 planned, 200 finished" in html
    page = visit()
    assert "50 of the 200" in page.inner_text("#sample")
    assert page.text_content("#count") == "1–10 of 10"
    assert page.locator(".pane").count() == 2
    assert page.locator(".repeats button").count() in (4, 6)


def test_reasoning_is_folded(workspace, cli, visit):
    log = write_run(workspace / "run", 100).conversations_file
    log.write_text(log.read_text().replace('"reasoning": ""', '"reasoning": "Let me <b>see</b>."'))
    cli("report", "run", "--html=report.html")
    fold = visit().locator(".reasoning").first
    assert fold.inner_text() == "Reasoning (not graded)"
    fold.locator("summary").click()
    assert "Let me <b>see</b>." in fold.inner_text()


def test_a_huge_reply_is_shortened_and_keeps_its_end(cli, server, workspace):
    write_crates(workspace / "set.jsonl", 1)
    server.respond = lambda body: "So. " * 10_000 + answer(510)
    report_on(cli, "--model=m", "--runs=1")
    reply = entries(Path("report.html").read_text("utf-8"))[0]["turns"][0]["reply"]
    assert len(reply) < 8_100
    assert "`sharder show`" in reply
    assert reply.endswith(answer(510))


def test_the_page_holds_no_path_address_or_key(cli, server, workspace, monkeypatch):
    key = "sk-" + "made-up" * 5
    monkeypatch.setenv("OPENAI_API_KEY", key)
    write_crates(workspace / "set.jsonl", 2)
    complaint = f"{server.url} could not read {workspace}/weights.bin for {key}"
    server.respond = lambda body: error(400, complaint) if "111" in said(body)[-1] else answer(1)
    options = [f"--model={workspace}/tuned", f"--judge-model={workspace}/judge", "--runs=1"]
    report_on(cli, *options, code=1)
    html = Path("report.html").read_text("utf-8")
    assert "/weights.bin" in html
    assert "default-src 'none'" in html
    for private in (workspace.name, "127.0.0.1", key):
        assert private not in html


def test_a_conversation_shows_its_fatal_turn_and_its_branches(cli, server, workspace, visit):
    assistant = lost_assistants.Assumes(2)
    assistant.planted = "I assume <b>7</b> more."
    lost_assistants.write_crates(workspace / "set.jsonl", 3)
    server.respond = lambda body: assistant(body["messages"])
    report_on(cli, "--model=m", "--runs=1")
    cli("explain", "run")
    cli("fork", "run", "crates/2", "--turn=2", "--reply=Well.", "--runs=2")
    cli("report", "run", "--html=report.html")
    page = visit()
    assert page.locator("#why mark").all_text_contents() == [assistant.planted] * 3
    page.click("#why a:text('crates/2')")
    assert page.text_content(".about h3") == "crates/2"
    assert page.locator(".fatal mark").all_text_contents() == [assistant.planted]
    assert page.locator(".fatal .shard").text_content() == "shard 2"
    replaced = page.locator(".fork", has_text="reply 2 replaced")
    assert replaced.locator("summary .chip").all_text_contents() == ["100", "100"]
