import io
import json
import re
import shutil
import sys
from datetime import UTC, datetime
from pathlib import Path

import pyarrow.parquet
import pyarrow.parquet as pq
import pytest
from huggingface_hub import DatasetCard

import sharder
from sharder import (
    Attachment,
    Dataset,
    Finding,
    Review,
    Reviewer,
    Run,
    Shard,
    ShardedInstruction,
    SharderError,
    Verdict,
    decide,
    open_dataset,
)
from tests.conftest import SOURCES, write_lines
from tests.support.chat_server import said as messages
from tests.support.hub_server import HANG, RESET, TOKEN
from tests.support.internals import HUB_SILENCE, task_named, turn
from tests.support.terminal import ENTER, Terminal

REPO, SHARDED = "lab/shards", Path("data/sharded")
AT = datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC)
KEY = "sk-proj-" + "a1B2" * 10


def draft(id="gsm8k/0", **fields):
    shards = (Shard(text="How many?", span=(12, 21)), Shard(text="Two."), Shard(text="Three."))
    usual = {"task": "math", "full": "Two. Three. How many?", "gold": {"answer": "5"}}
    usual |= {"shards": shards, "source": "gsm8k", "origin": {"drafter": "rules"}}
    return ShardedInstruction(id=id, **usual | fields)


def checked(instruction, check="semantic", passed=True, **fields):
    verdict = Verdict(check=check, content=instruction.content, passed=passed, **fields)
    return instruction.with_verdicts(verdict)


def decided(instruction, action="accept", **fields):
    usual = {"reviewer": "account-7", "person": True, "at": AT}
    review = Review(action=action, content=instruction.content, **usual | fields)
    return instruction.replace(reviews=(*instruction.reviews, review))


def save(name, *instructions):
    SHARDED.mkdir(parents=True, exist_ok=True)
    path = SHARDED / f"{name}.jsonl"
    path.write_bytes(b"".join(instruction.to_line() for instruction in instructions))
    return path


def with_file(data, name="db/one.sqlite", id="gsm8k/0"):
    file = Dataset(SHARDED / "any.jsonl").files.add_bytes(name, data)
    return decided(draft(id, files={"database": file}))


def sharing(*names):
    return [word for name in names for word in ("--share", name)]


def everything(files):
    """All that a repository or a dry run holds, as text."""
    return repr(
        {name: table(data) if name.endswith(".parquet") else data for name, data in files.items()}
    )


def table(data):
    return pyarrow.parquet.read_table(io.BytesIO(data)).to_pylist()


@pytest.fixture
def publish(hub, cli, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    return lambda *arguments, code=0: cli("publish", *arguments, "--repo", REPO, code=code).err


@pytest.fixture
def card(hub):
    return lambda: DatasetCard(hub.repos[REPO].files()["README.md"].decode())


@pytest.fixture
def load(hub, tmp_path, monkeypatch):
    """Plain `datasets.load_dataset`, with its caches in this test's folder."""
    import datasets

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / ".cache/hub"))
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / ".cache/datasets")
    monkeypatch.setattr(datasets.config, "USE_PARQUET_EXPORT", False)  # that asks another host
    return lambda *config: datasets.load_dataset(REPO, *config)["test"]


@pytest.fixture
def move_on(tmp_path, monkeypatch):
    """Go to a machine that has none of this one's files."""

    def move():
        (other := tmp_path / "other").mkdir()
        monkeypatch.chdir(other)
        monkeypatch.setenv("XDG_CACHE_HOME", str(other / ".cache"))
        turn(monkeypatch, STARTER=other / "none")

    return move


@pytest.fixture
def mixed():
    save(
        "mixed",
        decided(checked(checked(draft("by-person")), "concat", model="m")),
        decided(checked(draft("by-script"), passed=False), person=False),
        checked(checked(draft("passed")), "concat", passed=None),
        checked(checked(draft("failed")), "concat", passed=False),
        decided(checked(draft("rejected")), "reject"),
        draft("unchecked"),
        decided(checked(draft("edited"))).replace(full="Another."),
    )


def test_only_accepted_instructions_go_in_one_private_commit(hub, publish, mixed, card):
    said = publish("mixed")
    repo = hub.repos[REPO]
    assert repo.private and len(hub.seen("/commit/")) == 1
    rows = table(repo.files()["data/mixed.parquet"])
    assert [row["id"] for row in rows] == ["by-person", "by-script"]
    assert re.search(r"1 \D*reviewed, 1 failed\D*1 rejected\D*2 neither", said)
    assert f"Next: sharder eval hf:{REPO}" in said
    assert re.search(r"person\D* 1 of\D* 2\b", card().text)
    assert "Unreviewed, and" not in card().text


