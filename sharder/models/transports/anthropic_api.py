"""A server that speaks Anthropic's API, through Anthropic's own client."""

from functools import cached_property
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from sharder.errors import SharderError
from sharder.models.addresses import anthropic_address, anthropic_key_env, headers_in
from sharder.models.transports.api import Api, whole
from sharder.models.transports.dialect import Dialect
from sharder.models.transports.endpoint import CONNECTING, REPLYING
from sharder.models.transports.messages import MessagesDialect
from sharder.records import Json

if TYPE_CHECKING:
    import anthropic

    from sharder.models.batch.api import BatchApi

LONGEST_UNSTREAMED = 21_333
"""In tokens. Anthropic asks for a stream where a reply could take over ten minutes."""


class Anthropic(Api):
    address_of = staticmethod(anthropic_address)
    key_env_at = staticmethod(anthropic_key_env)

    def open(self) -> None:
        if not find_spec("anthropic"):
            raise SharderError(
                f"{self.name} is reached through Anthropic's client, which is not installed. "
                "Install sharder with its extra: pip install '.[anthropic]'"
            )
        super().open()

    def dialect_with(self, adjustments: tuple[str, ...]) -> Dialect:
        return MessagesDialect(adjustments, self.is_makers)

    async def send(self, dialect: Dialect, body: Json) -> object:
        import anthropic

        with self.faults_of(anthropic):
            if body["max_tokens"] <= LONGEST_UNSTREAMED:
                return await self.client.post(f"/{dialect.route}", body=body, cast_to=object)
            async with self.client.messages.stream(
                model=body["model"], max_tokens=body["max_tokens"], messages=[], extra_body=body
            ) as stream:
                events = [event.type async for event in whole(stream)]
                return stream.current_message_snapshot.to_dict(mode="json") if events else {}

    def batches(self) -> "BatchApi":
        from sharder.models.batch.anthropic_batches import AnthropicBatches

        return AnthropicBatches(self)

    async def close(self) -> None:
        await super().close()
        if "client" in vars(self):
            await self.client.close()

    @cached_property
    def client(self) -> "anthropic.AsyncAnthropic":
        import anthropic

        # The environment's headers may hold a gateway's key, so they go only with Anthropic's.
        ambient = headers_in("ANTHROPIC_CUSTOM_HEADERS")
        omitted: dict[str, Any] = dict.fromkeys(ambient, anthropic.omit)
        return anthropic.AsyncAnthropic(
            api_key=self.key or "none",
            base_url=self.base_url.removesuffix("/v1"),
            default_headers={} if self.key_env == "ANTHROPIC_API_KEY" else omitted,
            timeout=anthropic.Timeout(REPLYING, connect=CONNECTING),
            max_retries=0,
        )
