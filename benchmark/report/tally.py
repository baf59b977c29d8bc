"""Reads the runs in one pass, and adds up their conversations by model, task and setting."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from math import nan
from typing import NamedTuple

from sharder.benchmark.explaining.lost import reference_among
from sharder.benchmark.report.agency import Agency
from sharder.benchmark.report.behaviour import (
    Corrections,
    Course,
    Endings,
    Key,
    Mean,
    Outline,
    Spending,
)
from sharder.benchmark.report.marks import Ground, Mark
from sharder.benchmark.report.metrics import (
    MEANINGFUL_REPEATS,
    METRICS,
    Estimate,
    Metrics,
    Pair,
    Profile,
    pass_all,
    profile,
    summarize,
)
from sharder.benchmark.report.pooling import SharedSamples
from sharder.benchmark.report.setups import Participant, RunSetup
from sharder.benchmark.runs.branches import Branches, Explained
from sharder.benchmark.runs.folder import Run
from sharder.benchmark.simulation.conversation import UNSCORED, Conversation, Failure
from sharder.benchmark.simulation.registry import setting_order
from sharder.errors import FileError
from sharder.records import Json

FULL, CONCAT, SHARDED, SNOWBALL = "full", "concat", "sharded", "snowball"


def display_name(model: str, condition: str) -> str:
    return f"{model} ({condition})" if condition else model


Contender = tuple[str, str]
"""A model and its condition."""


class Place(NamedTuple):
    model: str
    condition: str
    """What sets this run apart from the others in a report. Empty if nothing does."""
    task: str
    setting: str

    @property
    def who(self) -> str:
        return display_name(self.model, self.condition)

    @property
    def contender(self) -> Contender:
        return self.model, self.condition

    def at(self, setting: str) -> "Place":
        return self._replace(setting=setting)


@dataclass
class Cell:
    """All that is known of the conversations in one `Place`."""

    scores: defaultdict[Key, list[float]] = field(default_factory=lambda: defaultdict(list))
    shards: dict[Key, int] = field(default_factory=dict)
    """How many each instruction has."""
    always_attempts: bool = False
    repeats: Counter[Key] = field(default_factory=Counter)
    """How many of each instruction were planned, and lie within what the run has reached."""
    unreached: int = 0
    """The other planned conversations."""
    stopped: bool = False
    """Its run went on until an interval was narrow enough."""
    set_aside: int = 0
    """Instructions that it has, but that the cells beside it lack."""
    qualifiers: set[Mark] = field(default_factory=set)
    """The marks that its own conversations do not show."""
    one_seed: bool = False
    shared: int = 0
    """Conversations that are left out, as they share their replies with one of another run."""
    left_out: int = 0
    """Instructions that the setting cannot play."""
    errors: Counter[str] = field(default_factory=Counter)
    """Conversations with no score, by cause."""
    cut_off: int = 0
    """Those of them that the server or the token limit ended."""
    replies: Counter[str] = field(default_factory=Counter)
    """By "all", "cut_off", "empty", "failed", "rule", "guess", "judge" and "fallback".

    "untold" counts the last replies of logs that end unsolved before the last shard.
    """
    classes: Counter[str] = field(default_factory=Counter)
    answer_lengths: defaultdict[int, defaultdict[Key, Mean]] = field(
        default_factory=lambda: defaultdict(lambda: defaultdict(Mean))
    )
    """In Full, Concat and Sharded, by attempt number and instruction."""
    course: Course = field(default_factory=Course)
    endings: Endings = field(default_factory=Endings)
    corrections: Corrections = field(default_factory=Corrections)
    spending: Spending = field(default_factory=Spending)
    """Kept only in a report that has a mitigation."""
    agency: Agency = field(default_factory=Agency)
    explained: list[Explained] = field(default_factory=list)
    mitigation: str = ""
    plain: Contender | None = None
    """The same model without that mitigation."""
    runs: set[str] = field(default_factory=set)
    sources: set[str] = field(default_factory=set)
    model_name: str = ""
    parameters: Json = field(default_factory=dict)
    """What the model's label stands for."""

    @property
    def conversations(self) -> int:
        return sum(map(len, self.scores.values()))

    @property
    def planned(self) -> int:
        return self.repeats.total() + self.unreached

    @property
    def not_run(self) -> int:
        return max(0, self.planned - self.conversations - self.errors.total())

    def missing(self, key: Key) -> int:
        return max(0, self.repeats[key] - len(self.scores.get(key, ())))

    @property
    def marks(self) -> set[Mark]:
        counts = {
            Mark.MISSING: sum(map(self.missing, self.repeats)),
            Mark.UNFINISHED: self.unreached,
            Mark.FAILED_REPLIES: self.replies["failed"] + self.replies["empty"],
            Mark.GUESSED: self.replies["guess"],
        }
        return self.qualifiers | {mark for mark, count in counts.items() if count}

    @property
    def pass_or_fail(self) -> bool:
        """Whether it has scores, and they can only be 0 or 100."""
        binary = all(one.pass_or_fail for one in self.profiles.values())
        return bool(self.scores) and binary and not self.always_attempts

    @property
    def metric_names(self) -> tuple[str, ...]:
        return METRICS if self.metrics and self.metrics.aptitude else METRICS[:1]

    @cached_property
    def profiles(self) -> dict[Key, Profile]:
        """Cached, like the next, so read it only after the last `add`."""
        keys = sorted(self.scores.keys() | (+self.repeats).keys())
        profiles = {key: profile(self.scores.get(key, []), self.missing(key)) for key in keys}
        if self.one_seed:  # its repeats are copies, which show no spread
            return {k: p._replace(seen=(p.performance, nan, nan)) for k, p in profiles.items()}
        return profiles

    @cached_property
    def metrics(self) -> Metrics | None:
        whole = summarize(profiles := list(self.profiles.values()))
        repeated = [one for one in profiles if one.repeats >= MEANINGFUL_REPEATS]
        if not (whole and self.stopped) or len(repeated) == len(profiles):
            return whole
        # It has repeated only a part, which is all that can show a spread.
        part = summarize(repeated) if len(repeated) > 1 else None
        spread = part.marked({Mark.UNEQUAL}) if part else Metrics(whole.performance, None, None)
        return replace(spread, performance=whole.performance)

    def pass_all(self, k: int) -> Estimate | None:
        if not self.pass_or_fail or self.one_seed:
            return None
        return pass_all([(self.scores.get(key, []), self.missing(key)) for key in self.profiles], k)

    def withdrawn_kept(self) -> Estimate | None:
        if not self.corrections.outcomes:
            return None
        return self.corrections.kept({key[0]: self.missing(key) for key in self.profiles})

    def paired_with(self, other: "Cell") -> list[Pair]:
        theirs = other.profiles
        return [(mine, theirs[key]) for key, mine in self.profiles.items() if key in theirs]

    def plan(self, outline: Outline, repeats: int, model: Participant, setup: RunSetup) -> None:
        self.repeats[outline.key] += repeats
        self.model_name, self.parameters = model.name, model.parameters
        self.qualifiers |= model.marks
        self.one_seed |= model.one_seed
        self.always_attempts = outline.task.always_attempts
        if outline.task.name in setup.graded_by_old_rules:
            self.qualifiers.add(Mark.OLD_GRADER)
        self.runs.add(str(setup.run.folder))
        self.sources.add(outline.source)

    def add(self, record: Conversation | Failure, outline: Outline, run_to_end: bool) -> None:
        if isinstance(record, Failure) or record.score is None:
            self.errors[cause_of(record)] += 1
            if isinstance(record, Conversation):
                self.cut_off += 1
                self.replies["all"] += len(record.own_turns)
                self.replies["cut_off"] += sum(turn.cut_off for turn in record.own_turns)
            return
        setting = record.trial.setting
        self.scores[outline.key].append(record.score)
        self.shards[outline.key] = outline.shards
        self._count_replies(record)
        self.agency.add(record, outline.task.has_state)
        if setting in (FULL, CONCAT, SHARDED):
            answers = [turn.grade.answer for turn in record.turns if turn.grade.answer]
            for number, answer in enumerate(answers, 1):
                self.answer_lengths[number][outline.key].add(len(answer))
        if setting == SHARDED:
            self.course.add(record, record.score, outline)
        if run_to_end and not outline.task.last_turn_only and setting in (SHARDED, SNOWBALL):
            self.endings.add(record)
        if any(turn.user.corrects for turn in record.turns):
            self.corrections.add(record)

    def _count_replies(self, conversation: Conversation) -> None:
        replies, turns = self.replies, conversation.own_turns
        replies["all"] += len(turns)
        if conversation.log and not conversation.log.said_all:
            replies["untold"] += conversation.stop != "solved"
        for turn in turns:
            self.classes[turn.grade.kind] += 1
            replies[turn.grade.by] += 1
            if not turn.is_whole or turn.user.fallback or not turn.reply:
                replies["cut_off"] += turn.cut_off
                replies["failed"] += not turn.is_whole
                replies["empty"] += turn.is_whole and not turn.reply
                replies["fallback"] += turn.user.fallback


