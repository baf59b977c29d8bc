"""Workers on a Ray cluster. Ray places each piece of work, and repeats it if its node dies."""

import asyncio
import logging
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from sharder.errors import SharderError, Stop
from sharder.jobs.workers import Arguments, T, Workers
from sharder.models.base import Model, Reply, Request
from sharder.models.prices import FREE
from sharder.models.spec import LOCAL, ModelLike, ModelSpec, Transport, resolved, transport_for
from sharder.records import Item, digest
from sharder.store.attachments import Attachments
from sharder.store.files import replacing
from sharder.support.event_loop import run_sync
from sharder.tasks.base import Score, Scoring
from sharder.tasks.registry import task_named

RETRIES = 5
_MODEL = re.compile(r"SHARDER_\w+_MODEL")


@contextmanager
def cluster_at(address: str) -> Iterator[Workers]:
    try:
        import ray
    except ImportError:
        raise SharderError('--ray needs Ray. Install sharder with its "ray" extra.') from None
    if ray.is_initialized():
        yield RayWorkers(ray)
        return
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise SharderError(f"Cannot join the Ray cluster at {address}: {error}") from error
    try:
        yield RayWorkers(ray)
    finally:
        ray.shutdown()


class RayWorkers(Workers):
    def __init__(self, ray: Any) -> None:
        self._ray = ray
        # With other reading models, a node would give other verdicts than the driver.
        chosen = {name: value for name, value in os.environ.items() if _MODEL.fullmatch(name)}
        # These workers reserve no GPU, so each would load its models onto the same first one.
        chosen["CUDA_VISIBLE_DEVICES"] = ""
        self._run = ray.remote(
            max_retries=RETRIES,
            scheduling_strategy="SPREAD",
            runtime_env={"env_vars": chosen},
        )(_outcome)
        self._local: dict[str, Model] = {}
        self._shipped: dict[Path, Any] = {}

    async def call(self, function: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        result: T = await _result(self._ray, self._run.remote(function, *arguments))
        return result

    async def score(self, item: Item, answer: str, scoring: Scoring) -> Score:
        task = task_named(item.task)
        if scoring.judge and task.scorer_name(scoring.judge.name):
            return await super().score(item, answer, scoring)  # its requests are the driver's
        files = await asyncio.to_thread(lambda: self._ship(task.files_used(item, scoring.files)))
        bare = replace(scoring, files=Attachments(Path()), judge=None)
        return await self.call(_score, item, answer, bare, files)

    def transport_for(self, model: ModelLike) -> Model:
        if isinstance(spec := resolved(model), Model) or not spec.name.startswith(LOCAL):
            return super().transport_for(model)
        if spec.name not in self._local:
            if self._local and self._ray.cluster_resources().get("GPU"):
                raise SharderError(
                    "A local: model takes all of a cluster's GPUs, so name only one."
                )
            self._local[spec.name] = _Replicated(self._ray, spec)
        return self._local[spec.name]

    def _ship(self, files: dict[str, Path]) -> dict[str, Any]:
        """Each file goes into Ray's object store once, since workers share no disk with us."""
        for path in files.values():
            if path not in self._shipped:
                self._shipped[path] = self._ray.put(path.read_bytes())
        return {name: self._shipped[path] for name, path in files.items()}


class _Replicated(Transport):
    """A `local:` model with one copy for each GPU of the cluster, or else for each node."""

    def __init__(self, ray: Any, spec: ModelSpec) -> None:
        self.name, self.price, self._ray = spec.name, FREE, ray
        self.address = transport_for(spec).address
        gpus = int(ray.cluster_resources().get("GPU", 0))
        nodes = sum(node["Alive"] and "CPU" in node["Resources"] for node in ray.nodes())
        actor = ray.remote(_Replica).options(
            num_cpus=0,  # or it would keep scoring off a node with one CPU
            num_gpus=min(1, gpus),
            max_restarts=RETRIES,
            max_task_retries=RETRIES,
            scheduling_strategy="SPREAD",
        )
        self._busy = {actor.remote(spec.name): 0 for _ in range(gpus or max(1, nodes))}

    async def complete(self, request: Request) -> Reply:
        replica = min(self._busy, key=self._busy.__getitem__)
        self._busy[replica] += 1
        try:
            reply: Reply = await _result(self._ray, replica.complete.remote(request))
            return reply
        finally:
            self._busy[replica] -= 1

    async def close(self) -> None:
        for replica in self._busy:
            self._ray.kill(replica)


class _Replica:
    def __init__(self, name: str) -> None:
        import ray
        import torch

        # Ray gives an actor as many threads as it reserves CPUs, and this one reserves none.
        here = ray.get_runtime_context().get_node_id()
        resources = next(node["Resources"] for node in ray.nodes() if node["NodeID"] == here)
        torch.set_num_threads(max(1, int(resources.get("CPU", 1) // (resources.get("GPU") or 1))))
        self._model = transport_for(name)

    async def complete(self, request: Request) -> Reply:
        return await self._model.complete(request)


async def _result(ray: Any, reference: Any) -> Any:
    try:
        return await reference
    except ray.exceptions.RayTaskError as error:
        if isinstance(error.cause, ImportError):
            raise Stop(f"Every Ray node needs sharder installed: {error.cause}") from None
        raise error.cause from None
    except ray.exceptions.RayError as error:
        raise Stop(f"The Ray cluster failed: {str(error).splitlines()[0]}") from error


def _outcome(function: Callable[..., T], *arguments: object) -> T:
    return function(*arguments)


def _score(item: Item, answer: str, scoring: Scoring, files: dict[str, Any]) -> Score:
    """Runs on a worker."""
    import ray

    folder = Path(_scratch().name)
    root = folder / digest([reference.hex() for reference in files.values()])
    root.mkdir(exist_ok=True)
    for name, reference in files.items():
        if not (root / name).exists():
            with replacing(root / name) as file:
                file.write(ray.get(reference))
    task, scoring = task_named(item.task), replace(scoring, files=Attachments(root, [root]))
    task.prepare(item, scoring)
    return run_sync(task.score(item, answer, scoring))


@cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="sharder-")
