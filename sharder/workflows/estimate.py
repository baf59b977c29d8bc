"""What a job would send and cost, worked out without sending anything.

It counts every conversation from its last stored reply to its last shard, and every check to its
last repeat. So the requests are an upper bound, but for retries of unusable replies, a user model's
idle turns, and the sequential Concat test, which is counted as for a sound instruction. Tokens
rest on the lengths of stored replies, or else on the guesses below.
"""

import contextlib
import logging
import math
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from sharder.benchmark.precision.targets import design_for
from sharder.benchmark.runs.evaluation import Evaluation, Experiment
from sharder.benchmark.runs.folder import Run, RunLike
from sharder.benchmark.runs.player import chains
from sharder.benchmark.runs.rehearsal import rehearse
from sharder.benchmark.simulation.acting import running_tools
from sharder.benchmark.simulation.conversation import Trial
from sharder.benchmark.simulation.episode import system_prompt, toolbox
from sharder.benchmark.simulation.recipe import Recipe
from sharder.benchmark.simulation.registry import setting_named
from sharder.benchmark.simulation.settings import Setting, Sharded
from sharder.errors import Stop
from sharder.models.batch.rounds import DIRECT_ROLES
from sharder.models.budget import Usage
from sharder.models.parameters import asks_for_reasoning, tier_in
from sharder.models.receipts import receipts
from sharder.models.spec import (
    ApiName,
    ModelLike,
    api_of,
    chosen_limit,
    name_of,
    spec_of,
    transport_for,
    with_api,
)
from sharder.models.transports.dialect import CHARS_PER_TOKEN
from sharder.models.transports.messages import MessagesDialect
from sharder.models.transports.responses import ResponsesDialect
from sharder.records import Item, ShardedInstruction
from sharder.store.attachments import Attachments
from sharder.store.cache import Cache
from sharder.store.dataset import Dataset
from sharder.support.progress import SILENT
from sharder.tasks.base import Scoring
from sharder.tasks.registry import task_named, task_of
from sharder.validators.checker import due_checks, paid_checks
from sharder.validators.with_model.base import Checks, PaidCheck
from sharder.validators.with_model.concat import ConcatCheck, SolverCheck
from sharder.validators.with_model.exam import USUAL_QUESTIONS, by_language, stored_marks
from sharder.validators.with_model.stopping import SHARDED_ARMS, SUCCESSES
from sharder.workflows.audit import cases_to_plant, checks_had
from sharder.workflows.build import (
    BuildOptions,
    dataset_path,
    is_to_draft,
    items_to_try,
    reader_for,
)
from sharder.workflows.explain import Explaining, explanation_of, lost_conversations
from sharder.workflows.open_dataset import DatasetLike, open_dataset, open_datasets
from sharder.workflows.replaying import Replay

log = logging.getLogger(__name__)

REPLY_TOKENS = 300
THOUGHT_TOKENS = 2000
HELPER_PROMPT_TOKENS = 300
HELPER_REPLY_TOKENS = 30
SOUND_REQUESTS = SUCCESSES * len(SHARDED_ARMS)
UNSURE_SHARE = 0.15
TYPICAL_SHARDS = 6
TYPICAL_STEPS = 2
"""Replies that call tools, in a turn."""
PROBES, GREEDY_PROBES = 20, 8
"""The usual number of requests that it takes to explain a conversation."""

CACHED_FROM = {one.api: one.cached_from for one in (ResponsesDialect, MessagesDialect)}
"""No other server is counted on to cache."""

ENOUGH_REPLIES = 10
"""With fewer, their mean length is no better than a guess."""


class Length(NamedTuple):
    """Of one reply, in tokens."""

    visible: float
    thought: float


class Forecast(dict[tuple[str, str], Usage]):
    """By role and model."""

    def __init__(self) -> None:
        self.if_reasoning = Counter[str]()
        """The further output tokens of each model, if it reasons. Its name does not tell."""
        self.cost_if_reasoning = 0.0
        """What those would add, where the price is known."""
        self.if_unsteady = 0
        """The most that the sequential Concat test can add in requests, if answers are wrong."""
        self.unpaid = Usage()
        """The stored replies that are not counted, since they need not be paid for again."""
        self.measured: dict[tuple[str, str], Length] = {}
        """The mean reply, where that is known from stored ones."""


