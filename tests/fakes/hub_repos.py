"""The loopback Hub's repositories: commits, branches, tags and pull requests, in memory."""

import hashlib
import json
from collections import Counter
from dataclasses import dataclass

MAX_FOLDER_ENTRIES = 10_000  # a hard limit, by the Hub's page on storage limits


class Refusal(Exception):
    def __init__(self, status, message, code=None):
        self.status, self.message, self.code = status, message, code

    def reply(self):
        headers = {"X-Error-Message": self.message}
        if self.code:
            headers["X-Error-Code"] = self.code
        if self.status == 429:
            headers["Retry-After"] = "2"
        return self.status, headers, json.dumps({"error": self.message}).encode()


@dataclass(frozen=True)
class Blob:
    """What git holds: the content of a small file, or the pointer to a large one."""

    data: bytes
    size: int
    lfs: str | None = None

    @classmethod
    def of(cls, data, lfs=False):
        return cls.pointer(hashlib.sha256(data).hexdigest(), len(data)) if lfs else cls(data, len(data))

    @classmethod
    def pointer(cls, sha256, size):
        return cls(f"oid sha256:{sha256}\nsize {size}\n".encode(), size, sha256)

    @property
    def oid(self):
        return hashlib.sha1(b"blob %d\0" % len(self.data) + self.data).hexdigest()

    def entry(self, path):
        lfs = {"lfs": {"oid": self.lfs, "size": self.size, "pointerSize": len(self.data)}} if self.lfs else {}
        return {"type": "file", "path": path, "size": self.size, "oid": self.oid, **lfs}


@dataclass
class Discussion:
    """Of a pull request, whose commits are at refs/pr/NUMBER."""

    title: str
    author: str
    base: str
    status: str
    merge_commit: str | None = None


class Repo:
    def __init__(self, private=False):
        self.private = private
        self.large = {}  # SHA-256 -> the path and blob of each large file that was ever committed
        self.commits = {}  # id -> path -> Blob, oldest first
        self.tags, self.requests, self.parents = {}, {}, {}
        self.discussions = {}  # by number
        self.branches = {"main": self._store({".gitattributes": Blob.of(b"*.tar filter=lfs\n")})}

    def _store(self, tree, parent=None):
        sha = hashlib.sha1(repr([len(self.parents), {path: tree[path].oid for path in tree}]).encode())
        self.commits[sha.hexdigest()], self.parents[sha.hexdigest()] = tree, parent
        return sha.hexdigest()

    def squash(self, branch):
        """The branch starts afresh. A commit that any other ref still leads to stays, as in git."""
        self.branches[branch], reached = self._store(self.tree(branch)), set()
        for sha in (*self.branches.values(), *self.tags.values(), *self.requests.values()):
            while sha:
                reached.add(sha)
                sha = self.parents[sha]
        self.commits = {sha: tree for sha, tree in self.commits.items() if sha in reached}

    def resolve(self, revision):
        sha = {**self.tags, **self.requests, **self.branches}.get(revision, revision)
        if sha not in self.commits:
            raise Refusal(404, f"Invalid rev id: {revision}", "RevisionNotFound")
        return sha

    def tree(self, revision):
        return self.commits[self.resolve(revision)]

    def listing(self, revision, folder, recursive):
        prefix = folder.rstrip("/") + "/" if folder else ""
        entries = {}
        for path, blob in self.tree(revision).items():
            entries[path] = blob.entry(path)
            while path := path.rpartition("/")[0]:
                entries[path] = {"type": "directory", "path": path, "size": 0, "oid": "0" * 40}
        inside = [path for path in sorted(entries) if path.startswith(prefix)]
        if not inside:
            raise Refusal(404, f"{folder} does not exist", "EntryNotFound")
        return [entries[path] for path in inside if recursive or "/" not in path.removeprefix(prefix)]

    def history(self, revision="main"):
        """The commits that lead to it, oldest first."""
        commits = [self.resolve(revision)]
        while parent := self.parents[commits[-1]]:
            commits.append(parent)
        return commits[::-1]

    def commit(self, changes, branch="main", parent=None, pull_request=None):
        """`pull_request` is the title and the author of one to open with this commit."""
        if parent and parent != self.resolve(branch) and not pull_request:
            raise Refusal(412, "A commit has happened since. Please refresh and try again.")
        base = self.resolve(parent or branch)
        tree = dict(self.tree(base))
        for path, blob in changes.items():
            if blob:
                tree[path] = blob
                self.large |= {blob.lfs: (path, blob)} if blob.lfs else {}
            elif not tree.pop(path, None):
                raise Refusal(404, "A file with this name doesn't exist", "EntryNotFound")
        if max(Counter(path.rpartition("/")[0] for path in tree).values(), default=0) > MAX_FOLDER_ENTRIES:
            raise Refusal(400, "A folder has too many files")
        sha = self._store(tree, base)
        if pull_request:
            branch = f"refs/pr/{self.open_request(*pull_request, base, 'open')}"
        (self.requests if branch in self.requests else self.branches)[branch] = sha
        return sha

    def open_request(self, title, author, base, status):
        number = len(self.discussions) + 1
        self.discussions[number] = Discussion(title, author, base, status)
        self.requests[f"refs/pr/{number}"] = base
        return number

    def merge(self, number):
        """As git does: main may have moved, unless both sides changed one file."""
        discussion = self.discussions[number]
        if discussion.status != "open":
            raise Refusal(400, f"A pull request that is {discussion.status} cannot be merged")
        base, theirs, main = map(self.tree, (discussion.base, f"refs/pr/{number}", "main"))
        changes = {path: theirs.get(path) for path in base | theirs if base.get(path) != theirs.get(path)}
        if any(main.get(path) not in (base.get(path), blob) for path, blob in changes.items()):
            raise Refusal(409, "The pull request has conflicts")
        discussion.merge_commit = self.commit({p: blob for p, blob in changes.items() if main.get(p) != blob})
        discussion.status = "merged"
