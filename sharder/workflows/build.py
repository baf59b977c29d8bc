"""Building a dataset: draft, check, repair, and store."""

import asyncio
import logging
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import partial
from pathlib import Path

from pydantic import NonNegativeInt

from sharder.drafting.llm import ModelDrafter
from sharder.drafting.repair import draft_and_repair
from sharder.drafting.rules import draft_by_rule
from sharder.errors import (
    RequestFailed,
    RequestRefused,
    ScoringError,
    SharderError,
    Unshardable,
)
from sharder.models.base import NotYet
from sharder.models.meter import Usage
from sharder.models.spec import ModelLike
from sharder.records import Item, ShardedInstruction
from sharder.sources.base import USUAL_SPLITS, Selection, Skipped
from sharder.sources.loading import SourceReader
from sharder.sources.sampling import refuse_other_splits, split_of
from sharder.store import places
from sharder.store.attachments import Attachments
from sharder.store.dataset import Dataset
from sharder.store.files import exclusive
from sharder.support.arguments import Count, checked
from sharder.support.concurrency import Breaker, run_sync
from sharder.support.progress import Progress
from sharder.support.resources import USUAL, Resources
from sharder.tasks.registry import task_named
from sharder.text.language import ENGLISH
from sharder.validators.checker import Checker, due_checks, open_checker
from sharder.validators.with_model.base import Checks
from sharder.workflows.validate import check_stored

log = logging.getLogger(__name__)


@checked
class BuildOptions:
    """What to build, and how."""

    source: str
    _: KW_ONLY
    path: Path | None = None
    starter: bool = False
    selection: Selection = field(default_factory=Selection)
    limit: Count | None = None
    """How many items to try. Those outside the subset do not count."""
    sample: Count | None = None
    """Try a random sample of this many, drawn by the selection's seed."""
    out: Path | None = None
    model: ModelLike | None = None
    """Drafts the shards. With none, rules do."""
    repairs: NonNegativeInt = 2
    checks: Checks = field(default_factory=Checks)
    redraft: bool = False
    """Replace stored drafts that nobody has edited or reviewed."""


@dataclass
class BuildResult:
    """What became of each item in one build."""

    path: Path
    passed: int = 0
    repaired: int = 0
    """Of those, how many failed a check at first."""
    flagged: Counter[str] = field(default_factory=Counter)
    """Stored although a check failed, by the kind of the first error."""
    dropped: Counter[str] = field(default_factory=Counter)
    skipped: Counter[str] = field(default_factory=Counter)
    failures: Counter[str] = field(default_factory=Counter)
    """Not finished, by cause. The next build tries them again."""
    earlier: Counter[str] = field(default_factory=Counter)
    """In the dataset from before, by who drafted them."""
    drafters: set[str] = field(default_factory=set)
    usage: dict[str, Usage] = field(default_factory=dict)
    undecided: int = 0
    """Stored, but the semantic check is unsure of them."""

    @property
    def already_done(self) -> int:
        return self.earlier.total()


def build(options: BuildOptions, resources: Resources = USUAL) -> BuildResult:
    """Add what the dataset lacks. An edit or a review in it is never overwritten."""
    supply = find_supply(options, resources.progress)
    built = BuildResult(dataset_path(options, supply))
    with Dataset(built.path) as dataset, exclusive(dataset.sidecar("job.lock"), built.path):
        dataset.refresh()
        run_sync(_Builder(options, dataset, built).run(supply, resources))
    return built


def dataset_path(options: BuildOptions, supply: SourceReader) -> Path:
    if options.out and options.out.is_dir():
        raise SharderError(f"{options.out} is a folder. --out names the dataset's file.")
    if options.out:
        return options.out
    usual = places.SHARDED / f"{supply.name}.jsonl"
    if not supply.split:
        return usual
    own = usual.with_stem(re.sub(r"[^\w.-]", "_", f"{supply.name}-{supply.split}"))
    return usual if not own.exists() and _belongs_in(usual, supply) else own


