"""What a piece of Python defines and uses, found without running it."""

import ast
import re
import threading
import warnings

Function = ast.FunctionDef | ast.AsyncFunctionDef

_FILENAME = "<sharder>"
_lock = threading.Lock()  # some releases of CPython 3.11 fail when two threads parse at once
warnings.filterwarnings("ignore", module=_FILENAME)  # an odd escape in a reply is no news


def parse_strictly(code: str) -> ast.Module:
    """Raises `SyntaxError`, whatever is wrong."""
    try:
        with _lock:
            return ast.parse(code, _FILENAME)
    except (ValueError, MemoryError, RecursionError) as error:
        raise SyntaxError(str(error) or "too deeply nested") from None


def parse(code: str) -> ast.Module | None:
    try:
        return parse_strictly(code)
    except SyntaxError:
        return None


def functions(scope: ast.Module | ast.ClassDef) -> list[Function]:
    return [node for node in scope.body if isinstance(node, Function)]


def parameters(function: Function | ast.Lambda) -> list[str]:
    """The positional ones, without `self`."""
    names = [argument.arg for argument in (*function.args.posonlyargs, *function.args.args)]
    return names[1:] if names[:1] in (["self"], ["cls"]) else names


def used(node: ast.AST) -> set[str]:
    """The names that are read anywhere inside."""
    return {n.id for n in ast.walk(node) if isinstance(n, ast.Name) and type(n.ctx) is ast.Load}


def bound(node: ast.AST) -> set[str]:
    """The names that are given a value anywhere inside, in whatever scope."""
    names = set()
    for child in ast.walk(node):
        match child:
            case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
                names.add(name)
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                names.add(child.name)
            case ast.alias():
                names.add((child.asname or child.name).partition(".")[0])
            case ast.ExceptHandler(name=str(name)):
                names.add(name)
    return names


def defined(module: ast.Module) -> set[str]:
    """The names that a module's own statements give a value."""
    names = set()
    for node in module.body:
        names |= {node.name} if isinstance(node, Function | ast.ClassDef) else bound(node)
    return names


def is_stub(function: Function) -> bool:
    """Whether its body is only a docstring, `pass`, `...` or `raise`."""
    return all(
        isinstance(node, ast.Pass | ast.Raise | ast.Import | ast.ImportFrom)
        or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))
        for node in function.body
    )


def is_scaffolding(function: Function) -> bool:
    """A test or a demonstration."""
    takes_nothing = not parameters(function) and not function.args.vararg
    name = re.search(r"^main$|^_*test|tests?$|^run|demo|example|^check", function.name.lower())
    is_check = function.name == "check" and parameters(function) == ["candidate"]
    return is_check or (takes_nothing and name is not None)


def stub_of(prompt: str) -> tuple[ast.Module, Function] | None:
    """The function to complete, if a prompt is Python that ends in one, as HumanEval's are."""
    module = _parse_unfinished(prompt)
    last = module.body[-1] if module and module.body else None
    return (module, last) if module and isinstance(last, Function) and is_stub(last) else None


def given_code(prompt: str) -> str:
    """The imports and helpers that stand before the function to complete."""
    stub = stub_of(prompt)
    return "\n".join(map(ast.unparse, stub[0].body[:-1])) if stub else ""


def signature_in(prompt: str) -> Function | None:
    """The same function, or the method that a starter class leaves to be written."""
    module = _parse_unfinished(prompt)
    last = module.body[-1] if module and module.body else None
    last = last.body[-1] if isinstance(last, ast.ClassDef) else last
    return last if isinstance(last, Function) and is_stub(last) else None


def _parse_unfinished(prompt: str) -> ast.Module | None:
    return parse(prompt) or parse(prompt.rstrip() + "\n        pass")
