"""The calls that change a repository: upload, commit and tag; and reading back what they did."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

from seamline.errors import CheckFailed, InputError, ServiceError
from seamline.io import progress
from seamline.release import names
from seamline.services.hub.calls import HeadMoved, NotOnHub, Overloaded, client_bars, hub_call
from seamline.services.hub.remote import HubRepo
from seamline.versions.publish import pull_request
from seamline.versions.publish.changes import Changes, Payload

_READERS = 4


def check_card(repo: HubRepo, payload: Payload) -> None:
    """Ask now what the client asks only on committing, which is after the upload."""
    from huggingface_hub import get_session
    from huggingface_hub.utils import build_hf_headers, hf_raise_for_status  # type: ignore[attr-defined]

    body = {"content": (payload.folder / names.CARD).read_text("utf-8"), "repoType": "dataset"}

    def ask() -> None:
        url = f"{repo.endpoint}/api/validate-yaml"
        response = get_session().post(url, json=body, headers=build_hf_headers(), timeout=60)
        if response.status_code == 400 and (errors := response.json().get("errors")):
            said = [str(error.get("message")) for error in errors]
            raise InputError(f"The Hub refuses the header of {names.CARD}, so nothing was sent:", said)
        hf_raise_for_status(response)

    hub_call("have the card checked", ask)


def create(repo: HubRepo, private: bool) -> None:
    options = {"repo_type": "dataset", "private": private, "exist_ok": True}
    hub_call(f"create {repo.name}", lambda: repo.api.create_repo(repo.name, **options))


def upload(repo: HubRepo, payload: Payload, changes: Changes, create_pr: bool) -> list[Any]:
    """Put large files in the Hub's storage, where no reader sees them and a later run finds them again."""
    from huggingface_hub import CommitOperationAdd

    progress.log.info("Uploading files: %d", len(changes.add))
    additions = [CommitOperationAdd(name, payload.folder / name) for name in changes.add]
    options = {"repo_type": "dataset", "create_pr": create_pr, "free_memory": False}
    with client_bars():
        hub_call(
            f"upload to {repo.name}", lambda: repo.api.preupload_lfs_files(repo.name, additions, **options)
        )
    # The client would leave these out of the commit without a word.
    if ignored := [file.path_in_repo for file in additions if getattr(file, "_should_ignore", False)]:
        raise CheckFailed(
            f"The .gitignore of {repo.name} excludes files of the release. Change it, and publish again.",
            ignored,
        )
    sent = {file.path_in_repo: file.upload_info.sha256.hex() for file in additions}
    if changed := [name for name in sent if sent[name] != payload.files[name]]:
        raise CheckFailed(f"{payload.folder} changed after it was verified. Nothing was committed.", changed)
    return additions


def commit(
    repo: HubRepo, payload: Payload, changes: Changes, parent: str, message: str, create_pr: bool
) -> tuple[str, str | None]:
    """The new commit and, with `create_pr`, the address of its pull request."""
    additions = upload(repo, payload, changes, create_pr)
    send = _commit_at_once if fits_one_commit(changes) else _commit_in_batches
    try:
        return send(repo, payload, additions, changes.remove, parent, message, create_pr)
    except HeadMoved:
        # The winner may be this very commit, of which only the reply was lost.
        head = repo.commit()
        tree = repo.files(head)
        if not payload.missing_from(tree) and tree.keys().isdisjoint(changes.remove):
            return head, None
        raise ServiceError(
            f"Someone else committed to {repo.name} meanwhile ({head[:12]}), so nothing was published. "
            "Look at their commit, then run it again: what was uploaded is not sent twice."
        ) from None


def fits_one_commit(changes: Changes) -> bool:
    return len(changes.add) + len(changes.remove) <= pull_request.FILES_PER_COMMIT


def _description(payload: Payload) -> str:
    return f"Release digest (the SHA-256 of SHA256SUMS): {payload.digest}"


