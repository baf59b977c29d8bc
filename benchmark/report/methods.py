"""The methods paragraph: how the figures were obtained, in words that can go into a paper."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

from sharder.benchmark.explaining.search import CLEAR, MOST_PROBES
from sharder.benchmark.report.metrics import PAIRED_PRIOR, PRIOR, RESAMPLES
from sharder.benchmark.report.results import Report
from sharder.benchmark.report.setups import (
    Participant,
    Provenance,
    RunSetup,
    SourceVersion,
    once_each,
)
from sharder.benchmark.report.tally import Cell
from sharder.benchmark.report.wording import (
    as_options,
    as_typed,
    listed,
    publishable,
    setting_title,
    span,
)
from sharder.benchmark.simulation.mitigations import BUILT_IN
from sharder.benchmark.simulation.recipe import Conditions
from sharder.benchmark.simulation.registry import setting_named
from sharder.benchmark.simulation.settings import OneTurn
from sharder.models import adjustments
from sharder.sources.loading import STARTER_SUFFIX
from sharder.store.audits import audit_sentence
from sharder.support.printing import counted
from sharder.tasks.registry import task_named

CHECKS = {
    "structure": "an automatic check that the shards are well formed",
    "semantic": "an automatic comparison of the shards with the original",
    "concat": "a check that Concat and Shuffle-Concat score near Full",
    "ablation": "a check that each shard is needed",
    "coverage": "a model's comparison of the shards with the original",
}
OPTIONS = {
    "hint": "The system prompt warned that details might come later.",
    "final_turn": "After the last shard, the user asked once for the final answer.",
    "run_to_end": "Conversations went on after a right answer.",
    "system_prompt": "In every setting, the system prompt included “{}”.",
    "tools": "The model could run read-only SQL on the database, or Python in a sandbox.",
    "native_tools": "Functions were offered as native tools, and not described in the prompt.",
    "keep_reasoning": "A model's earlier reasoning was sent back to it in the history.",
    "drop_reasoning": "No reasoning of earlier turns was sent back to a model.",
    "protocol": "Prompts and grading followed the original paper's protocol.",
}
"""Said of each option that is not at its default."""
APIS = {"responses": "the Responses API", "anthropic": "the Messages API"}
SAID_WITH_THE_MODELS = {
    "temperature",
    "user_temperature",
    "max_tokens",
    "max_steps",
    "user_model",
    "judge_model",
}


def methods(report: Report) -> str:
    setups = report.setups
    if not report.rows:
        return ""
    sentences = [
        *_design(report),
        *_instructions(report.provenance),
        *_assistants(report),
        *_mitigations(report),
        *filter(None, dict.fromkeys(setting_named(name).about for name in report.settings)),
        *once_each(setups, _user),
        *once_each(setups, _grading),
        *_scores(report),
        *once_each(setups, _options),
        *_repeats(report),
        *_gaps(report),
        *_metrics(report),
        *_intervals(report),
        *_stopping(report),
        *_causes(report),
    ]
    return " ".join(map(publishable, sentences))


def _design(report: Report) -> Iterator[str]:
    for imported in sorted({setup.manifest.imported for setup in report.setups}):
        manifests = [one.manifest for one in report.setups if one.manifest.imported == imported]
        versions = sorted({version for manifest in manifests for version in manifest.versions})
        tool = f"sharder {listed(versions)}" if versions else "sharder"
        own = {name for one in manifests for plan in one.plans for name in plan.settings}
        names = [setting_title(name) for name in report.settings if name in own]
        settings = f"the {listed(names)} setting{'s' * (len(names) > 1)}"
        if imported:
            models = listed(sorted({name for one in manifests for name in one.assistants}))
            yield (
                f"Conversations of {models} in {settings} were imported from logs, and graded anew "
                f"with {tool}. The names of models and settings are the logs' or were given on "
                "import; how the replies were sampled, and how the user was played, is not known."
            )
        else:
            yield (
                "We followed the sharded simulation of Laban et al. (2025, arXiv:2505.06120), as "
                f"implemented in {tool}, in {settings}."
            )


def _instructions(provenance: Provenance) -> Iterator[str]:
    census = provenance.census
    total = counted(census.total, "instruction")
    if len(provenance.sources) == 1:
        yield f"We used {total} from {_source(*provenance.sources)}."
    else:
        sources = (f"{number:,} from {_source(one)}" for one, number in provenance.sources.items())
        yield f"We used {total}: {listed(sources)}."
    ways = {"rules": "by rules", "import": "by the authors of an imported set"}
    drafters = [
        (f"by {model}" if model else ways.get(drafter, "in an unrecorded way"))
        + (f" ({number:,})" if number < census.total else "")
        for (drafter, model), number in provenance.drafters.items()
    ]
    if any(drafter for drafter, _ in provenance.drafters):
        edited = f", with later edits to {provenance.edited:,}" if provenance.edited else ""
        yield f"They were sharded {listed(drafters)}{edited}."
    for name, outcomes in provenance.checks.items():
        words = {True: "passed", None: "remained undecided", False: "failed"}
        counts = listed(f"{outcomes[key]:,} {word}" for key, word in words.items() if outcomes[key])
        check = CHECKS.get(name, f"the {name} check")
        if models := provenance.check_models[name]:
            reads = " for reworded shards" * (name == "semantic")  # a copy needs no model
            check += f" (with {listed(sorted(models))}{reads})"
        yield f"In {check}, {counts}."
    yield from (audit_sentence(*one, census.total) for one in provenance.audits.items())
    if not provenance.checks:
        yield "The shards were not checked automatically."
    if census.accepted_by_machine:
        yield f"A model or script accepted {census.accepted_by_machine:,} in review."
    if census.accepted_by_person:
        yield f"A person reviewed and accepted {census.accepted_by_person:,}."
    else:
        yield "No review by a person is recorded."


def _source(source: SourceVersion) -> str:
    facts = [
        "model-written starter data" if source.name.endswith(STARTER_SUFFIX) else "",
        f"{source.split} split" if source.split else "",
        f"revision {source.revision}" if source.revision else "no recorded revision",
    ]
    return f"{source.name} ({', '.join(filter(None, facts))})"


def _assistants(report: Report) -> Iterator[str]:
    """Models with the same settings share a sentence."""
    alike = defaultdict[str, dict[str, None]](dict)
    for who, model in report.assistants:
        if not model.mitigation and not model.imported:
            alike[_sampling(model)][_named(who, model)] = None
    for sampling, names in alike.items():
        yield f"We evaluated {listed(names)}{sampling}."


def _mitigations(report: Report) -> Iterator[str]:
    for name in filter(None, dict.fromkeys(row.cell.mitigation for row in report.rows)):
        about = BUILT_IN[name].about if name in BUILT_IN else "our own code chose the requests"
        yield f"With the mitigation {name}, at each turn {about}."


def _named(who: str, model: Participant) -> str:
    name = who if model.name == model.label else f"{model.name} (as {who})"
    served = [one for one in model.served if one != model.name]
    return f"{name} (served as {listed(served)})" if served else name


def _sampling(model: Participant) -> str:
    if model.is_code:
        return ", called as Python code whose sampling settings were not recorded"
    temperature, others = model.temperature or "", dict(model.parameters)
    others.pop("temperature", None)
    settings = [
        f"temperature {temperature}" if temperature[:1].isdigit() else "",
        f"{temperature} temperature" if temperature[:1].isalpha() else "",
        f"at most {model.token_limit:,} tokens a reply" if model.token_limit else "",
        as_typed(others) if model.parameters_known else "",
    ]
    return f" with {listed(filter(None, settings))}" if any(settings) else ""


def _user(setup: RunSetup) -> Iterator[str]:
    if setup.manifest.imported:
        return
    if fixed := [task for task in setup.manifest.tasks if task_named(task).fixed_order]:
        yield f"In {listed(fixed)}, shards were sent word for word in a fixed order."
    if setup.needs_user and setup.user:
        yield (
            "The simulated user, which chose the next shard and rephrased it, was "
            f"{setup.user.name}{_sampling(setup.user)}."
        )
    elif setup.needs_user:
        yield (
            "No model played the user: each turn sent, word for word, the shard that best matched "
            "the assistant's question, or else the next one."
        )


def _grading(setup: RunSetup) -> Iterator[str]:
    tasks, judge = [task_named(name) for name in setup.manifest.tasks], setup.judge
    if not all(task.always_attempts or task.has_state for task in tasks):
        reader = "rules, with no judge model"
        if judge:
            reader = judge.name + _sampling(judge)
            if setup.conditions.protocol != "paper":
                reader = f"rules or, where those were unsure, by {reader}"
        yield f"Replies were classified, and their answers extracted, by {reader}."
    for task in tasks:
        if task.score_description:
            yield f"In the {task.name} task, an answer {task.score_description}."
        if scorer := task.scorer_name(setup.conditions.judge_model):
            yield f"The {task.name} task was scored by {scorer}."


def _scores(report: Report) -> Iterator[str]:
    names = dict.fromkeys(name for setup in report.setups for name in setup.manifest.tasks)
    last = [name for name in names if task_named(name).last_turn_only]
    exception = f" (in {listed(last)}, of its last)" if last else ""
    added = [name for name in report.settings if setting_named(name).continues]
    if others := [setting_title(name) for name in report.settings if name not in added]:
        subject = f"In {listed(others)}, a" if added else "A"
        yield f"{subject} conversation got the score of its best answer{exception}, from 0 to 100."
    for name in added:
        scored = "replies to the added turns were"
        if isinstance(setting_named(name), OneTurn):
            scored = "reply to the added last turn was"
        yield f"In {setting_title(name)}, only the {scored} scored."


def _options(setup: RunSetup) -> Iterator[str]:
    unusual = setup.conditions.differences(Conditions())
    if setup.conditions.tools or any(task_named(one).has_state for one in setup.manifest.tasks):
        yield f"A turn could have up to {setup.conditions.max_steps} replies that called tools."
    yield from (text.format(unusual[name]) for name, text in OPTIONS.items() if name in unusual)
    for model in (model for model in setup.assistants if not model.mitigation):
        if api := APIS.get(model.api or ""):
            is_refused = model.traffic.adjustments.get(adjustments.NO_ENCRYPTED)
            is_carried = "drop_reasoning" not in unusual and not is_refused
            carried = ", with its earlier reasoning sent back" * is_carried
            yield f"{model.label} was reached through {api}{carried}."
        for change in filter(model.traffic.adjustments.get, adjustments.CHANGES_TO_PROMPTS):
            yield f"For {model.label}, {adjustments.explained(change)}."
    if others := {n: v for n, v in unusual.items() if n not in {*OPTIONS, *SAID_WITH_THE_MODELS}}:
        yield f"Further options were {as_options(others)}."


def _repeats(report: Report) -> Iterator[str]:
    if not (repeats := report.repeats):
        return
    conversations = f"{counted(sum(repeats), 'conversation')} in all"
    instructions = report.provenance.census.total
    if len(repeats) == instructions * len(report.models) * len(report.settings):
        scope = "for each model and setting"
    else:
        scope = "where it has a score, which is not for every model and setting"
    yield f"Each instruction has {span(repeats, 'scored repeat')} {scope}, {conversations}."


def _gaps(report: Report) -> Iterator[str]:
    def count(noun: str, of_cell: Callable[[Cell], int]) -> str:
        """Such as "5 replies (2 of a and 3 of b)", or nothing."""
        numbers = Counter[str]()
        for row in report.rows:
            numbers[row.place.who] += of_cell(row.cell)
        if not (numbers := +numbers):
            return ""
        whose = listed(f"{number:,} of {who}" for who, number in numbers.items())
        return counted(numbers.total(), noun) + f" ({whose})" * (len(report.models) > 1)

    if missing := count(
        "conversation", lambda cell: cell.errors.total() + cell.not_run - cell.unreached
    ):
        yield (
            f"We have no score for {missing}, which ended in an error, a refusal or a cut-off "
            "reply, or were not run. Estimates leave them out, and each bound of an interval "
            "gives them the scores that move it furthest."
        )
    if failed := count("turn", lambda cell: cell.replies["failed"]):
        yield (
            f"In {failed}, the reply was endless, a broken tool call, or past the limit of steps "
            "or the protocol's token limit, and earned nothing."
        )
    if any(row.cell.set_aside for row in report.rows):
        yield "Within a task, only instructions that every model and setting had were counted."


def _metrics(report: Report) -> Iterator[str]:
    if "aptitude" in report.metric_names:
        yield (
            "Performance is the mean of an instruction's scores, aptitude their 90th percentile, "
            "and unreliability the 90th minus the 10th percentile; each is averaged over "
            "instructions."
        )
    elif report.repeats:
        yield "Performance is the mean score over instructions."
    if report.k:
        yield (
            f"pass^{report.k} is the chance that {report.k} repeats are all right, estimated as "
            f"C(c, {report.k}) / C(n, {report.k}) from c right among n, and averaged over "
            f"the instructions with n of {report.k} or more."
        )
    if report.headlines:
        yield f"A loss is performance in {setting_title(report.reference)} minus a setting's."
        yield (
            f"A percentage of {setting_title(report.reference)} is a ratio of performances within "
            "a task, averaged over tasks."
        )


def _stopping(report: Report) -> Iterator[str]:
    plans = (plan for setup in report.setups for plan in setup.manifest.plans)
    if targets := sorted({plan.precision for plan in plans if plan.precision}):
        yield (
            "Instructions were taken in a random order, stratified by task and database, and "
            f"instructions and repeats were added in waves, with a target of ±{targets[0]:g} "
            "points. To allow for this stopping, the interval of each difference is at least that "
            "of Chow and Robbins (1965), which adds (100 ÷ n)² to the squared standard error for n "
            "instructions, and at least ±370 ÷ n."
        )
    if any(row.cell.unreached for row in report.rows):
        yield (
            "The run was stopped before its end. It went breadth first and in a random order, so "
            "what it had not reached is left out of estimates and intervals."
        )


def _causes(report: Report) -> Iterator[str]:
    if explained := sum(len(why.explained) for why in report.whys):
        yield (
            f"To find causes, we replayed {counted(explained, 'lost conversation')}, each up to a "
            "chosen turn, with sentences of that reply removed or with turns of the user's "
            "repeated, and with the user's remaining turns in one message. Replays were chosen by "
            f"probabilistic bisection until one account had a posterior of {CLEAR}, or for at most "
            f"{MOST_PROBES} requests. Rules told an assumption from an early answer. Shares are of "
            "the points that those conversations lost."
        )


def _intervals(report: Report) -> Iterator[str]:
    cells = [row.cell for row in report.rows if len(row.cell.scores) > 1]
    if not cells:
        return
    yield (
        "The 95% intervals are the 2.5th and 97.5th percentiles of "
        f"{RESAMPLES:,} draws of a Bayesian bootstrap over instructions (Rubin, 1981), paired by "
        "instruction for differences and ratios, extended to the estimate where they miss it, and "
        "not corrected for multiple comparisons."
    )
    yield "Its Dirichlet weights are 1 for each instruction, and two pseudo-observations are added."
    if any(cell.pass_or_fail for cell in cells):
        yield (
            f"For pass-or-fail scores they lie at 0 and 100 with weight {PRIOR} each (Jeffreys' "
            f"prior); for a difference or ratio they are the pairs (0, 100) and (100, 0), with "
            f"weight {PAIRED_PRIOR} each."
        )
    if not all(cell.pass_or_fail for cell in cells):
        yield (
            f"For continuous scores they have weight {PRIOR} each, and lie 1.5 times as far from "
            "the mean as the lowest and the highest instruction (for a ratio, as the two pairs "
            "with the lowest and highest residual), within the possible range."
        )
    if any(line.tasks > 1 for line in report.headlines):
        yield "For the mean ratio over tasks, these weights are divided by the number of tasks."
