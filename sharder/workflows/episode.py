"""`sharder.Episode`: one conversation, stepped by your own code."""

from typing import Any

from sharder.benchmark.simulation.episode import BaseEpisode, ReplyLike, Step
from sharder.benchmark.simulation.recipe import Recipe
from sharder.benchmark.simulation.registry import setting_named
from sharder.jobs.job import Job
from sharder.jobs.options import USUAL, Grading
from sharder.models.base import Message
from sharder.models.budget import Usage
from sharder.models.spec import ModelLike
from sharder.store.dataset import Dataset
from sharder.support.event_loop import run_async, run_sync
from sharder.tasks.registry import task_of
from sharder.workflows.open_dataset import DatasetLike, open_dataset


class Episode(BaseEpisode):
    """A conversation in which you supply the assistant's replies.

        episode = Episode("gsm8k", "gsm8k/7", setting="sharded")
        step = episode.step(answer(episode.reset()))
        while not step.done:
            step = episode.step(answer(step.messages))

    It writes nothing to disk. To make many, open the dataset once with `open_dataset`.
    `user` is a model, and `grading` has the fields of `Grading`, such as `judge`. `repeat` seeds
    Shuffle-Concat's order and Revised's mistake. In Revised, `reset` raises `SharderError` if no
    value can be mistaken.
    With `Recipe(native_tools=True)`, send `episode.tools` too, and step with the whole message.
    """

    def __init__(
        self,
        dataset: DatasetLike,
        id: str,
        setting: str = "sharded",
        *,
        user: ModelLike | None = None,
        recipe: Recipe | None = None,
        repeat: int = 0,
        **grading: Any,
    ) -> None:
        options, recipe = Grading(**grading), recipe or Recipe()
        opened = dataset if isinstance(dataset, Dataset) else open_dataset(dataset, options.search)
        job = Job(options, USUAL, opened.files, None, user=user, protocol=recipe.protocol)
        instruction = opened[id]
        task_of(instruction).prepare(instruction, job.grader.scoring)
        super().__init__(
            job, instruction, setting_named(setting), recipe, assistant="assistant", repeat=repeat
        )

    @property
    def usage(self) -> dict[str, Usage]:
        """What the user model and the judge have cost this episode, by role."""
        return dict(self._job.budget.by_role)

    def reset(self) -> list[Message]:
        """Start the conversation, or start it again. Returns what the assistant sees first."""
        return run_sync(super().areset())

    def step(self, reply: ReplyLike) -> Step:
        """Grade the assistant's reply, and let the user speak again if there is more to say."""
        return run_sync(super().astep(reply))

    async def areset(self) -> list[Message]:
        return await run_async(super().areset())

    async def astep(self, reply: ReplyLike) -> Step:
        return await run_async(super().astep(reply))
