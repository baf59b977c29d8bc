"""A `Job` is all that one command works with: its models, store, budget, workers and grader.

with Job(options, resources, files, Store(requests)) as job:
    model = job.model("gpt-6-luna", "assistant")
    job.run("Asking", units, work, total)
"""

import atexit
import threading
from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, TypeVar

from sharder.jobs.grader import Grader
from sharder.jobs.options import Grading, Resources
from sharder.jobs.units import Loop, Unit
from sharder.jobs.workers import HERE
from sharder.models.base import Model, NotYet, Reply, Request
from sharder.models.batch.rounds import Rounds
from sharder.models.budget import Budget
from sharder.models.chain import Account, Link, Stored
from sharder.models.receipts import OtherRun, Reusable, receipts
from sharder.models.spec import (
    ApiName,
    ModelLike,
    ModelSpec,
    Transport,
    name_of,
    resolved,
    spec_of,
    with_api,
)
from sharder.models.watch import FirstReplies, ServedNames
from sharder.store.attachments import Attachments
from sharder.store.cache import Cache, NoCache
from sharder.support.event_loop import current_loop, run_sync
from sharder.tasks.base import Protocol, Scoring

T = TypeVar("T")


@dataclass(frozen=True)
class Store:
    """Where a job keeps what it pays for. A cache with no file lasts as long as the job."""

    requests: Path | None = None
    scores: Path | None = None
    others: Sequence[OtherRun] = ()
    served: ServedNames | None = None
    one_seed: Collection[str] = ()
    """The models whose stored repeats all have one seed, and so must go on with it."""
    apis: Mapping[str, ApiName] = field(default_factory=dict)
    """The API that each model began with."""
    tool_results: Path | None = None
    is_own: bool = True
    """What it holds was bought for this run or dataset, and so counts against `max_cost`."""


class Job:
    def __init__(
        self,
        grading: Grading,
        resources: Resources,
        files: Attachments,
        store: Store | None,
        *,
        user: ModelLike | None = None,
        protocol: Protocol = "sharder",
        dry_run: bool = False,
    ) -> None:
        """With no `store` it keeps nothing and needs no closing. A `dry_run` sends nothing."""
        self.resources, self.progress = resources, resources.progress
        self.failures = Counter[str]()
        """The units that failed, by cause."""
        self._store, self._dry_run, self._cuts_count = store, dry_run, protocol == "paper"
        self._models: dict[tuple[object, str], Stored] = {}
        self._transports: dict[object, Model] = {}
        self._first_replies: dict[tuple[str, str], FirstReplies] = {}
        with ExitStack() as closing:
            self._closing = closing
            self.workers = HERE
            if resources.ray:
                from sharder.jobs.ray_cluster import cluster_at

                self.workers = closing.enter_context(cluster_at(resources.ray))
            self._replies = closing.enter_context(Cache(store.requests)) if store else NoCache()
            scores = closing.enter_context(Cache(store.scores)) if store else NoCache()
            self._tool_results: Cache | None = None if store else NoCache()
            self._others = Reusable(store.others if store else (), closing)
            earlier = receipts(self._replies) if store and store.is_own else ()
            self.budget = Budget(resources.max_cost, earlier)
            self.rounds = Rounds(self._replies.path, self.budget, self.progress, resources.batch)
            self.user = self.model(user, "user") if user else None
            judge = self.model(grading.judge, "judge") if grading.judge else None
            scoring = Scoring(
                files,
                judge,
                protocol,
                unsafe_no_sandbox=grading.unsafe_no_sandbox,
                scorers=grading.scorers,
                environment=grading.environment,
            )
            self.grader = Grader(scoring, scores, self.workers)
            self._closing = closing.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: Any) -> None:
        self._closing.close()

    @property
    def has_models(self) -> bool:
        return bool(self._models)

    @property
    def tool_results(self) -> Cache:
        """Its file is made only if a tool is called."""
        if self._tool_results is None:
            path = self._store.tool_results if self._store else None
            self._tool_results = self._closing.enter_context(Cache(path))
        return self._tool_results

    def model(self, model: ModelLike, role: str) -> Stored:
        """The head of its chain. A missing key or price is found now, before anything is paid."""
        model = with_api(model, self._store.apis if self._store else {})
        identity = resolved(model) if isinstance(model, str | ModelSpec) else id(model)
        if (identity, role) not in self._models:
            if identity not in self._transports:
                self._transports[identity] = self._open(model)
            self._models[identity, role] = self._chain(model, role, self._transports[identity])
        return self._models[identity, role]

    def run(
        self,
        title: str,
        units: Iterable[Unit[T]],
        work: Callable[[T], Awaitable[str | None]],
        total: int,
        *,
        failed: Callable[[T, str], Awaitable[None]] | None = None,
        status: Callable[[], str] = str,
    ) -> None:
        """Do `work` on each unit's subject, several at a time, in as many rounds as batches take.

        `work` may return why its unit came to nothing. If it raises `RequestFailed` or
        `ScoringError`, the unit has `failed`, and the others go on. Any other error ends the job.
        """
        self.progress.watch(lambda: [label for _, label in +self.budget.in_flight.copy()])
        run_sync(Loop(self, work, failed, status).run(title, units, total))

    def _chain(self, model: ModelLike, role: str, transport: Model) -> Stored:
        label, store = name_of(model), self._store or Store()
        first = self._first_replies.setdefault((role, label), FirstReplies(label, self._cuts_count))
        account = Account(
            role=role,
            label=label,
            price=transport.price,
            transport=transport,
            address=transport.address,
            cache=self._replies,
            budget=self.budget,
            first_replies=first,
            served=store.served,
        )
        self.budget.admit(account)
        inner = _Unsent(transport, account) if self._dry_run else account.sending()
        inner, one_seed = self.rounds.admit(inner, account), label in store.one_seed
        return Stored(inner, account, spec_of(model), self._others, one_seed)

    def _open(self, model: ModelLike) -> Model:
        transport = self.workers.transport_for(model)
        if self._dry_run or not isinstance(transport, Transport):
            return transport
        if self._store is None:
            return _opened_for_good(model, transport)
        transport.open()
        self._closing.callback(lambda: run_sync(transport.close()))
        return transport


class _Unsent(Link):
    async def complete(self, request: Request) -> Reply:
        raise NotYet


_opening = threading.Lock()
_opened: dict[tuple[object, str, str | None], Transport] = {}


def _opened_for_good(model: ModelLike, transport: Transport) -> Transport:
    """A trainer's many episodes share each model's connections, rate limit and weights."""
    with _opening:
        if (key := (current_loop(), repr(model), transport.address)) not in _opened:
            transport.open()
            _opened[key] = transport
        return _opened[key]


@atexit.register
def _close_for_good() -> None:
    for (loop, *_), transport in _opened.items():
        if loop is current_loop():
            run_sync(transport.close())
