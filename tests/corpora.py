"""One small corpus, written in each layout as that layout's makers ship it."""

import gzip
import json
from dataclasses import dataclass

import numpy as np
import yaml

from seamline.builders.init import init
from seamline.sources.listing import list_folder
from support import RATE, speech, write_audio, write_csv

SECONDS = 0.75


@dataclass(frozen=True)
class Said:
    speaker: str
    take: int
    split: str

    @property
    def id(self):
        return f"{self.speaker}-7-000{self.take}"

    @property
    def text(self):
        return f'"Take {self.take}, says {self.speaker}' if self.take else f"Grüße from {self.speaker}."

    @property
    def samples(self):
        return speech(SECONDS, int(self.speaker) + self.take, voice=int(self.speaker))

    @property
    def subset(self):
        return {"validation": "dev"}.get(self.split, self.split)


SPLITS = {"train": ("19", "26"), "validation": ("84", "174")}
SAID = [Said(speaker, take, split) for split in SPLITS for speaker in SPLITS[split] for take in (0, 1)]


def write(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    data = "".join(f"{json.dumps(line) if isinstance(line, dict) else line}\n" for line in lines).encode()
    path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)
    return path


def lay_out(folder, files):
    """A corpus from each file's line or lines. Listing opens no audio, so an empty file will do."""
    for name, lines in files.items():
        write(folder / "corpus" / name, *([lines] if isinstance(lines, str | dict) else lines))
    return folder / "corpus"


def recipe_source(folder):
    return yaml.safe_load((folder / "recipe.yaml").read_text("utf-8"))["source"]


def listed(folder, files):
    """The corpus as the recipe from `init` lists it."""
    corpus = lay_out(folder, files)
    init(corpus, license="cc0-1.0", output=folder / "recipe.yaml", builder="clips", models="none")
    source = recipe_source(folder)
    options = {key: source[key] for key in ("layout", "speakers", "splits", "microphone") if key in source}
    table = folder / source["metadata"] if "metadata" in source else None
    return list_folder(corpus, table, renames=source.get("columns"), **options)


def cells_of(listing, *columns):
    return sorted((tuple(entry.row.get(name) for name in columns) for entry in listing.entries), key=str)


def by_split():
    return [[utterance for utterance in SAID if utterance.split == split] for split in SPLITS]


def each_file(folder, name):
    for utterance in SAID:
        write_audio(folder / name(utterance), utterance.samples)


