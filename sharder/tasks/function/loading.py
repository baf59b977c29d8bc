"""Importing the function that a user names as `--scorer MODULE:NAME`."""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sharder.errors import Stop
from sharder.records import Json
from sharder.store.files import sha256
from sharder.support.plugins import load_own

_REFERENCE = re.compile(r"\w+(?:\.\w+)*:\w+(?:\.\w+)*")


@dataclass(frozen=True)
class OwnScorer:
    function: Callable[[Json, str], Any]
    file: Path | None

    @property
    def code_hash(self) -> str:
        return sha256(self.file) if self.file and self.file.is_file() else ""


def is_reference(text: str) -> bool:
    return bool(_REFERENCE.fullmatch(text))


def load_scorer(reference: str) -> OwnScorer:
    """Only for a name that the user gave, never for one that was read from a dataset."""
    function, file = load_own(reference, "scorer")
    try:
        inspect.signature(function).bind("row", "reply")
    except (TypeError, ValueError):
        raise Stop(f"The scorer {reference} must be a function of (row, reply).") from None
    return OwnScorer(function, file)
