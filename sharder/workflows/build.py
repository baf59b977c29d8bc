"""Building a dataset: draft, check, repair, and store."""

import logging
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

from pydantic import NonNegativeInt

from sharder.drafting.drafters import ModelDrafter, draft_by_rule
from sharder.errors import (
    RequestFailed,
    RequestRefused,
    SharderError,
    Unshardable,
)
from sharder.jobs.job import Job, Store
from sharder.jobs.options import USUAL, Resources
from sharder.jobs.units import InOrder, Unit
from sharder.models.budget import Usage
from sharder.models.spec import ModelLike
from sharder.models.structured import BadReply
from sharder.records import Item, ShardedInstruction
from sharder.sources.base import USUAL_SPLITS, Selection, Skipped
from sharder.sources.loading import Rows, SourceReader
from sharder.sources.sampling import refuse_other_splits, split_of
from sharder.store import places
from sharder.store.attachments import Attachments
from sharder.store.dataset import Dataset
from sharder.store.files import exclusive
from sharder.support.options import Count, Flag, option_group
from sharder.support.progress import Progress
from sharder.tasks.registry import task_named
from sharder.text.language import ENGLISH
from sharder.validators.checker import Checker, due_checks
from sharder.validators.with_model.base import Checks
from sharder.validators.with_model.exam import BASES, by_language, stored_marks
from sharder.validators.with_model.judging import doubts_of
from sharder.workflows.validate import check_stored

log = logging.getLogger(__name__)

FEWEST_SPARE = 5


@option_group
class BuildOptions:
    """What to build."""

    source: Annotated[str | Rows, Flag("SOURCE", form="argument")]
    """humaneval, livecodebench, spider, bfcl, gsm8k, totto, summhay, or custom for your own."""
    _: KW_ONLY
    path: Annotated[Path | None, Flag("PATH", "--from")] = None
    """The source's file or folder; for custom data also hf:USER/NAME."""
    starter: Annotated[bool, Flag()] = False
    """Use the small set that ships with sharder."""
    limit: Annotated[Count | None, Flag("N")] = None
    """Try only the first N items."""
    sample: Annotated[Count | None, Flag("N")] = None
    """Shard a random N: spread over databases or subjects, with no paraphrase pairs."""
    out: Annotated[Path | None, Flag("FILE")] = None
    """By default data/sharded/SOURCE.jsonl, or SOURCE-SPLIT.jsonl for another split."""
    model: Annotated[ModelLike | None, Flag("M")] = None
    """A model to draft the shards. By default, rules do."""
    repairs: Annotated[NonNegativeInt, Flag("N")] = 2
    """How many times the model may redo a faulty draft."""
    redraft: Annotated[bool, Flag()] = False
    """Replace stored drafts that nobody edited or reviewed."""
    selection: Selection = field(default_factory=Selection)
    checks: Checks = field(default_factory=Checks)


@dataclass
class BuildResult:
    """What became of each item in one build."""

    path: Path
    passed: int = 0
    repaired: int = 0
    """Of those, how many failed a check at first."""
    flagged: Counter[str] = field(default_factory=Counter)
    """Stored although a check failed, by the kind of the first error."""
    dropped_ids: dict[str, list[str]] = field(default_factory=dict)
    """By reason."""
    skipped: Counter[str] = field(default_factory=Counter)
    failures: Counter[str] = field(default_factory=Counter)
    """Not finished, by cause. The next build tries them again."""
    earlier: Counter[str] = field(default_factory=Counter)
    """In the dataset from before, by who drafted them."""
    drafters: set[str] = field(default_factory=set)
    usage: dict[str, Usage] = field(default_factory=dict)
    undecided: int = 0
    """Stored, but the semantic check is unsure of them."""

    def __fspath__(self) -> str:
        """So that it can be given wherever a dataset is wanted."""
        return str(self.path)

    @property
    def dropped(self) -> Counter[str]:
        return Counter({reason: len(ids) for reason, ids in self.dropped_ids.items()})

    @property
    def already_done(self) -> int:
        return self.earlier.total()


def build(
    options: BuildOptions | Rows, resources: Resources = USUAL, **selection: Any
) -> BuildResult:
    """Add what the dataset lacks. An edit or a review in it is never overwritten.

    A source's name, or rows in memory, may stand for the options, and `selection` has fields of
    `Selection`, such as `name`.
    """
    options = options if isinstance(options, BuildOptions) else BuildOptions(options)
    options = replace(options, selection=replace(options.selection, **selection))
    reader, checks = reader_for(options, resources.progress), options.checks
    checks = replace(checks, scorers=[*checks.scorers, *reader.selection.scorers])
    path = dataset_path(options, reader)
    with Dataset(path) as dataset, exclusive(dataset.sidecar("job.lock"), path):
        dataset.refresh()
        with Job(checks, resources, dataset.files, Store(dataset.requests_file)) as job:
            return _Builder(options, dataset, job).run(reader)


