"""`sharder.Episode`: one conversation, stepped by your own code."""

from functools import partial
from typing import Any, Self

from sharder.benchmark.simulation.episode import BaseEpisode, Step
from sharder.benchmark.simulation.forks import Fork
from sharder.benchmark.simulation.recipe import Recipe
from sharder.benchmark.simulation.registry import setting_named
from sharder.errors import SharderError
from sharder.jobs.job import Job
from sharder.jobs.options import USUAL, Grading
from sharder.models.base import Message
from sharder.models.budget import Usage
from sharder.models.spec import ModelLike
from sharder.models.transports.completion import ReplyLike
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
    If `episode.tools` has any, send them too, and step with the whole message.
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
        self._new_job = partial(
            Job, options, USUAL, opened.files, None, user=user, protocol=recipe.protocol
        )
        job, instruction = self._new_job(), opened[id]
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

    def fork(self, turn: int | None = None, *, drop: bool = False) -> Self:
        """A copy that goes on alone from here. Its `messages` are what the assistant sees next.

        With `turn`, counted from 1, it goes back to before that reply, and the user's later turns
        come as they did here. Step it with another reply, or `drop` the reply altogether.
        """
        if turn is None and not drop:
            return self._branch(self._new_job(), None)
        state = self._current
        if not 1 <= (turn or 0) <= len(state.turns) - (drop and not state.waiting):
            wanted = "that the user has spoken after" if drop else "that has a reply"
            raise SharderError(f"Give a turn {wanted}. So far there are {len(state.turns)}.")
        return self._branch(self._new_job(), Fork.at(turn or 0, drop=drop))

    async def areset(self) -> list[Message]:
        return await run_async(super().areset())

    async def astep(self, reply: ReplyLike) -> Step:
        return await run_async(super().astep(reply))
