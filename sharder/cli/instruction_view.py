"""An instruction and its conversations, as terminal text."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.padding import Padding
from rich.rule import Rule
from rich.text import Text

from sharder.benchmark.runs.branches import Branch, Explained, Explanation
from sharder.benchmark.simulation.conversation import RIGHT, Conversation, Turn, Utterance
from sharder.benchmark.simulation.forks import BLANK
from sharder.cli.output import plain
from sharder.records import Finding, Json, ShardedInstruction
from sharder.support.printing import counted
from sharder.tasks.registry import task_of

MARKED = "bold reverse"
OUTCOMES = {True: "passed", False: "failed", None: "undecided"}


def finding_line(finding: Finding) -> Text:
    place = f"shard {finding.shard}, " if finding.shard else ""
    style = "red" if finding.severity == "error" else "yellow"
    return plain(f"  {finding.severity} ({place}{finding.kind}): {finding.message}", style)


def instruction_view(instruction: ShardedInstruction) -> Iterator[RenderableType]:
    checks = [f"{name} {OUTCOMES[v.passed]}" for name, v in instruction.standing.items()]
    about = [instruction.task, instruction.review, *(checks or ["unchecked"])]
    yield plain(instruction.id, "bold") + plain("  " + " · ".join(about), "dim")
    yield from _section("Original", instruction.full.strip("\n"))
    yield plain("Shards", "bold")
    for number, shard in enumerate(instruction.shards, 1):
        yield plain(f"{number:>3}. ", "cyan") + plain(shard.text)
        yield from (finding_line(f) for f in instruction.findings if f.shard == number)
    yield from (finding_line(f) for f in instruction.findings if f.shard is None)
    for review in instruction.dispute:
        reason = f": {review.reason}" if review.reason else ""
        yield plain(f"  in dispute: {review.action}, by {review.reviewer}{reason}", "yellow")
    yield from _section("Gold answer", task_of(instruction).gold_answer(instruction))


def conversation_view(
    conversation: Conversation, unfold: bool = False, explanation: Explanation | None = None
) -> Iterator[RenderableType]:
    """With `unfold`, the reasoning is shown in full."""
    trial, log = conversation.trial, conversation.log
    outcome = f"{_score(conversation.score)} ({conversation.stop})"
    title = f"{trial.model} · {trial.setting} · repeat {trial.repeat + 1} · {outcome}"
    yield Rule(plain(title, "bold"), align="left")
    if log:
        yield plain(f"Imported from {log.id}, where it has {_score(log.score)}.", "dim")
    if conversation.inherited:
        yield plain(f"After the {conversation.inherited} turns of the sharded conversation:", "dim")
    for number, turn in enumerate(conversation.own_turns, conversation.inherited + 1):
        yield from _turn_view(turn, number, unfold)
        if explanation and explanation.turn == number:
            quote = f": “{explanation.quote}”" if explanation.quote else "."
            yield plain(f"To blame. {explanation}{quote}", "bold red")
    if explanation and not explanation.turn:
        yield plain(f"No turn is to blame. {explanation}.", "bold red")
    if conversation.stop_detail:
        yield plain(f"It ended here: {conversation.stop_detail}", "yellow")


def branch_view(branch: Branch, unfold: bool = False) -> Iterator[RenderableType]:
    fork = branch.fork
    title = f"branch {branch.number + 1} · {fork} · {_score(branch.score)}"
    yield Rule(plain(title, "bold"), align="left", characters="╌")
    if fork.reply is not None:
        yield plain(f"In place of reply {fork.kept}", "bold magenta")
        yield _indented(fork.reply or BLANK)
    for number, turn in enumerate(branch.turns, fork.kept + fork.joined):
        yield from _turn_view(turn, number, unfold)


def explained_view(explained: Explained, width: int) -> Iterator[RenderableType]:
    """In a line a message, but for the one that is to blame."""
    trial, why = explained.conversation.trial, explained.explanation
    yield plain(f"Why {trial.model} lost {trial.id}, repeat {trial.repeat + 1}", "bold underline")
    for number, turn in enumerate(explained.conversation.turns, 1):
        quote = why.quote if number == why.turn else None
        yield speech("user", turn.user.message, width, None if why.span else quote)
        if quote and why.span:
            yield speech("model", turn.with_calls, width, quote)
        else:
            yield speech("model", gist(turn, width), width)
    yield plain(f"{why}. {explained.evidence}".strip(), "bold red")


def gist(turn: Turn, width: int) -> str:
    """Of a long reply, the answer says more than the opening words."""
    is_long = len(turn.reply) > width and turn.grade.answer
    return f"… {turn.grade.answer}" if is_long else turn.with_calls or "(empty)"


def speech(speaker: str, message: str, width: int, quote: str | None = None) -> Text:
    """One line, or with a `quote` the whole message with that marked."""
    colour = "cyan" if speaker == "user" else "magenta"
    line = Text.assemble(plain(f" {speaker:<6}", colour))
    if quote:
        before, marked, after = message.partition(quote)
        parts = plain(before), plain(f"»{marked}«", MARKED), plain(after)
        return Text.assemble(line, Text("\n" + " " * len(line)).join(Text.assemble(*parts).split()))
    line += plain(" ".join(message.split()))
    line.truncate(width, overflow="ellipsis")
    return line


def _score(score: float | None) -> str:
    return "no score" if score is None else f"score {score:.0f}"


def _turn_view(turn: Turn, number: int, unfold: bool) -> Iterator[RenderableType]:
    notes = " · ".join([f"turn {number}", *_notes(turn.user)])
    yield plain("User", "bold cyan") + plain(f"  {notes}", "dim")
    yield _indented(turn.user.message)
    if turn.mitigated:
        yield _indented(f"The mitigation sent instead:\n{turn.mitigated}", "dim")
    yield plain("Assistant", "bold magenta") + _grade(turn)
    for step in turn.steps:
        yield from (_indented(text) for text in (unfold * step.reasoning, step.reply) if text)
        for call, result in zip(step.calls, step.results, strict=True):
            yield _indented(f"→ {call}" + "  (changed the state)" * bool(result.changes), "yellow")
            yield _indented(f"← {result.text}", "dim")
    if turn.reasoning or turn.reasoning_tokens:
        yield _indented(_reasoning(turn, unfold), "dim italic")
    yield _indented(turn.reply or "(empty)")


def _notes(user: Utterance) -> Iterator[str]:
    if user.shards:
        yield f"shard {', '.join(map(str, user.shards))}"
    if user.misstates:
        yield f"says {user.misstates.wrong} by mistake for {user.misstates.right}"
    if user.corrects:
        yield f"corrects shard {user.corrects.shard}"
    if user.fallback:
        yield "sent word for word"


def _reasoning(turn: Turn, unfold: bool) -> str:
    tokens, words = turn.reasoning_tokens, len(turn.reasoning.split())
    size = counted(tokens, "token") if tokens else counted(words, "word")
    if not turn.reasoning:
        return f"Reasoning ({size}), which the server does not send"
    if unfold:
        return f"Reasoning ({size}):\n{turn.reasoning}"
    return f"Reasoning ({size}), which --reasoning shows"


def _grade(turn: Turn) -> Text:
    grade = turn.grade
    ending = turn.failure or ("cut off" if turn.cut_off else grade.kind)
    parts = [ending.replace("_", " ")]
    if grade.by == "guess":
        parts.append("a guess")
    if grade.answer is not None:
        answer = " ".join(grade.answer.split())
        parts.append(f"answer: {answer[:50]}{'…' * (len(answer) > 50)}")
    if grade.score is not None:
        parts += [f"score {grade.score:.0f}", grade.explanation]
    elif grade.attempt and turn.user.unscored:
        parts.append("not scored before the correction")
    return plain("  " + " · ".join(filter(None, parts)), "green" if grade.score == RIGHT else "dim")


def _section(title: str, text: str) -> Iterator[RenderableType]:
    yield plain(title, "bold")
    yield _indented(text)


def _indented(text: str, style: str = "") -> Padding:
    return Padding(plain(text, style), (0, 0, 0, 2), expand=False)


def verdict_fields(instruction: ShardedInstruction) -> Json:
    """For `--json`, alike in every command."""
    return {
        "findings": [finding.model_dump() for finding in instruction.findings],
        "checks": {
            name: verdict.model_dump(include={"passed", "model", "details"})
            for name, verdict in instruction.standing.items()
        },
    }
