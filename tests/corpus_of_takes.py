"""Real speech that a test changes between versions, with the truth of which audio each file holds."""

import itertools
from dataclasses import dataclass
from functools import cache

import pyarrow.parquet as pq
import soundfile
import soxr

import seamline
from support import RATE, write_audio, write_csv, write_recipe

TAKE_S = 3


@cache
def takes(data):
    """The first seconds of different sentences, a speaker after another."""
    folders = sorted(path for path in (data / "speech/librispeech").iterdir() if path.is_dir())
    paths = [
        path for row in itertools.zip_longest(*(sorted(own.iterdir()) for own in folders)) for path in row
    ]
    sounds = (
        soundfile.read(path, TAKE_S * RATE, RATE // 2, dtype="float32")[0]
        for path in filter(None, paths[:48])
    )
    return [sound for sound in sounds if len(sound) == TAKE_S * RATE]


@dataclass
class File:
    take: int
    speaker: str | None
    cuts: tuple = ((None, None),)  # in the take's own time
    rate: int = RATE
    trimmed_s: float = 0
    columns: dict = None


def traces(folder, *secrets):
    """The files that hold any of these, in their bytes or, for Parquet, once unpacked."""
    found = []
    for path in (path for path in folder.rglob("*") if path.is_file()):
        data = path.read_bytes() + path.name.encode()
        if path.suffix == ".parquet":
            data += repr(pq.read_table(path).to_pydict()).encode()
        found += [(path.name, secret) for secret in secrets if secret.encode() in data]
    return found


@dataclass(frozen=True)
class Heard:
    """A part of a sample, as a stretch of a take."""

    take: int
    start_s: float
    end_s: float

    def overlaps(self, other, by=0.05):
        return (
            self.take == other.take and min(self.end_s, other.end_s) - max(self.start_s, other.start_s) > by
        )


class Version:
    def __init__(self, folder, summary, files):
        self.folder, self.summary, self._files = folder, summary, files
        self.notes, self.card = " ".join(summary["notes"]), (folder / "README.md").read_text("utf-8")
        self.rows = list(seamline.open_release(folder))
        self.candidates = pq.read_table(folder / "candidates.parquet").to_pylist()

    def parts(self, row):
        for side in ("",) if "file" in row else ("A", "B"):
            take, trimmed_s = self._files[row[f"file{side}"]]
            yield Heard(
                take, *(trimmed_s + row[end + side] / row[f"file_rate{side}"] for end in ("start", "end"))
            )

    def splits(self):
        """Of each take that is released."""
        found = {}
        for row in self.rows:
            for part in self.parts(row):
                found.setdefault(part.take, set()).add(row["split"])
        return found

    def uid_of(self, take):
        return next(row["uid"] for row in self.rows if {part.take for part in self.parts(row)} == {take})


class Corpus:
    def __init__(self, folder, data, **keys):
        self.folder, self.takes, self.keys = folder, takes(data), {"builder": "clips"} | keys
        self.files, self.versions, self._written, self._used = {}, [], {}, 0

    def add(self, speaker, count=1, name=None, **more):
        for _ in range(count):
            self.files[name or f"{speaker}/{self._used:04d}.wav"] = File(self._used, speaker, **more)
            self._used += 1
        return self._used - 1

    def name_of(self, take):
        return next(name for name, file in self.files.items() if file.take == take)

    def rename_speaker(self, old, new):
        for name, file in list(self.files.items()):
            if file.speaker == old:
                file.speaker = new
                self.files[f"{new}/{name.rpartition('/')[2]}"] = self.files.pop(name)

    def exclude(self, *rows):
        return write_csv(self.folder / "withdrawn.csv", rows).name

    def _write(self):
        now = {name: (file.take, file.rate, file.trimmed_s) for name, file in self.files.items()}
        for name, _ in self._written.items() - now.items():
            (self.folder / "audio" / name).unlink(missing_ok=True)
        for name, (take, rate, trimmed_s) in now.items() - self._written.items():
            sound = self.takes[take][round(trimmed_s * RATE) :]
            write_audio(self.folder / "audio" / name, soxr.resample(sound, RATE, rate), rate, subtype=None)
        self._written = now
        rows = [
            {"file_name": name, "speaker": file.speaker, "text": f"words of take{file.take}x"}
            | (
                {}
                if end is None
                else {"start_s": max(0, start - file.trimmed_s), "end_s": end - file.trimmed_s}
            )
            | (file.columns or {})
            for name, file in self.files.items()
            for start, end in file.cuts
        ]
        write_csv(self.folder / "audio/metadata.csv", rows)

    def build(self, follows=True, **keys):
        """The next version. It follows the last one."""
        self._write()
        output = self.folder / f"v{len(self.versions) + 1}"
        previous = {"previous": self.versions[-1].folder.name} if self.versions and follows else {}
        keys = self.keys | previous | keys
        keys["source"] = {"kind": "recordings", "path": "audio"} | keys.get("source", {})
        summary = seamline.build(write_recipe(self.folder, **keys), output=output, workers=1)
        files = {name: (file.take, file.trimmed_s) for name, file in self.files.items()}
        self.versions.append(Version(output, summary, files))
        return self.versions[-1]

    def check_last(self):
        """It builds again from its own recipe, and follows the version before it."""
        last, options = self.versions[-1], {"sources": self.folder / "audio", "workers": 1}
        again = seamline.build(last.folder / "recipe.yaml", output=self.folder / "again", **options)
        assert again["digest"] == last.summary["digest"]
        previous = self.versions[-2].folder if last.summary.get("previous") else None
        seamline.verify(last.folder, deep=True, previous=previous)
