"""A short hash of a user's function, which changes when its code does."""

import ast
import dis
import inspect
import os
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType

from sharder.errors import SharderError
from sharder.records import digest

DIGITS = 6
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
    """Of its code, and of the user's code and constants that it names, however indirectly.

    The rest of its file is left out: that is the script or notebook which calls `evaluate`.
    """
    return digest(list(_parts(function, set())))[:DIGITS]


def _parts(thing: object, seen: set[int]) -> Iterator[object]:
    """Lists and other containers are passed over, since code fills them as it runs."""
    if isinstance(thing, str | int | float):
        yield repr(thing)
    elif id(thing) not in seen:
        seen.add(id(thing))
        if isinstance(thing, FunctionType) and _is_users(thing.__code__.co_filename):
            yield _compiled(thing.__code__)
        elif isinstance(thing, ModuleType) and _is_users(file := vars(thing).get("__file__")):
            yield fingerprint_of_module(Path(str(file)), thing.__name__)
        for named in _named_by(thing):
            yield from _parts(named, seen)


def _named_by(thing: object) -> Iterable[object]:
    if isinstance(thing, FunctionType):
        return _read_by(thing) if _is_users(thing.__code__.co_filename) else vars(thing).values()
    if isinstance(thing, MethodType):
        return thing.__func__, thing.__self__
    if isinstance(thing, partial):
        return thing.func, *thing.args, *thing.keywords.values()
    if isinstance(thing, type):
        return [one for one in vars(thing).values() if isinstance(one, FunctionType)]
    if isinstance(thing, ModuleType):
        return ()
    # An object's whole numbers are as often counters as settings.
    fields = getattr(thing, "__dict__", {}).values()
    return [type(thing), *(one for one in fields if isinstance(one, str | FunctionType))]


def _read_by(function: FunctionType) -> list[object]:
    """Its defaults, and what it reads from outside without changing it."""
    steps = [step for code in _nested(function.__code__) for step in dis.get_instructions(code)]
    changed = {step.argval for step in steps if step.opname in ("STORE_GLOBAL", "STORE_DEREF")}
    outside = function.__globals__ | dict(inspect.getclosurevars(function).nonlocals)
    read = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_DEREF")}
    defaults = (*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values())
    return [*defaults, *(outside.get(name) for name in sorted(read - changed))]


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
