"""How a run was made: its options, what each model was sent, and its instructions' origin."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from sharder.benchmark.report.marks import Mark
from sharder.benchmark.report.wording import listed
from sharder.benchmark.runs.branches import Branches
from sharder.benchmark.runs.folder import Run
from sharder.benchmark.simulation.mitigations import WITH
from sharder.benchmark.simulation.registry import setting_named
from sharder.benchmark.simulation.settings import Sharded
from sharder.models.adjustments import (
    CHANGES_TO_PROMPTS,
    NO_LIMIT,
    NO_TEMPERATURE,
    ONLY_RESPONSES,
    ceiling_in,
)
from sharder.models.base import Reply
from sharder.models.budget import Usage
from sharder.models.gate import Kind, classify
from sharder.models.receipts import Receipt, receipts
from sharder.models.spec import LOCAL
from sharder.models.transports.function import CODE_ADDRESS
from sharder.models.watch import in_role
from sharder.records import Json, ShardedInstruction
from sharder.store.cache import Cache
from sharder.store.readiness import Census
from sharder.tasks.registry import task_named

BATCH = 500
"""Making a `Usage` for each request would double a report's time."""
SERVER_DEFAULT = "the server's default"


@dataclass
class Traffic:
    """The requests to one model in one role."""

    usage: Usage = field(default_factory=Usage)
    """Of all the replies that the run holds."""
    paid: Usage = field(default_factory=Usage)
    """Of those that it did not reuse from another."""
    payers: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """By `Trial.sample`, the ids of the runs that paid for its reused replies."""
    adjustments: Counter[str] = field(default_factory=Counter)
    """How many requests had each of `Reply.adjustments`."""
    longest_overrun: float = 0
    """The most tokens that a reply spent on reasoning without coming to an answer."""

    def add(self, stored: list[Receipt]) -> None:
        replies = [receipt.reply for receipt in stored]
        paid = _total([receipt.reply for receipt in stored if not receipt.reused])
        self.paid += paid
        self.usage += paid + _total([receipt.reply for receipt in stored if receipt.reused])
        for reuse in (receipt.reused for receipt in stored if receipt.reused):
            self.payers[reuse.sample].add(reuse.paid_by)
        self.adjustments.update(change for reply in replies for change in reply.adjustments)
        cut = (one for one in replies if one.cut_off and classify(one) is Kind.OUT_OF_TOKENS)
        overruns = (one.output_tokens or math.inf for one in cut)
        self.longest_overrun = max([self.longest_overrun, *overruns])


def _read_traffic(run: Run) -> dict[tuple[str, str], Traffic]:
    """By role and model."""
    if not run.requests_file.exists():
        return {}
    traffic = defaultdict[tuple[str, str], Traffic](Traffic)
    with Cache(run.requests_file) as cache:
        unread = receipts(cache)
        while batch := list(islice(unread, BATCH)):
            by_payer = defaultdict[tuple[str, str], list[Receipt]](list)
            for receipt in batch:
                by_payer[receipt.role, receipt.model].append(receipt)
            for payer, stored in by_payer.items():
                traffic[payer].add(stored)
    return dict(traffic)


def _total(replies: list[Reply]) -> Usage:
    totals = {}
    for name in ("input_tokens", "output_tokens", "reasoning_tokens", "cost"):
        values = [getattr(reply, name) for reply in replies]
        totals[name] = None if None in values else sum(values)
    return Usage(requests=len(replies), **totals)


