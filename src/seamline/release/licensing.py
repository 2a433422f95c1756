"""Does a release's licence keep the conditions of its sources? A check of ids, and no legal advice."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from seamline.io.markup import plural
from seamline.licenses import HUB_LICENSES, PUBLIC_DOMAIN, license_id

_COLUMN = re.compile(r"(source_)*(audio_)?licen[cs]e(_?id|_?name|_?url)?[ab]?", re.I)
_NO_CONDITIONS = {PUBLIC_DOMAIN, "cc0-1.0", "pddl", "unlicense", "wtfpl"}
_ATTRIBUTION_ONLY = (
    *("cc-by-2", "cc-by-3", "cc-by-4", "odc-by", "cdla-permissive", "etalab"),
    *("mit", "apache", "bsd", "isc", "zlib", "bsl", "afl", "ecl", "ncsa", "postgresql"),
)


def is_known(license: str) -> bool:
    return license in {*HUB_LICENSES, PUBLIC_DOMAIN} - {"unknown"}


def _terms(license: str) -> set[str]:
    return set(license.split("-")) & {"nc", "sa", "nd"} if license.startswith("cc-by-") else set()


def conflict(release: str, source: str, *, adapted: bool) -> str | None:
    """Why audio under `source` may not go out under `release`. `adapted`: it was cut or joined."""
    if not is_known(source):
        return "nothing shows that it may be passed on"
    if source in _NO_CONDITIONS:
        return None
    terms = _terms(source)
    if "nd" in terms and adapted:
        return "it forbids passing on adaptations, and a join is one"
    if release == source:
        return None
    if "other" in (release, source):
        return f"`other` says nothing of its terms, so {release} cannot be checked against it"
    if source.startswith(_ATTRIBUTION_ONLY):
        return f"it requires attribution, which {release} waives" if release in _NO_CONDITIONS else None
    if terms == {"nc"}:
        return None if "nc" in _terms(release) else f"it forbids commercial use, which {release} allows"
    # Share-alike lets an adaptation take a later version of the same licence.
    if "sa" in terms and terms == _terms(release) and release > source:
        return None
    return f"its terms must pass on unchanged, and {release} replaces them"


def keeps_conditions(license: str, of: str) -> bool:
    """Whether audio under the licence `of` may be labelled `license`. Both are ids."""
    return license == of or conflict(license, of, adapted=False) is None


def license_columns(columns: Iterable[str]) -> list[str]:
    """The columns that give a sample's own licence."""
    return [name for name in columns if _COLUMN.fullmatch(name)]


def sample_license(source: str, cells: Iterable[Any]) -> str:
    """A sample's licence: its source's, unless that loses a condition of the sample's own."""
    typed = count_licenses((cell, 1) for cell in cells)
    known = {license for license in typed if is_known(license) or license == "unknown"}
    # An address beside an id only points to that licence's text.
    unknown = [license for license in typed.keys() - known if not (known and "://" in license)]
    own = sorted(known | {"other"} if unknown else known)
    fitting = (
        license
        for license in ([*own, source] if source == "unknown" else [source, *own])
        if all(keeps_conditions(license, of) for of in own)
    )
    return next(fitting, "unknown" if "unknown" in own else "other")


def count_licenses(cells: Iterable[tuple[Any, int]]) -> Counter[str]:
    """Add up cells with their counts: by id where a cell spells one, and else by its text."""
    counts: Counter[str] = Counter()
    for cell, count in cells:
        if cell is not None and (license := str(cell).strip()):
            with suppress(ValueError):
                license = license_id(license)
            counts[license] += count
    return counts


def column_problems(release: str, column: str, counts: Mapping[str, int], *, adapted: bool) -> list[str]:
    return [
        f"the column {column} says {license:.80} for {plural(counts[license], 'sample')}: {reason}"
        for license in sorted(counts)
        if (reason := conflict(release, license, adapted=adapted))
    ]


def license_problems(release: str, sources: Iterable[Mapping[str, Any]], *, adapted: bool) -> list[str]:
    problems = [] if is_known(release) else [f"the release's licence is {release}"]
    for source in sources:
        claims = {str(source.get("license") or "unknown"): "is"}
        # The recipe's word for a dataset does not overrule that dataset's own card.
        if (declared := str(source.get("declared_license"))) != "other" and is_known(declared):
            claims.setdefault(declared, "has a card that declares")
        for license, claim in claims.items():
            reason = conflict(release, license, adapted=adapted)
            if reason and (is_known(release) or not is_known(license)):
                problems.append(f"the source {source.get('name')} {claim} {license}: {reason}")
    return problems
