"""Downloads, by the real client from a Hub on loopback."""

import hashlib
import random
import re
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

import pytest
from aiohttp import web

from sharder import Progress, SharderError
from tests.conftest import STARTER, read_lines
from tests.sources.reading import RAW, HubFile, WebFile, download, downloads
from tests.support.hub_server import HANG, RESET, TOKEN, Cut

REPO, REVISION = "openai/gsm8k", "740312add88f781978c0658806c59bc2815b9866"
SILENT = Progress()
BIG = HubFile("a/b", "in/big.zip")
DATA = random.Random(0).randbytes(300_000)
SHA256 = hashlib.sha256(DATA).hexdigest()
FOLDER = Path("out")
PROBLEM = {"question": "What is 2 and 3?", "answer": "2+3=<<2+3=5>>5\n#### 5"}


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """The seconds that the Hub's client would have slept between its tries."""
    clock = SimpleNamespace(**vars(time) | {"sleep": (slept := []).append})
    for module in ("file_download", "utils._http"):
        monkeypatch.setattr(f"huggingface_hub.{module}.time", clock)
    return slept


@pytest.fixture(params=["hub", "web"])
def file(request, hub):
    """The same bytes as either kind of file."""
    hub.put(BIG.repo, {BIG.name: DATA})
    return BIG if request.param == "hub" else WebFile(hub.serve("big.zip", DATA), BIG.name)


class Watcher(Progress):
    """Counts bytes, and presses Ctrl-C once `stop_at` have come."""

    def __init__(self, stop_at=float("inf")):
        self.stop_at = stop_at

    def start(self, activity, total=None, *, in_bytes=False):
        self.done, self.total = 0, total

    def advance(self, steps=1, status=""):
        self.done += steps
        if self.done >= self.stop_at:
            raise KeyboardInterrupt


def left():
    return sorted(path.name for path in FOLDER.rglob("*") if path.is_file())


def test_fetch_takes_only_the_pinned_split_and_only_once(hub, cli, score):
    test, train = (f"main/{split}-00000-of-00001.parquet" for split in ("test", "train"))
    hub.put(REPO, {test: [PROBLEM], train: [PROBLEM]}, REVISION)
    hub.put(REPO, {test: [PROBLEM | {"answer": "#### 6"}]})
    assert "Next: sharder build gsm8k\n" in cli("fetch", "gsm8k").err
    cli("fetch", "gsm8k")
    assert score("gsm8k", [("gsm8k/0", "The answer is 5.")])[0]["score"] == 100
    assert hub.downloads == [test]
    assert "build gsm8k --split train" in cli("fetch", "gsm8k", "--split", "train").err
    assert hub.downloads == [test, train]


def test_a_failed_fetch_says_how_to_supply_the_files(hub, cli):
    message = cli("fetch", "gsm8k", code=2).err
    assert "HTTP 401" in message and "--from" in message and "test.jsonl" in message
    assert not RAW.exists()


@pytest.mark.parametrize(
    ("arguments", "said"),
    [(["gsm9k"], "no source"), (["gsm8k", "--split", "dev"], "It has test, train")],
)
def test_fetch_refuses_what_does_not_exist(hub, cli, arguments, said):
    assert said in cli("fetch", *arguments, code=2).err
    assert not hub.requests


def test_progress_counts_every_byte_once(file):
    path = download(file, FOLDER, watcher := Watcher())
    assert path.read_bytes() == DATA and left() == ["big.zip"]
    assert watcher.done == watcher.total == len(DATA)


@pytest.mark.parametrize("honours_ranges", [True, False])
def test_a_download_from_the_hub_outlasts_broken_connections(hub, monkeypatch, honours_ranges):
    monkeypatch.setattr("huggingface_hub.constants.DOWNLOAD_CHUNK_SIZE", 1000)
    hub.honours_ranges = honours_ranges
    hub.put(BIG.repo, {BIG.name: DATA})
    hub.fail("/lfs/", Cut(40_000), times=3)
    assert download(BIG, FOLDER, watcher := Watcher()).read_bytes() == DATA
    assert watcher.done == len(DATA)


def test_an_interrupted_download_leaves_nothing(file):
    with pytest.raises(KeyboardInterrupt):
        download(file, FOLDER, Watcher(stop_at=1000))
    assert left() == []
    assert download(file, FOLDER, SILENT).read_bytes() == DATA


def test_half_a_file_is_never_kept(hub, file):
    for place in ("/web/", "/lfs/"):
        hub.fail(place, Cut(1000))
    with pytest.raises(SharderError, match="connection broke"):
        download(file, FOLDER, SILENT)
    assert left() == []


