"""`sharder explain`: find out, for each lost conversation, which turn is to blame and why."""

import logging
from collections import Counter, defaultdict
from dataclasses import KW_ONLY, dataclass
from functools import partial
from statistics import fmean
from typing import Annotated, NamedTuple

from sharder.benchmark.explaining.inquiry import Inquiry
from sharder.benchmark.explaining.lost import is_lost, reference_among
from sharder.benchmark.runs.branches import Explained
from sharder.benchmark.runs.folder import RunLike
from sharder.benchmark.simulation.conversation import Conversation
from sharder.benchmark.simulation.registry import is_one_message, setting_named
from sharder.errors import SharderError
from sharder.jobs.options import USUAL, Resources
from sharder.jobs.units import Unit
from sharder.models.budget import Usage
from sharder.models.spec import name_of
from sharder.records import digest
from sharder.support.options import Count, Flag, option_group
from sharder.support.printing import counted
from sharder.tasks.registry import task_named
from sharder.workflows.replaying import Replay, Replaying

log = logging.getLogger(__name__)


@option_group
class Explaining(Replaying):
    """What to explain."""

    _: KW_ONLY
    sample: Annotated[Count | None, Flag("N")] = None
    """A random N of the lost conversations. A larger N later pays only for the rest."""
    setting: Annotated[str | None, Flag("NAME")] = None
    """By default sharded, or if the run lacks it, every setting that has several turns."""


class Lost(NamedTuple):
    conversation: Conversation
    loss: float


@dataclass(frozen=True)
class ExplainResult:
    explained: list[Explained]
    """With those that an earlier command has found."""
    lost: int
    """How many conversations there are to explain, in or outside the sample."""
    failures: Counter[str]
    """By cause."""
    usage: dict[str, Usage]


def explain(
    run: RunLike, options: Explaining | None = None, resources: Resources = USUAL
) -> ExplainResult:
    """For the conversations that a model lost, although it solves them when told all at once."""
    options = options or Explaining()
    replay = Replay(run, options)

    async def inquire(lost: Lost) -> None:
        parent, trial = lost.conversation, lost.conversation.trial
        system, greedy = replay.snapshots[trial.id].system, trial.model in replay.greedy
        play = partial(replay.branch, parent, "explain")
        inquiry = Inquiry(parent, parent.system(system), lost.loss, greedy, play)
        replay.branches.add(await inquiry.explanation())

    with replay.holding(resources):
        every = lost_conversations(replay, options)
        chosen = every[: options.sample]
        to_do = [one for one in chosen if not explanation_of(one, replay)]
        with replay.playing([one.conversation for one in to_do], resources) as job:
            units = (Unit(one.conversation.trial.id, one) for one in to_do)
            job.run("Explaining", units, inquire, len(to_do))
    found = filter(None, (explanation_of(one, replay) for one in chosen))
    ordered = sorted(found, key=lambda one: tuple(dict(one.conversation.trial).values()))
    return ExplainResult(ordered, len(every), job.failures, job.budget.by_role)


def explanation_of(lost: Lost, replay: Replay) -> Explained | None:
    stored = replay.branches.explained(lost.conversation)
    player = name_of(replay.players[lost.conversation.trial.model])
    return stored if stored and stored.explanation.player == player else None


def lost_conversations(replay: Replay, options: Explaining) -> list[Lost]:
    """In a seeded random order, so that the first few are a fair sample."""
    plans = (plan for plan in replay.manifest.plans if replay.players.keys() & plan.models)
    settings = {setting for plan in plans for setting in plan.settings}
    reference, wanted = reference_among(settings), _settings(settings, options.setting)
    if reference not in settings:
        raise SharderError(
            f"{replay.run.folder} has neither Full nor Concat of that model, so nothing shows "
            "what it can solve."
        )
    if reference != "full":
        log.info("There is no Full, so a conversation counts as lost if the model solves Concat.")
    scores = defaultdict[tuple[str, str], list[float]](list)
    for one in replay.run.conversations():
        if one.trial.setting == reference and one.score is not None:
            scores[one.trial.model, one.trial.id].append(one.score)
    lost = []
    for one in replay.run.conversations():
        trial, score = one.trial, one.score
        if trial.setting in wanted and trial.model in replay.players and score is not None:
            mean = fmean(scores[trial.model, trial.id] or [0])
            if is_lost(score, mean, task_named(trial.task).always_attempts):
                lost.append(Lost(one, mean - score))
    told = [one for one in lost if not one.conversation.log or one.conversation.log.said_all]
    if untold := len(lost) - len(told):
        left_out = counted(untold, "lost conversation")
        log.warning("Left out: %s in which the user never said every shard.", left_out)
    seed = replay.manifest.conditions.seed
    return sorted(told, key=lambda one: digest(seed, one.conversation.trial.key))


def _settings(known: set[str], named: str | None) -> set[str]:
    turns = {one for one in known if not is_one_message(one) and not setting_named(one).continues}
    if not turns or (named and named not in turns):
        choices = f"Choose from {', '.join(sorted(turns))}." if turns else "This run has none."
        raise SharderError(f"Only a setting with several turns can be explained. {choices}")
    return {named} if named else turns & {"sharded"} or turns
