"""A report's numbers, before they are put into any table or chart."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from statistics import median_low

from sharder.benchmark.report.analyses import Analysis, Panel, analyse
from sharder.benchmark.report.caveats import (
    caveats,
    concat_caveats,
    correction_caveats,
    repeat_caveats,
)
from sharder.benchmark.report.corrections import REVISED, Corrections
from sharder.benchmark.report.ground import Ground
from sharder.benchmark.report.marks import Mark
from sharder.benchmark.report.metrics import (
    METRICS,
    Estimate,
    Metrics,
    Pair,
    difference,
    has_ratio,
    mean_ratio,
    pass_all,
)
from sharder.benchmark.report.pooling import condition_labels
from sharder.benchmark.report.provenance import Provenance
from sharder.benchmark.report.run_setup import Participant, RunSetup
from sharder.benchmark.report.spending import ExtraCost, Spending
from sharder.benchmark.report.tally import (
    CONCAT,
    FULL,
    SHARDED,
    Cell,
    Cells,
    Listener,
    Place,
    against_full,
    display_name,
    tally,
)
from sharder.benchmark.runs.folder import Run
from sharder.benchmark.simulation.conversation import Conversation, Failure
from sharder.benchmark.simulation.mitigations import BUILT_IN
from sharder.benchmark.simulation.registry import is_one_message, setting_order
from sharder.errors import SharderError
from sharder.models.budget import Usage

LOW_CONCAT = 80
"""In % of Full. The paper rejects an instruction whose Concat is below this."""
MOST_MODELS_PAIRED = 4
"""With more, each is compared with the first alone: fifteen would make 105 pairs a setting."""

Contender = tuple[str, str]
"""A model and its condition."""


@dataclass(frozen=True)
class ReportRow:
    """One model on one task in one setting."""

    place: Place
    cell: Cell
    metrics: Metrics | None
    """Null if no conversation has a score."""
    ratio: Estimate | None
    """Performance as a percentage of Full's, over the instructions that have both."""
    pass_k: Estimate | None
    """The chance of being right in all of `Report.k` repeats, if scores are pass or fail."""
    withdrawn_kept: Estimate | None = None
    """In Revised, how often the final answer still has the value that the user withdrew."""
    mitigation: str = ""


@dataclass(frozen=True)
class Headline:
    """The mean over tasks of a setting's ratio to Full."""

    who: str
    setting: str
    ratio: Estimate
    tasks: int


@dataclass(frozen=True)
class Difference:
    """`place` minus `baseline`, paired over the instructions that both have."""

    place: Place
    baseline: Place
    metrics: Metrics
    instructions: int
    cost: ExtraCost | None = None
    """Of a mitigation, if `baseline` is its plain model."""


@dataclass(frozen=True)
class Report:
    setups: list[RunSetup]
    assistants: list[tuple[str, Participant]]
    """Each run's assistants, with the names that they have in this report."""
    provenance: Provenance
    rows: list[ReportRow]
    k: int | None
    """Of pass^k. Null if no row has one."""
    headlines: list[Headline]
    differences: list[Difference]
    usage: dict[tuple[str, str], Usage]
    """What was really sent, by role and model."""
    main_notes: list[str]
    """The caveats on the main table."""
    notes: list[str]
    """Those, and the caveats on the other tables."""

    @property
    def runs(self) -> list[Run]:
        return [setup.run for setup in self.setups]

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys(row.place.who for row in self.rows))

    @property
    def settings(self) -> list[str]:
        return sorted({row.place.setting for row in self.rows}, key=setting_order)

    @property
    def telling_differences(self) -> list[Difference]:
        """Not those of a built-in mitigation on a lone message, which it leaves as it is."""
        idle = {
            row.place
            for row in self.rows
            if row.mitigation in BUILT_IN and is_one_message(row.place.setting)
        }
        return [one for one in self.differences if not (one.cost and one.place in idle)]

    @cached_property
    def repeats(self) -> list[int]:
        """How many scores each instruction has, in each row."""
        return [len(scores) for row in self.rows for scores in row.cell.scores.values()]

    @cached_property
    def cells(self) -> Cells:
        return {row.place: row.cell for row in self.rows}

    @cached_property
    def metric_names(self) -> tuple[str, ...]:
        """Those that at least one row has."""
        return max((row.cell.metric_names for row in self.rows), key=len, default=METRICS[:1])

    @cached_property
    def analyses(self) -> dict[Analysis, list[Panel]]:
        return analyse(self.cells)


