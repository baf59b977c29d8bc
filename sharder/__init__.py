"""Make, check, review, publish and evaluate sharded instructions.

The names in `__all__` are the public interface. The modules that they come from may move.
"""

import importlib
from typing import TYPE_CHECKING

# Each name is imported on first use, so that `import sharder` and the CLI start at once.
_HOMES = {
    "benchmark.chats": "export_chats",
    "benchmark.conversation": "Conversation Trial Turn",
    "benchmark.grading": "Grade",
    "benchmark.metrics": "Estimate Metrics metrics",
    "benchmark.recipe": "Recipe",
    "benchmark.report": "Report",
    "benchmark.run": "Run",
    "benchmark.runner": "EvaluationResult",
    "building": "BuildOptions BuildResult build",
    "datasets": "open_dataset",
    "errors": "BudgetReached RequestFailed ScoringError SharderError Unshardable",
    "estimation": "estimate_build estimate_evaluation estimate_validation",
    "evaluation": "Experiment evaluate",
    "models.base": "Message Model Reply Request",
    "models.function": "FunctionModel",
    "models.meter": "Usage",
    "models.prices": "Price",
    "models.spec": "ModelSpec",
    "paper": "ExportResult ImportResult export_paper import_paper",
    "progress": "Progress",
    "publishing": "PublishResult publish",
    "records": "Attachment Finding Item Origin Question Review Shard ShardedInstruction Verdict",
    "reporting": "make_report",
    "rescoring": "RescoreResult rescore",
    "resources": "Resources",
    "review.decisions": "Changed Reviewer decide edit",
    "scoring": "ScoreResult score_replies",
    "store.attachments": "Attachments",
    "store.dataset": "Dataset",
    "tasks.base": "Reading Score Scoring Task",
    "tasks.sources.base": "Credit Selection Skipped Source",
    "tasks.sources.loading": "fetch",
    "validation": "ValidationResult validate",
    "validators.paid": "Checks",
}
_MODULES = {name: home for home, names in _HOMES.items() for name in names.split()}

if TYPE_CHECKING:
    from sharder.benchmark.chats import export_chats
    from sharder.benchmark.conversation import Conversation, Trial, Turn
    from sharder.benchmark.grading import Grade
    from sharder.benchmark.metrics import Estimate, Metrics, metrics
    from sharder.benchmark.recipe import Recipe
    from sharder.benchmark.report import Report
    from sharder.benchmark.run import Run
    from sharder.benchmark.runner import EvaluationResult
    from sharder.building import BuildOptions, BuildResult, build
    from sharder.datasets import open_dataset
    from sharder.errors import BudgetReached, RequestFailed, ScoringError, SharderError, Unshardable
    from sharder.estimation import estimate_build, estimate_evaluation, estimate_validation
    from sharder.evaluation import Experiment, evaluate
    from sharder.models.base import Message, Model, Reply, Request
    from sharder.models.function import FunctionModel
    from sharder.models.meter import Usage
    from sharder.models.prices import Price
    from sharder.models.spec import ModelSpec
    from sharder.paper import ExportResult, ImportResult, export_paper, import_paper
    from sharder.progress import Progress
    from sharder.publishing import PublishResult, publish
    from sharder.records import (
        Attachment,
        Finding,
        Item,
        Origin,
        Question,
        Review,
        Shard,
        ShardedInstruction,
        Verdict,
    )
    from sharder.reporting import make_report
    from sharder.rescoring import RescoreResult, rescore
    from sharder.resources import Resources
    from sharder.review.decisions import Changed, Reviewer, decide, edit
    from sharder.scoring import ScoreResult, score_replies
    from sharder.store.attachments import Attachments
    from sharder.store.dataset import Dataset
    from sharder.tasks.base import Reading, Score, Scoring, Task
    from sharder.tasks.sources.base import Credit, Selection, Skipped, Source
    from sharder.tasks.sources.loading import fetch
    from sharder.validation import ValidationResult, validate
    from sharder.validators.paid import Checks
else:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'sharder' has no attribute '{name}'")
        return getattr(importlib.import_module(f"sharder.{_MODULES[name]}"), name)


__all__ = [
    "Attachment",
    "Attachments",
    "BudgetReached",
    "BuildOptions",
    "BuildResult",
    "Changed",
    "Checks",
    "Conversation",
    "Credit",
    "Dataset",
    "Estimate",
    "EvaluationResult",
    "Experiment",
    "ExportResult",
    "Finding",
    "FunctionModel",
    "Grade",
    "ImportResult",
    "Item",
    "Message",
    "Metrics",
    "Model",
    "ModelSpec",
    "Origin",
    "Price",
    "Progress",
    "PublishResult",
    "Question",
    "Reading",
    "Recipe",
    "Reply",
    "Report",
    "Request",
    "RequestFailed",
    "RescoreResult",
    "Resources",
    "Review",
    "Reviewer",
    "Run",
    "Score",
    "ScoreResult",
    "Scoring",
    "ScoringError",
    "Selection",
    "Shard",
    "ShardedInstruction",
    "SharderError",
    "Skipped",
    "Source",
    "Task",
    "Trial",
    "Turn",
    "Unshardable",
    "Usage",
    "ValidationResult",
    "Verdict",
    "build",
    "decide",
    "edit",
    "estimate_build",
    "estimate_evaluation",
    "estimate_validation",
    "evaluate",
    "export_chats",
    "export_paper",
    "fetch",
    "import_paper",
    "make_report",
    "metrics",
    "open_dataset",
    "publish",
    "rescore",
    "score_replies",
    "validate",
]
