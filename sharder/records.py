"""The nouns of a dataset: an item, its shards, and what checks and people said of them."""

import hashlib
import json
from collections.abc import Sequence
from datetime import datetime
from itertools import combinations
from typing import Annotated, Any, Final, Literal, Self, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from sharder.support.limits import MAX_INSTRUCTION_CHARS, MAX_SHARDS

FORMAT: Final = 2
_CANONICAL = json.JSONEncoder(sort_keys=True, check_circular=False)

Json = dict[str, Any]
Format = Annotated[Literal[1, 2], AfterValidator(lambda _: FORMAT)]
"""Each format only adds fields to the last, so an older record is read as a current one."""
Span = tuple[int, int]
Severity = Literal["error", "doubt", "warning"]
ReviewState = Literal["pending", "accepted", "rejected", "disputed"]


def digest(*parts: object) -> str:
    """A short, stable hash of JSON values."""
    return hashlib.sha256(_CANONICAL.encode(parts).encode()).hexdigest()[:24]


def storable(text: str) -> str:
    """Without halves of surrogate pairs, which JSON can carry and UTF-8 cannot."""
    return text.encode(errors="replace").decode()


def storable_json(value: Any) -> Any:
    """The same for any JSON. What is no JSON becomes text."""
    return json.loads(storable(json.dumps(value, ensure_ascii=False, default=str)))


def too_new(stored: bytes, newest: int = FORMAT) -> str | None:
    """Why a record cannot be read, if it is that a later format has it."""
    try:
        version = json.loads(stored)["format"]
    except (ValueError, KeyError, TypeError, RecursionError):
        return None
    if isinstance(version, int) and version > newest:
        return f"it has format {version}, and this sharder reads up to {newest}; upgrade sharder"
    return None


def explain(error: ValidationError) -> str:
    """The first problem in a record, in one line."""
    first = error.errors(include_url=False)[0]
    field = ".".join(str(part) for part in first["loc"])
    cause = first["msg"].replace(" at line 1 column", " at column")  # a record is one line
    return f"{field}: {cause}" if field else cause


class Record(BaseModel):
    """Immutable. An unknown field is refused, since saving the record would drop it."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", ser_json_inf_nan="constants", use_attribute_docstrings=True
    )

    def replace(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


AnyRecord = TypeVar("AnyRecord", bound=Record)


class Attachment(Record):
    """A pinned reference to a file too large for a dataset's line."""

    name: str
    """Its path within its source, such as `database/pets_1/pets_1.sqlite`."""
    sha256: str | None = Field(default=None, pattern="^[0-9a-f]{64}$")
    """Null if the file was not at hand when the instruction was imported."""


class Question(Record):
    """What an assistant may see of an item. Answers are extracted with this alone."""

    id: str = Field(min_length=1)
    task: str
    full: str = Field(max_length=MAX_INSTRUCTION_CHARS)
    """The original instruction."""
    context: Json = {}
    """What is known from the start, such as a schema. Its fields depend on the task."""
    language: str | None = None
    """A code such as `de`. Null if none was recorded: prompts and grading then take English."""


class Item(Question):
    """One problem of a source, with what grading needs."""

    gold: Json = {}
    """The right answer or the tests. Its fields depend on the task."""
    files: dict[str, Attachment] = {}
    source: str = "custom"
    revision: str | None = None
    """The version of the source: a commit, or a hash of the file that was read."""
    split: str | None = None
    """The part of the source that it is from, such as `train`. Null if none was recorded."""
    meta: Json = {}
    """Anything else. It affects no prompt, check or score."""

    def question(self) -> Question:
        return Question(
            id=self.id, task=self.task, full=self.full, context=self.context, language=self.language
        )


class Shard(Record):
    """One message. The first of an instruction is its intent."""

    text: str = Field(max_length=MAX_INSTRUCTION_CHARS)
    span: Span | None = None
    """Start and end, in code points, of the part of `full` that it came from, if known."""


class Finding(Record):
    """One thing that a check found wrong or doubtful."""

    kind: str
    severity: Severity = "error"
    """An error fails the check, a doubt leaves it undecided, and a warning does neither."""
    message: str
    shard: int | None = None
    """The shard concerned, counted from 1. Null for something that no shard has."""
    words: str = ""
    exact: bool = True
    """False if it rests on a reading of the meaning, which a judge model may overrule."""