def _belongs_in(usual: Path, supply: SourceReader) -> bool:
    """The dataset that is named after a source is for its usual split, or for what it has now."""
    if stored := Dataset(usual):
        return set(map(split_of, stored)) <= {supply.split, None}
    return supply.selection.split in ("", (supply.source.splits or USUAL_SPLITS)[0])


def find_supply(options: BuildOptions, progress: Progress) -> SourceReader:
    return SourceReader.find(
        options.source, options.selection, options.path, options.starter, progress
    )


def items_to_try(
    options: BuildOptions, supply: SourceReader, dataset: Dataset, skipped: Counter[str]
) -> list[Item]:
    """All are read before any is drafted, so that a bad row is found before anything is paid."""
    if options.sample and supply.selection.ids:
        raise SharderError("Give --sample or --ids, not both.")
    items: list[Item] = []
    for entry in _chosen(options, supply, dataset.files):
        if isinstance(entry, Skipped):
            skipped[entry.reason] += 1
            continue
        items.append(entry)
        if len(items) == options.limit:
            break
    _compare_with_stored(items, dataset, supply, options)
    refuse_other_splits([item for item in items if item.id not in dataset], dataset)
    return items


def _chosen(
    options: BuildOptions, supply: SourceReader, files: Attachments
) -> Iterable[Item | Skipped]:
    if supply.selection.ids:
        found = supply.read_ids(files)
        if missing := sorted(supply.selection.ids - found.keys()):
            raise SharderError(f"{supply.path} has no item with the id {', '.join(missing[:10])}.")
        return {entry.id: entry for entry in found.values()}.values()
    if options.sample:
        return supply.read_sample(options.sample, files)
    return supply.read(files)


def _compare_with_stored(
    items: list[Item], dataset: Dataset, supply: SourceReader, options: BuildOptions
) -> None:
    """An id must name one item for good. But we read some files better now than we once did."""
    for item in items:
        if (stored := dataset.get(item.id)) is None or stored.edited:
            continue
        differs = _problem(stored) != _problem(item)
        same_file = (stored.revision, stored.full) == (item.revision, item.full)
        if differs and not (same_file and item.language and not stored.language):
            raise SharderError(
                f"{dataset.path} has another {item.id} than {supply.path}, so it was built from "
                "other data or options. Use another --out, or delete that line."
            )
        read_otherwise = differs or (stored.language or ENGLISH) != (item.language or ENGLISH)
        if read_otherwise and not is_to_draft(item, dataset, options):
            remedy = "Delete that line" if stored.reviews else "Add --redraft"
            raise SharderError(
                f"{dataset.path} has {item.id} with another language, scorer or answer than it "
                f"would get now. {remedy}, or use another --out."
            )


def is_to_draft(item: Item, dataset: Dataset, options: BuildOptions) -> bool:
    return item.id not in dataset or (options.redraft and _untouched(dataset[item.id]))


def _problem(item: Item) -> tuple[object, ...]:
    return item.task, item.full, item.context, item.gold


def _untouched(instruction: ShardedInstruction) -> bool:
    return not instruction.edited and not instruction.reviews


