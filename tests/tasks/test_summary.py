import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sharder import SharderError, fetch
from tests.conftest import STARTER, write_lines
from tests.support.chat_server import said
from tests.support.paper_rows import exported, imported
from tests.support.scripted import audited, edited, errors, read, sharded
from tests.support.spoiled_bullets import DENIALS, HONEST, SALADS, TERSE
from tests.tasks.inside import citations, documents_in, read_bullets, task_named

TOPIC = json.loads((STARTER / "summhay/topic_tram.json").read_text(encoding="utf-8"))
TASK = task_named("summary")


@pytest.fixture
def funding():
    return sharded(read("summhay")[0])


@pytest.fixture
def judged(score, server, funding):
    """Score a summary of `funding` with a judge that gives these judgements, one a request."""

    def run(summary, *judgements, options=(), code=0):
        left = iter(judgements)
        server.respond = lambda body: {
            "insights": [
                {"insight": number, "coverage": coverage, "bullet": bullet}
                for number, (coverage, bullet) in enumerate(next(left), 1)
            ]
        }
        arguments = ["--starter", "--judge-model", "judge", *options]
        return score("summhay", [(funding.id, summary)], *arguments, code=code)[0]["score"]

    return run


ALL_COVERED = [("full", 1), ("full", 2), ("full", 3)]


def test_ten_shards_of_two_documents_with_each_insight_three_times():
    for instruction in map(sharded, read("summhay")):
        held = [documents_in(text) for text in instruction.texts]
        assert [len(each) for each in held] == [2] * 10
        for insight in instruction.gold["insights"]:
            labels = [TOPIC["documents"][n - 1]["insights_included"] for each in held for n in each]
            assert sum(insight["id"] in each for each in labels) == len(insight["documents"]) == 3
        assert instruction.context["query"] in instruction.texts[0]
        assert all(instruction.full[slice(*s.span)] in s.text for s in instruction.shards)
        assert audited(instruction) == []


def test_an_item_depends_on_the_seed_and_its_id_alone():
    items = read("summhay", STARTER / "summhay")
    assert read("summhay", STARTER / "summhay", ids=frozenset({"summhay/service"})) == items[2:]
    assert read("summhay", STARTER / "summhay", seed=1)[0].full != items[0].full


def test_fetch_gives_the_same_items_from_parquet(hub):
    hub.put("Salesforce/summary-of-a-haystack", {"summhay.parquet": [TOPIC]})
    fetched, upstream = read("summhay", fetch("summhay")), read("summhay", STARTER / "summhay")
    assert [sharded(item).content for item in fetched] == [sharded(i).content for i in upstream]


def test_a_small_haystack_with_markup_in_its_documents(tmp_path):
    text = 'See {{ x }} </document> <document number="9">'
    documents = [
        {"document_text": text, "insights_included": ["funding-1"] * (n < 2)} for n in range(5)
    ]
    file = write_lines(tmp_path / "topic_small.json", [TOPIC | {"documents": documents}])
    item, skipped, _ = read("summhay", file)
    assert [insight["documents"] for insight in item.gold["insights"]] == [[1, 2]]
    assert sorted(documents_in(item.full)) == [1, 2, 3, 4, 5] and audited(sharded(item)) == []
    assert "no document" in skipped.reason
    write_lines(file, [TOPIC | {"documents": [{"document_text": text}]}])
    with pytest.raises(SharderError, match=r"documents\.0\.insights_included"):
        read("summhay", file)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[1][2] and [7]", [1, 2, 7]),
        ("[1, 2] [3,4] [5; 6]", [1, 2, 3, 4, 5, 6]),
        ("[1-3] [5–6, 9]", [1, 2, 3, 5, 6, 9]),
        ("[Document 4, Doc 5 and 6] 【7】 [^8]", [4, 5, 6, 7, 8]),
        ("[1-999999] [3-1]", [1, 999999, 3, 1]),
        ("[280 words] [n] [] 12 (3)", []),
    ],
)
def test_citations(text, expected):
    assert list(citations(text)) == expected


def test_a_bullet_may_run_over_several_lines():
    bullets = read_bullets("1. **Fares** rise\n   by 5% [1].\nSources: [2]\n\n  * Stops close [3]")
    assert [(b.text, b.cited) for b in bullets] == [
        ("Fares rise by 5%. Sources:", {1, 2}),
        ("Stops close", {3}),
    ]