def dataset_path(options: BuildOptions, reader: SourceReader) -> Path:
    if options.out and options.out.is_dir():
        raise SharderError(f"{options.out} is a folder. --out names the dataset's file.")
    if options.out:
        return options.out
    usual = places.SHARDED / f"{reader.name}.jsonl"
    if not reader.split:
        return usual
    own = usual.with_stem(re.sub(r"[^\w.-]", "_", f"{reader.name}-{reader.split}"))
    return usual if not own.exists() and _belongs_in(usual, reader) else own


def _belongs_in(usual: Path, reader: SourceReader) -> bool:
    """The dataset that is named after a source is for its usual split, or for what it has now."""
    if stored := Dataset(usual):
        return set(map(split_of, stored)) <= {reader.split, None}
    return reader.selection.split in ("", (reader.source.splits or USUAL_SPLITS)[0])


def reader_for(options: BuildOptions, progress: Progress) -> SourceReader:
    selection, world = options.selection, options.checks.environment
    if world and (not isinstance(options.source, str) or options.source == "custom"):
        selection = replace(selection, options={**selection.options, "environment": world})
    return SourceReader.find(options.source, selection, options.path, options.starter, progress)


def items_to_try(
    options: BuildOptions, reader: SourceReader, dataset: Dataset, skipped: Counter[str]
) -> list[Item]:
    """All are read before any is drafted, so that a bad row is found before anything is paid."""
    if options.sample and reader.selection.ids:
        raise SharderError("Give --sample or --ids, not both.")
    items: list[Item] = []
    for entry in _chosen(options, reader, dataset.files):
        if isinstance(entry, Skipped):
            skipped[entry.reason] += 1
            continue
        items.append(entry)
        if len(items) == options.limit:
            break
    _compare_with_stored(items, dataset, reader, options)
    refuse_other_splits([item for item in items if item.id not in dataset], dataset)
    return items


def _chosen(
    options: BuildOptions, reader: SourceReader, files: Attachments
) -> Iterable[Item | Skipped]:
    if reader.selection.ids:
        found = reader.read_ids(files)
        if missing := sorted(reader.selection.ids - found.keys()):
            raise SharderError(f"{reader.path} has no item with the id {', '.join(missing[:10])}.")
        return {entry.id: entry for entry in found.values()}.values()
    if options.sample:
        return reader.read_sample(options.sample, files)
    return reader.read(files)


