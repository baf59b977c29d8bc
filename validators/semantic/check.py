"""The semantic check: do the shards say what the original says, no more and no less?

Exact rules compare values. A learned reader then weighs whatever was reworded, in both directions.
The check reads only texts, never spans, so it treats drafted, imported and edited shards alike.
"""

from collections.abc import Iterable

from sharder.records import Finding, Item, ShardedInstruction, Verdict
from sharder.store.readiness import is_cleared_untested
from sharder.tasks.registry import task_named, task_of
from sharder.text.language import base_language, language_of
from sharder.validators.semantic.comparison import Comparison
from sharder.validators.semantic.giveaway import giveaway_findings
from sharder.validators.semantic.properties import intent_findings, style_findings
from sharder.validators.semantic.reader.meaning import read_meaning
from sharder.validators.semantic.reader.networks import PROVEN_LANGUAGES, networks_for
from sharder.validators.semantic.rules import (
    answer_findings,
    block_findings,
    name_findings,
    negation_findings,
    number_findings,
)
from sharder.validators.verdicts import verdict_on

NAME = "semantic"
VERSION = 3
"""Raise it when a rule or the reader's weights change, so that `validate` checks afresh."""
EXACT_RULES = (answer_findings, block_findings, number_findings, name_findings, negation_findings)


def semantic_verdict(instruction: ShardedInstruction) -> Verdict:
    """A stored verdict of this version and reader is kept, with what another model made of it."""
    both = compare(instruction)
    networks = None if both.task.verbatim else networks_for(both.language)
    reader = networks.entailer.name if networks else None
    made_by = {"version": VERSION, "reader": reader, "language": both.language}
    stored = instruction.standing.get(NAME)
    if (
        stored
        and made_by.items() <= stored.details.items()
        and not is_cleared_untested(instruction)
    ):
        return stored
    findings, risk = _findings(both)
    details = made_by | ({} if risk is None else {"risk": risk})
    return verdict_on(instruction, NAME, findings).replace(model=reader, details=details)


def load_readers(items: Iterable[Item]) -> None:
    """Load the models that checking these items may need. Raises `Stop` if one cannot be had."""
    languages = (language_read(item) for item in items if not task_named(item.task).verbatim)
    for networks in dict.fromkeys(filter(None, map(networks_for, languages))):
        networks.aligner.load()
        networks.entailer.load()


def compare(instruction: ShardedInstruction) -> Comparison:
    return Comparison(instruction, task_of(instruction), language_read(instruction))


def language_read(item: Item) -> str:
    return base_language(item.language or language_of(item.full))


def exact_findings(both: Comparison) -> list[Finding]:
    """Several rules may see one fault. The first has the most to say about it."""
    first: dict[tuple[int | None, str], Finding] = {}
    for finding in (finding for rule in EXACT_RULES for finding in rule(both)):
        first.setdefault((finding.shard, finding.words), finding)
    return list(first.values())


def _findings(both: Comparison) -> tuple[list[Finding], float | None]:
    found, risk = both.task.audit(both.instruction), None
    if both.task.verbatim:
        return found, risk
    found = [*found, *(exact := [*exact_findings(both), *giveaway_findings(both)])]
    found += style_findings(both)
    if any(finding.exact and finding.severity == "error" for finding in exact):
        return found, risk  # reading takes a second, and could not change the outcome
    if networks := networks_for(both.language):
        meaning, risk = read_meaning(both, networks)
        found += [*intent_findings(both, networks), *meaning]
    if both.language not in PROVEN_LANGUAGES and not both.is_copy:
        message = f'The check is not known to notice faults in this language ("{both.language}").'
        found.append(Finding(kind="language", severity="doubt", message=message, exact=False))
    return found, risk