class _Bill:
    def __init__(self, caches: Iterable[Path], batch: bool) -> None:
        """`caches` have earlier replies."""
        self._lengths, self._batch = _mean_lengths(caches), batch
        self.if_unsteady = 0
        self._prefixes = set[tuple[str, int, int]]()
        self._totals = defaultdict[tuple[str, str], Counter[str]](Counter)
        self._models: dict[tuple[str, str], ModelLike] = {}

    def add(
        self,
        role: str,
        model: ModelLike | None,
        requests: float,
        read: float,
        written: float,
        thought: float = THOUGHT_TOKENS,
        cached: tuple[float, float] = (0, 0),
    ) -> None:
        """The tokens are those of one request. `thought` counts only if the model reasons.

        `cached` are the parts of `read` that come from the provider's cache, and that go to it.
        """
        if model and requests > 0:
            written, thought = self._lengths.get((role, name_of(model)), (written, thought))
            each = {"requests": 1, "read": read, "written": written, "thought": thought}
            each |= {"from_cache": cached[0], "to_cache": cached[1]}
            self._totals[role, name_of(model)].update({k: requests * n for k, n in each.items()})
            self._models[role, name_of(model)] = model

    def cached(
        self, model: ModelLike, system: str, repeat: int, earlier: float, marked: float
    ) -> tuple[float, float]:
        """What a request reads from the cache and writes to it.

        Its conversation has cached the first `earlier` tokens, and it asks to cache `marked`.
        A system prompt is written once in each repeat, since those are far apart in a large run.
        """
        least = CACHED_FROM.get(api_of(model) or "")
        if not least or self._batch:  # in a batch, a hit is a matter of luck
            return 0, 0
        fixed, prefix = _tokens(system), (name_of(model), hash(system), repeat)
        earlier, marked = max(earlier, fixed * (prefix in self._prefixes)), max(marked, fixed)
        self._prefixes.add(prefix)
        read = earlier * (earlier >= least)
        return read, max(0, marked - read) * (marked >= least)

    def add_helper(
        self,
        role: str,
        model: ModelLike | None,
        requests: float,
        read: float,
        written: float = HELPER_REPLY_TOKENS,
    ) -> None:
        """A drafter, user or judge has a prompt of ours."""
        self.add(role, model, requests, HELPER_PROMPT_TOKENS + read, written)

    def reply(self, role: str, model: ModelLike, recipe: Recipe) -> Length:
        """What stays in the history, and what reasoning would add within the token limit."""
        limit = chosen_limit(model, recipe.max_tokens) or math.inf
        usual = self._lengths.get((role, name_of(model)), Length(REPLY_TOKENS, THOUGHT_TOKENS))
        visible = min(limit, usual.visible)
        return Length(visible, min(limit - visible, usual.thought))

    def reasons(self, role: str, model: ModelLike) -> bool | None:
        """None if that is not known. Stored replies show how much, even if it is nothing."""
        return (role, name_of(model)) in self._lengths or asks_for_reasoning(spec_of(model).params)

    def forecast(self) -> Forecast:
        forecast = Forecast()
        forecast.if_unsteady = self.if_unsteady
        for (role, label), total in self._totals.items():
            model, requests, read = self._models[role, label], total["requests"], total["read"]
            reasons = self.reasons(role, model)
            if length := self._lengths.get((role, label)):
                forecast.measured[role, label] = length
            thought = total["thought"] if reasons else 0
            price, written = transport_for(model).price, total["written"] + thought
            price = price and price.at_tier(tier_in(spec_of(model).params))
            if price and self._batch and role not in DIRECT_ROLES:
                price = price.in_batches()
            cached = (int(total[name] / requests) for name in ("from_cache", "to_cache"))
            forecast[role, label] = Usage(
                requests=math.ceil(round(requests, 6)),
                input_tokens=round(read),
                output_tokens=round(written),
                reasoning_tokens=round(thought),
                cost=price and requests * price.cost(read / requests, written / requests, *cached),
            )
            if reasons is None and total["thought"]:
                forecast.if_reasoning[label] += round(total["thought"])
                forecast.cost_if_reasoning += price.cost(0, total["thought"]) if price else 0
        return forecast


