"""Publish a release so that readers see all of it or none of it."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from seamline.errors import CheckFailed, InputError
from seamline.io.progress import log
from seamline.release import names
from seamline.release.licensing import column_problems, count_licenses, license_columns, license_problems
from seamline.release.reader import Release
from seamline.release.verify import verify
from seamline.release.verify.opening import Opened, open_small
from seamline.services.hub.calls import NotOnHub
from seamline.services.hub.remote import HubRepo, parse_address
from seamline.versions.moves import Move
from seamline.versions.publish import refs, transfer
from seamline.versions.publish.changes import Changes, Payload, find_changes
from seamline.versions.publish.disclosure import Disclosure
from seamline.versions.publish.head import Comparison, compare

_TAG = re.compile(r"(?!main$|HEAD$|[0-9a-f]{40}$)(?!.*(\.\.|\.lock$))\w([\w.+-]*\w)?", re.ASCII)


@dataclass(frozen=True)
class Publication:
    """What `publish` did or, in a dry run, would do. `commit` is None where there is none yet."""

    repo: str
    digest: str
    commit: str | None
    tag: str | None
    pull_request: str | None
    added: list[str]
    added_bytes: int
    removed: list[str]
    foreign: list[str]
    dry_run: bool
    public: bool
    columns: list[str]  # the source's own, which go out with the samples
    raters: list[str]
    moved: list[Move] = field(default_factory=list)  # between splits, against the head
    warnings: list[str] = field(default_factory=list)
    still_served: dict[str, int] = field(default_factory=dict)  # tag -> how many excluded samples it holds

    @property
    def load_dataset(self) -> str | None:
        """The call that loads exactly this release, whatever is published later."""
        return self.commit and f'load_dataset("{self.repo}", revision="{self.commit}")'


def publish(
    release: str | os.PathLike[str],
    repo: str,
    *,
    tag: str | None = None,
    private: bool = False,
    create_pr: bool = False,
    dry_run: bool = False,
    ignore_license: bool = False,
    allow_moved_splits: bool = False,
    download: bool = True,
    announce: Callable[[str], None] = log.info,
) -> Publication:
    """Verify a release, commit it to the Hub dataset `owner/name` in one step, read it back and tag it.

    It refuses a release that brings back audio which the repository has withdrawn, or changes its split.
    With `download=False`, reading back compares only the hashes that the Hub lists. Before any upload,
    `announce` gets each line on who can read the repository, and on the columns and names that go out.
    """
    hub = HubRepo(_target(repo, tag, create_pr))
    opened = Release(Path(release))
    payload = Payload.of(opened.folder, (opened.folder / names.SUMS).read_bytes())
    verify(opened.folder, digest=payload.digest)
    ours = open_small(opened.folder)
    warnings = _check_license(ours, ignore_license)
    transfer.check_card(hub, payload)

    head, public = _head(hub, private)
    if head is None and not dry_run:
        transfer.create(hub, private)
        head, public = _head(hub, private)
        head = head or hub.commit()
    tagged = bool(head and tag and transfer.has_tag(hub, payload, tag))
    changes = find_changes(payload, hub, head) if head else Changes(sorted(payload.files))
    warnings += _name_foreign_files(changes, hub.name)
    comparison, served = Comparison(), dict[str, int]()
    if head:
        others = refs.other_refs(hub)
        # Deleting the files on main does not end what a tagged release has promised.
        published = head if changes.follows_release else refs.latest_tagged(hub, others)
        if published and not changes.same_release:
            comparison = compare(ours, hub, published, allow_moved_splits)
        served, said = refs.still_served(ours, hub, others, changes.follows_release)
        warnings += [*comparison.warnings, *refs.withdrawn_elsewhere(ours, hub, others), *said]
    disclosure = Disclosure.of(opened, public)
    for line in disclosure.lines(hub.name):
        announce(line)
    for warning in warnings:
        log.warning("warning: %s", warning)

    differs = bool(changes.add or changes.remove)
    commit, pull_request = None if differs else head, None
    if head and not dry_run:
        message = f"Publish {opened.recipe['name']}{f' {tag}' if tag else ''}"
        commit = head
        if differs:
            commit, pull_request = transfer.commit(hub, payload, changes, head, message, create_pr)
        transfer.read_back(hub, payload, changes, commit, download)
        if tag and not tagged:
            transfer.add_tag(hub, payload, tag, commit)
    size = sum((payload.folder / name).stat().st_size for name in changes.add)
    return Publication(
        hub.name,
        payload.digest,
        commit,
        tag,
        pull_request,
        changes.add,
        size,
        changes.remove,
        changes.foreign,
        dry_run,
        disclosure.public,
        disclosure.columns,
        disclosure.raters,
        comparison.moved,
        warnings,
        served,
    )


def _target(repo: str, tag: str | None, create_pr: bool) -> str:
    name, revision = parse_address(repo)
    if revision not in (None, "main"):
        raise InputError(f"A release goes to the branch main: leave out @{revision}, or give it as --tag.")
    if tag is not None and not _TAG.fullmatch(tag):
        raise InputError(f"{tag!r} cannot be a tag. Use letters, digits, dots and hyphens, as in v1.0.")
    if tag and create_pr:
        raise InputError("A pull request cannot be tagged. Once it is merged, publish again with --tag.")
    return name


def _check_license(release: Opened, ignore: bool) -> list[str]:
    license, table = release.provenance.license, release.manifest.table
    adapted, sources = release.provenance.builder == "transitions", release.provenance.as_json()["sources"]
    problems = license_problems(license, sources, adapted=adapted)
    for column in license_columns(table.column_names):
        counts = count_licenses(tuple(cell.values()) for cell in table[column].value_counts().to_pylist())
        for source in sources:  # its licence has been checked
            counts.pop(source.get("license"), None)
        problems += column_problems(license, column, counts, adapted=adapted)
    if problems and not ignore:
        raise CheckFailed(
            "The licences do not allow publishing. Correct them in the recipe and build again or, if you "
            "have the right to publish this audio, add --ignore-license.",
            problems,
        )
    return [f"{problem}." for problem in problems]


def _head(hub: HubRepo, private: bool) -> tuple[str | None, bool]:
    """The commit of main, and whether the repository is public or, if it is new, will be."""
    try:
        info = hub.info()
    except NotOnHub:
        return None, not private
    if private and not info.private:
        raise InputError(
            f"{hub.name} exists and is public, and --private applies only to a new repository. "
            "Make it private on the Hub first, or choose another name."
        )
    return str(info.sha), not info.private


def _name_foreign_files(changes: Changes, repo: str) -> list[str]:
    if changes.intruders:
        raise CheckFailed(
            f"{repo} holds files of no release that `load_dataset` would read as part of this one. "
            "Delete or move them on the Hub, and publish again.",
            changes.intruders,
        )
    return [
        *(
            f"{name} is of no release. It stays, and `verify` will fail on it as extra."
            for name in changes.foreign
        ),
        *(
            f"{name} is of no release. It is replaced, and stays in the history."
            for name in changes.overwritten
        ),
    ]