def read_report(
    runs: Sequence[Run], by_source: bool, listener: Listener | None, baseline: str | None = None
) -> Report:
    """Read the runs once. `listener` is shown each conversation and failure on the way."""
    setups = [RunSetup(run) for run in {run.folder.resolve(): run for run in runs}.values()]
    labels = dict(zip(setups, condition_labels(setups), strict=True))
    mitigated = {
        (model.label, conditions[model.label]): (model, conditions[model.plain_label])
        for setup, conditions in labels.items()
        for model in setup.assistants
        if model.mitigation
    }
    plain = {who: (model.plain_label, condition) for who, (model, condition) in mitigated.items()}
    mitigations = {who: model.mitigation for who, (model, _) in mitigated.items()}
    extras = _Extras(listener, with_spending=bool(mitigated))
    cells = tally(labels, by_source, extras.add)
    rivals = _rivals(cells, baseline, plain)
    ids = {id for cell in cells.values() for id, _ in cell.repeats}
    provenance, k = Provenance([setup.run for setup in setups], ids), _common_repeats(cells)
    _mark_weak_shards(cells)
    headlines = list(_headlines(cells))
    notes = [
        *concat_caveats(cells),
        *correction_caveats(extras.corrections.values()),
        *caveats(setups, cells, provenance),
    ]
    return Report(
        setups=setups,
        assistants=[
            (display_name(model.label, conditions[model.label]), model)
            for setup, conditions in labels.items()
            for model in setup.assistants
        ],
        provenance=provenance,
        rows=[
            replace(
                _row(place, cells, k),
                withdrawn_kept=extras.withdrawn_kept(place, cells[place]),
                mitigation=mitigations.get(place[:2], ""),
            )
            for place in cells
        ],
        k=k,
        headlines=headlines,
        differences=[extras.with_cost(one, plain) for one in _differences(cells, rivals)],
        usage=_usage(setups),
        main_notes=notes,
        notes=[*notes, *repeat_caveats(cells)],
    )


class _Extras:
    """Adds up what only Revised and mitigations need, as the conversations are read."""

    def __init__(self, listener: Listener | None, with_spending: bool) -> None:
        self.corrections = defaultdict[Place, Corrections](Corrections)
        self._spending = defaultdict[Place, Spending](Spending)
        self._listener, self._with_spending = listener, with_spending

    def add(self, place: Place, record: Conversation | Failure) -> None:
        if isinstance(record, Conversation) and record.score is not None:
            if place.setting == REVISED:
                self.corrections[place].add(record)
            if self._with_spending:
                self._spending[place].add(record)
        if self._listener:
            self._listener(place, record)

    def withdrawn_kept(self, place: Place, cell: Cell) -> Estimate | None:
        if place not in self.corrections:
            return None
        kept = self.corrections[place].kept({key[0]: cell.missing(key) for key in cell.profiles})
        return kept and kept.marked(cell.marks)

    def with_cost(self, one: Difference, plain: dict[Contender, Contender]) -> Difference:
        if plain.get(one.place[:2]) != one.baseline[:2]:
            return one
        return replace(one, cost=self._spending[one.place].beyond(self._spending[one.baseline]))


def _common_repeats(cells: Cells) -> int | None:
    """One k for the whole report, so that its rows can be compared. pass^1 is just performance."""
    usual = [median_low(map(len, c.scores.values())) for c in cells.values() if c.pass_or_fail]
    return min((repeats for repeats in usual if repeats > 1), default=None)


def _mark_weak_shards(cells: Cells) -> None:
    """Concat is the control: what is lost there is not lost to the conversation."""
    for control in (place for place in cells if place.setting == CONCAT):
        ratio = mean_ratio([against_full(control, cells)])
        if ratio and ratio.value < LOW_CONCAT and ratio.high is not None and ratio.high < 100:
            for place in cells:
                if place.at(CONCAT) == control and place.setting != FULL:
                    cells[place].qualifiers.add(Mark.WEAK_SHARDS)


