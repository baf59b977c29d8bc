"""A loopback server that speaks Chat Completions, Responses and Messages, and their batches.

It follows the providers' documentation and SDK types. It was never compared with a live API, and
some error texts are approximate.
"""

from tests.support.providers.errors import anthropic_error, openai_error
from tests.support.providers.exchange import THOUGHT, Answer
from tests.support.providers.server import ProviderServer

__all__ = ["THOUGHT", "Answer", "ProviderServer", "anthropic_error", "openai_error"]