def _mean_lengths(caches: Iterable[Path]) -> dict[tuple[str, str], Length]:
    """By role and model, from the first cache that has enough of its replies."""
    lengths: dict[tuple[str, str], Length] = {}
    for file in filter(Path.exists, caches):
        totals = defaultdict[tuple[str, str], Counter[str]](Counter)
        with contextlib.suppress(Stop), Cache(file) as cache:  # its damage is not our business
            for receipt in receipts(cache):
                if (written := receipt.reply.output_tokens) is not None:
                    thought = receipt.reply.reasoning_tokens or 0
                    totals[receipt.role, receipt.model].update(n=1, all=written, thought=thought)
        for payer, total in totals.items():
            if (n := total["n"]) >= ENOUGH_REPLIES:
                thought = total["thought"]
                lengths.setdefault(payer, Length((total["all"] - thought) / n, thought / n))
    return lengths


def estimate_evaluation(experiment: Experiment, *, batch: bool = False) -> Forecast:
    """For the replies that the run lacks, and cannot reuse."""
    evaluation = Evaluation(experiment, open_datasets(experiment.datasets, experiment.search))
    if design := design_for(evaluation):
        design.forecast()
    runs = design.runs if design else None
    rehearsal, run, mitigated = rehearse(evaluation, runs), evaluation.run, evaluation.mitigated
    # Under other parameters or limits, another run's replies may be of quite another length.
    alike = [one.file for one in evaluation.others if _is_alike(Run(one.file.parent), evaluation)]
    bill = _Bill([run.requests_file, *alike], batch)
    for name in {one.name for _, one in mitigated.values() if one.requests is None}:
        log.warning("The estimate assumes that the mitigation %s makes one request a turn.", name)
    counted, apis = run.finished_keys(), evaluation.manifest().apis
    for trial in (slot.trial for chain in chains(evaluation, runs) for slot in chain):
        # A trial that goes on from another pays for that one too, planned or not.
        while trial.key not in counted:
            counted.add(trial.key)
            if (stored := rehearsal.turns.get(trial.key, 0)) < math.inf:
                _add_trial(bill, evaluation, trial, int(stored), apis)
            if continued := setting_named(trial.setting).continues:
                trial = trial.replace(setting=continued)
    forecast = bill.forecast()
    forecast.unpaid = rehearsal.unpaid
    return forecast


def _is_alike(other: Run, evaluation: Evaluation) -> bool:
    manifest = other.manifest()
    same_limit = manifest.conditions.max_tokens == evaluation.conditions.max_tokens
    return same_limit and not evaluation.labels.clash(other, manifest)


