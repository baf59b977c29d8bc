"""A server that speaks OpenAI's APIs: Chat Completions, or Responses."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

from sharder.models.addresses import ambient_headers, is_azure
from sharder.models.adjustments import ONLY_RESPONSES, STREAMED
from sharder.models.transports.api import Api, whole
from sharder.models.transports.chat import ChatDialect
from sharder.models.transports.dialect import Dialect
from sharder.models.transports.endpoint import CONNECTING, REPLYING
from sharder.models.transports.responses import ResponsesDialect
from sharder.records import Json

if TYPE_CHECKING:
    import openai

    from sharder.models.batch.api import BatchApi


class OpenAi(Api):
    """`openai` takes a second to load, so a plain chat request does without it."""

    def dialect_with(self, adjustments: tuple[str, ...]) -> Dialect:
        is_responses = self.api == "responses" or ONLY_RESPONSES in adjustments
        return (ResponsesDialect if is_responses else ChatDialect)(adjustments)

    async def send(self, dialect: Dialect, body: Json) -> object:
        if dialect.api == "chat" and STREAMED not in dialect.adjustments:
            return await self.call(dialect.route, body)
        import openai

        with self.faults_of(openai):
            if dialect.api == "chat":
                return await self._streamed(body)
            return await self.client.post(f"/{dialect.route}", body=body, cast_to=object)

    def batches(self) -> "BatchApi":
        from sharder.models.batch.openai_batches import OpenAiBatches

        return OpenAiBatches(self)

    async def close(self) -> None:
        await super().close()
        if "client" in vars(self):
            await self.client.close()

    @cached_property
    def client(self) -> "openai.AsyncOpenAI":
        import openai

        http = openai.DefaultAioHttpClient(follow_redirects=not is_azure(self.base_url))
        # The client adds the environment's headers to any request, unless it is told to omit them.
        headers: dict[str, Any] = dict.fromkeys(ambient_headers(), openai.omit) | self.headers()
        options: dict[str, Any] = {"api_key": self.key or "none", "default_headers": headers}
        options |= {"http_client": http, "max_retries": 0}
        options["timeout"] = openai.Timeout(REPLYING, connect=CONNECTING)
        if azure := self.azure:
            return openai.AsyncAzureOpenAI(azure_endpoint=azure[0], api_version=azure[1], **options)
        return openai.AsyncOpenAI(base_url=self.base_url, **options)

    async def _streamed(self, body: Json) -> Json:
        """One that breaks off has no finish reason, so it is never taken for whole."""
        stream = await self.client.chat.completions.create(
            model=body["model"],
            messages=[],
            stream=True,
            stream_options={"include_usage": True},
            extra_body=body,
        )
        answer: Json = {}
        message, finish = dict[str, Any](), None
        async for chunk in whole(stream):
            answer |= chunk.to_dict(exclude_none=True)
            for choice in chunk.choices or ():
                _extend(message, choice.delta.to_dict(exclude_none=True))
                finish = choice.finish_reason or finish
        return answer | {"choices": [{"message": message, "finish_reason": finish}]}


def _extend(total: Json, delta: Json) -> None:
    """Text is appended. A list's objects go by their `index`."""
    for name, part in delta.items():
        if isinstance(part, dict):
            _extend(total.setdefault(name, {}), part)
        elif isinstance(part, list):
            known = total.setdefault(name, [])
            for one in part:
                same = [old for old in known if old.get("index", -1) == one.get("index")]
                if same:
                    _extend(same[0], one)
                else:
                    known.append(one)
        elif isinstance(part, str) and name not in ("role", "id", "type", "format"):
            total[name] = total.get(name, "") + part
        else:
            total[name] = part
