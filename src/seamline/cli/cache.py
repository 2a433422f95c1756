from typing import Annotated, Any

import typer

from seamline.cli.help import App
from seamline.cli.output import Cache, Json, say, say_json
from seamline.errors import InputError
from seamline.io.markup import plural

app = App()


def _line(name: str, total: dict[str, int]) -> str:
    return f"  {name:<24}{total['files']:>9} files{total['bytes'] / 1e6:>12.1f} MB"


@app.command()
def cache(
    cache: Cache = None,
    prune: Annotated[
        bool, typer.Option("--prune", help="Delete cached results that can be recomputed.")
    ] = False,
    older_than: Annotated[
        float,
        typer.Option(
            metavar="DAYS", min=0, help="With --prune, delete only what no build has used for this many days."
        ),
    ] = 0,
    paid: Annotated[
        bool, typer.Option("--paid", help="Also prune replies and speech from paid services.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Show the cache's size, or prune it. Results from paid services are kept unless you add --paid."""
    from seamline.engine import upkeep
    from seamline.engine.store import Store, default_cache

    if (paid or older_than) and not prune:
        raise InputError("--older-than and --paid say what to prune, so they need --prune.")
    store = Store((cache or default_cache()).absolute())
    removed = upkeep.prune(store, older_than, paid) if prune else None
    result: dict[str, Any] = upkeep.usage(store) | {"removed": removed}
    if as_json:
        say_json(result)
        return
    if removed:
        say(f"Removed {plural(removed['files'], 'file')}, {removed['bytes'] / 1e6:.1f} MB.")
    say(f"{result['cache']}: {result['bytes'] / 1e6:.1f} MB", _line("audio and arrays", result["blobs"]))
    if result["sources"]["files"]:
        say(_line("copies of sources", result["sources"]))
    say(*(_line(f"step {name}", total) for name, total in result["steps"].items()))
    say(_line("paid answers", result["paid"]))
