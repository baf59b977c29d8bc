"""Makes docs/images/report.png from the starter data. No model is called: the assistants are
simulated, and answer from the gold answers with a set chance of being right.

    python -m tests.measure.report_picture [FOLDER]    (where to keep the run and the page)
"""

import contextlib
import random
import sys
import tempfile
from pathlib import Path

from sharder.benchmark.runs.evaluation import Experiment
from sharder.cli import main
from sharder.models.base import Model, Reply
from sharder.store.dataset import Dataset
from sharder.tasks.registry import task_named
from sharder.workflows.evaluate import evaluate
from tests.support.chromium import chromium

PICTURE = Path(__file__).parents[2] / "docs" / "images" / "report.png"
SOURCES = ("gsm8k", "spider", "bfcl")
WRONG = {"math": "1", "database": "SELECT 1", "actions": "[guess(value=1)]"}
FORMS = {"math": "The answer is {}.", "database": "```sql\n{}\n```", "actions": "{}"}


class Simulated(Model):
    """Guesses early with chance `haste`, and is the worse for each guess that it has made."""

    def __init__(self, name, haste, instructions):
        self.name, self.haste, self.instructions = name, haste, instructions

    async def complete(self, request):
        instruction = self.instructions[request.sample.partition("#")[0]]
        heard = [m["content"] for m in request.messages if m["role"] == "user"]
        said = [m["content"] for m in request.messages if m["role"] == "assistant"]
        chance = random.Random(f"{self.name} {request.sample} {heard}").random
        told = instruction.full in heard[0] or all(t in "".join(heard) for t in instruction.texts)
        if not told and chance() > self.haste:
            return Reply(raw="Understood. Is there anything else?")
        guesses = sum("?" not in reply for reply in said)
        repeated = instruction.texts[0] in heard[-1]
        right = told and chance() < 0.94 * (0.9 if repeated else 0.72) ** guesses
        task = instruction.task
        gold = instruction.gold.get("answer") or task_named(task).gold_answer(instruction)
        return Reply(raw=FORMS[task].format(gold if right else WRONG[task]))


def sharder(*arguments):
    with contextlib.suppress(SystemExit):
        main(list(arguments))


def make(folder):
    with contextlib.chdir(folder):
        for source in SOURCES:
            sharder("build", source, "--starter", "--out", f"{source}.jsonl")
        files = [Path(f"{source}.jsonl") for source in SOURCES]
        instructions = {one.id: one for file in files for one in Dataset(file)}
        hastes = {"simulated-patient": 0.15, "simulated-hasty": 0.8}
        models = [Simulated(name, haste, instructions) for name, haste in hastes.items()]
        run = Path("starter-data-with-simulated-assistants")
        evaluate(Experiment(files, models, out=run))
        sharder("report", str(run), "--html", "report.html")
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1400, "height": 1312})
        page.goto((folder / "report.html").resolve().as_uri())
        page.screenshot(path=PICTURE)
    print(f"Wrote {PICTURE.name}.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        make(Path(sys.argv[1] if len(sys.argv) > 1 else scratch))
