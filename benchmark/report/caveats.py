"""What a reader must know before quoting a report. Each caveat comes once, if it applies."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from sharder.benchmark.report.marks import Mark
from sharder.benchmark.report.metrics import MEANINGFUL_REPEATS, METRICS
from sharder.benchmark.report.setups import Provenance, RunSetup, once_each
from sharder.benchmark.report.tally import FULL, Cells, reference_in
from sharder.benchmark.report.wording import as_options, listed, setting_title
from sharder.benchmark.simulation.recipe import Conditions
from sharder.benchmark.simulation.registry import setting_named
from sharder.models.adjustments import explained
from sharder.sources.loading import STARTER_SUFFIX
from sharder.support.printing import counted
from sharder.tasks.registry import task_named

FEW_INSTRUCTIONS = 20
CAUSES_NAMED = 5


def caveats(setups: Sequence[RunSetup], cells: Cells, provenance: Provenance) -> list[str]:
    """On performance, and so on every figure. Those that can change a score come first."""
    return [
        *_reference(cells),
        *_weak_shards(cells),
        *_corrections(cells),
        *_gaps(cells),
        *_replies(cells),
        *_servers(setups),
        *_ratios(cells),
        *_set_aside(cells),
        *once_each(setups, _left_out),
        *_pooling(cells),
        *once_each(setups, _options),
        *_data(cells, provenance),
    ]


def repeat_caveats(cells: Cells) -> Iterator[str]:
    """On aptitude, unreliability and pass^k alone."""
    if any(cell.stopped and cell.metric_names == METRICS[:1] for cell in cells.values()):
        yield "With --precision, aptitude and unreliability need --runs 10, which repeats a part."
    repeats = [
        one.repeats for cell in cells.values() if not cell.stopped for one in cell.profiles.values()
    ]
    if repeats and (fewest := min(repeats)) < MEANINGFUL_REPEATS:
        some = "Some instructions have" if max(repeats) > fewest else "Each instruction has"
        yield (
            f"Too few repeats for aptitude and unreliability. {some} {fewest}; they need "
            f"{MEANINGFUL_REPEATS} or more (--runs), and the paper used 10."
        )
    if seeded := dict.fromkeys(place.who for place, cell in cells.items() if cell.one_seed):
        yield f"Every repeat of {listed(seeded)} had the same seed, so they can show no spread."


def _reference(cells: Cells) -> Iterator[str]:
    if reference_in(cells) != FULL and len({place.setting for place in cells}) > 1:
        yield "There is no Full, so each setting is compared with Concat."


def _weak_shards(cells: Cells) -> Iterator[str]:
    weak = (place for place, cell in cells.items() if Mark.WEAK_SHARDS in cell.qualifiers)
    if where := dict.fromkeys(f"{place.who} on {place.task}" for place in weak):
        yield (
            f"Concat is under 80% of Full for {listed(where)}. So the shards' wording costs points "
            "even in one message, and a loss in Sharded is not due to the turns alone."
        )


def _corrections(cells: Cells) -> Iterator[str]:
    corrections = [cell.corrections for cell in cells.values()]
    if assumed := len({id for one in corrections for id in one.assumed}):
        yield (
            f"In Revised, no worked solution shows that the corrected number is needed in "
            f"{counted(assumed, 'math problem')}. It is taken to be."
        )
    if untraced := len({id for one in corrections for id in one.untraced}):
        yield (
            f"In {counted(untraced, 'math problem')}, the result that the withdrawn number gives "
            "is not known, so a reply counts as keeping that number only if it writes it out."
        )


def _left_out(setup: RunSetup) -> Iterator[str]:
    manifest = setup.manifest
    for name in sorted({name for name, _ in manifest.unfit}):
        asked = {id for plan in manifest.plans if name in plan.settings for id in plan.ids}
        asked &= manifest.ids
        if left_out := asked & {id for unfit_in, id in manifest.unfit if unfit_in == name}:
            setting = setting_named(name)
            yield (
                f"{setting_title(name)} leaves out {len(left_out):,} of "
                f"{counted(len(asked), 'instruction')}, {setting.leaves_out}. So compare it by "
                f"“% of Full” or by its difference from {setting_title(setting.variant_of or FULL)}"
                ", which have the same instructions on both sides."
            )


def _gaps(cells: Cells) -> Iterator[str]:
    errors = sum((cell.errors for cell in cells.values()), Counter[str]())
    named = errors.most_common(CAUSES_NAMED)
    for cause, number in named:
        yield f"No score for {counted(number, 'conversation')}: {cause}"
    if others := errors.total() - sum(number for _, number in named):
        yield f"No score for {counted(others, 'more conversation')}, for other causes."
    if to_do := sum(cell.not_run for cell in cells.values()):
        yield f"Not yet run: {counted(to_do, 'conversation')}. The same `sharder eval` resumes."


def _replies(cells: Cells) -> Iterator[str]:
    replies = sum((cell.replies for cell in cells.values()), Counter[str]())
    total = replies["all"]
    if replies["failed"]:
        yield (
            f"{replies['failed']:,} of {total:,} replies earned nothing, since they were endless, "
            "broken tool calls, or past --max-steps or the paper's token limit."
        )
    if replies["empty"]:
        yield f"{replies['empty']:,} of {total:,} replies were empty."
    if replies["guess"]:
        yield (
            f"In {replies['guess']:,} of {total:,} replies the answer was unclear, and rules made "
            "a best guess. A judge model (--judge-model) can decide such cases."
        )
    if untold := replies["untold"]:
        yield f"In {counted(untold, 'unsolved conversation')}, the log lacks some shards."
    if replies["fallback"]:
        shards = counted(replies["fallback"], "shard")
        yield f"Sent word for word, as the user model could not rephrase them faithfully: {shards}."


def _servers(setups: Sequence[RunSetup]) -> Iterator[str]:
    requests = Counter[str]()
    adjusted = defaultdict[str, Counter[str]](Counter)
    for (_, model), traffic in (pair for setup in setups for pair in setup.traffic.items()):
        requests[model] += traffic.usage.requests
        for adjustment, number in traffic.adjustments.items():
            adjusted[adjustment][model] += number
    models_used = (model for setup in setups for model in setup.participants)
    if functions := {model.plain_label for model in models_used if model.is_function}:
        yield (
            f"For {listed(sorted(functions))}, no temperature or token limit was applied: a Python "
            "function is given the messages alone."
        )
    for adjustment, models in adjusted.items():
        names = [
            model if n == requests[model] else f"{model} ({n:,} of {requests[model]:,} requests)"
            for model, n in sorted(models.items())
            if model not in functions
        ]
        if names and (change := explained(adjustment)):
            yield f"For {listed(names)}, {change}."
    for model in {m.plain_label for s in setups for m in s.participants if Mark.MOVED in m.marks}:
        yield f"{model} has had more than one server or version, and is treated as one model."


def _ratios(cells: Cells) -> Iterator[str]:
    unsolved, title = defaultdict[str, list[str]](list), setting_title(reference_in(cells))
    for place, cell in cells.items():
        full = cells.get(place.at(reference_in(cells)))
        has_both = full and full is not cell and full.scores and cell.scores
        if full and has_both and not any(map(any, full.scores.values())):
            unsolved[place.who].append(place.task)
    for who, tasks in unsolved.items():
        names = listed(dict.fromkeys(tasks))
        yield f"{who} scores 0 on {names} in {title}, so “% of {title}” leaves out {names}."


def _set_aside(cells: Cells) -> Iterator[str]:
    most = Counter[str]()
    for place, cell in cells.items():
        most[place.task] = max(most[place.task], cell.set_aside)
    for task, number in (+most).items():
        yield (
            f"In {task}, {counted(number, 'instruction')} were not evaluated with every model and "
            "setting, so no figure has them. They count once the others have them too."
        )


def _pooling(cells: Cells) -> Iterator[str]:
    if any(place.condition for place in cells):
        yield "Runs that differ are kept apart. The difference is in brackets after the model."
    if any(len(cell.runs) > 1 for cell in cells.values()):
        yield "Runs with the same model and options are pooled."
    if shared := sum(cell.shared for cell in cells.values()):
        conversations = counted(shared, "conversation")
        yield f"Counted once, since one run reused the replies of another: {conversations}."
    mixed = defaultdict[str, set[str]](set)
    for place, cell in cells.items():
        if len(cell.sources) > 1:
            mixed[place.task] |= cell.sources
    for task, sources in mixed.items():
        yield f"{task} pools {', '.join(sorted(sources))}. --by-source keeps them apart."


def _options(setup: RunSetup) -> Iterator[str]:
    if setup.manifest.imported:
        yield "Imported from logs, which do not show what failed, was cut off or was left out."
    if setup.needs_user and not setup.user:
        yield "No model played the user: shards were sent word for word."
    unusual = setup.conditions.differences(Conditions())
    for name, value in list(unusual.items()):
        models = setup.subject_to(name)
        if len(got := [model.label for model in models if model.got(name, value)]) < len(models):
            del unusual[name]
            if got:
                yield f"{as_options({name: value})} applies only to {listed(got)}."
    if unusual:
        yield f"Evaluated with {as_options(unusual)}."
    for task in setup.manifest.tasks:
        if scorer := task_named(task).scorer_name(setup.conditions.judge_model):
            yield f"{task} is scored by {scorer}."


def _data(cells: Cells, provenance: Provenance) -> Iterator[str]:
    if any(1 < len(cell.scores) < FEW_INSTRUCTIONS for cell in cells.values()):
        yield f"With fewer than {FEW_INSTRUCTIONS} instructions a task, these results are rough."
    explained = (one.explanation for cell in cells.values() for one in cell.explained)
    for own, player in sorted({(one.trial.model, one.player) for one in explained}):
        if own != player:
            yield f"To explain the conversations of {own}, {player} was asked in its place."
    names = sorted({source.name for source in provenance.sources})
    if starters := [name for name in names if name.endswith(STARTER_SUFFIX)]:
        yield f"Starter data is easy on purpose, and is no benchmark: {', '.join(starters)}."
    yield from provenance.census.caveats()
