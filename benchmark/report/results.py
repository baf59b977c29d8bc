"""A report's numbers, before they are put into any table or chart."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from math import nan
from statistics import median_low
from typing import TYPE_CHECKING, Any

from sharder.benchmark.report.analyses import Analysis, Panel, analyse
from sharder.benchmark.report.behaviour import ExtraCost, Spend
from sharder.benchmark.report.causes import Why, shares_by_cause, whys
from sharder.benchmark.report.caveats import (
    caveats,
    repeat_caveats,
)
from sharder.benchmark.report.losses import ALL, Losses, Versus
from sharder.benchmark.report.marks import Ground, Mark
from sharder.benchmark.report.metrics import (
    METRICS,
    Estimate,
    Metrics,
    Pair,
    difference,
    has_ratio,
    mean_ratio,
)
from sharder.benchmark.report.pooling import condition_labels
from sharder.benchmark.report.setups import Participant, Provenance, RunSetup
from sharder.benchmark.report.tally import (
    CONCAT,
    FULL,
    SHARDED,
    Cells,
    Contender,
    Listener,
    Place,
    against_reference,
    display_name,
    reference_in,
    tally,
)
from sharder.benchmark.runs.folder import Run
from sharder.benchmark.simulation.mitigations import BUILT_IN
from sharder.benchmark.simulation.registry import (
    is_one_message,
    setting_named,
    setting_order,
    suits_all,
)
from sharder.errors import SharderError
from sharder.models.budget import Usage
from sharder.records import Json

if TYPE_CHECKING:
    import pandas

LOW_CONCAT = 80
"""In % of Full. The paper rejects an instruction whose Concat is below this."""
MOST_MODELS_PAIRED = 4
"""With more, each is compared with the first alone: fifteen would make 105 pairs a setting."""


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


class ReportRow(dict[str, Any]):
    """One model on one task in one setting.

    Its attributes are estimates, with their intervals and marks. Its items are the same figures
    laid flat: a line of `--json`, and a row of the CSV or of a data frame.
    """

    def __init__(
        self,
        place: Place,
        cells: Cells,
        k: int | None,
        gain: Difference | None,
        losses: Losses,
        baseline: Contender | None,
    ) -> None:
        self.place, self.cell = place, cells[place]
        cell, marks = self.cell, self.cell.marks
        self.metrics = cell.metrics and cell.metrics.marked(marks)
        """Null if no conversation has a score."""
        ratio = mean_ratio([against_reference(place, cells)])
        self.ratio = ratio and ratio.marked(
            _paired_marks(place, place.at(reference_in(cells)), cells)
        )
        """Performance as a percentage of the reference's, over the instructions that have both."""
        pass_k = cell.pass_all(k) if k else None
        self.pass_k = pass_k and pass_k.marked(marks)
        """The chance of being right in all of `Report.k` repeats, if scores are pass or fail."""
        kept = cell.withdrawn_kept()
        self.withdrawn_kept = kept and kept.marked(marks)
        """How often the final answer still has a value that the user withdrew."""
        fields = self._fields(k, gain) | {"reference": reference_in(cells)}
        fields["baseline"] = baseline and display_name(*baseline)
        for prefix, where in (("", place), ("overall_", place._replace(task=ALL))):
            versus = losses.versus(where, baseline) if baseline else Versus(None, None)
            fields |= _flattened(f"{prefix}loss", losses.loss(where))
            fields |= _flattened(f"{prefix}versus", versus.score)
            fields |= _flattened(f"{prefix}loss_versus", versus.loss)
        fields["causes"] = {one.name: one.flat for one in shares_by_cause([cell])}
        # The marks come last, so that each column of the CSV stays where it has always been.
        super().__init__(sorted(fields.items(), key=lambda field: field[0].endswith("_marks")))

    def _fields(self, k: int | None, gain: Difference | None) -> Json:
        place, cell = self.place, self.cell
        fields: Json = {"model": place.model, "task": place.task, "setting": place.setting}
        for name in METRICS:
            fields |= _flattened(name, getattr(self.metrics, name, None))
        extra = gain.cost.extra if gain and gain.cost else Spend(None, None, None)
        return fields | {
            **_flattened("ratio", self.ratio),
            "instructions": len(cell.scores),
            "runs": min(map(len, cell.scores.values()), default=0),
            "planned": cell.planned,
            "conversations": cell.conversations,
            "errors": cell.errors.total(),
            "cut_off": cell.cut_off,
            "replies": cell.replies["all"],
            "cut_off_replies": cell.replies["cut_off"],
            "empty_replies": cell.replies["empty"],
            "unsure_replies": cell.replies["guess"],
            "user_fallbacks": cell.replies["fallback"],
            "condition": place.condition,
            **_flattened("pass_k", self.pass_k),
            "k": k if self.pass_k else None,
            "model_name": cell.model_name,
            "parameters": cell.parameters,
            "left_out": cell.left_out,
            **_flattened("withdrawn_kept", self.withdrawn_kept),
            "mitigation": cell.mitigation,
            **_flattened("gain", gain.metrics.performance if gain else None),
            "extra_requests": extra.requests and round(extra.requests, 9),
            "extra_tokens": extra.tokens and round(extra.tokens, 9),
            "extra_cost": extra.dollars and round(extra.dollars, 9),
            "failed_replies": cell.replies["failed"],
            "set_aside": cell.set_aside,
            **cell.agency.fields,
        }


