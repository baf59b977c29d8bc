"""What prompt caching saves in Sharded, and whether `--dry-run` foresees it.

python -m tests.measure.caching FILE SPIDER

FILE has instructions of the paper's release, and the folder SPIDER has their databases. The
loopback server caches as the providers document. It counts four characters to a token, as the
estimate does. Its model is never right, does not reason, and writes as much as the estimate
assumes, so what is tested is the count of cached tokens.
"""

import contextlib
import logging
import sys
import tempfile
from pathlib import Path

import sharder
from tests.support.providers import ProviderServer

TASKS = {"database": "Spider", "summary": "The haystack"}
MODELS = {"responses": "gpt-6.1-sol", "anthropic": "claude-sonnet-5-6"}
PRICE = sharder.Price(2, 0, 0.1)
"""That of both models, but for their output."""
REPLY = "Go on? " * 171
TOLERANCE = 0.15


def costs(server, dataset, ids, api):
    """Of the input: as estimated, with caching, and without."""
    model = sharder.ModelSpec(MODELS[api], server.url, api=api, price=PRICE)
    # Nothing is judged, but without a judge the haystack would load its own models.
    judge = sharder.ModelSpec("judge", server.url)
    options = {"settings": "sharded", "runs": 1, "include_undecided": True, "judge": judge}
    for server.caches in (True, False):
        out = tempfile.mkdtemp(dir=".")
        experiment = sharder.Experiment(dataset, model, ids=ids, out=out, **options)
        if server.caches:
            yield sharder.estimate_evaluation(experiment)["assistant", model.name].cost
        result = sharder.evaluate(experiment)
        assert not result.failures
        yield result.usage["assistant"].cost


def respond(body):
    return {"kind": "clarification", "answer": ""} if body["model"] == "judge" else REPLY


def main(file, spider):
    dataset, errors = sharder.import_paper(file, search=[spider]).dataset, []
    for task, title in TASKS.items():
        ids = [one.id for one in dataset if one.task == task]
        for api in MODELS:
            with ProviderServer(respond) as server:
                server.reasons = False
                foreseen, cached, plain = costs(server, dataset, ids, api)
            errors.append(foreseen / cached - 1)
            print(
                f"{title}, {len(ids)} instructions, {api}: ${cached:.4f} with caching, and "
                f"${plain:.4f} without ({cached / plain - 1:+.0%}); "
                f"--dry-run says ${foreseen:.4f} ({errors[-1]:+.1%})"
            )
    assert max(map(abs, errors)) <= TOLERANCE


if __name__ == "__main__":
    logging.disable()
    paths = [Path(name).resolve() for name in sys.argv[1:]]
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        main(*paths)