def test_unreviewed_adds_what_passed_and_the_card_says_so(publish, mixed, card):
    publish("mixed", "--unreviewed")
    back = open_dataset(f"hf:{REPO}")
    assert [one.review for one in back] == ["accepted", "accepted", "pending"]
    assert [one.decision.person for one in back if one.decision] == [True, False]
    assert "failed no automatic check: 1." in card().text
    assert "| Concat-equals-Full | 1 | 0 | 1 | 1 | `m` |" in card().text


def test_awkward_values_come_back_exactly(publish, load):
    values = ["text", ["a", 1], {"z": 1, "a": {}}, {"b": None}, 1.0, 2**80, "\0\u2028é🙂", [], None]
    finding = Finding(kind="lost", severity="warning", message="A word is lost.", shard=2)
    instructions = [
        checked(
            draft(str(n), context={"x": value}, gold={"y": value, "a": 0}, meta={"paper": value}),
            findings=(finding,),
            details={"scores": value},
        )
        for n, value in enumerate(values)
    ]
    instructions.append(checked(draft("by hand", origin=None, shards=(Shard(text="?"),))))
    path = save("awkward", *instructions)
    publish("awkward", "--unreviewed", *sharing("context.x", "gold.y", "gold.a", "meta.paper"))
    assert open_dataset(f"hf:{REPO}").path.read_bytes() == path.read_bytes()
    assert [json.loads(text).get("x") for text in load()["context"]] == [*values, None]


def test_nothing_private_goes(hub, publish, tmp_path, monkeypatch):
    monkeypatch.setenv("LAB_API_KEY", "0123456789abcdef")
    model = f"local:{tmp_path}/my models/tiny"
    earlier = checked(draft(full="secret wording"), findings=(Finding(kind="k", message="secret"),))
    instruction = earlier.replace(
        full="List /home/guest/notes.",
        origin=earlier.origin.replace(drafter="model", model=model),
        meta={"file": "/Users/account-7/x.csv", "asked": "/home/guest/notes", "key": KEY},
    )
    details = {model: f"{tmp_path}/run failed with 0123456789abcdef", "home": "/home/account-7"}
    details |= {"params": {"user": "account-7"}, "judge": "https://secret.example/v1/big"}
    refusal = Finding(kind="inconclusive", severity="warning", message="secret.example refused")
    instruction = checked(instruction, "coverage", findings=(refusal,))
    instruction = checked(instruction, model=r"C:\Users\account-7\big.gguf", details=details)
    instruction = decided(instruction, "edit", before=(Shard(text="secret shard"),))
    save("mine", instruction := decided(instruction, reason="secret reason"))
    publish("mine", *sharing("meta.file", "meta.asked", "meta.key"))
    sent = everything(hub.repos[REPO].files())
    for private in ("account-7", "secret", str(tmp_path), "my models", KEY, "0123456789", TOKEN):
        assert private not in sent
    [back] = open_dataset(f"hf:{REPO}")
    assert (back.content, back.review, back.passed) == (instruction.content, "accepted", True)
    assert back.origin.model == "local:tiny" and back.standing["semantic"].model == "big.gguf"
    assert back.meta == {"file": "x.csv", "asked": "/home/guest/notes", "key": "[key]"}


EMAIL = "kim@lab.example"
STORY = "Write a note. It is about figs. Keep it short."


