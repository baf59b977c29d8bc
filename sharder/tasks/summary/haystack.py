"""Numbered documents: in a prompt, in Summary of a Haystack, and in the paper's release."""

import re
from collections.abc import Mapping, Sequence
from typing import TypeVar

from pydantic import BaseModel, Field, ValidationError

from sharder.records import Item, Json, ShardedInstruction, explain
from sharder.store.readiness import is_blank
from sharder.store.rows import Row
from sharder.support.templates import Prompts

PROMPTS = Prompts(__file__)
WORD_LIMIT = 300
DOCUMENT = re.compile(
    r'<document number="(?P<number>\d{1,6})">\n?(?P<text>(?:[^<]++|<(?!/?document\b))*+)</document>'
)

Documents = Mapping[int, str]


def request(context: Json, documents: Documents) -> str:
    """The Full prompt if given all the documents, and the first shard if given its own."""
    return PROMPTS.render(
        "request",
        topic=context["topic"],
        query=context["query"],
        limit=WORD_LIMIT,
        documents=_render(documents),
    )


def shard_text(context: Json, documents: Documents, *, first: bool) -> str:
    if first:
        return request(context, documents)
    return PROMPTS.render("more", documents=_render(documents))


def documents_in(text: str) -> dict[int, str]:
    found = DOCUMENT.finditer(text)
    return {int(match["number"]): match["text"].removesuffix("\n") for match in found}


def _render(documents: Documents) -> str:
    return "\n\n".join(
        f'<document number="{number}">\n{_inert(text)}\n</document>'
        for number, text in documents.items()
    )


def _inert(text: str) -> str:
    """A document cannot close itself or open another."""
    return re.sub(r"<(?=/?document\b)", "&lt;", text)


# Items, from the shapes in which the two sources keep them

Shape = TypeVar("Shape", bound=BaseModel)


class Insight(BaseModel):
    insight_id: str
    insight: str


class Document(BaseModel):
    document_id: str | None = None
    document_text: str
    insights_included: list[str]


class Subtopic(BaseModel):
    subtopic_id: str
    query: str
    insights: list[Insight]


class Topic(BaseModel):
    topic_id: str
    topic: str


class _NumberedDocument(Document):
    document_index: int = Field(ge=0, lt=1_000_000)


class _PaperShard(BaseModel):
    shard: str
    doc_idxs: list[int]


class _PaperRow(Topic, Subtopic):
    domain: str
    documents: list[_NumberedDocument]
    insightid2ref_citations: dict[str, list[int]]
    shards: list[_PaperShard]


def read_as(shape: type[Shape], row: Row, **replaced: object) -> Shape:
    try:
        return shape.model_validate(row.fields | replaced)
    except ValidationError as error:
        raise row.error(explain(error)) from None


def holders(insight: Insight, documents: Mapping[int, Document]) -> list[int]:
    """The numbers of the documents that state an insight."""
    return sorted(
        n for n, each in documents.items() if insight.insight_id in each.insights_included
    )


def make_item(
    id: str,
    topic: Topic,
    subtopic: Subtopic,
    domain: str,
    documents: Mapping[int, Document],
    haystack: Mapping[str, Sequence[int]],
) -> Item:
    """`haystack` has each insight's documents among all the topic's, shown or not."""
    context = {"topic": topic.topic, "query": subtopic.query}
    insights = [
        {
            "id": insight.insight_id,
            "text": insight.insight,
            "documents": holders(insight, documents),
            "haystack": list(haystack.get(insight.insight_id, ())),
        }
        for insight in subtopic.insights
    ]
    labels = {
        str(number): document.model_dump(include={"document_id", "insights_included"})
        for number, document in documents.items()
    }
    return Item(
        id=id,
        task="summary",
        full=request(context, {number: each.document_text for number, each in documents.items()}),
        context=context,
        gold={"insights": insights},
        source="summhay",
        meta={
            "topic_id": topic.topic_id,
            "subtopic_id": subtopic.subtopic_id,
            "domain": domain,
            "documents": labels,
        },
    )


def from_paper(row: Row, shards: list[Json]) -> tuple[Item, list[str]]:
    """The item and its shards' texts, which the paper's rows leave empty unless we edited them."""
    paper = read_as(_PaperRow, row, shards=shards)
    documents = {document.document_index: document for document in paper.documents}
    if len(documents) < len(paper.documents):
        raise row.error('two documents have the same "document_index"')
    if any(is_blank(document.document_text) for document in paper.documents):
        raise row.error("a document is empty")
    if any(is_blank(insight.insight) for insight in paper.insights):
        raise row.error("an insight is empty")
    id = row.get("task_id", str)
    item = make_item(id, paper, paper, paper.domain, documents, paper.insightid2ref_citations)
    texts = []
    for shard in paper.shards:
        if documents_in(shard.shard) or (shard.shard and not shard.doc_idxs):
            texts.append(shard.shard)
            continue
        if unknown := set(shard.doc_idxs) - set(documents):
            raise row.error(f'a shard names document {min(unknown)}, which "documents" lacks')
        held = {number: documents[number].document_text for number in shard.doc_idxs}
        texts.append(shard_text(item.context, held, first=not texts))
    return item, texts


def to_paper(instruction: ShardedInstruction) -> Json:
    meta, insights = instruction.meta, instruction.gold["insights"]
    originals, labels = documents_in(instruction.full), meta.get("documents", {})
    ids = {name: meta.get(name, instruction.id) for name in ("topic_id", "subtopic_id")}
    documents = [
        {
            "document_index": number,
            "document_text": text,
            "insights_included": [each["id"] for each in insights if number in each["documents"]],
            **labels.get(str(number), {}),
        }
        for number, text in originals.items()
    ]
    shards = []
    for index, text in enumerate(instruction.texts):
        held = {number: originals.get(number, "") for number in documents_in(text)}
        edited = text != shard_text(instruction.context, held, first=index == 0)
        shards.append({"shard_id": index, "shard": text if edited else "", "doc_idxs": list(held)})
    return {
        **ids,
        "original_task_id": "_".join(ids.values()),
        "topic": instruction.context["topic"],
        "query": instruction.context["query"],
        "domain": meta.get("domain", "news"),
        "documents": documents,
        "insights": [{"insight_id": each["id"], "insight": each["text"]} for each in insights],
        "insightid2ref_citations": {each["id"]: each["haystack"] for each in insights},
        "shards": shards,
    }