def _commit_at_once(
    repo: HubRepo,
    payload: Payload,
    additions: list[Any],
    removals: list[str],
    parent: str,
    message: str,
    create_pr: bool,
) -> tuple[str, str | None]:
    from huggingface_hub import CommitOperationDelete

    def send() -> Any:
        return repo.api.create_commit(
            repo.name,
            [*additions, *(CommitOperationDelete(name, is_folder=False) for name in removals)],
            repo_type="dataset",
            commit_message=message,
            commit_description=_description(payload),
            parent_commit=parent,
            create_pr=create_pr,
        )

    # The Hub takes a pull request on any parent, and it was only compared with this one.
    if create_pr and repo.commit() != parent:
        raise HeadMoved("main has moved.")
    try:
        # The parent makes a repeated commit harmless, but a repeated pull request would be a second one.
        made = hub_call(f"commit to {repo.name}", send, repeatable=not create_pr)
    except Overloaded as error:
        if create_pr:
            raise ServiceError(f"{error} Look first: the pull request may have been opened.") from None
        raise
    return made.oid, made.pr_url


def _commit_in_batches(
    repo: HubRepo,
    payload: Payload,
    additions: list[Any],
    removals: list[str],
    parent: str,
    message: str,
    create_pr: bool,
) -> tuple[str, str | None]:
    if repo.commit() != parent:
        raise HeadMoved("main has moved.")
    title = f"{message:.150} ({payload.digest[:12]} on {parent[:12]})"
    request = pull_request.PullRequest.draft(repo, title, _description(payload))
    try:
        tip = request.fill(payload, additions, removals, message)
        if repo.commit() != parent:
            raise HeadMoved("main has moved.")
        request.check(payload, tip, parent, removals)
        request.set_status("open")
        return (tip, request.url) if create_pr else (request.merge(parent), None)
    except HeadMoved:
        request.set_status("closed")  # nobody should merge what was not compared with the new head
        raise


def read_back(repo: HubRepo, payload: Payload, changes: Changes, commit: str, download: bool) -> None:
    """Compare the Hub's listing with the release and then, with `download`, the bytes that it serves."""
    tree = repo.files(commit)
    problems = [
        f"{name}: {'is listed with another hash' if name in tree else 'is missing'}"
        for name in payload.missing_from(tree)
    ]
    problems += [f"{name}: was not removed" for name in changes.remove if name in tree]
    if download and not problems:
        with (
            progress.bar("Reading back", len(payload.files)) as advance,
            ThreadPoolExecutor(_READERS) as pool,
        ):
            served = pool.map(lambda name: repo.sha256(commit, name), payload.files)
            for (name, expected), digest in zip(payload.files.items(), served, strict=True):
                advance(1)
                if digest != expected:
                    problems.append(f"{name}: is served with the SHA-256 {digest}, not {expected}")
    if problems:
        raise CheckFailed(
            f"{repo.name}@{commit} is not the release. It was not tagged: do not announce it.", problems
        )


def has_tag(repo: HubRepo, payload: Payload, tag: str) -> bool:
    """Whether the tag names this release already. One that names anything else is refused."""
    try:
        tagged = repo.commit(tag)
    except NotOnHub:
        return False
    if payload.missing_from(repo.files(tagged)):
        raise InputError(
            f"{tag} already names other content in {repo.name} ({tagged[:12]}), and a tag is never moved. "
            "Choose a new one."
        )
    return True


def add_tag(repo: HubRepo, payload: Payload, tag: str, commit: str) -> None:
    options = {"tag": tag, "revision": commit, "repo_type": "dataset", "exist_ok": True}
    hub_call(f"tag {repo.name}", lambda: repo.api.create_tag(repo.name, **options))
    # With `exist_ok` the call succeeds even where someone else has just taken the name.
    if repo.commit(tag) != commit and not has_tag(repo, payload, tag):
        raise ServiceError(f"The tag {tag} did not appear in {repo.name}. Run it again.")
