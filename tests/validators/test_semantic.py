"""The semantic check: its exact rules, and its learned reader with the real models."""

import logging
import math
import re
import shutil
from pathlib import Path

import pytest
from huggingface_hub import try_to_load_from_cache
from hypothesis import given
from hypothesis import strategies as st

import sharder
from sharder import Shard
from tests.measure import languages
from tests.support.internals import (
    ENGLISH_EMBEDDER,
    ENGLISH_ENTAILER,
    entail,
    load_readers,
    quantities,
    task_named,
)
from tests.support.shop import FULL, SHARDS, write_shop

STORY = (
    "Mara lives in a windy harbour town. Mara walks 3 miles a day, and Theo cycles 8 miles a day. "
    "Theo is older than Mara. Mara does not walk on Sundays. New boots cost $100.00. "
    "How many miles do they travel in a week?"
)
SOUND = [
    "how far do Mara and Theo travel in a week, in miles?",
    "Mara goes on a walk of three miles each day",
    "Theo cycles 8 miles daily",
    "Theo is older than Mara",
    "on Sundays Mara doesn't walk",
    "a pair of new boots costs $100",
]


@pytest.fixture
def check(cli):
    """The `validate --json` row of shards that have no spans."""

    def run(texts, full=STORY, **fields):
        shards = tuple(Shard(text=text) for text in texts)
        fields = {"task": "math", "gold": {"answer": "74"}} | fields
        Path("one.jsonl").write_bytes(
            sharder.ShardedInstruction(id="x", full=full, shards=shards, **fields).to_line()
        )
        outcome = cli("validate", "one.jsonl", "--json", code=None)
        assert outcome.code == (outcome.rows[0]["passed"] is False)
        return outcome.rows[0]

    return run


def changed(**texts):
    edited = [texts.get(f"s{number}", text) for number, text in enumerate([*SOUND, None], 1)]
    return [text for text in edited if text]


def found(row, severities=("error", "doubt")):
    return [(f["kind"], f["shard"]) for f in row["findings"] if f["severity"] in severities]


def test_a_paraphrase_passes_without_the_scenery(check):
    assert check(SOUND)["passed"]


@pytest.mark.parametrize(
    ("texts", "kind", "shard"),
    [
        (changed(s6=None), "lost", None),
        (changed(s3="Theo cycles 9 miles daily"), "changed", 3),
        (changed(s3="Theo cycles 8 kilometers daily"), "unit", 3),
        (
            changed(s2="Mara walks 8 miles each day", s3="Theo cycles three miles daily"),
            "contradicted",
            3,
        ),
        (changed(s3="Hugo cycles 8 miles daily"), "invented", 3),
        (changed(s4="Theo is younger than Mara"), "contradicted", 4),
        (changed(s5="on Sundays Mara does walk"), "contradicted", 5),
        (changed(s7="the recipe calls for fresh basil and garlic"), "invented", 7),
        (changed(s7="together they travel 74 miles"), "leak", 7),
        (SOUND[:2], "too-few", None),
    ],
)
def test_damage_is_named_with_its_kind_and_shard(check, texts, kind, shard):
    row = check(texts)
    assert not row["passed"] and (kind, shard) in found(row)


@pytest.mark.parametrize("language", ["en", "de", "es", "zh", "pl"])
def test_no_reversed_negation_passes(language):
    for kind, instruction in languages.cases():
        if (kind, instruction.language) == ("negation", language):
            Path("one.jsonl").write_bytes(instruction.to_line())
            assert not sharder.validate("one.jsonl").dataset[kind].passed


def test_an_added_negation_is_a_contradiction(check):
    row = check([*SHARDS[:3], "Noor does not buy 7 melons.", SHARDS[4]], FULL)
    assert found(row) == [("contradicted", 4)]


@pytest.mark.parametrize(
    ("texts", "kind", "shard"),
    [
        (changed(s4="Then, Theo is older than Mara"), "leans", 4),
        (
            changed(s2=None, s3="Mara walks 3 miles a day, and Theo cycles 8 miles a day"),
            "two-facts",
            2,
        ),
    ],
)
def test_what_only_reads_oddly_is_a_warning(check, texts, kind, shard):
    row = check(texts)
    assert row["passed"] and (kind, shard) in found(row, "warning")


PARTY = "26 guests took wine, 22 took soda, and 17 took both. How many came?"
FACTS = ["26 guests took wine.", "22 took soda.", "17 took both."]
ALL_THREE = "if 26 took wine, 22 soda and 17 both"


