"""`verify`, with the builders' stages, which say how each of them is checked."""

import os
from dataclasses import replace
from functools import partial

from seamline.errors import CheckFailed, InputError
from seamline.release.verify import Verification
from seamline.release.verify import verify as verify_files
from seamline.release.verify.opening import open_small
from seamline.services.source_copies import GivenSources

PathLike = str | os.PathLike[str]


def verify(
    release: PathLike,
    *,
    digest: str | None = None,
    signers: PathLike | None = None,
    sources: GivenSources | None = None,
    deep: bool = False,
    remeasure: int | None = None,
    previous: PathLike | None = None,
) -> Verification:
    """Check a folder or `hf://datasets/owner/name@revision`. Raises `CheckFailed` with every problem.

    `remeasure` implies `deep`, and also runs the pinned models on that many samples. `previous` is the
    release that this one must follow.
    """
    if remeasure is not None and remeasure < 1:
        raise InputError(f"--remeasure takes a number of samples, from 1, not {remeasure}.")
    depth, replayer, old = None, None, None if previous is None else open_small(previous)
    if deep or remeasure is not None:
        from seamline.audit.deep.run import Deep

        depth = partial(Deep, remeasure)
    if sources is not None:
        from seamline.audit.source_replay import Replay

        replayer = Replay
    report = verify_files(
        release, digest=digest, signers=signers, sources=sources, depth=depth, replayer=replayer
    )
    if old is None:
        return report
    from seamline.builders.recipe import BUILDERS
    from seamline.versions.chain import follows

    if (new := open_small(release)).digest != report.digest:
        raise CheckFailed(f"{release} changed while it was being verified. Run it again.")
    shown = follows(old, new, BUILDERS[old.provenance.builder].components)
    if problems := new.inventory.problems:
        raise CheckFailed(f"{release} is whole, but does not follow {previous}.", dict.fromkeys(problems))
    return replace(report, shown=report.shown + shown)