class _Builder:
    def __init__(self, options: BuildOptions, dataset: Dataset, built: BuildResult) -> None:
        self.options, self.dataset, self.built = options, dataset, built
        self._ready: dict[int, ShardedInstruction | None] = {}
        self._next = 0
        self._storing = asyncio.Lock()
        self._breaker = Breaker()
        self._judged_otherwise = 0

    async def run(self, supply: SourceReader, resources: Resources) -> None:
        progress, checks = resources.progress, self.options.checks
        checks = replace(checks, scorers=[*checks.scorers, *supply.selection.scorers])

        async def work(index: int) -> None:
            self._ready[index] = await self._attempt(items[index], drafter, checker)
            async with self._storing:
                await asyncio.to_thread(self._store, self._in_order())
            progress.advance(status=checker.session.meter.status(self.built.failures.total()))

        def jobs() -> list[int]:
            left = [index for index in range(self._next, len(items)) if index not in self._ready]
            progress.start(f"Sharding {supply.name}", len(left))
            return left

        model = self.options.model
        async with open_checker(self.dataset, checks, resources) as checker:
            self.built.usage = checker.session.meter.by_role
            drafter = ModelDrafter.of(model, checker.session) if model else None
            progress.start(f"Reading {supply.name}")
            items = items_to_try(self.options, supply, self.dataset, self.built.skipped)
            try:
                await checker.session.rounds.for_each(jobs, work, resources)
            finally:
                self._store([self._ready[index] for index in sorted(self._ready)])
        if self._judged_otherwise:
            log.info(
                "%d stored instructions keep the verdicts of another model or other options. "
                "`sharder validate` judges them again.", self._judged_otherwise,
            )  # fmt: skip

    async def _attempt(
        self, item: Item, drafter: ModelDrafter | None, checker: Checker
    ) -> ShardedInstruction | None:
        try:
            if not is_to_draft(item, self.dataset, self.options):
                await self._complete(self.dataset[item.id], checker)
                return None
            if drafter is None or task_named(item.task).verbatim:
                self.built.drafters.add("rules")
                draft = await checker.workers.call(draft_by_rule, item)
                return self._counted(await checker.check(draft, only_missing=True))
            self.built.drafters.add(drafter.name)
            return self._counted(
                await draft_and_repair(item, drafter, checker, self.options.repairs)
            )
        except NotYet:
            self._breaker.succeeded()
            raise
        except Unshardable as reason:
            self.built.dropped[str(reason)] += 1
        except RequestRefused as refusal:
            self.built.dropped[f"the server refused it: {refusal.reason}"] += 1
        except (RequestFailed, ScoringError) as error:
            self.built.failures[str(error)] += 1
            if isinstance(error, RequestFailed):
                self._breaker.failed(item.id, str(error))
        return None

    async def _complete(self, stored: ShardedInstruction, checker: Checker) -> None:
        if stored.review != "rejected" and checker.lacks_a_check(stored):
            await check_stored(self.dataset, stored.id, checker, only_missing=True)
            if (errors := self.dataset[stored.id].errors) and not stored.flagged:
                self.built.flagged[errors[0].kind] += 1
                return
        else:
            due = due_checks(stored, checker.checks, only_missing=False)
            self._judged_otherwise += any(check.name in stored.standing for check in due)
        self._breaker.succeeded()
        origin = stored.origin
        self.built.earlier[(origin.model or origin.drafter) if origin else "hand"] += 1

    def _counted(self, draft: ShardedInstruction) -> ShardedInstruction:
        self._breaker.succeeded()
        if errors := draft.errors:
            self.built.flagged[errors[0].kind] += 1
        elif draft.undecided:
            self.built.undecided += 1
        else:
            self.built.passed += 1
            self.built.repaired += bool(draft.origin and draft.origin.tries > 1)
        return draft

    def _in_order(self) -> list[ShardedInstruction | None]:
        """Lines follow the source's order, whichever draft comes back first."""
        start = self._next
        while self._next in self._ready:
            self._next += 1
        return [self._ready.pop(index) for index in range(start, self._next)]

    def _store(self, drafts: list[ShardedInstruction | None]) -> None:
        made = [draft for draft in drafts if draft]
        for draft in (draft for draft in made if draft.id in self.dataset):
            self.dataset.update(draft.id, partial(_replacing, draft))
        self.dataset.add(*made)


def _replacing(draft: ShardedInstruction, stored: ShardedInstruction) -> ShardedInstruction:
    """A reviewer may have come first. And the same draft again keeps the verdicts that it has."""
    if not _untouched(stored):
        return stored
    earlier = stored.verdicts if stored.content == draft.content else ()
    return draft.replace(verdicts=earlier).with_verdicts(*draft.verdicts)