@pytest.mark.parametrize(
    ("texts", "language", "kind", "shard"),
    [
        ([f"How many came {ALL_THREE}?", *FACTS], "en", "given-away", 1),
        ([f"How many came {ALL_THREE}?", *FACTS], "is", "given-away", 1),
        (["How many came?", *FACTS, f"So what is it {ALL_THREE}?"], "en", "given-away", 5),
        (["How many came?", *FACTS, "22 took soda!"], "en", "duplicate", 5),
    ],
)
def test_a_fact_that_is_said_twice_fails(check, texts, language, kind, shard):
    row = check(texts, PARTY, language=language)
    assert row["passed"] is False and (kind, shard) in found(row)


def test_an_intent_that_the_rest_only_repeat_fails_without_any_number(check):
    full = "List the names of French singers, sorted by age."
    texts = ["I want the names of French singers sorted by age", "only French ones", "sort by age"]
    assert check(texts, full, task="exact", gold={"answers": ["x"]})["passed"] is False


@pytest.mark.parametrize(
    ("left_out", "replacement", "kind"),
    [
        (1, "from one town", "needed"),
        (2, "show them all", "ordering"),
        (1, "use home_port Oban", "leak"),
    ],
)
def test_the_gold_query_says_what_is_needed_and_what_leaks(check, left_out, replacement, kind):
    texts = [
        "I'm looking for some ferries",
        "only those from Oban",
        "sort them by size, descending",
    ]
    fields = {
        "task": "database",
        "context": {"schema": "CREATE TABLE ferry (home_port TEXT, size INT);"},
        "gold": {"sql": "SELECT * FROM ferry WHERE home_port = 'Oban' ORDER BY size DESC"},
    }
    full = "List the ferries from Oban in descending order of size."
    assert check(texts, full, **fields)["passed"]
    texts[left_out] = replacement
    assert kind in dict(found(check(texts, full, **fields)))


FILMS = "Find films from Austria that are not silent, run more than 120 minutes, and cost 20% less."
FILM_SHARDS = [
    "I want some films.",
    "They are from Austria.",
    "They are not silent.",
    "They run more than 120 minutes.",
    "They cost 20% less.",
]


@pytest.mark.parametrize(
    ("edits", "kind"),
    [
        ({"more than": "at least"}, "contradicted"),
        ({"more than": "at most"}, "contradicted"),
        ({"Austria": "Australia"}, "changed"),
        ({"20%": "20"}, "unit"),
        ({"are from": "are not from", "not silent": "silent"}, "contradicted"),
        ({"20% less.": "20% less. The answer is 20."}, "leak"),
    ],
)
def test_a_small_edit_that_changes_the_meaning_does_not_pass(check, edits, kind):
    text = "\n".join(FILM_SHARDS)
    assert check(FILM_SHARDS, FILMS, gold={"answer": "20"})["passed"]
    for old, new in edits.items():
        text = text.replace(old, new)
    assert kind in dict(found(check(text.splitlines(), FILMS, gold={"answer": "20"})))


@pytest.mark.parametrize(
    ("original", "shard", "other"),
    [
        (
            "It must seat more than 300000 people.",
            "it has to seat over 300k people",
            "it has to seat over 30k people",
        ),
        ("The fee is $.05.", "the fee is 5 cents", "the fee is 5 dollars"),
        (
            "It must be open until 22:00.",
            "it has to be open until 10 PM",
            "it has to be open until 10 AM",
        ),
        ("I arrive on the twenty-fifth.", "I arrive on the 25th", "I arrive on the 24th"),
        (
            "It is on the thirteenth floor.",
            "it's on the 13th floor",
            "it's on the fourteenth floor",
        ),
        ("The tour takes 90 minutes.", "the tour takes 1.5 hours", "the tour takes 90 hours"),
        ("It has 120 rooms.", "it has a hundred and twenty rooms", "it has a hundred rooms"),
        ("It is about Case No 5521.", "it's about the case 5521", "it's about the case 5512"),
        (
            "It was built in year 2014 or after.",
            "it was built from 2014 onwards",
            "it was built before 2014",
        ),
        (
            "The keys come in packs of 8.",
            "the keys are sold in packs of 8",
            "the keys are sold in packs of 6",
        ),
    ],
)
def test_a_value_passes_in_any_spelling_and_another_does_not(check, original, shard, other):
    full, texts = (
        f"Find me a hall. It should have a garden. {original}",
        ["Find me a hall.", "It should have a garden."],
    )
    fields = {"task": "exact", "gold": {"answers": ["Elm Hall"]}}
    assert found(check([*texts, shard], full, **fields)) == []
    assert not check([*texts, other], full, **fields)["passed"]


def test_values_given_respectively_must_keep_their_owners(check):
    full = "Mara and Theo walk 3 miles and 8 miles, respectively. How far is that in all?"
    intent = "How far do Mara and Theo walk in all?"
    assert check([intent, "Mara walks 3 miles.", "Theo walks 8 miles."], full)["passed"]
    row = check([intent, "A walk is 3 miles.", "A walk is 8 miles."], full)
    assert found(row) == [("unbound", 2)] and row["passed"] is False


