"""An instruction and its conversations, as terminal text."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.padding import Padding
from rich.rule import Rule
from rich.text import Text

from sharder.benchmark.simulation.conversation import RIGHT, Conversation, Turn, Utterance
from sharder.cli.output import plain
from sharder.records import Finding, Json, ShardedInstruction
from sharder.support.printing import counted
from sharder.tasks.registry import task_of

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
    yield from _section("Gold answer", task_of(instruction).gold_answer(instruction))


def conversation_view(conversation: Conversation, unfold: bool = False) -> Iterator[RenderableType]:
    """With `unfold`, the reasoning is shown in full."""
    trial, score = conversation.trial, conversation.score
    outcome = f"{'no score' if score is None else f'score {score:.0f}'} ({conversation.stop})"
    title = f"{trial.model} · {trial.setting} · repeat {trial.repeat + 1} · {outcome}"
    yield Rule(plain(title, "bold"), align="left")
    if conversation.inherited:
        yield plain(f"After the {conversation.inherited} turns of the sharded conversation:", "dim")
    for turn in conversation.own_turns:
        yield plain("User", "bold cyan") + plain("  " + " · ".join(_notes(turn.user)), "dim")
        yield _indented(turn.user.message)
        if turn.mitigated:
            yield _indented(f"The mitigation sent instead:\n{turn.mitigated}", "dim")
        yield plain("Assistant", "bold magenta") + _grade(turn)
        if turn.reasoning or turn.reasoning_tokens:
            yield _indented(_reasoning(turn, unfold), "dim italic")
        yield _indented(turn.reply or "(empty)")
    if conversation.stop_detail:
        yield plain(f"It ended here: {conversation.stop_detail}", "yellow")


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
