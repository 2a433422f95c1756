"""After withdrawals and filters: keep the passages that may stay, and say how much of the book was used."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

from seamline.engine.runner import Engine
from seamline.io.markup import code, plural
from seamline.pages.report import funnel
from seamline.pipeline.context import Context
from seamline.pipeline.samples import SELECTED, Samples
from seamline.pipeline.stage import Output, Stage
from seamline.sources.align.passages import (
    PASSAGES,
    PLACE_COLUMNS,
    Header,
    by_place,
    from_lines,
    place_of,
    to_lines,
)
from seamline.sources.align.settings import MIN_SCORE
from seamline.sources.align.stage import SCORE, Align


class RecordPassages(Stage[None]):
    on, verified = "found", ()  # `align` checks the passages

    @classmethod
    def instances(cls, settings: Any, context: Context) -> Sequence[Self]:
        return [cls(None, context)] if context.settings(Align) else []

    def reads(self) -> Iterable[str] | None:
        return None

    def run(self, samples: Samples, engine: Engine) -> Output:
        out = self.output()
        header, recordings = from_lines(engine.store.get(samples.record.contents.files[PASSAGES]).decode())
        rows = samples.table.select([name for name in PLACE_COLUMNS if name in samples.fields]).to_pylist()
        selected = dict(zip(map(place_of, rows), samples[SELECTED], strict=True))
        clips = {place: found for place, found in by_place(recordings).items() if not found.rejection}
        for place, clip in clips.items():
            if place not in selected:  # withdrawn. Its times stay, so that a rebuild withdraws it again
                clip.columns = {}
        out.contents.files[PASSAGES] = engine.store.put(to_lines(header, recordings))

        kept = [clip for place, clip in clips.items() if selected.get(place)]
        words = {
            "text": header.book_words + sum(recording.text_words for recording in recordings),
            "aligned": sum(clip.word_count for clip in clips.values()),
            "kept": sum(clip.word_count for clip in kept),
        }
        facts = samples.record.provenance.facts["align"]
        out.provenance.models = header.models
        out.provenance.facts["align"] = {"words": words}
        out.summary.values["align"] = facts | {"words": words}
        share = facts["seconds"]["clips"] / max(facts["seconds"]["recordings"], 1e-9)
        account = (
            f"Aligning {plural(len(recordings), 'recording')} gave {plural(len(clips), 'clip')}, with "
            f"{100 * share:.0f} % of the audio and {words['aligned']:,} of the text's "
            f"{words['text']:,} words. The release keeps {words['kept']:,} of the aligned words."
        )
        doubtful = samples.within("selected").numbers(SCORE.name) < MIN_SCORE  # a corrected text has none
        self._describe(out, header, account, int(doubtful.sum()))
        return out

    def _describe(self, out: Output, header: Header, account: str, doubtful: int) -> None:
        out.summary.notes.append(account)
        out.card.sections[funnel.TITLE] = [account]
        aligner, second = (
            code(pin["model"]) for pin in (header.models["text_alignment"], header.models["reading_check"])
        )
        books = [f"{code(book['name'])} (SHA-256 `{book['sha256']}`)" for book in header.books]
        origin = " and ".join(books) or "each recording's own text"
        out.card.method.append(
            f"**Alignment.** The words of `text` are the book's, from {origin}, with only their white space "
            f"changed. {aligner} found them in the audio, in {header.precision}. The recordings were cut in "
            f"pauses at sentences, and at clauses where a sentence lasts over {header.max_s:g} s. Speech "
            f"that is not in the text was left out. {second} gave a second opinion on where the reader "
            f"departs from the text. `{PASSAGES}` holds the passages that were used, and no other part of "
            "the book."
        )
        out.card.caveats.append(
            "`text` is what the reader was given. No person compared it with the audio, and `align_score` "
            "misses some added, dropped and changed words."
        )
        if doubtful:
            remark = (
                f"{plural(doubtful, 'clip')} in the release {'has' if doubtful == 1 else 'have'} an "
                f"`align_score` under {MIN_SCORE:g}, so the reader probably says other words than the text."
            )
            out.card.caveats.append(remark)
            out.summary.notes.append(
                f"{remark} `filter: {{align_score: {{min: {MIN_SCORE:g}}}}}` drops such clips."
            )
