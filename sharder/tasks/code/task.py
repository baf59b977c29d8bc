"""The code task.

`context` has `stdin: true` if a whole program is wanted, and may have `text`. `gold` may have a
`solution`, and has a `kind`:

- `python`: `tests` is Python that calls the function `entry_point`, or a `check(candidate)`.
- `calls`: each of `cases` has an `input`, one JSON argument a line, and the `output` to return.
- `stdin`: each of `cases` has an `input` to read and the `output` to print.

Further cases, in LiveCodeBench's encoding, are in `gold["private"]` or, if long, `files["tests"]`.
"""

import ast
import asyncio
import re
import threading

from sharder.records import Finding, Item, Json, Question, Shard, ShardedInstruction, digest
from sharder.store.attachments import Attachments
from sharder.store.readiness import is_blank
from sharder.store.rows import Row
from sharder.support.templates import Prompts
from sharder.tasks.base import Reading, Score, Scoring
from sharder.tasks.code import rows, rules, syntax
from sharder.tasks.code.extract import read_reply
from sharder.tasks.code.gold import shows_every_test
from sharder.tasks.code.scorer import Scorer
from sharder.tasks.code.statement import read_statement
from sharder.tasks.mistakes import Mistakes, Revision
from sharder.tasks.python_tool import WithPython
from sharder.tasks.unwrapping import unwrap_code
from sharder.text.values import Number

PROMPTS = Prompts(__file__)
CASES_SHOWN = 3


class Code(WithPython):
    name = "code"
    score_description = "is right if it passes every test"
    version = 3
    minds_original = True
    answer_description = "the final Python code, with its imports and helpers"
    sharding_guide = PROMPTS.folder / "sharding.toml"

    def __init__(self) -> None:
        self._checked: set[str] = set()

    def system_prompt(self, question: Question) -> str:
        context = question.context.get("text")
        return PROMPTS.render("system", is_program=_is_program(question), context=context)

    def full_prompt(self, question: Question) -> str:
        if syntax.stub_of(question.full) is None:
            return question.full
        return PROMPTS.render("complete", code=question.full.strip("\n"))

    def unwrap(self, question: Question, reply: str) -> str:
        return unwrap_code(reply)

    def extract(self, question: Question, reply: str) -> Reading:
        return read_reply(reply, question.full, _is_program(question))

    def unscorable(self, item: Item) -> str | None:
        return "only tests that its prompt shows" if shows_every_test(item) else None

    def prepare(self, item: Item, scoring: Scoring) -> None:
        super().prepare(item, scoring)
        scorer = Scorer(item, scoring)
        # Unpacking long tests takes seconds, so each item's are checked once.
        key = digest(item.full, item.gold, [file.sha256 for file in item.files.values()])
        if key not in self._checked:
            scorer.check_tests()
            self._checked.add(key)

    async def score(self, item: Item, answer: str, scoring: Scoring) -> Score:
        halted = threading.Event()

        def run() -> Score:
            self.prepare(item, scoring)
            return Scorer(item, scoring, halted).score(answer)

        try:
            return await asyncio.to_thread(run)
        finally:
            halted.set()  # or Ctrl-C would wait for the remaining tests

    def gold_answer(self, item: Item) -> str:
        if solution := str(item.gold.get("solution", "")):
            return item.full + solution if syntax.stub_of(item.full) else solution
        cases = item.gold.get("cases", [])[:CASES_SHOWN]
        shown = (f"{case['input'].strip()}\n→ {case['output'].strip()}" for case in cases)
        return str(item.gold.get("tests", "")).strip() or "\n\n".join(shown)

    def shard_by_rule(self, item: Item) -> list[Shard]:
        return rules.shard_statement(item.full, _is_program(item))

    def required_text(self, item: Item) -> str:
        return rules.required_text(item.full)

    def audit(self, instruction: ShardedInstruction) -> list[Finding]:
        name = rules.distinctive_name(read_statement(instruction.full))
        message = f"It names the function {name}, which only the original should."
        return [
            Finding(kind="signature", severity="warning", message=message, shard=number, words=name)
            for number, text in enumerate(instruction.texts, 1)
            if name and name in re.findall(r"\w+", text)
        ]

    def mistakes(self, instruction: ShardedInstruction, files: Attachments) -> list[Revision]:
        return CodeMistakes(instruction).possible()

    def from_paper(self, row: Row, shards: list[Json], files: Attachments) -> ShardedInstruction:
        id = row.get("task_id", str)
        has_code = "test" in row.fields
        item = rows.humaneval_item(row, id) if has_code else rows.contest_item(row, id, files)
        if is_blank(row.fields.get("question_content", row.fields.get("prompt"))):
            raise row.error("the problem is empty")  # starter code alone would not be blank
        texts = tuple(Shard(text=shard["shard"]) for shard in shards)
        return ShardedInstruction(**dict(item), shards=texts)

    def to_paper(self, instruction: ShardedInstruction, files: Attachments) -> Json:
        return rows.paper_fields(instruction, files)


def _is_program(question: Question) -> bool:
    return bool(question.context.get("stdin"))


# In Revised, the user misstates a number that is a constant of the gold solution

_EXAMPLE = re.compile(r"\bexamples?\b|\bfor instance\b|\be\.g\.|\w\(.*\)|\[", re.I)


class CodeMistakes(Mistakes):
    def __init__(self, instruction: ShardedInstruction) -> None:
        constants = _constants(instruction.gold.get("solution", ""))
        super().__init__(instruction, needs=constants, gold="; ".join(constants))
        # An example has numbers of its own, and a user who misstates one asks for nothing else.
        self.texts = ["" if _EXAMPLE.search(text) else text for text in self.texts]

    def is_clear(self, shard: str, number: Number) -> bool:
        """Only digits in running prose: not a bound on the input, a formula, or one of a list."""
        follows_word = re.search(r"[a-z] $", shard[: number.start])
        goes_on = re.match(r" [a-z]|[.,;]?$|[.,;] [A-Za-z]", shard[number.end :])
        return bool(follows_word and goes_on) and number.text.isdigit()


def _constants(code: str) -> list[str]:
    try:
        nodes = ast.walk(ast.parse(f"if True:\n{code}" if code[:1].isspace() else code))
    except (SyntaxError, ValueError):
        return []
    values = (node.value for node in nodes if isinstance(node, ast.Constant))
    return [str(value) for value in values if type(value) is int]