@dataclass(frozen=True)
class Participant:
    """One model in one role of one run."""

    label: str
    name: str
    """The model that the label stands for."""
    role: str
    parameters: Json
    """The request parameters that the run records for its label."""
    parameters_known: bool
    """False for a user or judge that shares an assistant's label: they may be the assistant's."""
    run_temperature: float
    """The run's temperature for this role, which may not have reached the model."""
    address: str | None
    served: tuple[str, ...]
    """The names that its server gave it."""
    moved: bool
    one_seed: bool
    recorded_limit: int | None
    traffic: Traffic
    api: str | None
    imported: bool
    """Nothing is known of it but its name."""
    mitigation: str = ""
    """If it has one, all else but the label is the plain model's."""

    @property
    def plain_label(self) -> str:
        return self.label.removesuffix(WITH + self.mitigation) if self.mitigation else self.label

    @property
    def is_function(self) -> bool:
        """It is given the messages alone. Older runs show that only by the hash of its code."""
        return NO_LIMIT in self.traffic.adjustments or (self.address or "").startswith(CODE_ADDRESS)

    @property
    def is_code(self) -> bool:
        """A function, or a user's own `Model`, which may or may not heed a request's settings."""
        return self.is_function or not (self.address or self.name.startswith(LOCAL))

    @property
    def token_limit(self) -> int | None:
        if self.is_code or self.recorded_limit is None:
            return None
        return ceiling_in(self.traffic.adjustments) or self.recorded_limit

    @property
    def marks(self) -> set[Mark]:
        changes = (NO_TEMPERATURE, *CHANGES_TO_PROMPTS)
        applies = {
            Mark.ADJUSTED: not self.is_function and any(map(self.traffic.adjustments.get, changes)),
            Mark.MOVED: self.moved or len(self.served) > 1,
            Mark.REDRAWN: self.traffic.longest_overrun >= (self.token_limit or math.inf),
        }
        return {mark for mark, holds in applies.items() if holds}

    @property
    def temperature(self) -> str | None:
        """What its replies were sampled at. Null if that is not known."""
        rejected = self.traffic.adjustments[NO_TEMPERATURE]
        if self.is_code or not self.traffic.usage.requests:
            return None
        if "temperature" in self.parameters and not self.parameters_known:
            return None
        asked = self.parameters.get("temperature", self.run_temperature)
        if asked is None or rejected == self.traffic.usage.requests:
            return SERVER_DEFAULT
        shown = f"{asked:g}" if isinstance(asked, float) else str(asked)
        return f"{shown} or {SERVER_DEFAULT}" if rejected else shown

    def got(self, option: str, value: float) -> bool | None:
        """Whether a run's temperature or token limit was applied. Null if that is not known."""
        if self.is_function:
            return False
        if option == "max_tokens":
            return None if self.token_limit is None else value == self.token_limit
        return None if self.temperature is None else self.temperature == f"{value:g}"


class RunSetup:
    def __init__(self, run: Run) -> None:
        self.run, self.name = run, run.folder.resolve().name
        self.manifest = manifest = run.manifest()
        self.conditions = conditions = manifest.conditions
        self.traffic = _read_traffic(run)
        labels = dict.fromkeys(model for plan in manifest.plans for model in plan.models)
        self.assistants = [self._assistant(label) for label in labels]
        user, judge = conditions.user_model, conditions.judge_model
        self.user = self._in_role("user", user, conditions.user_temperature) if user else None
        self.judge = self._in_role("judge", judge, 0.0) if judge else None

    @property
    def helpers(self) -> list[Participant]:
        return [helper for helper in (self.user, self.judge) if helper]

    @property
    def participants(self) -> list[Participant]:
        return [*self.assistants, *self.helpers]

    @cached_property
    def branches(self) -> Branches:
        return Branches(self.run)

    @cached_property
    def graded_by_old_rules(self) -> set[str]:
        """The tasks. The version of a user's own scorer is a hash, and so is never lower."""
        return {
            name for name, then in self.manifest.tasks.items() if then < task_named(name).version
        }

    @property
    def needs_user(self) -> bool:
        """Whether any conversation has a turn in which a simulated user chooses the shard."""
        if self.manifest.imported:
            return False
        names = {name for plan in self.manifest.plans for name in plan.settings}
        has_turns = any(map(_reveals_in_turns, names))
        return has_turns and not all(task_named(task).fixed_order for task in self.manifest.tasks)

    def subject_to(self, option: str) -> list[Participant]:
        """The models to which an option is meant to apply, if some may go without it."""
        if option == "user_temperature":
            return [self.user] if self.user else []
        return self.assistants if option in ("temperature", "max_tokens") else []

    def _api(self, label: str, role: str) -> str | None:
        switched = ONLY_RESPONSES in self.traffic.get((role, label), Traffic()).adjustments
        return "responses" if switched else self.manifest.apis.get(label)

    def _assistant(self, label: str) -> Participant:
        plain, _, mitigation = label.rpartition(WITH)
        if label in self.manifest.endpoints or plain not in self.manifest.assistants:
            return self._in_role("assistant", label, self.conditions.temperature)
        return replace(self._assistant(plain), label=label, mitigation=mitigation)

    def _in_role(self, role: str, label: str, temperature: float) -> Participant:
        manifest = self.manifest
        parameters, is_assistant = manifest.parameters.get(label, {}), role == "assistant"
        return Participant(
            label=label,
            name=manifest.model_names.get(label, label),
            role=role,
            parameters=parameters,
            parameters_known=is_assistant or not parameters or label not in manifest.assistants,
            run_temperature=temperature,
            address=manifest.endpoints.get(label),
            served=manifest.served.get(in_role(label, role), ()),
            moved=label in manifest.moved,
            one_seed=label in manifest.one_seed,
            recorded_limit=manifest.token_limits.get(label) if is_assistant else None,
            traffic=self.traffic.get((role, label), Traffic()),
            api=self._api(label, role),
            imported=manifest.imported and is_assistant,
        )


