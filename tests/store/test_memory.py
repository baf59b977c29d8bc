"""Files that do not fit in the memory that a process may use."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.workflows.test_paper import math_row

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it needs RLIMIT_AS and /proc")

ROOM = 48 << 20
LIMITED = f"""
import resource, sys
import sharder.cli.build_command, sharder.cli.import_command, sharder.cli.status_command
import sharder.sources.custom.source
from sharder.cli import main
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + {ROOM}, used + {ROOM}))
main(sys.argv[1:])
"""


def limited(*arguments):
    command = [sys.executable, "-c", LIMITED, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    "command", [["import"], ["status"], ["build", "custom", "--dry-run", "--from"]]
)
def test_a_row_that_does_not_fit_is_named(command):
    Path("big.jsonl").write_text(json.dumps(math_row(note="x" * (ROOM * 2 // 3))) + "\n")
    done = limited(*command, "big.jsonl")
    assert done.returncode == 2 and "Traceback" not in done.stderr, done.stderr
    assert "big.jsonl" in done.stderr and "more memory" in done.stderr


def test_a_small_json_list_needs_little_memory():
    Path("small.json").write_text(json.dumps([math_row()], indent=1))
    done = limited("import", "small.json")
    assert done.returncode == 0, done.stderr
