"""A Hugging Face chat model, run in this process: from a request to tokens, and back to a reply."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2

from sharder.errors import RequestRefused, Stop
from sharder.models.adjustments import BROKEN_CALL, NO_SYSTEM_ROLE
from sharder.models.base import Reply, Request, said, without_system_role
from sharder.models.parameters import LIMIT_NAMES
from sharder.models.prices import FREE
from sharder.models.reasoning import split_reasoning, visible
from sharder.models.spec import LOCAL, ModelSpec, Transport
from sharder.models.transports.completion import read_message
from sharder.models.transports.local_calls import CallFormat, call_format, for_template
from sharder.records import Json, digest

if TYPE_CHECKING:
    from sharder.models.transports.generation import Generator

SAMPLING = ("temperature", "top_p", "top_k", "min_p", "typical_p", "repetition_penalty")
_PROBE = "\N{SNOWMAN}probe"


class Local(Transport):
    """Generates for concurrent requests in one batch, on a GPU if there is one."""

    def __init__(self, spec: ModelSpec) -> None:
        self.name, self.price, self._location = spec.name, FREE, spec.name.removeprefix(LOCAL)
        self.address = _weights_address(self._location)
        self.generator: Generator | None = None
        self._loading = asyncio.Lock()

    async def complete(self, request: Request) -> Reply:
        async with self._loading:  # so that only one request takes up a thread with it
            generator = self.generator = self.generator or await asyncio.to_thread(self._load)
        variables = {k: v for k, v in request.params.items() if k not in SAMPLING + LIMIT_NAMES}
        prompt = render(self.name, generator.tokenizer, request, variables)
        if (room := generator.window - (size := len(prompt.tokens))) <= 0:
            raise RequestRefused(
                "context_length", f"{size} tokens do not fit in {generator.window}"
            )
        limit = int(min(request.max_tokens, room))
        tokens, end, cached = await generator.write(prompt.tokens, limit, _sampling(request))
        reply = read_reply(generator.tokenizer, prompt, tokens, end)
        has_no_room = reply.cut_off and limit < request.max_tokens and not request.schema
        return reply.replace(
            model=self._served_name(generator),
            refusal="context_length" if has_no_room else reply.refusal,
            input_tokens=size,
            cached_tokens=cached,
            output_tokens=len(tokens),
            cost=0.0,
            adjustments=prompt.adjustments + reply.adjustments,
        )

    def _served_name(self, generator: "Generator") -> str:
        """A run holds a label to it, and so to one precision."""
        # A report may be shared, and a folder's path may be private.
        name = Path(self._location).absolute().name if self.address else self._location
        commit = f"@{generator.commit[:12]}" if generator.commit else ""
        return f"{name}{commit} in {generator.precision}"

    def _load(self) -> "Generator":
        from sharder.models.transports.generation import generator_for  # torch takes seconds

        return generator_for(self._location, self.address)


@dataclass(frozen=True)
class TokenPrompt:
    text: str
    tokens: list[int]
    opens_reasoning: bool
    """It ends in an opening tag, so the reply starts with reasoning that nothing marks."""
    adjustments: tuple[str, ...]
    calls: CallFormat | None
    """Only if they are run. Other calls stay text, which their task reads."""


def render(model: str, tokenizer: Any, request: Request, params: Json) -> TokenPrompt:
    """`params` are the template's variables, given bare or as `chat_template_kwargs`.

    A template ignores what it does not know, without a word. So all that it is given is looked for.
    """
    tools = list(request.tools) or None
    variables = _variables(model, tokenizer.get_chat_template(tools=tools), params)

    def apply(messages: Sequence[object], add_generation_prompt: bool = True) -> str:
        options = variables | {"tools": tools, "add_generation_prompt": add_generation_prompt}
        text: str = tokenizer.apply_chat_template(messages, tokenize=False, **options)
        return text

    def keeps_system_role() -> bool:
        try:
            return _PROBE in apply([said("system", _PROBE), said("user", "Hello.")])
        except jinja2.TemplateError:
            return False

    calls = call_format(tokenizer, apply, request.tools) if request.runs_tools else None
    if request.runs_tools and not calls:
        raise _cannot_call(model)
    messages = list(request.messages)
    moved = messages[0]["role"] == "system" and not keeps_system_role()
    try:
        text = apply(for_template(without_system_role(messages) if moved else messages, calls))
        opening = apply([said("user", _PROBE)]).rpartition(_PROBE)[2]
    except jinja2.TemplateError as error:
        raise Stop(f"The chat template of {model} refuses a prompt: {error}") from error
    if not all(tool["function"]["name"] in text for tool in request.tools):
        if request.runs_tools:
            raise _cannot_call(model)
        raise Stop(f"The chat template of {model} takes no tools. Leave out --native-tools.")
    return TokenPrompt(
        text,
        tokenizer.encode(text, add_special_tokens=False),
        opens_reasoning=_PROBE not in visible(opening + _PROBE),
        adjustments=(NO_SYSTEM_ROLE,) * moved,
        calls=calls,
    )


def _cannot_call(model: str) -> Stop:
    return Stop(
        f"{model} cannot use tools here: its chat template has none, or writes calls in a form "
        "that its tokenizer has no response_template for. If the model can call tools, serve it "
        "with vLLM or Ollama, and give --base-url."
    )


def read_reply(tokenizer: Any, prompt: TokenPrompt, tokens: list[int], end: int | None) -> Reply:
    """`end` is the token after `tokens`, which ended the turn. None if the reply was cut off."""
    reply = _read_text(tokenizer, prompt, tokens, cut_off=end is None)
    if not prompt.calls or end is None:
        return reply
    message = prompt.calls.read(prompt.text, tokenizer.decode(tokens), tokenizer.decode([end]))
    if message is None:
        return reply.replace(adjustments=(BROKEN_CALL,))
    return read_message(message) if message["tool_calls"] else reply


def _read_text(tokenizer: Any, prompt: TokenPrompt, tokens: list[int], *, cut_off: bool) -> Reply:
    # The markers around reasoning may be special tokens, which are left out otherwise.
    if split_reasoning(marked := tokenizer.decode(tokens))[0]:
        return Reply.of(marked, cut_off=cut_off)
    text = tokenizer.decode(tokens, skip_special_tokens=True)
    if cut_off and prompt.opens_reasoning:
        return Reply(raw="", reasoning=text, cut_off=True)
    return Reply.of(text, cut_off=cut_off)


def _variables(model: str, template: str, params: Json) -> Json:
    variables = dict(params)
    if isinstance(params.get("chat_template_kwargs"), dict):
        variables |= variables.pop("chat_template_kwargs")
    code = " ".join(re.findall(r"\{[{%].*?[%}]\}", template, re.DOTALL))
    if unknown := [name for name in variables if name not in re.findall(r"\w+", code)]:
        raise Stop(
            f"{model} takes no parameter {', '.join(unknown)}. A local model takes sampling "
            "parameters, such as top_p, and the variables of its chat template."
        )
    return variables


def _sampling(request: Request) -> Json:
    """The arguments of `generate`."""
    # As OpenAI does, sample from the whole distribution, whatever the model's defaults are.
    usual = {"top_k": 0, "top_p": 1.0, "min_p": None, "repetition_penalty": 1.0}
    chosen = {name: value for name, value in request.params.items() if name in SAMPLING}
    options: Json = usual | {"temperature": request.temperature} | chosen
    for name in ("temperature", "repetition_penalty"):  # transformers refuses 1 for 1.0
        if isinstance(options[name], int):
            options[name] = float(options[name])
    return options | {"do_sample": bool(options["temperature"])}


def _weights_address(repo_or_folder: str) -> str | None:
    """It changes with the files of a folder. A repository has none."""
    files = sorted(filter(Path.is_file, Path(repo_or_folder).glob("*")))
    versions = [(file.name, file.stat().st_mtime_ns) for file in files]
    return f"weights {digest(versions)[:12]}" if files else None
