"""Other ways to join a table of pairs and store three FLACs for each: `rivals.py NAME FOLDER PAIRS`.

Each is what a competent user of that library would write. `lhotse` needs `pip install lhotse urllib3`.
"""

import csv
import hashlib
import io
import sys
from multiprocessing import Pool
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

WORKERS = 2
Rows = list[dict[str, str]]


def _flac(samples: np.ndarray, rate: int) -> bytes:
    buffer = io.BytesIO()
    soundfile.write(buffer, samples, rate, format="FLAC", subtype="PCM_16")
    return buffer.getvalue()


def floor(folder: Path, rows: Rows) -> None:
    """Decode two, encode three, hash, on one core. It joins nothing and writes nothing."""
    for row in rows:
        (a, rate), (b, _) = (soundfile.read(row[part], dtype="int16") for part in ("partA", "partB"))
        for samples in (a, b, np.concatenate([a, b])):
            hashlib.sha256(_flac(samples, rate)).digest()


def _pydub_sample(row: dict[str, str]) -> dict[str, Any]:
    from pydub import AudioSegment

    a, b = (AudioSegment.from_file(row[part]) for part in ("partA", "partB"))
    segments = {"partA": a, "partB": b, "concat": a.append(b.apply_gain(a.dBFS - b.dBFS), crossfade=25)}
    flacs = {
        f"{name}.flac": segment.export(io.BytesIO(), "flac").read() for name, segment in segments.items()
    }
    return {"__key__": row["uid"], "json": row, **flacs}


def pydub(folder: Path, rows: Rows) -> None:
    import webdataset

    with Pool(WORKERS) as pool, webdataset.TarWriter(str(folder / "shard.tar")) as tar:
        for sample in pool.imap(_pydub_sample, rows):
            tar.write(sample)


def _lhotse_half(folder: Path, rows: Rows) -> None:
    from lhotse import Recording
    from lhotse.shar import SharWriter

    folder.mkdir()
    with SharWriter(folder, {"recording": "flac"}, shard_size=1500) as writer:
        for row in rows:
            a, b = (Recording.from_file(row[part]).to_cut() for part in ("partA", "partB"))
            for cut in (a, b, a.append(b, snr=0).to_mono()):
                writer.write(cut)


def lhotse(folder: Path, rows: Rows) -> None:
    import lhotse  # noqa: F401 (imported once, before the workers fork)

    with Pool(WORKERS) as pool:
        pool.starmap(_lhotse_half, [(folder / str(n), rows[n::WORKERS]) for n in range(WORKERS)])


def _joined(row: dict[str, str]) -> dict[str, Any]:
    (a, rate), (b, _) = (soundfile.read(row[part], dtype="float32") for part in ("partA", "partB"))
    matched, theta = b * (a.std() / b.std()), np.linspace(0, np.pi / 2, 400)
    take = np.concatenate([a[:-400], a[-400:] * np.cos(theta) + matched[:400] * np.sin(theta), matched[400:]])
    take *= min(1, 0.95 / np.abs(take).max())
    return {
        name: {"bytes": _flac(samples, rate)} for name, samples in {"a": a, "b": b, "concat": take}.items()
    }


def datasets(folder: Path, rows: Rows) -> None:
    from datasets import Dataset

    mapped = Dataset.from_list(rows).map(_joined, num_proc=WORKERS, cache_file_name=str(folder / "map.arrow"))
    mapped.to_parquet(folder / "train.parquet")


if __name__ == "__main__":
    name, corpus, pairs = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])
    with (corpus / "pairs.csv").open() as file:
        table = [r | {p: str(corpus / r[p]) for p in ("partA", "partB")} for r in csv.DictReader(file)]
    (corpus / name).mkdir()
    works = {function.__name__: function for function in (floor, pydub, lhotse, datasets)}
    works[name](corpus / name, table[:pairs])
