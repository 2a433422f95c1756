"""Drafts with known answers, made without a build: noise for audio, and sensors drawn at random."""

import json

import numpy as np

from drafts import Draft, Sample
from seamline.audio.level import level
from seamline.audio.pcm import to_int16
from seamline.engine.audio import Stored, packing_outlines, store_audio
from seamline.fields import ARM, SPLIT, TASK, TEXT, UID, Field, in_role
from seamline.pages.report import Report
from seamline.pipeline.record import ProvenanceEntries, Record
from seamline.release.ratings import SCORE_FIELDS, SEAM_FIELDS
from seamline.sample_types import CLIPS, TRANSITIONS, Embedding
from seamline.stages import join
from seamline.stages.measure import derived, sensors
from seamline.stages.results import Analyse
from seamline.stages.select.proxy import PROXY

RATE = 8000
ARMS = ("calm", "loud", "other")


def part(store, samples):
    (result,) = packing_outlines(store, [store_audio(store, to_int16(samples), RATE)])
    return Stored.of(result)


def levels(a, b):
    return dict(zip(sensors.LEVELS, (level(a, RATE), level(b, RATE)), strict=True))


def analyse(draft, engine):
    return json.loads(
        engine.store.get(draft.run(Analyse, engine=engine).record.contents.files["results.json"])
    )


def report(draft, engine):
    if draft.sample_type == TRANSITIONS:
        analyse(draft, engine)
    draft.run(Report, engine=engine)


def joins(store, count=240, tasks=8, seconds=0.2, seed=0):
    """Unlabelled joins whose sensors are independent standard normal draws."""
    random = np.random.default_rng(seed)
    draft = Draft(
        TRANSITIONS,
        RATE,
        record=Record(provenance=ProvenanceEntries({"name": "planted", "license": "cc0-1.0"})),
    )
    measured = [
        *sensors.Sensors.fields(TRANSITIONS),
        *in_role("sensor", Field("spk_sim", "number", "Cosine."), PROXY),
    ]
    draft.declare([UID, SPLIT, TASK, ARM, TEXT.of("A"), TEXT.of("B"), Field("bucket", "integer", "Bucket.")])
    draft.declare([*measured, *join.FIELDS, *SCORE_FIELDS, *SEAM_FIELDS])
    sounds = [random.normal(0, 0.1, int(RATE * seconds * (1 + index / 8))) for index in range(6)]
    parts = [part(store, sound) for sound in sounds]
    takes = {}
    for index in range(count):
        a, b = random.integers(len(parts), size=2)
        if (a, b) not in takes:
            takes[a, b] = part(store, np.concatenate([sounds[a], sounds[b]]))
        row = {
            "uid": f"s{index:05d}",
            "split": "train",
            "task": f"task {index % tasks}",
            "arm": ARMS[index // tasks % 3],
            "bucket": index % 5,
            "seam_s": parts[a].frames / RATE,
        }
        row |= {field.name: random.normal() for field in measured}
        audio = {"partA": parts[a], "partB": parts[b], "concat": takes[a, b]}
        draft.found.append(Sample(row, audio, selected=True, working=levels(sounds[a], sounds[b])))
    return draft


def clips(store, count=12):
    random = np.random.default_rng(0)
    draft = Draft(
        CLIPS,
        RATE,
        record=Record(provenance=ProvenanceEntries({"name": "planted clips", "license": "cc0-1.0"})),
    )
    draft.declare([UID, SPLIT, TASK, TEXT])
    for index in range(count):
        row = {"uid": f"c{index}", "split": "train", "task": f"task {index % 2}", "text": f"Line {index}."}
        audio = part(store, random.normal(0, 0.1, RATE + index * RATE // 10))
        draft.found.append(Sample(row, {"audio": audio}, selected=True))
    return draft


def write(draft, store, folder, shard="all.tar"):
    for name, ref in draft.record.contents.files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(store.get(ref))
    for name, make in draft.record.contents.shard_files.items():
        (folder / name).write_bytes(make([(shard, draft.samples().arrow("uid"))]))
    return folder / "report" / "index.html"


def column(draft, name):
    return np.array([sample.row[name] for sample in draft.found])


def fill(draft, name, values):
    for sample, value in zip(draft.found, np.asarray(values).tolist(), strict=True):
        sample.row[name] = value


def rate(draft, values, by="human"):
    """Scores from 0 to 5 that rise with `values`."""
    scores = 5 * (values - values.min()) / np.ptp(values)
    fill(draft, "score", scores)
    fill(draft, "label_source", [by] * len(scores))
    if by != "unknown":
        fill(draft, {"human": "human_score", "model": "judge_score"}[by], scores)


def embed(draft, store, nines):
    """Store these embeddings. The derived features are drawn at random, and owe them nothing."""
    random = np.random.default_rng(5)
    draft.declare(derived.FIELDS)
    for sample, nine in zip(draft.found, nines, strict=True):
        sample.embeddings = store.put_array(nine.astype(np.float32))
        sample.row |= {field.name: random.uniform() for field in derived.FIELDS}
    draft.record.provenance.embedding = Embedding("made_up", nine.shape, derived.ROWS, "Made up.")
