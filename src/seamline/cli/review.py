"""`seamline review`"""

import sys
from pathlib import Path
from typing import Annotated

import typer

from seamline.cli.build import Output, SkipBad, Sources, TrustCode
from seamline.cli.help import App
from seamline.cli.output import Cache, Json, Workers, say, say_json, warn
from seamline.io.markup import plural

app = App()


@app.command()
def review(
    recipe: Annotated[Path, typer.Argument(help="A recipe. Cached results of earlier builds are reused.")],
    port: Annotated[
        int | None,
        typer.Option(
            metavar="N", help="The port on 127.0.0.1. Default: a fixed port for each recipe, if it is free."
        ),
    ] = None,
    output: Output = None,
    cache: Cache = None,
    workers: Workers = None,
    sources: Sources = None,
    skip_bad: SkipBad = False,
    trust_code: TrustCode = False,
    as_json: Json = False,
) -> None:
    """Listen to a recipe's clips in a browser, and correct them. Give the same options, such as --cache and
    --sources, as when you build the recipe."""
    from seamline.builders import review as reviewing

    def announce(url: str, table: Path) -> None:
        if as_json:
            say_json({"url": url, "corrections": str(table)})
        else:
            say(f"Review at {url}", f"Each edit is saved at once to {table}. Ctrl-C stops the server.")
        sys.stdout.flush()

    done = reviewing.review(
        recipe,
        port=port,
        output=output,
        cache=cache,
        workers=workers,
        sources=sources,
        skip_bad=skip_bad,
        trust_code=trust_code,
        on_ready=announce,
    )
    if done["rows"]:
        table, tell = Path(done["corrections"]).name, warn if as_json else say
        tell(f"{table} has {plural(done['rows'], 'row')}. To apply it: seamline build {recipe}")