def test_wrong_bytes_are_refused_by_the_pinned_hash_or_the_hubs_own(hub):
    hub.put(BIG.repo, {BIG.name: DATA, "small.txt": "other"})
    hub.blobs[SHA256] = DATA[::-1]
    for file in (BIG, HubFile(BIG.repo, "small.txt", sha256=SHA256)):
        with pytest.raises(SharderError, match=f"should be {SHA256}"):
            download(file, FOLDER, SILENT)
        assert left() == []


def test_a_file_that_is_not_the_pinned_version_is_downloaded_again(hub):
    hub.put(BIG.repo, {BIG.name: DATA})
    file = HubFile(BIG.repo, BIG.name, sha256=SHA256)
    download(file, FOLDER, SILENT).write_bytes(b"other")
    assert download(file, FOLDER, SILENT).read_bytes() == DATA


def test_the_token_goes_to_the_hub_alone(hub, monkeypatch, caplog):
    caplog.set_level("DEBUG")
    hub.put("a/b", {"big.zip": DATA}, private=True)
    with pytest.raises(SharderError, match="HF_TOKEN"):
        download(HubFile("a/b", "big.zip"), FOLDER, SILENT)
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    download(HubFile("a/b", "big.zip"), FOLDER, SILENT)
    download(WebFile(hub.serve("big", DATA), "big"), FOLDER, SILENT)
    told = {seen.path for seen in hub.requests if "Authorization" in seen.headers}
    assert told == {"/datasets/a/b/resolve/main/big.zip"}
    assert TOKEN not in caplog.text


@pytest.mark.parametrize("token", [TOKEN + "\x0bx", TOKEN + "…"])
def test_a_mangled_token_is_not_quoted(hub, monkeypatch, token):
    monkeypatch.setenv("HF_TOKEN", token)
    with pytest.raises(SharderError) as raised:
        download(HubFile("a/b", "big.zip"), FOLDER, SILENT)
    assert TOKEN not in str(raised.value)


@pytest.mark.parametrize(
    ("fault", "said"),
    [(403, "HTTP 403"), (404, "HTTP 404"), (RESET, "connection broke"), (HANG, "no answer")],
)
def test_an_impossible_download_is_soon_given_up(hub, monkeypatch, file, fault, said):
    if fault == HANG:
        monkeypatch.setattr(downloads, "SILENCE_SECONDS", 0.3)
    hub.fail("big.zip", fault)
    with pytest.raises(SharderError, match=said):
        download(file, FOLDER, SILENT)
    assert len(hub.requests) <= 1 and not FOLDER.exists()


def test_a_login_page_does_not_pass_for_the_file(hub, file):
    hub.fail("big.zip", lambda: web.Response(text="<p>Sign in", content_type="text/html"))
    with pytest.raises(SharderError, match="Cannot download in/big"):
        download(file, FOLDER, SILENT)
    assert left() == []


def test_a_refused_connection_names_the_host(hub):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(SharderError, match=f"from {host}: .*refused"):
            download(WebFile(f"http://{host}/big", "big"), FOLDER, SILENT)


def test_offline_mode_is_honoured(hub, monkeypatch, file):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(SharderError, match="HF_HUB_OFFLINE"):
        download(file, FOLDER, SILENT)
    assert not hub.requests


def test_a_name_cannot_leave_the_folder(hub, tmp_path):
    for name in ("../big", str(tmp_path / "big"), ""):
        with pytest.raises(SharderError, match=re.escape(repr(name))):
            download(WebFile(hub.serve("big", DATA), name), FOLDER, SILENT)


def test_two_at_once_download_once(hub):
    file = WebFile(hub.serve("big", DATA), "big")
    with ThreadPoolExecutor(2) as pool:
        paths = list(pool.map(lambda _: download(file, FOLDER, SILENT), range(2)))
    assert paths[0].read_bytes() == DATA and len(hub.requests) == 1


def test_the_gsm8k_starter_set_adds_up(score):
    rows = read_lines(STARTER / "gsm8k" / "test.jsonl")
    for row in rows:
        steps = re.findall(r"<<([\d.+*/-]+)=([\d.]+)>>", row["answer"])
        assert all(eval(working) == Fraction(result) for working, result in steps)
        assert row["answer"].endswith(f"#### {steps[-1][1]}")
    replies = [(f"gsm8k-starter/{index}", row["answer"]) for index, row in enumerate(rows)]
    assert [row["score"] for row in score("gsm8k", replies, "--starter")] == [100] * 12


def test_a_rate_limit_is_waited_for_as_long_as_the_hub_asks(hub, pauses):
    hub.put(BIG.repo, {BIG.name: DATA})
    limited = {"RateLimit": '"api";r=0;t=55'}
    hub.fail("/resolve/", lambda: web.Response(status=429, headers=limited), times=2)
    assert download(BIG, FOLDER, SILENT).read_bytes() == DATA
    assert pauses and min(pauses) >= 55
