"""A scripted agent, for the shop and for SQL. It succeeds on the first instruction of each."""

import json
from pathlib import Path

import sharder
from tests.conftest import ROOT

SHOP = "sharder.shop:Shop"
FILES = ROOT / "data/sharded/files"
TAGGED = (
    "{% if tools %}{{ tools | tojson }}{% endif %}"
    "{% for one in messages %}<|im_start|>{{ one.role }}\n{{ one.content }}"
    "{% for call in one.tool_calls %}<tool_call>{{ call.function | tojson }}</tool_call>"
    "{% endfor %}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
"""A chat template that writes calls as most do."""


def write_first(source, count):
    """Writes the first instructions of a starter set to a dataset, and returns its path."""
    with sharder.Dataset(path := Path(f"{source}.jsonl")) as dataset:
        dataset.add(*_starter(source)[:count])
    return str(path)


def reply(messages, tools):
    """Its text and its calls. It acts only once it has heard the last shard."""
    is_sql = tools[0]["function"]["name"] == "run_sql"
    first = _starter("spider" if is_sql else "storefront")[0]
    if messages[-1]["role"] == "tool":
        return f"```sql\n{first.gold['sql']}\n```" if is_sql else "Done.", []
    if first.texts[-1] not in messages[-1]["content"]:
        return "Go on.", []
    shopping = [("list_orders", {}), ("cancel_order", {"number": 102})]
    calls = [("run_sql", {"query": "SELECT 6 * 7"})] if is_sql else shopping
    return "", [{"name": name, "arguments": arguments} for name, arguments in calls]


def serving(completion):
    """As a chat server's `respond`."""

    def respond(body):
        text, calls = reply(body["messages"], body["tools"])
        functions = (one | {"arguments": json.dumps(one["arguments"])} for one in calls)
        made = [{"id": one["name"], "type": "function", "function": one} for one in functions]
        return completion(None, "tool_calls", tool_calls=made) if made else text

    return respond


def _starter(source):
    return list(sharder.Dataset(ROOT / f"data/sharded/{source}-starter.jsonl"))
