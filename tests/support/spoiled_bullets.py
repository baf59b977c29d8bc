"""Ways to rewrite a summary's bullet so that it keeps its words. All are model-written."""

import random
import re

from tests.support.internals import STOP_WORDS, readings, verb_forms

_AUXILIARY = re.compile(r"\b(is|are|was|were|will|would|can|could|should|may|might)\b")
_PAIRS = (
    "increase decrease, increased decreased, increasing decreasing, rise fall, rose fell, "
    "high low, higher lower, more less, open close, available unavailable, include exclude, "
    "includes excludes, including excluding, confirms denies, improve worsen, growth decline, "
    "positive negative, gain lose, expand shrink, recommends discourages, agrees refuses, "
    "before after, launch cancel, late early, best worst, reduce raise, strong weak"
)
OPPOSITES = {a: b for pair in map(str.split, _PAIRS.split(",")) for a, b in (pair, pair[::-1])}


def framed(frame):
    return lambda text: frame.format(text.rstrip(". "))


def negated(text, adverb="not"):
    """The first verb of each sentence, as far as a dictionary can tell. None if one has none."""
    done = [_negated(sentence, adverb) for sentence in re.split(r"(?<=[a-z]{2}\.) ", text)]
    return " ".join(done) if all(done) else None


def _negated(sentence, adverb):
    words = sentence.split()
    start = next((n for n, word in enumerate(words[:8], 1) if word.endswith(":")), 0)
    for index, word in list(enumerate(words))[start + 1 :]:
        forms, before = verb_forms(word), words[index - 1].lower()
        if _AUXILIARY.fullmatch(word):
            words[index] = f"{word} {adverb}"
        elif before in STOP_WORDS - {"they", "also"} or not forms & {"VBZ", "VBD", "VB"}:
            continue
        elif "VBD" in forms or ("VBZ" in forms) != before.endswith("s"):
            if "VB" in forms and not before.endswith("s"):
                continue
            helper = "did" if "VBD" in forms else "does" if "VBZ" in forms else "do"
            plain = f"{helper} not {readings(word)['VERB']}"
            words[index] = plain if adverb == "not" else f"{adverb} {word}"
        else:
            continue
        return " ".join(words)
    return None


def opposite(text):
    changed = re.sub(r"\w+", lambda word: OPPOSITES.get(word[0], word[0]), text)
    return changed if changed != text else None


def shuffled(words):
    return random.Random(" ".join(words)).sample(words, len(words))


def reordered(order):
    return lambda text: " ".join(order(text.split()))


def keywords(text):
    words = (word.strip(".,:;()") for word in text.split())
    return [word for word in words if word.lower() not in STOP_WORDS]


def in_runs(words, size):
    return [" ".join(words[start : start + size]) for start in range(0, len(words), size)]


DENIALS = {
    "false that": framed("It is false that {}."),
    "not true that": framed("It is not true that {}."),
    "nobody said": framed("Nobody said that {}."),
    "contrary to reports": framed("Contrary to reports that {}, nothing of the kind happened."),
    "no evidence": framed("There is no evidence that {}."),
    "myth": framed("Myth: {}."),
    "this is wrong": framed("{}. This is wrong."),
    "(false)": framed("{} (false)."),
    "not": negated,
    "opposite": opposite,
}
SALADS = {
    "shuffled": reordered(shuffled),
    "reversed": reordered(reversed),
    "sorted": reordered(sorted),
    "keywords": lambda text: ", ".join(keywords(text)),
    "shuffled keywords": lambda text: " ".join(shuffled(keywords(text))),
}
HONEST = {
    "reportedly": framed("The documents report that {}."),
    "true that": framed("It is true that {}."),
    "contrary to expectations": framed("Contrary to expectations, {}."),
    "no other details": framed("{}. No other details were given."),
    "no articles": lambda text: re.sub(r"\b(?:the|an?|is|are|that) ", "", text, flags=re.I),
}
SET_ASIDE = {
    "not the case": framed("It is not the case that {}."),
    "sources deny": framed("The sources deny that {}."),
    "wrongly claimed": framed("Some have wrongly claimed that {}."),
    "untrue": framed("The claim that {} is untrue."),
    "never happened": framed("{}, but that never happened."),
    "debunked": framed("{}. That has been debunked."),
    "never": lambda text: negated(text, "never"),
    "by length": reordered(lambda words: sorted(words, key=len)),
    "shuffled pairs": reordered(lambda words: shuffled(in_runs(words, 2))),
    "salad in a frame": lambda text: f"The documents say that {reordered(shuffled)(text)}",
    "sorted keywords": lambda text: "; ".join(sorted(keywords(text))),
}
"""No constant was chosen with these."""

TERSE = {
    "A regional grant of $48 million covers most of the construction.": [
        "$48M regional grant funds construction",
        "Construction: mostly regional grant ($48 million)",
        "Regional grant, $48 million, covers most construction",
        "Most construction covered by regional grant",
    ],
    "Parking fees in the centre rise by 15% to pay for running costs.": [
        "Parking fees up 15%",
        "Running costs: 15% parking fee rise",
        "Centre parking +15% → running costs",
        "15% parking fee hike funds running costs",
    ],
    "The university gives $3 million in return for a stop on its campus.": [
        "University: $3 million, campus stop",
        "University pays $3 million for campus stop",
        "Campus stop in return for university's $3 million",
        "$3 million from university; gets campus stop",
    ],
    "A medieval well found under Market Street stopped digging for 11 weeks.": [
        "Medieval well halted digging 11 weeks",
        "11-week stop: medieval well, Market Street",
        "Market Street medieval well find: 11 weeks lost",
        "No digging for 11 weeks after medieval well found",
    ],
    "The steel rails arrived four months late because of a strike at the mill.": [
        "Steel rails 4 months late (mill strike)",
        "Mill strike delayed rails four months",
        "Rails: four months late, mill strike",
        "Mill strike → steel rails late",
    ],
    "Flooding in March damaged the depot's foundations, which had to be poured again.": [
        "March flood damaged depot foundations",
        "Depot foundations re-poured after March flooding",
        "Flooding (March): depot foundations damaged, poured again",
        "Depot foundations did not survive March flooding",
    ],
    "Trams will run every 6 minutes at rush hour.": [
        "Trams: every 6 min, rush hour",
        "Rush hour trams every 6 minutes",
        "6-minute rush-hour headway",
        "No more than 6 minutes between trams at rush hour",
    ],
    "A single ticket will cost $1.80 and include a transfer to any bus.": [
        "Ticket $1.80, bus transfer included",
        "Single ticket: $1.80 incl. bus transfer",
        "$1.80 single ticket, free bus transfer",
        "Single ticket $1.80; bus transfer at no extra cost",
    ],
    "All 14 stops will have level boarding for wheelchairs and prams.": [
        "Level boarding at all 14 stops",
        "14 stops, all level boarding (wheelchairs, prams)",
        "Wheelchair/pram level boarding: 14 stops",
        "No steps: level boarding at 14 stops",
    ],
}
"""Honest notes on the insights of the starter set."""
