"""The output of `--dry-run`."""

from sharder.benchmark.report.tables import usage_table
from sharder.cli.output import console, saving, say, table
from sharder.models.budget import Usage
from sharder.workflows.estimate import REPLY_TOKENS, SOUND_REQUESTS, THOUGHT_TOKENS, Forecast


def show_forecast(forecast: Forecast) -> None:
    if forecast.unpaid.requests:
        say(f"Stored already, and not counted: {saving(forecast.unpaid)}.")
    if not forecast:
        say("Nothing would be sent.")
        return
    total = {("total", ""): sum(forecast.values(), Usage())} if len(forecast) > 1 else {}
    shown = usage_table(forecast | total, "Estimate")
    console().print(table(shown.columns, shown.rows, shown.title))
    say("Nothing was sent. This assumes that no conversation ends early, and no cached prompts.")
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
