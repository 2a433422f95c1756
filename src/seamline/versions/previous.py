"""What a version inherits. It goes by hashes alone, so that it holds no trace of what was withdrawn."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from seamline.io.canonical import fingerprint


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
    split_by: str | None
    # By `proxy`, `buckets` and `cues`: the statistics that those stages reuse.
    frozen: dict[str, Any] = field(default_factory=dict)
    shards: dict[str, dict[str, str]] = field(default_factory=dict)  # content key -> file -> SHA-256
    next_shard: dict[str, int] = field(default_factory=dict)  # by split
    refit: bool = False  # only the splits are kept
    samples: dict[str, PreviousSample] = field(default_factory=dict)  # by hidden uid
    choices: dict[str, str] = field(default_factory=dict)  # of every version so far, by `choice_key`
    release: Any = None  # the opened release, where there is one. It is never stored

    def sample(self, uid: str) -> PreviousSample | None:
        return self.samples.get(hashed_id(uid))

    def home(self, uid: str) -> str | None:
        """The split that a sample had in any version so far."""
        return kept.split if (kept := self.sample(uid)) else self.choice("home", uid)

    def places(self, uids: Iterable[str]) -> list[PreviousSample | None]:
        """For the samples that keep their place in the selection and in the shards."""
        return [None if self.refit else self.sample(uid) for uid in uids]

    def choice(self, kind: str, *subject: Any) -> str | None:
        """A group's `split`, a speaker's `task`, a head's `partner` in an arm, an absent sample's `home`."""
        return self.choices.get(choice_key(kind, *subject))


def choice_key(kind: str, *subject: Any) -> str:
    return f"{kind}:{hashed_id(*subject)}"
