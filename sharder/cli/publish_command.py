import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, confirm

from sharder.cli.flags import DATASET_HELP
from sharder.cli.output import progress_bar, say, suggest
from sharder.errors import SharderError
from sharder.hub.privacy import NO_COLUMN, NotAgreed, flag
from sharder.hub.repository import Config
from sharder.hub.staging import tally
from sharder.store.readiness import HOW_TO_SETTLE, UNDECIDED
from sharder.support.printing import counted, printable
from sharder.workflows.publish import publish


def command(
    datasets: Annotated[list[str], Argument(metavar="DATASET...", help=DATASET_HELP)],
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
    share: Annotated[
        list[str] | None,
        Option(
            metavar="NAME", help="Publish this column, field or file of your own. Repeat for more."
        ),
    ] = None,
    dry_run: Annotated[
        Path | None, Option(metavar="DIR", help="Write the files here, and upload nothing.")
    ] = None,
    path: Annotated[
        Path | None,
        Option("--from", metavar="PATH", help="Where the databases are, if not in data/raw/."),
    ] = None,
) -> None:
    """Upload the accepted instructions to the Hugging Face Hub, each dataset as a config."""
    agreed, published = list(share or ()), None
    while published is None:
        try:
            with progress_bar() as progress:
                published = publish(
                    datasets,
                    repo,
                    search=[path] if path else [],
                    public=public,
                    unreviewed=unreviewed,
                    include_undecided=include_undecided,
                    share=agreed,
                    dry_run=dry_run,
                    progress=progress,
                )
        except NotAgreed as question:
            if not all(stream and stream.isatty() for stream in (sys.stdin, sys.stderr)):
                raise
            agreed += _ask(question)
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
        flags += [word for name in agreed for word in ("--share", name)]
        suggest("publish", *datasets, "--repo", repo, *flags, *(["--from", path] if path else []))


def _ask(question: NotAgreed) -> list[str]:
    """The names that the user says yes to."""
    say(str(question))
    agreed = []
    for part in question.parts:
        example = f", such as {part.example}" if part.example else ""
        if confirm(printable(f"Publish {part.name}{example}?"), default=False, err=True):
            agreed.append(part.name)
        elif part.kind == "needed":
            raise SharderError(f"Nothing was published, as that needs {flag(part.name)}.")
    columns = {part.name for part in question.parts if part.kind == "column"}
    return [*agreed, NO_COLUMN] if columns and columns.isdisjoint(agreed) else agreed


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
