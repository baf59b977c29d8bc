"""A real Ray cluster of two nodes on loopback."""

import asyncio
import os
import secrets
import subprocess
import sys
import time
from pathlib import Path

import pytest

import sharder
from tests.models.test_local import MODEL
from tests.support.chat_server import said

# Ray reads this as it is imported. Without it, it takes 127.0.0.1 for the machine's outer address.
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
cluster_utils = pytest.importorskip("ray.cluster_utils")
NODE = {"num_cpus": 1, "object_store_memory": 100 << 20, "node_ip_address": "127.0.0.1"}


@pytest.fixture
def cluster(request, monkeypatch, tmp_path):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    (token := tmp_path / "token").write_text(secrets.token_hex())  # or Ray writes one in the home
    monkeypatch.setenv("RAY_AUTH_TOKEN_PATH", str(token))
    monkeypatch.setenv("RAY_health_check_period_ms", "200")
    monkeypatch.setenv("RAY_health_check_initial_delay_ms", "0")
    (tmp_path / "elsewhere").mkdir()
    with monkeypatch.context() as patch:
        patch.chdir(tmp_path / "elsewhere")  # the workers see none of our relative paths
        running = cluster_utils.Cluster(True, head_node_args=NODE | {"include_dashboard": False})
        request.addfinalizer(running.shutdown)
        running.add_node(**NODE)
    return running


def outcomes(run):
    return sorted((c.trial.key, c.score, c.turns) for c in sharder.Run.open(run).conversations())


@pytest.mark.timeout(1200)  # each node loads its models, which is slow on a busy machine
def test_a_cluster_gives_the_same_results_although_a_node_dies(request, cli, server, cluster):
    build = ("build", "spider", "--starter", "--limit", 4)
    cli(*build, "--out", "here.jsonl")
    cli(*build, "--ray", cluster.address)
    assert Path("data/sharded/spider-starter.jsonl").read_bytes() == Path("here.jsonl").read_bytes()
    local = ("--model", MODEL, "--settings", "full", "--limit", 2, "--runs", 1, "--max-tokens", 2)
    cli("eval", "here.jsonl", *local, "--ray", cluster.address, "--out", "local")
    assert len(outcomes("local")) == 2

    gold = {one.texts[-1]: one.gold["sql"] for one in sharder.open_dataset("here.jsonl")}

    async def respond(body):
        await asyncio.sleep(0.05)
        return f"```sql\n{gold.get(said(body)[-1], f'SELECT {len(str(body))}')}\n```"

    server.respond = respond
    evaluate = ("eval", "here.jsonl", "--model", "m", "--settings", "sharded", "--runs", "4")
    cli(*evaluate, "--out", "alone")
    paid, server.requests = len(server.requests), []
    spread = subprocess.Popen(
        [sys.executable, "-m", "sharder", *evaluate, "--out", "spread", "--ray", cluster.address]
    )
    request.addfinalizer(spread.kill)
    while len(server.requests) < paid // 2:
        assert spread.poll() is None
        time.sleep(0.01)
    cluster.remove_node(next(iter(cluster.worker_nodes)), allow_graceful=False)
    assert spread.wait() == 0
    assert outcomes("spread") == outcomes("alone")
    assert {score for _, score, _ in outcomes("spread")} >= {100}
    assert len(server.requests) == paid
    regraded = sharder.rescore("spread", resources=sharder.Resources(ray=cluster.address))
    assert regraded.conversations == len(outcomes("alone")) and not regraded.changes
