"""A folder to send to raters, with the answer key kept apart."""

from pathlib import Path

from seamline.engine.store import write_atomically
from seamline.errors import InputError
from seamline.io import progress
from seamline.io.canonical import fingerprint
from seamline.io.tables.writer import to_csv
from seamline.pages.rating.items import Study
from seamline.pages.rating.key import key_file, read_key
from seamline.pages.rating.page import render
from seamline.release import staging

# No pack is ever replaced, since it may hold someone's ratings.
PACK = staging.Product("a rating pack", lambda _: None, shared=True, option="--export")


def _is_key_of(study: Study, path: Path) -> bool:
    try:
        key = read_key(study, path)
    except InputError:
        return False
    return key.items == study.items and key.rubric in (None, study.rubric)


def export_blinded(study: Study, folder: Path, key: Path) -> None:
    if key.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"{key} lies inside {folder}, which goes to the raters. Choose a place outside it.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists and may hold someone's ratings. Choose a new folder.")
    items, rubric = study.order(""), study.rubric
    if key.exists() and not _is_key_of(study, key):
        raise InputError(f"{key} exists and is not this export's key. Choose another with --key.")

    codes = [item.code for item in items]
    setup = {"codes": codes, "count": len(codes), "study": fingerprint(codes, rubric.model_dump())[:16]}
    setup["seams"] = [item.seam_s for item in items]
    columns = ["item", "rater", *(dimension.name for dimension in rubric.dimensions)]
    with staging.writing(folder, PACK) as staged:
        (staged / "audio").mkdir()
        (staged / "index.html").write_text(render(study.form() | setup), encoding="utf-8")
        (staged / "sheet.csv").write_bytes(to_csv(columns, ({"item": code} for code in codes)))
        (staged / "README.txt").write_text(_instructions(study), encoding="utf-8")
        with progress.bar("Exporting", len(items)) as advance:
            for item in items:
                for track in study.tracks:
                    (staged / "audio" / f"{item.code}.{track}.wav").write_bytes(study.wav(item, track))
                advance(1)
        if not key.exists():
            write_atomically(key, key_file(study), durable=True)


def _instructions(study: Study) -> str:
    files = ", ".join(f"<item>.{track}.wav" for track in study.tracks)
    lines = [
        "Open index.html in a browser, rate, press Download, and send that file back.",
        f"Or listen to audio/{files}, fill in sheet.csv from the top, and send it back.",
        "",
        study.rubric.instructions,
        "",
        "rater: your name.",
    ]
    for dimension in study.rubric.dimensions:
        lines.append(f"{dimension.name} ({dimension.expected()}): {dimension.question}")
        lines += [
            f"    {level}: {means}" for level, means in sorted((dimension.scale or {}).items(), reverse=True)
        ]
    return "\n".join(lines) + "\n"
