"""The token limit of each assistant in a run. It is decided once, and can only be raised."""

from collections.abc import Iterable

from sharder.benchmark.runs.folder import Run, RunManifest
from sharder.benchmark.simulation.conversation import as_messages
from sharder.benchmark.simulation.episode import BaseEpisode
from sharder.errors import RequestFailed, RequestRefused, Stop
from sharder.models.base import Model, Request, said
from sharder.models.gate import NoMeasurement
from sharder.models.receipts import request_key
from sharder.models.token_limit import (
    PAPER_REASONING_TOKENS,
    PAPER_TOKENS,
    Limit,
    reasons,
)
from sharder.store.cache import Cache


async def papers_limit(assistant: Model, episodes: Iterable[BaseEpisode]) -> int:
    """A name does not tell whether a model reasons, so the run's first request finds out."""
    problem: Exception | None = None
    for episode in episodes:
        await episode.areset()
        try:
            reply = await assistant.complete(episode.request(Limit(PAPER_TOKENS)))
        except NoMeasurement as error:
            if not reasons(error.reply):
                problem = error
                continue
            reply = error.reply
        except (RequestFailed, RequestRefused) as error:
            problem = error
            continue
        return PAPER_REASONING_TOKENS if reasons(reply) else PAPER_TOKENS
    raise Stop(f"Stopped, since the first requests to {assistant.name} got no answer: {problem}")


def with_limits_of_format_1(run: Run, manifest: RunManifest) -> RunManifest:
    """It recorded none, but they are part of the keys of its replies."""
    unknown = manifest.assistants - manifest.token_limits.keys()
    if not unknown or manifest.conditions.max_tokens or not run.requests_file.exists():
        return manifest
    systems = {(s.instruction.id, s.instruction.content): s.system for s in run.snapshots()}
    limits: dict[str, int] = {}
    with Cache(run.requests_file) as cache:
        for one in run.every_conversation():
            if (label := (trial := one.trial).model) in unknown - limits.keys() and one.turns:
                opening = as_messages(systems[trial.id, trial.content], ())
                request = Request(
                    [*opening, said("user", one.turns[0].user.message)],
                    temperature=manifest.conditions.temperature,
                    max_tokens=PAPER_REASONING_TOKENS,
                    sample=trial.sample,
                )
                reasoned = request_key(label, label, request) in cache
                limits[label] = PAPER_REASONING_TOKENS if reasoned else PAPER_TOKENS
    return manifest.replace(token_limits=manifest.token_limits | limits)
