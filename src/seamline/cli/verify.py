from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from seamline.cli.help import App
from seamline.cli.output import Json, say, say_json
from seamline.io.markup import plural

app = App()

SELF_CONSISTENT = (
    "This shows self-consistency only: whoever can change a release can rewrite its hashes too. "
    "To tie it to its maker, give --digest or --signers."
)


@app.command()
def main(
    release: Annotated[
        str, typer.Argument(metavar="RELEASE", help="A folder, or hf://datasets/owner/name@revision.")
    ],
    digest: Annotated[
        str | None,
        typer.Option(
            metavar="HEX",
            help="The release's expected digest (SHA-256 of SHA256SUMS), from a source you trust.",
        ),
    ] = None,
    signers: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Require a signature by a key in this allowed_signers or public key file."
        ),
    ] = None,
    sources: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[NAME=]PATH",
            help="Also check the source audio in this folder, archive or URL. For several sources, give a "
            "folder that holds them all, or NAME=PATH for each.",
        ),
    ] = None,
    deep: Annotated[
        bool,
        typer.Option("--deep", help="Also decode the audio, and recompute every value that needs no model."),
    ] = False,
    remeasure: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="Do --deep, and also rerun the release's models on N samples, chosen by a hash "
            "of the digest.",
        ),
    ] = None,
    previous: Annotated[
        str | None,
        typer.Option(metavar="OLD", help="Also check that RELEASE is the next version of OLD."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Check a release, and list every problem. The exit code is 1 if any problem is found."""
    from seamline.audit.verify import verify

    report = verify(
        release,
        digest=digest,
        signers=signers,
        sources=sources or None,
        deep=deep,
        remeasure=remeasure,
        previous=previous,
    )
    caveat = [SELF_CONSISTENT] if report.self_consistent_only else []
    if as_json:
        say_json(asdict(report) | {"shown": report.shown + caveat, "problems": []})
        return
    at = f" at commit {report.commit}" if report.commit else ""
    say(
        f"Verified {release}{at}: {plural(report.samples, 'sample')}.",
        *(f"  - {line}" for line in report.shown),
    )
    if report.not_repeated:
        say("Not repeated:", *(f"  - {line}" for line in report.not_repeated))
    say(f"Digest: {report.digest}", *caveat)
