"""Was all that the dataset offers read?"""

from collections.abc import Iterator

from seamline.audit.findings import Finding
from seamline.sources.foreign.reading import Contents, unused
from seamline.sources.foreign.survey import Survey
from seamline.sources.layouts.corpus import READERS, some


def check_layout(found: Survey, contents: Contents) -> Iterator[Finding]:
    """Report what the dataset offers and was not read. Complete shards give no finding."""
    evidence, loose = unused(found, contents), found.loose
    lost = [name for name, reason in found.tree.passed.items() if "Seamline" not in reason]
    if loose and loose.unlisted:
        evidence = [*(f"{name} is in no table or manifest" for name in loose.unlisted), *evidence]
    if loose and loose.unread_transcripts:
        lost += loose.unread_transcripts
        evidence = [*(f"{name} seems to be a transcript" for name in loose.unread_transcripts), *evidence]
    read_as = f"It was read as {READERS[loose.corpus.layout].title if loose else 'shards'}"
    if lost or contents.repeated or (loose and loose.unlisted):
        yield Finding("layout", "caution", f"{read_as}, and some of it was left out.", evidence)
    elif loose or evidence:
        unread = f" Not read: {some(loose.corpus.unread, 5)}." if loose and loose.corpus.unread else ""
        yield Finding("layout", "ok", f"{read_as}.{unread}", evidence)
