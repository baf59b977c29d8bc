"""From a model's name to a model."""

from dataclasses import KW_ONLY, field

from pydantic import JsonValue, PositiveFloat

from sharder.errors import SharderError
from sharder.models.address import endpoint_address, public_url, weights_address
from sharder.models.base import Model
from sharder.models.function import FunctionModel, imported_address
from sharder.models.parameters import check_parameters, limit_in, tier_in
from sharder.models.prices import FREE, Price, listed_price
from sharder.support.arguments import Count, checked

LOCAL = "local:"
PYTHON = "python:"


@checked
class ModelSpec:
    """A name at an OpenAI-compatible endpoint, `local:REPO-OR-FOLDER` or `python:MODULE:NAME`."""

    name: str
    base_url: str | None = None
    """By default OPENAI_BASE_URL, else AZURE_OPENAI_ENDPOINT, else OpenAI."""
    _: KW_ONLY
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


ModelLike = str | ModelSpec | Model


def spec_of(model: ModelLike) -> ModelSpec:
    """A `Model` object has no settings but its name."""
    if isinstance(model, ModelSpec):
        return model
    return ModelSpec(model if isinstance(model, str) else model.name)


def name_of(model: ModelLike) -> str:
    """What runs and reports call it."""
    label = model.label if isinstance(model, ModelSpec) else None
    return label or (model if isinstance(model, str) else model.name).removeprefix(PYTHON)


def chosen_limit(model: ModelLike, for_all: int | None) -> int | None:
    """The token limit that the user set for a model's replies, if any."""
    spec = spec_of(model)
    return limit_in(spec.params) or for_all or spec.max_tokens


def price_of(model: ModelLike) -> Price | None:
    """Without opening the model, and so without needing its key."""
    if isinstance(model, Model):
        return model.price
    spec = spec_of(model)
    if spec.price or spec.name.startswith(PYTHON):
        return spec.price
    if spec.name.startswith(LOCAL):
        return FREE
    price = listed_price(spec.name, public_url(endpoint_address(spec.base_url)))
    return price and price.at_tier(tier_in(spec.params))


def address_of(model: ModelLike) -> str | None:
    """Without opening the model."""
    if isinstance(model, Model):
        return model.address
    spec = spec_of(model)
    if spec.name.startswith(LOCAL):
        return weights_address(spec.name.removeprefix(LOCAL))
    if spec.name.startswith(PYTHON):
        return imported_address(spec.name.removeprefix(PYTHON))
    return public_url(endpoint_address(spec.base_url))


def open_model(model: ModelLike) -> Model:
    """The bare model. A `Session` adds its label, token limit and parameters."""
    if isinstance(model, Model):
        return model
    spec = spec_of(model)
    # Imported here because `torch` and `openai` each take seconds to load.
    if spec.name.startswith(LOCAL):
        from sharder.models.local import LocalModel

        return LocalModel(spec.name, spec.name.removeprefix(LOCAL))
    if spec.name.startswith(PYTHON):
        return FunctionModel.imported(spec.name.removeprefix(PYTHON), spec.price)
    from sharder.models.endpoint import EndpointModel

    return EndpointModel(spec.name, spec.base_url, spec.api_key_env, spec.price, spec.rpm)
