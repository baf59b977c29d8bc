"""`sharder fork`: change one reply of a stored conversation, and play the rest again."""

from collections import Counter
from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from sharder.benchmark.runs.branches import Branch
from sharder.benchmark.runs.folder import RunLike
from sharder.benchmark.simulation.conversation import Conversation
from sharder.benchmark.simulation.forks import Fork
from sharder.benchmark.simulation.registry import setting_order
from sharder.errors import SharderError
from sharder.jobs.options import USUAL, Resources
from sharder.jobs.units import Unit
from sharder.models.budget import Usage
from sharder.records import storable
from sharder.support.options import Count, Flag, option_group
from sharder.support.printing import counted
from sharder.workflows.replaying import Replay, Replaying

BRANCHES = 5


@option_group
class Forking(Replaying):
    """What to change. With neither --drop nor --reply, the turn's reply is sampled again."""

    _: KW_ONLY
    turn: Annotated[Count, Flag("K")]
    """The assistant's turn, counted from 1."""
    drop: Annotated[bool, Flag()] = False
    """Take its reply out. The user's turns on either side then come as one message."""
    reply: Annotated[str | None, Flag("TEXT")] = None
    """Put this in place of its reply."""
    runs: Annotated[Count | None, Flag("N")] = None
    """How many branches to play. By default 5, or 1 at temperature 0."""
    setting: Annotated[str | None, Flag("NAME")] = None
    """Of the conversation. By default sharded."""
    repeat: Annotated[Count | None, Flag("N")] = None
    """Of the conversation, counted from 1. By default, the first that has the lowest score."""


@dataclass(frozen=True)
class ForkResult:
    parent: Conversation
    branches: list[Branch]
    failures: Counter[str]
    """By cause."""
    usage: dict[str, Usage]


def fork(run: RunLike, id: str, options: Forking, resources: Resources = USUAL) -> ForkResult:
    """Branches are stored beside their parent, and never enter the run's scores."""
    replay, played = Replay(run, options), dict[int, Branch]()
    with replay.holding(resources):
        parent = _parent(replay, id, options)
        change = _change(parent, options)
        runs = options.runs or (1 if parent.trial.model in replay.greedy else BRANCHES)

        async def play(number: int) -> None:
            played[number] = await replay.branch(parent, "fork", change, number)

        with replay.playing([parent], resources, with_user=parent.ended_early) as job:
            job.run("Branches", (Unit(id, number) for number in range(runs)), play, runs)
    branches = [played[number] for number in sorted(played)]
    return ForkResult(parent, branches, job.failures, job.budget.by_role)


def _parent(replay: Replay, id: str, options: Forking) -> Conversation:
    found = [
        one
        for one in replay.run.conversations()
        if one.trial.id == id and one.trial.model in replay.players and one.turns
    ]
    if not found:
        raise SharderError(f"{replay.run.folder} has no conversation on {id}. See `sharder show`.")
    if len(models := sorted({one.trial.model for one in found})) > 1:
        raise SharderError(f"{id} has conversations of {', '.join(models)}. Choose with --model.")
    settings = sorted({one.trial.setting for one in found}, key=setting_order)
    longest = max(found, key=lambda one: len(one.own_turns)).trial.setting
    setting = options.setting or ("sharded" if "sharded" in settings else longest)
    if not (found := [one for one in found if one.trial.setting == setting]):
        raise SharderError(f"{id} has no conversation in {setting}, but in {', '.join(settings)}.")
    if not (chosen := [one for one in found if options.repeat in (None, one.trial.repeat + 1)]):
        raise SharderError(f"{id} has no repeat {options.repeat} in {setting}.")
    return min(chosen, key=lambda one: (one.score is None, one.score or 0, one.trial.repeat))


def _change(parent: Conversation, options: Forking) -> Fork:
    turn, turns, reply = options.turn, len(parent.turns), options.reply
    if options.drop and reply is not None:
        raise SharderError("Give --drop or --reply, not both.")
    if turn > turns:
        raise SharderError(f"That conversation has only {counted(turns, 'turn')}.")
    if turn == turns and (options.drop or (reply is not None and not parent.ended_early)):
        raise SharderError(
            f"Turn {turn} is the last, so nothing would be left to play. Without --drop and "
            "--reply, it is sampled again."
        )
    return Fork.at(turn, drop=options.drop, reply=reply and storable(reply))
