"""`seamline rate`"""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from seamline.cli.help import App
from seamline.cli.output import Json, say, say_json, warn
from seamline.io.markup import plural

app = App()
_MOST_LISTED = 20


def _replacements(replaced: list[dict[str, Any]]) -> list[str]:
    def change(before: dict[str, Any], after: dict[str, Any]) -> str:
        names = [name for name in before | after if before.get(name) != after.get(name)]
        was, now = (", ".join(f"{n} {side[n]!r:.40}" for n in names if n in side) for side in (before, after))
        return f"{was or 'no answer'} -> {now or 'cleared'}" if names else "moved to the export's rubric"

    if not replaced:
        return []
    removed, more = sum(not rating["after"] for rating in replaced), len(replaced) - _MOST_LISTED
    return [
        f"Of the earlier ratings, {len(replaced) - removed} were replaced and {removed} removed:",
        *(f"  {e['rater']}, {e['uid']}: {change(e['before'], e['after'])}" for e in replaced[:_MOST_LISTED]),
        *[f"  and {more} more"] * (more > 0),
    ]


@app.command()
def rate(
    release: Annotated[Path, typer.Argument(metavar="RELEASE", help="The release's folder.")],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="The ratings file. Default: RELEASE-ratings.csv."
        ),
    ] = None,
    rater: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The rater's name. With --import, it is used if SHEET names no rater. "
            "Default: the page asks.",
        ),
    ] = None,
    rubric: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="The questions to ask. Default: the release's rubric, else the built-in one."
        ),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="The seed for the order of the samples.")] = 0,
    port: Annotated[int, typer.Option(metavar="N", help="The port on 127.0.0.1. Default: any free one.")] = 0,
    export: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write an offline rating page to send to raters.")
    ] = None,
    sheets: Annotated[
        list[Path] | None,
        typer.Option(
            "--import",
            metavar="SHEET",
            help="Add the ratings that a rater saved from an --export page. Repeatable.",
        ),
    ] = None,
    key: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="The file that maps an export's coded names to samples. Default for --export: DIR-key.csv.",
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Rate a release's samples in a browser, blind to their ids, transcripts and experimental conditions. To
    import the ratings, name their file in the recipe's `labels`."""
    from seamline.pages import rating

    def announce(url: str, ratings: Path) -> None:
        if as_json:
            say_json({"url": url, "ratings": str(ratings)})
        else:
            say(f"Rate at {url}", f"Each answer is saved at once to {ratings}. Ctrl-C stops the server.")
        sys.stdout.flush()

    done = rating.rate(
        release,
        output=output,
        rater=rater,
        rubric=rubric,
        seed=seed,
        port=port,
        export=export,
        sheets=sheets or (),
        key=key,
        on_ready=announce,
    )
    if as_json and (export or sheets):
        say_json(done)
    elif export:
        say(
            f"Send {done['export']} ({plural(done['samples'], 'sample')}) to the raters.",
            f"Keep the key: {done['key']}",
        )
    else:
        tell = warn if as_json else say
        if sheets:
            tell(
                f"Imported {plural(done['imported'], 'rating')}.",
                *_replacements(done["replaced"]),
                *done["notes"],
            )
        tell(*(f"{name} has rated {count} of {done['samples']}." for name, count in done["raters"].items()))
        if done["raters"]:
            path = json.dumps(done["ratings"], ensure_ascii=False)  # YAML reads JSON's quoting
            tell(f"To publish them, add to the recipe: labels: [{{path: {path}, by: human}}]")
