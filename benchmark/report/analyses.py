"""What the scores leave unsaid: the paper's further analyses, and one lost conversation."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from statistics import fmean
from typing import Literal, NamedTuple, get_args

from sharder.benchmark.report.behaviour import FIFTHS, NEVER, Key, Mean
from sharder.benchmark.report.marks import Mark
from sharder.benchmark.report.metrics import METRICS, summarize
from sharder.benchmark.report.tally import CONCAT, FULL, SHARDED, Cell, Cells, Place
from sharder.benchmark.runs.folder import Run
from sharder.benchmark.simulation.conversation import Conversation
from sharder.benchmark.simulation.registry import SETTINGS, merged_size
from sharder.jobs.grader import ReplyClass

MOST_COLUMNS = 20
"""Of attempts or turns. An instruction may have hundreds of shards, and a table cannot."""

PROGRESS = {n: f"{20 * n}–{20 * n + 20}%" for n in range(FIFTHS)} | {NEVER: "never"}
LENGTHS = ("shortest", "short", "median", "long", "longest")
CLASSES = {kind: kind.removeprefix("answer_") for kind in get_args(ReplyClass)}
ENDINGS = ("best turn", "last attempt", "last turn", "% kept")
LUCK = ("the last shard", "a needed shard")


class Point(NamedTuple):
    value: float
    size: int
    """How many instructions, conversations, answers or citations it rests on."""
    low: float | None = None
    high: float | None = None


Series = dict[str, dict[str, Point]]
"""Points by row and column."""
Settings = dict[str, Cell]
"""The cells of one model and task."""


@dataclass(frozen=True)
class Panel:
    who: str
    task: str
    series: Series
    marks: set[Mark]
    """All that qualifies the figures of that model and task."""


@dataclass(frozen=True)
class Analysis:
    name: str
    title: str
    about: str
    chart: Literal["bars", "lines", "grid", "stack"]
    axis: str
    """What the columns are."""
    measure: Callable[[Settings], Series]
    columns: tuple[str, ...] = ()
    """Empty if they are 1, 2, …"""
    counted: str = ""
    """What the points' sizes count, if a table should show them."""
    percent: bool = True
    """Its values run from 0 to 100."""

    def columns_of(self, panels: Sequence[Panel]) -> Sequence[str]:
        used = {name for panel in panels for row in panel.series.values() for name in row}
        return self.columns or sorted(used, key=int)


def analyse(cells: Cells) -> dict[Analysis, list[Panel]]:
    """Each analysis for which the runs have data, with a panel for each model and task."""
    groups = defaultdict[tuple[str, str], Settings](dict)
    for place, cell in cells.items():
        if cell.scores:
            groups[place.who, place.task][place.setting] = cell
    found = defaultdict[Analysis, list[Panel]](list)
    for analysis in ANALYSES:
        for (who, task), settings in groups.items():
            series = {name: row for name, row in analysis.measure(settings).items() if row}
            if series:
                marks = {mark for cell in settings.values() for mark in cell.marks}
                found[analysis].append(Panel(who, task, series, marks))
    return dict(found)


def _points(means: dict[str, Mean]) -> dict[str, Point]:
    return {name: Point(m.total / m.count, m.count) for name, m in means.items() if m.count}


def _gradual(settings: Settings) -> Series:
    by_size = {size: cell for name, cell in settings.items() if (size := merged_size(name))}
    if len(by_size) < 2:
        return {}
    # One set of instructions for the whole curve, each of which really has that many shards.
    largest = max(by_size)
    long = [key for key, shards in sorted(by_size[largest].shards.items()) if shards >= largest]
    if not (keys := [key for key in long if all(key in c.profiles for c in by_size.values())]):
        return {}
    series: Series = defaultdict(dict)
    for size, cell in sorted(by_size.items()):
        metrics = summarize([cell.profiles[key] for key in keys])
        for name in METRICS:
            if one := getattr(metrics, name, None):
                series[name][str(size)] = Point(one.value, len(keys), one.low, one.high)
    return series


