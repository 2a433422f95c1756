"""Synthetic speech, small recipes and a way to run the command, for all tests."""

import contextlib
import csv
import io
import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
import yaml

RATE = 16_000
ROOT = Path(__file__).parents[1]


def speech(seconds=1.0, seed=0, *, voice=0, rate=RATE, level=0.2, syllables=4.0):
    """A buzz with its voice's pitch and resonances, in syllables, over faint noise. It peaks at `level`."""
    rng, throat = np.random.default_rng(seed), np.random.default_rng(1000 + voice)
    time = np.arange(round(seconds * rate)) / rate
    pitch = throat.uniform(95, 230) * (1 + 0.05 * np.sin(2 * np.pi * rng.uniform(0.5, 2) * time))
    phase = 2 * np.pi * np.cumsum(pitch) / rate
    formants = np.array([500, 1500, 2500]) * throat.uniform(0.75, 1.3, 3)
    buzz = np.zeros_like(time)
    for harmonic in range(1, int(3400 / pitch.max())):
        weight = 0.03 + np.exp(-(((harmonic * pitch.mean() - formants) / 150) ** 2)).sum()
        buzz += weight / harmonic**0.5 * np.sin(harmonic * phase)
    samples = buzz * np.sin(np.pi * syllables * time) ** 2 + 0.002 * rng.standard_normal(len(time))
    return (level * samples / np.abs(samples).max()).astype(np.float32)


def write_audio(path, samples, rate=RATE, subtype="PCM_16"):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate, subtype=subtype)
    return path


def write_csv(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(key for row in rows for key in row)))
        writer.writeheader()
        writer.writerows(rows)
    return path


def write_pairs(folder, count=12, *, tasks=3, seconds=0.8):
    """pairs.csv and its audio. The uids are u000, u001 and so on. Returns the rows."""
    rows = []
    for index in range(count):
        task = index % tasks
        voices = {"A": 2 * task, "B": 2 * task + index // tasks % 2}
        row = {
            "uid": f"u{index:03d}",
            "task": f"task{task}",
            "arm": "same" if len({*voices.values()}) == 1 else "other",
        }
        for offset, (side, voice) in enumerate(voices.items()):
            seed = 2 * index + offset
            samples = speech(seconds + seed % 5 * 0.05, seed, voice=voice, level=0.1 + seed % 7 * 0.05)
            write_audio(folder / f"audio/{index:03d}{side}.wav", samples)
            row[f"part{side}"] = f"audio/{index:03d}{side}.wav"
            row[f"text{side}"] = "um, " * (seed % 3) + f"line number {seed}"
            row[f"speaker{side}"] = f"s{voice}"
        rows.append(row)
    write_csv(folder / "pairs.csv", rows)
    return rows


def write_recordings(folder, speakers=4, takes=3, *, seconds=1.6, seed=0):
    """A folder of recordings with its metadata.csv. Returns the rows."""
    rows = []
    for voice in range(speakers):
        for take in range(takes):
            name = f"s{voice}/{take}.wav"
            write_audio(folder / name, speech(seconds + 0.25 * take, seed + 100 * voice + take, voice=voice))
            rows.append({"file_name": name, "speaker": f"s{voice}", "text": f"sentence number {take}"})
    write_csv(folder / "metadata.csv", rows)
    return rows


def write_recipe(folder, **keys):
    """recipe.yaml, by default for the pairs.csv beside it. Keys of `source` are merged with the defaults."""
    source = {"kind": "pairs", "path": "pairs.csv", "license": "cc0-1.0", **keys.pop("source", {})}
    recipe = {"name": "small", "license": "cc0-1.0", "source": source, **keys}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "recipe.yaml").write_text(yaml.safe_dump(recipe, sort_keys=False), "utf-8")
    return folder / "recipe.yaml"


def build(folder, **keys):
    """Build `write_recipe(folder, **keys)` into folder/out, in this process. Returns the summary."""
    import seamline

    return seamline.build(write_recipe(folder, **keys), output=folder / "out", workers=1)


def small_release(folder, count=12, **keys):
    write_pairs(folder, count)
    build(folder, **keys)
    return folder / "out"


def chromium(playwright):
    program = shutil.which("chromium")
    assert program, "Chromium is missing: run scripts/tools/install_test_programs.sh"
    arguments = ["--autoplay-policy=no-user-gesture-required", "--disable-background-networking"]
    return playwright.chromium.launch(executable_path=program, args=arguments)


@dataclass
class Run:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def cli(*arguments):
    """Run `seamline` in this process."""
    from seamline.cli.app import main

    out, err, code = io.StringIO(), io.StringIO(), 0
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as stop:
            code = stop.code or 0
    return Run(code, out.getvalue(), err.getvalue())
