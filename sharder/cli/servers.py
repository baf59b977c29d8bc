"""From the name of a model on the command line to its `ModelSpec`."""

import copy
import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

from pydantic import PositiveFloat
from typer import BadParameter

from sharder.cli.config import labelled_model
from sharder.models.prices import Price, parse_price
from sharder.models.spec import ModelSpec, name_of
from sharder.records import Json
from sharder.support.options import Flag, option_group

USER_FIELDS = ("user_base_url", "user_api_key_env")
JUDGE_FIELDS = ("judge_base_url", "judge_api_key_env")


@option_group
class Servers:
    """Reaching the models. In Python, these are the fields of `ModelSpec`."""

    # These two are lists only so that a second value is refused, and does not replace the first.
    base_url: Annotated[Sequence[str], Flag("URL")] = ()
    """The endpoint. Or set OPENAI_BASE_URL."""
    api_key_env: Annotated[Sequence[str], Flag("VAR")] = ()
    """The variable with the key for --base-url."""
    params: Annotated[Sequence[str], Flag("KEY=VALUE", "--param")] = ()
    """A request parameter for --model, such as reasoning_effort=high. Repeat for more."""
    prices: Annotated[Sequence[str], Flag("M=IN,OUT", "--price")] = ()
    """Dollars per million input and output tokens. Without M=, for all other models."""
    rpm: Annotated[PositiveFloat | None, Flag("N")] = None
    """The most requests a minute to an endpoint."""
    judge_base_url: Annotated[str | None, Flag("URL")] = None
    """The judge's endpoint, if it has its own."""
    judge_api_key_env: Annotated[str | None, Flag("VAR")] = None
    """The variable with the judge's key, if it has its own."""
    user_base_url: Annotated[str | None, Flag("URL")] = None
    """The user model's endpoint, if it has its own."""
    user_api_key_env: Annotated[str | None, Flag("VAR")] = None
    """The variable with the user model's key, if it has its own."""

    def spec(self, name: str, flag: str) -> ModelSpec:
        """The model that a name or a label stands for, after the `flag` that names its role.

        The role's own options come first, then those under its label, then the command's.
        """
        base_url, key_env = {
            "--judge-model": (self.judge_base_url, self.judge_api_key_env),
            "--user-model": (self.user_base_url, self.user_api_key_env),
        }.get(flag, (None, None))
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
            params=_with_params(model.params, self.params if flag == "--model" else ()),
        )

    def check_params(self, has_model: bool) -> None:
        if self.params and not has_model:
            raise BadParameter("--param is for --model, and none is given")

    def _prices(self) -> dict[str, Price]:
        entries = (entry.rpartition("=") for entry in self.prices)
        return {name_of(model): parse_price(rates) for model, _, rates in entries}


def _only(values: Sequence[str], flag: str) -> str | None:
    if len(set(values)) > 1:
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