def _flattened(name: str, estimate: Estimate | None) -> Json:
    values = (estimate.value, estimate.low, estimate.high) if estimate else (None,) * 3
    return {
        name + suffix: None if value is None else round(value, 6)
        for suffix, value in zip(("", "_low", "_high"), values, strict=True)
    } | {f"{name}_marks": sorted(map(str, estimate.marks)) if estimate else []}


@dataclass(frozen=True, repr=False)
class Report:
    """What `make_report` returns. In a notebook, it shows itself as its main table."""

    setups: list[RunSetup]
    assistants: list[tuple[str, Participant]]
    """Each run's assistants, with the names that they have in this report."""
    provenance: Provenance
    rows: list[ReportRow]
    k: int | None
    """Of pass^k. Null if no row has one."""
    headlines: list[Headline]
    differences: list[Difference]
    losses: Losses
    baseline: Contender | None
    rivals: list[tuple[Contender, Contender]]
    """The pairs of models to compare, each with its baseline first."""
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
    def title(self) -> str:
        return ", ".join(setup.name for setup in self.setups)

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys(row.place.who for row in self.rows))

    @property
    def settings(self) -> list[str]:
        return sorted({row.place.setting for row in self.rows}, key=setting_order)

    @property
    def reference(self) -> str:
        """The setting that the others are compared with: Full, or where there is none, Concat."""
        return reference_in(self.cells)

    @property
    def main_settings(self) -> list[str]:
        """Those of the headlines: Sharded, or else every one that has several turns."""
        others = [one for one in self.settings if not is_one_message(one)]
        return [SHARDED] if SHARDED in others else others

    @property
    def tasks(self) -> list[str]:
        return sorted({row.place.task for row in self.rows})

    @property
    def contenders(self) -> list[Contender]:
        return list(dict.fromkeys(row.place.contender for row in self.rows))

    @cached_property
    def whys(self) -> list[Why]:
        return whys(self.cells)

    @property
    def telling_differences(self) -> list[Difference]:
        """Not those of a built-in mitigation on a lone message, which it leaves as it is."""
        idle = {
            row.place
            for row in self.rows
            if row.cell.mitigation in BUILT_IN and is_one_message(row.place.setting)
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

    def to_pandas(self) -> "pandas.DataFrame":
        """The rows, with the fields of `--json`. Nulls are NaN, so that figures are floats."""
        import pandas

        return pandas.DataFrame(
            {name: nan if value is None else value for name, value in row.items()}
            for row in self.rows
        )

    def __repr__(self) -> str:
        from sharder.benchmark.report.formats import as_summary  # which imports this module

        return as_summary(self)

    def _repr_html_(self) -> str:
        from sharder.benchmark.report.page import as_notebook_cell

        return as_notebook_cell(self)


def read_report(
    runs: Sequence[Run], by_source: bool, listener: Listener | None, baseline: str | None = None
) -> Report:
    """Read the runs once. `listener` is shown each conversation and failure on the way."""
    setups = [RunSetup(run) for run in {run.folder.resolve(): run for run in runs}.values()]
    labels = dict(zip(setups, condition_labels(setups), strict=True))
    cells = tally(labels, by_source, listener)
    _mark_weak_shards(cells)
    contenders = list(dict.fromkeys(place.contender for place in cells))
    base, losses = None if baseline is None else _named(baseline, contenders), Losses(cells)
    rivals = _rivals(cells, contenders, base)
    differences = list(_differences(cells, rivals))
    gains, k = {one.place: one for one in differences if one.cost}, _common_repeats(cells)
    ids = {id for cell in cells.values() for id, _ in cell.repeats}
    provenance = Provenance([setup.run for setup in setups], ids)
    notes = caveats(setups, cells, provenance)
    return Report(
        setups=setups,
        assistants=[
            (display_name(model.label, conditions[model.label]), model)
            for setup, conditions in labels.items()
            for model in setup.assistants
        ],
        provenance=provenance,
        rows=[ReportRow(place, cells, k, gains.get(place), losses, base) for place in cells],
        k=k,
        headlines=list(_headlines(cells)),
        differences=differences,
        losses=losses,
        baseline=base,
        rivals=rivals,
        usage=_usage(setups),
        main_notes=notes,
        notes=[*notes, *repeat_caveats(cells)],
    )


def _common_repeats(cells: Cells) -> int | None:
    """One k for the whole report, so that its rows can be compared. pass^1 is just performance."""
    usual = [
        median_low(map(len, c.scores.values()))
        for c in cells.values()
        if c.pass_or_fail and not c.stopped
    ]
    return min((repeats for repeats in usual if repeats > 1), default=None)


def _mark_weak_shards(cells: Cells) -> None:
    """Concat is the control: what is lost there is not lost to the conversation."""
    for control in (place for place in cells if place.setting == CONCAT):
        ratio = mean_ratio([against_reference(control, cells)])
        if ratio and ratio.value < LOW_CONCAT and ratio.high is not None and ratio.high < 100:
            for place in cells:
                if place.at(CONCAT) == control and place.setting != FULL:
                    cells[place].qualifiers.add(Mark.WEAK_SHARDS)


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
    """All average the same tasks. A setting that suits only some does not narrow the others."""
    lines = defaultdict[tuple[str, str], dict[Place, list[Pair]]](dict)
    for place in cells:
        if has_ratio(pairs := against_reference(place, cells)):
            lines[place.who, place.setting][place] = pairs
    tasks = {line: {place.task for place in places} for line, places in lines.items()}
    ground = Ground(own for (_, setting), own in tasks.items() if suits_all(setting))
    for line, paired in lines.items():
        places = [place for place in paired if place.task in ground]
        if ratio := mean_ratio([paired[place] for place in places]):
            own = {place.task for place in cells if (place.who, place.setting) == line}
            marks = ground.marks(tasks[line]) | (
                {Mark.NARROWED} if len(places) < len(own) else set()
            )
            marks.update(
                *(cells[one].marks for p in places for one in (p, p.at(reference_in(cells))))
            )
            yield Headline(*line, ratio.marked(marks), len(places))


def _differences(cells: Cells, rivals: list[tuple[Contender, Contender]]) -> Iterator[Difference]:
    """Each setting against Full, a variant against its original, and models against each other."""
    reference = reference_in(cells)
    compared = [(place.at(reference), place) for place in cells if place.setting != reference]
    for place in cells:
        if (original := setting_named(place.setting).variant_of) and original != reference:
            compared.append((place.at(original), place))
    for first, second in rivals:
        places = (place for place in cells if place.contender == second)
        compared += [(Place(*first, place.task, place.setting), place) for place in places]
    for other, place in compared:
        cell = cells[place]
        pairs = cell.paired_with(cells[other]) if other in cells else []
        if pairs and (gaps := difference(pairs, cell.stopped or cells[other].stopped)):
            is_gain = cell.plain == other.contender
            cost = cell.spending.beyond(cells[other].spending) if is_gain else None
            marks = _paired_marks(place, other, cells)
            yield Difference(place, other, gaps.marked(marks), len(pairs), cost)


def _rivals(
    cells: Cells, contenders: list[Contender], baseline: Contender | None
) -> list[tuple[Contender, Contender]]:
    """A mitigation's baseline is its plain model."""
    plain = {place.contender: cell.plain for place, cell in cells.items() if cell.plain}
    models = [one for one in contenders if one not in plain]
    if baseline is not None:
        pairs = [(baseline, other) for other in contenders]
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
