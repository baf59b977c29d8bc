"""Closing lines that commands share: a dry run's estimate, a sample's, and the next command."""

from collections.abc import Sequence

from sharder.benchmark.report.tables import usage_table
from sharder.cli.output import console, saving, say, suggest, table
from sharder.models.budget import Usage
from sharder.review.queue import FaultEstimate
from sharder.store.places import HUB
from sharder.store.readiness import Census
from sharder.workflows.estimate import REPLY_TOKENS, SOUND_REQUESTS, THOUGHT_TOKENS, Forecast

MOST_IDS = 5


def show_forecast(forecast: Forecast, assumes: str = "that no conversation ends early") -> None:
    if forecast.unpaid.requests:
        say(f"Stored already, and not counted: {saving(forecast.unpaid)}.")
    if not forecast:
        say("Nothing would be sent.")
        return
    total = {("total", ""): sum(forecast.values(), Usage())} if len(forecast) > 1 else {}
    shown = usage_table(forecast | total, "Estimate")
    console().print(table(shown.columns, shown.rows, shown.title))
    say(f"Nothing was sent. This assumes {assumes}, and no cache at chat servers.")
    for (role, model), length in forecast.measured.items():
        say(f"As the {role}, {model} has written {sum(length):,.0f} tokens a reply so far.")
    if guessed := forecast.keys() - forecast.measured.keys():
        say(
            f"For {', '.join(sorted({model for _, model in guessed}))}, the length of replies is a "
            f"guess: {REPLY_TOKENS} tokens for an answer, and {THOUGHT_TOKENS:,} more if the model "
            "is known to reason."
        )
    if forecast.if_unsteady:
        say(
            f"Concat-equals-Full is counted at {SOUND_REQUESTS} requests a draft, as when every "
            f"answer is right. Wrong answers can add up to {forecast.if_unsteady:,} in all."
        )
    if extra := forecast.cost_if_reasoning:
        say(
            f"Many models reason unasked. That would add about ${extra:,.2f} here, for "
            f"{', '.join(forecast.if_reasoning)}."
        )
    for model in dict.fromkeys(model for (_, model), used in forecast.items() if used.cost is None):
        say(f"The price of {model} is unknown. Give it with --price {model}=INPUT,OUTPUT.")
    say("Next: the same command without --dry-run, and perhaps with --max-cost", "bold")


def estimate_text(estimate: FaultEstimate) -> str:
    sample, (low, high) = estimate.sample, estimate.interval
    drawn = "A random sample"
    if sample:
        kind = " ".join(
            filter(None, ["pending", "failed or undecided" * sample.flagged, sample.task])
        )
        drawn += f" (seed {sample.seed}) of the {len(sample.population):,} {kind} instructions"
    judge = "" if estimate.by_person else ", as judged by a model or a script"
    parts = [f"{drawn}: {estimate.faulty:,} of {estimate.judged:,} were rejected or edited{judge}."]
    figures = f"about {estimate.share:.0%} were faulty (95% interval {low:.0%} to {high:.0%})."
    if estimate.rest is None:
        parts.append(
            f"Of the instructions that it was drawn from (their number is not recorded), {figures}"
        )
    elif estimate.rest:
        parts.append(f"Of the other {estimate.rest:,}, {figures}")
    if estimate.skipped:
        parts.append(f"The interval allows for {estimate.skipped:,} skipped.")
    return " ".join(parts)


def some_of(ids: Sequence[str]) -> str:
    more = len(ids) - MOST_IDS
    return ", ".join(ids[:MOST_IDS]) + f" and {more:,} more" * (more > 0)


def suggest_after(census: Census, name: str) -> None:
    if census.rejected == census.total:
        suggest("build", "SOURCE")
    elif census.disputed:
        suggest("review", name)
    elif name.startswith(HUB) or not census.pending:
        suggest("eval", name, "--model", "MODEL")
    elif census.unchecked > census.rejected:
        suggest("validate", name)
    else:
        suggest("review", name, *(["--flagged"] if census.flagged or census.undecided else []))
