import gc
import sys
from dataclasses import asdict, replace
from itertools import takewhile
from typing import Annotated

from typer import Argument, BadParameter, Context, Option

from sharder.cli.flags import Without, typed_flags
from sharder.cli.output import console, emit, say, say_usage, suggest
from sharder.cli.servers import JUDGE_FIELDS, USER_FIELDS, Servers
from sharder.cli.summaries import estimate_text, some_of, suggest_after
from sharder.errors import SharderError
from sharder.jobs.options import Resources
from sharder.review.decisions import Decision, Reviewer, ReviewSession, decide, only_a_copy
from sharder.review.jobs import Redrafter
from sharder.review.merging import Agreement, merge_reviews
from sharder.review.queue import Filter, by_doubt, draw, estimates
from sharder.store.dataset import Dataset
from sharder.store.places import HUB
from sharder.store.readiness import Census
from sharder.support.printing import counted
from sharder.workflows.open_dataset import open_dataset


def _ids(flag: str, help: str) -> object:
    return Option(flag, metavar="ID", help=f"{help} It can be repeated.")


def command(
    ctx: Context,
    dataset: Annotated[
        str, Argument(metavar="DATASET", help="A name in data/sharded/, or a path.")
    ],
    servers: Annotated[Servers, Without("rpm", *JUDGE_FIELDS, *USER_FIELDS)],
    resources: Annotated[Resources, Without("concurrency", "batch", "ray")],
    # An option takes one value, so the copies after the first arrive as arguments.
    more_copies: Annotated[
        list[str] | None, Argument(metavar="COPY", help="The other copies, after --merge.")
    ] = None,
    flagged: Annotated[
        bool,
        Option("--flagged", help="Only those that failed a check, or are undecided or disputed."),
    ] = False,
    pending: Annotated[
        bool, Option("--pending", help="Leave out those that a model or a script has decided.")
    ] = False,
    everything: Annotated[
        bool, Option("--all", help="Also those already accepted or rejected.")
    ] = False,
    task: Annotated[str | None, Option(metavar="NAME", help="Only those of this task.")] = None,
    only: Annotated[
        list[str] | None, _ids("--id", "Only this instruction, even if already reviewed.")
    ] = None,
    sample: Annotated[
        int | None,
        Option(
            min=1, metavar="N", help="N pending ones at random, to estimate how many are faulty."
        ),
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="The seed of --sample.")] = 0,
    reviewer: Annotated[
        str | None,
        Option(metavar="NAME", help="The reviewer's name, if it is a model or a script."),
    ] = None,
    accept: Annotated[
        list[str] | None, _ids("--accept", "Accept this id without opening the screen.")
    ] = None,
    reject: Annotated[
        list[str] | None, _ids("--reject", "Reject this id without opening the screen.")
    ] = None,
    reason: Annotated[str, Option(metavar="TEXT", help="Why, for --accept and --reject.")] = "",
    model: Annotated[
        str | None, Option(metavar="M", help="A model to ask for new drafts, with the key w.")
    ] = None,
    merge: Annotated[
        list[str] | None,
        Option(metavar="COPY...", help="Take in the reviews and edits of reviewers' copies."),
    ] = None,
    as_json: Annotated[
        bool, Option("--json", help="With --merge, print the outcome as one line of JSON.")
    ] = False,
) -> None:
    """Accept, reject and edit instructions, the most doubtful first. Press ? for the keys.

    It shows those that no person has accepted or rejected. Each action is saved at once.
    """
    if dataset.startswith(HUB):
        raise only_a_copy(dataset)
    choices = [bool(accept or reject), bool(only), bool(sample), everything]
    if sum(choices) > 1 or (pending and everything):
        raise BadParameter(
            "give only one of --accept/--reject, --id, --sample, --pending and --all"
        )
    if merge:
        if others := {f for f in typed_flags(ctx) if f.startswith("-")} - {"--merge", "--json"}:
            raise BadParameter(f"--merge takes whole copies as they are, with no {min(others)}")
        if any(word.startswith("--merge") for word in takewhile(dataset.__ne__, ctx.meta["typed"])):
            raise BadParameter("name the dataset first: sharder review DATASET --merge COPY...")
        _merge(dataset, [*merge, *(more_copies or [])], as_json)
        return
    if more_copies or "--json" in typed_flags(ctx):
        raise BadParameter(f"{more_copies[0] if more_copies else '--json'} needs --merge")
    with open_dataset(dataset) as opened:
        if accept or reject:
            _decide_by_id(
                opened, accept or [], reject or [], Reviewer(reviewer or "script"), reason
            )
            suggest("status", dataset)
            return
        _need_terminal(dataset)
        who = Reviewer(reviewer) if reviewer else Reviewer.at_keyboard()
        waiting = Filter(flagged, task, "pending" if pending or reviewer else "unconfirmed")
        wanted = replace(waiting, scope="all") if everything else waiting
        ids = _queue(opened, wanted, only, sample, seed)
        session = ReviewSession(opened, ids, replace(who, sampling=bool(sample)))
        servers.check_params(has_model=bool(model))
        redrafter = Redrafter(servers.spec(model, "--model"), opened, resources) if model else None
        if ids:
            _review(session, redrafter)
    _summarize(session, dataset)


