"""`seamline judge`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from seamline.cli.help import App
from seamline.cli.output import Cache, Json, Workers, say, say_json
from seamline.errors import CheckFailed
from seamline.io.markup import plural

app = App("Test a listening model before paying for its labels.")


@app.callback()
def _group() -> None:
    """An empty callback, without which typer would replace the group with its only command."""


def _report(result: dict[str, Any]) -> None:
    for gate in result["gates"]:
        status = "FAILED" if gate["status"] == "failed" else gate["status"].replace("_", " ")
        kind = "binding" if gate["binding"] else "advisory"
        say(f"{gate['name']:<21} {kind:<9} {status:<9} {gate['finding']}")
    say("", result["summary"])
    if "calls" in result:
        spent = f" for ${result['spent_usd']:.4f}" if result["spent_usd"] else ""
        reused = (
            f" {plural(result['reused'], 'stored answer', 'were')} reused; --fresh asks again."
            if result["reused"]
            else ""
        )
        say(f"It made {plural(result['calls'], 'call')}{spent}.{reused}")
    say(f"Wrote {result['output']}, and the same as Markdown beside it.")
    if result["passed"]:
        say("The card quotes the result that the recipe's judge.check names.")
    elif not any(gate["binding"] and gate["status"] == "failed" for gate in result["gates"]):
        say(
            "To complete it, check the same judge and rubric on a recipe with two speakers or more. "
            "A build accepts this result too, and its card then says that the check is incomplete."
        )


@app.command()
def check(
    recipe: Annotated[Path, typer.Argument(help="A recipe with a `judge` section.")],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="The result file. Default: the recipe's judge.check, else RECIPE.judge-check.json.",
        ),
    ] = None,
    cache: Cache = None,
    workers: Workers = None,
    sources: Annotated[
        str | None,
        typer.Option(
            metavar="PATH",
            help="Read the source audio from this folder, archive or URL, instead of the recipe's path.",
        ),
    ] = None,
    skip_bad: Annotated[bool, typer.Option("--skip-bad", help="Skip unusable audio files.")] = False,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Ignore cached replies, and pay for new ones.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the prompt and the cost; call nothing.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Test whether the judge tells clean from degraded audio. The exit code is 1 if the hearing test, the
    refusals test or a discrimination test fails."""
    from seamline.stages.label.judge.stage import describe_estimate
    from seamline.studies.judge_check import check_judge

    result = check_judge(
        recipe,
        output=output,
        cache=cache,
        workers=workers,
        sources=sources,
        skip_bad=skip_bad,
        fresh=fresh,
        dry_run=dry_run,
    )
    if as_json:
        say_json(result)
    elif dry_run:
        say(*describe_estimate(result))
    else:
        _report(result)
    if not dry_run and not result["passed"]:
        raise typer.Exit(CheckFailed.exit_code)
