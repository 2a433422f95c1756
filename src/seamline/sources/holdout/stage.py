"""`holdout`: reject every sample that has the audio or the words of a benchmark."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from seamline.audio import copies, landmarks
from seamline.engine.audio import load_audio
from seamline.engine.runner import Engine
from seamline.engine.step import Result, Step
from seamline.engine.store import Ref, Store
from seamline.errors import CheckFailed
from seamline.io.markup import code, markdown, plural, table
from seamline.pipeline.samples import Samples, rows_in
from seamline.pipeline.stage import Output, Stage
from seamline.release import names
from seamline.sources.holdout.benchmark import FACTS, Benchmark
from seamline.sources.holdout.checks import CHECKS
from seamline.sources.holdout.matching import KEY, MATCHES, count_of, folder_of, keys_of, reason
from seamline.sources.holdout.reading import read_benchmark
from seamline.sources.holdout.settings import BenchmarkSettings, HoldoutSettings
from seamline.sources.layouts.names import text_columns
from seamline.versions.identity import ALL_CHANNELS, Parts, any_same_audio, parts_of
from seamline.versions.inherit import read_beside
from seamline.versions.recognition import Fingerprints, find_copies, fingerprints_of

TITLE = "Held-out benchmarks"


@dataclass(frozen=True)
class FingerprintParts(Step[Ref]):
    name, title, recorded = "part-fingerprints", "Fingerprinting samples", False

    def libraries(self) -> Sequence[str]:
        return copies.LIBRARIES

    def run(self, store: Store, item: Ref) -> Result:
        return {"words": store.put_array(landmarks.of_recording([load_audio(store, item)]))}


def _part_fingerprints(samples: Samples, parts: Parts, engine: Engine) -> Fingerprints:
    """Each stored part as a recording of its own, known by the hash of its samples."""
    refs = {
        (pcm, ALL_CHANNELS): ref
        for side, member in samples.sample_type.parts.items()
        for pcm, ref in rows_in(parts[side]["pcm"], samples.detail(member, "ref"))
    }
    results = engine.stream(FingerprintParts(), refs.values())
    return {key: result["words"] for key, result in zip(refs, results, strict=True)}


class Holdout(Stage[Sequence[BenchmarkSettings] | None]):
    """Rejects benchmark samples. It precedes `dedupe`, which might keep only the copy that this rejects."""

    key, section, always = KEY, HoldoutSettings, True  # a version inherits its benchmarks
    purpose = "Benchmarks whose audio and sentences must not appear in the release."
    rejects, verified = (KEY,), CHECKS

    def reads(self) -> None:
        return None

    def run(self, samples: Samples, engine: Engine) -> Output:
        out = self.output()
        if not (benchmarks := self._benchmarks(engine, out.summary.notes)):
            return out
        columns = text_columns(list(samples.fields))
        rows = rows_in(*map(samples.arrow, columns)) if columns else [()] * len(samples)
        keys, parts = list(keys_of(columns, rows)), parts_of(samples)
        recordings, stored = fingerprints_of(samples, parts), _part_fingerprints(samples, parts, engine)
        matches = defaultdict(list)
        for name, benchmark in benchmarks.items():
            # A recording shows a short overlap with a clip, and a stored part shows a short excerpt.
            audio = any_same_audio(benchmark.audio_in(recordings, engine), parts) >= 0
            holding = find_copies(benchmark.audio, stored, engine, coarse=True)["recording"]
            audio |= np.any([np.isin(own["pcm"], holding) for own in parts.values()], axis=0)
            words = np.array([not own.isdisjoint(benchmark.sentences) for own in keys])
            for how, found in zip(MATCHES, (audio, words), strict=True):
                for position in np.flatnonzero(found).tolist():
                    matches[position].append((how, name))
        out.rejections = {position: reason(found) for position, found in matches.items()}
        self._record(out, benchmarks)
        self._describe(out, samples, sum(not own for own in keys))
        return out

    def _benchmarks(self, engine: Engine, notes: list[str]) -> dict[str, Benchmark]:
        found = dict(self._inherited())
        for settings in self.settings or ():
            if isinstance(path := settings.path, Path) and (path / FACTS).is_file():  # a release's own recipe
                stored = Benchmark.load(read_beside(path / FACTS), "")
                assert stored
                found[settings.name] = stored
            elif path:
                found[settings.name], said = read_benchmark(settings, engine)
                notes += said
            elif not found.pop(settings.name, None):
                notes.append(
                    f"The previous version does not hold out {settings.name}, so nothing was lifted."
                )
        return dict(sorted(found.items()))

    def _inherited(self) -> Iterator[tuple[str, Benchmark]]:
        if not (release := self.context.previous and self.context.previous.release):
            return
        for number, entry in enumerate(release.provenance.as_json().get(KEY, ()), 1):
            benchmark = Benchmark.load(release.inventory.read, folder_of(number))
            if not benchmark or release.inventory.problems:
                title = release.inventory.title
                raise CheckFailed(f"The previous release, {title}, is damaged:", release.inventory.problems)
            yield entry["name"], benchmark

    def _record(self, out: Output, benchmarks: Mapping[str, Benchmark]) -> None:
        recipe, facts = [], []
        for number, (name, benchmark) in enumerate(benchmarks.items(), 1):
            folder = folder_of(number)
            recipe.append({"name": name, "path": folder})
            counts = {how: count_of(how, name, out.rejections.values()) for how in MATCHES}
            facts.append(benchmark.described(name) | counts)
            for file, data in benchmark.files().items():
                out.contents.inputs[f"{folder.removeprefix(f'{names.INPUTS}/')}/{file}"] = data
        out.provenance.recipe[KEY] = recipe
        out.provenance.facts[KEY] = out.summary.values[KEY] = facts

    def _describe(self, out: Output, samples: Samples, without_text: int) -> None:
        facts: list[dict[str, Any]] = out.provenance.facts[KEY]
        limits = [
            f"{entry['name']} has {plural(missing, 'sample')} with no text, whose words are not held out."
            for entry in facts
            if (missing := entry["samples"] - entry["with_text"])
        ]
        if without_text:
            limits.append(
                f"For {plural(without_text, 'candidate')} with no text, only the audio was compared."
            )
        previous, uids = self.context.previous, samples.take(sorted(out.rejections))["uid"]
        if released := previous and sum(previous.sample(uid) is not None for uid in uids):
            limits.append(f"The previous version holds {released} of the samples that are now held out.")
        out.summary.notes += [
            f"Held out {entry['name']}: {plural(entry['same_audio'], 'candidate')} had its audio, and "
            f"{entry['same_words']} its words."
            for entry in facts
        ] + limits
        rows = [
            [
                markdown(entry["name"] + (f" ({entry['split']})" if entry["split"] else "")),
                code(entry["sha256"]),
                *(f"{entry[key]:,}" for key in ("samples", *MATCHES)),
            ]
            for entry in facts
        ]
        out.card.sections[TITLE] = [
            "Every candidate was compared with these benchmarks: by its samples, by overlap within a "
            "recording, by acoustic fingerprints, and by its words, whatever their case and punctuation. "
            f"That removed {plural(len(out.rejections), 'candidate')}, which `{names.CANDIDATES}` lists. "
            "Speakers were not compared.",
            table(
                ["Benchmark", "SHA-256", "Its samples", "Removed: same audio", "Removed: same words"], rows
            ),
            *filter(None, [" ".join(map(markdown, limits))]),
        ]
