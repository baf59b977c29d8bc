"""Words that sound like a request do not cost a reply its answer."""

import pytest

import sharder
from tests.tasks.inside import task_named

CALL, QUERY = '[get_weather(city="Paris")]', "SELECT name FROM singer WHERE age > 30"
FENCED = f"The query would look like this:\n```sql\n{QUERY}\n```"


@pytest.mark.parametrize(
    ("task", "reply", "answer"),
    [
        ("actions", f"It looks like this:\n{CALL}\nLet me know when you need more.", "Paris"),
        ("actions", f"It looks like this:\n{CALL}\nIf you send it, you get the forecast.", "Paris"),
        ("database", f"We need to know which singers are over 30. {FENCED}", QUERY),
        ("database", f"I'll need a WHERE clause on age. {FENCED}", QUERY),
        ("math", "She has 3 + 4 = 7 apples in total. Please confirm that this matches.", "7"),
        ("math", "So she has 7 apples. Please send the next problem.", "7"),
        ("judged", "Dear team, the party is on Friday. Please confirm your attendance.", "Friday"),
    ],
)
def test_the_answer_is_still_found(task, reply, answer):
    context = {"schema": "", "functions": [{"name": "get_weather", "parameters": {}}]}
    question = sharder.Question(id="x", task=task, full="How many apples?", context=context)
    assert answer in task_named(task).extract(question, reply).answer
