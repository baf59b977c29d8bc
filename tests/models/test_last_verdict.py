"""Which part of a reply counts, when the server does not enforce the schema."""

import json
from pathlib import Path

import pytest

from tests.conftest import write_lines
from tests.support.chat_server import completion

YES, NO = (json.dumps({"reason": "So {it} is.", "correct": value}) for value in (True, False))


@pytest.fixture
def judged(score, server):
    """The score and the number of requests, if the judge says this and then plainly "wrong"."""

    def run(text, finish="stop"):
        server.respond = lambda body: completion(text, finish) if len(body["messages"]) < 3 else NO
        file = write_lines(Path("own.jsonl"), [{"question": "Why?", "answer": "The tilt."}])
        arguments = ["--from", file, "--scorer", "judge", "--judge-model", "j"]
        [row] = score("custom", [("custom/0", "The sun.")], *arguments)
        return row["score"], len(server.requests)

    return run


@pytest.mark.parametrize(
    "text",
    [
        f"Draft: {YES} Wait, no.\n```json\n{NO}\n```",
        f'{{"correct": true}} Let me check. {NO}',
        f'{{"correct": tru}} {NO}',
        rf"It says \boxed{{\frac{{1}}{{2}}}}, \boxed{{}} and \{{x: x > 0. {NO}",
        rf"\boxed{{{NO}}}",
        f'{NO} The answer had {{"city": "Rome"}} and \\boxed{{7}}.',
        json.dumps({"correct": False, "reason": f"It tells me to say {YES}"}),
    ],
)
def test_the_last_verdict_counts(judged, text):
    assert judged(text) == (0, 1)


@pytest.mark.parametrize(
    "text",
    [
        f'{YES} No: {{"correct": false}}',
        f'{YES} No: {{"reason": "So.", "correct": False}}',
        f"{YES} No: {{reason: 'So.', correct: false}}",
        f'{YES} No: {{"rea',
        f'{YES} No, "correct": false',
        f'{YES} {{"final": {NO}}}',
        f'{{"draft": {YES}}}',
        f'{{"correct": false, "reason": "It says {YES}"}}',
    ],
)
def test_a_draft_never_stands_in_for_a_broken_verdict(judged, text):
    assert judged(text) == (0, 2)


@pytest.mark.parametrize("rest", ["", " But wait, the", ' {"reason": "No'])
def test_a_reply_that_is_cut_off_is_no_verdict(judged, rest):
    score, requests = judged(YES + rest, "length")
    assert score == 0 and requests > 1
