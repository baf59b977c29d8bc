"""Save the review screen, on a starter set, as docs/images/review.svg.

python -m tests.measure.review_picture

One shard is deleted first, so that the picture shows a real finding.
"""

import asyncio
import contextlib
import re
import tempfile
from pathlib import Path

from sharder.review import edits
from sharder.review.decisions import Reviewer, ReviewSession
from sharder.review.queue import Filter, by_doubt
from sharder.review.screen.app import ReviewApp
from sharder.store.dataset import Dataset
from sharder.validators.free import run_free_checks
from sharder.workflows.build import BuildOptions, build

PICTURE = Path(__file__).parents[2] / "docs/images/review.svg"


async def picture(app, size):
    async with app.run_test(size=size) as pilot:
        await pilot.pause()
        svg = app.export_screenshot()
    # Rich links to a web font, and names its own site in a comment.
    svg = re.sub(r"@font-face\s*\{.*?\}|<!--.*?-->", "", svg, flags=re.DOTALL)
    svg = svg.replace("<svg ", '<svg xml:space="preserve" ', 1)
    return svg.replace("Fira Code", "DejaVu Sans Mono, Menlo, Consolas")


def main():
    with Dataset(build(BuildOptions("gsm8k", starter=True)).path) as dataset:
        longest = max(dataset, key=lambda one: len(one.shards))
        lacking = run_free_checks(longest.replace(shards=edits.delete(longest, 2)))
        dataset.update(longest.id, lambda _: lacking)
        session = ReviewSession(dataset, by_doubt(dataset, Filter()), Reviewer("script"))
        svg = asyncio.run(picture(ReviewApp(session), (80, 18)))
    PICTURE.parent.mkdir(parents=True, exist_ok=True)
    PICTURE.write_text(svg, encoding="utf-8")
    print(f"Saved {PICTURE}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        main()
