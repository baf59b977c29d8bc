"""Reads the runs in one pass, and adds up their conversations by model, task and setting."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import NamedTuple

from sharder.benchmark.report.behaviour import Course, Endings, Key, Mean, Outline
from sharder.benchmark.report.metrics import METRICS, Pair, Profile, profile
from sharder.benchmark.report.pooling import SharedSamples
from sharder.benchmark.report.run_setup import RunSetup
from sharder.benchmark.runs.folder import Run
from sharder.benchmark.simulation.conversation import Conversation, Failure
from sharder.benchmark.simulation.registry import setting_order
from sharder.errors import FileError
from sharder.records import Json

FULL, CONCAT, SHARDED, SNOWBALL = "full", "concat", "sharded", "snowball"


def display_name(model: str, condition: str) -> str:
    return f"{model} ({condition})" if condition else model


class Place(NamedTuple):
    model: str
    condition: str
    """What sets this run apart from the others in a report. Empty if nothing does."""
    task: str
    setting: str

    @property
    def who(self) -> str:
        return display_name(self.model, self.condition)

    def at(self, setting: str) -> "Place":
        return self._replace(setting=setting)


@dataclass
class Cell:
    scores: defaultdict[Key, list[float]] = field(default_factory=lambda: defaultdict(list))
    shards: dict[Key, int] = field(default_factory=dict)
    """How many each instruction has."""
    always_attempts: bool = False
    planned: int = 0
    shared: int = 0
    """Conversations that are left out, as they share their replies with one of another run."""
    left_out: int = 0
    """Instructions that the setting cannot play."""
    errors: Counter[str] = field(default_factory=Counter)
    """Conversations with no score, by cause."""
    cut_off: int = 0
    """Scored conversations that the server ended early."""
    replies: Counter[str] = field(default_factory=Counter)
    """Counts of replies: "all", "cut_off", "empty", "rule", "guess", "judge" and "fallback"."""
    classes: Counter[str] = field(default_factory=Counter)
    answer_lengths: defaultdict[int, defaultdict[Key, Mean]] = field(
        default_factory=lambda: defaultdict(lambda: defaultdict(Mean))
    )
    """In Full, Concat and Sharded, by attempt number and instruction."""
    course: Course = field(default_factory=Course)
    endings: Endings = field(default_factory=Endings)
    runs: set[str] = field(default_factory=set)
    sources: set[str] = field(default_factory=set)
    model_name: str = ""
    parameters: Json = field(default_factory=dict)
    """What the model's label stands for."""

    @property
    def conversations(self) -> int:
        return sum(map(len, self.scores.values()))

    @property
    def not_run(self) -> int:
        return max(0, self.planned - self.conversations - self.errors.total())

    @property
    def pass_or_fail(self) -> bool:
        """Whether it has scores, and they can only be 0 or 100."""
        binary = all(one.pass_or_fail for one in self.profiles.values())
        return bool(self.scores) and binary and not self.always_attempts

    @property
    def metric_names(self) -> tuple[str, ...]:
        """A single repeat has no spread, and would pass for perfect reliability."""
        return METRICS if self.conversations > len(self.scores) else METRICS[:1]

    @cached_property
    def profiles(self) -> dict[Key, Profile]:
        """Cached, so read it only after the last `add`."""
        return {key: profile(self.scores[key]) for key in sorted(self.scores)}

    def paired_with(self, other: "Cell") -> list[Pair]:
        theirs = other.profiles
        return [(mine, theirs[key]) for key, mine in self.profiles.items() if key in theirs]

    def add(self, record: Conversation | Failure, outline: Outline, run_to_end: bool) -> None:
        if isinstance(record, Failure) or record.score is None:
            self.errors[cause_of(record)] += 1
            return
        setting = record.trial.setting
        self.scores[outline.key].append(record.score)
        self.shards[outline.key] = outline.shards
        self.cut_off += record.refused
        self._count_replies(record)
        if setting in (FULL, CONCAT, SHARDED):
            answers = [turn.grade.answer for turn in record.turns if turn.grade.answer]
            for number, answer in enumerate(answers, 1):
                self.answer_lengths[number][outline.key].add(len(answer))
        if setting == SHARDED:
            self.course.add(record, record.score, outline)
        whole = run_to_end and not record.refused and not outline.task.last_turn_only
        if whole and setting in (SHARDED, SNOWBALL):
            self.endings.add(record)

    def _count_replies(self, conversation: Conversation) -> None:
        replies, turns = self.replies, conversation.own_turns
        replies["all"] += len(turns)
        for turn in turns:
            self.classes[turn.grade.kind] += 1
            replies[turn.grade.by] += 1
            if turn.cut_off or turn.user.fallback or not turn.reply:
                replies["cut_off"] += turn.cut_off
                replies["empty"] += not turn.reply
                replies["fallback"] += turn.user.fallback


