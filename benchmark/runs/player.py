"""Turns an evaluation's plan into units of work, and a unit into a conversation."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice, product
from typing import NamedTuple

from sharder.benchmark.runs.evaluation import Evaluation
from sharder.benchmark.runs.manifest import CellKey, RunManifest
from sharder.benchmark.simulation.acting import running_tools
from sharder.benchmark.simulation.conversation import Conversation, Trial
from sharder.benchmark.simulation.episode import BaseEpisode
from sharder.benchmark.simulation.mitigations import MitigatedModel
from sharder.benchmark.simulation.registry import setting_named
from sharder.errors import RequestFailed, RequestRefused, Stop
from sharder.jobs.job import Job
from sharder.jobs.units import Unit
from sharder.models.base import PAPER_REASONING_TOKENS, PAPER_TOKENS, Limit, Model
from sharder.models.gate import NoMeasurement
from sharder.tasks.registry import task_of

FIRST_TRIES = 3


class Slot(NamedTuple):
    """A `Trial`, in the least memory."""

    id: str
    content: str
    task: str
    model: str
    setting: str
    repeat: int

    @property
    def trial(self) -> Trial:
        return Trial(**self._asdict())


def chains(evaluation: Evaluation, runs: Counter[CellKey] | None = None) -> Iterator[list[Slot]]:
    """Every trial of the plan, or of those `runs`. In a chain, a later one continues an earlier.

    They come breadth first, with all models and settings of an instruction together. So wherever a
    run stops, it is a fair and paired sample.
    """
    plan, linked = evaluation.plan, dict[str, list[str]]()
    for setting in sorted(map(setting_named, plan.settings), key=lambda one: bool(one.continues)):
        linked.setdefault(setting.continues or setting.name, []).append(setting.name)
    if runs is None:
        runs = Counter(dict.fromkeys(plan.cells(), plan.runs))
    for repeat, id in product(range(max(runs.values(), default=0)), plan.ids):
        for model, names in product(plan.models, linked.values()):
            if due := [name for name in names if repeat < runs[model, name, id]]:
                yield [Slot(id, *evaluation.versions[id], model, name, repeat) for name in due]


def as_unit(chain: list[Slot], is_retry: bool = False) -> Unit[Slot]:
    first, *rest = chain
    return Unit(first.id, first, as_unit(rest, is_retry) if rest else None, is_retry)


class Player:
    """What cannot be reached or scored is found when it is made, before anything is paid for."""

    def __init__(self, evaluation: Evaluation, job: Job) -> None:
        self._evaluation, self._job = evaluation, job
        named = evaluation.labels.assistants.items()
        self.models: dict[str, Model] = {label: job.model(m, "assistant") for label, m in named}
        for label, (plain, mitigation) in evaluation.mitigated.items():
            self.models[label] = MitigatedModel(self.models[plain], mitigation)
        for instruction in evaluation.instructions():
            (task := task_of(instruction)).prepare(instruction, scoring := job.grader.scoring)
            if running_tools(instruction, evaluation.conditions, scoring) and not task.has_state:
                task.new_world(instruction, scoring)  # which may need a sandbox

    def limits(self, manifest: RunManifest) -> dict[str, Limit]:
        """By label, like `models`."""
        evaluation = self._evaluation
        labels, others = evaluation.labels, [n for run in evaluation.others for n in run.limits]
        plain = {label: labels.limit_of(label, manifest, others) for label in labels.assistants}
        return plain | {label: plain[model] for label, (model, _) in evaluation.mitigated.items()}

    def episode(self, slot: Slot, earlier: Conversation | None = None) -> BaseEpisode:
        return BaseEpisode(
            self._job,
            self._evaluation.instruction(slot.id),
            setting_named(slot.setting),
            self._evaluation.conditions,
            assistant=slot.model,
            repeat=slot.repeat,
            earlier=earlier,
        )

    async def papers_limit(self, label: str) -> int:
        """A name does not tell whether a model reasons, so the run's first request finds out."""
        problem: Exception | None = None
        firsts = (chain[0] for chain in chains(self._evaluation) if chain[0].model == label)
        for episode in map(self.episode, islice(firsts, FIRST_TRIES)):
            await episode.areset()
            try:
                reply = await self.models[label].complete(episode.request(Limit(PAPER_TOKENS)))
                return PAPER_REASONING_TOKENS if reply.has_reasoned else PAPER_TOKENS
            except (RequestFailed, RequestRefused) as error:
                if isinstance(error, NoMeasurement) and error.reply.has_reasoned:
                    return PAPER_REASONING_TOKENS
                problem = error
        raise Stop(f"Stopped, since the first requests to {label} got no answer: {problem}")