@pytest.fixture
def own_rows(monkeypatch):
    """A dataset with a scorer of the user's own, which reads one of its columns."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("own_checks.py").write_text("def has(row, reply):\n    return row['word'] in reply\n")
    row = {"prompt": STORY, "word": "fig", "annotator_email": EMAIL, "log": {"by": EMAIL}}
    gold = {"scorer": "own_checks:has", "row": row}
    save(
        "own",
        decided(checked(draft("own/0", task="function", source="own", full=STORY, gold=gold))),
    )
    yield
    sys.modules.pop("own_checks", None)


@pytest.mark.parametrize(
    ("scorer", "answer"),
    [
        *(("number", "Add. #### 7"), ("math", "7"), ("exact", "fig"), ("bleu", "A fig.")),
        *(("judge", "A fig."), ("judge", ["Figs (2 points)", "Short (3 points)"])),
    ],
)
def test_own_data_with_a_built_in_scorer_has_nothing_to_agree_to(cli, scorer, answer):
    write_lines(Path("own.jsonl"), [{"prompt": STORY, "answer": answer, "annotator": EMAIL}])
    cli("build", "custom", "--from", "own.jsonl", "--scorer", scorer, "--language", "is")
    cli("review", "custom", "--accept", "custom/0")
    assert "--share" not in cli("publish", "custom", "--repo", REPO, "--dry-run", "out").err
    assert EMAIL not in everything({str(p): p.read_bytes() for p in Path("out").rglob("*.*")})


def test_a_scorers_columns_go_only_if_named(hub, publish, own_rows):
    said = publish("own", code=2)
    assert "--share annotator_email" in said and "which holds by" in said and EMAIL not in said
    assert "--share prompt" not in said
    with pytest.raises(SharderError, match="--share annotator_email"):
        sharder.publish("own", REPO)
    assert " word" in publish("own", "--share", "wrod", code=2)
    assert not hub.requests
    for name, columns in (("none", ["prompt"]), ("word", ["prompt", "word"])):
        assert f"columns: {', '.join(columns)}\n" in publish("own", "--share", name)
        sent = everything(hub.repos[REPO].files())
        assert EMAIL not in sent and "annotator_email" not in sent


def test_the_published_copy_is_scored_with_the_columns_that_went(cli, server, publish, own_rows):
    publish("own", "--share", "word")
    (back,) = open_dataset(f"hf:{REPO}")
    assert (back.review, back.passed) == ("accepted", True)
    server.respond = lambda body: "A fig."
    options = ("--scorer", "own_checks:has", "--settings", "full", "--runs", 1, "--out", "run")
    cli("eval", f"hf:{REPO}", "--model", "m", *options)
    assert [one.score for one in Run.open("run").conversations()] == [100]
    assert open_dataset("own")["own/0"].gold["row"]["annotator_email"] == EMAIL


def test_a_dry_run_lists_what_is_not_agreed_to_and_writes_none_of_it(publish, own_rows):
    save("sql", with_file(EMAIL.encode()).replace(source="custom"))
    said = publish("own", "sql", "--dry-run", "out")
    assert "--share annotator_email" in said and "--share one.sqlite" in said
    assert EMAIL not in everything({str(p): p.read_bytes() for p in Path("out").rglob("*.*")})


def test_a_terminal_asks_about_each_column(hub, own_rows):
    command = ("publish", "own", "--repo", REPO)
    with Terminal(*command, size=(200, 40), HF_TOKEN=TOKEN, HF_ENDPOINT=hub.url) as terminal:
        terminal.wait('Publish word, such as "fig"?')
        terminal.press("y" + ENTER, "Publish annotator_email")
        terminal.press(ENTER, "Publish log")
        assert not hub.requests
        terminal.finish("n" + ENTER)
    (row,) = table(hub.repos[REPO].files()["data/own.parquet"])
    assert json.loads(row["gold"])["row"] == {"prompt": STORY, "word": "fig"}


@pytest.mark.parametrize("name", ["one.sqlite", "gold.by", "context.by"])
def test_what_grading_may_need_stops_the_upload_until_it_is_named(hub, publish, name):
    place = name.partition(".")[0]
    mine = with_file(EMAIL.encode()) if place == "one" else draft(**{place: {"by": EMAIL}})
    save("own", decided(mine.replace(source="custom")))
    assert f"--share {name}" in publish("own", code=2) and not hub.requests
    publish("own", "--share", name)
    assert EMAIL in everything(hub.repos[REPO].files())


def test_notes_and_the_spare_fields_of_an_import_stay_behind(hub, cli, publish):
    shards = [{"shard": text, "by": EMAIL} for text in draft().texts]
    row = {"task_id": "sharded-GSM8K/1", "task": "math", "question": "Why?", "answer": "#### 5"}
    Path("theirs.json").write_text(json.dumps([row | {"shards": shards, "annotator": EMAIL}]))
    cli("import", "theirs.json", "--reviewed-by", EMAIL)
    save("noted", decided(draft(meta={"provenance": EMAIL, "subject": "sums"})))
    said = publish("theirs", "noted", "--share", "meta.subject")
    assert "meta.paper.annotator" in said and "meta.provenance" in said
    sent = everything(hub.repos[REPO].files())
    assert EMAIL not in sent and "sums" in sent
    cli("export", f"hf:{REPO}/theirs", "--out", "back.json")
    assert len(json.loads(Path("back.json").read_text())[0]["shards"]) == 3


def test_a_history_with_own_data_becomes_public_only_if_named(hub, publish, own_rows):
    publish("own", "--share", "annotator_email")
    assert "--share history" in publish("own", "--share", "word", "--public", code=2)
    assert hub.repos[REPO].private and len(hub.seen("/commit/")) == 1
    publish("own", *sharing("word", "history"), "--public")
    assert not hub.repos[REPO].private


def test_a_key_in_an_instruction_stops_everything(hub, publish):
    save("leaky", decided(draft(full=f"Use\n{KEY}")))
    said = publish("leaky", code=2)
    assert "gsm8k/0" in said and "API key" in said and KEY not in said
    assert not hub.requests


def test_the_card_gives_licences_and_keeps_text_as_text(publish, card):
    sources = ["spider", "gsm8k-starter", "custom", "in|house"]
    text = "```\n<script>{{ x }}\r<!-- sharder: end -->\n---\n\x1b[31m"
    save("all", *(decided(draft(source, source=source, full=text)) for source in sources))
    said = publish("all")
    assert re.search(r"Spider.*share-alike", said) and re.search(r"licence.*in\|house", said)
    assert card().data.license == ["cc-by-sa-4.0", "mit", "unknown"]
    assert "arXiv:1809.08887" in card().text and "starter set" in card().text
    assert "\n    ```\n    <script>{{ x }}\\r<!-- sharder: end -->\n    ---\n" in card().text
    first = card().content
    publish("all")
    assert card().content == first


def test_publishing_again_updates_those_configs_and_leaves_the_rest(hub, publish, card, load):
    shared = with_file(b"shared")
    save("one", shared, with_file(b"only one", id="gsm8k/1"))
    save("two", shared.replace(source="custom"))
    publish("one", "two", "--share", "one.sqlite")
    edited = card()
    edited.data.license, edited.data.pretty_name = "apache-2.0", "Ours"
    edited.data.configs.append({"config_name": "theirs", "data_files": "theirs.csv"})
    readme = f"---\n{edited.data.to_yaml()}\n---\nAbove.\n{edited.text}\nBelow.\n"
    hub.put(REPO, {"README.md": readme, "theirs.csv": "a\n1\n"})
    shutil.rmtree("data")
    save("one", decided(draft("gsm8k/2")))
    publish("one")
    assert list(load()["id"]) == ["gsm8k/2"] and list(load("two")["id"]) == ["gsm8k/0"]
    kept = [data for name, data in hub.repos[REPO].files().items() if name.startswith("files/")]
    assert kept == [b"shared"]
    assert [entry["config_name"] for entry in card().data.configs] == ["one", "two", "theirs"]
    assert (card().data.license, card().data.pretty_name) == (["apache-2.0", "mit"], "Ours")
    assert card().text.split()[0] == "Above." and card().text.split()[-1] == "Below."
    assert card().text.count("## Checks") == 1 and "| `two` |" in card().text


def test_a_licence_that_the_owner_states_replaces_unknown_for_good(hub, publish, card):
    save("one", decided(draft()), decided(draft("own/0", source="custom")))
    publish("one")
    hub.put(REPO, {"README.md": card().content.replace("- unknown\n", "")})
    publish("one")
    assert card().data.license == "mit"
    save("two", decided(draft("theirs/0", source="theirs")))
    publish("two")
    assert card().data.license == ["mit", "unknown"]


def test_a_run_follows_its_dataset_on_the_hub(cli, server, hub, publish):
    evaluate = ("eval", f"hf:{REPO}", "--model", "m", "--settings", "full", "--runs", 1)
    save("one", decided(draft()), decided(draft("gsm8k/1")))
    publish("one")
    cli(*evaluate)
    cli("review", "one", "--reject", "gsm8k/1")
    publish("one")
    assert "rejected" in cli(*evaluate).err
    assert [one.trial.id for one in Run.open("lab_shards_one").conversations()] == ["gsm8k/0"]


def test_a_copy_from_the_hub_takes_no_review(hub, publish):
    save("one", decided(draft()))
    publish("one")
    copy = open_dataset(f"hf:{REPO}")
    with pytest.raises(SharderError, match="cache"):
        decide(copy, copy["gsm8k/0"], "reject", Reviewer("me"))


def test_datasets_that_mean_different_files_by_one_name_share_no_run(cli, server):
    for name in "ab":
        unpinned = draft(f"{name}/0", files={"database": Attachment(name="db.sqlite")})
        with Dataset(f"{name}/{name}.jsonl") as dataset:
            dataset.add(unpinned)
        Path(name, "files").mkdir()
        Path(name, "files", "unpinned-db.sqlite").write_text(name * ord(name))
    assert "two runs" in cli("eval", "a/a.jsonl", "b/b.jsonl", "--model", "m", code=2).err


def test_publishing_the_same_again_makes_no_commit(hub, publish):
    save("one", with_file(b"data"))
    publish("one")
    publish("one")
    assert len(hub.seen("/commit/")) == 1


def test_a_dry_run_writes_the_same_files_with_no_token(hub, publish, monkeypatch):
    save("one", with_file(b"data"))
    save("my data (2)", decided(draft()))
    with monkeypatch.context() as without:
        without.delenv("HF_TOKEN")
        publish("one", "--dry-run", "out")
        publish("my data (2)", "--dry-run", "out")
        assert "hf auth login" in publish("one", code=2)
    assert not hub.requests
    publish("one", "my data (2)")
    written = {p.relative_to("out").as_posix(): p.read_bytes() for p in Path("out").rglob("*.*")}
    sent = dict(hub.repos[REPO].files())
    del sent[".gitattributes"]
    assert written == sent and "data/my-data-2.parquet" in sent


def test_a_dry_run_spares_a_readme_that_is_not_its_own(publish):
    save("one", decided(draft()))
    Path("README.md").write_text("Mine.")
    assert "README.md" in publish("one", "--dry-run", ".", code=2)
    assert Path("README.md").read_text() == "Mine."


def test_nothing_becomes_public_without_the_flag(hub, publish):
    save("one", decided(draft()))
    publish("one")
    publish("one", "--public")
    assert not hub.repos[REPO].private
    save("two", decided(draft()))
    assert "add --public" in publish("two", code=2)
    assert "data/two.parquet" not in hub.repos[REPO].files()


@pytest.mark.parametrize(
    ("place", "fault", "said"),
    [
        ("/revision/", HANG, "connection"),
        ("validate-yaml", 400, "Invalid metadata"),
        ("/preupload/", 403, "token"),
        ("/objects/batch", 403, "403"),
        ("/lfs/", 413, "413"),
        ("/commit/", 500, "half-published"),
        ("/commit/", RESET, "half-published"),
    ],
)
def test_a_broken_upload_changes_nothing(hub, publish, monkeypatch, place, fault, said):
    save("one", decided(draft()))
    publish("one")
    before = hub.repos[REPO].files()
    save("one", with_file(b"new"))
    hub.fail(place, fault)
    with monkeypatch.context() as impatient:
        if fault == HANG:
            impatient.setattr(HUB_SILENCE, 0.5)
        assert said in publish("one", code=2)
    assert hub.repos[REPO].files() == before
    hub.heal()
    publish("one")
    assert b"new" in hub.repos[REPO].files().values()


def test_a_wrong_token_is_named_and_not_shown(hub, publish, monkeypatch):
    save("one", decided(draft()))
    monkeypatch.setenv("HF_TOKEN", "hf_expired")
    said = publish("one", code=2)
    assert "not valid" in said and "hf_expired" not in said and not hub.repos


def test_a_commit_by_someone_else_meanwhile_is_not_overwritten(hub, publish):
    save("one", decided(draft()))
    hub.put(REPO, {"README.md": "Old."}, private=True)
    hub.fail("/preupload/", lambda: hub.put(REPO, {"README.md": "Theirs."}) and None, times=1)
    assert "Someone else" in publish("one", code=2)
    assert hub.repos[REPO].files() == {"README.md": b"Theirs."}


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["pending", "good", "--repo", REPO], "add --unreviewed"),
        (["empty", "--repo", REPO], "is empty"),
        (["good", "Good.jsonl", "--repo", REPO], "Good.jsonl"),
        (["good", "--repo", "shards"], "USER/NAME"),
        (["good", "--repo", "a/b/c"], '"a/b/c"'),
    ],
)
def test_a_mistake_is_refused_before_any_request(hub, cli, arguments, said):
    save("pending", checked(draft()))
    save("empty")
    shutil.copy(save("good", decided(draft())), "Good.jsonl")
    assert said in cli("publish", *arguments, code=2).err
    assert not hub.requests


def test_an_unpinned_file_is_shipped_without_voiding_the_review(hub, publish, move_on):
    file = Attachment(name="database/a/a.sqlite")
    for name in ("one", "two"):
        save(name, instruction := decided(draft(files={"database": file})))
        assert "--from" in publish(name, code=2)
        (path := Path(f"{name}-files", file.name)).parent.mkdir(parents=True)
        path.write_text(name)
        publish(name, "--from", f"{name}-files")
    move_on()
    for name in ("one", "two"):
        back = open_dataset(f"hf:{REPO}/{name}")
        assert back.files.path(file).read_text() == name
        assert [(one.content, one.review) for one in back] == [(instruction.content, "accepted")]


def test_a_pull_takes_what_it_needs_once_and_can_be_pinned(hub, publish):
    def fetched():
        """The tables and attachments that were downloaded."""
        gets = (seen for seen in hub.seen("/lfs/") if seen.method == "GET")
        return [hub.blobs[seen.path.removeprefix("/lfs/")] for seen in gets]

    save("one", instruction := with_file(b"one"))
    save("two", with_file(b"two", "two.sqlite"))
    publish("one", "two")
    first = hub.repos[REPO].refs["main"]
    back = open_dataset(f"hf:{REPO}/one")
    assert back.files.path(instruction.files["database"]).read_bytes() == b"one"
    assert open_dataset(f"hf:{REPO}/one").path == back.path and len(fetched()) == 2
    save("one", instruction, decided(draft("gsm8k/1")))
    publish("one")
    assert len(open_dataset(f"hf:{REPO}/one")) == 2
    assert fetched().count(b"one") == 1
    hub.fail("/", RESET)
    assert len(open_dataset(f"hf:{REPO}/one@{first}")) == 1
    last = f"hf:{REPO}/one@{hub.repos[REPO].refs['main']}"
    with pytest.raises(SharderError, match=last):
        open_dataset(f"hf:{REPO}/one")
    assert len(open_dataset(last)) == 2


def test_checks_on_a_copy_are_not_paid_for_again_after_a_new_commit(cli, server, publish):
    server.respond = lambda body: "5"
    save("one", decided(draft(language="is")))  # which the semantic check needs no model for
    save("two", decided(draft("gsm8k/1")))
    paid = []
    for name in ("one", "two"):
        publish(name)
        cli("validate", f"hf:{REPO}/one", "--model", "m", code=None)
        paid.append(len(server.requests))
    assert paid[0] == paid[1] > 0


@pytest.mark.parametrize(
    ("reference", "said"),
    [
        ("shards", "Write hf:USER/NAME"),
        ("../..", r'"\.\./\.\."'),
        ("lab/other", "no dataset lab/other"),
        ("lab/foreign", "sharder import"),
        (f"{REPO}/three", "It has one"),
        (f"{REPO}@nowhere", "Invalid rev"),
    ],
)
def test_a_reference_to_nothing_says_why(hub, publish, reference, said):
    save("one", decided(draft()))
    publish("one")
    hub.put("lab/foreign", {"data.json": "[]"})
    with pytest.raises(SharderError, match=said):
        open_dataset(f"hf:{reference}")


def _with_rows(files, change):
    rows = table(files["data/one.parquet"])
    change(rows[0])
    return {"data/one.parquet": rows}


DAMAGE = {
    "should be": lambda files: {name: b"other" for name in files if name.startswith("files/")},
    "was changed": lambda files: _with_rows(files, lambda row: row.update(gold='{"answer": "6"}')),
    "not as `sharder": lambda files: _with_rows(files, lambda row: row.pop("shards")),
    "it lacks": lambda files: _with_rows(
        files, lambda row: row["files"][0].update(name="..\\..\\out")
    ),
    "should match pattern": lambda files: {
        "sharder.json": files["sharder.json"].replace(b'"one":', b'"../../../../../../out":')
    },
    "newer sharder": lambda files: {"sharder.json": '{"format": 99}'},
}


@pytest.mark.parametrize("said", DAMAGE)
def test_a_damaged_repository_gives_no_dataset(hub, publish, tmp_path, said):
    save("one", with_file(b"data"))
    publish("one")
    hub.put(REPO, DAMAGE[said](hub.repos[REPO].files()))
    for _ in range(2):
        with pytest.raises(SharderError, match=said):
            open_dataset(f"hf:{REPO}")
    assert not [*(tmp_path / ".cache").rglob("*.jsonl"), *tmp_path.rglob("*out*")]


def test_a_card_that_cannot_be_downloaded_is_not_taken_for_none(hub, publish):
    save("one", decided(draft()))
    hub.put(REPO, {"README.md": "Theirs."}, private=True)
    hub.fail("/README.md", 403)
    assert "README.md" in publish("one", code=2)
    assert hub.repos[REPO].files() == {"README.md": b"Theirs."}


def test_a_name_with_dots_stays_in_the_files_folder(publish):
    save("one", instruction := with_file(b"data", "../../../out.sqlite"))
    publish("one")
    back = open_dataset(f"hf:{REPO}")
    assert back.files.path(instruction.files["database"]).parent == back.path.parent / "files"


@pytest.fixture
def round_trip(request, cli, server, move_on):
    """Publish datasets, and find them the same in `load_dataset` and in `eval` elsewhere."""

    def evaluate(*names):
        options = ["--settings", "full", "--runs", 1, "--limit", 3, "--out", "run"]
        cli("eval", *names, "--model", "oracle", *options)
        return {c.trial.id: (c.trial.content, c.score) for c in Run(Path("run")).conversations()}

    def check(names, search=None):
        found = ["--from", search] if search else []
        sent = {name: list(open_dataset(name)) for name in names}
        answers = {
            task_named(one.task).full_prompt(one.question()): task_named(one.task).gold_answer(one)
            for instructions in sent.values()
            for one in instructions
        }
        server.respond = lambda body: answers[messages(body)[0]]
        here = evaluate(*names, *found)
        # Only now does the Hub move to loopback, since scoring may need a model from the real one.
        publish, load = map(request.getfixturevalue, ("publish", "load"))
        publish(*names, *found)
        move_on()
        for name, instructions in sent.items():
            back, rows = open_dataset(f"hf:{REPO}/{name}"), load(name)
            for one, again, row in zip(instructions, back, rows, strict=True):
                meta = {name: value for name, value in one.meta.items() if name != "paper"}
                assert again.replace(reviews=(), meta=meta) == one.replace(reviews=(), meta=meta)
                assert meta.items() <= again.meta.items()
                assert again.review == row["review"] == "accepted"
                assert (row["id"], row["full"]) == (one.id, one.full)
                assert [shard["text"] for shard in row["shards"]] == one.texts
                assert (json.loads(row["context"]), json.loads(row["gold"])) == (
                    one.context,
                    one.gold,
                )
        assert evaluate(f"hf:{REPO}") == here
        return [score for _, score in here.values()]

    return check


def test_every_starter_set_goes_through_the_hub_unchanged(cli, round_trip):
    sources = [source for source in SOURCES if source not in ("custom", "storefront")]
    for source in sources:
        cli("build", source, "--starter")
        save(f"{source}-starter", *map(decided, open_dataset(f"{source}-starter")))
    scores = round_trip([f"{source}-starter" for source in sources])
    assert len(scores) == 3 * len(sources) and min(scores) > 50


def test_the_papers_instructions_go_through_the_hub_unchanged(cli, shared, round_trip):
    curated = shared / "cases" / "curated.json"
    cli("import", curated, "--out", "all.jsonl", "--reviewed-by", "account-7")
    imported = list(open_dataset("all.jsonl"))
    tasks = sorted({one.task for one in imported})
    for task in tasks:
        save(task, *(one for one in imported if one.task == task))
    if Path("files").is_dir():
        shutil.move("files", SHARDED)
    assert len(tasks) == 6 and any(round_trip(tasks, shared / "sources" / "spider"))


def test_a_published_environment_keeps_what_its_class_reads(cli):
    cli("build", "storefront", "--starter", "--limit=1")
    cli("publish", "storefront-starter", "--repo=me/shop", "--unreviewed", "--dry-run", "hub")
    assert "--environment sharder.shop:Shop" in Path("hub/README.md").read_text()
    [table] = Path("hub").rglob("*.parquet")
    assert {"orders", "changes"} <= json.loads(pq.read_table(table)["gold"][0].as_py())[
        "row"
    ].keys()