def _premature(settings: Settings) -> Series:
    if SHARDED not in settings:
        return {}
    means = settings[SHARDED].course.first_attempts
    return {"performance": _points({PROGRESS[fifth]: means[fifth] for fifth in sorted(means)})}


def _bloat(settings: Settings) -> Series:
    if SHARDED not in settings:
        return {}
    attempts = sorted(settings[SHARDED].answer_lengths.items())[:MOST_COLUMNS]
    series = {SHARDED: _points({str(n): _matched(own, own) for n, own in attempts})}
    for name in (FULL, CONCAT):
        if name in settings:
            single = settings[name].answer_lengths[1]
            series[name] = _points({str(n): _matched(single, own) for n, own in attempts})
    return series


def _matched(lengths: dict[Key, Mean], attempts: dict[Key, Mean]) -> Mean:
    """The mean length, with each instruction weighted as it is among these attempts.

    Only long or hard instructions reach a late attempt, and their answers are longer anyway.
    """
    mean = Mean()
    for key in sorted(attempts.keys() & lengths.keys()):
        mean.add(lengths[key].total / lengths[key].count, attempts[key].count)
    return mean


def _citations(settings: Settings) -> Series:
    counts = settings[SHARDED].course.citations if SHARDED in settings else {}
    return {
        f"turn {turn}": {
            str(source): Point(100 * cited[source] / cited.total(), cited[source])
            for source in range(1, turn + 1)
        }
        for turn, cited in sorted(counts.items())[:MOST_COLUMNS]
        if cited
    }


def _verbosity(settings: Settings) -> Series:
    lengths = settings[SHARDED].course.reply_lengths if SHARDED in settings else {}
    means = {name: Mean() for name in LENGTHS}
    for _, repeats in sorted(lengths.items()):
        if len(repeats) > 1:
            for name, score in zip(LENGTHS, _quintiles(repeats), strict=True):
                means[name].add(score)
    return {"performance": _points(means)}


def _quintiles(repeats: Sequence[tuple[float, float]]) -> Iterator[float]:
    """The mean score in each fifth of the repeats, shortest first.

    Repeats of equal length share their scores, so that a tie shows no trend, and each is cut in
    five, so that any number of them divides evenly.
    """
    pieces: list[float] = []
    for _, tied in groupby(sorted(repeats), key=lambda repeat: repeat[0]):
        scores = [score for _, score in tied]
        pieces += [fmean(scores)] * (FIFTHS * len(scores))
    size = len(repeats)
    return (fmean(pieces[start : start + size]) for start in range(0, len(pieces), size))


def _classes(settings: Settings) -> Series:
    if any(cell.always_attempts or cell.agency.has_state for cell in settings.values()):
        return {}
    return {
        setting: {
            name: Point(100 * cell.classes[kind] / cell.classes.total(), cell.classes[kind])
            for kind, name in CLASSES.items()
        }
        for setting, cell in settings.items()
        if setting in SETTINGS
    }


def _endings(settings: Settings) -> Series:
    return {
        setting: _points(dict(zip(ENDINGS, cell.endings.means(), strict=True)))
        for setting, cell in settings.items()
    }


def _luck(settings: Settings) -> Series:
    if SHARDED not in settings:
        return {}
    course = settings[SHARDED].course
    return {"% of right": _points(dict(zip(LUCK, (course.early, course.lucky), strict=True)))}