def _reveals_in_turns(name: str) -> bool:
    setting = setting_named(name)
    if isinstance(setting, Sharded) and setting.user_chooses and setting.turns(2) > 1:
        return True
    return setting.continues is not None and _reveals_in_turns(setting.continues)


def once_each(
    setups: Sequence[RunSetup], sentences: Callable[[RunSetup], Iterable[str]]
) -> list[str]:
    """Each sentence once. One that holds for only some of the runs names them."""
    runs = defaultdict[str, list[str]](list)
    for setup in setups:
        for sentence in dict.fromkeys(sentences(setup)):
            runs[sentence].append(setup.name)
    return [
        sentence
        if len(names) == len(setups)
        else f"{sentence.removesuffix('.')} (run{'s' * (len(names) > 1)} {listed(names)})."
        for sentence, names in runs.items()
    ]


class SourceVersion(NamedTuple):
    name: str
    split: str | None
    revision: str | None


class Provenance:
    """Counts of instructions. One that several runs have counts once."""

    def __init__(self, runs: Sequence[Run], ids: Collection[str]) -> None:
        """Of those with these ids."""
        self.sources = Counter[SourceVersion]()
        self.drafters = Counter[tuple[str, str | None]]()
        """By `Origin.drafter` and model. Empty text stands for an unknown drafter."""
        self.edited = 0
        self.checks = defaultdict[str, Counter[bool | None]](Counter)
        """The outcomes of each check."""
        self.check_models = defaultdict[str, set[str]](set)
        self.census = Census.of(self._count(one) for one in _distinct(runs) if one.id in ids)

    def _count(self, instruction: ShardedInstruction) -> ShardedInstruction:
        origin = instruction.origin
        self.sources[
            SourceVersion(instruction.source, instruction.split, instruction.revision)
        ] += 1
        self.drafters[(origin.drafter, origin.model) if origin else ("", None)] += 1
        self.edited += bool(origin and origin.content and instruction.edited)
        for name, verdict in instruction.standing.items():
            self.checks[name][verdict.passed] += 1
            self.check_models[name].update(filter(None, [verdict.model]))
        return instruction


def _distinct(runs: Sequence[Run]) -> Iterator[ShardedInstruction]:
    seen = set[tuple[str, str]]()
    for instruction in (one for run in runs for one in _current(run)):
        if (key := (instruction.id, instruction.content)) not in seen:
            seen.add(key)
            yield instruction


def _current(run: Run) -> Iterator[ShardedInstruction]:
    """The last version of each instruction, without holding them all."""
    last = {snapshot.instruction.id: index for index, snapshot in enumerate(run.snapshots())}
    wanted = {last[id] for id in run.manifest().ids & last.keys()}
    return (one.instruction for index, one in enumerate(run.snapshots()) if index in wanted)