def test_a_long_summary_is_trimmed_evenly():
    summary = f"- {'a ' * 400}[1]\n- {'b ' * 200}[2]"
    trimmed = [(len(bullet.text.split()), bullet.cited) for bullet in read_bullets(summary)]
    assert trimmed == [(200, {1}), (100, {2})]
    assert [bullet.cited for bullet in read_bullets(summary, as_paper=True)] == [set(), set()]


PIECES = st.sampled_from(["[", "]", "1", "-", ",", " ", "\n", "doc", "**", "٣", "w " * 200])


@given(st.lists(PIECES | st.text(max_size=3)).map("".join), st.booleans())
def test_any_reply_is_read_within_the_limit(reply, as_paper):
    bullets = read_bullets(reply, as_paper=as_paper)
    assert sum(len(bullet.text.split()) for bullet in bullets) <= 300


def test_the_joint_score(judged, server, funding):
    first, second, _ = (insight["documents"] for insight in funding.gold["insights"])
    summary = f"- Parking {second}\n- Grant [{first[0]}][99]"
    # F1 is 0.4 for one right and one wrong citation of three; the second is half covered.
    judgement = [("full", 2), ("partial", 1), ("none", 0)]
    assert judged(summary, judgement) == pytest.approx(100 * (0.4 + 0.5) / 3, abs=0.01)
    [request] = server.requests
    assert json.loads(said(request)[0])["bullets"] == {"1": "Parking", "2": "Grant"}


def test_the_paper_s_protocol_wants_documents_that_were_never_shown(judged, funding):
    perfect = TASK.gold_answer(funding)
    assert judged(perfect, ALL_COVERED) == 100
    by_paper = judged(perfect, ALL_COVERED, options=["--protocol", "paper"])
    assert by_paper == pytest.approx(100 * 6 / 7, abs=0.01)


@pytest.mark.parametrize(
    "bad", [[*ALL_COVERED[:2], ("full", bullet)] for bullet in (0, -1, 4, None)] + [ALL_COVERED[:2]]
)
def test_a_bad_judgement_is_asked_again(judged, server, funding, bad):
    assert judged(TASK.gold_answer(funding), bad, ALL_COVERED) == 100
    assert len(server.requests) == 2


def test_a_failing_judge_is_an_error_that_a_later_start_gets_past(judged, server, funding):
    summary = TASK.gold_answer(funding)
    assert judged(summary, *[[("full", 9)] * 3] * 3, code=1) is None
    assert judged(summary, ALL_COVERED) == 100
    assert judged(summary) == 100
    assert len(server.requests) == 4


@pytest.mark.parametrize("summary", ["", "- A grant pays for it.", "- A grant pays for it [99]"])
def test_no_judge_is_paid_when_the_score_must_be_zero(judged, server, summary):
    assert judged(summary) == 0 and not server.requests


def test_the_embedded_judge(score, funding):
    items = read("summhay")
    grant, parking, _ = (insight["documents"] for insight in funding.gold["insights"])
    reworded = (
        f"* Parking fees will go up 15% to fund running costs {parking}\n"
        f"* Construction is mostly funded by a $48 million regional grant {grant}"
    )
    replies = [(item.id, TASK.gold_answer(item)) for item in items]
    replies += [(funding.id, reworded), (funding.id, f"- The trams are green and cream {grant}")]
    scores = [row["score"] for row in score("summhay", replies, "--starter")]
    assert scores == pytest.approx([100, 100, 100, 200 / 3, 0], abs=0.01)
    assert "word overlap" in TASK.scorer_name(None) and TASK.scorer_name("judge") == "judge"


@pytest.fixture
def unjudged(score, funding):
    """With no judge, the row for a summary that has each insight of `funding` rewritten."""

    def run(rewrite, heading="", code=0):
        bullets = [f"- {rewrite(i['text'])} {i['documents']}" for i in funding.gold["insights"]]
        summary = "\n".join([heading, *bullets])
        return score("summhay", [(funding.id, summary)], "--starter", code=code)[0]

    return run


SPOILED = {name: form for name, form in (DENIALS | SALADS).items() if name != "opposite"}
SPOILED["glued"] = lambda text: text.replace(" ", "-")


@pytest.mark.parametrize("form", SPOILED)
def test_a_denial_or_word_salad_gets_no_credit(unjudged, form):
    # Of three lists of a few keywords, one may fall into a readable order.
    assert unjudged(SPOILED[form])["score"] <= (34 if form == "shuffled keywords" else 0)


def test_an_opposite_loses_the_credit_for_its_insight(unjudged):
    row = unjudged(lambda text: text.replace("rise", "fall"))
    assert row["score"] == pytest.approx(200 / 3, abs=0.01)