def test_an_intent_need_not_be_a_sentence(check):
    full = "Al has 3 boxes. Each box holds 6 eggs. How many eggs does Al have?"
    assert check(["number of eggs Al has", "Al has 3 boxes.", "Each box holds 6 eggs."], full)[
        "passed"
    ]


def test_a_column_may_be_asked_for_in_other_words(check):
    fields = {
        "task": "database",
        "context": {"schema": "CREATE TABLE stadium (name TEXT, capacity INT);"},
        "gold": {"sql": "SELECT name, capacity FROM stadium"},
    }
    texts = ["tell me about the stadium", "what's its name?", "how many people can it hold?"]
    assert check(texts, "Give the stadium's name and the stadium's capacity.", **fields)["passed"]


SORT = (
    "Sort a list of strings by length. Drop the empty ones. "
    "If two strings have the same length, order them alphabetically."
)


@pytest.mark.parametrize(
    ("intent", "kinds"),
    [
        ("Sort a list of strings.", []),
        ("If two strings have the same length, sort them alphabetically.", ["side-intent"]),
        ("ties go in alphabetical order", ["side-intent"]),
        (SORT, ["given-away"]),
    ],
)
def test_the_intent_is_the_goal_and_not_all_of_it(check, intent, kinds):
    row = check([intent, *re.split(r"(?<=\.) ", SORT)], SORT, task="exact", gold={"answers": ["x"]})
    assert [kind for kind, _ in found(row) if kind.endswith(("intent", "away"))] == kinds


@pytest.mark.parametrize(
    "block",
    [
        "[asy]\ndraw((0,0)--(4,0));\ndraw((4,0)--(4,3));\n[/asy]",
        "| side | metres |\n|---|---|\n| north | 4 |\n| east | 3 |",
        "```python\nnorth = 4\neast = 3\n```",
    ],
)
def test_a_diagram_table_or_code_stays_whole(check, block):
    texts = ["How long is the fence?", "A yard has two fenced sides."]
    full = f"{texts[1]}\n\n{block}\n\n{texts[0]}"
    assert check([*texts, block], full)["passed"]
    assert ("block", None) in found(check([*texts, *block.splitlines()], full))
    item = sharder.Item(id="x", task="math", full=full)
    assert [shard.text for shard in task_named("math").shard_by_rule(item)] == [*texts, block]


def test_a_rule_draft_never_takes_an_object_for_a_possessive():
    full = "Mia ran a race. It took her nine seconds. How long do 3 races take?"
    shards = task_named("math").shard_by_rule(sharder.Item(id="x", task="math", full=full))
    assert "It took her nine seconds." in [shard.text for shard in shards]


@pytest.mark.parametrize(
    ("full", "texts", "old", "new"),
    [
        (
            "Lena verdient 70.000 Euro im Jahr. "
            "Sie spendet drei Prozent davon. Wie viel Geld spendet sie?",
            [
                "wie viel Geld spendet Lena?",
                "Lena verdient im Jahr 70000 Euro",
                "sie spendet 3 Prozent davon",
            ],
            "verdient im Jahr",
            "verliert im Monat",
        ),
        (
            "Ida har tre æbler. Hun køber fem pærer på torvet. Hvor mange frugter har hun nu?",
            [
                "Hvor mange frugter har hun nu?",
                "Ida har tre æbler.",
                "Hun køber fem pærer på torvet.",
            ],
            "tre",
            "syv",
        ),
    ],
)
def test_other_languages_are_read_or_left_undecided(check, full, texts, old, new):
    assert check(texts, full)["passed"] is not False
    row = check([text.replace(old, new) for text in texts], full)
    assert not row["passed"] and {kind for kind, _ in found(row)} - {"language"}


def test_a_sentence_lost_from_a_long_text_is_found(check):
    jobs = (
        "paint the fence, oil the gate, mow the lawn, trim the hedge, clean the pond, "
        "sweep the path, fix the shed, water the roses, rake the leaves, wash the windows"
    )
    texts = ["Plan my day.", *(f"I must {job}." for job in jobs.split(", "))]
    fields = {"task": "exact", "gold": {"answers": ["x"]}}
    assert check(texts, " ".join(texts), **fields)["passed"]
    assert ("lost", None) in found(check(texts[:5] + texts[6:], " ".join(texts), **fields))


@given(
    st.text("0123456789.,:$%kK -apm三十万 one half twenty-fifth", max_size=40),
    st.sampled_from(["en", "de", "zh", "xx"]),
)
def test_quantities_stand_where_they_say_and_match_themselves(text, language):
    for quantity in quantities(text, language):
        assert text[quantity.start : quantity.end] == quantity.text and quantity.meanings


