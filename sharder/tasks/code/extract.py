"""Finding the code that a reply offers as its answer."""

import ast
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from sharder.tasks.base import Reading
from sharder.tasks.code import syntax
from sharder.tasks.replies import retracts

MAX_BLOCKS = 100
MAX_TRIMS = 8
MAX_INNER_FENCES = 20

_FENCE = re.compile(r"^(?P<before>[^\n`~]*+)(?P<mark>`{3,}+|~{3,}+)(?P<after>[^\n]*)", re.M)
_PYTHON = re.compile(r"(?:i?py(?:thon)?[\d.]*|pypy3?|code|text|plaintext)?")
_DEFINITION = re.compile(r"^[ \t]*+(?:async )?def (\w+) ?\(", re.M)
_OPENS_CODE = re.compile(
    r"(?:async )?def \w+ ?\(|class \w+[(:]|import [\w.]+(?:$|,| as )|from [\w.]+ import |@\w"
    r"|\w[\w, ]{0,80}(?:: [\w\[\], ]{1,40})?= ?\S|(?:print|sys\.\w+)\("
    r"|(?:for|while|if|with|try)\b[^\n]{0,200}:(?:$| \S)|return\b"
)
_CONTINUES_CODE = re.compile(
    r"[\s#)\]}'\"]|(?:else|elif|except|finally|assert|del)\b|[\w.]++(?:[(\[]| ?[-+*/|&^%]*=)"
)
_READS = re.compile(r"\binput\b|\bstdin\b|\bopen\(0|\bos\.read\(0|\bfileinput\b")
_PRINTS = re.compile(r"\bprint\(|\bstdout\b|\bos\.write\(1")
_RETURNS = re.compile(r"^[ \t]*+(?:return|yield)\b|: return\b", re.M)


@dataclass(frozen=True)
class CodeBlock:
    code: str
    closed: bool = True

    @cached_property
    def module(self) -> ast.Module | None:
        return syntax.parse(self.code)

    @cached_property
    def defines(self) -> set[str]:
        return syntax.defined(self.module) if self.module else set()

    @cached_property
    def needs(self) -> set[str]:
        return syntax.used(self.module) - syntax.bound(self.module) if self.module else set()

    @cached_property
    def functions(self) -> list[syntax.Function]:
        nodes = ast.walk(self.module) if self.module else ()
        return [n for n in nodes if isinstance(n, syntax.Function) and not syntax.is_scaffolding(n)]

    @cached_property
    def solves(self) -> bool:
        """Whether it defines a function that does something, other than a test or a demo."""
        if self.module is None:
            return any(not name.startswith("test_") for name in _DEFINITION.findall(self.code))
        is_lambda = any(
            isinstance(node, ast.Assign) and isinstance(node.value, ast.Lambda)
            for node in self.module.body
        )
        return is_lambda or not all(map(syntax.is_stub, self.functions))


def read_reply(reply: str, full: str, is_program: bool) -> Reading:
    reply = reply.replace("\r\n", "\n")
    blocks = list(_fenced(reply)) or list(_unfenced(reply))
    blocks = [block for block in blocks if block.code.strip()][-MAX_BLOCKS:]
    if len(blocks) > 1 and not blocks[-1].closed and blocks[-1].module is None:
        # A reply that was cut off is judged by what it had finished, if that is an answer.
        blocks = blocks[:-1] if any(block.solves for block in blocks[:-1]) else blocks
    stands = not retracts(reply.rpartition("```")[2]) if "```" in reply else True
    if is_program and (programs := _programs(blocks)):
        one = len({block.code for block in programs}) == 1
        return Reading(_assembled(programs, blocks), sure=one and stands)
    given = syntax.stub_of(full)
    helpers = syntax.defined(given[0]) - {given[1].name} if given else set()
    # A quotation of the prompt's own helper is no answer.
    solutions = [b for b in blocks if b.solves and not (b.defines and b.defines <= helpers)]
    bodies = [block for block in blocks if is_body(block.code)]
    if solutions and not (bodies and bodies[-1] is solutions[-1]):
        return Reading(_assembled(solutions, blocks), sure=_is_one_version(solutions) and stands)
    if bodies:
        return Reading(bodies[-1].code, sure=given is not None and len(bodies) == 1 and stands)
    return _without_solution(reply, blocks)


def is_body(code: str) -> bool:
    """Whether the code is the inside of a function: it returns, outside any `def`."""
    if not _RETURNS.search(code) or (module := syntax.parse(f"def f():\n{as_body(code)}")) is None:
        return False
    pending = list(ast.iter_child_nodes(module.body[0]))
    while pending:
        if isinstance(node := pending.pop(), ast.Return | ast.Yield):
            return True
        if not isinstance(node, syntax.Function):
            pending += ast.iter_child_nodes(node)
    return False


def as_body(code: str) -> str:
    """Indented to stand under a `def`. Its first line may have lost its indentation alone."""
    whole = textwrap.indent(textwrap.dedent(code), "    ")
    first, _, rest = code.partition("\n")
    restored = textwrap.indent(textwrap.dedent(f"    {first.lstrip()}\n{rest}"), "    ")
    # A body that had kept its shape would come back to the margin, if only to return.
    lines = [line for line in rest.split("\n") if line.strip()]
    lost = first == first.lstrip() and lines and all(line.startswith("    ") for line in lines)
    return restored if lost and syntax.parse(f"def f():\n{restored}") else whole


