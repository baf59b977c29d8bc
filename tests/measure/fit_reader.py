"""Fit the semantic check's reader: `python -m tests.measure.fit_reader DATA DRAFTS`.

It sees only the cases for tuning. A label says that an instruction is damaged, not where, so each
regression is fitted on the log-sum-exp over its passages. It prints five-fold cross-validated
rates, from which `DOUBT` is chosen, and writes the weights. Then raise the check's `VERSION`.
"""

import json
import sys
import zlib
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from sharder.validators.semantic.check import compare, exact_findings
from sharder.validators.semantic.reader import meaning
from sharder.validators.semantic.reader.networks import networks_for
from sharder.validators.semantic.reader.signals import Evidence
from tests.measure.semantic_cases import cases, with_each_shard_dropped, with_scripted_damage

DOUBT = {"english": 0.4, "multilingual": -0.4}
SIGNALS = {
    "lost": ["missing words", "entailed", "strange number", "rarer number"],
    "invented": ["entailed", "cosine", "mean gap", "unreworded", "intent", "length"],
    "contradicted": [
        *("entailed", "contradicted", "clash", "swap", "added negation", "strange name"),
        *("strange number", "mean gap", "intent", "scenery"),
    ],
}
KINDS = {"foreign": "invented", "invented": "invented", "lossy": "lost"}
KINDS |= {"dropped-words": "lost", "dropped-number": "lost"}
UNSURE_LABEL = 0.3  # the weight of a case whose dropped shard may not have mattered
# How hard weights are pulled to 0; for other languages, which have few cases, to English's.
PULL = {"english": 0.1, "multilingual": 0.5}


def regress(bags, prior, pull):
    """`bags` are (rows of signals, damaged, weight). `prior` has each signal's default weight."""
    bags = [bag for bag in bags if len(bag[0])]
    rows = np.vstack([rows for rows, _, _ in bags])
    owner = np.repeat(np.arange(len(bags)), [len(rows) for rows, _, _ in bags])
    damaged, weight = np.array([bag[1:] for bag in bags], dtype=float).T
    start = np.array(list(prior.values()))
    pulls = np.array([pull / 100 if name.endswith("bias") else pull for name in prior])

    def loss(weights):
        odds = np.exp(np.clip(rows @ weights, -50, 50))
        total = np.bincount(owner, odds)
        value = weight @ (np.log1p(total) - damaged * np.log(total))
        slope = rows.T @ (odds / total[owner] * (weight * (expit(np.log(total)) - damaged))[owner])
        return value + pulls @ (weights - start) ** 2, slope + 2 * pulls * (weights - start)

    fitted = minimize(loss, start, jac=True, method="L-BFGS-B").x
    return dict(zip(prior, fitted.round(3).tolist(), strict=True))


def evidence_on(found):
    """Each case that the exact rules leave to the reader, with its evidence."""
    for case in found:
        both = compare(case.instruction)
        findings = [*both.task.audit(case.instruction), *exact_findings(both)]
        if all(finding.severity == "warning" for finding in findings):
            yield case, Evidence(both, networks_for(both.language))


def fit_words(found, prior, pull):
    bags = []
    for case, evidence in evidence_on(with_each_shard_dropped(found)):
        if (case.sound or KINDS.get(case.label) == "lost") and evidence.clauses:
            signals = [evidence.on_words(clause) for clause in evidence.clauses]
            rows = np.vstack([np.column_stack(list(one.values())) for one in signals])
            weight = UNSURE_LABEL if case.file == "each dropped" else 1
            bags.append((np.column_stack([np.ones(len(rows)), rows]), not case.sound, weight))
    return regress(bags, prior or dict.fromkeys(["bias", *signals[0]], 0.0), pull)


def fit_passages(read, prior, pull):
    """In a damaged case only the passages that differ from the sound one's can be at fault."""
    names = [(kind, name) for kind, signals in SIGNALS.items() for name in ("bias", *signals)]
    sound = {case.original: case.instruction.texts for case, _ in read if case.sound}
    bags = []
    for case, passages in read:
        rows = []
        for passage, signals in passages.items():
            is_new = not passage.shard or passage.text not in sound.get(case.original, ())
            for kind in ("contradicted", "invented") if passage.shard else ("lost",):
                fits = kind == KINDS[case.label] if case.label in KINDS else kind != "lost"
                if case.sound or (is_new and fits):
                    values = signals | {"bias": 1}
                    rows.append([values[name] if of == kind else 0 for of, name in names])
        bags.append((np.array(rows, dtype=float), not case.sound, 1))
    start = {f"{kind}/{name}": prior.get(kind, {}).get(name, 0.0) for kind, name in names}
    fitted = regress(bags, start, pull)
    return {
        kind: {name: fitted[f"{of}/{name}"] for of, name in names if of == kind} for kind in SIGNALS
    }


def highest_odds(passages, weights):
    kinds = {True: ("contradicted", "invented"), False: ("lost",)}
    odds = (
        meaning.log_odds(weights[kind], signals)
        for passage, signals in passages.items()
        for kind in kinds[bool(passage.shard)]
    )
    return max(odds, default=-np.inf)


def cross_validate(found, read, prior, pull):
    """The word weights are not fitted anew for each fold, which flatters this a little."""
    odds = {}
    for fold in range(5):
        left_out = [zlib.crc32(b"x" + case.original.encode()) % 5 == fold for case, _ in read]
        weights = fit_passages(
            [r for r, out in zip(read, left_out, strict=True) if not out], prior, pull
        )
        odds |= {
            id(case): highest_odds(passages, weights)
            for (case, passages), out in zip(read, left_out, strict=True)
            if out
        }
    thresholds = (-1, -0.5, 0, 0.5, 1, 3, 4, 5)
    print(f"{'below the log odds':36}", *(f"{threshold:5}" for threshold in thresholds))
    for file, sound in sorted({(case.file, case.sound) for case in found}):
        group = np.array(
            [odds.get(id(c), np.inf) for c in found if (c.file, c.sound) == (file, sound)]
        )
        label = f"{file}, {len(group)} {'sound' if sound else 'damaged'}"
        print(f"{label:36}", *(f"{np.mean(group < threshold):5.0%}" for threshold in thresholds))


if __name__ == "__main__":
    tuning, prior = list(cases(*map(Path, sys.argv[1:]), held_out=False)), {}
    for name, pull in PULL.items():
        own = [c for c in tuning if networks_for(c.instruction.language or "en").name == name]
        words, found = fit_words(own, prior.get("word"), pull), list(with_scripted_damage(own))
        read = [
            (case, meaning.signals_of(evidence, words)) for case, evidence in evidence_on(found)
        ]
        cross_validate(found, read, prior, pull)
        prior = {
            "word": words,
            **fit_passages(read, prior, pull),
            "thresholds": {"doubt": DOUBT[name]},
        }
        (meaning.WEIGHTS / f"{name}.json").write_text(json.dumps(prior, indent=1) + "\n")