class Verdict(Record):
    """The outcome of one check on one version of an instruction."""

    check: str
    content: str
    """The hash of what was judged. The verdict is void once the instruction differs."""
    passed: bool | None
    """Null means undecided, which is never a pass."""
    findings: tuple[Finding, ...] = ()
    model: str | None = None
    details: Json = {}

    def detail(self, name: str, kind: type[AnyRecord]) -> AnyRecord | None:
        """None if it is missing or malformed, since a file may be edited by hand."""
        try:
            return kind.model_validate(self.details[name]) if name in self.details else None
        except ValidationError:
            return None


class Review(Record):
    """A decision or an edit."""

    action: Literal["accept", "reject", "edit"]
    content: str
    """The hash of what was decided on, or of what the edit made."""
    reviewer: str
    person: bool
    """False for a model or a script."""
    at: datetime
    reason: str = ""
    before: tuple[Shard, ...] | None = None
    """The shards that an edit replaced."""
    sampled: bool = False
    """Whether the instruction came up in a random sample, from which faults are estimated."""
    saw: tuple[str, ...] | None = Field(default=None, exclude_if=lambda value: value is None)
    """The keys of the reviews that its author had before them. Null if that was not recorded."""
    shards: tuple[Shard, ...] | None = Field(default=None, exclude_if=lambda value: value is None)
    """The shards that it concerns, if a merge left the instruction with others."""

    @property
    def key(self) -> str:
        """The same in every copy of a dataset."""
        return digest(self.action, self.content, self.reviewer, self.at.isoformat())[:12]

    def has_seen(self, other: "Review") -> bool:
        return other.key in (self.saw or ()) and other.key != self.key

    def is_independent_of(self, other: "Review") -> bool:
        return self != other and not self.has_seen(other) and not other.has_seen(self)

    def continues(self, earlier: "Review") -> bool:
        """Whether it is the same reviewer's, or a person's check on a model or a script."""
        return self.reviewer == earlier.reviewer or (self.person and not earlier.person)


class Origin(Record):
    """How the shards were made."""

    drafter: Literal["rules", "model", "import"]
    model: str | None = None
    prompts: str | None = None
    """A hash of the prompt files that the model was given."""
    tries: int = 1
    content: str | None = None
    """The hash of the draft. An instruction that differs from it has been edited."""