def _compare_with_stored(
    items: list[Item], dataset: Dataset, reader: SourceReader, options: BuildOptions
) -> None:
    """An id must name one item for good. But we read some files better now than we once did."""
    for item in items:
        if (stored := dataset.get(item.id)) is None or stored.edited:
            continue
        differs = _problem(stored) != _problem(item)
        same_file = (stored.revision, stored.full) == (item.revision, item.full)
        if differs and not (same_file and item.language and not stored.language):
            raise SharderError(
                f"{dataset.path} has another {item.id} than {reader.path}, so it was built from "
                "other data or options. Use another --out or --name, or delete that line."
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
    def __init__(self, options: BuildOptions, dataset: Dataset, job: Job) -> None:
        self.options, self.dataset, self.job = options, dataset, job
        self.built = BuildResult(dataset.path, failures=job.failures, usage=job.budget.by_role)
        self.checker = self._for_drafts = Checker(options.checks, job)
        self.drafter = ModelDrafter.of(options.model, job) if options.model else None
        self._in_order = InOrder[ShardedInstruction | None]()
        """Lines follow the source's order, whichever draft comes back first."""
        self._early_failures: dict[str, RequestFailed] = {}
        self._judged_otherwise = 0

    def run(self, reader: SourceReader) -> BuildResult:
        options, tried = self.options, set[str]()
        self.job.progress.start(f"Reading {reader.name}")
        items = items_to_try(options, reader, self.dataset, self.built.skipped)
        self.checker.get_ready(item for item in items if is_to_draft(item, self.dataset, options))
        self._test_judge(items)
        while items:
            self._shard_all(reader.name, items)
            tried.update(item.id for item in items)
            items = [item for item in self._topped_up(reader) if item.id not in tried]
        if self._judged_otherwise:
            log.info(
                "%d stored instructions keep the verdicts of another model or other options. "
                "`sharder validate` judges them again.", self._judged_otherwise,
            )  # fmt: skip
        return self.built

    def _topped_up(self, reader: SourceReader) -> list[Item]:
        """A sample gets another item for each that was dropped."""
        size, dropped = self.options.sample, self.built.dropped.total()
        if not size or not dropped or self.options.limit:
            return []
        # A model that drops everything must not be paid to go through the whole source.
        more = min(dropped, max(size, FEWEST_SPARE)) if self.drafter else dropped
        larger = replace(self.options, sample=size + more)
        return items_to_try(larger, reader, self.dataset, Counter())

    def _shard_all(self, name: str, items: list[Item]) -> None:
        self._in_order = InOrder()
        units = (Unit(item.id, (place, item)) for place, item in enumerate(items))
        try:
            self.job.run(f"Sharding {name}", units, self._shard, len(items), failed=self._failed)
        finally:
            self._store([draft for _, draft in sorted(self._in_order.waiting.items())])

    def _test_judge(self, items: list[Item]) -> None:
        """With none named, the drafter may judge its new drafts, if its test is worth the price."""
        options, dataset = self.options, self.dataset
        new = [item for item in items if is_to_draft(item, dataset, options)]
        if options.checks.judge:
            stored = (dataset[item.id] for item in items if item.id in dataset)
            drafts = self._first_drafts(items)
            due = (
                self.checker.needs_judge(one, only_missing=True) for one in chain(drafts, stored)
            )
            if len(new) > BASES or any(due):
                self.checker.test_judge(dataset, drafts)
        elif options.model and (drafts := self._first_drafts(new)):
            checker = Checker(replace(options.checks, judge=options.model), self.job)
            doubtful = (
                d for d in drafts if doubts_of(d) and checker.needs_judge(d, only_missing=True)
            )
            if len(new) > BASES or any(doubtful) or stored_marks(options.model, dataset):
                checker.test_judge(dataset, drafts)
                self._for_drafts = checker

    def _first_drafts(self, items: list[Item]) -> list[ShardedInstruction]:
        """With their free verdicts. Their replies are stored, so the build pays for none again."""
        free, drafts = Checker(Checks(), self.job), dict[str, ShardedInstruction]()

        async def draft(item: Item) -> None:
            try:
                if not is_to_draft(item, self.dataset, self.options):
                    made = self.dataset[item.id]
                elif self.drafter:
                    made = await self.drafter.draft(item)
                else:
                    made = await self.job.workers.call(draft_by_rule, item)
                drafts[item.id] = await free.check(made, only_missing=True)
            except (Unshardable, BadReply, RequestRefused):
                return  # the build comes to the same end, from the stored replies
            except RequestFailed as failure:
                self._early_failures[item.id] = failure

        first = [item for some in by_language(items).values() for item in some]
        self.job.run("Drafting the first", (Unit(i.id, i) for i in first), draft, len(first))
        return [drafts[item.id] for item in first if item.id in drafts]

    async def _shard(self, numbered: tuple[int, Item]) -> None:
        (place, item), drafter, draft = numbered, self.drafter, None
        if failure := self._early_failures.get(item.id):
            raise failure
        try:
            if not is_to_draft(item, self.dataset, self.options):
                await self._complete(self.dataset[item.id], self.checker)
            elif drafter is None or task_named(item.task).verbatim:
                self.built.drafters.add("rules")
                draft = await self.job.workers.call(draft_by_rule, item)
                draft = await self.checker.check(draft, only_missing=True)
            else:
                self.built.drafters.add(drafter.name)
                draft = await drafter.best_draft(item, self._for_drafts, self.options.repairs)
        except Unshardable as reason:
            self._drop(item, str(reason))
        except RequestRefused as refusal:
            self._drop(item, f"the server refused it: {refusal.reason}")
        self._store(self._in_order.add(place, draft and self._counted(draft)))

    def _drop(self, item: Item, reason: str) -> None:
        self.built.dropped_ids.setdefault(reason, []).append(item.id)

    async def _failed(self, numbered: tuple[int, Item], cause: str) -> None:
        self._store(self._in_order.add(numbered[0], None))

    async def _complete(self, stored: ShardedInstruction, checker: Checker) -> None:
        if stored.review != "rejected" and checker.lacks_a_check(stored):
            await check_stored(self.dataset, stored.id, checker, only_missing=True)
            if (errors := self.dataset[stored.id].errors) and not stored.flagged:
                self.built.flagged[errors[0].kind] += 1
                return
        else:
            due = due_checks(stored, checker.checks, only_missing=False)
            self._judged_otherwise += any(check.name in stored.standing for check in due)
        origin = stored.origin
        self.built.earlier[(origin.model or origin.drafter) if origin else "hand"] += 1

    def _counted(self, draft: ShardedInstruction) -> ShardedInstruction:
        if errors := draft.errors:
            self.built.flagged[errors[0].kind] += 1
        elif draft.undecided:
            self.built.undecided += 1
        else:
            self.built.passed += 1
            self.built.repaired += bool(draft.origin and draft.origin.tries > 1)
        return draft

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
