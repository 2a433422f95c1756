"""An export from start to finish."""

import os
from collections import Counter, defaultdict
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from seamline.audio.spans import TRAINABLE_S
from seamline.engine.step import library_version
from seamline.errors import InputError
from seamline.io import progress
from seamline.io.canonical import to_readable_json
from seamline.release import staging
from seamline.release.export import RECORD, RECORD_VERSION
from seamline.release.export.utterances import Utterances
from seamline.release.export.writer import FORMATS, Job, Writer
from seamline.release.reader import open_release

PathLike = str | os.PathLike[str]
EXPORT = staging.Product("an export", partial(staging.summed_files, RECORD))
LICENSES = "sample-licenses.csv"
_RATES = range(8_000, 192_001)


def export(
    release: PathLike,
    format: str,
    output: PathLike,
    *,
    split: str | None = None,
    sample_rate: int | None = None,
    audio: str | None = None,
    relative_paths: bool = False,
) -> dict[str, Any]:
    """Write a release in a trainer's layout, and return what `export --json` prints.

    `format` is `audiofolder`, `kaldi`, `lhotse`, `ljspeech` or `nemo`. `audio` picks `partA` or `partB` of a
    transitions release in place of the whole take.
    """
    try:
        kind = FORMATS[format]
    except ValueError:
        raise InputError(f"There is no format {format!r}; choose from {', '.join(FORMATS.all())}.") from None
    if sample_rate is not None and sample_rate not in _RATES:
        raise InputError(f"--sample-rate must be from {_RATES[0]} to {_RATES[-1]} Hz, not {sample_rate}.")
    opened, folder = open_release(release), Path(output).resolve()
    staging.check_outside(folder, opened.folder)
    source = Utterances(opened, split, audio)
    splits, speakers, with_text = _survey(source)
    if kind.text == "needed" and not with_text:
        raise InputError(f"No sample has a text, and {format} is a table of texts. Choose another format.")
    facts, language = opened.provenance, opened.recipe.get("language")
    if not (folder / RECORD).exists():  # or `locked` checks it, and need not hash it twice
        staging.check_replaceable(folder, EXPORT)
    with staging.writing(folder, EXPORT) as staged:
        job = Job(
            folder=staged,
            home=None if relative_paths else folder,
            rate=int(sample_rate or source.rate),
            license=facts["license"],
            language=language if isinstance(language, str) else None,
            schema=source.schema,
            splits=list(splits),
            speakers={speaker for speaker in speakers if speaker},
            all_named=None not in speakers,
        )
        with ExitStack() as stack:
            written = _write(source, kind(job, stack), splits.total(), kind.text != "kept" and with_text)
        record = {
            "format_version": RECORD_VERSION,
            "seamline": library_version("seamline"),
            "format": format.lower(),
            "digest": opened.digest,
            "name": facts["name"],
            "license": facts["license"],
            "audio": source.column,
            "sample_rate": job.rate,
            "sources": [
                {key: entry.get(key) for key in ("name", "license", "credit")} for entry in facts["sources"]
            ],
            **written,
        }
        (job.folder / RECORD).write_bytes(to_readable_json(record))
        staging.write_sums(job.folder)
    return record | {"output": str(folder)}


def _survey(source: Utterances) -> tuple[Counter[str], set[str | None], bool]:
    splits: Counter[str] = Counter()
    speakers, with_text = set(), False
    for utterance, _ in source:
        splits[utterance.split] += 1
        speakers.add(utterance.speaker)
        with_text = with_text or utterance.text is not None
    return splits, speakers, with_text


def _write(source: Utterances, writer: Writer, count: int, needs_text: bool) -> dict[str, Any]:
    job, total = writer.job, 0
    splits: Counter[str] = Counter()
    left_out, changed, gains, too_long, licenses = {}, {}, {}, {}, defaultdict(list)
    with progress.bar("Exporting", count) as advance:
        for utterance, row in source:
            advance(1)
            uid, text = utterance.uid, utterance.text and writer.fit(utterance.text)
            if needs_text and not text:
                left_out[uid] = (
                    "it has no text that the format can hold" if utterance.text else "it has no text"
                )
                continue
            if text != utterance.text:
                changed[uid] = {"from": utterance.text, "to": text}
            path = job.folder / writer.audio_name(utterance)
            data, frames, gain = source.audio(row, path.suffix[1:], job.rate)
            if gain < 1:
                gains[uid] = gain
            if frames > (TRAINABLE_S + 0.001) * job.rate:
                too_long[uid] = round(frames / job.rate, 3)
            path.parent.mkdir(exist_ok=True)
            with path.open("xb") as file:  # where letter case is ignored, two uids can name one file
                file.write(data)
            writer.add(replace(utterance, text=text), frames)
            splits[utterance.split] += 1
            total += frames
            licenses[utterance.columns["license"]].append(uid)
    if not splits:
        raise InputError("No sample is left to export:", [f"{uid}: {why}" for uid, why in left_out.items()])
    writer.finish()
    reports: list[tuple[dict[str, Any], str]] = [
        (left_out, "Samples left out for want of a text"),
        (changed, "Texts changed, because the format cannot hold them as they are"),
        (job.renamed_speakers, "Speakers renamed, because the format cannot hold their names"),
        (gains, "Samples scaled down, so that resampling does not clip them"),
        (
            too_long,
            f"Samples longer than {TRAINABLE_S} s, which is too long for most trainers. "
            "Cut them with `align` or `segment` in the recipe, or filter them out",
        ),
    ]
    for which, what in reports:
        if which:
            rest = f" and {len(which) - 5} more, listed in {RECORD}" if len(which) > 5 else ""
            job.notes.append(f"{what}: {', '.join(list(which)[:5])}{rest}.")
    if others := sorted(licenses.keys() - {job.license}):  # most formats have no column for it
        writer.line(LICENSES, "uid,license")
        for license, uids in sorted(licenses.items()):
            writer.line(LICENSES, "\n".join(f"{uid},{license}" for uid in uids))
        job.notes.append(
            f"Some samples have their own licence ({', '.join(others)}). {LICENSES} gives each one's."
        )
    if job.rate > source.rate:
        job.notes.append(f"The release is at {source.rate} Hz, so no sound lies above {source.rate // 2} Hz.")
    return {
        "samples": splits.total(),
        "splits": dict(splits),
        "duration_s": total / job.rate,
        "left_out": left_out,
        "changed_texts": changed,
        "renamed_speakers": job.renamed_speakers,
        "gains": gains,
        "too_long": too_long,
        "notes": job.notes,
    }
