"""`run.json`: a run's conditions, its models, and what was planned."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import product
from typing import Any, Final, Literal

from pydantic import model_validator

from sharder.benchmark.simulation.conversation import Trial
from sharder.benchmark.simulation.recipe import Conditions
from sharder.models.base import PAPER_REASONING_TOKENS, PAPER_TOKENS
from sharder.models.parameters import seeds_in
from sharder.models.spec import ApiName
from sharder.records import Json, Record

RUN_FORMAT: Final = 3
CellKey = tuple[str, str, str]
"""A model, a setting and an instruction's id."""


class Plan(Record):
    """What one `eval` command asked for: every combination of these."""

    models: tuple[str, ...]
    settings: tuple[str, ...]
    runs: int
    ids: tuple[str, ...]
    unfit: tuple[tuple[str, str], ...] = ()
    """But for these pairs of a setting and an instruction that it cannot play."""
    breadth_first: bool = False
    """It is played one repeat at a time, in the order of `ids`, which is random."""
    precision: float | None = None
    """The target for which this part of the run was chosen, in view of its earlier scores."""

    @property
    def size(self) -> int:
        return len(self.models) * (len(self.settings) * len(self.ids) - len(self.unfit)) * self.runs

    def cells(self) -> Iterator[CellKey]:
        unfit = set(self.unfit)
        return (
            one for one in product(self.models, self.settings, self.ids) if one[1:] not in unfit
        )

    def reached(self, latest: Counter[CellKey]) -> Iterator[tuple[CellKey, int]]:
        """`latest` has the highest repeat that was tried of each, counted from 1."""
        for model, setting in product(self.models, self.settings):
            keys = [(model, setting, id) for id in self.ids]
            runs, last = max((min(latest[key], self.runs), at) for at, key in enumerate(keys))
            if not self.breadth_first:
                runs, last = self.runs, len(keys)
            yield from ((key, max(0, runs - (at > last))) for at, key in enumerate(keys))


def plans_of(runs: Mapping[CellKey, int], **fields: Any) -> Iterator[Plan]:
    """Of exactly those runs, with the instructions in the same order."""
    ids = defaultdict[tuple[str, str, int], list[str]](list)
    for (model, setting, id), count in runs.items():
        ids[model, setting, count].append(id)
    for (model, setting, count), own in ids.items():
        yield Plan(models=(model,), settings=(setting,), runs=count, ids=tuple(own), **fields)


class RunManifest(Record):
    format: Literal[1, 2, 3] = RUN_FORMAT
    id: str = ""
    """Random. Replies that other runs reuse carry it. A run of format 1 has none."""
    conditions: Conditions
    endpoints: dict[str, str | None] = {}
    """The last `Model.address` of each model."""
    apis: dict[str, ApiName] = {}
    """Of the models at an endpoint."""
    moved: tuple[str, ...] = ()
    """The models that have had more than one."""
    served: dict[str, tuple[str, ...]] = {}
    """For each model that has answered, the names that its server gave it."""
    tasks: dict[str, int] = {}
    """The version of each task."""
    token_limits: dict[str, int] = {}
    """Of each assistant."""
    earlier_limits: tuple[int, ...] = ()
    """Those that were raised. A reply that ended within one still serves."""
    one_seed: tuple[str, ...] = ()
    """The models whose repeats all got the same seed, as they did up to format 2."""
    model_names: dict[str, str] = {}
    """The name that each label stands for."""
    parameters: dict[str, Json] = {}
    """The request parameters that the user set, by model."""
    key_variables: dict[str, str] = {}
    prices: dict[str, tuple[float, float, float | None]] = {}
    """Both as the user gave them, so that `fork` and `explain` can reach a model as the run did."""
    imported: bool = False
    """Its conversations are from logs. Of `conditions`, only the judge is then known."""
    versions: tuple[str, ...] = ()
    """Of sharder: each that has added to the run."""
    folders: tuple[str, ...] = ()
    """Where the instructions' databases and tests were found."""
    plans: tuple[Plan, ...] = ()
    datasets: dict[str, tuple[str, ...]] = {}
    """The ids that were taken from each, by its path or its name on the Hub."""
    withdrawn: tuple[str, ...] = ()
    """Instructions of those plans that count for nothing, until they are evaluated again."""

    @model_validator(mode="before")
    @classmethod
    def _from_earlier_format(cls, fields: Any) -> Any:
        if not isinstance(fields, dict) or fields.get("format") not in (1, 2):
            return fields
        parameters = fields.get("parameters", {})
        of_the_rising_limit = ("provisional_limits", "unmarked_reasoning", "to_replay")
        return {
            name: value for name, value in fields.items() if name not in of_the_rising_limit
        } | {
            "apis": dict.fromkeys(fields.get("endpoints", ()), "chat"),
            "earlier_limits": (PAPER_TOKENS, PAPER_REASONING_TOKENS),
            "one_seed": [label for label in parameters if seeds_in(parameters[label])],
        }

    @property
    def ids(self) -> set[str]:
        return {id for plan in self.plans for id in plan.ids}.difference(self.withdrawn)

    @property
    def assistants(self) -> set[str]:
        return {model for plan in self.plans for model in plan.models}

    @property
    def unfit(self) -> set[tuple[str, str]]:
        """By the latest plan that has each, since an instruction may have been edited."""
        pairs = set[tuple[str, str]]()
        for plan in self.plans:
            pairs = pairs.difference(product(plan.settings, plan.ids)).union(plan.unfit)
        return pairs

    def planned(self) -> Counter[CellKey]:
        """The number of runs for each model, setting and instruction."""
        return self._runs((key, plan.runs) for plan in self.plans for key in plan.cells())

    def reached(self, tried: Iterable[Trial]) -> Counter[CellKey]:
        """As `planned`, but only up to the last trial that each model has tried in each setting.

        What lies beyond is missing only for its place in a random order, and so biases nothing.
        """
        latest = Counter[CellKey]()
        for trial in tried:
            key = trial.model, trial.setting, trial.id
            latest[key] = max(latest[key], trial.repeat + 1)
        return self._runs(pair for plan in self.plans for pair in plan.reached(latest))

    def _runs(self, counts: Iterable[tuple[CellKey, int]]) -> Counter[CellKey]:
        runs, ids, unfit = Counter[CellKey](), self.ids, self.unfit
        for key, count in counts:
            if count and key[2] in ids and key[1:] not in unfit:
                runs[key] = max(count, runs[key])
        return runs
