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
from sharder.benchmark.report.metrics import (
    METRICS,
    Estimate,
    Metrics,
    difference,
    mean_ratio,
    pass_all,
    summarize,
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
    tasks_with_a_ratio,
)
from sharder.benchmark.runs.folder import Run
from sharder.benchmark.simulation.conversation import Conversation, Failure
from sharder.benchmark.simulation.mitigations import BUILT_IN
from sharder.benchmark.simulation.registry import is_one_message, setting_order
from sharder.errors import SharderError
from sharder.models.meter import Usage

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
    corrections: Corrections | None = None
    """In Revised."""
    mitigation: str = ""

    @property
    def is_partial(self) -> bool:
        return self.cell.conversations < self.cell.planned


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
    provenance, k = Provenance([setup.run for setup in setups]), _common_repeats(cells)
    headlines = list(_headlines(cells))
    notes = [
        *concat_caveats({one.who: one.ratio for one in headlines if one.setting == CONCAT}),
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
                corrections=extras.corrections.get(place),
                mitigation=mitigations.get(place[:2], ""),
            )
            for place in cells
        ],
        k=k,
        headlines=headlines,
        differences=[extras.with_cost(one, plain) for one in _differences(cells, rivals)],
        usage=_usage(setups),
        main_notes=notes,
        notes=[*notes, *repeat_caveats(cells, k)],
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

    def with_cost(self, one: Difference, plain: dict[Contender, Contender]) -> Difference:
        if plain.get(one.place[:2]) != one.baseline[:2]:
            return one
        return replace(one, cost=self._spending[one.place].beyond(self._spending[one.baseline]))


def _common_repeats(cells: Cells) -> int | None:
    """One k for the whole report, so that its rows can be compared. pass^1 is just performance."""
    usual = [median_low(map(len, c.scores.values())) for c in cells.values() if c.pass_or_fail]
    return min((repeats for repeats in usual if repeats > 1), default=None)


def _row(place: Place, cells: Cells, k: int | None) -> ReportRow:
    cell, pass_k = cells[place], None
    summary = summarize(list(cell.profiles.values())) if cell.scores else None
    if k and cell.pass_or_fail and (enough := [s for s in cell.scores.values() if len(s) >= k]):
        pass_k = pass_all(enough, k)
    return ReportRow(place, cell, summary, mean_ratio([against_full(place, cells)]), pass_k)


def _usage(setups: Sequence[RunSetup]) -> dict[tuple[str, str], Usage]:
    usage = defaultdict[tuple[str, str], Usage](Usage)
    for setup in setups:
        for payer, traffic in setup.traffic.items():
            usage[payer] += traffic.paid
    return dict(sorted(usage.items()))


def _headlines(cells: Cells) -> Iterator[Headline]:
    for (who, setting), tasks in tasks_with_a_ratio(cells).items():
        if ratio := mean_ratio(list(tasks.values())):
            yield Headline(who, setting, ratio, len(tasks))


def _differences(cells: Cells, rivals: list[tuple[Contender, Contender]]) -> Iterator[Difference]:
    """Each setting against Full, Revised against Sharded, then the rivals against each other."""
    compared = [(place.at(FULL), place) for place in cells if place.setting != FULL]
    compared += [(place.at(SHARDED), place) for place in cells if place.setting == REVISED]
    for first, second in rivals:
        places = (place for place in cells if (place.model, place.condition) == second)
        compared += [(Place(*first, place.task, place.setting), place) for place in places]
    for baseline, place in compared:
        if baseline in cells and (pairs := cells[place].paired_with(cells[baseline])):
            yield Difference(place, baseline, difference(pairs), len(pairs))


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
