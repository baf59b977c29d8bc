"""A rubric in the answer column of `--scorer judge`."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.conftest import write_lines
from tests.support.chat_server import said
from tests.tasks.inside import read_rubric

WEIGHED = ["Vegan (2 points)", "No peanuts (3 points)"]


def verdict(*met, **fields):
    entries = [{"entry": n, "reason": "So.", "met": bool(m)} for n, m in enumerate(met, 1)]
    return {"entries": entries, **fields}


@pytest.fixture
def judged(score, server):
    """Score one reply against this answer cell, with a judge that gives these verdicts in turn."""

    def run(cell, *verdicts, code=0):
        left = iter(verdicts)
        server.respond = lambda body: next(left)
        file = write_lines(Path("own.jsonl"), [{"question": "Suggest a dish.", "answer": cell}])
        arguments = ["--from", file, "--scorer", "judge", "--judge-model", "j"]
        return score("custom", [("custom/0", "Tofu satay.")], *arguments, code=code)[0]["score"]

    return run


@pytest.mark.parametrize(
    "cell",
    [
        WEIGHED,
        json.dumps(WEIGHED),
        "\n".join(WEIGHED),
        "; ".join(WEIGHED),
        "Rubric (5 points):\n- Vegan [2 pts]\n- No peanuts [3 pts]",
        "1. **Vegan** (2 marks)\n   No honey either.\n2. No peanuts (3 marks)\nTotal: 5 marks",
        "Diet (5 points)\n  * Vegan (2 points)\n  * No peanuts (3 points)",
        "2 points: vegan. 3 points: no peanuts.",
        "Award 2 points if it is vegan.\nAward 3 points if it has no peanuts.",
        ["Vegan (weight: 0.4)", "No peanuts (weight: 0.6)"],
        ["Vegan (2 Punkte)", "Keine Erdnüsse (3 Punkte)"],
        [{"criterion": "Vegan", "points": 2, "tags": []}, {"criterion": "No nuts", "points": 3}],
        str([{"criterion": "Vegan", "points": 2}, {"criterion": "No nuts", "points": 3}]),
        {"rubric": [{"description": "Vegan", "weight": 2}, {"description": "Mild", "weight": 3}]},
    ],
)
def test_the_score_is_the_weighted_share(judged, server, cell):
    assert judged(cell, verdict(True, False)) == 40
    [request] = server.requests
    assert "enough" not in said(request, "system")[0]


@pytest.mark.parametrize(
    ("cell", "share"),
    [
        (["Vegan", "No peanuts"], 50),
        ("A good dish:\n- is vegan\n- has no peanuts", 50),
        ("Must be vegan.\nAvoids peanuts.", 50),
        (["Vegan", "No peanuts (3 points)"], 25),
        (["Vegan (40%)", "No peanuts (60%)"], 40),
        ("Vegan: 2\nNo peanuts: 3", 40),
        ("Vegan - 2 points\nNo peanuts - 3 points", 40),
        ("| Criterion | Worth |\n|---|---|\n| Vegan | 2 points |\n| No peanuts | 3 points |", 40),
        (["[+2] Vegan", "[+3] No peanuts"], 40),
        (["102 points", "102 pts"], 50),
        ({"Vegan": 2, "No peanuts": 3}, 40),
        ([{"title": "Vegan", "weight": 2}, {"title": "No peanuts", "weight": 3}], 40),
    ],
)
@pytest.mark.parametrize("kind", ["criteria", "reference"])
def test_the_judge_says_whether_a_list_is_a_rubric(judged, server, cell, share, kind):
    said_so = verdict(True, False, kind=kind, reason="So.", correct=True)
    assert judged(cell, said_so) == (share if kind == "criteria" else 100)
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    "cell",
    [
        [{"criterion": text, "points": n} for text, n in (("Vegan", 8), ("Hot", 2), ("Nuts", -5))],
        "- Vegan (8 points)\n- Hot (2 points)\n- Has nuts (−5 points)",
        ["8 points: vegan", "2 points: hot", "Deduct 5 points for nuts"],
    ],
)
@pytest.mark.parametrize(("met", "share"), [((1, 1, 0), 100), ((1, 0, 1), 30), ((0, 1, 1), 0)])
def test_a_penalty_is_taken_off(judged, server, cell, met, share):
    assert judged(cell, verdict(*met)) == pytest.approx(share)
    assert said(server.requests[0])[0].count(" penalty>") == 1


def test_a_rubric_of_penalties_alone_starts_from_full_marks(judged):
    assert judged(["Meat (-3 points)", "Nuts (-1 point)"], verdict(False, True)) == 75


def test_one_level_of_a_scale_applies(judged):
    scale = "Score 1: has meat.\nScore 2: vegetarian.\nScore 3: vegan."
    assert judged(scale, verdict(0, 1, 1, kind="levels"), verdict(0, 1, 0, kind="levels")) == 50


def test_a_verdict_that_skips_a_criterion_is_never_a_score(judged):
    assert judged(WEIGHED, *[verdict(True)] * 3, code=1) is None
    assert judged(WEIGHED, verdict(True, True)) == 100


def test_a_rubric_that_is_worth_nothing_is_not_paid_for(judged, server):
    assert judged(["Vegan (0 points)", "Hot (0 points)"], code=1) is None and not server.requests


@pytest.mark.parametrize(
    "cell",
    [
        "Tofu.",
        "The Lakers won with 102 points, and the Bulls had 99 points.",
        "She has 3 eggs.\nShe buys 4 more.\n#### 7",
        '{"name": "Tofu", "grams": 200}',
        "[1, 2]",
        "So $f(-1) = 2$.\nThen $(-2)(-3) = 6$.\n-2 x = 4\n-1 x = 2",
    ],
)
def test_a_plain_reference_is_asked_as_in_stored_runs(judged, server, cell):
    assert judged(cell, {"reason": "So.", "correct": True}) == 100
    assert said(server.requests[0], "system")[0].startswith(
        "You grade one answer to a request. Each reference is a right answer"
    )
    assert said(server.requests[0]) == [
        f"<request>\nSuggest a dish.\n</request>\n\n<reference>\n{cell}\n</reference>\n\n"
        "<answer>\nTofu satay.\n</answer>"
    ]


@given(
    st.lists(st.integers(-20, 20), min_size=2, max_size=8),
    st.sampled_from(["Has 3 parts ({} points)", "- [{} pts] Names 2 nuts", "{} points: costs $5"]),
    st.booleans(),
)
def test_points_are_read_as_written(points, form, as_text):
    lines = [form.format(each) for each in points]
    rubric = read_rubric(["\n".join(lines)] if as_text else lines)
    assert [criterion.points for criterion in rubric.criteria] == points


PIECES = ["\n", " ", "- ", "(2 points)", "-1 pt:", "Total", "must", "[", "]", '{"points": 1}', ","]


@given(st.lists(st.lists(st.sampled_from(PIECES)).map("".join), min_size=1, max_size=3), st.data())
def test_any_rubric_gives_a_share(references, data):
    rubric = read_rubric(references)
    met = data.draw(st.sets(st.integers(0, len(rubric.criteria) - 1))) if rubric else ()
    assert rubric is None or 0 <= rubric.share("criteria", met) <= 1