@pytest.mark.parametrize(
    ("task", "full", "intent", "sound", "damaged"),
    [
        (
            "exact",
            "Find the fares for adults and children on the night ferry.",
            "what are the fares?",
            ["it's for the night ferry", "I need them for adults", "and for children"],
            ["it's for the night ferry", "I need them for children"],
        ),
        (
            "math",
            "Ola swims for 2 hours, twice a week. How long does she swim in 6 weeks?",
            "how long does Ola swim?",
            ["a swim takes 2 hours", "she goes twice a week", "count 6 weeks"],
            ["a swim takes 2 hours", "count 6 weeks"],
        ),
        (
            "exact",
            "Name the harbour with the highest tide in Brittany.",
            "name a harbour",
            ["look at tides in Brittany", "take the one where that is highest"],
            ["look at tides in Brittany", "take the one where that is lowest"],
        ),
        (
            "exact",
            "Take a list of heights. Double each even height, and halve each odd height.",
            "change some heights",
            ["they come as a list", "double each even one", "halve each odd one"],
            ["they come as a list", "double each even one", "halve each one"],
        ),
        (
            "exact",
            "Find a van with 7 seats that was built before 2015.",
            "find me a van",
            ["it has 7 seats", "made before 2015"],
            ["it has 2015 seats", "made before 7"],
        ),
        (
            "exact",
            "Book a table. We will be eating on the terrace. Come at noon.",
            "book a table",
            ["our meal is outdoors, at the terrace", "come at noon"],
            ["our meal is not outdoors, at the terrace", "come at noon"],
        ),
    ],
)
def test_damage_is_told_from_a_free_paraphrase(check, task, full, intent, sound, damaged):
    gold = {"answer": "74", "answers": ["74"]}
    assert found(check([intent, *sound], full, task=task, gold=gold)) == []
    assert found(check([intent, *damaged], full, task=task, gold=gold)) != []


def test_shards_that_ask_for_nothing_do_not_pass(check):
    assert not check([*SHARDS[1:], "Noor spends coins at the market."], FULL)["passed"]
    assert ("side-intent", 1) in found(check([*SHARDS[1:], SHARDS[0]], FULL))


def test_a_list_of_thousands_of_numbers_stays_one_shard_and_is_checked(check):
    readings = f"The readings are {', '.join(str(n * 7919 % 100_000) for n in range(3000))}."
    texts = ["What is their sum?", "Ann keeps a log.", readings]
    full = " ".join([*texts[1:], texts[0]])
    shards = task_named("math").shard_by_rule(sharder.Item(id="x", task="math", full=full))
    assert [shard.text for shard in shards] == texts and check(texts, full)["passed"]
    assert check([*texts[:2], readings.replace(" 7919,", "")], full)["passed"] is False


def test_leaving_out_far_positions_changes_no_reading():
    from sentence_transformers import CrossEncoder

    pair = ("The ferry leaves Oban at noon, and is full.", "The ferry from Oban has no room left.")
    whole = CrossEncoder(ENGLISH_ENTAILER.name, model_kwargs={"dtype": "float32"})
    entailed = whole.predict([pair], apply_softmax=True)[0][0]
    odds = entail(ENGLISH_ENTAILER, [pair])[pair].entailed
    assert odds == pytest.approx(math.log(entailed / (1 - entailed)), abs=0.01)


def item(**fields):
    return sharder.Item(**{"id": "x", "task": "math", "full": STORY} | fields)


def test_a_model_with_a_file_missing_is_named(cli, server, monkeypatch):
    ENGLISH_EMBEDDER.load()
    config = try_to_load_from_cache(ENGLISH_EMBEDDER.name, "modules.json")
    shutil.copytree(Path(config).parent, "model", ignore=shutil.ignore_patterns("*Pooling"))
    monkeypatch.setenv("SHARDER_EMBEDDING_MODEL", "model")
    write_shop()
    assert "SHARDER_EMBEDDING_MODEL" in cli("validate", "shop", "--model", "m", code=2).err
    assert not server.requests


def test_only_the_models_that_the_items_need_are_fetched(hub, monkeypatch, caplog):
    monkeypatch.setenv("SHARDER_EMBEDDING_MODEL", "lab/english")
    monkeypatch.setenv("SHARDER_MULTILINGUAL_EMBEDDING_MODEL", "lab/multilingual")
    caplog.set_level(logging.INFO, "sharder")
    load_readers([item(task="summary"), item(language="is")])
    assert not hub.requests and not caplog.records
    with pytest.raises(sharder.SharderError, match="SHARDER_MULTILINGUAL_EMBEDDING_MODEL"):
        load_readers([item(task="summary"), item(language="de-AT"), item(language="es")])
    assert hub.seen("lab/multilingual") and not hub.seen("lab/english")
    notices = [record.args for record in caplog.records if record.name.startswith("sharder")]
    assert notices == [("lab/multilingual",)]
