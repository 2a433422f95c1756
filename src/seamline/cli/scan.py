"""`seamline scan`: where are the edits in these files?"""

from pathlib import Path
from typing import Annotated, Any

import typer

from seamline.cli.help import App
from seamline.cli.output import Json, say, say_json, warn
from seamline.pages.scan.wording import BLIND_SPOTS, clock, place

app = App()


@app.command()
def scan(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="Audio files, of any length.")],
    threshold: Annotated[
        float | None,
        typer.Option(
            metavar="P",
            help="The minimum p_edit to report. Default: 0.26, for about one false alarm a minute in "
            "audiobooks.",
        ),
    ] = None,
    labels: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write an Audacity label track for each file here.")
    ] = None,
    page: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write an HTML page in which each seam can be played.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Find the edits in audio files, with the evidence for each.

    It finds joins between takes and replaced words, and says which kinds it misses. A real change of speaker
    is listed too. The exit code is 0 whatever is found.
    """
    from seamline.seams.detector.scanner import THRESHOLD
    from seamline.seams.scan import scan as run

    results = run(files, threshold=THRESHOLD if threshold is None else threshold, labels=labels, page=page)
    if as_json:
        say_json(results)
        warn(BLIND_SPOTS)
        return
    for result in results:
        say(*_lines(result))
    say(BLIND_SPOTS)
    say(*(f"Wrote {what} {path}" for what, path in (("label tracks in", labels), ("the page", page)) if path))


def _lines(result: dict[str, Any]) -> list[str]:
    count, length = len(result["seams"]), clock(result["duration_s"])
    return [
        f"{result['file']}: {count or 'no'} likely edit{'s' * (count != 1)} in {length}",
        *(f"  {place(seam)}  p_edit {seam['p_edit']:.2f}  {seam['evidence'][0]}" for seam in result["seams"]),
    ]
