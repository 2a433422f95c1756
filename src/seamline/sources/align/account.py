"""After withdrawals and filters: keep the passages that may stay, and say how much of the book was used."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, Self

from seamline.engine.runner import Engine
from seamline.io.markup import code, plural
from seamline.pages.report import funnel
from seamline.pipeline.context import Context
from seamline.pipeline.samples import SELECTED, Samples
from seamline.pipeline.stage import Output, Stage
from seamline.sources.align.passages import (
    CUT_COLUMNS,
    PASSAGES,
    Header,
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
        header, passages = from_lines(engine.store.get(samples.record.contents.files[PASSAGES]).decode())
        names = [name for name in CUT_COLUMNS if name in samples.fields]
        rows = samples.table.select(names).to_pylist()
        selected = dict(zip(map(place_of, rows), samples[SELECTED], strict=True))
        words = Counter(
            {"text": header.text_words, "aligned": sum(passage.word_count for passage in passages), "kept": 0}
        )
        doubtful = 0
        for passage in passages:
            if (
                passage.place not in selected
            ):  # withdrawn. Its times stay, so that a rebuild withdraws it again
                passage.columns = {}
            elif selected[passage.place] and passage.columns:
                words["kept"] += passage.word_count
                doubtful += float(passage.columns[SCORE.name]) < MIN_SCORE
        out.contents.files[PASSAGES] = engine.store.put(to_lines(header, passages))

        seconds = sum(passage.seconds for passage in passages if not passage.rejection)
        out.provenance.models = header.models
        out.provenance.facts["align"] = {"words": dict(words)}
        out.summary.values["align"] = samples.record.provenance.facts["align"] | {"words": dict(words)}
        self._describe(
            out, header, words, seconds, sum(not passage.rejection for passage in passages), doubtful
        )
        return out

    def _describe(
        self, out: Output, header: Header, words: Counter[str], seconds: float, clips: int, doubtful: int
    ) -> None:
        def share(part: float, whole: float) -> str:
            return f"{100 * part / max(whole, 1e-9):.0f} %"

        account = (
            f"Aligning {plural(header.recordings, 'recording')} gave {plural(clips, 'clip')}, with "
            f"{share(seconds, header.seconds)} of the audio and {words['aligned']:,} of the text's "
            f"{words['text']:,} words. The release keeps {words['kept']:,} of those words."
        )
        out.summary.notes.append(account)
        out.card.sections[funnel.TITLE] = [account]
        aligner, second = (
            code(pin["model"]) for pin in (header.models["text_alignment"], header.models["reading_check"])
        )
        book = header.book
        origin = f"{code(book['name'])} (SHA-256 `{book['sha256']}`)" if book else "each recording's own text"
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
