"""A Hugging Face Hub on loopback, which the real `huggingface_hub` and `datasets` work against.

pytest_plugins = ["tests.support.hub_server"]

def test_it(hub):
    hub.put("openai/gsm8k", {"main/test.parquet": data}, revision=REVISION)
    url = hub.serve("totto_data.zip", data)

A file is given as bytes, text, a path, or a list of rows (Parquet or JSON Lines, by its name).
"""

import asyncio
import base64
import hashlib
import io
import json
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

import pytest
import yaml
from aiohttp import web

from tests.support.loopback import LoopbackServer

TOKEN = "hf_loopback_only"
HANG = "hang"  # accept the request, and never answer it
RESET = "reset"


@dataclass(frozen=True)
class Cut:
    """Send this many bytes of a file, then break the connection."""

    after: int


@dataclass(frozen=True)
class Seen:
    method: str
    path: str
    headers: dict


@dataclass
class Repo:
    private: bool = False
    commits: dict = field(default_factory=dict)  # the files of each commit, by its hash
    refs: dict = field(default_factory=dict)

    def files(self, revision="main"):
        return self.commits.get(self.refs.get(revision, revision), {})

    def commit(self, files, revision="main"):
        pinned = re.fullmatch("[0-9a-f]{40}", revision)
        history = repr((list(self.commits), {name: _oid(n) for name, n in files.items()}))
        sha = revision if pinned else hashlib.sha1(history.encode()).hexdigest()
        self.commits[sha] = files
        if not pinned:
            self.refs[revision] = sha
        return sha


