"""Find the uid that each sample had in the previous release, after files were renamed or swapped."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seamline.pipeline.samples import Samples
from seamline.versions.identity import cuts_of, same_cuts
from seamline.versions.recognition import candidate_cuts


def with_renames(samples: Samples) -> Samples:
    previous = samples.context.previous
    if not (previous and previous.release):
        return samples
    (candidates, before), count = candidate_cuts(previous.release), len(samples)
    # Each is an earlier position times `count`, plus a present one. In a pair, both parts must match.
    matches = [np.dot([count, 1], same_cuts(before[side], own)) for side, own in cuts_of(samples).items()]
    was, now = np.divmod(np.intersect1d(matches[0], matches[-1]), count)
    old, new = candidates["uid"].take(was), samples.arrow("uid").take(now)
    stayed = old.filter(pc.equal(old, new)).combine_chunks()
    moved = pc.invert(pc.or_(pc.is_in(old, stayed), pc.is_in(new, stayed)))
    renamed, taken = dict[str, str](), set[str]()
    for earlier, uid in zip(old.filter(moved).to_pylist(), new.filter(moved).to_pylist(), strict=True):
        if earlier not in taken and uid not in renamed:  # of several copies, the first is the heir
            renamed[uid] = earlier
            taken.add(earlier)
    uids = samples.arrow("uid")
    reused = uids.filter(pc.is_in(uids, pa.array(taken, pa.string()))).to_pylist()
    previous = replace(previous, renamed=dict.fromkeys(reused, "") | renamed)
    return replace(samples, context=replace(samples.context, previous=previous))
