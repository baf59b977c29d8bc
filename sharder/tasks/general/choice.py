"""Multiple choice. `full` lists the options by letter, and `gold` has the `answer`, a letter.

The options are no part of `context`: like any other detail, they arrive in a shard.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_uppercase as LETTERS

from sharder.errors import ScoringError, Unshardable
from sharder.records import Finding, Item, Question, Shard, ShardedInstruction, Span
from sharder.support.templates import Prompts
from sharder.tasks.base import Reading, Score, Scoring, Task
from sharder.tasks.general.letters import chosen, read_reply
from sharder.tasks.general.sameness import normalized
from sharder.tasks.prose import shard_prose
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


# The lettered options in the text of a question

_MARKER = r"(?P<open>\(?)(?P<letter>[A-Za-z])(?P<close>[.):])[ \t]+(?=\S)"
_ON_OWN_LINE = re.compile(rf"^[ \t]{{0,8}}(?:[-*] )?{_MARKER}", re.MULTILINE)
_INLINE = re.compile(rf"(?<!\S){_MARKER}")
_HEADING = re.compile(r"\b(?:answer )?(?:options|choices):\s*\Z", re.IGNORECASE)
_SELECT_ALL = re.compile(r"\b(?:select|choose|check|mark) all\b", re.IGNORECASE)
_SEPARATOR = re.compile(r"(?:[,;]| or|, or)\Z")


@dataclass(frozen=True)
class Options:
    texts: dict[str, str]
    """By capital letter."""
    span: Span


def with_options(stem: str, texts: Sequence[str]) -> str:
    listed = (f"{letter}. {text}" for letter, text in zip(LETTERS, texts, strict=False))
    return stem + "\n\n" + "\n".join(listed)


def find_options(text: str) -> Options | None:
    """The last list that runs A, B, C and so on, a line each or within a line."""
    own_line = _last_run(_ON_OWN_LINE, text)
    if not (markers := own_line or _last_run(_INLINE, text)):
        return None
    ends = [marker.start() for marker in markers[1:]]
    texts = [text[m.end() : end].strip() for m, end in zip(markers, ends, strict=False)]
    # What follows the last option's line is part of it only if the others run on as well.
    rest = text[markers[-1].end() :]
    last = rest if any("\n" in option for option in texts) else rest.partition("\n")[0]
    if not own_line:
        texts = [_SEPARATOR.sub("", option) for option in texts]
    start = markers[0].start()
    if heading := _HEADING.search(text, max(0, start - 30), start):
        start = heading.start()
    span = (start, markers[-1].end() + len(last.rstrip()))
    return Options(dict(zip(LETTERS, [*texts, last.strip()], strict=False)), span)


def names_several(question: str, answers: Sequence[str]) -> bool:
    """Whether the answers are different options of the question, as for "select all"."""
    if len(answers) < 2:
        return False
    if (options := find_options(question)) is None:
        return _SELECT_ALL.search(question) is not None
    given = {answer.strip("(). ").lower() for answer in answers}
    named = {
        text for letter, text in options.texts.items() if {letter.lower(), text.lower()} & given
    }
    return len(named) > 1


def _last_run(pattern: re.Pattern[str], text: str) -> list[re.Match[str]]:
    found: list[re.Match[str]] = []
    runs: dict[object, list[re.Match[str]]] = {}
    for marker in pattern.finditer(text):
        # "(B) Vitamin A. (C) Iron" goes on, since its "A." is written in another style.
        style = marker["open"], marker["close"], marker["letter"].isupper()
        if marker["letter"] in "Aa":
            runs[style] = [marker]
        elif (run := runs.get(style)) and ord(marker["letter"]) == ord(run[-1]["letter"]) + 1:
            run.append(marker)
            found = run
    return found
