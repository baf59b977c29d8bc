"""A conversation that went wrong, beside its Full side, in a line for each message."""

from collections.abc import Iterator
from statistics import fmean

from rich.text import Text

from sharder.benchmark.report.analyses import Example
from sharder.benchmark.simulation.conversation import Conversation
from sharder.cli.output import plain
from sharder.support.plural import counted


def example_view(example: Example, width: int) -> Iterator[Text]:
    yield plain("A conversation that went wrong", "bold underline")
    scores = example.scores.values()
    full, sharded = map(fmean, zip(*scores, strict=True))
    yield plain(
        f"On {example.place.task}, {example.place.who} scores {full:.1f} in Full and "
        f"{sharded:.1f} in Sharded. It does worse on {sum(one.loss > 0 for one in scores):,} of "
        f"{counted(len(scores), 'instruction')}, such as {example.full.trial.id}:"
    )
    yield from _side("Full", example.full, "green", width)
    yield from _side("Sharded", example.sharded, "red", width)


def _side(setting: str, conversation: Conversation, colour: str, width: int) -> Iterator[Text]:
    yield plain(f"{setting}: score {conversation.score:.0f}", f"bold {colour}")
    for turn in conversation.turns:
        yield _line("user", "cyan", turn.user.message, width)
        # Of a long reply, the answer says more than the opening words.
        is_long = len(turn.reply) > width and turn.grade.answer
        reply = f"… {turn.grade.answer}" if is_long else turn.reply
        yield _line("model", "magenta", reply or "(empty)", width)


def _line(speaker: str, colour: str, message: str, width: int) -> Text:
    line = Text.assemble(plain(f" {speaker:<6}", colour), plain(" ".join(message.split())))
    line.truncate(width, overflow="ellipsis")
    return line
