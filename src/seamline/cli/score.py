"""`seamline score`: one join, a table of joins, or a fit to a release."""

from pathlib import Path
from typing import Annotated, Any

import typer

from seamline.cli.help import App
from seamline.cli.output import Json, say, say_json
from seamline.errors import InputError
from seamline.io.markup import plural

app = App()


@app.command()
def score(
    parts: Annotated[
        list[Path] | None, typer.Argument(metavar="[A B]", help="The audio before and after the seam.")
    ] = None,
    pairs: Annotated[
        Path | None,
        typer.Option(metavar="TABLE", help="Score each row of a table with the columns partA and partB."),
    ] = None,
    model: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Score with a detector that --fit wrote.")
    ] = None,
    fit: Annotated[
        Path | None, typer.Option(metavar="RELEASE", help="Fit a detector to the labels of a release.")
    ] = None,
    target: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN", help="The label to fit. Default: true_continuous if present, otherwise score."
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Where --fit writes. Default: detector.json."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Say how likely it is that the join from file A to file B is an edit (p_edit), and why.

    That is not how bad the join sounds: a good edit is still an edit.
    """
    if sum(map(bool, (parts, pairs, fit))) != 1 or (parts and len(parts) != 2):
        raise InputError("Give one of these: two audio files A B, --pairs TABLE, or --fit RELEASE.")
    if not fit and (target or output):
        raise InputError(
            "--target and --output go with --fit. To save scores, redirect the output of --json."
        )
    if fit and model:
        raise InputError(
            "--fit starts from the shipped detector, so it takes no --model. Name its file with -o."
        )
    from seamline.seams.detector import scoring

    result: Any
    if fit:
        result = scoring.fit_detector(fit, output or "detector.json", target=target)
    elif pairs:
        result = scoring.score_pairs(pairs, model=model)
    else:
        result = scoring.score(*parts or (), model=model)
    if as_json:
        say_json(result)
    else:
        say(*(_fit_lines if fit else _table_lines if pairs else _join_lines)(result))


def _figures(result: dict[str, Any]) -> str:
    predicted = [f"predicted {name} {value:.2f}" for name, value in result.get("predicted", {}).items()]
    return "  ".join([f"p_edit {result['p_edit']:.3f}", *predicted])


def _join_lines(result: dict[str, Any]) -> list[str]:
    notes = [f"Note: {note}" for note in result["notes"]]
    return [_figures(result), *(f"  {sentence}" for sentence in result["evidence"]), *notes]


def _table_lines(results: list[dict[str, Any]]) -> list[str]:
    names = [result.get("uid") or f"{result['partA']} + {result['partB']}" for result in results]
    width = min(60, max(map(len, names)))
    return [
        " ".join([f"{name:<{width}}  {_figures(result)} ", result["evidence"][0], *result["notes"]])
        for name, result in zip(names, results, strict=True)
    ]


def _fit_lines(report: dict[str, Any]) -> list[str]:
    def listed(figures: dict[str, float | None]) -> str:
        return ", ".join(f"{name} {value:.3f}" for name, value in figures.items() if value is not None)

    folds = f"{plural(report['folds'], 'fold')} by {report['grouped_by']}"
    familiar = "Note: No speaker could be held out, so `fitted` says nothing about other speakers."
    return [
        f"Fitted to {report['target']} on {plural(report['samples'], 'sample')}.",
        f"  fitted:   {listed(report['fitted'])} (out of fold: {folds})",
        f"  shipped:  {listed(report['shipped'])}",
        *([] if report["speakers_held_out"] else [familiar]),
        f"Use it with: seamline score A B --model {report['model']}",
    ]
