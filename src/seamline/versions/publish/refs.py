"""The releases that a repository holds beside its head: in tags, other branches and pull requests."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from seamline.errors import CheckFailed, InputError
from seamline.io.markup import plural
from seamline.release import names
from seamline.release.verify.opening import Opened, open_small
from seamline.services.hub.calls import hub_call
from seamline.services.hub.remote import HubRepo
from seamline.versions import storage
from seamline.versions.moves import excluded_in
from seamline.versions.publish.head import address_of, looks_like_release


class Ref(NamedTuple):
    name: str
    commit: str
    is_tag: bool


def other_refs(repo: HubRepo) -> list[Ref]:
    ask = partial(repo.api.list_repo_refs, repo.name, repo_type="dataset", include_pull_requests=True)
    refs = hub_call(f"list the tags of {repo.name}", ask)
    return [
        *sorted(Ref(tag.name, repo.commit(tag.name), True) for tag in refs.tags),
        *sorted(Ref(ref.name, ref.target_commit, False) for ref in refs.branches if ref.name != "main"),
        *(Ref(request.ref, request.target_commit, False) for request in refs.pull_requests),
    ]


def _version(release: Opened) -> int:
    return int(release.provenance.as_json().get("version", 1))


def _opened(repo: HubRepo, ref: Ref) -> Opened | None:
    try:
        return open_small(address_of(repo, ref.commit))
    except (CheckFailed, InputError):
        return None


def latest_tagged(repo: HubRepo, refs: list[Ref]) -> str | None:
    """The commit of the latest tagged release. A damaged one comes first, since it may be the latest."""

    def order(ref: Ref) -> tuple[float, str]:
        release = _opened(repo, ref)
        return _version(release) if release else float("inf"), ref.name

    tags = [ref for ref in refs if ref.is_tag and looks_like_release(set(repo.files(ref.commit)))]
    return max(tags, key=order).commit if tags else None


def withdrawn_elsewhere(release: Opened, repo: HubRepo, refs: list[Ref]) -> Iterator[str]:
    """Warn of withdrawals that have not reached main. The release's ancestors have no say: it may lift."""
    for ref in refs:
        if not _has_exclusions(repo, ref) or not (other := _opened(repo, ref)):
            continue
        if _version(other) >= _version(release) and (
            uids := excluded_in(release, storage.exclusions_of(other), listen=False)
        ):
            yield f"{ref.name} withdraws {plural(len(uids), 'sample')} that this release holds."


def _has_exclusions(repo: HubRepo, ref: Ref) -> bool:
    path, options = f"{names.INPUTS}/{storage.EXCLUDED}", {"repo_type": "dataset", "revision": ref.commit}
    return bool(hub_call(f"read {ref.name}", partial(repo.api.get_paths_info, repo.name, path, **options)))


def still_served(
    release: Opened, repo: HubRepo, refs: list[Ref], has_history: bool
) -> tuple[dict[str, int], list[str]]:
    """How many of the release's excluded samples each ref holds, and the warnings for that."""
    if not (exclusions := storage.exclusions_of(release)).rules:
        return {}, []
    served, warnings = {}, []
    for ref in refs:
        if not (other := _opened(repo, ref)):
            warnings.append(
                f"{ref.name} is no readable release, so it was not searched for excluded samples."
            )
        elif count := len(excluded_in(other, exclusions, listen=False)):
            served[ref.name] = count
    where = ", ".join(f"{name} ({count})" for name, count in served.items())
    if not (served or has_history):
        return served, warnings
    warnings.append(
        (f"These tags still serve excluded samples: {where}. " if served else "")
        + f"An earlier commit of {repo.name} serves all that it ever held, until its history is removed: "
        'see "Withdrawing from the Hub" in docs/publish.md.'
    )
    return served, warnings
