"""A spot check: does the audio say its text?"""

from collections import defaultdict

from seamline.audit.findings import Finding, Level, shorten
from seamline.engine.runner import Engine
from seamline.engine.store import Ref
from seamline.io.canonical import fingerprint
from seamline.io.markup import plural
from seamline.models.asr import AsrSettings
from seamline.sources.foreign.columns import assign
from seamline.sources.foreign.reading import Contents, Item, records
from seamline.sources.layouts.names import TEXTS, usual
from seamline.stages.gates.fidelity import TranscriptComparison, compare_with_text
from seamline.stages.transcribe.words import WordErrors

MAX_WER = 0.5  # Whisper's own mistakes rarely reach it, and another sentence rarely stays under it
MAX_WRONG_SHARE = 0.2
_MAX_SECONDS = 120


def check_transcripts(contents: Contents, count: int, settings: AsrSettings, engine: Engine) -> Finding:
    """The sample is drawn by a hash of the audio, so it is the same on every run."""
    roles = assign(contents, {}, "")
    sides = [(roles.get(f"part{side}"), [roles.get(f"text{side}")]) for side in "AB"]
    if not all(audio and texts[0] for audio, texts in sides):
        named = [
            name for name in contents.columns if any(word in name.lower() for word in ("text", "transcr"))
        ]
        sides = [(roles.get("audio"), [*dict.fromkeys([*usual(TEXTS, contents.columns), *named])])]
    usable = [
        (item, audio, [name for name in texts if name and _text(item, name)])
        for item in contents.items
        for audio, texts in sides
        if audio in item.audio and audio and item.audio[audio][1].get("seconds", 1e9) <= _MAX_SECONDS
        if texts and _text(item, texts[0])
    ]
    drawn = sorted(usable, key=lambda part: fingerprint(part[0].audio[part[1]][1]["pcm"]))[:count]
    if not drawn:
        return Finding("transcripts", "unchecked", f"No audio of up to {_MAX_SECONDS} s has a text column.")

    refs = _store([(item, audio) for item, audio, _ in drawn], engine)
    jobs = [(index, name) for index, (_, _, texts) in enumerate(drawn) for name in texts]
    results = compare_with_text(
        engine, settings, [refs[i] for i, _ in jobs], [_text(drawn[i][0], n) for i, n in jobs]
    )
    heard: dict[tuple[int, str], TranscriptComparison] = dict(zip(jobs, results, strict=True))
    by_column = defaultdict(list)
    for (_, name), transcript in heard.items():
        by_column[name].append(transcript.errors)
    evidence = [f"{name}: {_pooled(errors)}" for name, errors in by_column.items()]
    wrong = []
    for index, (item, audio, texts) in enumerate(drawn):
        if (own := heard[index, texts[0]]).errors.wer > MAX_WER:
            better = [name for name in texts if heard[index, name].errors.wer <= MAX_WER]
            wrong.append(
                f'{item.audio[audio][0]}: {texts[0]} is "{shorten(_text(item, texts[0]))}", '
                f'heard "{shorten(own.transcript)}"' + (f", which matches {better[0]}" if better else "")
            )
    level: Level = "quarantine" if len(wrong) > MAX_WRONG_SHARE * len(drawn) else "caution" if wrong else "ok"
    model = settings.locate().name
    summary = f"{len(wrong)} of {len(drawn)} recordings differ from their text, as {model} hears them."
    return Finding("transcripts", level, summary, evidence + wrong)


def _pooled(errors: list[WordErrors]) -> str:
    words, added = sum(error.words for error in errors), sum(error.insertions for error in errors)
    mistakes = added + sum(error.substitutions + error.deletions for error in errors)
    return f"word error rate {mistakes / max(1, words):.2f} over {plural(words, 'word')}, with {added} added"


def _text(item: Item, column: str | None) -> str:
    value = item.values.get(column or "")
    return value.strip() if isinstance(value, str) else ""


def _store(wanted: list[tuple[Item, str]], engine: Engine) -> list[Ref]:
    """Read only the shards that hold the drawn audio, each up to the last of it."""
    refs: dict[tuple[str, str, str], Ref] = {}
    for shard in dict.fromkeys(item.shard for item, _ in wanted):
        left = {(item.key, column) for item, column in wanted if item.shard == shard}
        for record in records(shard):
            for key, column in left & {(record.key, column) for column in record.audio}:
                refs[shard.name, key, column] = engine.store.put(record.audio[column].data)
                left.remove((key, column))
            if not left:
                break
    return [refs[item.shard.name, item.key, column] for item, column in wanted]
