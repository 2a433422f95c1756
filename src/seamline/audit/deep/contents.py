"""That a release holds only files which it has a use for."""

import re
from collections.abc import Iterable
from typing import Any

from seamline.io.canonical import strings_in
from seamline.release import names
from seamline.release.format import Provenance
from seamline.versions import storage
from seamline.versions.corrections import edits

_DOCUMENTS = {
    *(
        names.CARD,
        names.PROVENANCE,
        names.RECIPE,
        names.SCHEMA,
        names.MANIFEST,
        names.CANDIDATES,
        names.LABELS,
    ),
    *("RESULTS.md", "results.json"),
}
_REPORT = re.compile(r"report/(index\.html|\w+\.(js|css)|samples/\d+\.js|plots/[\w.-]+\.svg|audio/\w+\.flac)")


def unaccounted(listed: Iterable[str], provenance: Provenance, recipe: dict[str, Any]) -> list[str]:
    """A file under inputs/ is one that the recipe names, or lies in a folder that it names."""
    # A user's step is named as file:function.
    named = {text.partition(":")[0] for text in strings_in(recipe) if text.startswith(f"{names.INPUTS}/")}
    known = {*_DOCUMENTS, *provenance.sample_files, *named}
    known |= {f"{names.INPUTS}/{name}" for name in storage.FILES if provenance.previous}
    known |= {f"{names.INPUTS}/{storage.EXCLUDED_AUDIO}"} if "exclude" in recipe else set()
    known |= {f"{names.INPUTS}/{edits.AUDIO}"} if "corrections" in recipe else set()
    folders = tuple(f"{name.rstrip('/')}/" for name in named if name.rstrip("/") != names.INPUTS)
    return [
        name for name in listed if not (name in known or name.startswith(folders) or _REPORT.fullmatch(name))
    ]
