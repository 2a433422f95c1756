"""seamline export"""

from pathlib import Path
from typing import Annotated

import typer

from seamline.cli.help import App
from seamline.cli.output import Json, say, say_json
from seamline.io.markup import plural

app = App()


@app.command()
def main(
    release: Annotated[str, typer.Argument(metavar="RELEASE", help="The release's folder.")],
    format: Annotated[
        str, typer.Option(metavar="NAME", help="The format: audiofolder, kaldi, lhotse, ljspeech or nemo.")
    ],
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="DIR", help="A new or empty folder, or an earlier export to replace."
        ),
    ],
    split: Annotated[str | None, typer.Option(metavar="NAME", help="Export only this split.")] = None,
    sample_rate: Annotated[
        int | None, typer.Option(metavar="HZ", help="Resample to this rate. Default: the release's rate.")
    ] = None,
    audio: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="For transitions: partA or partB, to export that part instead of the joined audio.",
        ),
    ] = None,
    relative_paths: Annotated[
        bool,
        typer.Option(
            "--relative-paths",
            help="For kaldi and lhotse: write paths relative to DIR, so that it can be moved.",
        ),
    ] = False,
    as_json: Json = False,
) -> None:
    """Convert a release to the format of a training toolkit."""
    from seamline.release.export.run import export

    done = export(
        release,
        format,
        output,
        split=split,
        sample_rate=sample_rate,
        audio=audio,
        relative_paths=relative_paths,
    )
    if as_json:
        say_json(done)
        return
    splits = ", ".join(f"{name} {count}" for name, count in done["splits"].items())
    say(f"Exported {plural(done['samples'], 'sample')} ({splits}) at {done['sample_rate']} Hz to {output}.")
    say(*(f"Note: {note}" for note in done["notes"]), f"From the digest {done['digest']}")
