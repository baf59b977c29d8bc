"""Turns the option groups in a command's signature into flags, and flags back into groups.

    def command(experiment: Experiment, resources: Annotated[Resources, Without("ray")]): ...

Each field with a `Flag` becomes one, under its group's heading in `--help`.
"""

import inspect
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, cast, get_args, get_origin

import typer
from pydantic import ValidationError
from pydantic.fields import FieldInfo
from typer.core import TyperCommand

from sharder.models.spec import ModelSpec
from sharder.support.options import Flag

DATASET_HELP = "A name in data/sharded/, a path, or hf:USER/NAME."
DatasetName = Annotated[str, typer.Argument(metavar="DATASET", help=DATASET_HELP)]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON Lines, and nothing else.")]
DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Estimate requests, tokens and dollars, and send nothing.")
]


class Without:
    """Leaves fields of a group off a command. A keyword gives a field another flag there."""

    def __init__(self, *fields: str, **flags: str) -> None:
        self.flags = dict.fromkeys(fields, "") | flags


@dataclass(frozen=True)
class _Field:
    """A field of a group, as one command has it."""

    path: tuple[str, ...]
    """From the command's parameter, through any inner groups."""
    info: FieldInfo
    flag: Flag
    heading: str

    @property
    def key(self) -> str:
        return "__".join(self.path)

    @property
    def is_model(self) -> bool:
        return ModelSpec in _parts(self.info.annotation)

    def parameter(self) -> inspect.Parameter:
        flag, kind, default = self.flag, self._type(), self.info.default
        about: dict[str, Any] = {"metavar": flag.value or None, "help": self.info.description}
        if flag.form == "argument":
            declared, default = typer.Argument(**about), inspect.Parameter.empty
        else:
            declared = typer.Option(flag.name, rich_help_panel=self.heading, **about)
            default = default if isinstance(default, int | float | str) and default != "" else None
            default = inspect.Parameter.empty if self.info.is_required() else default
        return inspect.Parameter(
            self.key,
            inspect.Parameter.KEYWORD_ONLY,
            default=default,
            annotation=Annotated[kind, declared],
        )

    def is_given(self, typed: object) -> bool:
        return typed not in (None, [], ()) and (typed != "" or self.flag.form == "commas")

    def value(self, typed: Any, model: Callable[[str, str], object]) -> object:
        if "commas" in self.flag.form:
            typed = listed(typed if isinstance(typed, str) else ",".join(typed))
            if not typed:  # as from an empty variable, which must not come to mean "all"
                raise typer.BadParameter("it names nothing", param_hint=self.flag.name)
        if get_origin(self.info.annotation) in (dict, Mapping):
            return dict(_pair(one, self.flag) for one in typed)
        if self.is_model and isinstance(typed, str):
            return model(typed, self.flag.name)
        return [model(one, self.flag.name) for one in typed] if self.is_model else typed

    def _type(self) -> Any:
        """What is typed. The group itself checks it further."""
        annotation = self.info.annotation
        if get_origin(annotation) is Literal:
            return annotation
        parts = _parts(annotation)
        one = next((kind for kind in (str, Path, bool, float, int) if kind in parts), str)
        is_repeated = self.flag.form != "commas" and not parts.isdisjoint({Sequence, Mapping, dict})
        return list[one] if is_repeated else one  # type: ignore[valid-type]


def as_command(name: str, function: Callable[..., None]) -> TyperCommand:
    own, groups, fields = list[inspect.Parameter](), dict[str, type](), list[_Field]()
    for key, parameter in inspect.signature(function).parameters.items():
        is_annotated = get_origin(parameter.annotation) is Annotated
        group, *marks = get_args(parameter.annotation) if is_annotated else [parameter.annotation]
        if _is_group(group):
            groups[key] = group
            fields += _fields(group, (key,), marks[0].flags if marks else {})
        else:
            own.append(parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY))

    def command(**typed: Any) -> None:
        function(**{one.name: typed[one.name] for one in own}, **_filled(groups, fields, typed))

    parameters = [*(field.parameter() for field in fields), *own]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {one.name: one.annotation for one in parameters}
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    app.command(name, cls=_Sectioned, help=inspect.getdoc(function))(command)
    return cast(TyperCommand, typer.main.get_command(app))


def listed(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]


def typed_flags(ctx: typer.Context) -> set[str]:
    """As against those from `sharder.toml`, which may be meant for other commands."""
    sources = ((one.opts, ctx.get_parameter_source(str(one.name))) for one in ctx.command.params)
    return {
        f for flags, source in sources if source and source.name == "COMMANDLINE" for f in flags
    }


class _Sectioned(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ctx.meta["typed"] = list(args)  # in their order, which parsing forgets
        return super().parse_args(ctx, args)

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections = defaultdict[str, list[tuple[str, str]]](list)
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                is_argument = parameter.param_type_name == "argument"
                heading = getattr(parameter, "rich_help_panel", None) or "Options"
                sections["Arguments" if is_argument else heading].append(record)
        for heading in sorted(sections, key=lambda one: (one != "Arguments", one != "Options")):
            with formatter.section(heading):
                formatter.write_dl(sections[heading])


def _is_group(kind: Any) -> bool:
    return hasattr(kind, "__pydantic_fields__")


def _fields(group: type, path: tuple[str, ...], flags: Mapping[str, str]) -> Iterator[_Field]:
    """Its own come first, then those of the groups that it inherits or holds."""
    for declaring in filter(_is_group, group.__mro__):
        for name, info in vars(declaring).get("__pydantic_fields__", {}).items():
            if name not in inspect.get_annotations(declaring) or flags.get(name) == "":
                continue
            if _is_group(info.annotation):
                yield from _fields(info.annotation, (*path, name), flags)
            for flag in (mark for mark in info.metadata if isinstance(mark, Flag)):
                spelled = flags.get(name) or flag.name or f"--{name.replace('_', '-')}"
                heading = str(declaring.__doc__).partition(".")[0]
                yield _Field((*path, name), info, Flag(flag.value, spelled, flag.form), heading)


def _filled(groups: dict[str, type], fields: list[_Field], typed: dict[str, Any]) -> dict[str, Any]:
    """`servers` is made first, since it says what the name of a model stands for."""
    given = [field for field in fields if field.is_given(typed[field.key])]
    filled: dict[str, Any] = {}

    def make(group: Any, path: tuple[str, ...]) -> object:
        own = {field.path[-1]: field for field in given if field.path[:-1] == path}
        values = {name: field.value(typed[field.key], model) for name, field in own.items()}
        for name, info in group.__pydantic_fields__.items():
            if _is_group(info.annotation):
                values[name] = make(info.annotation, (*path, name))
        try:
            return group(**values)
        except ValidationError as error:
            first = error.errors()[0]
            cause = first["msg"].removeprefix("Value error, ")
            raise typer.BadParameter(
                cause, param_hint=own[str(first["loc"][0])].flag.name
            ) from None

    def model(name: str, flag: str) -> object:
        return filled["servers"].spec(name, flag)

    for key in sorted(groups, key=lambda key: key != "servers"):
        filled[key] = make(groups[key], (key,))
    return filled


def _parts(annotation: Any) -> set[Any]:
    """Every type that it is made of."""
    origin = get_origin(annotation)
    if origin is Callable:
        return set()
    inner = get_args(annotation)[:1] if origin is Annotated else get_args(annotation)
    return {origin or annotation}.union(*map(_parts, inner))


def _pair(text: str, flag: Flag) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise typer.BadParameter(f"write {flag.name} as {flag.value}, not {text}")
    return key, value
