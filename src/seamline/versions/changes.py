"""What changed since the previous version, for the card and the summary."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from seamline.engine.runner import Engine
from seamline.io import markup
from seamline.io.canonical import sha256, to_json
from seamline.pipeline.checks import CustomCheck, Evidence
from seamline.pipeline.samples import Samples
from seamline.pipeline.stage import Output, Stage
from seamline.release import names
from seamline.versions.exclusions import Exclusions
from seamline.versions.previous import Previous, hashed_id

KINDS = ("unchanged", "changed", "added", "removed", "withdrawn")


Change = tuple[str, str, float]  # a sample's split, what became of it, and its length


def sample_changes(
    now: Iterable[tuple[str, str, str, float]], previous: Previous, exclusions: Exclusions | None
) -> Iterator[Change]:
    """For each sample of either version. `now` has each one's uid, split, JSON hash and length."""
    gone, excluded = dict(previous.samples), exclusions.uids() if exclusions else set()
    for uid, split, row, seconds in now:
        kept = gone.pop(hashed_id(uid), None)
        yield split, "added" if not kept else "unchanged" if row.startswith(kept.row) else "changed", seconds
    for key in sorted(gone):
        yield gone[key].split, "withdrawn" if key in excluded else "removed", gone[key].seconds


def counted(found: Iterable[Change]) -> dict[str, dict[str, int]]:
    counts = Counter((split, kind) for split, kind, _ in found)
    return {split: {kind: counts[split, kind] for kind in KINDS} for split, _ in counts}


def totals(counts: dict[str, dict[str, int]]) -> dict[str, int]:
    return {kind: sum(split.get(kind, 0) for split in counts.values()) for kind in KINDS}


def _check(evidence: Evidence) -> Iterator[str]:
    now = ((row["uid"], row["split"], row["json_sha256"], 0) for row in evidence.rows("split", "json_sha256"))
    context = evidence.context
    true = context.previous and counted(sample_changes(now, context.previous, context.exclusions))
    if evidence.provenance.get("changes") != true:
        yield f"{names.PROVENANCE}: its `changes` are not those since the previous version"


def _cell(count: int, seconds: float) -> str:
    return f"{count} ({seconds / 3600:.{2 if seconds >= 360 else 4}f} h)" if count else "0"


class Changes(Stage[None]):
    on = "selected"
    verified = CustomCheck(_check, "Any count of changes in provenance.json is true.")

    def reads(self) -> None:
        return None

    def run(self, samples: Samples, engine: Engine) -> Output:
        out, previous = self.output(), samples.context.previous
        if not previous:
            return out
        now = (
            (sample.uid, sample.row["split"], sha256(to_json(sample.row)), seconds)
            for sample, seconds in zip(samples, samples.seconds().tolist(), strict=True)
        )
        found = list(sample_changes(now, previous, samples.context.exclusions))
        lengths: dict[tuple[str, str], float] = defaultdict(float)
        for split, kind, seconds in found:
            lengths[split, kind] += seconds
        counts = out.provenance.facts["changes"] = counted(found)
        out.summary.values = {"previous": previous.digest, "changes": totals(counts)}
        rows = [
            [markup.markdown(split), *(_cell(counts[split][kind], lengths[split, kind]) for kind in KINDS)]
            for split in sorted(counts, reverse=True)
        ]
        statistics = "computed again" if previous.refit else "inherited, so an untouched sample keeps its row"
        out.card.sections["Changes"] = [
            f"This is version {previous.version + 1}. It follows the release with the digest "
            f"`{previous.digest}`. No sample moved between splits. "
            f"Statistics over the dataset were {statistics}.",
            markup.table(["Split", *map(str.capitalize, KINDS)], rows),
        ]
        return out
