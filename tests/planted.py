"""Tables of samples with known answers, to try a stage on without a build."""

import json
from dataclasses import replace

import numpy as np

from seamline.audio.level import level
from seamline.audio.pcm import to_int16
from seamline.engine.audio import Stored, packing_outlines, store_audio
from seamline.fields import ARM, SPLIT, TASK, TEXT, UID, Field, in_role
from seamline.pages.report import Report
from seamline.pipeline.context import Context
from seamline.pipeline.record import ProvenanceEntries, Record
from seamline.pipeline.runner import apply
from seamline.pipeline.samples import EMBEDDINGS, REJECTION, SELECTED, Samples, Working
from seamline.release.ratings import SCORE_FIELDS, SEAM_FIELDS
from seamline.sample_types import CLIPS, TRANSITIONS, Embedding
from seamline.stages import join
from seamline.stages.measure import derived, sensors
from seamline.stages.results import Analyse
from seamline.stages.select.proxy import PROXY

RATE = 8000
ARMS = ("calm", "loud", "other")


def _inferred(name, values):
    kinds = {type(value) for value in values if value is not None}
    types = [({str}, "string"), ({bool}, "boolean"), ({int}, "integer")]
    return Field(name, next((kind for only, kind in types if kinds == only), "number"), "Made up.")


def fill(samples, column, values):
    """Set a `Field` or a `Working` column. A plain name keeps its field, or takes its values' type."""
    values = values.tolist() if isinstance(values, np.ndarray) else list(values)
    if isinstance(column, str):
        column = samples.fields.get(column) or _inferred(column, values)
    if column.type == "audio":
        values = [stored._asdict() for stored in values]
    return samples.plus({column: values})


def table(sample_type, rows, fields=(), **provenance):
    """Selected samples. A row's keys are names and `Working` columns, and what it lacks is null."""
    samples = Samples(Context(sample_type), Record(provenance=ProvenanceEntries(**provenance)))
    samples = samples.plus({SELECTED: [True] * len(rows)})
    samples = samples.plus({column: [None] * len(rows) for column in (*fields, REJECTION, EMBEDDINGS)})
    for column in dict.fromkeys(column for row in rows for column in row):
        samples = fill(samples, column, [row.get(column) for row in rows])
    return samples


def run(samples, stage, settings=None, engine=None, **recipe):
    """Run a stage as a build does."""
    context = Context(samples.sample_type, sections=recipe.get)
    return apply(stage(settings, context), replace(samples, context=context), engine)


def part(store, samples):
    (result,) = packing_outlines(store, [store_audio(store, to_int16(samples), RATE)])
    return Stored.of(result)


def parts(store, a, b):
    """A row's columns for these two sounds."""
    levels = dict(zip(sensors.LEVELS, (level(a, RATE), level(b, RATE)), strict=True))
    return {Working("partA"): part(store, a), Working("partB"): part(store, b), **levels}


def analyse(samples, engine):
    files = run(samples, Analyse, engine=engine).record.contents.files
    return json.loads(engine.store.get(files["results.json"]))


def report(samples, engine):
    if samples.sample_type == TRANSITIONS:
        samples = run(samples, Analyse, engine=engine)
    return run(samples, Report, engine=engine)


def joins(store, count=240, tasks=8, seconds=0.2, seed=0):
    """Unlabelled joins of noise, whose sensors are independent standard normal draws."""
    random = np.random.default_rng(seed)
    measured = [
        *sensors.Sensors.fields(TRANSITIONS),
        *in_role("sensor", Field("spk_sim", "number", "Cosine."), PROXY),
    ]
    fields = [UID, SPLIT, TASK, ARM, TEXT.of("A"), TEXT.of("B"), Field("bucket", "integer", "Bucket.")]
    fields += [*measured, *join.FIELDS, *SCORE_FIELDS, *SEAM_FIELDS]
    sounds = [random.normal(0, 0.1, int(RATE * seconds * (1 + index / 8))) for index in range(6)]
    audio, rows = {}, []
    for index in range(count):
        a, b = random.integers(len(sounds), size=2)
        if (a, b) not in audio:
            take = part(store, np.concatenate([sounds[a], sounds[b]]))
            audio[a, b] = parts(store, sounds[a], sounds[b]) | {Working("concat"): take}
        row = {
            "uid": f"s{index:05d}",
            "split": "train",
            "task": f"task {index % tasks}",
            "arm": ARMS[index // tasks % 3],
            "bucket": index % 5,
            "seam_s": len(sounds[a]) / RATE,
        }
        rows.append(row | {field.name: random.normal() for field in measured} | audio[a, b])
    recipe = {"name": "planted", "license": "cc0-1.0"}
    return table(TRANSITIONS, rows, fields, recipe=recipe, sample_rate=RATE)


def clips(store, count=12):
    random, rows = np.random.default_rng(0), []
    for index in range(count):
        row = {"uid": f"c{index}", "split": "train", "task": f"task {index % 2}", "text": f"Line {index}."}
        rows.append(row | {Working("audio"): part(store, random.normal(0, 0.1, RATE + index * RATE // 10))})
    recipe = {"name": "planted clips", "license": "cc0-1.0"}
    return table(CLIPS, rows, [UID, SPLIT, TASK, TEXT], recipe=recipe, sample_rate=RATE)


def write(samples, store, folder, shard="all.tar"):
    for name, ref in samples.record.contents.files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(store.get(ref))
    for name, make in samples.record.contents.shard_files.items():
        (folder / name).write_bytes(make([(shard, samples.arrow("uid"))]))
    return folder / "report" / "index.html"


def rate(samples, values, by="human"):
    """Scores from 0 to 5 that rise with `values`."""
    scores = 5 * (values - values.min()) / np.ptp(values)
    samples = fill(fill(samples, "score", scores), "label_source", [by] * len(scores))
    if by == "unknown":
        return samples
    return fill(samples, {"human": "human_score", "model": "judge_score"}[by], scores)


def embed(samples, store, nines):
    """Store these embeddings. The derived features are drawn at random, and owe them nothing."""
    refs = [store.put_array(nine.astype(np.float32)) for nine in nines]
    features = np.random.default_rng(5).uniform(size=(len(refs), len(derived.FIELDS)))
    samples = samples.plus({EMBEDDINGS: refs, **dict(zip(derived.FIELDS, features.T.tolist(), strict=True))})
    embedding = Embedding("made_up", store.get_array(refs[0]).shape, derived.ROWS, "Made up.")
    return replace(
        samples, record=samples.record.plus(Record(provenance=ProvenanceEntries(embedding=embedding)))
    )
