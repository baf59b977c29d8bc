"""The mistake that the user makes in the Revised setting: which value, and what is said instead.

The value is one that the gold answer needs and that only one shard states, so the other shards
never contradict the mistake or give it away.
"""

import ast
import random
import re
from collections import Counter
from collections.abc import Iterator
from fractions import Fraction

from sharder.benchmark.simulation.conversation import Revision
from sharder.benchmark.simulation.working import Working, is_percent
from sharder.benchmark.simulation.wrong_names import wrong_names
from sharder.benchmark.simulation.wrong_numbers import as_decimal, wrong_numbers
from sharder.records import ShardedInstruction
from sharder.store.attachments import Attachments
from sharder.tasks.registry import task_of
from sharder.text.facts import Number, numbers
from sharder.text.language import ENGLISH, base_language
from sharder.text.values import states

_NAME = re.compile(r"[^\W\d_]{2,}(?:[ _-][^\W\d_]+){0,4}")
_EXAMPLE = re.compile(r"\bexamples?\b|\bfor instance\b|\be\.g\.|\w\(.*\)|\[", re.I)


def possible_revisions(instruction: ShardedInstruction, files: Attachments) -> list[Revision]:
    """In the intent only if no other shard has a suitable value."""
    if task_of(instruction).verbatim:
        return []
    found = [*_of_numbers(instruction), *_of_names(instruction, files)]
    found = [one for one in found if _keeps_article(instruction.texts[one.shard - 1], one)]
    return [one for one in found if one.shard > 1] or found


def draw(possible: list[Revision], shards: int, seed: str) -> Revision:
    """Each value is as likely as any other, and so is each later turn for the correction."""
    chance = random.Random(seed)
    place = chance.choice(sorted({(one.shard, one.start) for one in possible}))
    revision = chance.choice([one for one in possible if (one.shard, one.start) == place])
    return revision.replace(due=chance.randint(revision.shard, shards))


def _of_numbers(instruction: ShardedInstruction) -> Iterator[Revision]:
    # An example has numbers of its own, and a user who misstates one asks for nothing else.
    is_code = instruction.task == "code"
    texts = ["" if is_code and _EXAMPLE.search(text) else text for text in instruction.texts]
    stated = Counter(number.value for text in texts for number in numbers(text))
    gold = {number.value for number in numbers(_answer_text(instruction))}
    working = Working.of(instruction) if instruction.task == "math" else None
    needed = _needed_numbers(instruction)
    for shard, text in enumerate(texts, 1):
        for number in numbers(text):
            is_needed = working or needed is None or number.value in needed
            if (
                not is_needed
                or stated[number.value] > 1
                or not _is_clear(instruction, text, number)
            ):
                continue
            percent, nearest = is_percent(text, number.end), None
            for wrong, spelling in wrong_numbers(text, number):
                traces = [wrong, wrong / 100] if percent else [wrong]
                answer = working and working.answer_with(number.value, wrong, percent)
                if wrong in stated or gold.intersection(traces) or (working and not answer):
                    continue
                # Only the nearest will do: a person who is 6 feet tall is not mistaken for 8.
                if abs(wrong - number.value) != (nearest := nearest or abs(wrong - number.value)):
                    break
                if instruction.task == "math":
                    traces = [answer] if answer else []
                yield Revision(
                    shard=shard,
                    start=number.start,
                    right=number.text,
                    wrong=spelling,
                    traces=tuple(map(as_decimal, traces)),
                    surely_needed=needed is not None,
                )


def _needed_numbers(instruction: ShardedInstruction) -> set[Fraction] | None:
    """None for a word problem without a worked solution, whose numbers are taken to be needed."""
    if instruction.task == "math" and not instruction.gold.get("solution"):
        return None
    if instruction.task == "code":
        return _constants(instruction.gold.get("solution", ""))
    needs = task_of(instruction).needs(instruction)
    return {number.value for value in needs for number in numbers(value)}


def _constants(code: str) -> set[Fraction]:
    try:
        nodes = ast.walk(ast.parse(f"if True:\n{code}" if code[:1].isspace() else code))
    except (SyntaxError, ValueError):
        return set()
    values = (node.value for node in nodes if isinstance(node, ast.Constant))
    return {Fraction(value) for value in values if type(value) is int}


def _answer_text(instruction: ShardedInstruction) -> str:
    """A wrong value that the right answer also holds could not be traced."""
    if instruction.task == "code":
        return " ".join(map(str, _constants(instruction.gold.get("solution", ""))))
    return "" if instruction.task == "math" else task_of(instruction).gold_answer(instruction)


def _is_clear(instruction: ShardedInstruction, shard: str, number: Number) -> bool:
    if instruction.task == "code":
        # Only digits in running prose: not a bound on the input, a formula, or one of a list.
        before, after = shard[: number.start], shard[number.end :]
        in_prose = re.search(r"[a-z] $", before) and re.match(
            r" [a-z]|[.,;]?$|[.,;] [A-Za-z]", after
        )
        return bool(in_prose) and number.text.isdigit()
    is_english = base_language(instruction.language) == ENGLISH
    return is_english or number.text.isdigit()  # 1,500 differs from one country to the next


def _of_names(instruction: ShardedInstruction, files: Attachments) -> Iterator[Revision]:
    told, gold = "\n".join(instruction.texts), _answer_text(instruction)
    for name, others in wrong_names(instruction, files).items():
        stem = name[: max(4, len(name) - 2)]  # "Asian" would give away Asia
        if not _NAME.fullmatch(name) or len(re.findall(rf"\b{stem}", told, re.I)) != 1:
            continue
        fresh = [one for one in others if _NAME.fullmatch(one) and _is_unlike(one, name)]
        alike = [one for one in fresh if _shape(one) == _shape(name)] or fresh
        alike = [one for one in alike if not states(told, one) and not states(gold, one)]
        for shard, text in enumerate(instruction.texts, 1):
            if said := re.search(rf"\b{name}\b", text, re.I):
                for other in alike:
                    wrong = _cased_like(other, said[0], name)
                    yield Revision(
                        shard=shard, start=said.start(), right=said[0], wrong=wrong, traces=(other,)
                    )


def _is_unlike(other: str, name: str) -> bool:
    """Not the same thing in another spelling, as Cat and cats are."""
    first, second = sorted([other.lower(), name.lower()])
    return not second.startswith(first)


def _shape(name: str) -> tuple[int, bool]:
    return len(name.split()), name.isupper()


def _cased_like(other: str, said: str, stored: str) -> str:
    if said.istitle() and not other.istitle() and (other.islower() or stored.isupper()):
        return other.title()
    return other.lower() if said.islower() else other


def _keeps_article(shard: str, revision: Revision) -> bool:
    """Neither "a 8-hour day" nor "an cat"."""
    if not re.search(r"\ban? \W?$", shard[: revision.start], re.I):
        return True
    vowel = re.compile(r"[aeiou8]|1[18](?!\d)", re.I)
    return bool(vowel.match(revision.right)) == bool(vowel.match(revision.wrong))
