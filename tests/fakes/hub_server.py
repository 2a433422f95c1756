"""A Hugging Face Hub on 127.0.0.1, for the real huggingface-hub and datasets clients.

    with Hub() as hub, hub.connected(tmp_path):      # this process now talks to it, and to nothing else
        commit = hub.put_folder("owner/name", release)
        ...
        subprocess.run([...], env=hub.environment(tmp_path))

The replies are reconstructed from the client's source. Transfer is LFS, whole or multipart; there is no Xet.

Its limits, and where they are stated:
- A commit has 60 s, and the Hub's page on storage limits advises 100 files at most. huggingface_hub's
  uploader (`_upload_pipeline.py`) never sends more than 1,000. So one of more than `files_in_time` times out.
- A commit holds 1 GB of inline files at most (`create_commit`), and a preupload call 256 (the uploader).
- A repository takes 128 commits an hour (huggingface_hub's issue 3010). No test lasts an hour.
"""

import base64
import hashlib
import json
import os
import re
import socket
import threading
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from fnmatch import fnmatch
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from unittest import mock
from urllib.parse import parse_qs, unquote, urlsplit

import yaml

from fakes.hub_repos import Blob, Refusal, Repo

TOKEN = "hf_loopbackOnlyTokenThatMustNeverBeLogged"
LFS_SUFFIXES = (".tar", ".parquet", ".npz", ".flac", ".wav", ".mp3", ".png", ".gz")
USER = "me"
MAX_INLINE_BYTES, MAX_PREUPLOAD_FILES, MAX_COMMITS = 10**9, 256, 128
DATE = "2025-01-01T00:00:00.000Z"
REPO = r"(?P<name>[^/]+/[^/]+?)"
API = rf"/api/datasets/{REPO}"


@dataclass
class Fault:
    request: str  # a pattern for "METHOD /path"
    action: object
    times: int
    skip: int


