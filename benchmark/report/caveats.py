"""What a reader must know before quoting a report. Each caveat comes once, if it applies."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from sharder.benchmark.report.corrections import REVISED, Corrections
from sharder.benchmark.report.metrics import MEANINGFUL_REPEATS, Estimate
from sharder.benchmark.report.provenance import Provenance
from sharder.benchmark.report.run_setup import RunSetup, as_options, once_each
from sharder.benchmark.report.tally import FULL, Cells, tasks_with_a_ratio
from sharder.benchmark.report.wording import listed
from sharder.benchmark.simulation.recipe import Conditions
from sharder.models.adjustments import explained
from sharder.sources.loading import STARTER_SUFFIX
from sharder.support.plural import counted
from sharder.tasks.registry import task_named

FEW_INSTRUCTIONS = 20
CAUSES_NAMED = 5
MANY_CUT_OFF = 0.05
LOW_CONCAT = 80
"""In % of Full. The paper rejects an instruction whose Concat is below this."""


def caveats(setups: Sequence[RunSetup], cells: Cells, provenance: Provenance) -> list[str]:
    """On performance, and so on every figure. Those that can change a score come first."""
    return [
        *_gaps(cells),
        *_replies(cells),
        *_servers(setups),
        *_ratios(cells),
        *_tasks_averaged(cells),
        *once_each(setups, _left_out_of_revised),
        *_pooling(setups, cells),
        *once_each(setups, _options),
        *_data(cells, provenance),
    ]


def repeat_caveats(cells: Cells, k: int | None) -> Iterator[str]:
    """On aptitude, unreliability and pass^k alone."""
    repeats = [len(scores) for cell in cells.values() for scores in cell.scores.values()]
    if repeats and (fewest := min(repeats)) < MEANINGFUL_REPEATS:
        some = "Some instructions have" if max(repeats) > fewest else "Each instruction has"
        yield (
            f"Too few repeats for aptitude and unreliability. {some} {fewest}; they need "
            f"{MEANINGFUL_REPEATS} or more (--runs), and the paper used 10."
        )
    pass_or_fail = (cell for cell in cells.values() if cell.pass_or_fail)
    if k and any(len(scores) < k for cell in pass_or_fail for scores in cell.scores.values()):
        yield f"pass^{k} leaves out instructions that have fewer than {k} scored repeats."


def concat_caveats(ratios: Mapping[str, Estimate]) -> Iterator[str]:
    """Concat is the control: what is lost there is not lost to the conversation."""
    misled = [
        who
        for who, ratio in ratios.items()
        if ratio.value < LOW_CONCAT and ratio.high is not None and ratio.high < 100
    ]
    if misled:
        yield (
            f"Concat is under {LOW_CONCAT}% of Full for {listed(misled)}. So the shards' wording "
            "costs points even in one message, and a loss in Sharded is not due to the turns alone."
        )


def correction_caveats(corrections: Collection[Corrections]) -> Iterator[str]:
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


def _left_out_of_revised(setup: RunSetup) -> Iterator[str]:
    manifest = setup.manifest
    asked = {id for plan in manifest.plans if REVISED in plan.settings for id in plan.ids}
    asked &= manifest.ids
    if left_out := asked & {id for setting, id in manifest.unfit if setting == REVISED}:
        yield (
            f"Revised leaves out {len(left_out):,} of {counted(len(asked), 'instruction')}, in "
            "which no mistake could be made. So compare it by “% of Full” or by its difference "
            "from Sharded, which have the same instructions on both sides."
        )


def cut_off_warning(cut_off: int, replies: int) -> str:
    advice = " That is many: raise --max-tokens." if cut_off > MANY_CUT_OFF * replies else ""
    return f"{cut_off:,} of {replies:,} replies were cut off at the token limit.{advice}"


def _gaps(cells: Cells) -> Iterator[str]:
    errors = sum((cell.errors for cell in cells.values()), Counter[str]())
    named = errors.most_common(CAUSES_NAMED)
    for cause, number in named:
        yield f"The scores leave out {counted(number, 'conversation')} with this error: {cause}"
    if others := errors.total() - sum(number for _, number in named):
        yield f"The scores leave out {counted(others, 'more conversation')} with other errors."
    if to_do := sum(cell.not_run for cell in cells.values()):
        yield f"Not yet run: {counted(to_do, 'conversation')}. The same `sharder eval` resumes."
    if cut_off := sum(cell.cut_off for cell in cells.values()):
        yield (
            f"The server cut off {counted(cut_off, 'conversation')} (a full context, a content "
            "filter or an oversized reply). Each is scored on the turns that it had."
        )


def _replies(cells: Cells) -> Iterator[str]:
    replies = sum((cell.replies for cell in cells.values()), Counter[str]())
    total = replies["all"]
    if replies["cut_off"]:
        yield cut_off_warning(replies["cut_off"], total)
    if replies["empty"]:
        yield f"{replies['empty']:,} of {total:,} replies were empty."
    if replies["guess"]:
        yield (
            f"In {replies['guess']:,} of {total:,} replies the answer was unclear, and rules made "
            "a best guess. A judge model (--judge-model) can decide such cases."
        )
    if replies["fallback"]:
        shards = counted(replies["fallback"], "shard")
        yield f"Sent word for word, as the user model could not rephrase them faithfully: {shards}."


def _servers(setups: Sequence[RunSetup]) -> Iterator[str]:
    requests, truncated = Counter[str](), Counter[str]()
    adjusted = defaultdict[str, Counter[str]](Counter)
    for (_, model), traffic in (pair for setup in setups for pair in setup.traffic.items()):
        requests[model] += traffic.usage.requests
        truncated[model] += traffic.truncated_prompts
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
        if names:
            yield f"For {listed(names)}, {explained(adjustment)}."
    for model, number in (+truncated).items():
        yield (
            f"The server of {model} seems to have dropped a part of {counted(number, 'prompt')}, "
            "which lowers the scores of long conversations. Raise its context length, and "
            "evaluate again into a new folder."
        )


def _ratios(cells: Cells) -> Iterator[str]:
    uneven, unsolved = False, defaultdict[str, list[str]](list)
    for place, cell in cells.items():
        full = cells.get(place.at(FULL))
        if full and full is not cell and full.scores and cell.scores:
            uneven |= place.setting != REVISED and full.scores.keys() != cell.scores.keys()
            if not any(map(any, full.scores.values())):
                unsolved[place.who].append(place.task)
    for who, tasks in unsolved.items():
        names = listed(dict.fromkeys(tasks))
        yield f"{who} scores 0 on {names} in Full, so “% of Full” leaves out {names}."
    if uneven:
        yield (
            "The settings were not all scored on the same instructions. Ratios and differences "
            "use only the instructions that both sides have."
        )


def _tasks_averaged(cells: Cells) -> Iterator[str]:
    if len(set(map(frozenset, tasks_with_a_ratio(cells).values()))) > 1:
        yield (
            "“% of Full” does not average the same tasks for every model and setting. Compare "
            "them task by task."
        )


def _pooling(setups: Sequence[RunSetup], cells: Cells) -> Iterator[str]:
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
    manifests = [setup.manifest for setup in setups]
    served = Counter(name for name, _ in {e for m in manifests for e in m.endpoints.items()})
    moved = {name for manifest in manifests for name in manifest.moved}
    for name in sorted(moved | {name for name, endpoints in served.items() if endpoints > 1}):
        yield f"{name} was served at more than one endpoint, and is treated as one model."


def _options(setup: RunSetup) -> Iterator[str]:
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
    names = sorted({source.name for source in provenance.sources})
    if starters := [name for name in names if name.endswith(STARTER_SUFFIX)]:
        yield f"Starter data is easy on purpose, and is no benchmark: {', '.join(starters)}."
    yield from provenance.census.caveats()