def _row(place: Place, cells: Cells, k: int | None) -> ReportRow:
    cell, pass_k = cells[place], None
    if k and cell.pass_or_fail and not cell.one_seed:
        pass_k = pass_all(
            [(cell.scores.get(key, []), cell.missing(key)) for key in cell.profiles], k
        )
    ratio, marks = mean_ratio([against_full(place, cells)]), cell.marks
    return ReportRow(
        place,
        cell,
        cell.metrics and cell.metrics.marked(marks),
        ratio and ratio.marked(_paired_marks(place, place.at(FULL), cells)),
        pass_k and pass_k.marked(marks),
    )


def _paired_marks(place: Place, baseline: Place, cells: Cells) -> set[Mark]:
    """A pair has the same instructions on both sides."""
    return (cells[place].marks | cells[baseline].marks) - {Mark.UNEQUAL}


def _usage(setups: Sequence[RunSetup]) -> dict[tuple[str, str], Usage]:
    usage = defaultdict[tuple[str, str], Usage](Usage)
    for setup in setups:
        for payer, traffic in setup.traffic.items():
            usage[payer] += traffic.paid
    return dict(sorted(usage.items()))


def _headlines(cells: Cells) -> Iterator[Headline]:
    """All average the same tasks. Revised, which suits only some, does not narrow the others."""
    lines = defaultdict[tuple[str, str], dict[Place, list[Pair]]](dict)
    for place in cells:
        if has_ratio(pairs := against_full(place, cells)):
            lines[place.who, place.setting][place] = pairs
    tasks = {line: {place.task for place in places} for line, places in lines.items()}
    ground = Ground(own for (_, setting), own in tasks.items() if setting != REVISED)
    for line, paired in lines.items():
        places = [place for place in paired if place.task in ground]
        if ratio := mean_ratio([paired[place] for place in places]):
            own = {place.task for place in cells if (place.who, place.setting) == line}
            marks = ground.marks(tasks[line]) | (
                {Mark.NARROWED} if len(places) < len(own) else set()
            )
            marks.update(*(cells[one].marks for p in places for one in (p, p.at(FULL))))
            yield Headline(*line, ratio.marked(marks), len(places))


def _differences(cells: Cells, rivals: list[tuple[Contender, Contender]]) -> Iterator[Difference]:
    """Each setting against Full, Revised against Sharded, then the rivals against each other."""
    compared = [(place.at(FULL), place) for place in cells if place.setting != FULL]
    compared += [(place.at(SHARDED), place) for place in cells if place.setting == REVISED]
    for first, second in rivals:
        places = (place for place in cells if (place.model, place.condition) == second)
        compared += [(Place(*first, place.task, place.setting), place) for place in places]
    for baseline, place in compared:
        pairs = cells[place].paired_with(cells[baseline]) if baseline in cells else []
        if pairs and (gaps := difference(pairs)):
            marks = _paired_marks(place, baseline, cells)
            yield Difference(place, baseline, gaps.marked(marks), len(pairs))


def _rivals(
    cells: Cells, baseline: str | None, plain: dict[Contender, Contender]
) -> list[tuple[Contender, Contender]]:
    """The pairs to compare, each with its baseline first. A mitigation's is its `plain` model."""
    contenders = list(dict.fromkeys((place.model, place.condition) for place in cells))
    models = [one for one in contenders if one not in plain]
    if baseline is not None:
        pairs = [(_named(baseline, contenders), other) for other in contenders]
    elif len(models) <= MOST_MODELS_PAIRED:
        pairs = list(combinations(models, 2))
    else:
        pairs = [(models[0], other) for other in models]
    pairs += [(plain[one], one) for one in contenders if one in plain]
    return [(first, second) for first, second in dict.fromkeys(pairs) if first != second]


def _named(name: str, contenders: list[Contender]) -> Contender:
    exact = [one for one in contenders if display_name(*one) == name]
    found = exact or [one for one in contenders if one[0] == name]
    if len(found) != 1:
        problem = "was evaluated in several ways" if found else "is not in this report"
        choices = ", ".join(f'"{display_name(*one)}"' for one in found or contenders)
        raise SharderError(f'The baseline "{name}" {problem}. Choose one of {choices}.')
    return found[0]
