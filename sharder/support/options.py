"""Option groups. Each is declared once, for Python, for the command line and for `--help`."""

import os
from collections.abc import Sequence
from dataclasses import dataclass as plain_dataclass
from dataclasses import field
from typing import Annotated, Literal, TypeVar, dataclass_transform

from pydantic import BeforeValidator, ConfigDict, Field
from pydantic.dataclasses import dataclass

T = TypeVar("T")

Count = Annotated[int, Field(ge=1)]


def _as_list(given: object) -> object:
    if given is None:
        return None
    several = given if isinstance(given, Sequence) and not isinstance(given, str) else [given]
    return [os.fspath(one) if isinstance(one, os.PathLike) else one for one in several]


ONE_OR_MORE = BeforeValidator(_as_list)
"""Lets one name, model or path stand for a list of it."""


@plain_dataclass(frozen=True)
class Flag:
    """Puts a field on the command line. The field's docstring is its help."""

    value: str = ""
    """What `--help` calls the value."""
    name: str = ""
    """If it is not named after the field."""
    form: Literal["plain", "commas", "repeats or commas", "argument"] = "plain"
    """A plain flag is repeated to give a list."""


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def option_group(group: type[T]) -> type[T]:
    """A frozen dataclass that checks its fields, and takes text for a path.

    The first sentence of its docstring is its heading in `--help`.
    """
    config = ConfigDict(arbitrary_types_allowed=True, extra="forbid", use_attribute_docstrings=True)
    return dataclass(group, frozen=True, config=config)  # type: ignore[return-value]