GRADUAL = Analysis(
    "gradual",
    "Gradual sharding",
    "The same instructions, merged into 1, 2, … shards. Only instructions with enough shards "
    "for the whole curve are used.",
    chart="lines",
    axis="shards",
    measure=_gradual,
    counted="instructions",
)
ANALYSES = (
    GRADUAL,
    Analysis(
        "premature",
        "Premature answers",
        "Sharded performance, by the share of the shards that had been revealed at the first "
        "answer attempt. The groups hold different instructions, so this is only a correlation.",
        chart="bars",
        axis="shards revealed at the first attempt",
        measure=_premature,
        columns=tuple(PROGRESS.values()),
        counted="conversations",
    ),
    Analysis(
        "bloat",
        "Answer bloat",
        "Characters in the extracted answer, by attempt number in Sharded. Full and Concat are "
        "averaged over the same instructions: those that reached that attempt.",
        chart="lines",
        axis="attempt",
        measure=_bloat,
        counted="answers",
        percent=False,
    ),
    Analysis(
        "citations",
        "Lost middle turns",
        "For the Sharded reply at each turn, the percentage of its citations by the turn that "
        "brought the document. Citations of documents not yet shown are left out.",
        chart="grid",
        axis="from turn",
        measure=_citations,
    ),
    Analysis(
        "verbosity",
        "Verbosity",
        "Sharded performance, by quintile of mean reply length among an instruction's repeats.",
        chart="bars",
        axis="reply length",
        measure=_verbosity,
        columns=LENGTHS,
        counted="instructions",
    ),
    Analysis(
        "classes",
        "Reply classes",
        "The percentage of replies in each class.",
        chart="stack",
        axis="class",
        measure=_classes,
        columns=tuple(CLASSES.values()),
    ),
    Analysis(
        "endings",
        "Does a right answer last?",
        "The score if a conversation is judged by its best turn, its last attempt or its last "
        "turn. “% kept” is the share of early right answers that are still right in the last turn.",
        chart="bars",
        axis="",
        measure=_endings,
        columns=ENDINGS,
        counted="conversations",
    ),
    Analysis(
        "luck",
        "Lucky guesses",
        "Of the Sharded conversations that were right, the percentage that were right before "
        "the last shard, or before a needed shard: the only one with a value that the answer uses.",
        chart="bars",
        axis="right before",
        measure=_luck,
        columns=LUCK,
        counted="conversations",
    ),
)


class Scores(NamedTuple):
    """An instruction's means over its repeats."""

    full: float
    sharded: float

    @property
    def loss(self) -> float:
        return self.full - self.sharded


@dataclass(frozen=True)
class Example:
    """One instruction on which a model got lost, to show what the scores mean."""

    place: Place
    run: Run
    """The one that has the Sharded conversation."""
    full: Conversation
    sharded: Conversation
    scores: dict[Key, Scores]
    """Of that model, on each instruction of that task."""


def lost_example(cells: Cells) -> Example | None:
    """The best repeat in Full and the worst in Sharded, of the instruction that lost most."""
    scores = {place: _scores(place, cells) for place in cells if place.setting == SHARDED}
    lost = {
        (place, key): _clarity(place, key, one.loss, cells)
        for place, instructions in scores.items()
        for key, one in instructions.items()
        if one.loss > 0
    }
    if not lost:
        return None
    place, key = max(lost, key=lost.__getitem__)
    _, full = max(_repeats(place.at(FULL), key, cells), key=_score)
    run, sharded = min(_repeats(place, key, cells), key=_score)
    return Example(place, run, full, sharded, scores[place])


def _scores(place: Place, cells: Cells) -> dict[Key, Scores]:
    full = cells[place.at(FULL)].scores if place.at(FULL) in cells else {}
    return {
        key: Scores(fmean(full[key]), fmean(sharded))
        for key, sharded in sorted(cells[place].scores.items())
        if key in full
    }


def _clarity(place: Place, key: Key, loss: float, cells: Cells) -> tuple[float, float, int]:
    """Of equal losses, prefer shards that work in Concat, and then a short conversation."""
    concat = cells.get(place.at(CONCAT))
    joined = concat.scores.get(key) if concat else None
    return loss, fmean(joined or [0]), -cells[place].shards[key]


def _repeats(place: Place, key: Key, cells: Cells) -> list[tuple[Run, Conversation]]:
    wanted = (*key, place.model, place.setting)
    return [
        (run, one)
        for run in map(Run, sorted(cells[place].runs))
        for one in run.every_conversation()
        if (one.trial.id, one.trial.content, one.trial.model, one.trial.setting) == wanted
        and one.score is not None
    ]


def _score(repeat: tuple[Run, Conversation]) -> float:
    return repeat[1].score or 0
