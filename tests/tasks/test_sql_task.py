import pytest
from hypothesis import given
from hypothesis import strategies as st

from sharder import Reading, Shard, ShardedInstruction
from tests.conftest import STARTER
from tests.support.paper_rows import exported, imported
from tests.tasks.inside import task_named

TASK = task_named("database")
SQL = "SELECT title FROM film WHERE genre = 'Drama'"
LINES = "SELECT title\nFROM film\n\nWHERE minutes > 3"


def instruction(sql=SQL, full="?", shards=("films",)):
    return ShardedInstruction(
        id="q",
        task="database",
        full=full,
        context={"schema": "CREATE TABLE film (title TEXT, genre TEXT, minutes INT);"},
        gold={"sql": sql},
        shards=[Shard(text=text) for text in shards],
    )


def extract(reply):
    return TASK.extract(instruction().question(), reply)


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        (f"Here:\n```sql\n-- it's this\n{SQL}; -- done\n```\nWant more?", SQL),
        (f"```\n{SQL}\n```", SQL),
        (f"```sql {SQL}```", SQL),
        (f"~~~ SQLite\r\n{SQL}\r\n~~~", SQL),
        (f"```sql\n{SQL}", SQL),
        (
            f"```sql\nSELECT 1 FROM film\n```\nFixed:\n```sql\n{SQL}\n```\n```\ntitle\nMoss\n```",
            SQL,
        ),
        (f"```sql\n{SQL}\n```\nIt uses `SELECT title FROM film` and ```SELECT title```.", SQL),
        (f"```sql\nSELECT 1 FROM film;\n{SQL};\n```", SQL),
        (f"{SQL};", SQL),
        (f"Run `{SQL}` to see them.", SQL),
        (f"The query is {SQL}. That's all.", SQL),
        (f"Try this:\n{LINES}\nThis lists the films.\n\nEnjoy!", LINES),
        (f"with a as ({SQL}) select * from a", f"with a as ({SQL}) select * from a"),
        ("select title from film", "select title from film"),
        ("SELECT title FROM film WHERE", "SELECT title FROM film WHERE"),
        ("SELECT `title` FROM `film`", "SELECT `title` FROM `film`"),
        (
            "```sql\nSELECT a FROM film WHERE b = '...;?'\n```",
            "SELECT a FROM film WHERE b = '...;?'",
        ),
        (
            "```sql\nSELECT a FROM film WHERE a<b AND c>d\n```",
            "SELECT a FROM film WHERE a<b AND c>d",
        ),
        (f"```sql\nDROP TABLE film; {SQL}\n```", f"DROP TABLE film; {SQL}"),
        ("DROP TABLE film", "DROP TABLE film"),
        ("Which genre should I select from the film table?", None),
        ("Select one from these", None),
        ("I can write a SELECT that reads FROM any table, once you name it.", None),
    ],
)
def test_the_last_whole_query_is_the_answer(reply, answer):
    assert extract(reply).answer == answer


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        (f"Which films do you want? For example:\n```sql\n{SQL}\n```", None),
        (f"Do you mean `{SQL}`?", None),
        ("```sql\nSELECT title FROM film WHERE genre = '<genre>'\n```", None),
        ("```sql\nSELECT ... FROM film\n```", None),
        ("```sql\nSELECT title FROM film WHERE genre = 'your_genre'\n```", None),
        (f"Which genre? I will assume drama.\n```sql\n{SQL}\n```", SQL),
        (f"```sql\n{SQL}\n```\nIf you want them all:\n```sql\nSELECT title FROM film\n```", SQL),
        (f"```sql\nSELECT title FROM film\n```\nOr only dramas:\n```sql\n{SQL}\n```", SQL),
    ],
)
def test_examples_templates_and_alternatives_are_left_to_a_judge(reply, answer):
    assert extract(reply) == Reading(answer, sure=False)


PIECES = [
    "```",
    "sql",
    "SELECT ",
    " FROM film",
    "WITH a AS (",
    "\0",
    "\ud800",
    "--",
    "/*",
    *"';`\n?()",
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3)).map("".join))
def test_any_reply_gives_nothing_or_a_part_of_itself(reply):
    assert (extract(reply).answer or "") in reply


def test_needs_and_secrets():
    item = instruction(
        'SELECT "title", count(1) FROM Film WHERE genre = "Drama" AND title LIKE \'%Moss%\' '
        "AND minutes > 90 GROUP BY 1 ORDER BY 2 LIMIT 3"
    )
    assert sorted(TASK.needs(item)) == ["3", "90", "Drama", "Moss"]
    assert {"Film", "title", "genre", "minutes", "Drama", "90"} <= set(TASK.secrets(item))
    assert TASK.needs(instruction("SELECT title FROM film ORDER BY minutes LIMIT 1")) == []


@pytest.mark.parametrize(
    ("ending", "asked", "shard", "fault"),
    [
        ("DESC", "in descending order of length", "put the longest film first", None),
        ("DESC", "in descending order of length", "go from high to low", None),
        ("DESC", "in descending order of length", "sort by length", "gives"),
        ("DESC", "from longest to shortest", "use ascending order", "reverse"),
        ("DESC", "in descending order of length", "show titles", "asks"),
        ("ASC", "in ascending order of length", "sort by length", None),
        ("ASC", "please", "show titles", None),
        ("DESC LIMIT 1", "that are longest", "the one with the maximum length", None),
        ("DESC LIMIT 1", "that are longest", "show titles", "asks"),
    ],
)
def test_an_ordering_must_be_in_some_shard(ending, asked, shard, fault):
    sql = f"SELECT title FROM film ORDER BY minutes {ending}"
    findings = TASK.audit(instruction(sql, f"List films {asked}.", ["some films", shard]))
    assert [fault in finding.message for finding in findings] == ([True] if fault else [])


@pytest.mark.parametrize(("name", "pinned"), [("cinema", True), ("elsewhere", False)])
def test_the_papers_format_round_trips_with_or_without_the_database(name, pinned):
    row = {
        "task_id": "t",
        "task": "database",
        "shards": [{"shard_id": 1, "shard": "films"}],
        "fully_specified_question": "Which dramas?",
        "reference_sql": SQL,
        "db_id": name,
        "schema_sql": "CREATE TABLE film (title, genre);",
        "spider_difficulty": "easy",
    }
    instruction = imported(row, [STARTER / "spider"])
    assert bool(instruction.files["database"].sha256) == pinned
    assert exported(instruction) == row


def test_a_fenced_query_without_a_table_loses_its_fence(score):
    (row,) = score("spider", [("spider-starter/0", "```sql\nSELECT 1\n```")], "--starter")
    assert row["answer"] == "SELECT 1"