Cells = dict[Place, Cell]
Listener = Callable[[Place, Conversation | Failure, Branches], None]


def reference_in(cells: Cells) -> str:
    return reference_among({place.setting for place in cells})


def against_reference(place: Place, cells: Cells) -> list[Pair]:
    reference = cells.get(place.at(name := reference_in(cells)))
    return cells[place].paired_with(reference) if reference and place.setting != name else []


def cause_of(unscored: Conversation | Failure) -> str:
    if isinstance(unscored, Failure):
        return unscored.cause
    return UNSCORED.get(unscored.stop, unscored.stop_detail)


class _Plan:
    """Where the conversations of one run belong."""

    def __init__(self, setup: RunSetup, conditions: dict[str, str], by_source: bool) -> None:
        self.setup, self.conditions = setup, conditions
        # The manifest was read first: a run that is being written stores instructions before plans.
        run, ids = setup.run, setup.manifest.ids
        versions = (snapshot.instruction for snapshot in run.snapshots())
        self.outlines = {one.id: Outline(one, by_source) for one in versions if one.id in ids}
        for id in ids - self.outlines.keys():
            raise FileError(run.instructions_file, f"the instruction {id} is missing")
        self.planned, self.repeats = setup.manifest.planned(), run.reached()
        begun = {key[:2] for key in self.repeats}
        self.repeats.update({key: n for key, n in self.planned.items() if key[:2] not in begun})

    def place(self, model: str, setting: str, id: str) -> Place:
        return Place(model, self.conditions[model], self.outlines[id].group, setting)

    def enter(self, cells: Cells, grounds: dict[str, Ground]) -> None:
        """Tell each cell what was planned of it."""
        about = {model.label: model for model in self.setup.assistants}
        stopped = {
            key[:2] for one in self.setup.manifest.plans if one.precision for key in one.cells()
        }
        for (label, setting, id), planned in self.planned.items():
            place, model = self.place(label, setting, id), about[label]
            cell, count = cells[place], self.repeats[label, setting, id]
            cell.unreached += planned - count
            cell.stopped |= (label, setting) in stopped
            if model.mitigation:
                cell.mitigation = model.mitigation
                cell.plain = model.plain_label, self.conditions[model.plain_label]
            if count and id in grounds[place.task]:
                cell.plan(self.outlines[id], count, model, self.setup)

    def outcomes(self) -> Iterator[tuple[Place, Conversation | Failure]]:
        """But not those of an instruction that has been edited since."""
        for record in _outcomes(self.setup.run):
            trial, outline = record.trial, self.outlines.get(record.trial.id)
            if outline and outline.key[1] == trial.content and trial.model in self.conditions:
                yield self.place(trial.model, trial.setting, trial.id), record


