from pathlib import Path
from typing import Annotated, Any

import typer

from seamline.cli.help import App
from seamline.cli.output import Cache, Json, Workers, say, say_json, warn
from seamline.io.markup import plural

app = App("Train small models that predict a column from a release's embeddings.")
Group = Annotated[
    str,
    typer.Option(
        metavar="COLUMN", help="Keep samples with the same value in this column in one cross-validation fold."
    ),
]


def _summary(result: dict[str, Any]) -> None:
    from seamline.studies.heads.evaluation import remarks, rows_of

    say(
        f"{result['target']}: {plural(result['examples'], 'example')}, out of fold "
        f"over {plural(result['groups'], 'group')} of "
        f"{result['group']}" + (f"; {result['unlabelled']} more lack a value" if result["unlabelled"] else "")
    )
    say(*(f"  {name:<9}" + "".join(f"{cell:>10}" for cell in cells) for name, *cells in rows_of(result)))
    say(*remarks(result), f"Wrote {result['output']}. As a sensor in a recipe, it fills {result['column']}.")


@app.command()
def train(
    release: Annotated[Path, typer.Argument(help="A release with embeddings.")],
    target: Annotated[
        str,
        typer.Option(
            metavar="COLUMN",
            help="The column to predict: numbers for regression, or text for classification.",
        ),
    ],
    group: Group,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="DIR", help="The head's folder. Default: heads/COLUMN."),
    ] = None,
    levels: Annotated[
        str | None, typer.Option(metavar="A,B,C", help="Classify into these ordered levels, lowest first.")
    ] = None,
    seed: Annotated[
        int, typer.Option(metavar="N", min=0, max=2**31, help="The random seed for training.")
    ] = 0,
    as_json: Json = False,
) -> None:
    """Train a small network to predict a column from a release's embeddings, and cross-validate it."""
    from seamline.studies.heads.train import train_heads

    ordered = None if levels is None else levels.split(",")
    result = train_heads(release, target=target, group=group, output=output, levels=ordered, seed=seed)
    (say_json if as_json else _summary)(result)


def _distilled(result: dict[str, Any]) -> None:
    from seamline.stages.label.judge.stage import describe_estimate

    for name, outcome in result["dimensions"].items():
        if result["dry_run"]:
            say(f"{name}: {outcome['samples']} of about {plural(outcome['candidates'], 'candidate')}")
            say(*(f"{need['kind'].capitalize():<9} {need['what']}" for need in outcome["needs"]))
            say(*describe_estimate(outcome["judge"]), "")
            continue
        built = outcome["release"]
        say(f"{name}: {built['samples']} of {built['used']} candidates, released in {built['output']}")
        say(*built["notes"])
        if outcome["head"]:
            _summary(outcome["head"])
        say("")


@app.command()
def distil(
    recipe: Annotated[Path, typer.Argument(help="A clips recipe with `embed` and `judge`.")],
    group: Group = "speaker",
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="DIR",
            help="The output folder. Default: heads/NAME, with the recipe's name.",
        ),
    ] = None,
    cache: Cache = None,
    workers: Workers = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the prompts and their cost, and call nothing.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Have a judge model rate clips, and train a small network to imitate it on each question."""
    from seamline.studies.heads.distil import distil_heads

    result = distil_heads(recipe, group=group, output=output, cache=cache, workers=workers, dry_run=dry_run)
    (say_json if as_json else _distilled)(result)
    if failed := {
        name: outcome["problem"] for name, outcome in result["dimensions"].items() if outcome.get("problem")
    }:
        warn(*(f"error: {name} has no head. {problem}" for name, problem in failed.items()))
        raise typer.Exit(1)
