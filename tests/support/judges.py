"""Reworded instructions that the free check cannot settle, and judges of known behaviour."""

import random
import re
from pathlib import Path

import sharder
from tests.support.chat_server import said

SOUND = {"faults": []}


def facts(number):
    return [
        f"Anna á {10 + number} epli.",
        f"Hún kaupir {30 + number} epli í viðbót.",
        f"Jón gefur henni {50 + number} epli.",
    ]


def reworded(sentence):
    return f"Sko, {sentence}"


def icelandic(number=0, old="", new=""):
    """The check has no model for Icelandic, so this is undecided however its weights are fitted."""
    question = "Hvað á Anna mörg epli?"
    texts = [question, *(reworded(fact).replace(old, new) for fact in facts(number))]
    return sharder.ShardedInstruction(
        id=f"is/{number}",
        task="math",
        full=" ".join([*facts(number), question]),
        gold={"answer": str(90 + 3 * number)},
        language="is",
        shards=[{"text": text} for text in texts],
    )


def reversed_one(number):
    return icelandic(number, "kaupir", "selur")


def store(*instructions):
    Path("set.jsonl").write_bytes(b"".join(one.to_line() for one in instructions))
    return "set.jsonl"


def is_question(body):
    return "faults" in str(body.get("response_format"))


def case_in(body):
    """The original, and the messages."""
    tags = (
        re.search(f"<{tag}>\n(.*)\n</{tag}>", said(body)[0], re.S)
        for tag in ("original", "messages")
    )
    original, messages = (tag[1] for tag in tags)
    return original, re.findall(r"^\d+\. (.*)", messages, re.M)


def objects(body):
    words = case_in(body)[0][:4]
    return {"faults": [{"kind": "lost", "shard": 0, "words": words, "why": "It is gone."}]}


def agrees(body):
    return SOUND


def guesses(body):
    return random.Random(said(body)[0]).choice([agrees, objects])(body)


def knows(body):
    """Right, for shards that say the original's sentences or only put a word before them."""
    original, messages = case_in(body)
    told = " ".join(messages).replace(reworded(""), "")
    cut = [sorted(re.split(r"(?<=[.?]) ", text)) for text in (original, told)]
    return SOUND if cut[0] == cut[1] else objects(body)
