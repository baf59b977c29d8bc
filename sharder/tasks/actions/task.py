"""The actions task.

`context` has the schemas as `functions`, and may have further `text`. `gold` has the `calls`, in
BFCL's form: `[{"f": {"a": [1, 2], "b": ["x", ""]}}]` lists each argument's allowed values.
"""

import json
from collections.abc import Iterator

from sharder.records import Item, Json, Question, Shard, ShardedInstruction
from sharder.store.attachments import Attachments
from sharder.store.rows import Row
from sharder.support.templates import Prompts
from sharder.tasks.actions.calls import Names, parameters_of
from sharder.tasks.actions.dialects import with_json_calls
from sharder.tasks.actions.extract import calls_meant, read_reply
from sharder.tasks.actions.gold import calls_fields, example, mistake
from sharder.tasks.actions.rules.drafter import shard_request
from sharder.tasks.actions.rules.tokens import mentions
from sharder.tasks.base import Reading, Score, Scoring, Task
from sharder.tasks.mistakes import Mistakes, Revision
from sharder.tasks.toolbox import Toolbox

PROMPTS = Prompts(__file__)


class Actions(Task):
    name = "actions"
    score_description = "is right if it makes exactly the gold calls, in any order"
    version = 2
    quick_to_score = True
    has_scenery = True
    answer_description = "all the function calls that it commits to, from the first to the last"
    sharding_guide = PROMPTS.folder / "sharding.toml"

    def system_prompt(self, question: Question) -> str:
        schemas = [json.dumps(f, ensure_ascii=False) for f in question.context["functions"]]
        return PROMPTS.render("system", functions=schemas, context=question.context.get("text"))

    def toolbox(self, question: Question) -> Toolbox:
        prompt = PROMPTS.render("system_with_tools", context=question.context.get("text"))
        return Toolbox(question.context["functions"], prompt)

    def unwrap(self, question: Question, reply: str) -> str:
        return with_json_calls(super().unwrap(question, reply), question.context["functions"])

    def extract(self, question: Question, reply: str) -> Reading:
        return read_reply(reply, Names(question.context["functions"]))

    async def score(self, item: Item, answer: str, scoring: Scoring) -> Score:
        functions = item.context["functions"]
        schemas = {function["name"]: parameters_of(function) for function in functions}
        wrong = mistake(calls_meant(answer, Names(functions)), item.gold["calls"], schemas)
        return Score(value=0, explanation=wrong) if wrong else Score(value=100)

    def gold_answer(self, item: Item) -> str:
        return "[" + ",\n ".join(str(example(call)) for call in item.gold["calls"]) + "]"

    def shard_by_rule(self, item: Item) -> list[Shard]:
        return shard_request(item.full, item.gold["calls"])

    def needs(self, item: Item) -> list[str]:
        """The arguments' values, as the request spells them."""
        found = mentions(item.full, item.gold["calls"])
        return list(dict.fromkeys(item.full[value.start : value.end] for value in found))

    def secrets(self, item: Item) -> list[str]:
        """Names from the schemas, except those that are plain words too."""
        calls = [example(call) for call in item.gold["calls"]]
        names = (name for call in calls for name in (call.name, *call.arguments))
        return [name for name in dict.fromkeys(names) if "_" in name or "." in name]

    def mistakes(self, instruction: ShardedInstruction, files: Attachments) -> list[Revision]:
        mistakes = Mistakes(instruction, self.needs(instruction), self.gold_answer(instruction))
        return mistakes.possible(dict(_listed_values(instruction)))

    def from_paper(self, row: Row, shards: list[Json], files: Attachments) -> ShardedInstruction:
        full, context, gold = bfcl_fields(row, "fully_specified_question", row, "reference_answer")
        return ShardedInstruction(
            id=row.get("task_id", str),
            task=self.name,
            full=full,
            context=context,
            gold=gold,
            source="bfcl",
            shards=tuple(Shard(text=shard["shard"]) for shard in shards),
        )

    def to_paper(self, instruction: ShardedInstruction, files: Attachments) -> Json:
        functions, calls = instruction.context["functions"], instruction.gold["calls"]
        turn = [{"role": "user", "content": instruction.full}]
        if text := instruction.context.get("text"):
            turn.insert(0, {"role": "system", "content": text})
        kinds = ["parallel"] * (len(calls) > 1) + ["multiple"] * (len(functions) > 1)
        return {
            "function": functions,
            "fully_specified_question": [turn],
            "language": "Python",
            "test_category": "_".join(kinds) or "simple",
            "reference_answer": calls,
        }


def bfcl_fields(row: Row, question: str, answer_row: Row, answer: str) -> tuple[str, Json, Json]:
    """An item's `full`, `context` and `gold`, from the named fields of rows in BFCL's format."""
    try:
        context, gold = calls_fields(row.fields.get("function"), answer_row.fields.get(answer))
    except ValueError as error:
        raise row.error(str(error)) from None
    match row.get(question, list):
        case [[{"role": "user", "content": str(full)}]]:
            return full, context, gold
        case [[{"role": "system", "content": str(text)}, {"role": "user", "content": str(full)}]]:
            return full, context | {"text": text}, gold
    raise row.error(f'the field "{question}" must be one turn with one message from the user')


def _listed_values(item: Item) -> Iterator[tuple[str, list[str]]]:
    """Each gold argument that is one of an `enum`, and the wrong ones of that enum."""
    schemas: Json = {one["name"]: one.get("parameters", {}) for one in item.context["functions"]}
    for name, arguments in (pair for call in item.gold["calls"] for pair in call.items()):
        for parameter, allowed in arguments.items():
            schema = schemas.get(name, {}).get("properties", {}).get(parameter, {})
            listed = [value for value in schema.get("enum", ()) if isinstance(value, str)]
            others = [value for value in listed if value not in allowed]
            yield from ((value, others) for value in listed if value in allowed)