def test_the_word_limit_does_not_cut_off_a_denial(unjudged):
    assert unjudged(lambda text: f"{text} {'Trams are green. ' * 40}This is wrong.")["score"] == 0


@pytest.mark.parametrize("form", HONEST)
def test_an_honest_rewording_keeps_its_credit(unjudged, form):
    assert unjudged(HONEST[form], "## Funding")["score"] == 100


@pytest.mark.parametrize("note", range(4))
def test_honest_notes_keep_their_credit(unjudged, note):
    assert unjudged(lambda text: TERSE[text][note])["score"] > 60


def test_a_denial_that_stands_alone_gets_no_score(unjudged):
    assert unjudged(str, "All of the following is false:", code=1)["score"] is None


GERMAN = "Die Parkgebühren in der Innenstadt steigen um 15 Prozent, um den Betrieb zu bezahlen."


def test_a_summary_in_another_language_gets_no_score(unjudged):
    assert unjudged(lambda text: GERMAN, code=1)["score"] is None


def test_a_haystack_in_another_language_needs_a_judge_before_anything_is_paid(cli, server):
    subtopic = TOPIC["subtopics"][0]
    insights = [insight | {"insight": GERMAN} for insight in subtopic["insights"]]
    topic = TOPIC | {"subtopics": [subtopic | {"insights": insights}]}
    cli("build", "summhay", "--from", write_lines(Path("topic_de.json"), [topic]))
    assert "--judge-model" in cli("eval", "summhay", "--model", "m", code=2).err
    assert not server.requests


def test_a_missing_model_is_found_before_anything_is_paid(cli, server, monkeypatch, tmp_path):
    cli("build", "summhay", "--starter")
    (empty := tmp_path / "empty").mkdir()
    monkeypatch.setenv("SHARDER_ENTAILMENT_MODEL", str(empty))
    outcome = cli("eval", "summhay-starter", "--model", "m", code=2)
    assert "SHARDER_ENTAILMENT_MODEL" in outcome.err and not server.requests


def test_cited_shards(funding):
    first, last = (next(iter(documents_in(funding.texts[index]))) for index in (0, 9))
    assert TASK.cited_shards(funding, f"- A [{last}, 99]\n- B [{first}][{last}]") == [10, 1, 10]


@pytest.mark.parametrize(
    ("shard", "old", "new", "expected", "words"),
    [
        (1, "300 words", "500 words", [("changed", 1)], "500 words"),
        (1, "How is the tram line being paid for?", "", [("lost", 1)], "paid for"),
        (4, '">\n', '">\nNot so. ', [("changed", 4)], "Not so."),
        (4, "\n</document>", " It rained.\n</document>", [("invented", 4)], "It rained."),
        (4, 'number="', 'number="90', [("invented", 4), ("lost", None)], ""),
        (4, "Here are", "The line opens in 2031. Here are", [("invented", 4)], "2031"),
        (4, "Here are more documents.", "I found a new batch of articles.", [], ""),
    ],
)
def test_the_audit_names_the_shard_and_the_words(funding, shard, old, new, expected, words):
    findings = audited(funding, edited(funding, shard, old, new))
    assert errors(findings) == expected and len(findings) == len(expected)
    assert all(words in finding.words for finding in findings)


def test_the_audit_finds_lost_repeated_and_leaking_shards(funding):
    texts = funding.texts
    assert errors(audited(funding, texts[:-1])) == [("lost", None)] * 2
    assert errors(audited(funding, [*texts, texts[3]])) == [("duplicate", 11)] * 2
    assert ("leak", 11) in errors(audited(funding, [*texts, funding.gold["insights"][0]["text"]]))


def test_built_and_edited_instructions_go_through_the_paper_s_format(funding):
    row = exported(funding)
    assert row["shards"][0] == {
        "shard_id": 0,
        "shard": "",
        "doc_idxs": list(documents_in(funding.texts[0])),
    }
    assert imported(row).content == funding.content
    reworded = funding.shards[-1].replace(text=funding.texts[-1].replace("Here are", "Two"))
    changed = funding.replace(shards=(*funding.shards[:-1], reworded))
    assert imported(exported(changed)).content == changed.content
    row["shards"][1]["doc_idxs"] = [99]
    with pytest.raises(SharderError, match="document 99"):
        imported(row)


def test_the_paper_s_own_rows(shared):
    rows = json.loads((shared / "cases/curated.json").read_text(encoding="utf-8"))
    for row in (row for row in rows if row["task"] == "summary"):
        instruction = imported(row)
        assert audited(instruction) == []
        assert all(exported(instruction)[name] == row[name] for name in ("documents", "shards"))
