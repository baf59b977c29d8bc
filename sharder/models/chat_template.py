"""From a request to a local model's tokens, by its own chat template, and back to a reply.

A template ignores what it does not know, without a word. So whatever it was given is looked for.
"""

import re
from dataclasses import dataclass
from typing import Any

import jinja2

from sharder.errors import Stop
from sharder.models.adjustments import NO_SYSTEM_ROLE
from sharder.models.base import Message, Reply, Request, said, without_system_role
from sharder.models.reasoning import split_reasoning, visible
from sharder.records import Json

_PROBE = "\N{SNOWMAN}probe"


@dataclass(frozen=True)
class TokenPrompt:
    tokens: list[int]
    opens_reasoning: bool
    """It ends in an opening tag, so the reply starts with reasoning that nothing marks."""
    adjustments: tuple[str, ...]


def render(model: str, tokenizer: Any, request: Request, params: Json) -> TokenPrompt:
    """`params` are the template's variables, given bare or as `chat_template_kwargs`."""
    tools = list(request.tools) or None
    variables = _variables(model, tokenizer.get_chat_template(tools=tools), params)

    def apply(messages: list[Message]) -> str:
        text: str = tokenizer.apply_chat_template(
            messages, tools=tools, add_generation_prompt=True, tokenize=False, **variables
        )
        return text

    def keeps_system_role() -> bool:
        try:
            return _PROBE in apply([said("system", _PROBE), said("user", "Hello.")])
        except jinja2.TemplateError:
            return False

    messages = list(request.messages)
    moved = messages[0]["role"] == "system" and not keeps_system_role()
    try:
        text = apply(without_system_role(messages) if moved else messages)
        opening = apply([said("user", _PROBE)]).rpartition(_PROBE)[2]
    except jinja2.TemplateError as error:
        raise Stop(f"The chat template of {model} refuses a prompt: {error}") from error
    if not all(tool["function"]["name"] in text for tool in request.tools):
        raise Stop(f"The chat template of {model} takes no tools. Leave out --native-tools.")
    return TokenPrompt(
        tokenizer.encode(text, add_special_tokens=False),
        opens_reasoning=_PROBE not in visible(opening + _PROBE),
        adjustments=(NO_SYSTEM_ROLE,) * moved,
    )


def read_reply(tokenizer: Any, prompt: TokenPrompt, tokens: list[int], *, cut_off: bool) -> Reply:
    """`tokens` are those before the one that ends the turn."""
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