def _without_solution(reply: str, blocks: list[CodeBlock]) -> Reading:
    """Code with no working function in it is an illustration if the reply goes on to ask."""
    loose = [b for b in blocks if b.functions or (b.module and _PRINTS.search(b.code))]
    if loose and "?" not in reply:
        return Reading(loose[-1].code, sure=False)
    return Reading(None, sure=not loose and "def " not in reply and "```" not in reply)


def _programs(blocks: list[CodeBlock]) -> list[CodeBlock]:
    reading = [block for block in blocks if _READS.search(block.code)]
    whole = [block for block in reading if _PRINTS.search(block.code)]
    return [block for block in whole or reading if block.module] or whole


def _is_one_version(solutions: list[CodeBlock]) -> bool:
    """Whether no function is written twice, in different ways."""
    names = [{f.name for f in block.functions} for block in {b.code: b for b in solutions}.values()]
    return sum(map(len, names)) == len(set[str]().union(*names))


def _assembled(solutions: list[CodeBlock], blocks: list[CodeBlock]) -> str:
    """The last solution, with the blocks that it needs, or that it is only a helper of."""
    last = solutions[-1]
    users = [b for b in solutions[:-1] if _calls_into(b, last) and not _calls_into(last, b)]
    chosen = [*users[-1:], last]
    others = [block for block in reversed(blocks) if block not in chosen]
    for block in [*others, *others]:  # twice, since what one supplies may need a later one
        needed = set[str]().union(*(b.needs for b in chosen))
        if block.defines & needed.difference(*(b.defines for b in chosen)):
            chosen.append(block)
    return "\n\n".join(dict.fromkeys(block.code for block in blocks if block in chosen))


def _calls_into(user: CodeBlock, helper: CodeBlock) -> bool:
    """Whether a function that only `user` has calls one of `helper`'s."""
    provided = helper.defines & {function.name for function in helper.functions}
    kept = [f for f in user.functions if f.name in user.defines - helper.defines]
    if not provided or any(f.name not in provided for f in helper.functions if not f.col_offset):
        return False
    # A block that also has a caller of its own is a whole new version.
    whole = any(syntax.used(f) & provided - {f.name} for f in helper.functions if not f.col_offset)
    return not whole and any(syntax.used(function) & provided for function in kept)


def _fenced(reply: str) -> Iterator[CodeBlock]:
    opening: re.Match[str] | None = None
    fences = list(_FENCE.finditer(reply))
    for at, fence in enumerate(fences):
        if opening is None:
            inline, closed, _ = fence["after"].partition(fence["mark"])
            if closed:
                yield CodeBlock(re.sub(r"^(?:python3?|py) ", "", inline.strip()))
            else:
                opening = fence
        elif _closes(opening, fence) and not _is_quoted(
            opening, fence, fences[at + 1 : at + MAX_INNER_FENCES]
        ):
            yield from _inside(opening, reply[opening.end() : fence.start("mark")], closed=True)
            opening = None
    if opening is not None:
        yield from _inside(opening, reply[opening.end() :], closed=False)


def _closes(opening: re.Match[str], fence: re.Match[str]) -> bool:
    in_string = fence["before"].strip() and fence["after"].strip()
    return fence["mark"].startswith(opening["mark"]) and not in_string


def _is_quoted(opening: re.Match[str], fence: re.Match[str], later: list[re.Match[str]]) -> bool:
    """Whether the fence lies in a string or a comment, so that the code is whole only with it."""
    text, start, at = opening.string, opening.end(), fence.start("mark")
    so_far = text[start:at]
    if "#" in fence["before"]:
        may_be = bool(later) and not re.match(r"\w", later[0]["after"])
    else:
        may_be = ('"""' in so_far or "'''" in so_far) and _block(so_far).module is None
    ends = [*(one.start("mark") for one in later), len(text)][: MAX_INNER_FENCES - 1]
    return may_be and any(_block(text[start:end]).module for end in ends)


def _inside(opening: re.Match[str], text: str, closed: bool) -> Iterator[CodeBlock]:
    label = opening["after"].strip()
    if _OPENS_CODE.match(first_line := re.sub(r"^python3? ", "", label)):
        text, label = first_line + text, ""
    if _PYTHON.fullmatch(re.split(r"[\s:{]", label.lower())[0]):
        yield _block(text, closed)


def _block(text: str, closed: bool = True) -> CodeBlock:
    return CodeBlock(textwrap.dedent(text).strip("\n").rstrip(), closed)


def _unfenced(reply: str) -> Iterator[CodeBlock]:
    if syntax.parse(textwrap.dedent(reply)) or is_body(reply):
        yield _block(reply)
        return
    lines = re.sub(r"</?code>|\[/?PYTHON\]", "\n", reply).split("\n")
    start, in_string = None, False
    for index, line in enumerate([*lines, "The end."]):
        opens = _OPENS_CODE.match(line.lstrip())
        continues = in_string or opens or not line or _CONTINUES_CODE.match(line)
        if start is not None and (index == len(lines) or not continues):
            yield _trimmed(lines[start:index])
            start = None
        elif start is None and opens:
            start = index
        if start is not None:
            in_string ^= (line.count('"""') + line.count("'''")) % 2 == 1


def _trimmed(lines: list[str]) -> CodeBlock:
    """Prose after the code may look like more of it, as in "f(3) gives 6"."""
    ends = [index for index, line in enumerate(lines) if index and line[:1].strip()]
    for end in [len(lines), *reversed(ends[-MAX_TRIMS:])]:
        if (block := _block("\n".join(lines[:end]))).module:
            return block
    return _block("\n".join(lines))
