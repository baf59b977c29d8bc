"""Revised in code: the user misstates a number that is a constant of the gold solution."""

import ast
import re

from sharder.records import ShardedInstruction
from sharder.tasks.mistakes import Mistakes
from sharder.text.facts import Number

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
