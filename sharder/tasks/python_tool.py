"""`run_python`, the tool of the tasks in math and code."""

from sharder.records import Item
from sharder.sandbox.launcher import open_sandbox
from sharder.sandbox.runs import run_snippet
from sharder.tasks.base import Scoring, Task


class Python:
    """It is given nothing of the item, and so cannot give its answer or its tests away."""

    def __init__(self, unsafe_no_sandbox: bool) -> None:
        self._sandbox = open_sandbox(unsafe_no_sandbox)

    def run_python(self, code: str) -> str:
        """Runs a Python script, and returns what it prints. Nothing is kept between calls.

        The user sees neither the script nor its output, so give your whole answer in your reply.
        """
        printed, failure = run_snippet(self._sandbox, code)
        if failure:
            raise ValueError(f"the script {failure}\n{printed}".strip())
        return printed


class WithPython(Task):
    def world_class(self, scoring: Scoring) -> type:
        return Python

    def new_world(self, item: Item, scoring: Scoring) -> object:
        return Python(scoring.unsafe_no_sandbox)
