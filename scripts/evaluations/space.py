"""The dry run's estimates of the release and the cache, beside what real builds take.

    python -m scripts.evaluations.space SPEECH [--files 60]

SPEECH is a folder of 16 kHz FLAC clips with a metadata.csv that gives `file_name`, `speaker` and `text`.
The last build speaks its texts with a Piper voice, which is downloaded.
"""

import argparse
import csv
import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import seamline
from scripts.harness.command import run_in_scratch, speech_parser
from scripts.harness.timing import print_table
from scripts.harness.workload import write_corpus

LICENSE = {"license": "cc-by-4.0"}
PIPER = {"revision": "787e2bde51f316fdd6727dbe37b765f37c766413", "voices": ["en_US-john-medium"]}
Case = tuple[str, dict[str, Any], Path | None]  # a title, the recipe's keys, and the source's audio


def bytes_in(folder: Path, pattern: str = "*") -> int:
    return sum(path.stat().st_size for path in folder.rglob(pattern) if path.is_file())


def cases(speech: Path, folder: Path, files: int) -> Iterator[Case]:
    with (speech / "metadata.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))[:files]
    (clips := folder / "clips").mkdir()
    with (clips / "metadata.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["file_name", "speaker", "text"])
        for number, row in enumerate(rows):
            shutil.copyfile(speech / row["file_name"], clips / f"{number}.flac")
            writer.writerow([f"{number}.flac", row["speaker"], row["text"]])
    source = {"kind": "recordings", "path": "clips"} | LICENSE
    yield "recordings", {"source": source}, clips
    yield "recordings, a third selected", {"source": source, "select": {"count": files}}, clips
    yield "recordings, Parquet only", {"source": source, "release": {"audio": "parquet"}}, clips
    yield "clips", {"source": source, "builder": "clips"}, clips
    yield "clips, normalized", {"source": source, "builder": "clips", "normalize": {"lufs": -23}}, clips
    yield "clips, cut", {"source": source, "builder": "clips", "segment": {"min_s": 1, "max_s": 6}}, clips
    yield "dataset", {"source": {"kind": "dataset", "path": "out/clips"} | LICENSE, "builder": "clips"}, clips
    for title, count, seconds in (("pairs", files // 2, None), ("pairs of 0.25 s", 10 * files, 0.25)):
        write_corpus(clips, folder / title, count, seconds)
        yield title, {"source": {"kind": "pairs", "path": f"{title}/pairs.csv"} | LICENSE}, folder / title
    texts = [" ".join(row["text"].lower().split()[:12]) for row in rows[: files // 10 * 2]]
    plans = [
        {"id": f"p{n}", "parts": [{"text": text} for text in texts[n : n + 2]]}
        for n in range(0, len(texts), 2)
    ]
    (folder / "plans.yaml").write_text(json.dumps(plans))
    source = {"kind": "generate", "path": "plans.yaml", "tts": PIPER, "arms": "second_take"} | LICENSE
    if plans:
        yield "generate", {"source": source}, None


def cells(title: str, keys: dict[str, Any], audio: Path | None, folder: Path) -> Iterator[str]:
    (recipe := folder / "recipe.yaml").write_text(json.dumps({"name": "space"} | LICENSE | keys))
    out, cache = folder / "out" / title, folder / "cache" / title
    space = seamline.build(recipe, output=out, cache=cache, workers=1, dry_run=True)["space"]
    seamline.build(recipe, output=out, cache=cache, workers=1)
    yield title
    for real, said in ((bytes_in(out), space["release_bytes"]), (bytes_in(cache), space["cache_bytes"])):
        times = f"{real / bytes_in(audio, '*.flac'):.1f}" if audio else ""
        yield from (f"{real / 1e6:.1f}", f"{said / real - 1:+.0%}", times)


def main(options: argparse.Namespace, folder: Path) -> None:
    print_table(
        ["Build", "Release, MB", "Estimate", "Times the source", "Cache, MB", "Estimate", "Times the source"],
        (list(cells(*case, folder)) for case in cases(options.speech, folder, options.files)),
    )


if __name__ == "__main__":
    parser = speech_parser(__doc__)
    parser.add_argument("--files", type=int, default=60, help="with fewer than 10, Piper is left out")
    run_in_scratch(main, parser)