def conversation(folder, said):
    """All of a split in one file, a quarter of a second apart. Gives each utterance with its start."""
    pause = np.zeros(RATE // 4, np.float32)
    samples = np.concatenate([piece for utterance in said for piece in (pause, utterance.samples)])
    write_audio(folder / f"audio/{said[0].subset}.wav", samples)
    return [(utterance, index + 0.25) for index, utterance in enumerate(said)]


def audiofolder(folder):
    each_file(folder, lambda utterance: f"{utterance.subset}/{utterance.id}.wav")
    for said in by_split():
        rows = [
            {"file_name": f"{utterance.id}.wav", "speaker": utterance.speaker, "text": utterance.text}
            for utterance in said
        ]
        write_csv(folder / said[0].subset / "metadata.csv", rows)


def ljspeech(folder):
    each_file(folder, lambda utterance: f"wavs/{utterance.id}.wav")
    write(
        folder / "metadata.csv",
        *(f"{utterance.id}|{utterance.text}|{utterance.text.lower()}" for utterance in SAID),
    )


def piper(folder):
    each_file(folder, lambda utterance: f"wav/{utterance.id}.wav")
    write(
        folder / "metadata.csv",
        *(f"{utterance.id}|{utterance.speaker}|{utterance.text}" for utterance in SAID),
    )


def commonvoice(folder):
    each_file(folder, lambda utterance: f"en/clips/{utterance.id}.wav")
    tables = {said[0].subset: said for said in by_split()} | {"validated": SAID, "test": [], "other": []}
    for name, said in tables.items():
        rows = (f"{utterance.speaker}\t{utterance.id}.wav\t{utterance.text}\t2\t" for utterance in said)
        write(folder / f"en/{name}.tsv", "client_id\tpath\tsentence\tup_votes\tage", *rows)


def librispeech(folder):
    each_file(folder, lambda utterance: f"{utterance.subset}-clean/{utterance.speaker}/7/{utterance.id}.flac")
    for first, second in zip(SAID[::2], SAID[1::2], strict=True):
        name = f"{first.subset}-clean/{first.speaker}/7/{first.speaker}-7.trans.txt"
        write(folder / name, f"{first.id} {first.text}", f"{second.id} {second.text}")


def kaldi(folder):
    for said in by_split():
        name, timed = said[0].subset, conversation(folder, said)
        home = folder / "data" / name
        write(home / "wav.scp", f"{name} audio/{name}.wav")
        write(home / "segments", *(f"{utterance.id} {name} {at} {at + SECONDS}" for utterance, at in timed))
        write(home / "text", *(f"{utterance.id} {utterance.text}" for utterance in said))
        write(home / "utt2spk", *(f"{utterance.id}\t{utterance.speaker}" for utterance in said))


def nemo(folder):
    for said in by_split():
        file = {"audio_filepath": str(folder / f"audio/{said[0].subset}.wav"), "duration": SECONDS}
        rows = [
            file | {"offset": at, "text": utterance.text, "speaker": int(utterance.speaker)}
            for utterance, at in conversation(folder, said)
        ]
        write(folder / f"{said[0].subset}_manifest.json", *rows)


def lhotse_recording(name, source, seconds=4.0):
    return {
        "id": name,
        "sources": [{"type": "file", "channels": [0], "source": source}],
        "sampling_rate": RATE,
        "num_samples": round(seconds * RATE),
        "duration": seconds,
        "channel_ids": [0],
    }


def lhotse(folder):
    for said in by_split():
        name = said[0].subset
        common = {"recording_id": name, "duration": SECONDS, "channel": 0}
        rows = [
            {"id": utterance.id, "start": at, "text": utterance.text, "speaker": utterance.speaker, **common}
            for utterance, at in conversation(folder, said)
        ]
        write(folder / f"manifests/talk_supervisions_{name}.jsonl.gz", *rows)
        recording = lhotse_recording(name, f"/another/machine/audio/{name}.wav")
        write(folder / f"manifests/talk_recordings_{name}.jsonl.gz", recording)


def transcripts(folder):
    each_file(folder, lambda utterance: f"wav48/{utterance.speaker}/{utterance.id}.wav")
    for utterance in SAID:
        write(folder / f"txt/{utterance.speaker}/{utterance.id}.txt", utterance.text)


def id_list(folder):
    each_file(folder, lambda said: f"{said.subset}/audio/{said.speaker}/7/{said.id}.flac")
    for said in by_split():
        write(folder / said[0].subset / "transcripts.txt", *(f"{one.id}\t{one.text}" for one in said))


def stm(folder):
    for said in by_split():
        name = said[0].subset
        lines = [
            f"{name} 1 {one.speaker} {at} {at + SECONDS} <o,f0> {one.text}"
            for one, at in conversation(folder, said)
        ]
        write(folder / f"{name}/{name}.stm", *lines)


def json_sidecars(folder):
    each_file(folder, lambda said: f"{said.subset}/{said.id}.wav")
    for said in SAID:
        write(
            folder / f"{said.subset}/{said.id}.json", {"text": said.text, "speaker": said.speaker, "snr": 3.5}
        )


# Each layout's writer, and what the layout cannot say.
LAYOUTS = {
    "audiofolder": (audiofolder, ()),
    "ljspeech": (ljspeech, ("speaker", "split")),
    "piper": (piper, ("split",)),
    "commonvoice": (commonvoice, ()),
    "librispeech": (librispeech, ()),
    "kaldi": (kaldi, ()),
    "nemo": (nemo, ()),
    "lhotse": (lhotse, ()),
    "list": (id_list, ()),
    "stm": (stm, ()),
    "json": (json_sidecars, ()),
    "transcripts": (transcripts, ("split",)),
}


def expected(layout):
    """The text, speaker and split of each utterance."""
    unsaid = LAYOUTS[layout][1]
    return sorted(
        (
            utterance.text,
            None if "speaker" in unsaid else utterance.speaker,
            "train" if "split" in unsaid else utterance.split,
        )
        for utterance in SAID
    )
