"""What a published repository holds: `sharder.json`, and a Parquet table for each config.

The card is made from `sharder.json` alone, so publishing one config needs none of the others.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import StringConstraints, ValidationError

from sharder.errors import FileError, SharderError
from sharder.records import (
    FORMAT,
    Attachment,
    Format,
    Json,
    Origin,
    Record,
    Review,
    ShardedInstruction,
    explain,
)
from sharder.sources.base import Credit
from sharder.sources.loading import STARTER_SUFFIX
from sharder.sources.registry import source_named
from sharder.sources.sampling import part_of
from sharder.store.attachments import stored_name
from sharder.store.readiness import Census
from sharder.store.rows import read_rows
from sharder.tasks.registry import own_scorer, task_of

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
    environments: list[str] = []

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
            scorers=_own_code(instructions, has_state=False),
            environments=_own_code(instructions, has_state=True),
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


# The tables have one schema for every task. What differs in shape from task to task, or from row
# to row, is kept as JSON text: Arrow would refuse it, or silently give every object the keys of
# all the others.

ROWS_IN_GROUP = 100  # the Hub's viewer reads a whole group, and a row can hold a haystack
ANONYMOUS = "anonymous"


def _schema() -> Any:
    import pyarrow as pa

    text, number = pa.string(), pa.int64()

    def list_of(**fields: Any) -> Any:
        return pa.list_(pa.struct(fields))

    return pa.schema(
        {
            "id": text,
            "task": text,
            "full": text,
            "shards": list_of(text=text, start=number, end=number),
            "context": text,
            "gold": text,
            "files": list_of(role=text, name=text, sha256=text, path=text),
            "source": text,
            "revision": text,
            "split": text,
            "language": text,
            "review": text,
            "reviewed_by_person": pa.bool_(),
            "reviewed_at": text,
            "verdicts": list_of(
                check=text, passed=pa.bool_(), model=text, findings=text, details=text
            ),
            "origin": pa.struct(
                {"drafter": text, "model": text, "prompts": text, "tries": number, "content": text}
            ),
            "meta": text,
            "content": text,
        }
    )


def write_table(
    path: Path, instructions: Sequence[ShardedInstruction], paths: Mapping[Attachment, str]
) -> None:
    """`paths` says where in the repository each attachment is."""
    import pyarrow
    import pyarrow.parquet

    path.parent.mkdir(parents=True, exist_ok=True)
    with pyarrow.parquet.ParquetWriter(path, _schema(), compression="zstd") as writer:
        for start in range(0, len(instructions), ROWS_IN_GROUP):
            rows = [_row(one, paths) for one in instructions[start : start + ROWS_IN_GROUP]]
            writer.write_table(pyarrow.Table.from_pylist(rows, writer.schema))


def read_table(path: Path) -> Iterator[ShardedInstruction]:
    for row in read_rows(path):
        try:
            instruction = _instruction(row.fields)
        except ValidationError as error:
            raise row.error(explain(error)) from None
        except (KeyError, TypeError, ValueError, RecursionError) as error:
            raise row.error(f"it is not as `sharder publish` writes it ({error!r})") from None
        if instruction.content != row.fields["content"]:
            raise row.error(f"{instruction.id} was changed after it was checked and published")
        yield instruction


def _row(instruction: ShardedInstruction, paths: Mapping[Attachment, str]) -> Json:
    fields, decision = instruction.model_dump(), instruction.decision
    for shard in fields["shards"]:
        shard["start"], shard["end"] = shard.pop("span") or (None, None)
    for verdict in fields["verdicts"]:
        verdict |= {name: _text(verdict[name]) for name in ("findings", "details")}
    return fields | {
        **{name: _text(fields[name]) for name in ("context", "gold", "meta")},
        "files": [
            {"role": role, **file.model_dump(), "path": paths[file]}
            for role, file in instruction.files.items()
        ],
        "review": instruction.review,
        "reviewed_by_person": bool(decision and decision.person),
        "reviewed_at": decision.at.isoformat() if decision else None,
        "content": instruction.content,
    }


def _instruction(row: Json) -> ShardedInstruction:
    """Every verdict in a table, and the decision, is on the content of its row."""
    content = row["content"]
    verdicts = [
        {**verdict, "content": content} | _parsed(verdict, "findings", "details")
        for verdict in row["verdicts"]
    ]
    return ShardedInstruction.model_validate(
        {
            **{name: row[name] for name in ("id", "task", "full", "source", "revision")},
            **{name: row.get(name) for name in ("split", "language")},  # not in format 1
            **_parsed(row, "context", "gold", "meta"),
            "shards": [
                {"text": s["text"], "span": None if s["start"] is None else (s["start"], s["end"])}
                for s in row["shards"]
            ],
            "files": {f["role"]: {"name": f["name"], "sha256": f["sha256"]} for f in row["files"]},
            "origin": row["origin"] and Origin(**row["origin"]),
            "verdicts": verdicts,
            "reviews": [_acceptance(row)] if row["review"] == "accepted" else [],
        }
    )


def _acceptance(row: Json) -> Review:
    return Review(
        action="accept",
        content=row["content"],
        reviewer=ANONYMOUS,
        person=row["reviewed_by_person"],
        at=row["reviewed_at"],
    )


def _text(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _parsed(row: Json, *names: str) -> Json:
    return {name: json.loads(row[name]) for name in names}


def _own_code(instructions: Sequence[ShardedInstruction], has_state: bool) -> list[str]:
    named = ((own_scorer(one), one) for one in instructions)
    return sorted({name for name, one in named if name and task_of(one).has_state == has_state})
