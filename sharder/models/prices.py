"""What tokens cost."""

import math
from dataclasses import dataclass, replace
from datetime import datetime

from sharder.errors import SharderError

BATCH_SHARE = 0.5
"""Of a price that the user gave, or that the table has no batch price beside."""
CACHE_WRITE = 1.25
"""Times the input price that the user gave. The providers that bill such writes bill this."""


@dataclass(frozen=True)
class Price:
    """Dollars per million tokens."""

    input: float
    output: float
    cached_input: float | None = None

    def __post_init__(self) -> None:
        for rate in (self.input, self.output, self.cached_input or 0):
            if not 0 <= rate < math.inf:
                raise SharderError(f"A price must be a number of dollars, 0 or more, not {rate}.")

    def cost(self, read: float, written: float, from_cache: int = 0, to_cache: int = 0) -> float:
        """Of one request. The tokens that came from a cache, or went to it, are part of `read`."""
        cached_rate = self.input if self.cached_input is None else self.cached_input
        fresh = _whole(read, from_cache + to_cache) - from_cache + (CACHE_WRITE - 1) * to_cache
        total = fresh * self.input + from_cache * cached_rate + written * self.output
        return total / 1e6

    def at_tier(self, tier: str | None) -> "Price":
        """The price at a `service_tier`. A price that the user gave holds for every tier."""
        return self

    def at_time(self, time: datetime | None) -> "Price":
        """Some providers charge by the hour of the day. With None, it is the time of asking."""
        return self

    def in_batches(self) -> "Price":
        cached = None if self.cached_input is None else BATCH_SHARE * self.cached_input
        return Price(BATCH_SHARE * self.input, BATCH_SHARE * self.output, cached)


FREE = Price(0, 0)


def _whole(read: float, cached: int) -> float:
    """Some gateways count only the tokens that the cache had no part in."""
    return read + cached if cached > read else read


def parse_price(text: str) -> Price:
    try:
        return Price(*map(float, text.split(",")))
    except (ValueError, TypeError):
        raise SharderError(
            f"A price is INPUT,OUTPUT in dollars per million tokens, such as 2,10, not {text}."
        ) from None


@dataclass(frozen=True, kw_only=True)
class _Listed(Price):
    """Rates vary with a prompt's length and the hour, so the table is asked for each request."""

    model: str
    provider: str | None
    tier: str | None = None
    time: datetime | None = None
    batch: bool = False

    def cost(self, read: float, written: float, from_cache: int = 0, to_cache: int = 0) -> float:
        tokens = int(_whole(read, from_cache + to_cache)), int(written), from_cache, to_cache
        if not self.batch:
            return self._looked_up(tokens, {"service_tier": self.tier} if self.tier else {})
        usual, batch = self._looked_up(tokens, {}), self._looked_up(tokens, {"processing": "batch"})
        return BATCH_SHARE * usual if batch == usual else batch

    def at_tier(self, tier: str | None) -> Price:
        return replace(self, tier=tier)

    def at_time(self, time: datetime | None) -> Price:
        return replace(self, time=time)

    def in_batches(self) -> Price:
        return replace(self, batch=True)

    def _looked_up(self, tokens: tuple[int, int, int, int], context: dict[str, str]) -> float:
        from genai_prices import Usage, calc_price

        read, written, from_cache, to_cache = tokens
        usage = Usage(
            input_tokens=read,
            output_tokens=written,
            cache_read_tokens=from_cache,
            cache_write_tokens=to_cache,
        )
        price = calc_price(
            usage,
            self.model,
            provider_api_url=self.provider,
            genai_request_timestamp=self.time,
            price_context=context,
        )
        return float(price.total_price)


def listed_price(model: str, url: str) -> Price | None:
    """The price in the offline table of `genai-prices`: this provider's, else the maker's."""
    for provider in (url, None):
        price = _Listed(0, 0, model=model, provider=provider)
        try:
            rates = 1000 * price.cost(1000, 0), 1000 * price.cost(0, 1000)
        except LookupError:
            continue
        return replace(price, input=rates[0], output=rates[1])
    return None
