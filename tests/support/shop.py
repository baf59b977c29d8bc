"""A five-shard word problem, in as many copies as a test needs."""

from pathlib import Path

from sharder import Dataset, Item
from tests.support.chat_server import said
from tests.support.drafts import drafted

SHARDS = (
    "How many coins does Noor spend at the market?",
    "Noor buys 12 pears.",
    "A pear costs 3 coins.",
    "Noor also buys 7 melons.",
    "A melon costs 5 coins.",
)
FULL = " ".join([*SHARDS[1:], SHARDS[0]])
RIGHT, WRONG = "The answer is 71.", "The answer is 1000."


def instruction(number=0, texts=SHARDS, full=FULL):
    item = Item(id=f"shop/{number}", task="math", full=full, gold={"answer": "71"})
    return drafted(item, [{"text": text} for text in texts])


def write_shop(size=1, path=Path("data/sharded/shop.jsonl")):
    """Each copy has a context of its own, so that a server can tell their requests apart."""
    with Dataset(path) as dataset:
        dataset.add(*(instruction(n).replace(context={"text": f"Stall {n}."}) for n in range(size)))
    return dataset


def knows_everything(body):
    told = " ".join(said(body))
    return all(f" {value} " in told for value in (12, 3, 7, 5))


def patient(body):
    """Right once it has been told everything."""
    return RIGHT if knows_everything(body) else WRONG


def paraphrasing_user(body):
    """A user model that takes the last unsaid shard, and keeps its values."""
    number = int(said(body)[0].rpartition("Still unsaid: ")[2].split(".")[0].split(", ")[-1])
    return {"shard": number, "message": f"oh, and {SHARDS[number - 1]}"}
