"""Where the instructions of a report came from, and how they were sharded and checked."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from sharder.benchmark.runs.folder import Run
from sharder.records import ShardedInstruction
from sharder.store.readiness import Census


class SourceVersion(NamedTuple):
    name: str
    split: str | None
    revision: str | None


class Provenance:
    """Counts of instructions. One that several runs have counts once."""

    def __init__(self, runs: Sequence[Run], ids: Collection[str]) -> None:
        """Of those with these ids."""
        self.sources = Counter[SourceVersion]()
        self.drafters = Counter[tuple[str, str | None]]()
        """By `Origin.drafter` and model. Empty text stands for an unknown drafter."""
        self.edited = 0
        self.checks = defaultdict[str, Counter[bool | None]](Counter)
        """The outcomes of each check."""
        self.check_models = defaultdict[str, set[str]](set)
        self.census = Census.of(self._count(one) for one in _distinct(runs) if one.id in ids)

    def _count(self, instruction: ShardedInstruction) -> ShardedInstruction:
        origin = instruction.origin
        self.sources[
            SourceVersion(instruction.source, instruction.split, instruction.revision)
        ] += 1
        self.drafters[(origin.drafter, origin.model) if origin else ("", None)] += 1
        self.edited += bool(origin and origin.content and instruction.edited)
        for name, verdict in instruction.standing.items():
            self.checks[name][verdict.passed] += 1
            self.check_models[name].update(filter(None, [verdict.model]))
        return instruction


def _distinct(runs: Sequence[Run]) -> Iterator[ShardedInstruction]:
    seen = set[tuple[str, str]]()
    for instruction in (one for run in runs for one in _current(run)):
        if (key := (instruction.id, instruction.content)) not in seen:
            seen.add(key)
            yield instruction


def _current(run: Run) -> Iterator[ShardedInstruction]:
    """The last version of each instruction, without holding them all."""
    last = {snapshot.instruction.id: index for index, snapshot in enumerate(run.snapshots())}
    wanted = {last[id] for id in run.manifest().ids & last.keys()}
    return (one.instruction for index, one in enumerate(run.snapshots()) if index in wanted)
