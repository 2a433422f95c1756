"""What a version inherits. It goes by hashes alone, so that it holds no trace of what was withdrawn."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import pyarrow as pa

from seamline.io.canonical import fingerprint

if TYPE_CHECKING:
    from seamline.release.verify.opening import Opened


def hashed_id(*values: Any) -> str:
    return fingerprint("hidden", *values)[:32]


class PreviousSample(NamedTuple):
    """A sample of the previous release."""

    split: str
    shard: int
    bucket: int
    row: str  # the start of its JSON member's hash
    seconds: float


@dataclass(frozen=True)
class Previous:
    digest: str
    version: int  # 1 for a release that has no previous one
    sample_rate: int
    split_by: str | list[str] | None
    frozen: dict[str, Any] = field(default_factory=dict)  # statistics, each under the key of its stage
    shards: dict[str, dict[str, str]] = field(default_factory=dict)  # content key -> file -> SHA-256
    next_shard: dict[str, int] = field(default_factory=dict)  # by split
    refit: bool = False  # only the splits are kept
    samples: dict[str, PreviousSample] = field(default_factory=dict)  # by hidden uid
    choices: dict[str, str] = field(default_factory=dict)  # of every version so far, by `choice_key`
    # All audio released so far, labelled with its split. None in format 1, which knew samples by uid alone.
    audio: pa.Table | None = None
    release: "Opened | None" = None  # where there is one. It is never stored
    # The earlier uid of each sample that has another now. It is empty for new audio under an earlier uid.
    renamed: dict[str, str] = field(default_factory=dict)
    followed: dict[str, str] = field(default_factory=dict)  # `choices` again, under their audio's new names
    searched: str | None = None  # a hash of the recordings in which copies of `audio` have been looked for
    source: str | None = None  # the one of a list that is being read. Nor is this

    def freezing(self, **statistics: Any) -> "Previous":
        return replace(self, frozen=self.frozen | statistics)

    def choosing(self, choices: dict[str, str]) -> "Previous":
        """`choices` are by `choice_key`."""
        return replace(self, choices=self.choices | choices)

    def sample(self, uid: str) -> PreviousSample | None:
        return self.samples.get(hashed_id(uid))

    def earlier_uid(self, uid: str) -> str:
        return self.renamed.get(uid, uid)

    def places(self, uids: Iterable[str]) -> list[PreviousSample | None]:
        """For the samples that keep their place in the selection and in the shards."""
        return [None if self.refit else self.sample(self.earlier_uid(uid)) for uid in uids]

    def choice(self, kind: str, *subject: Any) -> str | None:
        """What a stage chose in an earlier version, such as a group's split."""
        for scope in ([{"source": self.source}], []) if self.source else ([],):
            key = choice_key(kind, *subject, *scope)
            if found := self.followed.get(key) or self.choices.get(key):
                return found
        return None


def choice_key(kind: str, *subject: Any) -> str:
    return f"{kind}:{hashed_id(*subject)}"
