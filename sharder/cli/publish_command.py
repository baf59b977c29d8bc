from pathlib import Path
from typing import Annotated

from typer import Option

from sharder.cli import options as opt
from sharder.cli.output import progress_bar, say, suggest
from sharder.hub.manifest import Config
from sharder.hub.staging import tally
from sharder.store.readiness import HOW_TO_SETTLE, UNDECIDED
from sharder.support.plural import counted
from sharder.workflows.publish import publish


def command(
    datasets: opt.DatasetNames,
    repo: Annotated[str, Option(metavar="USER/NAME", help="The dataset repository on the Hub.")],
    public: Annotated[
        bool, Option("--public", help="Let anyone see the repository, with all its history.")
    ] = False,
    unreviewed: Annotated[
        bool, Option("--unreviewed", help="Also publish unreviewed instructions that passed.")
    ] = False,
    include_undecided: Annotated[
        bool,
        Option(
            "--include-undecided",
            help="With --unreviewed, also those that the semantic check is unsure of.",
        ),
    ] = False,
    dry_run: Annotated[
        Path | None, Option(metavar="DIR", help="Write the files here, and upload nothing.")
    ] = None,
    path: opt.FilesFrom = None,
) -> None:
    """Upload the accepted instructions to the Hugging Face Hub, each dataset as a config."""
    with progress_bar() as progress:
        published = publish(
            datasets,
            repo,
            search=[path] if path else [],
            public=public,
            unreviewed=unreviewed,
            include_undecided=include_undecided,
            dry_run=dry_run,
            progress=progress,
        )
    for name, config in published.configs.items():
        say(f"{name}: {_summary(config)}")
    if any(UNDECIDED in config.left_out for config in published.configs.values()):
        say(HOW_TO_SETTLE)
    if published.commit:
        seen_by = "public" if public else "private"
        say(f"Published to {published.place} ({seen_by}, commit {published.commit[:8]}).")
        suggest("eval", f"hf:{repo}", "--model", "MODEL")
    else:
        say(f"Wrote {published.place}, and uploaded nothing.")
        flags = ["--public"] * public + ["--unreviewed"] * unreviewed
        flags += ["--include-undecided"] * include_undecided
        suggest("publish", *datasets, "--repo", repo, *flags, *(["--from", path] if path else []))


def _summary(config: Config) -> str:
    census = config.census
    kinds = {
        "accepted by a person": census.accepted_by_person,
        "accepted by a model or script": census.accepted_by_machine,
        "unreviewed": census.pending,
    }
    standing = tally({kind: number for kind, number in kinds.items() if number})
    files = f", with {counted(len(config.files), 'file')} for grading" if config.files else ""
    left_out = f" Left out: {tally(config.left_out)}." if config.left_out else ""
    instructions = counted(census.total, "instruction")
    return f"{instructions} ({standing}){files}.{left_out} The split is `{config.split}`."
