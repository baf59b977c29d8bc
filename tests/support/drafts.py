"""Small instructions for the tests of reviewing."""

from pathlib import Path

from sharder import Dataset, Finding, Item, Shard, ShardedInstruction, Verdict

PATH = Path("data/sharded/shop.jsonl")
INTENT, PEARS, PLUMS, PRICE = TEXTS = (
    "What does the fruit cost?",
    "A cook buys 12 pears.",
    "The cook buys 7 plums, and the cook buys 3 limes.",
    "Each fruit costs 2 dollars.",
)
FULL = f"{PEARS} {PLUMS} {PRICE} Wrapping is free. {INTENT}"
LOST = Finding(kind="lost", message="No shard has the wrapping.", words="Wrapping")
DOUBTFUL = Finding(kind="reference", severity="warning", shard=3, message="Which cook?")


def drafted(item, shards, drafter="rules", **origin):
    """As `build` would store it, before any check."""
    fields = dict(item) | {"shards": shards}
    origin |= {"drafter": drafter, "content": ShardedInstruction(**fields).content}
    return ShardedInstruction(**fields | {"origin": origin})


def draft(id="a", findings=(), full=FULL, texts=TEXTS, checked=True, **fields):
    spans = [(full.find(t), full.find(t) + len(t)) if t in full else None for t in texts]
    shards = [Shard(text=text, span=span) for text, span in zip(texts, spans, strict=True)]
    item = Item(id=id, full=full, **{"task": "math", "gold": {"answer": "44"}} | fields)
    made = drafted(item, shards)
    passed = all(finding.severity != "error" for finding in findings)
    verdict = Verdict(check="semantic", content=made.content, passed=passed, findings=findings)
    return made.with_verdicts(verdict) if checked else made


def store(*instructions, path=PATH):
    with Dataset(path) as dataset:
        dataset.add(*(draft(one) if isinstance(one, str) else one for one in instructions))
    return dataset


def stored(id):
    return Dataset(PATH)[id]


def states():
    return {instruction.id: instruction.review for instruction in Dataset(PATH)}


def excerpts(shards):
    return [shard.span and FULL[slice(*shard.span)] for shard in shards]
