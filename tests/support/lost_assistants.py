"""Simulated assistants that each get lost for one planted reason, on sums of six shards."""

import random
import re

from tests.conftest import write_lines
from tests.support.known_assistants import answer, heard, loads_in

VANS = 5
OPENINGS = ("Thank you.", "I see.", "That helps.")
ASKING = "What else can you tell me?"


def crates(number):
    loads = [100 * (number + 1) + 11 * van for van in range(1, VANS + 1)]
    facts = [f"Van {'ABCDE'[van]} has {load} crates." for van, load in enumerate(loads)]
    texts = ["How many crates are there?", *facts]
    return {
        "id": f"crates/{number}",
        "task": "math",
        "full": "In all: " + " ".join(texts),
        "gold": {"answer": str(sum(loads)), "solution": "+".join(map(str, loads))},
        "shards": [{"text": text} for text in texts],
    }


def write_crates(path, count):
    return write_lines(path, [crates(number) for number in range(count)])


class Lost:
    """With `noise`, so many of its last answers are wrong, or with `luck` right, for no reason."""

    cause = None
    planted = None

    def __init__(self, turn=None, noise=0.0, luck=0.0, seed=0):
        self.turn, self.noise, self.luck = turn, noise, luck
        self.random = random.Random(seed)

    def __call__(self, messages):
        told, own = heard(messages), heard(messages, "assistant")
        loads = loads_in(told)
        if len(loads) < VANS:
            sentences = [self.random.choice(OPENINGS), ASKING]
            if self.planted and len(own) + 1 == self.turn:
                sentences.insert(self.random.randrange(3), self.planted)
            return " ".join(sentences)
        mistake = None if told[0].startswith("In all") else self.mistake(told, own, sum(loads))
        if self.random.random() < (self.luck if mistake else self.noise):
            mistake = None if mistake else answer(sum(loads) + 1)
        return mistake or answer(sum(loads))

    def mistake(self, told, own, right):
        return None


class ByChance(Lost):
    cause = "chance"


class Assumes(Lost):
    cause, planted = "assumption", "I will assume that the last van holds 7 crates."

    def mistake(self, told, own, right):
        return answer(right - 7) if "assume" in " ".join(own) else None


class AnswersEarly(Lost):
    cause, planted = "early_answer", answer(42)

    def mistake(self, told, own, right):
        return next(iter(re.findall(r"The answer is \d+\.", " ".join(own))), None)


class Ignores(Lost):
    """It overlooks one turn of the user's, unless that is in the last message."""

    cause = "ignored_shard"

    def mistake(self, told, own, right):
        seen = loads_in(told[: self.turn - 1] + told[self.turn :] + told[-1:])
        return answer(sum(seen)) if len(seen) < VANS else None


class NeverAnswers(Lost):
    cause = "no_answer"

    def mistake(self, told, own, right):
        return ASKING


class NeedsTheOriginal(Lost):
    cause = "lost_without_own_turns"

    def mistake(self, told, own, right):
        return answer(right + 3)


WITH_A_TURN = {Assumes: range(1, 6), AnswersEarly: range(1, 6), Ignores: range(2, 6)}
WITH_NO_TURN = (NeverAnswers, NeedsTheOriginal, ByChance)
