"""How often `score custom` agrees with known verdicts on benchmarks that users bring.

python -m tests.measure.own_benchmarks BENCHMARKS CASES
"""

import json
import re
import sys
import tempfile
from pathlib import Path

import sharder
from tests.conftest import ROOT, read_lines


def agreement(file, cases, **options):
    """`cases` are (id, reply, right)."""
    replies = [(id, reply) for id, reply, _ in cases]
    selection = sharder.Selection(options=options)
    scored = sharder.score_replies("custom", replies, path=file, selection=selection).replies
    differing = [
        (one.id, one.error or one.grade.explanation or one.grade.kind)
        for one, (_, _, right) in zip(scored, cases, strict=True)
        if one.error or (one.grade.score == 100) != right
    ]
    print(f"{file.name}: {len(cases) - len(differing)} of {len(cases)} agree", *differing, sep="\n")


def mbpp(file):
    rows = json.loads(file.read_text(encoding="utf-8"))
    ids, codes = [row["task_id"] for row in rows], [f"```python\n{r['code']}\n```" for r in rows]
    print("Each problem's own solution, without and with its first assert in the instruction:")
    own = [(id, code, True) for id, code in zip(ids, codes, strict=True)]
    agreement(file, own)
    agreement(file, own, template=r"{prompt}\nYour code should pass this test:\n{test_list[0]}")
    print("The solution of the problem before:")
    agreement(file, [(id, codes[index - 1], False) for index, id in enumerate(ids)])


def ifeval(file, replies):
    """With the manual's scorer, on the rows whose constraints it knows, and on each constraint."""
    manual = (ROOT / "docs" / "recipes.md").read_text(encoding="utf-8")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "ifeval_checks.py").write_text(
            re.search(r"```python\n(.*?)```", manual, re.S)[1]
        )
        sys.path.append(folder)
        from ifeval_checks import CHECKS

        rows, whole, singles = {row["prompt"]: row for row in read_lines(file)}, [], []
        for case in read_lines(replies):
            row, reply = rows[case["prompt"]], case["response"]
            kinds, verdicts = row["instruction_id_list"], case["follow_instruction_list"]
            if set(kinds) <= set(CHECKS):
                whole.append((row["key"], reply, case["follow_all_instructions"]))
            for kind, arguments, right in zip(kinds, row["kwargs"], verdicts, strict=True):
                singles += [CHECKS[kind](reply, arguments) == right] if kind in CHECKS else []
        agreement(file, whole, id_column="key", scorer="ifeval_checks:follows")
        print(f"single constraints: {sum(singles)} of {len(singles)} agree")


if __name__ == "__main__":
    benchmarks, cases = map(Path, sys.argv[1:])
    mbpp(benchmarks / "mbpp.json")
    ifeval(benchmarks / "ifeval.jsonl", cases / "ifeval-replies.jsonl")
