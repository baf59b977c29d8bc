"""Multiple choice. `full` lists the options by letter, and `gold` has the `answer`, a letter.

The options are no part of `context`: like any other detail, they arrive in a shard.
"""

import re

from sharder.errors import ScoringError, Unshardable
from sharder.records import Finding, Item, Question, Shard, ShardedInstruction
from sharder.support.templates import Prompts
from sharder.tasks.base import Reading, Score, Scoring, Task
from sharder.tasks.general.letters import chosen, read_reply
from sharder.tasks.general.options import find_options
from sharder.tasks.general.rules.prose import shard_prose
from sharder.tasks.general.sameness import normalized
from sharder.tasks.unwrapping import unwrap_answer

PROMPTS = Prompts(__file__)

_ANSWER_CUE = re.compile(r"\banswer:\s*\Z", re.IGNORECASE)


class Choice(Task):
    name = "choice"
    score_description = "is right if it chooses the gold option"
    version = 3
    answer_description = "the letter of the chosen option, or its text if it gives no letter"
    sharding_guide = PROMPTS.folder / "choice.toml"

    def system_prompt(self, question: Question) -> str:
        return PROMPTS.render("choice", context=question.context.get("text"))

    def unwrap(self, question: Question, reply: str) -> str:
        return unwrap_answer(reply)

    def extract(self, question: Question, reply: str) -> Reading:
        return read_reply(question, _options(question), reply)

    async def score(self, item: Item, answer: str, scoring: Scoring) -> Score:
        options = _options(item)
        if item.gold["answer"] not in options:
            raise ScoringError(f"{item.id} lists no option {item.gold['answer']}")
        if (letter := answer if answer in options else chosen(options, answer)) is None:
            return Score(value=0, explanation="it is none of the options")
        # Of two options with one text, either is right.
        given, gold = (options[one].removesuffix(".") for one in (letter, item.gold["answer"]))
        return Score(value=100 * (given == gold))

    def gold_answer(self, item: Item) -> str:
        letter = item.gold["answer"]
        return f"{letter}. {_options(item).get(letter, '')}"

    def shard_by_rule(self, item: Item) -> list[Shard]:
        if (options := find_options(item.full)) is None:
            raise Unshardable("it lists no options")
        start, end = options.span
        # Blanked rather than cut out, so that the spans of the other shards hold.
        stem = item.full[:start] + "\n" * (end - start) + _ANSWER_CUE.sub("", item.full[end:])
        listed = "\n".join(f"{letter}. {text}" for letter, text in options.texts.items())
        return [*shard_prose(stem), Shard(text=f"The options are:\n{listed}", span=options.span)]

    def required_text(self, item: Item) -> str:
        return _ANSWER_CUE.sub("", item.full)

    def audit(self, instruction: ShardedInstruction) -> list[Finding]:
        wanted = [normalized(text) for text in _options(instruction).values()]
        for text in instruction.texts:
            listed = find_options(text)
            if listed and [normalized(option) for option in listed.texts.values()] == wanted:
                return []
        message = "no shard lists all the options, with the letters and words of the original"
        return [Finding(kind="options", message=message)]


def _options(question: Question) -> dict[str, str]:
    options = find_options(question.full)
    return options.texts if options else {}
