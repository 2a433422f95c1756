import shlex
from pathlib import Path
from typing import Annotated

import typer

from seamline.cli.help import App
from seamline.cli.output import Json, say, say_json
from seamline.errors import install_hint

app = App()


@app.command()
def init(
    source: Annotated[
        str, typer.Argument(help="A folder, archive or URL of audio, a manifest, or a table of pairs.")
    ],
    license: Annotated[
        str, typer.Option(metavar="ID", help="The audio's licence, such as cc-by-4.0, or unknown.")
    ],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="RECIPE",
            help="The recipe to write. Default: SOURCE-BUILDER.yaml, in the current folder.",
        ),
    ] = None,
    builder: Annotated[
        str | None,
        typer.Option(
            metavar="BUILDER",
            help="transitions (two parts and their join) or clips (single utterances). "
            "Default: transitions, or clips with --curate.",
        ),
    ] = None,
    models: Annotated[
        str,
        typer.Option(
            metavar="CHOICE",
            help="The models to use: standard (ECAPA and CLAP), whisper (a Whisper encoder) or none. With "
            "--curate, standard and whisper also diarize and transcribe.",
        ),
    ] = "standard",
    curate: Annotated[
        bool, typer.Option("--curate", help="Cut, filter and normalize raw recordings into clips.")
    ] = False,
    language: Annotated[
        str | None, typer.Option(metavar="CODE", help="The spoken language, such as en.")
    ] = None,
    text: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="The book read aloud in SOURCE, as plain text or EPUB. It implies --curate."
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Inspect a folder or table of audio, and write a recipe that is ready to build."""
    from seamline.builders import init

    result = init.init(
        source,
        license=license,
        output=output,
        builder=builder,
        models=models,
        curate=curate,
        language=language,
        text=text,
    )
    if as_json:
        say_json(result)
        return
    say(f"Found {result['found']}. Wrote {result['recipe']}.")
    for note in result["notes"]:
        say(f"Note: {note}")
    if missing := result["missing_extras"]:
        say(f"It needs seamline[{','.join(missing)}]: {install_hint(*missing)}, or use --models none.")
    elif result["extras"]:
        say(f"It needs seamline[{','.join(result['extras'])}], which is installed.")
    say(f"Next: seamline build {shlex.quote(result['recipe'])}")
