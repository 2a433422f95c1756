"""Checks on the dataset as a whole: may it be used, and can anyone tell which bytes it is?"""

import re
from collections import Counter

from seamline.audit.findings import Finding, quoted
from seamline.errors import CheckFailed
from seamline.release import sums
from seamline.release.licensing import (
    column_problems,
    count_licenses,
    is_known,
    license_columns,
    license_problems,
)
from seamline.release.verify import verify
from seamline.sources.foreign.reading import Contents
from seamline.sources.foreign.survey import Survey

_LICENSE_FILE = re.compile(r"(LICEN[CS]E|COPYING)(\.\w+)?", re.I)
_RESTRICTIONS = {
    "-nc": "forbids commercial use",
    "-nd": "forbids passing on adaptations",
    "rail": "restricts what it may be used for",
    "c-uda": "allows computational use only",
}


def _row_licenses(license: str, contents: Contents, adapted: bool) -> tuple[list[str], list[str]]:
    """The samples' own licences that conflict with the card's, and those that cannot be compared with it."""
    conflicts: list[str] = []
    unclear: list[str] = []
    for column in license_columns(contents.columns):
        counts = count_licenses(Counter(item.values.get(column) for item in contents.items).items())
        for own, count in sorted(counts.items()):
            problems = column_problems(license, column, {own: count}, adapted=adapted)
            (conflicts if is_known(own) and own != "other" else unclear).extend(problems)
    return conflicts, unclear


def check_license(found: Survey, contents: Contents) -> Finding:
    card, license = found.card, found.card.license
    keys = ("license", "license_name", "license_link")
    evidence = [
        f"README.md declares {key}: {', '.join(card.values(key))}" for key in keys if card.values(key)
    ]
    if is_known(license) and license != "other":
        adapted = (found.release or {}).get("builder") == "transitions"
        if conflicts := license_problems(license, found.release_sources, adapted=adapted):
            return Finding(
                "license", "quarantine", f"{license} conflicts with a source.", evidence + conflicts
            )
        stricter, unclear = _row_licenses(license, contents, adapted)
        if stricter:
            summary = f"Its card says {license}, and some samples have a stricter licence."
            return Finding("license", "quarantine", summary, evidence + stricter + unclear)
        if limits := [limit for mark, limit in _RESTRICTIONS.items() if mark in license]:
            return Finding("license", "caution", f"{license} {' and '.join(limits)}.", evidence + unclear)
        if unclear:
            summary = f"Its card says {license}, and some samples have no standard licence id."
            return Finding("license", "caution", summary, evidence + unclear)
        return Finding("license", "ok", f"It is under {license}.", evidence)
    hints = [f"there is a file {name}" for name in found.tree if _LICENSE_FILE.fullmatch(name)]
    hints += quoted(card.sentences(r"licen[cs]ed under|public domain|creative commons|\bcc[- ]?(by|0)\b"))
    if license == "other" or (hints and not evidence):
        return Finding(
            "license", "caution", "It has no standard licence id: read its terms.", evidence + hints
        )
    absent = card.fault or ("README.md declares no license" if card.present else "there is no README.md")
    return Finding("license", "quarantine", "Nothing grants a right to use it.", evidence or [absent])


def check_revision(found: Survey) -> Finding:
    tree = found.tree
    if tree.commit and tree.commit == tree.revision:
        return Finding("revision", "ok", "It is named by a commit, which cannot change.", [tree.commit])
    if tree.commit:
        name = tree.revision or "main"
        summary = f"Its owner can move {name} at any time. Use the commit in the pins."
        return Finding("revision", "caution", summary, [f"{name} is now {tree.commit}"])
    if sums.NAME in tree:
        digest = f"the SHA-256 of {sums.NAME} is {tree[sums.NAME].sha256()}"
        return Finding("revision", "ok", "It has no commit, but its list of hashes identifies it.", [digest])
    summary = "Nothing says which version this copy is. The pins identify it from now on."
    return Finding("revision", "caution", summary, [f"it has neither a commit nor a {sums.NAME}"])


def check_hashes(found: Survey, pins: dict[str, str]) -> Finding:
    tree = found.tree
    if found.release:
        try:
            verify(f"{tree.location}@{tree.commit}" if tree.repo else tree.fetch(tree))
        except CheckFailed as failure:
            return Finding("hashes", "quarantine", "It fails `seamline verify`.", failure.problems)
        return Finding("hashes", "ok", "It is a Seamline release, and passes `seamline verify`.")
    if sums.NAME in tree:
        listed = sums.parse_sums(tree.path(sums.NAME).read_bytes())
        wrong = [
            f"{name}: its SHA-256 is {digest}, but {sums.NAME} lists {listed[name]}"
            for name, digest in pins.items()
            if listed.get(name, digest) != digest
        ]
        gone = [name for name in listed if name not in tree and "/." not in f"/{name}"]
        wrong += [f"{name}: is listed, and missing" for name in gone if found.whole]
        if wrong:
            return Finding("hashes", "quarantine", f"Files do not match {sums.NAME}.", wrong)
        if unlisted := [name for name in pins if name not in listed and name != "README.md"]:
            return Finding("hashes", "caution", f"{sums.NAME} leaves out files that were read.", unlisted)
        return Finding("hashes", "ok", f"The shards match {sums.NAME}.")
    if tree.repo:
        return Finding("hashes", "ok", "The shards match the Hub's hashes.")
    summary = "There are no hashes to hold the files to, so a changed one would not show."
    return Finding("hashes", "caution", summary, [f"there is no {sums.NAME}"])
