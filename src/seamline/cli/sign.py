from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from seamline.cli.help import App
from seamline.cli.output import Json, say, say_json

app = App()


@app.command()
def main(
    release: Annotated[str, typer.Argument(metavar="RELEASE", help="The release's folder.")],
    key: Annotated[
        Path, typer.Option(metavar="FILE", help="A private SSH key, or the public half of one in ssh-agent.")
    ],
    as_json: Json = False,
) -> None:
    """Verify a release, then sign its SHA256SUMS with an SSH key."""
    from seamline.release.signing import sign
    from seamline.release.sshsig import NAMESPACE

    signed = sign(release, key=key)
    if as_json:
        say_json(asdict(signed) | {"namespace": NAMESPACE})
        return
    say(
        f"Wrote {signed.signature}, with the key {signed.fingerprint}.",
        f"Digest: {signed.digest}",
        "Whoever lists your public key under NAME in allowed_signers can check it, in the release's folder:",
        f"  ssh-keygen -Y verify -f allowed_signers -I NAME -n {NAMESPACE} -s SHA256SUMS.sig < SHA256SUMS",
    )
