"""Conversations as rollouts for TRL's `GRPOTrainer`. Only the assistant's tokens are trained."""

import asyncio
import json
import logging
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import datasets
from accelerate.utils import gather_object
from transformers import ProcessorMixin
from trl.chat_template_utils import add_response_schema
from trl.data_utils import prepare_multimodal_messages

from sharder.benchmark.runs.selection import playable
from sharder.benchmark.simulation.episode import Step
from sharder.benchmark.simulation.recipe import Recipe
from sharder.errors import RequestFailed, ScoringError
from sharder.models.base import Limit, Message, Reply, Request, said
from sharder.models.transports.local import TokenPrompt, read_reply, render
from sharder.models.transports.local_calls import for_template
from sharder.records import Json
from sharder.sources.sampling import split_of
from sharder.support.event_loop import run_sync
from sharder.workflows.episode import Episode
from sharder.workflows.open_dataset import DatasetLike, open_dataset

if TYPE_CHECKING:
    from trl import GRPOTrainer

log = logging.getLogger(__name__)

Reward = Callable[[list[Step]], float]
"""From the steps of a finished conversation, one for each reply."""

_REPLY = "sharder_reply_mark"  # JSON might escape anything but ASCII


class Rollouts:
    """Plays a dataset's conversations with the model that is being trained.

        rollouts = Rollouts("gsm8k-train", lambda steps: steps[-1].score / 100)
        GRPOTrainer(
            model,
            train_dataset=rollouts.prompts,
            rollout_func=rollouts.play,
            reward_funcs=rollouts.reward,
        )

    `setting` and the other arguments are those of `Episode`.
    """

    def __init__(
        self,
        dataset: DatasetLike,
        reward: Reward,
        setting: str = "sharded",
        include_undecided: bool = False,
        **options: Any,
    ) -> None:
        self._dataset = opened = open_dataset(dataset, options.pop("search", ()))
        self._reward, self._setting, self._options = reward, setting, options
        recipe = options.get("recipe") or Recipe()
        ids = [one.id for one in playable(opened, setting, recipe, include_undecided)]
        for id in ids:
            self._episode(id, 0)  # finds what could not be scored
        if tests := sum(split_of(opened[id]) == "test" for id in ids):
            log.warning("%s: training on %s instructions of a test split.", opened.name, tests)
        # TRL hands a rollout function nothing but the prompts, so each holds an instruction's id.
        self.prompts = datasets.Dataset.from_dict({"prompt": [[said("user", id)] for id in ids]})

    def play(self, prompts: list[list[Message]], trainer: "GRPOTrainer") -> Json:
        """One conversation for each prompt. They advance together, a batch of replies a turn."""
        repeat, codec = trainer.state.global_step, _Codec(trainer)
        rollouts = [_Rollout(self._episode(one[0]["content"], repeat), codec) for one in prompts]
        while _goes_on(trainer, waiting := [one for one in rollouts if not one.done]):
            contexts = [rollout.prompt.tokens + rollout.tokens.ids for rollout in waiting]
            # TRL has no public way to sample from token ids with the backend that it was given.
            replies, logprobs, _ = trainer._generate_single_turn(contexts, None, {}, 1)
            run_sync(_step_all(waiting, replies, logprobs or [None] * len(waiting)))
        return {
            "prompt_ids": [rollout.prompt.tokens for rollout in rollouts],
            "completion_ids": [rollout.tokens.ids for rollout in rollouts],
            "env_mask": [rollout.tokens.mask for rollout in rollouts],
            "logprobs": [one.tokens.logprobs for one in rollouts] if trainer.use_vllm else None,
            "steps": [None if rollout.failed else rollout.steps for rollout in rollouts],
        }

    def reward(self, steps: list[list[Step] | None], **_: object) -> list[float | None]:
        """A conversation that could not be scored has none, so TRL leaves it out of its group."""
        return [None if played is None else self._reward(played) for played in steps]

    def _episode(self, id: str, repeat: int) -> Episode:
        return Episode(self._dataset, id, self._setting, repeat=repeat, **self._options)


def _goes_on(trainer: "GRPOTrainer", waiting: "list[_Rollout]") -> bool:
    """Where processes share a vLLM, each must ask for replies, if only for none, until all end."""
    args = trainer.args
    if trainer.use_vllm and (args.vllm_mode == "server" or args.vllm_tensor_parallel_size > 1):
        return any(gather_object([bool(waiting)]))
    return bool(waiting)


class _ProcessorAsTokenizer:
    """A processor's tokenizer, with the processor's chat template, which may read only parts."""

    def __init__(self, processor: Any) -> None:
        self._processor = processor

    def __getattr__(self, name: str) -> Any:
        return getattr(self._processor.tokenizer, name)

    def get_chat_template(self, tools: object) -> Any:
        return self._processor.chat_template

    def apply_chat_template(self, messages: list[Message], **options: Any) -> Any:
        return self._processor.apply_chat_template(prepare_multimodal_messages(messages), **options)


