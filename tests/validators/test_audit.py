"""`validate --audit`: planted faults, the estimate, and where it is shown."""

from pathlib import Path

import pytest

import sharder
from tests.support import judges
from tests.support.chat_server import error
from tests.support.judges import icelandic, store


def copies(size, faulty=0):
    """The first few have a number changed, which the check sees."""
    made = [icelandic(number, "Sko, ", "") for number in range(size)]
    changed = (icelandic(number, str(30 + number), "999") for number in range(faulty))
    return store(*changed, *made[faulty:])


def audited(cli, *options):
    return cli("validate", "set.jsonl", "--audit", "--json", *options, code=None).rows[-1]


def test_the_estimate_reaches_the_card_and_the_methods(cli, server):
    path = copies(20)
    found = audited(cli)
    assert 0 == found["faulty_low"] <= found["faulty"] <= found["faulty_high"] <= 10
    assert (found["planted"], found["caught"], found["instructions"]) == (60, 60, 20)
    assert "a reversed meaning" in found["unseen"] and "a lost fact" not in found["unseen"]
    before = Path(path).read_bytes()
    assert audited(cli) == found and Path(path).read_bytes() == before
    figure = f"{found['faulty']:.1f}% of 20 usable"
    cli("publish", path, "--repo=me/set", "--unreviewed", "--dry-run", "hub")
    assert figure in Path("hub/README.md").read_text()
    cli("eval", path, "--model=m", "--settings=full", "--runs=1", "--out=run")
    cli("report", "run", "--html=page.html")
    assert figure in Path("page.html").read_text()


def test_more_faults_caught_mean_more_left_and_reviews_overrule_the_checks(cli):
    copies(20)
    clean = audited(cli)
    copies(40, faulty=20)
    spoiled = audited(cli)
    assert spoiled["faulty"] > clean["faulty"] and spoiled["reviews_to_halve"]
    with sharder.Dataset(path := copies(40)) as dataset:
        cli("validate", path)
        dataset.refresh()
        for id in dataset.ids[:12]:
            fields = {"content": dataset[id].content, "at": "2026-01-01T00:00:00Z", "sampled": True}
            review = sharder.Review(action="reject", reviewer="m", person=False, **fields)
            dataset.update(id, lambda one, review=review: one.replace(reviews=(review,)))
    assert audited(cli)["faulty_low"] > 50


def test_with_nothing_usable_there_is_no_figure(cli):
    store(icelandic())
    assert audited(cli)["faulty_high"] is None


def test_the_audit_asks_the_judge_that_the_dataset_had(cli, server):
    path, server.respond = store(*map(icelandic, range(6))), judges.knows
    cli("validate", path, "--judge-model=j")
    paid = len(server.requests)
    cli("validate", path, "--audit", "--dry-run")
    assert len(server.requests) == paid
    found = audited(cli)
    assert found["caught"] == found["planted"] and len(server.requests) > paid


@pytest.mark.parametrize("name", ["python:os:system", "local:some/where"])
def test_a_dataset_never_chooses_code_to_run(cli, server, name):
    path, server.respond = store(icelandic()), judges.knows
    cli("validate", path, "--judge-model=the-judge")
    Path(path).write_text(Path(path).read_text().replace("the-judge", name))
    assert "--judge-model" in cli("validate", path, "--audit", code=2).err


def test_a_fault_found_later_voids_the_figure(cli):
    path = copies(5)
    assert audited(cli)["faulty_high"] > 0
    cli("review", path, "--reject", "is/0")
    cli("publish", path, "--repo=me/set", "--unreviewed", "--dry-run", "hub")
    assert "not been audited" in Path("hub/README.md").read_text()


def test_an_audit_with_a_failed_request_gives_no_figure(cli, server):
    path, server.respond = store(*map(icelandic, range(6))), judges.knows
    cli("validate", path, "--judge-model=j")
    paid = len(server.requests)
    server.respond = lambda b: (
        judges.knows(b) if server.requests[paid + 1 :] else error(400, "Odd.")
    )
    assert audited(cli)["faulty"] is None