Cells = dict[Place, Cell]
Listener = Callable[[Place, Conversation | Failure], None]


def against_full(place: Place, cells: Cells) -> list[Pair]:
    full = cells.get(place.at(FULL))
    return cells[place].paired_with(full) if full and place.setting != FULL else []


def tasks_with_a_ratio(cells: Cells) -> dict[tuple[str, str], dict[str, list[Pair]]]:
    """For each model and setting, what its “% of Full” is made from."""
    tasks = defaultdict[tuple[str, str], dict[str, list[Pair]]](dict)
    for place in cells:
        pairs = against_full(place, cells)
        if any(full.performance for _, full in pairs):
            tasks[place.who, place.setting][place.task] = pairs
    return tasks


def cause_of(unscored: Conversation | Failure) -> str:
    return unscored.cause if isinstance(unscored, Failure) else unscored.stop.replace("_", " ")


def tally(labels: dict[RunSetup, dict[str, str]], by_source: bool, listener: Listener) -> Cells:
    """`labels` has the condition of each run's models. These stay in the order of evaluation."""
    cells: defaultdict[Place, Cell] = defaultdict(Cell)
    samples = SharedSamples(list(labels))
    left_out = defaultdict[Place, set[str]](set)
    for setup, conditions in labels.items():
        # The manifest was read first: a run that is being written stores instructions before plans.
        run, manifest = setup.run, setup.manifest
        ids, versions = manifest.ids, (snapshot.instruction for snapshot in run.snapshots())
        outlines = {one.id: Outline(one, by_source) for one in versions if one.id in ids}
        about = {model.label: model for model in setup.assistants}
        for (model, setting, id), count in manifest.planned().items():
            if id not in outlines:
                raise FileError(run.instructions_file, f"the instruction {id} is missing")
            cell = cells[Place(model, conditions[model], outlines[id].group, setting)]
            cell.planned += count
            cell.model_name, cell.parameters = about[model].name, about[model].parameters
            cell.always_attempts = outlines[id].task.always_attempts
            cell.runs.add(str(run.folder))
            cell.sources.add(outlines[id].source)
        unfit = [(setting, id) for setting, id in manifest.unfit if id in outlines]
        for model, (setting, id) in product(conditions, unfit):
            left_out[Place(model, conditions[model], outlines[id].group, setting)].add(id)
        for record in _outcomes(run):
            trial, outline = record.trial, outlines.get(record.trial.id)
            if outline and outline.key[1] == trial.content and trial.model in conditions:
                place = Place(trial.model, conditions[trial.model], outline.group, trial.setting)
                if isinstance(record, Conversation) and samples.is_counted(
                    setup, place.who, record
                ):
                    cells[place].shared += 1
                    cells[place].planned -= 1
                    continue
                cells[place].add(record, outline, manifest.conditions.run_to_end)
                listener(place, record)
    for place, cell in cells.items():
        cell.left_out = len(left_out[place])
    order = list(dict.fromkeys(place.who for place in cells))
    places = sorted(cells, key=lambda p: (order.index(p.who), p.task, setting_order(p.setting)))
    return {place: cells[place] for place in places}


def _outcomes(run: Run) -> Iterator[Conversation | Failure]:
    """Each conversation, then the failures that have not been retried with success."""
    failures = run.failures()
    failed_ids = {failure.trial.id for failure in failures.values()}
    for conversation in run.every_conversation():
        if conversation.trial.id in failed_ids:
            failures.pop(conversation.trial.key, None)
        yield conversation
    yield from failures.values()