def tally(
    labels: dict[RunSetup, dict[str, str]], by_source: bool, listener: Listener | None
) -> Cells:
    """`labels` has the condition of each run's models. These stay in the order of evaluation."""
    plans = [_Plan(setup, conditions, by_source) for setup, conditions in labels.items()]
    cells, grounds = _empty_cells(plans)
    samples = SharedSamples(list(labels))
    compares_costs = any(cell.mitigation for cell in cells.values())
    for plan in plans:
        for place, record in plan.outcomes():
            if place not in cells or record.trial.id not in grounds[place.task]:
                continue
            cell, outline = cells[place], plan.outlines[record.trial.id]
            if isinstance(record, Conversation):
                if samples.is_counted(plan.setup, place.who, record):
                    cell.shared += 1
                    cell.repeats[outline.key] -= 1
                    continue
                if compares_costs and record.score is not None:
                    cell.spending.add(record)
            cell.add(record, outline, plan.setup.conditions.run_to_end)
            if isinstance(record, Conversation):
                cell.explained += filter(None, [plan.setup.branches.explained(record)])
            if listener:
                listener(place, record, plan.setup.branches)
    order = list(dict.fromkeys(place.who for place in cells))
    places = sorted(cells, key=lambda p: (order.index(p.who), p.task, setting_order(p.setting)))
    return {place: cells[place] for place in places}


def _empty_cells(plans: list[_Plan]) -> tuple[Cells, dict[str, Ground]]:
    """With what was planned of them, and the instructions that count in each task."""
    owned, unfit = defaultdict[Place, set[str]](set), defaultdict[Place, set[str]](set)
    scored = set[tuple[str, str]]()
    for plan in plans:
        for cell in plan.planned:
            owned[plan.place(*cell)].update([cell[2]] * bool(plan.repeats[cell]))
        for model, (setting, id) in product(plan.conditions, plan.setup.manifest.unfit):
            if id in plan.outlines:
                unfit[plan.place(model, setting, id)].add(id)
        scored |= {pair for pair in plan.conditions.items() if plan.setup.run.has_scores(pair[0])}
    # Neither a setting that suits only some nor a model that never answered narrows the others.
    binding = [place for place in owned if place.contender in scored and place not in unfit]
    binding = [place for place in binding if owned[place]]
    tasks = {place.task for place in owned}
    grounds = {task: Ground(owned[p] for p in binding if p.task == task) for task in tasks}
    cells = {
        place: Cell(
            set_aside=sum(id not in grounds[place.task] for id in ids),
            qualifiers=grounds[place.task].marks(ids),
            left_out=len(unfit.get(place, ())),
        )
        for place, ids in owned.items()
    }
    for plan in plans:
        plan.enter(cells, grounds)
    return cells, grounds


def _outcomes(run: Run) -> Iterator[Conversation | Failure]:
    """Each conversation, then the failures that have not been retried with success."""
    failures = run.failures()
    failed_ids = {failure.trial.id for failure in failures.values()}
    for conversation in run.every_conversation():
        if conversation.trial.id in failed_ids:
            failures.pop(conversation.trial.key, None)
        yield conversation
    yield from failures.values()