def _merge(name: str, copies: list[str], as_json: bool) -> None:
    dataset = open_dataset(name)
    merged = merge_reviews(dataset, copies)
    if as_json:
        emit({"added": merged.added, "disputed": merged.disputed, **asdict(merged.agreement)})
    else:
        say(f"Added {counted(merged.added, 'review')} to {dataset.path}.")
        console().print(_agreement_text(merged.agreement), soft_wrap=True)
    if ids := merged.disputed:
        say(f"{len(ids):,} disputed, and held back until settled: {some_of(ids)}.", "yellow")
    suggest_after(Census.of(dataset), name)


def _agreement_text(found: Agreement) -> str:
    if found.share is None:
        return "No instruction has two independent reviews, so there is no agreement to measure."
    alpha = "undefined, as all reviews say the same"
    if found.alpha is not None:
        alpha = f"{found.alpha:.2f}"
    return (
        f"On the {counted(found.instructions, 'instruction')} that two or more reviewed, "
        f"{found.share:.0%} of pairs of reviewers agree. Krippendorff's alpha is {alpha}."
    )


def _decide_by_id(
    dataset: Dataset, accept: list[str], reject: list[str], reviewer: Reviewer, reason: str
) -> None:
    if both := set(accept) & set(reject):
        raise BadParameter(f"{min(both)} cannot be both accepted and rejected")
    decisions: dict[str, Decision] = dict.fromkeys(accept, "accept")
    decisions.update(dict.fromkeys(reject, "reject"))
    # All are looked up first, so that a mistyped id changes nothing.
    for instruction in [dataset[id] for id in decisions]:
        decide(dataset, instruction, decisions[instruction.id], reviewer, reason)
    say(f"{len(set(accept)):,} accepted and {len(set(reject)):,} rejected, by {reviewer.name}.")


def _need_terminal(name: str) -> None:
    if not all(stream and stream.isatty() for stream in (sys.stdin, sys.stderr)):
        raise SharderError(
            "The review screen needs a terminal. From a script, decide by id: "
            f"sharder review {name} --accept ID --reject ID --reviewer NAME"
        )


def _queue(
    dataset: Dataset, wanted: Filter, only: list[str] | None, sample: int | None, seed: int
) -> list[str]:
    if only:
        return [dataset[id].id for id in dict.fromkeys(only)]
    if sample:
        drawn = draw(dataset, sample, seed, wanted.task, wanted.flagged).ids
        ids = [id for id in drawn if id in dataset and dataset[id].review == "pending"]
        if drawn and not ids:
            say("This sample is finished. Raise --sample to go on, or draw anew with --seed.")
            return []
    else:
        ids = by_doubt(dataset, wanted)
    if not ids:
        tasks = sorted({instruction.task for instruction in dataset})
        if wanted.task not in (None, *tasks):
            raise SharderError(
                f"{dataset.path} has no {wanted.task} task, only {', '.join(tasks)}."
            )
        say(f"No {'failed or undecided ' * wanted.flagged}instruction is waiting for a review.")
    return ids


def _review(session: ReviewSession, redrafter: Redrafter | None) -> None:
    # Collecting among the objects of imported modules delays the first screen, and then keys.
    gc.disable()
    from sharder.review.screen.app import ReviewApp

    app = ReviewApp(session, redrafter)
    gc.freeze()
    gc.enable()
    app.run(mouse=False)  # so that the terminal's own selecting and copying work
    counts = session.counts
    say(f"{counts['accept']:,} accepted, {counts['reject']:,} rejected, {counts['edit']:,} edited.")
    say_usage({"drafter": app.usage} if app.usage.requests else {})
    if app.return_code:
        raise SharderError("The review screen failed. What was done until then is saved.")


def _summarize(session: ReviewSession, name: str) -> None:
    dataset = session.dataset
    for estimate in estimates(dataset) if session.reviewer.sampling else ():
        say(estimate_text(estimate))
    edited = Census.of(dataset[id] for id in session.edited if id in dataset)
    if edited.unchecked:
        say(f"The checks had not finished on {counted(edited.unchecked, 'edited instruction')}.")
        suggest("validate", name)
    else:
        suggest_after(Census.of(dataset), name)