def _add_trial(
    bill: _Bill, evaluation: Evaluation, trial: Trial, stored: int, apis: Mapping[str, ApiName]
) -> None:
    """For its turns after the first `stored`."""
    experiment, instruction = evaluation.experiment, evaluation.instruction(trial.id)
    plain, mitigation = evaluation.mitigated.get(trial.model, (trial.model, None))
    model = with_api(evaluation.labels.assistants[plain], apis)
    setting, task, recipe = setting_named(trial.setting), task_of(instruction), experiment.recipe
    shards, told = len(instruction.shards), _tokens(*instruction.texts)
    spoken = setting.turns(shards)
    turns = spoken + (recipe.final_turn and isinstance(setting, Sharded))
    visible, thought = bill.reply("assistant", model, recipe)
    tools = toolbox(instruction, recipe)
    scoring = Scoring(Attachments(Path()), environment=experiment.environment)
    running = running_tools(instruction, recipe, scoring)
    system = system_prompt(instruction, recipe) + str(tools.tools if tools else running or "")
    each = 1 + TYPICAL_STEPS * bool(running)
    carries = api_of(model) in CACHED_FROM and not recipe.drop_reasoning
    kept = each * (visible + thought * bool(carries and bill.reasons("assistant", model)))
    prompts = [_tokens(system) + one for one in _prompts(instruction, setting, turns, kept)]
    first = setting_named(setting.continues) if setting.continues else None
    before = _prompts(instruction, first, first.turns(shards), kept) if first else []
    spans = _cached_spans([_tokens(system) + one for one in before], prompts, bool(running))
    cached = partial(bill.cached, model, system, trial.repeat)
    for turn in range(stored, turns):
        if not (mitigation and mitigation.requests):
            prompt = prompts[turn]
            bill.add("assistant", model, 1, prompt, visible, thought, cached(*spans[turn]))
            bill.add("assistant", model, each - 1, prompt, visible, thought, cached(prompt, prompt))
        elif turn or setting.continues:  # a first turn is the plain model's request
            bill.add(
                "assistant", model, each * mitigation.requests, prompts[turn], visible, thought
            )
    history = (stored + turns - 1) / 2 * visible + told
    if not task.fixed_order:
        bill.add_helper("user", experiment.user, spoken - max(1, stored), told + history)
    share = 0 if task.always_attempts else 1 if recipe.protocol == "paper" else UNSURE_SHARE
    unread = turns - max(0, stored - 1)  # the judge may not have seen the last stored reply
    scorings = bool(task.scorer_name("a judge")) * (1 if task.last_turn_only else unread)
    bill.add_helper("judge", experiment.judge, share * unread + scorings, visible + min(told, 1000))


def _cached_spans(
    before: Sequence[float], prompts: Sequence[float], has_steps: bool
) -> list[tuple[float, float]]:
    """For each turn, how much of its prompt is cached already, and how much will be.

    `before` has the prompts of the conversation that it goes on from. A last turn caches nothing.
    """
    *_, cached, inherited = 0, 0, *before
    marked = [*prompts[:-1], prompts[-1] if has_steps else inherited]
    return list(zip([cached, *prompts[:-1]], marked, strict=True))


def _prompts(one: ShardedInstruction, setting: Setting, turns: int, reply: float) -> list[float]:
    """The tokens of each turn's messages, if the shards come in order and no reply is right."""
    sizes = list(accumulate(map(_tokens, one.texts)))
    if setting.shows_original:
        return [_tokens(task_of(one).full_prompt(one))]
    spoken = setting.turns(len(sizes))
    told = [
        sizes[min(len(sizes), math.ceil(n * len(sizes) / spoken)) - 1] for n in range(1, turns + 1)
    ]
    earlier = sizes[-1] + len(sizes) * reply if setting.continues else 0
    said = accumulate(told) if setting.recites else told
    return [earlier + tokens + turn * reply for turn, tokens in enumerate(said)]


def estimate_explanation(
    run: RunLike, options: Explaining | None = None, *, batch: bool = False
) -> Forecast:
    """Each conversation that is not explained yet is counted at the usual number of probes."""
    replay = Replay(run, options := options or Explaining())
    bill = _Bill([replay.run.requests_file], batch)
    for lost in lost_conversations(replay, options)[: options.sample]:
        if explanation_of(lost, replay):
            continue
        parent, trial = lost.conversation, lost.conversation.trial
        probes = GREEDY_PROBES if trial.model in replay.greedy else PROBES
        system, task = parent.system(replay.snapshots[trial.id].system), task_named(trial.task)
        told = _tokens(system, *(turn.user.message for turn in parent.turns))
        replies = _tokens(*(turn.reply for turn in parent.turns))
        written = replies / len(parent.turns)
        bill.add("assistant", replay.model(trial.model), probes, told + replies / 2, written)
        judged = (0 if task.always_attempts else UNSURE_SHARE) + bool(task.scorer_name("a judge"))
        bill.add_helper("judge", replay.judge, judged * probes, written + min(told, 1000))
    return bill.forecast()


