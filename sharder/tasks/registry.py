"""The tasks by name. Other packages add their own through the entry point `sharder.tasks`."""

from functools import cache

from sharder.errors import SharderError
from sharder.records import Item
from sharder.support.plugins import load_named
from sharder.tasks.base import Task

# Named rather than imported, so that a command loads only what it uses.
TASKS = {
    "actions": "sharder.tasks.actions.task:Actions",
    "code": "sharder.tasks.code.task:Code",
    "data2text": "sharder.tasks.data2text.task:DataToText",
    "database": "sharder.tasks.database.task:Database",
    "math": "sharder.tasks.math.task:Math",
    "latex": "sharder.tasks.latex.task:Latex",
    "summary": "sharder.tasks.summary.task:Summary",
    "exact": "sharder.tasks.general.exact:Exact",
    "choice": "sharder.tasks.general.choice:Choice",
    "bleu": "sharder.tasks.general.bleu:Bleu",
    "judged": "sharder.tasks.general.judged:Judged",
    "function": "sharder.tasks.general.function:Function",
    "environment": "sharder.tasks.general.environment:Environment",
}


@cache
def task_named(name: str) -> Task:
    return load_named(name, TASKS, "task", Task)  # type: ignore[type-abstract]


def task_of(item: Item) -> Task:
    """The item's task. Raises if a line that was written by hand lacks what the task needs."""
    task = task_named(item.task)
    try:
        task.system_prompt(item)
        task.gold_answer(item)
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        cause = f"lacks the field {error}" if isinstance(error, KeyError) else f"is wrong ({error})"
        raise SharderError(
            f"{item.id}: its context or gold {cause} for the {task.name} task."
        ) from None
    return task


def own_scorer(item: Item) -> str | None:
    """`Task.own_scorer`, for publishing, which works without another package's task installed."""
    return task_named(item.task).own_scorer(item) if item.task in TASKS else None
