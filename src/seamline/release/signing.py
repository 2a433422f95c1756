"""Sign a release, so that `ssh-keygen -Y verify` checks it without Seamline."""

import os
from dataclasses import dataclass
from pathlib import Path

from seamline.errors import CheckFailed, InputError
from seamline.io.canonical import sha256
from seamline.release import names
from seamline.release.sshsig import sign_bytes
from seamline.release.verify import verify
from seamline.services.hub.remote import is_address


@dataclass(frozen=True)
class Signed:
    digest: str
    signature: Path
    fingerprint: str


def sign(release: str | os.PathLike[str], *, key: str | os.PathLike[str]) -> Signed:
    """Verify a release in a folder, then write its `SHA256SUMS.sig`. The digest does not change."""
    if is_address(str(release)):
        raise InputError("Only a folder can be signed. Sign the release there, then publish it again.")
    folder, key = Path(release), Path(key).expanduser()
    if not key.is_file():
        raise InputError(f"There is no key at {key}. `ssh-keygen -t ed25519 -f FILE` makes one.")
    digest = verify(folder).digest
    sums = (folder / names.SUMS).read_bytes()
    if sha256(sums) != digest:
        raise CheckFailed(f"{folder} changed while it was being verified, so it was not signed.")
    signature, fingerprint = sign_bytes(sums, key)
    target = folder / names.SIGNATURE
    # In a Hub cache the old signature is a link to a shared blob, which must stay as it is.
    target.unlink(missing_ok=True)
    target.write_bytes(signature)
    return Signed(digest, target, fingerprint)