class HubServer(LoopbackServer):
    """The Hub is at `url`. Large files and plain web files are at `storage`, another origin."""

    def __init__(self):
        self.repos, self.blobs, self.web_files = {}, {}, {}
        self.requests = []
        self.honours_ranges = True
        self._faults = []

    def put(self, repo, files, revision="main", private=False):
        """Add files to a dataset, at a branch or a commit's hash. Returns the commit."""
        found = self.repos.setdefault(repo, Repo(private))
        added = {name: _bytes(name, content) for name, content in files.items()}
        self.blobs |= {_sha256(data): data for data in added.values()}
        return found.commit(found.files(revision) | added, revision)

    def serve(self, name, content):
        """Serve a plain web file. Returns its URL."""
        self.web_files[name] = _bytes(name, content)
        return f"{self.storage}/web/{name}"

    def fail(self, path_part, fault, times=float("inf")):
        """Meet requests whose path has `path_part` with a status, a Cut, HANG, RESET or a call."""
        self._faults.append([path_part, fault, times])

    def heal(self):
        self._faults.clear()

    def seen(self, path_part):
        return [request for request in self.requests if path_part in request.path]

    @property
    def downloads(self):
        """The name of each file that was asked for from a dataset, in order."""
        names, name = [], None
        for seen in self.requests:
            if "/resolve/" in seen.path:
                name = seen.path.partition("/resolve/")[2].partition("/")[2]
            # A large file is looked up by its name, and then taken from the storage.
            if seen.method == "GET" and (
                seen.path.startswith("/lfs/") or seen.path.endswith(f"/{name}")
            ):
                names.append(name)
        return names

    async def _start(self):
        app = web.Application(client_max_size=1 << 30, middlewares=[self._intercept])
        repo = "/datasets/{user}/{name}"
        app.add_routes(
            [
                web.get("/web/{file:.+}", self._web_file),
                web.get("/lfs/{oid}", self._blob),
                web.put("/lfs/{oid}", self._upload),
                web.post(repo + ".git/info/lfs/objects/batch", self._batch),
                web.get(repo + "/resolve/{revision}/{file:.+}", self._resolve),
                web.post("/api/repos/create", self._create),
                web.post("/api/validate-yaml", self._validate),
                web.get("/api" + repo, self._info),
                web.put("/api" + repo + "/settings", self._settings),
                web.get("/api" + repo + "/revision/{revision}", self._info),
                web.get("/api" + repo + "/tree/{revision}{folder:.*}", self._tree),
                web.post("/api" + repo + "/paths-info/{revision}", self._paths),
                web.post("/api" + repo + "/preupload/{revision}", self._preupload),
                web.post("/api" + repo + "/commit/{revision}", self._commit),
            ]
        )
        self._runner = web.AppRunner(
            app, shutdown_timeout=0.1, access_log=None, handler_cancellation=True
        )
        await self._runner.setup()
        for _ in range(2):
            await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        front, back = (address[1] for address in self._runner.addresses)
        # Some clients tell the Hub from its storage by the host's name alone.
        self.url, self.storage = f"http://127.0.0.1:{front}", f"http://localhost:{back}"

    @web.middleware
    async def _intercept(self, request, handler):
        self.requests.append(Seen(request.method, request.path, request.headers))
        rule = next((rule for rule in self._faults if rule[0] in request.path and rule[2]), None)
        if rule is None:
            return await handler(request)
        rule[2] -= 1
        if isinstance(fault := rule[1], int):
            raise _refusal(fault, "The test refuses this")
        if callable(fault):
            return fault() or await handler(request)
        if fault == HANG:
            await asyncio.Event().wait()
        if isinstance(fault, Cut):
            whole = await handler(request)
            part = web.StreamResponse(status=whole.status, headers=whole.headers)
            part.content_length = len(whole.body)
            await part.prepare(request)
            await part.write(whole.body[: fault.after])
        request.transport.close()
        return web.Response()

    def _open(self, request, writing=False):
        """The dataset that a request names, its commit, and that commit's files."""
        match = request.match_info
        repo = self.repos.get(f"{match['user']}/{match['name']}")
        if writing or repo is None or repo.private:
            _authorize(request)
        if repo is None:
            raise _refusal(404, "Repository not found", "RepoNotFound")
        revision = match.get("revision", "main")
        if (sha := repo.refs.get(revision, revision)) not in repo.commits:
            raise _refusal(404, "Invalid rev id", "RevisionNotFound")
        return repo, sha, repo.commits[sha]

    def _send(self, request, data, headers=()):
        headers = {"ETag": f'"{_oid(data)}"', **dict(headers)}
        if "Range" not in request.headers or not self.honours_ranges:
            return web.Response(body=data, headers=headers)
        start, stop, _ = request.http_range.indices(len(data))
        if start >= len(data):
            return web.Response(status=416)
        headers["Content-Range"] = f"bytes {start}-{stop - 1}/{len(data)}"
        return web.Response(status=206, body=data[start:stop], headers=headers)

    async def _web_file(self, request):
        if (name := request.match_info["file"]) not in self.web_files:
            raise web.HTTPNotFound
        return self._send(request, self.web_files[name])

    async def _blob(self, request):
        return self._send(request, self.blobs[request.match_info["oid"]])

    async def _resolve(self, request):
        _, sha, files = self._open(request)
        if (data := files.get(name := request.match_info["file"])) is None:
            raise _refusal(404, "Entry not found", "EntryNotFound", sha)
        if not _is_large(name, len(data)):
            return self._send(request, data, {"X-Repo-Commit": sha})
        headers = {
            "X-Repo-Commit": sha,
            "X-Linked-Etag": f'"{_sha256(data)}"',
            "X-Linked-Size": str(len(data)),
            "Location": f"{self.storage}/lfs/{_sha256(data)}",
        }
        return web.Response(status=302, body=b"", headers=headers)

    async def _info(self, request):
        repo, sha, files = self._open(request)
        id = "{user}/{name}".format_map(request.match_info)
        siblings = [{"rfilename": name} for name in files]
        return web.json_response(
            {"id": id, "sha": sha, "private": repo.private, "siblings": siblings}
        )

    async def _tree(self, request):
        entries = _entries(self._open(request)[2])
        folder = PurePosixPath(request.match_info["folder"].strip("/"))
        if folder.parts and entries.get(str(folder), {}).get("type") != "directory":
            raise _refusal(404, "Entry not found", "EntryNotFound")
        depth = None if request.query.get("recursive", "").lower() == "true" else 1
        within = [e for name, e in entries.items() if folder in PurePosixPath(name).parents[:depth]]
        return web.json_response(within)

    async def _paths(self, request):
        entries = _entries(self._open(request)[2])
        paths = (await request.post()).getall("paths")
        return web.json_response([entries[path] for path in paths if path in entries])

    async def _create(self, request):
        _authorize(request)
        body = await request.json()
        id = f"{body['organization']}/{body['name']}"
        answer = {"url": f"{self.url}/datasets/{id}"}
        if id in self.repos:
            return web.json_response(answer, status=409)
        private = body.get("visibility") == "private"
        self.put(id, {".gitattributes": "*.parquet filter=lfs\n"}, private=private)
        return web.json_response(answer)

    async def _settings(self, request):
        repo = self._open(request, writing=True)[0]
        repo.private = (await request.json())["visibility"] == "private"
        return web.json_response({})

    async def _validate(self, request):
        try:
            yaml.safe_load((await request.json())["content"].split("\n---\n")[0])
        except yaml.YAMLError as error:
            return web.json_response({"errors": [{"message": str(error)}]}, status=400)
        return web.json_response({})

    async def _preupload(self, request):
        files = self._open(request, writing=True)[2]
        answers = []
        for file in (await request.json())["files"]:
            large, old = _is_large(file["path"], file["size"]), files.get(file["path"])
            oid = None if old is None else _sha256(old) if large else _oid(old)
            mode = "lfs" if large else "regular"
            answers.append(
                {"path": file["path"], "uploadMode": mode, "shouldIgnore": False, "oid": oid}
            )
        return web.json_response({"files": answers})

    async def _batch(self, request):
        self._open(request, writing=True)
        objects = (await request.json())["objects"]
        for wanted in objects:
            if wanted["oid"] not in self.blobs:
                wanted["actions"] = {"upload": {"href": f"{self.storage}/lfs/{wanted['oid']}"}}
        return web.json_response({"transfer": "basic", "objects": objects})

    async def _upload(self, request):
        data = await request.read()
        self.blobs[_sha256(data)] = data
        return web.Response()

    async def _commit(self, request):
        repo, head, files = self._open(request, writing=True)
        header, *operations = map(json.loads, (await request.read()).splitlines())
        if header["value"].get("parentCommit", head) != head:
            raise _refusal(412, "A commit has happened since")
        files = dict(files)
        for operation in operations:
            value = operation["value"]
            if operation["key"] == "file":
                files[value["path"]] = base64.b64decode(value["content"])
            elif operation["key"] == "lfsFile":
                files[value["path"]] = self.blobs[value["oid"]]
            elif files.pop(value["path"], None) is None:
                raise _refusal(404, "A file with this name doesn't exist", "EntryNotFound")
        sha = repo.commit(files, request.match_info["revision"])
        url = "{url}/datasets/{user}/{name}/commit/".format(url=self.url, **request.match_info)
        return web.json_response({"commitOid": sha, "commitUrl": url + sha})


