"""Which results of several runs are pooled: those of one model that get the same label."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from sharder.benchmark.report.setups import Participant, RunSetup
from sharder.benchmark.report.wording import as_options, as_typed
from sharder.benchmark.simulation.conversation import Conversation
from sharder.records import digest

REACH = {True: "", False: " not applied", None: " requested"}
"""Follows an option in a label, by whether it reached the model."""


def condition_labels(setups: Sequence[RunSetup]) -> list[dict[str, str]]:
    """For each run, and each model in it, what sets it apart from the other runs."""
    differences = _Differences(setups)
    pools = _pool_names({setup: differences.run_key(setup) for setup in setups})
    return [
        {
            model.label: ", ".join(filter(None, [*differences.of(setup, model), pools[setup]]))
            for model in setup.assistants
        }
        for setup in setups
    ]


class SharedSamples:
    """Tells which conversations are no new samples, since their run reused another's replies.

    Each request holds the replies before it, so two conversations that share any reply share the
    first. They are the same sample if that reply is the same, and the same run paid for it.
    """

    def __init__(self, setups: Sequence[RunSetup]) -> None:
        self._payers = {
            setup: {model.label: model.traffic.payers for model in setup.assistants}
            for setup in setups
        }
        by_sample = (one for models in self._payers.values() for one in models.values())
        self._lenders = {id for one in by_sample for ids in one.values() for id in ids}
        self._reused: set[str] = set()
        self._paid: set[str] = set()
        self._logs: set[str] = set()

    def is_counted(self, setup: RunSetup, pool: str, conversation: Conversation) -> bool:
        """Whether it has been seen in the pool before. From now on, it has."""
        if conversation.log:  # two runs may have imported the same log
            is_counted = (
                key := digest(pool, conversation.trial.setting, conversation.log.key)
            ) in self._logs
            self._logs.add(key)
            return is_counted
        if not self._lenders or len(self._payers) == 1 or not conversation.turns:
            return False
        trial, own = conversation.trial, setup.manifest.id
        sample = digest(pool, trial.key, conversation.turns[0].reply)
        reused = {sample + id for id in self._payers[setup][trial.model].get(trial.sample, ())}
        paid = {sample + own} if own in self._lenders else set()
        # Two runs that both paid are independent, though all those of format 1 have the same id.
        is_counted = bool((reused | paid) & self._reused or reused & self._paid)
        self._reused |= reused
        self._paid |= paid
        return is_counted


class _Differences:
    """The options, task versions and model settings that are not the same in every run."""

    def __init__(self, setups: Sequence[RunSetup]) -> None:
        self._options = {
            name for setup in setups for name in setup.conditions.differences(setups[0].conditions)
        }
        versions = {pair for setup in setups for pair in setup.manifest.tasks.items()}
        self._tasks = {task for task, n in Counter(task for task, _ in versions).items() if n > 1}
        self._some_imported = len({setup.manifest.imported for setup in setups}) > 1
        self._alike = defaultdict[tuple[str, str], list[Participant]](list)
        self._own_limits = defaultdict[str, set[int | None]](set)
        for setup in setups:
            for model in setup.participants:
                self._alike[model.role, model.label].append(model)
            for model in setup.assistants if setup.conditions.max_tokens is None else ():
                self._own_limits[model.label] |= set() if model.imported else {model.token_limit}

    def run_key(self, setup: RunSetup) -> str:
        """Equal for runs that were made under the same options and task versions."""
        return repr([setup.conditions, setup.manifest.imported, *self._versions(setup)])

    def of(self, setup: RunSetup, model: Participant) -> Iterator[str]:
        for name, value in setup.conditions:
            if name in self._options:
                subjects = [one for one in setup.subject_to(name) if one in (model, setup.user)]
                applied = subjects[0].got(name, value) if subjects and value is not None else True
                yield as_options({name: value}) + REACH[applied]
        yield "imported" * (self._some_imported and setup.manifest.imported)
        yield from self._versions(setup)
        yield self._own(model)
        has_own_limit = model.token_limit and setup.conditions.max_tokens is None
        if has_own_limit and len(self._own_limits[model.label]) > 1:
            yield f"token limit {model.token_limit:,}"
        helpers = {one.label: self._own(one) for one in setup.helpers if one.label != model.label}
        yield from (f"{label}: {own}" for label, own in helpers.items() if own)

    def _versions(self, setup: RunSetup) -> list[str]:
        tasks = sorted(setup.manifest.tasks.items())
        return [f"{task} v{version}" for task, version in tasks if task in self._tasks]

    def _own(self, model: Participant) -> str:
        """Those of its settings that another run gave differently to a model with its label."""
        others = self._alike[model.role, model.label]
        mine, all_runs = _settings_of(model), list(map(_settings_of, others))
        names = sorted({name for settings in all_runs for name in settings})
        varying = [name for name in names if len({one.get(name) for one in all_runs}) > 1]
        return ", ".join(
            [*(mine.get(name, f"no {name}") for name in varying), *_identity(model, others)]
        )


def _identity(model: Participant, others: Sequence[Participant]) -> Iterator[str]:
    """What shows that it is not the model which another run gave the same label and name."""
    others = [one for one in others if one.name == model.name]
    if model.served and len({one.served for one in others if one.served}) > 1:
        yield f"served as {' and '.join(model.served)}"
    if model.address and len({one.address for one in others if one.address}) > 1:
        # A hash, since a report may be shared, and an address may be private.
        yield f"server {digest(model.address)[:6]}" if "://" in model.address else model.address


def _settings_of(model: Participant) -> dict[str, str]:
    parameters = {name: as_typed({name: value}) for name, value in model.parameters.items()}
    return parameters | {"model name": model.name, "API": f"{model.api or 'chat'} API"}


def _pool_names(keys: dict[RunSetup, str]) -> dict[RunSetup, str]:
    """Like runs that sharded one item differently are told apart by their folders' names."""
    labels = dict.fromkeys(keys, "")
    for shared in [key for key, count in Counter(keys.values()).items() if count > 1]:
        pools = _pools([setup for setup, key in keys.items() if key == shared])
        if len(pools) == 1:
            continue
        names = ["+".join(setup.name for setup in pool) for pool in pools]
        if len(set(names)) < len(names):
            names = [f"{name} #{number}" for number, name in enumerate(names, 1)]
        for pool, name in zip(pools, names, strict=True):
            labels |= dict.fromkeys(pool, name)
    return labels


@dataclass
class _Pool:
    setups: list[RunSetup] = field(default_factory=list)
    contents: dict[tuple[str, str, str], str | None] = field(default_factory=dict)
    """By model, setting and id."""


def _pools(setups: Sequence[RunSetup]) -> list[list[RunSetup]]:
    """Each run joins the first pool where no cell would get two versions of an instruction."""
    pools: list[_Pool] = []
    for setup in setups:
        planned, versions = setup.manifest.planned(), setup.run.contents()
        mine = {key: versions.get(key[2]) for key in planned}
        for pool in pools:
            if all(pool.contents.get(key, content) == content for key, content in mine.items()):
                break
        else:
            pools.append(pool := _Pool())
        pool.setups.append(setup)
        pool.contents |= mine
    return [pool.setups for pool in pools]