class Hub:
    def __init__(self, page_size=7, part_size=None, files_in_time=1_000):
        self.page_size, self.part_size, self.files_in_time = page_size, part_size, files_in_time
        self.commits_taken = Counter()  # through the API, by repository
        self.repos = {}
        self.objects = {}  # LFS storage: SHA-256 -> the bytes that a download gets
        self.uploaded = []  # the SHA-256 of every LFS object that arrived whole
        self.requests = []  # "METHOD /path"
        self._parts, self._faults, self._lock = {}, [], threading.RLock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.hub = self
        self._server.handle_error = lambda *_: None  # a client that was killed
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    # Pointing a client here

    def environment(self, home):
        """For a child process. With datasets, also set `config.USE_PARQUET_EXPORT = False`."""
        kept = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        return kept | {
            "HF_ENDPOINT": self.url,
            "HF_HOME": str(Path(home) / "hf"),
            "HF_TOKEN": TOKEN,
            "HF_HUB_DISABLE_XET": "1",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "HF_UPDATE_DOWNLOAD_COUNTS": "0",
        }

    @contextmanager
    def connected(self, home):
        """Point this process's client here, with an empty cache. A request for any other host fails."""
        from huggingface_hub import HfFileSystem, constants, hf_api, set_client_factory
        from huggingface_hub.utils._http import default_client_factory

        def only_here(request):
            assert str(request.url).startswith(self.url + "/"), f"a request left the test: {request.url}"

        def client():
            made = default_client_factory()
            made.event_hooks["request"].insert(0, only_here)
            return made

        with ExitStack() as stack:
            stack.enter_context(mock.patch.dict(os.environ, self.environment(home), clear=True))
            stack.enter_context(mock.patch.object(hf_api.api, "endpoint", self.url))
            settings = mock.patch.multiple(
                constants,
                ENDPOINT=self.url,
                HUGGINGFACE_CO_URL_TEMPLATE=self.url + "/{repo_id}/resolve/{revision}/{filename}",
                HF_HUB_CACHE=str(Path(home) / "hf" / "hub"),
                HF_TOKEN_PATH=str(Path(home) / "hf" / "token"),
                HF_HUB_DISABLE_XET=True,
                HF_HUB_DISABLE_TELEMETRY=True,
                HF_HUB_OFFLINE=False,
            )
            stack.enter_context(settings)
            stack.callback(HfFileSystem.clear_instance_cache)
            stack.callback(set_client_factory, default_client_factory)
            HfFileSystem.clear_instance_cache()
            set_client_factory(client)
            yield self

    # Setting the scene

    def commit(self, name, files, *, private=False):
        """Commit `path -> bytes` to main, creating the repo if need be. None deletes a path."""
        with self._lock:
            repo = self.repos.setdefault(name, Repo(private))
            return repo.commit(
                {p: None if data is None else self._blob(p, data) for p, data in files.items()}
            )

    def put_folder(self, name, folder):
        files = (path for path in Path(folder).rglob("*") if path.is_file())
        return self.commit(name, {path.relative_to(folder).as_posix(): path.read_bytes() for path in files})

    def head(self, name, revision="main"):
        return self.repos[name].resolve(revision)

    def files(self, name, revision="main"):
        """What a reader gets, without `.gitattributes`."""
        tree = self.repos[name].tree(revision)
        return {path: self._content(blob) for path, blob in tree.items() if path != ".gitattributes"}

    def on(self, request, action, *, times=1, skip=0):
        """Interfere with the requests that match a pattern for "METHOD /path", after `skip` of them.

        The action is a status to answer with, "drop" (hang up halfway through the request), "lose reply"
        (carry it out, then hang up), or a function that is called before the request is carried out.
        """
        self._faults.append(Fault(request, action, times, skip))

    def mend(self):
        self._faults.clear()

    def count(self, request):
        return sum(bool(re.search(request, line)) for line in self.requests)

    def _blob(self, path, data):
        blob = Blob.of(data, lfs=path.endswith(LFS_SUFFIXES))
        if blob.lfs:
            self.objects[blob.lfs] = data
        return blob

    def _content(self, blob):
        return self.objects[blob.lfs] if blob.lfs else blob.data

    def _fault(self, request):
        with self._lock:
            self.requests.append(request)
            for fault in self._faults:
                if fault.times and re.search(fault.request, request):
                    fault.skip -= 1
                    if fault.skip < 0:
                        fault.times -= 1
                        return fault.action
        return None

    # The protocol. Each route returns JSON, or (status, headers, bytes).

    def _repo(self, call, name, write=False):
        if name not in self.repos or (self.repos[name].private and not call.signed_in):
            raise Refusal(404 if call.signed_in else 401, "Repository not found", "RepoNotFound")
        if write and not call.signed_in:
            raise Refusal(401, "Invalid credentials in Authorization header")
        return self.repos[name]

    def create(self, call):
        if not call.signed_in:
            raise Refusal(401, "Invalid credentials in Authorization header")
        name = f"{call.json['organization']}/{call.json['name']}"
        status = 409 if name in self.repos else 200
        self.repos.setdefault(
            name, Repo(call.json.get("visibility") == "private" or call.json.get("private"))
        )
        return status, {}, json.dumps({"url": f"{self.url}/datasets/{name}"}).encode()

    def validate(self, call):
        try:
            front = re.match(r"---\n(.*?)\n---", call.json["content"], re.S)
            yaml.safe_load(front[1] if front else "")
        except yaml.YAMLError as error:
            return 400, {}, json.dumps({"errors": [{"message": str(error)}]}).encode()
        return {"errors": [], "warnings": []}

    def info(self, call, name, revision=None):
        repo = self._repo(call, name)
        sha = repo.resolve(revision or "main")
        siblings = [{"rfilename": path} for path in repo.tree(sha)]
        return {"id": name, "sha": sha, "private": bool(repo.private), "siblings": siblings}

    def refs(self, call, name):
        repo = self._repo(call, name)

        def listed(kind, refs):
            return [{"name": ref, "ref": f"refs/{kind}/{ref}", "targetCommit": refs[ref]} for ref in refs]

        refs = {"branches": listed("heads", repo.branches), "tags": listed("tags", repo.tags), "converts": []}
        requests = {ref.removeprefix("refs/pr/"): sha for ref, sha in repo.requests.items()}
        return refs | ({"pullRequests": listed("pr", requests)} if call.query.get("include_prs") else {})

    def tree(self, call, name, revision, path=None):
        recursive = call.query.get("recursive", "").lower() in ("true", "1")
        entries = self._repo(call, name).listing(revision, path or "", recursive)
        start = int(call.query.get("cursor", 0))
        end, headers = start + self.page_size, {}
        if end < len(entries):
            headers["Link"] = f'<{self.url}{call.route}?recursive={recursive}&cursor={end}>; rel="next"'
        return 200, headers, json.dumps(entries[start:end]).encode()

    def paths_info(self, call, name, revision):
        wanted = parse_qs(call.body.decode()).get("paths", [])
        return [
            entry for entry in self._repo(call, name).listing(revision, "", True) if entry["path"] in wanted
        ]

    def resolve(self, call, name, revision, path):
        repo = self._repo(call, name)
        sha = repo.resolve(revision)
        if path not in repo.tree(sha):
            return 404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": sha}, b"{}"
        blob = repo.tree(sha)[path]
        if blob.lfs and blob.lfs not in self.objects:
            raise Refusal(404, "No such object")
        data = self._content(blob)
        headers = {"X-Repo-Commit": sha, "ETag": f'"{blob.lfs or blob.oid}"', "Accept-Ranges": "bytes"}
        if wanted := re.fullmatch(r"bytes=(\d*)-(\d*)", call.headers.get("Range", "")):
            start = int(wanted[1]) if wanted[1] else max(0, len(data) - int(wanted[2]))
            piece = data[start : int(wanted[2]) + 1 if wanted[1] and wanted[2] else None]
            headers["Content-Range"] = f"bytes {start}-{start + len(piece) - 1}/{len(data)}"
            return 206 if piece else 416, headers, piece
        return 200, headers, data

    def preupload(self, call, name, revision):
        tree = self._repo(call, name, write=True).tree(revision)
        if len(call.json["files"]) > MAX_PREUPLOAD_FILES:
            raise Refusal(413, "Too many files")
        patterns = tree[".gitignore"].data.decode().split() if ".gitignore" in tree else []

        def plan(path):
            ignored = any(fnmatch(path, pattern) for pattern in patterns)
            known = {"oid": tree[path].lfs or tree[path].oid} if path in tree else {}
            mode = "lfs" if path.endswith(LFS_SUFFIXES) else "regular"
            return {"path": path, "uploadMode": mode, "shouldIgnore": ignored, **known}

        return {"files": [plan(file["path"]) for file in call.json["files"]]}

    def batch(self, call, name):
        self._repo(call, name, write=True)
        objects = call.json["objects"]
        for item in (item for item in objects if item["oid"] not in self.objects):
            # Storage addresses are signed, so their query is a secret too.
            upload = {"href": f"{self.url}/lfs/{item['oid']}?signature={TOKEN}"}
            if self.part_size and item["size"] > self.part_size:
                parts = range(1, -(-item["size"] // self.part_size) + 1)
                links = {f"{n:05d}": f"{self.url}/lfs/{item['oid']}/{n}" for n in parts}
                upload["header"] = {"chunk_size": str(self.part_size), **links}
            item["actions"] = {"upload": upload, "verify": {"href": f"{self.url}/lfs/verify"}}
        return {"objects": objects}

    def put(self, call, oid, part=None):
        if part:
            self._parts[oid, int(part)] = call.body
            return 200, {"ETag": f'"{part}"'}, b""
        return self._keep(oid, call.body)

    def complete(self, call, oid):
        return self._keep(oid, b"".join(self._parts[oid, part["partNumber"]] for part in call.json["parts"]))

    def _keep(self, oid, data):
        if hashlib.sha256(data).hexdigest() != oid:
            raise Refusal(400, "The content does not match its hash")
        self.objects[oid] = data
        self.uploaded.append(oid)
        return {}

    def confirm(self, call):
        if call.json["oid"] not in self.objects:
            raise Refusal(404, "No such object")
        return {}

    def new_commit(self, call, name, revision):
        repo = self._repo(call, name, write=True)
        header, *lines = map(json.loads, call.body.splitlines())
        if self.commits_taken[name] >= MAX_COMMITS:
            raise Refusal(429, "You have exceeded the rate limit for repository commits (128 per hour)")
        if len(call.body) > MAX_INLINE_BYTES:
            raise Refusal(413, "Payload too large")
        if len(lines) > self.files_in_time:
            raise Refusal(504, "Gateway Time-out")
        changes = {}
        for kind, value in ((line["key"], line["value"]) for line in lines):
            if kind == "file":
                changes[value["path"]] = Blob.of(base64.b64decode(value["content"]))
            elif kind == "lfsFile" and value["oid"] in self.objects:
                changes[value["path"]] = Blob.pointer(value["oid"], value["size"])
            elif kind == "deletedFile":
                changes[value["path"]] = None
            else:
                raise Refusal(400, f"Cannot carry out {kind} for {value['path']}")
        request = (header["value"]["summary"], USER) if call.query.get("create_pr") else None
        sha = repo.commit(changes, revision, header["value"].get("parentCommit"), request)
        self.commits_taken[name] += 1
        url = f"{self.url}/datasets/{name}"
        discussion = f"{url}/discussions/{len(repo.requests)}" if request else None
        return {"commitOid": sha, "commitUrl": f"{url}/commit/{sha}", "pullRequestUrl": discussion}

    def whoami(self, call):
        if not call.signed_in:
            raise Refusal(401, "Invalid credentials in Authorization header")
        return {"type": "user", "name": USER}

    def discussion(self, call, name, number):
        if not (found := self._repo(call, name).discussions.get(int(number))):
            raise Refusal(404, "No such discussion")
        merged = {"mergeCommitId": found.merge_commit} if found.merge_commit else {}
        return {
            "num": int(number),
            "title": found.title,
            "status": found.status,
            "author": {"name": found.author},
            "createdAt": DATE,
            "repo": {"name": name, "type": "dataset"},
            "isPullRequest": True,
            "changes": {"base": "refs/heads/main", **merged},
            "filesWithConflicts": [],
            "events": [],
        }

    def discussions(self, call, name):
        found = [
            self.discussion(call, name, number)
            for number, discussion in self._repo(call, name).discussions.items()
            if call.query.get("author") in (None, discussion.author)
        ]
        start = int(call.query.get("p", 0)) * self.page_size
        return {"count": len(found), "start": start, "discussions": found[start : start + self.page_size]}

    def new_discussion(self, call, name):
        repo = self._repo(call, name, write=True)
        return {"num": repo.open_request(call.json["title"], USER, repo.resolve("main"), "draft")}

    def set_status(self, call, name, number):
        found, status = self._repo(call, name, write=True).discussions[int(number)], call.json["status"]
        if found.status in (status, "merged"):
            raise Refusal(400, f"It is {found.status} already")
        found.status = status
        event = {"id": "1", "type": "status-change", "createdAt": DATE, "data": {"status": status}}
        return {"newStatus": event}

    def merge(self, call, name, number):
        self._repo(call, name, write=True).merge(int(number))
        return {}

    def new_tag(self, call, name, revision):
        repo = self._repo(call, name, write=True)
        if call.json["tag"] in repo.tags:
            raise Refusal(409, "Tag reference exists already")
        repo.tags[call.json["tag"]] = repo.resolve(revision)
        return {}

    def delete_tag(self, call, name, tag):
        if not self._repo(call, name, write=True).tags.pop(tag, None):
            raise Refusal(404, f"Invalid rev id: {tag}", "RevisionNotFound")
        return {}

    def squash(self, call, name, branch):
        repo = self._repo(call, name, write=True)
        if branch not in repo.branches:
            raise Refusal(400, "Only a branch can be squashed")
        repo.squash(branch)
        return {}

    def large_files(self, call, name):
        return [
            {"fileOid": sha256, "filename": path, "oid": blob.oid, "size": blob.size, "pushedAt": DATE}
            for sha256, (path, blob) in self._repo(call, name).large.items()
        ]

    def delete_large_files(self, call, name):
        repo = self._repo(call, name, write=True)
        for sha256 in call.json["deletions"]["sha"]:
            del repo.large[sha256], self.objects[sha256]
        return {}


ROUTES = {
    "POST /api/repos/create": Hub.create,
    "POST /api/validate-yaml": Hub.validate,
    rf"GET {API}(?:/revision/(?P<revision>.+))?": Hub.info,
    "GET /api/whoami-v2": Hub.whoami,
    rf"GET {API}/discussions": Hub.discussions,
    rf"POST {API}/discussions": Hub.new_discussion,
    rf"GET {API}/discussions/(?P<number>\d+)": Hub.discussion,
    rf"POST {API}/discussions/(?P<number>\d+)/status": Hub.set_status,
    rf"POST {API}/discussions/(?P<number>\d+)/merge": Hub.merge,
    rf"GET {API}/refs": Hub.refs,
    rf"GET {API}/tree/(?P<revision>[^/]+)(?:/(?P<path>.*))?": Hub.tree,
    rf"POST {API}/paths-info/(?P<revision>.+)": Hub.paths_info,
    rf"POST {API}/preupload/(?P<revision>.+)": Hub.preupload,
    rf"POST {API}/commit/(?P<revision>.+)": Hub.new_commit,
    rf"POST {API}/tag/(?P<revision>.+)": Hub.new_tag,
    rf"DELETE {API}/tag/(?P<tag>.+)": Hub.delete_tag,
    rf"POST {API}/super-squash/(?P<branch>.+)": Hub.squash,
    rf"GET {API}/lfs-files": Hub.large_files,
    rf"POST {API}/lfs-files/batch": Hub.delete_large_files,
    rf"(?:GET|HEAD) /datasets/{REPO}/resolve/(?P<revision>[^/]+)/(?P<path>.+)": Hub.resolve,
    rf"POST /datasets/{REPO}\.git/info/lfs/objects/batch": Hub.batch,
    r"PUT /lfs/(?P<oid>\w{64})(?:/(?P<part>\d+))?": Hub.put,
    r"POST /lfs/(?P<oid>\w{64})": Hub.complete,
    "POST /lfs/verify": Hub.confirm,
}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    @property
    def json(self):
        return json.loads(self.body)

    def _read_body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def _hang_up(self):
        self.close_connection = True
        with suppress(OSError):
            self.connection.shutdown(socket.SHUT_RDWR)

    def _answer(self, hub, request):
        for pattern, route in ROUTES.items():
            if match := re.fullmatch(pattern, request):
                named = {name: value and unquote(value) for name, value in match.groupdict().items()}
                with hub._lock:
                    answer = route(hub, self, **named)
                return answer if isinstance(answer, tuple) else (200, {}, json.dumps(answer).encode())
        raise Refusal(404, "No such route")

    def _serve(self):
        hub, url = self.server.hub, urlsplit(self.path)
        self.route, self.query = url.path, {name: values[0] for name, values in parse_qs(url.query).items()}
        self.signed_in = self.headers.get("Authorization") == f"Bearer {TOKEN}"
        request = f"{self.command} {url.path}"
        action = hub._fault(request)
        if action == "drop":
            self.rfile.read(int(self.headers.get("Content-Length", 0)) // 2)
            return self._hang_up()
        self.body = self._read_body()
        if callable(action):
            action()
        try:
            if isinstance(action, int):
                raise Refusal(action, "Failed on purpose")
            status, headers, body = self._answer(hub, request)
        except Refusal as refusal:
            status, headers, body = refusal.reply()
        if action == "lose reply":
            return self._hang_up()
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)
        return None

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = _serve
