"""What a user calls a model, and the transport that reaches it."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, field, replace
from pkgutil import resolve_name
from typing import Literal

from pydantic import JsonValue, PositiveFloat

from sharder.errors import SharderError
from sharder.models.addresses import endpoint_address, goes_to_anthropic, is_anthropic, is_openai
from sharder.models.base import Model
from sharder.models.parameters import CHAT_ONLY, check_parameters, limit_in
from sharder.models.prices import Price
from sharder.models.window import Window
from sharder.support.options import Count, option_group

LOCAL = "local:"
PYTHON = "python:"
# By how a model's name begins. Named rather than imported, since their libraries are slow to load.
TRANSPORTS = {
    LOCAL: "sharder.models.transports.local:Local",
    PYTHON: "sharder.models.transports.function:Imported",
    "": "sharder.models.transports.openai_api:OpenAi",
}
ANTHROPIC = "sharder.models.transports.anthropic_api:Anthropic"
ApiName = Literal["chat", "responses", "anthropic"]


@option_group
class ModelSpec:
    """A name at an endpoint, `local:REPO-OR-FOLDER` or `python:MODULE:NAME`."""

    name: str
    base_url: str | None = None
    """By default OPENAI_BASE_URL, else AZURE_OPENAI_ENDPOINT, else the model's maker."""
    _: KW_ONLY
    api: ApiName | None = None
    """By default the maker's own at its address, and elsewhere Chat Completions."""
    api_key_env: str | None = None
    """The environment variable that holds the key. The key itself is never passed around."""
    price: Price | None = None
    rpm: PositiveFloat | None = None
    """The most requests a minute to send to the endpoint."""
    label: str | None = None
    """What runs and reports call it, if not by its name. One model may have several."""
    max_tokens: Count | None = None
    """Its own limit for a reply, in any role. A limit given for the whole run wins over it."""
    params: dict[str, JsonValue] = field(default_factory=dict, hash=False)
    """Added to each request as they are, such as `{"reasoning_effort": "high"}`."""

    def __post_init__(self) -> None:
        check_parameters(self.params)
        if self.name.startswith(PYTHON) and (self.params or self.max_tokens):
            raise SharderError(f"{self.name} is a function, so it takes no request parameters.")


class Transport(Model):
    """Carries a request to a model, once. Making one needs no key, and loads nothing."""

    window: Window | None = None
    """Set if the server might drop a part of a long prompt without a word."""

    def __init__(self, spec: ModelSpec) -> None:
        self.name, self.price = spec.name, spec.price

    def open(self) -> None:
        """Raise now, before anything is paid for, if no request could succeed."""

    async def close(self) -> None:
        """Release connections."""


Assistant = Callable[..., object]
"""From the messages, and perhaps `tools`, to a `ReplyLike`. It may be async."""
ModelLike = str | ModelSpec | Model | Assistant


def resolved(model: ModelLike) -> ModelSpec | Model:
    if isinstance(model, ModelSpec | Model):
        return model
    if isinstance(model, str):
        return ModelSpec(model)
    from sharder.models.transports.function import FunctionModel

    return FunctionModel(model)


def spec_of(model: ModelLike) -> ModelSpec:
    """A `Model` object or a function has no settings but its name."""
    named = resolved(model)
    return named if isinstance(named, ModelSpec) else ModelSpec(named.name)


def name_of(model: ModelLike) -> str:
    """What runs and reports call it."""
    spec = spec_of(model)
    return spec.label or spec.name.removeprefix(PYTHON)


def chosen_limit(model: ModelLike, for_all: int | None) -> int | None:
    """The token limit that the user set for a model's replies, if any."""
    spec = spec_of(model)
    return limit_in(spec.params) or for_all or spec.max_tokens


def api_of(model: ModelLike) -> ApiName | None:
    """None for what is not at an endpoint."""
    spec = resolved(model)
    if isinstance(spec, Model) or any(map(spec.name.startswith, filter(None, TRANSPORTS))):
        return None
    if spec.api:
        return spec.api
    if (
        is_anthropic(endpoint_address(spec.base_url))
        if spec.base_url
        else goes_to_anthropic(spec.name)
    ):
        return "anthropic"
    takes_responses = spec.params.keys().isdisjoint(CHAT_ONLY)
    return "responses" if takes_responses and is_openai(endpoint_address(spec.base_url)) else "chat"


def with_api(model: ModelLike, apis: Mapping[str, ApiName]) -> ModelLike:
    """In the API that a run began with, unless the user has named one."""
    if api_of(model) and not (spec := spec_of(model)).api and name_of(model) in apis:
        return replace(spec, api=apis[name_of(model)])
    return model


def transport_for(model: ModelLike) -> Model:
    """The bare model, not yet opened. A `Job` puts the rest of the chain in front of it."""
    if isinstance(spec := resolved(model), Model):
        return spec
    prefix = max(filter(spec.name.startswith, TRANSPORTS), key=len)
    kind = ANTHROPIC if api_of(spec) == "anthropic" else TRANSPORTS[prefix]
    transport: Transport = resolve_name(kind)(spec)
    return transport
