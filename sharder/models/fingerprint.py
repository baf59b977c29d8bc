"""A short hash of a user's function, which changes when its code does."""

import ast
import dis
import inspect
import os
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType

from sharder.errors import SharderError
from sharder.records import digest

DIGITS = 6
_FILLING = (
    "append",
    "appendleft",
    "extend",
    "insert",
    "add",
    "update",
    "setdefault",
    "pop",
    "popleft",
)
_OURS = f"{Path(__file__).parents[1]}{os.sep}"


def fingerprint(function: FunctionType, module: str) -> str:
    """Of the module's file, and of the files beside it that it imports, however indirectly."""
    file = Path(getattr(sys.modules.get(module), "__file__", None) or "")
    captured = inspect.getclosurevars(function).nonlocals.values()
    options = [one for one in captured if isinstance(one, str | int | float)]
    if file.suffix == ".py" and file.is_file():
        return digest(_module_sources(file, module), options)[:DIGITS]
    return digest(_compiled(function.__code__), repr(function.__defaults__), options)[:DIGITS]


def fingerprint_of_module(file: Path | None, module: str) -> str:
    return digest(_module_sources(file, module) if file and file.suffix == ".py" else [])[:DIGITS]


def fingerprint_of_callable(function: object) -> str:
    """Of its code, and of the user's code and data that it names, however indirectly.

    The rest of its file is left out: that is the script or notebook which calls `evaluate`. So is
    what the code changes as it runs, such as a count or a log of its calls.
    """
    changed = set[str]()
    list(_parts(function, set(), changed))  # to find those, since it may read one first
    return digest(list(_parts(function, set(), changed)))[:DIGITS]


def _parts(thing: object, seen: set[int], changed: set[str]) -> Iterator[object]:
    if isinstance(thing, str | int | float | Path):
        yield repr(thing)
    elif id(thing) not in seen:
        seen.add(id(thing))
        if isinstance(thing, FunctionType) and _is_users(thing.__code__.co_filename):
            changed.update(_changed_by(thing))
            yield _compiled(thing.__code__)
        elif isinstance(thing, ModuleType) and _is_users(file := vars(thing).get("__file__")):
            yield fingerprint_of_module(Path(str(file)), thing.__name__)
        for named in _named_by(thing, changed):
            yield from _parts(named, seen, changed)


def _named_by(thing: object, changed: set[str]) -> Iterable[object]:
    match thing:
        case FunctionType() if _is_users(thing.__code__.co_filename):
            return _read_by(thing, changed)
        case MethodType():
            return thing.__func__, thing.__self__
        case partial():
            return thing.func, *thing.args, *thing.keywords.values()
        case dict():
            return [*thing, *thing.values()]
        case list() | tuple():
            return list(thing)
        case set() | frozenset():
            return sorted(repr(one) for one in thing if isinstance(one, str | int | float))
        case ModuleType():
            return ()
    return _fields(thing, changed)


def _fields(thing: object, changed: set[str]) -> list[object]:
    """Of a library's object only the texts, such as a checkpoint's name: the rest may be state."""
    kind, fields = thing if isinstance(thing, type) else type(thing), getattr(thing, "__dict__", {})
    if not any(_is_users(one.__code__.co_filename) for one in _methods(kind)):
        return [one for one in fields.values() if isinstance(one, str | FunctionType)]
    kept = (one for name, one in fields.items() if name not in changed and name[:2] != "__")
    return [*_methods(kind), *kept, *([] if thing is kind else [kind])]


def _methods(kind: type) -> list[FunctionType]:
    members = (one for base in kind.__mro__ for one in vars(base).values())
    return [one for one in members if isinstance(one, FunctionType)]


def _read_by(function: FunctionType, changed: set[str]) -> list[object]:
    """Its defaults, and what it reads from outside."""
    outside = function.__globals__ | dict(inspect.getclosurevars(function).nonlocals)
    read = {
        step.argval for step in _steps(function) if step.opname in ("LOAD_GLOBAL", "LOAD_DEREF")
    }
    defaults = (*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values())
    # A list as a default is a way to keep state.
    constant = (one for one in defaults if not isinstance(one, list | dict | set))
    return [*constant, *(outside.get(name) for name in sorted(read - changed))]


def _changed_by(function: FunctionType) -> Iterator[str]:
    """The names of variables and attributes that it assigns to, or whose contents it changes."""
    if function.__name__ in ("__init__", "__post_init__"):
        return
    steps = _steps(function)
    lines = {
        step.positions.lineno for step in steps if step.opname == "STORE_SUBSCR" and step.positions
    }
    for step, following in pairwise(steps):
        is_filled = following.argval in _FILLING or (
            step.positions and step.positions.lineno in lines
        )
        is_assigned = step.opname in ("STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR")
        if isinstance(step.argval, str) and (is_assigned or is_filled):
            yield step.argval


def _steps(function: FunctionType) -> list[dis.Instruction]:
    return [step for code in _nested(function.__code__) for step in dis.get_instructions(code)]


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _is_users(file: str | None) -> bool:
    """As against Python's own, or an installed package's."""
    if not file or file.startswith(("<frozen", sysconfig.get_path("stdlib"), _OURS)):
        return False
    return not any(part.endswith("-packages") for part in Path(file).parts)


def _module_sources(file: Path, module: str) -> list[str]:
    root = file.parents[module.count(".") + (file.name == "__init__.py")]
    return sorted(_sources(file, root).values())


def _compiled(code: CodeType) -> list[object]:
    """For a function that has no file, as in a notebook."""
    constants = [
        _compiled(one) if isinstance(one, CodeType)
        else sorted(map(repr, one)) if isinstance(one, frozenset)
        else repr(one)
        for one in code.co_consts
    ]  # fmt: skip
    return [code.co_code.hex(), code.co_names, constants]


def _sources(file: Path, root: Path) -> dict[Path, str]:
    """Each file as its syntax tree writes it, so that comments and layout count for nothing."""
    # Among installed packages, only the function's own counts.
    home = root / file.relative_to(root).parts[0] if root.name.endswith("-packages") else root
    sources, unread = dict[Path, str](), [file]
    while unread:
        if (path := unread.pop()) not in sources:
            try:
                tree = ast.parse(path.read_bytes())
            except SyntaxError as error:
                raise SharderError(f"{path}, line {error.lineno}: {error.msg}") from None
            sources[path] = ast.unparse(tree)
            imported = _imported_files(tree, path, root)
            unread += [one for one in imported if one.is_relative_to(home) and one.is_file()]
    return sources


def _imported_files(tree: ast.Module, file: Path, root: Path) -> Iterator[Path]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            base, names = root, [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base, package = file.parents[node.level - 1] if node.level else root, node.module or ""
            names = [package, *(f"{package}.{alias.name}" for alias in node.names)]
        else:
            continue
        for parts in (name.split(".") for name in names if name.split(".")[0] != "sharder"):
            yield Path(f"{base.joinpath(*parts)}.py")
            yield base.joinpath(*parts, "__init__.py")
