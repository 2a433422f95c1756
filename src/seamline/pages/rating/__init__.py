"""Blind rating of a release by people."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from seamline.errors import InputError
from seamline.pages.rating.export import export_blinded
from seamline.pages.rating.items import Study
from seamline.pages.rating.key import read_key
from seamline.pages.rating.returned import import_sheets
from seamline.pages.rating.server import RatingServer
from seamline.pages.rating.sheet import Sheet, rater_name
from seamline.release import staging
from seamline.release.reader import open_release

__all__ = ["rate"]
PathLike = str | os.PathLike[str]


def rate(
    release: PathLike,
    *,
    output: PathLike | None = None,
    rater: str | None = None,
    rubric: PathLike | None = None,
    seed: int = 0,
    port: int = 0,
    export: PathLike | None = None,
    sheets: Sequence[PathLike] = (),
    key: PathLike | None = None,
    on_ready: Callable[[str, Path], object] | None = None,
) -> dict[str, Any]:
    """Serve a page on loopback for rating a release blind, until Ctrl-C.

    Ratings go to `output`, by default `<release's folder name>-ratings.csv` in the working folder.
    `on_ready` is given the page's address and that file; without it, the address is printed.
    With `export`, write a blinded folder for raters and its answer `key` instead of serving.
    With `sheets`, import the sheets that came back from an export, by its `key`.
    """
    if export and sheets:
        raise InputError("Export and import one at a time.")
    if sheets and not key:
        raise InputError("An import needs the export's answer key: give --key.")
    if key and not (export or sheets):
        raise InputError("An answer key goes with --export or --import.")
    study = Study(open_release(release), Path(rubric) if rubric else None, seed)
    rater = None if rater is None else rater_name(rater)

    def outside(path: PathLike) -> Path:
        staging.check_outside(Path(path), study.release.folder)
        return Path(path)

    if export:
        folder = outside(export).resolve()
        answer_key = outside(key or folder.with_name(f"{folder.name}-key.csv"))
        export_blinded(study, folder, answer_key)
        return {"export": str(folder), "key": str(answer_key), "samples": len(study.items)}

    given_key = read_key(study, Path(key)) if key else None
    if given_key and given_key.rubric:
        if rubric and study.rubric.dimensions != given_key.rubric.dimensions:
            raise InputError(
                f"The export asked other questions than {rubric}. Leave out --rubric: the key has them."
            )
        study.rubric = given_key.rubric
    sheet = Sheet(outside(output or f"{study.release.folder.resolve().name}-ratings.csv").resolve(), study)
    summary: dict[str, Any] = {"ratings": str(sheet.path), "samples": len(study.items)}
    if given_key:
        returned = [sheets] if isinstance(sheets, str | os.PathLike) else sheets
        summary |= import_sheets(sheet, [Path(path) for path in returned], given_key, rater)
    else:
        sheet.check_writable()
        server = RatingServer(study, sheet, rater, port)
        announce = on_ready or (lambda url, _: print(url, flush=True))
        server.serve_until_interrupted(lambda: announce(server.url, sheet.path))
    return summary | {"raters": sheet.raters()}
