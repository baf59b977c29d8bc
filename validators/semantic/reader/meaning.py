"""Weighs the evidence on each reworded passage, and names those that it doubts.

The weights are logistic regressions, fitted by `tests/measure/fit_reader.py`.
"""

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from sharder.records import Finding
from sharder.validators.semantic.comparison import Comparison, Passage, doubt, shortened
from sharder.validators.semantic.reader.networks import Networks
from sharder.validators.semantic.reader.signals import Evidence, Signals

Weights = dict[str, dict[str, float]]
"""For "word", "lost", "invented" and "contradicted", a bias and each signal's weight."""

WEIGHTS = Path(__file__).parent / "assets"
WORTH_READING = -2.0
"""A clause whose words leave lower log odds of a loss is not shown to the entailment model."""
LONGEST_CHARS = 1000
"""The models would see only the start of a longer passage."""
OPENING = 2.0
"""The log odds from which a story's opening scenery is missed. Most drafters leave it out."""
SURE = 4.0
"""The log odds from which a doubt is an error."""

_MESSAGES = {
    "lost": 'No shard seems to say all of "{}".',
    "invented": "The original does not seem to say this.",
    "contradicted": "The original seems to say otherwise.",
}


def read_meaning(both: Comparison, networks: Networks) -> tuple[list[Finding], float | None]:
    """The findings, and the highest log odds of a fault. Null if nothing had to be read."""
    if not (both.original.passages and both.required.passages and both.shards.lemmas):
        return [], None
    weights, evidence = weights_for(networks), Evidence(both, networks)
    findings, risks = [], []
    for passage, signals in signals_of(evidence, weights["word"]).items():
        kinds = ("contradicted", "invented") if passage.shard else ("lost",)
        odds, kind = max((log_odds(weights[kind], signals), kind) for kind in kinds)
        risks.append(round(float(odds), 1))
        sets_scene = passage == both.required.passages[0] and both.is_scenery(passage)
        if odds >= (OPENING if sets_scene else weights["thresholds"]["doubt"]):
            finding = doubt(kind, passage, _MESSAGES[kind].format(shortened(passage.text)))
            findings.append(finding.replace(severity="error") if odds >= SURE else finding)
    for passage in (aligned.passage for aligned in (*evidence.shards, *evidence.clauses)):
        if len(passage.text) > LONGEST_CHARS:
            message = f'"{shortened(passage.text, 40)}" was reworded, and is too long to compare.'
            findings.append(doubt("too-long", passage, message))
    return findings, max(risks, default=None)


def signals_of(evidence: Evidence, word_weights: dict[str, float]) -> dict[Passage, Signals]:
    """A clause's words are weighed first, since that is quick and clears most clauses."""
    missing = {
        clause.passage: float(
            np.logaddexp.reduce(log_odds(word_weights, evidence.on_words(clause)))
        )
        for clause in evidence.clauses
    }
    suspects = [clause for clause in evidence.clauses if missing[clause.passage] > WORTH_READING]
    signals = evidence.on_passages(suspects)
    for clause in suspects:
        signals[clause.passage]["missing words"] = missing[clause.passage]
    return signals


def log_odds(weights: dict[str, float], signals: Mapping[str, Any]) -> Any:
    """Of one passage, or of each of a clause's words."""
    return sum(
        weight * (1 if name == "bias" else signals[name]) for name, weight in weights.items()
    )


@cache
def weights_for(networks: Networks) -> Weights:
    weights: Weights = json.loads((WEIGHTS / f"{networks.name}.json").read_text(encoding="utf-8"))
    return weights
