"""`segment`: replace each recording that the source offers with its clips."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, get_args

from seamline.engine.runner import Engine
from seamline.engine.step import Result
from seamline.errors import InputError
from seamline.io.markup import plural
from seamline.pipeline.checks import CustomCheck, Evidence, NotRepeated
from seamline.pipeline.samples import REJECTION
from seamline.pipeline.stage import Output
from seamline.sources.ingest import Ingest
from seamline.sources.parts import ReadRate
from seamline.sources.segment.divide import Verdict
from seamline.sources.segment.kinds import SEGMENTERS, Segmenter
from seamline.sources.segment.step import FindSegments
from seamline.sources.source import Cutter
from seamline.sources.specs import SampleSpec, SourceListing
from seamline.stages.diarize.stage import Diarize

NO_SPEECH = "not speech: silence or steady noise, in all its"


def _has_text(spec: SampleSpec) -> bool:
    return bool((spec.row.get("text") or "").strip())


def _length(seconds: float) -> str:
    return f"{seconds / 3600:.2f} h" if seconds >= 3600 else f"{seconds:.0f} s"


def _too_long(release: Evidence) -> Iterator[str]:
    keys = release.recipe["segment"]
    for row in release.rows("start", "end", "file_rate", "text", "text_source"):
        spared = keys["with_text"] == "keep" and row["text"] and row.get("text_source") != "model"
        if not spared and row["end"] - row["start"] > keys["max_s"] * row["file_rate"]:
            yield f"{row['uid']}: is longer than the recipe's segment.max_s of {keys['max_s']:g} s"


class Segment(Cutter[Segmenter]):
    key, section = "segment", Annotated[Segmenter, SEGMENTERS.section("energy")]
    purpose = "Cut long recordings into clips, in pauses and at changes of speaker."
    empty_means_default = True
    verified = (
        CustomCheck(_too_long, "No clip that could be cut is longer than segment.max_s."),
        NotRepeated("where to cut was decided on the whole recordings"),
    )

    def cut(self, listing: SourceListing, engine: Engine) -> SourceListing:
        settings, diarize, audio = (
            self.settings.for_dry_run() if self.context.dry_run else self.settings,
            self.context.settings(Diarize),
            self.context.settings(Ingest),
        )
        # A dry run downloads no model, so its count of clips can be a little low.
        encoder = diarize.sensor().encoder() if diarize and not self.context.dry_run else None
        step = FindSegments(settings, encoder, audio.channel_number if audio else None)
        whole, wanted = self._partition(listing, engine)
        spans = [spec.spans[0] for spec in wanted]
        uncut = engine.recalled(step, spans).count(None) if engine.workers > 1 else 0
        # Several recordings go to a worker each, unless a GPU keeps them all in this process.
        if uncut and (uncut == 1 or not step.parallel()) and not engine.on_cluster:
            step = replace(step, helpers=engine.local)
        out, bad = self.output(resolved=settings.resolved()), dict(listing.bad)
        seconds: dict[str, float] = defaultdict(float)
        counts = Counter(dict.fromkeys(("recordings", "clips", "tight_cuts", "texts_dropped"), 0))
        for spec, result in zip(wanted, engine.stream(step, spans), strict=True):
            if "bad" in result:
                bad.setdefault(spec.spans[0].file.name, result["bad"])
            # Ingest names what is bad, and a segment that lies beyond the end of its file.
            if "segments" not in result or (
                _has_text(spec) and result["frames"] <= settings.max_s * result["rate"]
            ):
                whole.append(spec)
                continue
            whole += self._clips(spec, result)
            counts.update(recordings=1, tight_cuts=result["tight_cuts"], texts_dropped=_has_text(spec))
            seconds["recordings"] += result["frames"] / result["rate"]
            for start, end, verdict in result["segments"]:
                seconds[verdict] += (end - start) / result["rate"]
                counts["clips"] += verdict == "speech"
        if all(spec.row[REJECTION.name] for spec in whole):
            reasons = (f"{spec.spans[0].file.name}: {spec.row[REJECTION.name]}" for spec in whole)
            raise InputError("`segment` found no clip of speech, so there is nothing to build.", reasons)
        self._describe(out, step, counts, seconds)
        return replace(listing, bad=bad, record=listing.record.plus(out)).with_specs(whole)

    def _partition(self, listing: SourceListing, engine: Engine) -> tuple[list[SampleSpec], list[SampleSpec]]:
        """Divide the specs into those that stay whole and those to cut. Short given segments stay."""
        readable = (spec.spans[0] for spec in listing.specs() if spec.spans[0].file.name not in listing.bad)
        files = list({span.file: None for span in readable if span.end is not None})
        rates = {
            file: result["rate"] for file, result in zip(files, engine.stream(ReadRate(), files), strict=True)
        }
        whole: list[SampleSpec] = []
        wanted: list[SampleSpec] = []
        for spec in listing.specs():
            span = spec.spans[0]
            fits = span.end is not None and span.end - span.start <= self.settings.max_s * (
                rates.get(span.file) or 0
            )
            kept = _has_text(spec) and self.settings.with_text == "keep"
            bad = span.file.name in listing.bad or span.title in listing.bad
            (whole if fits or kept or bad else wanted).append(spec)
        return whole, wanted

    def _clips(self, spec: SampleSpec, result: Result) -> Iterator[SampleSpec]:
        span, settings = spec.spans[0], self.settings
        if not result["segments"]:
            reason = f"{NO_SPEECH} {result['frames'] / result['rate']:.1f} s"
            opening = replace(
                span, end=span.start + min(result["frames"], int(settings.max_s * result["rate"]))
            )
            yield replace(spec, spans=(opening,), row=spec.row | {REJECTION.name: reason})
        for number, (start, end, verdict) in enumerate(result["segments"]):
            length, uid = (end - start) / result["rate"], spec.row.get("uid")
            reasons = {
                "short": f"too short: {length:.2f} s of one voice, and segment.min_s is {settings.min_s:g}",
                "overlap": f"overlap: two people speak at once, within these {length:.1f} s",
                "other": f"not speech: {settings.other}, for {length:.1f} s",
            }
            row = spec.row | {"uid": uid and f"{uid}-{number:04d}", "text": None}
            yield replace(
                spec,
                spans=(replace(span, start=start, end=end, gain=min(span.gain, result["gain"])),),
                row=row | ({REJECTION.name: reasons[verdict]} if verdict in reasons else {}),
            )

    def _describe(
        self, out: Output, step: FindSegments, counts: Counter[str], seconds: dict[str, float]
    ) -> None:
        settings = step.segmenter
        if not counts["recordings"] and self.context.sections("align"):
            return
        if not counts["recordings"]:
            out.summary.notes.append(
                "`segment` cut nothing: every recording has a text, or is a segment already."
            )
            return
        spent = {name: round(seconds[name], 2) for name in ("recordings", *get_args(Verdict))}
        spent["silence"] = max(0, round(2 * spent["recordings"] - sum(spent.values()), 2))
        dropped = counts.pop("texts_dropped")  # inputs/ may have lost some of them to a withdrawal
        out.provenance.facts["segment"] = {**counts, "seconds": spent}
        if pin := settings.pin():
            out.provenance.models["voice_detection"] = pin
        account = (
            f"{plural(counts['recordings'], 'recording')} ({_length(spent['recordings'])}) gave "
            f"{plural(counts['clips'], 'clip')} ({_length(spent['speech'])}). "
            f"Left out: {_length(spent['silence'])} of "
            f"pauses and steady noise, {_length(spent['other'])} of music and other sounds, "
            f"{_length(spent['overlap'])} around overlapping voices, and "
            f"{_length(spent['short'])} of speech in pieces under {settings.min_s:g} s."
        )
        voices = "the spectrum" + (f" and {step.encoder.described()}" if step.encoder else "")
        out.summary.notes.append(account)
        out.card.method.append(
            f"**Cutting.** {account} Speech was found by {settings.described()}. It was cut in pauses, into "
            f"clips of up to {settings.max_s:g} s, and wherever {voices} showed a change of voice. A clip's "
            "columns from the source describe its whole recording."
        )
        out.card.caveats.append("A clip can hold a second voice, above all a brief or a faint one.")
        if counts["tight_cuts"]:
            out.card.caveats.append(
                f"{counts['tight_cuts']} cuts found no pause of 0.1 s, and may lie inside a word."
            )
        if dropped:
            out.summary.notes.append(
                f"{plural(dropped, 'recording')} had a text, which fits none of the clips. "
                "It is kept only in the release's inputs/."
            )
