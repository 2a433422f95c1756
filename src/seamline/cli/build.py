from pathlib import Path
from typing import Annotated, Any

import typer

from seamline.cli.help import App
from seamline.cli.output import Cache, Json, Workers, say, say_json
from seamline.io.markup import plural, size

app = App()
_WORTH_SHRINKING = 10**8  # bytes
_MAX_SKIPPED = 20

Output = Annotated[
    Path | None,
    typer.Option(
        "--output",
        "-o",
        metavar="DIR",
        help="The release's folder. Default: shards/NAME, with the recipe's name.",
    ),
]
Sources = Annotated[
    list[str] | None,
    typer.Option(
        metavar="[NAME=]PATH",
        help="Read the source audio from this folder, archive or URL, instead of the recipe's path. "
        "For several sources, give a folder that holds them all, or NAME=PATH for each.",
    ),
]
SkipBad = Annotated[
    bool, typer.Option("--skip-bad", help="Skip unusable audio files, and list them in the release.")
]
TrustCode = Annotated[
    bool, typer.Option("--trust-code", help="Allow the custom Python steps in a release's recipe to run.")
]


def _remarks(result: dict[str, Any]) -> None:
    skipped = [f"Skipped   {name}: {reason}" for name, reason in result["skipped"].items()]
    say(*skipped[:_MAX_SKIPPED])
    if len(skipped) > _MAX_SKIPPED:
        say(f"Skipped   {plural(len(skipped) - _MAX_SKIPPED, 'more file')}; --json lists them all")
    say(*(f"Note      {note}" for note in result["notes"]))


def _summary(result: dict[str, Any]) -> None:
    reasons = ", ".join(f"{count} {kind}" for kind, count in result["rejected"].items())
    splits = ", ".join(f"{count} {split}" for split, count in result["splits"].items())
    say(
        f"Found     {result['found']}",
        f"Rejected  {sum(result['rejected'].values())}{f' ({reasons})' if reasons else ''}",
        f"Used      {result['used']}",
        f"Selected  {result['samples']} ({splits})",
    )
    if "funnel" in result:
        from seamline.pages.report.funnel import cells

        rows = cells(result["funnel"])
        width = max(len(what) for what, _, _ in rows)
        say("", *(f"  {what:<{width}}  {count:>9}  {length:>12}" for what, count, length in rows), "")
    if changes := result.get("changes"):
        counted = ", ".join(f"{count} {kind}" for kind, count in changes.items() if count)
        say(f"Changes   {counted}, since {result['previous'][:12]}")
    _remarks(result)
    say(
        f"Release   {result['output']}{'' if result['written'] else ' (unchanged)'}",
        f"Digest    {result['digest']}",
    )


def _plan(result: dict[str, Any]) -> None:
    say(
        f"The recipe is valid: about {result['candidates']} candidates of {result['seconds_each']:.1f} s, "
        f"{result['samples']} to be selected. Nothing was downloaded, called or released."
    )
    space = result["space"]
    release, cache = size(space["release_bytes"]), size(space["cache_bytes"])
    say(f"Space     about {release} for the release, and {cache} in the cache")
    if space["release_bytes"] >= _WORTH_SHRINKING:
        say(*(f"          {way}" for way in space["to_shrink"]))
    say(*(f"{need['kind'].capitalize():<9} {need['what']}" for need in result["needs"]))
    _remarks(result)
    if result["judge"]:
        from seamline.stages.label.judge.stage import describe_estimate

        say("", *describe_estimate(result["judge"]))


@app.command()
def build(
    recipe: Annotated[Path, typer.Argument(help="A recipe; `seamline init` writes one.")],
    output: Output = None,
    cache: Cache = None,
    workers: Workers = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDR", help="Run the steps on this Dask cluster.")
    ] = None,
    sources: Sources = None,
    skip_bad: SkipBad = False,
    dry_run: Annotated[
        bool,
        typer.Option(
            "--dry-run",
            help="Only check the recipe, and list the extras, models, disk space and money it needs.",
        ),
    ] = False,
    trust_code: TrustCode = False,
    as_json: Json = False,
) -> None:
    """Build a release from a recipe. An interrupted run resumes when repeated."""
    from seamline.builders import run

    result = run.build(
        recipe,
        output=output,
        cache=cache,
        workers=workers,
        scheduler=scheduler,
        sources=sources,
        skip_bad=skip_bad,
        dry_run=dry_run,
        trust_code=trust_code,
    )
    (say_json if as_json else _plan if dry_run else _summary)(result)