class ShardedInstruction(Item):
    """An item, cut into messages that together say what it says."""

    format: Format = FORMAT
    shards: tuple[Shard, ...] = Field(min_length=1, max_length=MAX_SHARDS)
    origin: Origin | None = None
    verdicts: tuple[Verdict, ...] = ()
    reviews: tuple[Review, ...] = ()

    @classmethod
    def drafted(cls, item: Item, shards: list[Shard], origin: Origin) -> Self:
        fields = {name: getattr(item, name) for name in Item.model_fields}
        draft = cls(**fields, shards=tuple(shards))
        return draft.replace(origin=origin.replace(content=draft.content))

    @property
    def texts(self) -> list[str]:
        return [shard.text for shard in self.shards]

    @property
    def content(self) -> str:
        """A hash of everything that can change a check's outcome or a conversation's score."""
        files = {role: file.sha256 or file.name for role, file in self.files.items()}
        language = [] if self.language in (None, "en") else [self.language]  # as in format 1
        return digest(self.task, self.full, self.texts, self.context, self.gold, files, *language)

    @property
    def edited(self) -> bool:
        return self.origin is None or self.origin.content != self.content

    @property
    def standing(self) -> dict[str, Verdict]:
        """The latest verdict of each check on the instruction as it is now.

        An undecided one, say by a weaker model, does not lift a paid check's failure.
        """
        content, latest = self.content, dict[str, Verdict]()
        for verdict in (verdict for verdict in self.verdicts if verdict.content == content):
            earlier = latest.get(verdict.check)
            if not (earlier and _outweighs(earlier, verdict)):
                latest[verdict.check] = verdict
        return latest

    @property
    def findings(self) -> list[Finding]:
        return [finding for verdict in self.standing.values() for finding in verdict.findings]

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "error"]

    @property
    def checked(self) -> bool:
        """Whether the semantic check has seen the instruction as it is now."""
        return "semantic" in self.standing

    @property
    def flagged(self) -> bool:
        """Whether it failed a check."""
        return any(verdict.passed is False for verdict in self.standing.values())

    @property
    def undecided(self) -> bool:
        """The semantic check is unsure, and no other check has settled it either way."""
        outcomes = _outcomes(self.standing)
        return outcomes.get("semantic", True) is None and False not in outcomes.values()

    @property
    def passed(self) -> bool | None:
        """False if a check failed; None if none has run, or one is undecided."""
        outcomes = _outcomes(self.standing).values()
        if False in outcomes:
            return False
        return True if outcomes and all(outcomes) else None

    @property
    def dispute(self) -> list[Review]:
        """The independent reviews that contradict each other, until someone sees them and decides.

        An edit settles nothing. Of a series of edits, only the last is listed.
        """
        if len(self.reviews) < 2:
            return []
        live = _not_overruled(self.reviews, self.content)
        parties = {one.key: one for two in combinations(live, 2) if _clash(*two) for one in two}
        return [
            one
            for one in live
            if one.key in parties
            and not (one.action == "edit" and any(o.has_seen(one) for o in parties.values()))
        ]

    @property
    def decision(self) -> Review | None:
        """The acceptance or rejection of the instruction as it is now. Null in a dispute."""
        if not self.reviews or self.dispute:
            return None
        content = self.content
        live = _not_overruled(self.reviews, content)
        decisions = [one for one in live if one.action != "edit" and one.content == content]
        return max(reversed(decisions), key=lambda one: one.person, default=None)

    @property
    def review(self) -> ReviewState:
        if (decision := self.decision) is None:
            return "disputed" if self.dispute else "pending"
        return "accepted" if decision.action == "accept" else "rejected"

    @property
    def versions(self) -> dict[str, tuple[Shard, ...]]:
        """Its shards, and all others that its reviews have kept, by the hash of the content."""
        kept = [shards for one in self.reviews for shards in (one.before, one.shards) if shards]
        return {self.replace(shards=shards).content: shards for shards in (*kept, self.shards)}

    def with_verdicts(self, *new: Verdict) -> Self:
        """The same verdict again changes nothing, so checking twice leaves a file as it was."""
        now = self
        for verdict in new:
            if now.standing.get(verdict.check) != verdict:
                kept = [old for old in now.verdicts if not _replaces(verdict, old)]
                now = now.replace(verdicts=(*kept, verdict))
        return now

    def to_line(self) -> bytes:
        """One line of a dataset, with the fields that people read first."""
        fields = self.model_dump(mode="json")
        first = {name: fields[name] for name in ("id", "task", "full", "shards")}
        return json.dumps(first | fields, ensure_ascii=False).encode() + b"\n"


def with_what_each_saw(reviews: Sequence[Review]) -> list[Review]:
    """One copy's reviews, each once, with `saw` filled in where it was not recorded."""
    reviews = list({review.key: review for review in reviews}.values())
    return [
        review.replace(saw=tuple(one.key for one in reviews[:n] if _must_have_seen(review, one)))
        if review.saw is None
        else review
        for n, review in enumerate(reviews)
    ]


def _must_have_seen(review: Review, earlier: Review) -> bool:
    """A later place in the list does not put one reviewer over another: lists get concatenated."""
    if review.content != earlier.content or "edit" in (review.action, earlier.action):
        return True
    return review.continues(earlier) and review.at.timestamp() >= earlier.at.timestamp()


def _not_overruled(reviews: Sequence[Review], content: str) -> list[Review]:
    """A decision overrules what it saw, but only one on `content` overrules what is said of it."""
    reviews = with_what_each_saw(reviews)
    decisions = [one for one in reviews if one.action != "edit" and one.saw]
    return [
        one
        for one in reviews
        if not any(
            later.has_seen(one) and (one.content != content or later.content == content)
            for later in decisions
        )
    ]


def _clash(one: Review, other: Review) -> bool:
    differ = one.content != other.content or {one.action, other.action} == {"accept", "reject"}
    return differ and one.is_independent_of(other)


def _outcomes(standing: dict[str, Verdict]) -> dict[str, bool | None]:
    """A pass of Concat-equals-Full settles the semantic check's doubts."""
    outcomes = {name: verdict.passed for name, verdict in standing.items()}
    if outcomes.get("concat") and outcomes.get("semantic", True) is None:
        outcomes["semantic"] = True
    return outcomes


def _outweighs(old: Verdict, new: Verdict) -> bool:
    return old.passed is False and new.passed is None and new.check != "semantic"


def _replaces(new: Verdict, old: Verdict) -> bool:
    """Each model's verdict is kept, but a semantic one is revised, whoever revises it."""
    same_author = new.model == old.model or new.check == "semantic"
    same = same_author and (new.check, new.content) == (old.check, old.content)
    return same and not _outweighs(old, new)
