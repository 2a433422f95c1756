"""`seamline stitch`: the best performance from many takes."""

from pathlib import Path
from typing import Annotated

import typer

from seamline.cli.help import App
from seamline.cli.join import CrossfadeMs, PauseMs
from seamline.cli.output import Cache, Json, say, say_json

app = App()


@app.command()
def stitch(
    takes: Annotated[
        Path,
        typer.Argument(metavar="TAKES", help="A table with the columns part, file_name and optionally text."),
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="A .flac, .wav or .aiff file.")
    ],
    pause_ms: PauseMs = None,
    crossfade_ms: CrossfadeMs = 25,
    asr: Annotated[
        str | None,
        typer.Option(
            metavar="MODEL",
            help="The Whisper model that checks the takes' words. Default: openai/whisper-small.",
        ),
    ] = None,
    language: Annotated[
        str | None,
        typer.Option(metavar="CODE", help="The spoken language. Default: detected in each take."),
    ] = None,
    ignore_text: Annotated[
        bool, typer.Option("--ignore-text", help="Check no words, even if the table has texts.")
    ] = False,
    cache: Cache = None,
    as_json: Json = False,
) -> None:
    """Pick the takes that join best, one for each part of a script, and join them.

    If the table has texts, only the takes with the fewest word errors compete. That needs the extra `models`.
    """
    from seamline.seams.stitch import stitch as run

    result = run(
        takes,
        output,
        pause_ms=pause_ms,
        crossfade_ms=crossfade_ms,
        asr=asr,
        language=language,
        ignore_text=ignore_text,
        cache=cache,
    )
    if as_json:
        say_json(result)
        return
    say(f"Wrote {output} from:", f"  {result['takes'][0]}")
    for name, seam in zip(result["takes"][1:], result["seams"], strict=True):
        say(f"  {name}, from {seam['time_s']:.2f} s, p_edit {seam['p_edit']:.3f}")
    if result["rejected"]:
        say("Left out:", *(f"  {take['file_name']}: {take['reason']}" for take in result["rejected"]))
    say(*(f"Note: {note}" for note in result["notes"]))