def _authorize(request):
    given = request.headers.get("Authorization")
    if given != f"Bearer {TOKEN}":
        wrong = "Invalid credentials in Authorization header"
        raise _refusal(401, wrong if given else "Invalid username or password.")


def _refusal(status, message, code="", commit=""):
    headers = {"X-Error-Message": message, "X-Error-Code": code, "X-Repo-Commit": commit}
    kind = type("Refusal", (web.HTTPError,), {"status_code": status})
    return kind(
        text=json.dumps({"error": message}),
        content_type="application/json",
        headers={name: value for name, value in headers.items() if value},
    )


def _entries(files):
    entries = {}
    for name, data in files.items():
        for folder in map(str, PurePosixPath(name).parents[:-1]):
            entries[folder] = {"type": "directory", "path": folder, "oid": "0" * 40}
        entries[name] = {"type": "file", "path": name, "size": len(data), "oid": _oid(data)}
        if _is_large(name, len(data)):
            entries[name]["lfs"] = {"oid": _sha256(data), "size": len(data), "pointerSize": 130}
    return entries


def _is_large(name, size):
    return size > 1 << 20 or name.endswith((".parquet", ".sqlite", ".zip", ".gz"))


def _sha256(data):
    return hashlib.sha256(data).hexdigest()


def _oid(data):
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()


def _bytes(name, content):
    if isinstance(content, list) and name.endswith(".parquet"):
        import pyarrow.parquet

        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(content), file := io.BytesIO())
        return file.getvalue()
    if isinstance(content, list):
        content = "".join(json.dumps(row) + "\n" for row in content)
    if isinstance(content, Path):
        return content.read_bytes()
    return content.encode() if isinstance(content, str) else content


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """A Hub that this process and its children use, with no token until a test sets HF_TOKEN."""
    from huggingface_hub import close_session, constants

    with HubServer() as server:
        environment = {
            "HF_ENDPOINT": server.url,
            "HF_TOKEN": "",
            "HUGGING_FACE_HUB_TOKEN": "",
            "HF_TOKEN_PATH": str(tmp_path / ".cache" / "token"),
            "HF_HUB_OFFLINE": "0",
            "HF_HUB_DISABLE_XET": "1",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "HF_UPDATE_DOWNLOAD_COUNTS": "0",
            # What is meant for any other host comes here too, and is refused.
            "http_proxy": server.url,
            "https_proxy": server.url,
            "no_proxy": "127.0.0.1,localhost",
        }
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        # Both libraries read most of the environment once, when they are imported.
        settings = {
            "ENDPOINT": server.url,
            "HF_ENDPOINT": server.url,
            "HUGGINGFACE_CO_URL_TEMPLATE": server.url + "/{repo_id}/resolve/{revision}/{filename}",
            "HUB_DATASETS_URL": server.url + "/datasets/{repo_id}/resolve/{revision}/{path}",
            "HF_TOKEN_PATH": environment["HF_TOKEN_PATH"],
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_XET": True,
            "HF_HUB_DISABLE_TELEMETRY": True,
            "HF_UPDATE_DOWNLOAD_COUNTS": False,
        }
        for module in (constants, sys.modules.get("datasets.config")):
            for name in settings.keys() & set(dir(module)):
                monkeypatch.setattr(module, name, settings[name])
        close_session()
        yield server
        close_session()
