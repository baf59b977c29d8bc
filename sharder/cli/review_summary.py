"""The closing lines of `review` and `status`: the sample's estimate, and the next command."""

from sharder.cli.output import suggest
from sharder.review.queue import FaultEstimate
from sharder.store.places import HUB
from sharder.store.readiness import Census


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


def suggest_after(census: Census, name: str) -> None:
    if census.rejected == census.total:
        suggest("build", "SOURCE")
    elif name.startswith(HUB) or not census.pending:
        suggest("eval", name, "--model", "MODEL")
    elif census.unchecked > census.rejected:
        suggest("validate", name)
    else:
        suggest("review", name, *(["--flagged"] if census.flagged or census.undecided else []))