def _tokenizer_of(processing_class: Any) -> Any:
    """A checkpoint that also takes images comes with a processor, which holds its tokenizer."""
    if not isinstance(processing_class, ProcessorMixin):
        return processing_class
    if processing_class.chat_template:
        return _ProcessorAsTokenizer(processing_class)
    return processing_class.tokenizer


class _Codec:
    """Between messages and tokens, by the model's chat template."""

    def __init__(self, trainer: "GRPOTrainer") -> None:
        self._processing_class = trainer.processing_class
        self._tokenizer = _tokenizer_of(trainer.processing_class)
        self._variables, self._ends = trainer.chat_template_kwargs, trainer.eos_token_ids

    def opening(self, request: Request) -> TokenPrompt:
        """The prompt that the model gets as `local:` in `sharder eval`."""
        if request.runs_tools and not getattr(self._tokenizer, "response_template", None):
            self._borrow_response_template()
        return render(self._tokenizer.name_or_path, self._tokenizer, request, self._variables)

    def _borrow_response_template(self) -> None:
        # TRL's reads gpt-oss's calls as a history has them, and misses those that the model writes.
        if "<|channel|>" not in str(self._processing_class.chat_template):
            with suppress(ValueError):  # TRL does not know this chat template
                add_response_schema(self._processing_class)

    def reply(self, ids: list[int], opening: TokenPrompt) -> Reply:
        tokens, end = (ids[:-1], ids[-1]) if ids[-1] in self._ends else (ids, None)
        return read_reply(self._tokenizer, opening, tokens, end)

    def between_replies(
        self, reply: list[int], request: Request, opening: TokenPrompt
    ) -> list[int]:
        """What follows a reply, up to the one that `request` asks for: results, or a user's turn.

        The sampled tokens must stay as they are, so the history is never encoded again.
        """
        messages = request.messages
        last = max(at for at, one in enumerate(messages) if one["role"] == "assistant")
        chat = [said("user", "Hello."), _stand_in(messages[last]), *messages[last + 1 :]]
        text = self._tokenizer.apply_chat_template(
            for_template(chat, opening.calls),
            tools=list(request.tools) or None,
            add_generation_prompt=True,
            tokenize=False,
            **self._variables,
        ).partition(_REPLY)[2]
        if "tool_calls" in messages[last]:  # the model has closed its calls, and then its turn
            ends = (re.escape(self._tokenizer.decode([end])) for end in self._ends)
            text = re.split("|".join(ends), text, maxsplit=1)[-1]
        elif reply[-1] in self._ends:  # the model has closed its turn itself
            text = text.lstrip().removeprefix(self._tokenizer.decode(reply[-1:]))
        return list(self._tokenizer.encode(text, add_special_tokens=False))


def _stand_in(reply: Message) -> Message:
    """With a mark as the last thing that it says. A template may need its calls' names."""
    if "tool_calls" not in reply:
        return said("assistant", _REPLY)
    *others, last = reply["tool_calls"]
    marked = last["function"] | {"arguments": json.dumps({"text": _REPLY})}
    return {
        "role": "assistant",
        "content": "",
        "tool_calls": [*others, last | {"function": marked}],
    }


@dataclass
class _Tokens:
    """All that follows the opening prompt."""

    ids: list[int] = field(default_factory=list)
    mask: list[int] = field(default_factory=list)
    """1 for a token that the model sampled."""
    logprobs: list[float] = field(default_factory=list)
    """Only vLLM gives them."""

    def add(self, ids: list[int], *, sampled: bool, logprobs: list[float] | None = None) -> None:
        self.ids += ids
        self.mask += [int(sampled)] * len(ids)
        self.logprobs += logprobs or [0.0] * len(ids)


class _Rollout:
    def __init__(self, episode: Episode, codec: _Codec) -> None:
        self._episode, self._codec = episode, codec
        episode.reset()
        self.prompt, self.tokens = codec.opening(episode.request(Limit())), _Tokens()
        self.steps: list[Step] = []
        self.failed = False

    @property
    def done(self) -> bool:
        return self.failed or self._episode.done

    async def step(self, reply: list[int], logprobs: list[float] | None) -> None:
        self.tokens.add(reply, sampled=True, logprobs=logprobs)
        try:
            step = await self._episode.astep(self._codec.reply(reply, self.prompt))
        except (ScoringError, RequestFailed) as error:
            log.warning("A conversation on %s gets no reward: %s", self._episode.trial.id, error)
            self.failed = True
            return
        self.steps.append(step)
        if not step.done:
            between = self._codec.between_replies(
                reply, self._episode.request(Limit()), self.prompt
            )
            self.tokens.add(between, sampled=False)


async def _step_all(
    rollouts: list[_Rollout], replies: list[list[int]], logprobs: Sequence[list[float] | None]
) -> None:
    """At once, since tests, a judge and a user model all take time."""
    await asyncio.gather(*map(_Rollout.step, rollouts, replies, logprobs))
