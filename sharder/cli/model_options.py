"""The options that name models and their endpoints, and limit what is spent on them."""

import copy
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

from typer import BadParameter, Option

from sharder.cli.config import labelled_model
from sharder.models.prices import Price, parse_price
from sharder.models.spec import ModelSpec, name_of
from sharder.records import Json


def _url(whose: str) -> object:
    return Option(metavar="URL", help=f"{whose} endpoint, if it has its own.")


def _key(whose: str) -> object:
    return Option(metavar="VAR", help=f"The variable with {whose} key, if it has its own.")


# These two are lists only so that a second value is refused, and does not replace the first.
BaseUrl = Annotated[
    list[str] | None,
    Option(metavar="URL", help="An OpenAI-compatible endpoint. Or set OPENAI_BASE_URL."),
]
ApiKeyEnv = Annotated[
    list[str] | None,
    Option(metavar="VAR", help="The variable with the key for --base-url."),
]
Params = Annotated[
    list[str] | None,
    Option(
        "--param",
        metavar="KEY=VALUE",
        help="A request parameter for --model, such as reasoning_effort=high. Repeat for more.",
    ),
]
JudgeModel = Annotated[
    str | None, Option(metavar="M", help="A model to read the replies that rules cannot.")
]
CoverageJudge = Annotated[
    str | None,
    Option(metavar="M", help="A model to compare shards and original, and to help with grading."),
]
JudgeBaseUrl = Annotated[str | None, _url("The judge's")]
JudgeApiKeyEnv = Annotated[str | None, _key("the judge's")]
UserBaseUrl = Annotated[str | None, _url("The user model's")]
UserApiKeyEnv = Annotated[str | None, _key("the user model's")]
Concurrency = Annotated[int, Option(min=1, metavar="N", help="The most requests at once.")]
Rpm = Annotated[
    float | None, Option(min=0.01, metavar="N", help="The most requests a minute to an endpoint.")
]
Prices = Annotated[
    list[str] | None,
    Option(
        "--price",
        metavar="M=IN,OUT",
        help="Dollars per million input and output tokens. Without M=, for all other models.",
    ),
]
MaxCost = Annotated[
    float | None,
    Option(
        min=0,
        metavar="DOLLARS",
        help="Stop at this cost. Earlier spending on the run or dataset counts.",
    ),
]
Batch = Annotated[
    bool,
    Option("--batch", help="Use the endpoint's batch API: half the price, but hours or days."),
]
MaxTokens = Annotated[
    int | None,
    Option(
        min=1,
        metavar="N",
        help="The most tokens in a reply. By default 16,000, or what the server has room for.",
    ),
]


@dataclass(frozen=True)
class Endpoint:
    """The command's endpoint options, which each role inherits unless it has its own."""

    base_url: Sequence[str] | None = None
    api_key_env: Sequence[str] | None = None
    prices: Sequence[str] | None = None
    rpm: float | None = None

    def spec(
        self,
        name: str,
        base_url: str | None = None,
        key_env: str | None = None,
        *,
        params: Sequence[str] | None = None,
    ) -> ModelSpec:
        """The model that a name or a label stands for, in any role.

        The role's own options come first, then those under its label, then the command's.
        """
        shared_url = _only(self.base_url, "--base-url")
        shared_key_env = _only(self.api_key_env, "--api-key-env")
        model = labelled_model(name) or ModelSpec(name)
        # A key that was named for one endpoint is never sent to another.
        if base_url and base_url != (model.base_url or shared_url):
            model = replace(model, base_url=base_url, api_key_env=None)
        if model.base_url in (None, shared_url):
            key_env = key_env or model.api_key_env or shared_key_env
        prices = self._prices()
        own_price = prices.get(name_of(model)) or prices.get(model.name) or model.price
        return replace(
            model,
            base_url=model.base_url or shared_url,
            api_key_env=key_env or model.api_key_env,
            price=own_price or prices.get(""),
            rpm=model.rpm or self.rpm,
            params=_with_params(model.params, params or ()),
        )

    def optional(
        self,
        name: str | None,
        base_url: str | None = None,
        key_env: str | None = None,
        *,
        params: Sequence[str] | None = None,
    ) -> ModelSpec | None:
        if params and not name:
            raise BadParameter("--param is for --model, and none is given")
        return self.spec(name, base_url, key_env, params=params) if name else None

    def _prices(self) -> dict[str, Price]:
        entries = (entry.rpartition("=") for entry in self.prices or ())
        return {name_of(model): parse_price(rates) for model, _, rates in entries}


def _only(values: Sequence[str] | None, flag: str) -> str | None:
    if len(set(values or ())) > 1:
        raise BadParameter(
            f"{flag} is given twice, but it holds for every model. For models at several "
            "endpoints, describe each under [models.LABEL] in sharder.toml"
        )
    return values[0] if values else None


def _with_params(params: Json, entries: Sequence[str]) -> Json:
    """A key with dots reaches into an object: `chat_template_kwargs.enable_thinking=false`."""
    params = copy.deepcopy(params)
    for entry in entries:
        key, equals, text = entry.partition("=")
        *parents, last = path = key.strip().split(".")
        if not equals or not all(path):
            raise BadParameter(f"write --param as KEY=VALUE, not {entry}")
        table = params
        for parent in parents:
            if not isinstance(table := table.setdefault(parent, {}), dict):
                raise BadParameter(f"--param {key}: {parent} has a value already")
        table[last] = _value(text.strip())
    return params


def _value(text: str) -> object:
    """JSON, or else text. A chat template would take the text "False" for true."""
    try:
        return json.loads(text.lower() if text in ("True", "False") else text, parse_constant=str)
    except ValueError:
        if text.startswith(("{", "[")):
            raise BadParameter(f"--param has a value that is not valid JSON: {text}") from None
        return text
