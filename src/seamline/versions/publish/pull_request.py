"""Changes that are too many for one commit go into a draft pull request, whose merge is the one step."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

from seamline.errors import CheckFailed, InputError, ServiceError
from seamline.io import progress
from seamline.release import names
from seamline.services.hub.calls import HeadMoved, Overloaded, hub_call
from seamline.services.hub.remote import HubRepo
from seamline.versions.publish.changes import Payload

# The Hub advises up to 100 files a commit, gives a commit 60 s, and takes 128 commits an hour. Its own
# uploader sends from 20 to 1,000 at a time, and fewer after a failure.
FILES_PER_COMMIT = 100
_FEWEST_FILES, _MOST_FILES, _MOST_COMMITS = 20, 1_000, 100


@dataclass(frozen=True)
class PullRequest:
    repo: HubRepo
    number: int
    url: str

    @classmethod
    def draft(cls, repo: HubRepo, title: str, description: str) -> "PullRequest":
        """An unmerged one of this user with this title is taken up, so a rerun resumes and opens no other."""
        api = repo.api

        def find_or_open() -> Any:
            own = api.get_repo_discussions(
                repo.name, repo_type="dataset", discussion_type="pull_request", author=api.whoami()["name"]
            )
            unmerged = (found for found in own if found.title == title and found.status in ("draft", "open"))
            return next(unmerged, None) or api.create_pull_request(
                repo.name, title, description=description, repo_type="dataset"
            )

        found = hub_call(f"open a pull request in {repo.name}", find_or_open)
        return cls(repo, found.num, found.url)

    @property
    def ref(self) -> str:
        return f"refs/pr/{self.number}"

    def _call(self, method: str, *arguments: Any) -> Any:
        return getattr(self.repo.api, method)(self.repo.name, self.number, *arguments, repo_type="dataset")

    def fill(self, payload: Payload, additions: list[Any], removals: list[str], message: str) -> str:
        """Commit in batches what it lacks, and return its last commit."""
        from huggingface_hub import CommitOperationDelete

        repo, count = self.repo, len(additions) + len(removals)
        size = min(_MOST_FILES, max(FILES_PER_COMMIT, math.ceil(count / _MOST_COMMITS)))
        # Removals come first, since a folder's size is limited. The list of hashes completes the release.
        additions = sorted(additions, key=lambda addition: addition.path_in_repo == names.SUMS)
        while True:
            # A commit that timed out may have been made all the same, so ask the Hub what is left.
            tip = repo.commit(self.ref)
            tree = repo.files(tip)
            missing = set(payload.missing_from(tree))
            left = [CommitOperationDelete(name, is_folder=False) for name in removals if name in tree]
            left += [addition for addition in additions if addition.path_in_repo in missing]
            try:
                with progress.bar("Committing", len(left)) as advance:
                    for start in range(0, len(left), size):
                        batch = left[start : start + size]
                        options = {"revision": self.ref, "parent_commit": tip, "commit_message": message}
                        send = partial(
                            repo.api.create_commit, repo.name, batch, repo_type="dataset", **options
                        )
                        tip = hub_call(f"commit to {self.url}", send, repeatable=size <= _FEWEST_FILES).oid
                        advance(len(batch))
            except Overloaded:
                if size <= _FEWEST_FILES:
                    raise
                size = max(_FEWEST_FILES, size // 2)
            except HeadMoved:
                if repo.commit(self.ref) == tip:
                    raise
            else:
                return tip

    def check(self, payload: Payload, tip: str, parent: str, removals: list[str]) -> None:
        """Refuse a pull request that has changes beside the release's, since a merge takes them all."""
        before, tree = self.repo.files(parent), self.repo.files(tip)
        for name in removals:
            del before[name]
        others = (before.keys() | tree.keys()) - payload.files.keys() - {".gitattributes"}
        if wrong := [*payload.missing_from(tree), *(n for n in others if before.get(n) != tree.get(n))]:
            raise CheckFailed(
                f"{self.url} holds changes that are not the release's. Close it, and publish again.",
                sorted(wrong),
            )

    def set_status(self, status: str) -> None:
        def change() -> None:
            if self._call("get_discussion_details").status not in (status, "merged"):
                self._call("change_discussion_status", status)

        hub_call(f"change the status of {self.url}", change)

    def merge(self, parent: str) -> str:
        """The new commit of main. A merge names no parent, but another release would conflict with it."""

        def merged() -> str | None:
            details = self._call("get_discussion_details")
            return str(details.merge_commit_oid or self.repo.commit()) if details.status == "merged" else None

        def attempt() -> str:
            if commit := merged():  # only the reply was lost
                return commit
            if self.repo.commit() != parent:
                raise HeadMoved("main has moved.")
            self._call("merge_pull_request")
            if commit := merged():
                return commit
            raise ServiceError(f"The Hub has not merged {self.url}. Run it again to resume.")

        try:
            return hub_call(f"merge {self.url}", attempt)
        except (InputError, ServiceError):
            if commit := hub_call(f"read {self.url}", merged):
                return commit
            if self.repo.commit() != parent:
                raise HeadMoved("main has moved.") from None
            raise
