"""The losses and their differences: in a sentence, as tables, and as a gate for CI."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from sharder.benchmark.report.losses import ALL
from sharder.benchmark.report.metrics import Estimate, negated
from sharder.benchmark.report.results import Report
from sharder.benchmark.report.tables import Row, Table, figure
from sharder.benchmark.report.tally import Contender, Place, display_name
from sharder.benchmark.report.wording import setting_title
from sharder.errors import SharderError


def headlines(report: Report) -> list[str]:
    """Which model loses less, and then what each keeps and loses."""
    return [*verdicts(report), *_each_model(report)]


def _each_model(report: Report) -> Iterator[str]:
    ratios, reference = (
        {(one.who, one.setting): one.ratio for one in report.headlines},
        report.reference,
    )
    for one in report.contenders:
        for setting in report.main_settings:
            who, loss = display_name(*one), report.losses.loss(Place(*one, ALL, setting))
            if ratio := ratios.get((who, setting)):
                kept = figure(ratio)
                yield (
                    f"{who} keeps {kept.text}%{kept.marks} of its {setting_title(reference)} score "
                    f"in {setting_title(setting)} {kept.interval}".rstrip()
                    + (f". It loses {_points(loss)}." if loss else ".")
                )


def verdicts(report: Report) -> Iterator[str]:
    """A sentence for each model against the baseline, or else one for them all."""
    mitigated = {row.place.contender for row in report.rows if row.cell.plain}
    for setting in report.main_settings:
        losses = {one: report.losses.loss(Place(*one, ALL, setting)) for one in report.contenders}
        ranked = [one for _, one in sorted((e.value, one) for one, e in losses.items() if e)]
        plain = [one for one in ranked if one not in mitigated]
        if baseline := report.baseline:
            pairs = [(one, baseline) for one in ranked if one != baseline]
        elif len(plain) > 2:
            pairs = []
            yield _least(report, setting, plain)
        else:
            pairs = [(second, first) for first, second in report.rivals]
        yield from filter(None, (_verdict(report, setting, *pair) for pair in pairs))


def _verdict(report: Report, setting: str, one: Contender, other: Contender) -> str:
    if not (gap := report.losses.versus(Place(*one, ALL, setting), other).loss):
        return ""
    if gap.value > 0:
        one, other, gap = other, one, negated(gap)
    less, more, where = display_name(*one), display_name(*other), setting_title(setting)
    if gap.high is not None and gap.high < 0:
        return f"{less} loses less than {more} in {where}, by {_points(negated(gap))}."
    return (
        f"It is not established whether {less} or {more} loses less in {where}: their losses "
        f"differ by {_points(negated(gap))}."
    )


def _least(report: Report, setting: str, ranked: list[Contender]) -> str:
    """It is named only if it loses surely less than each of the others."""
    best, where = ranked[0], f"{len(ranked)} models loses least in {setting_title(setting)}"
    for other in ranked[1:]:
        gap = report.losses.versus(Place(*best, ALL, setting), other).loss
        if not gap or gap.high is None or gap.high >= 0:
            names = f"{display_name(*best)} and {display_name(*other)}"
            return f"It is not established which of the {where}: {names} are too close to tell."
    return f"{display_name(*best)} loses less than every other model in {setting_title(setting)}."


def _points(estimate: Estimate) -> str:
    shown = figure(estimate)
    return f"{shown.text}{shown.marks} points {shown.interval}".rstrip()


def loss_tables(report: Report, every_setting: bool = True) -> list[Table]:
    """Each model's loss, and the differences between models."""
    reference = setting_title(report.reference)
    settings = report.settings if every_setting else report.main_settings
    tasks = [ALL] * (len(report.tasks) > 1) + report.tasks
    losses: list[Row] = []
    for one in report.contenders:
        for task in tasks:
            row = [
                report.losses.loss(Place(*one, task, name))
                for name in settings
                if name != report.reference
            ]
            losses += [[display_name(*one), task or "all tasks", *map(figure, row)]] * any(row)
    gaps: list[Row] = []
    for baseline, one in report.rivals:
        for setting in (name for name in settings if name != report.reference):
            heading = (
                f"{display_name(*one)} minus {display_name(*baseline)}",
                setting_title(setting),
            )
            for task in tasks:
                if any(versus := report.losses.versus(Place(*one, task, setting), baseline)):
                    figures = (figure(estimate, signed=True) for estimate in versus)
                    gaps.append([*heading, task or "all tasks", *figures])
    mean = " “All tasks” is the mean over tasks." * (len(tasks) > 1)
    columns = ["model", "task", *(f">{name}" for name in settings if name != report.reference)]
    about = "Paired by instruction, with 95% intervals. A lower loss is better." + mean
    made = [
        Table("Loss", columns, losses, 1, f"{reference} minus each setting, in points.{mean}"),
        Table("Which loses less", ["models", "setting", "task", ">score", ">loss"], gaps, 2, about),
    ]
    return [table for table in made if table.rows]


class Gate(NamedTuple):
    outcome: Literal["pass", "fail", "undecided"]
    reasons: list[str]
    """A sentence for each model."""


def gate(report: Report, points: float) -> Gate:
    """Whether a model scores lower than the baseline, or loses more, by over `points`."""
    if not (baseline := report.baseline):
        raise SharderError("--fail-if-worse needs --baseline, the model to compare with.")
    outcomes, reasons = set[str](), []
    for one in (one for one in report.contenders if one != baseline):
        for setting in report.main_settings or report.settings:
            score, loss = report.losses.versus(Place(*one, ALL, setting), baseline)
            worse = [score and negated(score), *[loss] * (loss is not None)]
            outcomes.add(outcome := outcome_of(worse, points))
            words = {"fail": "is surely", "pass": "is surely not", "undecided": "may or may not be"}
            reasons.append(
                f"{display_name(*one)} {words[outcome]} worse than {display_name(*baseline)} in "
                f"{setting_title(setting)} by more than {points:g} points: its score differs by "
                f"{figure(score, signed=True)}, and its loss by {figure(loss, signed=True)}."
            )
    if not outcomes:
        raise SharderError("--fail-if-worse needs another model beside the baseline.")
    if "fail" in outcomes:
        return Gate("fail", reasons)
    return Gate("pass" if outcomes == {"pass"} else "undecided", reasons)


def outcome_of(worse: list[Estimate | None], points: float) -> str:
    """`worse` has by how much a model is worse, in each respect."""
    if any(one and one.low is not None and one.low > points for one in worse):
        return "fail"
    is_sure = all(one and one.high is not None and one.high <= points for one in worse)
    return "pass" if is_sure else "undecided"
