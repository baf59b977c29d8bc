"""The options that every job has."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from pathlib import Path
from typing import Annotated

from pydantic import NonNegativeFloat

from sharder.models.spec import ModelLike
from sharder.support.options import Count, Flag, option_group
from sharder.support.progress import SILENT, Progress


@option_group
class Grading:
    """Grading."""

    _: KW_ONLY
    judge: Annotated[ModelLike | None, Flag("M", "--judge-model")] = None
    """A model to decide what rules cannot: an unclear reply, free text, a doubt about shards."""
    scorers: Annotated[Sequence[str], Flag("MODULE:NAME", "--scorer")] = ()
    """Your own scorer, if a dataset was built with one. Repeat for more."""
    environment: Annotated[str | None, Flag("MODULE:NAME")] = None
    """Your own world for an agent: a class whose methods are its tools, and which scores it."""
    search: Annotated[Sequence[Path], Flag("PATH", "--from")] = ()
    """Where the databases are, if not in data/raw/."""
    unsafe_no_sandbox: Annotated[bool, Flag()] = False
    """Run the model's code even if there is no sandbox."""


@option_group
class Resources:
    """Speed and cost. None of this changes a result, so it may differ between commands."""

    concurrency: Annotated[Count, Flag("N")] = 8
    """The most requests at once."""
    _: KW_ONLY
    max_cost: Annotated[NonNegativeFloat | None, Flag("DOLLARS")] = None
    """Stop at this cost. Earlier spending on the run or dataset counts."""
    batch: Annotated[bool, Flag()] = False
    """Use the endpoint's batch API: half the price, but hours or days."""
    ray: Annotated[str | None, Flag("ADDRESS")] = None
    """Score, check and run local models on a Ray cluster."""
    progress: Progress = SILENT


USUAL = Resources()
