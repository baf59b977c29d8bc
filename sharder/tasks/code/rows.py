"""Items from the rows of HumanEval and LiveCodeBench, and back. The paper's release has both."""

import ast
import json
import logging
from pathlib import PurePosixPath

from sharder.records import Item, Json
from sharder.store.attachments import Attachments
from sharder.store.rows import Row
from sharder.tasks.code import syntax
from sharder.tasks.code.gold import InputOutput, decode_cases
from sharder.tasks.code.statement import split_starter, with_starter

log = logging.getLogger(__name__)

MAX_INLINE_CHARS = 4000
_DESCRIPTIVE = (
    "question_title",
    "platform",
    "question_id",
    "contest_id",
    "contest_date",
    "difficulty",
)


def humaneval_item(row: Row, id: str) -> Item:
    entry_point = _function_name(row) or row.get("entry_point", str)
    gold = {"kind": "python", "entry_point": entry_point, "tests": row.get("test", str)}
    if solution := row.fields.get("canonical_solution"):
        gold["solution"] = solution
    return Item(id=id, task="code", full=row.get("prompt", str), gold=gold, source="humaneval")


def contest_item(row: Row, id: str, files: Attachments) -> Item:
    """The private tests stay packed until an answer needs them."""
    name, attached = _function_name(row), {}
    gold: Json = {"kind": "calls", "entry_point": name} if name else {"kind": "stdin"}
    gold["cases"] = [case._asdict() for case in _public_cases(row)]
    meta = {key: str(row.fields[key]) for key in _DESCRIPTIVE if key in row.fields}
    if len(private := _text(row, "private_test_cases")) > MAX_INLINE_CHARS:
        file = f"tests/{PurePosixPath(id).name}.txt"
        attached["tests"] = files.add_bytes(file, private.encode(errors="replace"))
    elif private.strip() not in ("", "[]"):
        gold["private"] = private
    else:
        meta["tests"] = "public only"
    if solution := row.fields.get("solution"):
        gold["solution"] = solution
    return Item(
        id=id,
        task="code",
        full=with_starter(_statement(row), _text(row, "starter_code")),
        context={} if name else {"stdin": True},
        gold=gold,
        files=attached,
        source="livecodebench",
        meta=meta,
    )


def is_call_based(row: Row) -> bool:
    return bool(_function_name(row))


def paper_fields(item: Item, files: Attachments) -> Json:
    gold = item.gold
    metadata = {"func_name": gold["entry_point"]} if "entry_point" in gold else {}
    if gold["kind"] == "python":
        if not (cases := _literal_cases(gold["tests"], gold["entry_point"])):
            log.warning("%s has no literal tests, so the paper's code cannot score it.", item.id)
        return {
            "prompt": item.full,
            "test": gold["tests"],
            # With an empty list, any code would pass there. With none, it gives no score.
            **({"public_test_cases": _encoded(cases, "functional")} if cases else {}),
            "metadata": metadata,
            "source": "humaneval",
        }
    content, starter = split_starter(item.full)
    cases = [InputOutput(case["input"], case["output"]) for case in gold["cases"]]
    attachment = item.files.get("tests")
    private = files.path(attachment).read_bytes().decode() if attachment else gold.get("private")
    return {
        **{key: item.meta[key] for key in _DESCRIPTIVE if key in item.meta},
        "question_content": content,
        "starter_code": starter,
        "public_test_cases": _encoded(cases, "functional" if metadata else "stdin"),
        "private_test_cases": private or "[]",
        "metadata": metadata,
        "source": f"lcb_{item.meta.get('difficulty', 'medium')}",
    }


def _statement(row: Row) -> str:
    is_paper_row = "question_content" not in row.fields and "prompt" in row.fields
    return row.get("prompt" if is_paper_row else "question_content", str)


def _text(row: Row, name: str) -> str:
    """An optional field. A copy of the data may have decoded the JSON that it holds."""
    value = row.fields.get(name)
    return "" if value is None else value if isinstance(value, str) else json.dumps(value)


def _function_name(row: Row) -> str:
    try:
        return str(json.loads(_text(row, "metadata") or "{}").get("func_name") or "")
    except (ValueError, AttributeError):
        raise row.error('the field "metadata" must be a JSON object') from None


def _public_cases(row: Row) -> list[InputOutput]:
    try:
        return decode_cases(_text(row, "public_test_cases"))
    except ValueError as error:
        raise row.error(f'the field "public_test_cases" cannot be read: {error}') from None


def _encoded(cases: list[InputOutput], kind: str) -> str:
    return json.dumps([case._asdict() | {"testtype": kind} for case in cases])


def _literal_cases(tests: str, entry_point: str) -> list[InputOutput]:
    """The asserts that compare a call on constants with a constant."""
    cases, module = [], syntax.parse(tests)
    for node in ast.walk(module) if module else ():
        match node.test if isinstance(node, ast.Assert) else None:
            case ast.Compare(ast.Call() as call, [ast.Eq() | ast.Is()], [expected]):
                pass
            case ast.UnaryOp(ast.Not(), ast.Call() as call):
                expected = ast.Constant(False)
            case ast.Call() as call:
                expected = ast.Constant(True)
            case _:
                continue
        try:
            *given, output = (json.dumps(ast.literal_eval(n)) for n in (*call.args, expected))
        except (ValueError, TypeError):
            continue
        if ast.unparse(call.func) in ("candidate", entry_point):
            cases.append(InputOutput("\n".join(given), output))
    return cases