def estimate_validation(
    dataset: DatasetLike,
    checks: Checks,
    *,
    limit: int | None = None,
    batch: bool = False,
    audit: bool = False,
) -> Forecast:
    opened = open_dataset(dataset, checks.search)
    bill = _Bill([opened.requests_file], batch)
    judged = []
    for instruction in (opened[id] for id in opened.ids[:limit]):
        if instruction.review != "rejected":
            due = due_checks(instruction, checks, only_missing=False)
            _add_checks(bill, due, instruction, len(instruction.shards))
            judged += [instruction] * any(check.role == "judge" for check in due)
    _add_exam(bill, checks.judge, opened, judged)
    may_settle = bool(checks.judge or checks.solver)
    for _, case in cases_to_plant(opened, opened.ids[:limit], may_settle) if audit else ():
        had = checks_had(opened[case.id], checks)
        had = replace(had, judge=checks.judge or had.judge, solver=checks.solver or had.solver)
        _add_checks(bill, paid_checks(had), case, len(case.shards))
    return bill.forecast()


def estimate_build(options: BuildOptions, *, batch: bool = False) -> Forecast:
    """Counts every allowed repair of every item."""
    reader = reader_for(options, SILENT)
    dataset = Dataset(dataset_path(options, reader))
    with tempfile.TemporaryDirectory() as folder:
        dataset.files = Attachments(Path(folder))
        items = items_to_try(options, reader, dataset, Counter())
    bill = _Bill([dataset.requests_file], batch)
    checks, judged = options.checks, list[Item]()
    for_drafts = replace(options, checks=replace(checks, judge=checks.judge or options.model))
    for item in items:
        if is_to_draft(item, dataset, options):
            _add_drafts(bill, for_drafts, item)
            judged.append(item)
        elif (stored := dataset[item.id]).review != "rejected":
            due = due_checks(stored, checks, only_missing=True)
            due = [check for check in due if check.role == "judge" or not stored.flagged]
            _add_checks(bill, due, stored, len(stored.shards))
            judged += [item] * any(check.role == "judge" for check in due)
    _add_exam(bill, for_drafts.checks.judge, dataset, judged)
    return bill.forecast()


def _add_drafts(bill: _Bill, options: BuildOptions, item: Item) -> None:
    drafter = None if task_named(item.task).verbatim else options.model
    size, drafts = _tokens(item.full), 1 + (options.repairs if drafter else 0)
    bill.add_helper("drafter", drafter, 1 + drafts, HELPER_PROMPT_TOKENS + 2 * size, 100 + size)
    for _ in range(drafts):
        _add_checks(bill, paid_checks(options.checks), item, TYPICAL_SHARDS)


def _add_exam(
    bill: _Bill, judge: ModelLike | None, dataset: Dataset, items: Sequence[Item]
) -> None:
    if judge and (groups := by_language(items)):
        for language in groups.keys() - stored_marks(judge, dataset).keys():
            size = max(_tokens(item.full) for item in groups[language])
            bill.add_helper("judge", judge, USUAL_QUESTIONS, 2 * size)


def _add_checks(bill: _Bill, due: list[PaidCheck], item: Item, shards: int) -> None:
    size = _tokens(item.full)
    task = task_named(item.task)
    judged = (0 if task.always_attempts else UNSURE_SHARE) + bool(task.scorer_name("a judge"))
    for check in due:
        if (model := check.model) is None or not check.suits(item):
            continue
        requests = check.most_requests(shards)
        # A graded score such as BLEU seldom lets the test stop early.
        if isinstance(check, ConcatCheck) and not check.checks.runs and not task.always_attempts:
            bill.if_unsteady += requests - SOUND_REQUESTS
            requests = SOUND_REQUESTS
        if isinstance(check, SolverCheck):
            recipe = Recipe(max_tokens=check.checks.max_tokens)
            visible, thought = bill.reply(check.role, model, recipe)
            prompt = size + _tokens(system_prompt(item, recipe))
            bill.add(check.role, model, requests, prompt, visible, thought)
            bill.add_helper("judge", check.checks.judge, judged * requests, size + visible)
        else:
            bill.add_helper(check.role, model, requests, 2 * size)


def _tokens(*texts: str) -> float:
    return sum(map(len, texts)) / CHARS_PER_TOKEN
