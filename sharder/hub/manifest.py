"""`sharder.json`: what a repository holds. The card is made from it alone, so publishing one
config needs none of the others at hand."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Self

from pydantic import StringConstraints, ValidationError

from sharder.errors import FileError, SharderError
from sharder.records import FORMAT, Attachment, Format, Origin, Record, ShardedInstruction, explain
from sharder.sources.base import Credit
from sharder.sources.loading import STARTER_SUFFIX
from sharder.sources.registry import source_named
from sharder.sources.sampling import part_of
from sharder.store.attachments import stored_name
from sharder.store.readiness import Census
from sharder.tasks.registry import own_scorer

MANIFEST = "sharder.json"
EXAMPLE_CHARS = 1200
EXAMPLE_SHARDS = 12
MORE = "[…]"
TEST = "test"
MIXED = "mixed"

ConfigName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*$")]
FilePath = Annotated[str, StringConstraints(pattern=r"^files/[0-9a-f]{16}-[^/\\]*$")]
Sha256 = Annotated[str, StringConstraints(pattern="^[0-9a-f]{64}$")]


def table_path(config: str) -> str:
    return f"data/{config}.parquet"


def file_path(pinned: Attachment) -> str:
    """Named by hash, so that configs share a file and never clash."""
    return f"files/{stored_name(pinned)}"


class Use(Record):
    """How many instructions come from a source, and on what terms."""

    source: str
    instructions: int
    credit: Credit | None

    @property
    def licence(self) -> str | None:
        return self.credit.licence if self.credit else None


class Outcomes(Record):
    """Of one check."""

    passed: int
    failed: int
    inconclusive: int
    never_run: int
    models: list[str]


class CardExample(Record):
    id: str
    full: str
    shards: list[str]

    @property
    def cut(self) -> bool:
        return any(text.endswith(MORE) for text in (self.full, *self.shards))


class Config(Record):
    """One published dataset."""

    census: Census
    left_out: dict[str, int]
    """How many of the dataset's instructions stayed behind, by reason."""
    shards: int
    edited: int
    tasks: dict[str, int]
    sources: list[Use]
    drafters: dict[str, int]
    checks: dict[str, Outcomes]
    example: CardExample
    files: list[FilePath]
    unpinned: dict[str, Sha256]
    """The hash of what was shipped for each attachment that has none of its own."""
    splits: dict[str, int] = {}
    """How many instructions are from each split of their sources."""
    scorers: list[str] = []
    """The publisher's own functions that grading needs, which are not in the repository."""

    @property
    def split(self) -> str:
        """The table's split on the Hub. Several together never pass for one of them."""
        return MIXED if len(self.splits) > 1 else next(iter(self.splits), TEST)

    @classmethod
    def of(
        cls,
        instructions: Sequence[ShardedInstruction],
        left_out: dict[str, int],
        pins: dict[Attachment, Attachment],
    ) -> Self:
        sources = Counter(one.source for one in instructions)
        return cls(
            census=Census.of(instructions),
            left_out=left_out,
            shards=sum(len(one.shards) for one in instructions),
            edited=sum(
                bool(one.origin and one.origin.content) and one.edited for one in instructions
            ),
            tasks=Counter(one.task for one in instructions),
            sources=[Use(source=s, instructions=n, credit=_credit(s)) for s, n in sources.items()],
            drafters=Counter(_drafter(one.origin) for one in instructions),
            checks=_checks(instructions),
            example=_example(instructions),
            files=sorted(set(map(file_path, pins.values()))),
            unpinned={file.name: str(pin.sha256) for file, pin in pins.items() if not file.sha256},
            splits=Counter(map(_hub_split, instructions)),
            scorers=sorted(set(filter(None, map(own_scorer, instructions)))),
        )


class RepoManifest(Record):
    format: Format = FORMAT
    configs: dict[ConfigName, Config]

    @classmethod
    def read(cls, path: Path, shown_as: str) -> Self:
        try:
            return cls.model_validate_json(path.read_bytes())
        except ValidationError as error:
            cause = f"{explain(error)}. It is damaged, or a newer sharder wrote it"
            raise FileError(shown_as, cause) from None

    def text(self) -> str:
        return json.dumps(self.model_dump(mode="json"), indent=1, ensure_ascii=False) + "\n"

    @property
    def files(self) -> set[str]:
        return {path for config in self.configs.values() for path in config.files}

    @property
    def sources(self) -> list[Use]:
        """Each source once, counted over all configs."""
        merged: dict[str, Use] = {}
        for use in (use for config in self.configs.values() for use in config.sources):
            earlier = merged[use.source].instructions if use.source in merged else 0
            merged[use.source] = use.replace(instructions=earlier + use.instructions)
        return list(merged.values())


def _hub_split(instruction: ShardedInstruction) -> str:
    """Data with no split is for testing."""
    return re.sub(r"\W+", "_", part_of(instruction) or TEST)  # all that the Hub allows


def _credit(source: str) -> Credit | None:
    if source.endswith(STARTER_SUFFIX):
        title = "A starter set that ships with sharder: written by a model, and not the benchmark"
        return Credit(title=title, url="", licence="mit", citation="")
    try:
        return source_named(source).credit
    except SharderError:
        return None


def _drafter(origin: Origin | None) -> str:
    if origin is None:
        return "unknown"
    return f"model:{origin.model}" if origin.drafter == "model" else origin.drafter


def _checks(instructions: Sequence[ShardedInstruction]) -> dict[str, Outcomes]:
    standings = [one.standing for one in instructions]
    # These two are listed even if they never ran, since that is what a reader needs to know.
    names = [name for standing in standings for name in standing] + ["semantic", "concat"]
    checks = {}
    for name in dict.fromkeys(names):
        verdicts = [standing[name] for standing in standings if name in standing]
        outcomes = Counter(verdict.passed for verdict in verdicts)
        checks[name] = Outcomes(
            passed=outcomes[True],
            failed=outcomes[False],
            inconclusive=outcomes[None],
            never_run=len(standings) - len(verdicts),
            models=sorted({verdict.model for verdict in verdicts if verdict.model}),
        )
    return checks


def _example(instructions: Sequence[ShardedInstruction]) -> CardExample:
    """The first that fits on a screen, or else the start of the first."""
    short = (one for one in instructions if len(one.full) <= EXAMPLE_CHARS)
    chosen = next(short, instructions[0])
    shards = [_cut(text, EXAMPLE_CHARS // 4) for text in chosen.texts[:EXAMPLE_SHARDS]]
    more = [MORE] if len(chosen.shards) > EXAMPLE_SHARDS else []
    return CardExample(id=chosen.id, full=_cut(chosen.full, EXAMPLE_CHARS), shards=shards + more)


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length]} {MORE}"
