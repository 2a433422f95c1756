"""The figures of docs/audiobooks.md. It needs the extra `models`, and ../shared/data.

    python -m scripts.evaluations.alignment chapters sentences restarts words wrong
    python -m scripts.evaluations.alignment chapters sentences restarts words --chapters librispeech
    python -m scripts.evaluations.alignment languages numbers scale speed

The method was tuned on the audiobook, so its chapters are not held out. `librispeech` is: never tune on it.
What the models hear is cached, so that only the first run takes minutes.
"""

import argparse
import csv
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from itertools import groupby, islice, pairwise, permutations
from pathlib import Path

import numpy as np
import soundfile

from seamline.audio import decode, pcm
from seamline.engine.runner import Engine
from seamline.models.ctc import load_ctc
from seamline.models.whisper.int8 import Convert
from seamline.sources.align.book import read_book, reflow
from seamline.sources.align.recognize import store_sections
from seamline.sources.align.run import Recording, align, judged
from seamline.sources.align.settings import MIN_SCORE, WHISPER, AlignSettings
from seamline.sources.align.words import BREAK, Boundary, letters, split_words
from seamline.sources.segment.frames import PER_S, RATE

MIN_S, MAX_S = 2, 20
ENGLISH = AlignSettings(language="en")
READINGS = {
    "1455": ["fourteen fifty-five", "one thousand four hundred and fifty-five"],
    "1905": ["nineteen oh-five", "nineteen hundred and five"],
    "2016": ["twenty sixteen", "two thousand and sixteen", "two thousand sixteen"],
    "1200": ["twelve hundred", "one thousand two hundred"],
    "150": ["one hundred and fifty", "a hundred and fifty"],
    "407": ["four oh seven", "four hundred and seven"],
    "3.25": ["three point two five", "three twenty-five"],
    "£20": ["twenty pounds"],
    "Henry VIII": ["Henry the eighth", "Henry eight"],
    "St. Paul": ["Saint Paul"],
    "Baker St.": ["Baker Street"],
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="+")
parser.add_argument("--data", type=Path, default=Path(__file__).absolute().parents[3] / "shared/data")
parser.add_argument("--chapters", nargs="+", default=["00", "17", "29", "35"])
parser.add_argument("--languages", nargs="+", default=["de", "es", "fr", "pt"])
parser.add_argument("--hours", type=float, default=10, help="of the long recording in `scale`")
parser.add_argument("--rounds", type=int, default=10)
parser.add_argument("--verbose", action="store_true")
options = parser.parse_args()
engine = Engine(workers=1)
store = engine.store


def recording(blocks: list[decode.Block], text: str) -> Recording:
    seconds = sum(len(samples) / rate for samples, rate in blocks)
    return Recording(list(store_sections(store, blocks)), int(seconds * PER_S), store.put(text.encode()))


def librispeech() -> tuple[np.ndarray, str]:
    """Six utterances of each of ten readers, joined. Their transcripts are exact, and each is a sentence."""
    folder = options.data / "speech-extra"
    with (folder / "metadata.csv").open(encoding="utf-8") as file:
        rows = [
            r for r in csv.DictReader(file) if r["new_speaker"] == "true" and float(r["duration_s"]) <= 18
        ]
    rows = [row for _, own in groupby(rows, lambda row: row["speaker"]) for row in islice(own, 6)]
    waves = [decode.decode(folder / row["file_name"])[0] for row in rows]
    wave = np.concatenate([wave * np.float32(0.5 / pcm.peak(wave)) for wave in waves])
    return wave, " ".join(f"{row['text'].capitalize()}." for row in rows)


class Chapter:
    """A chapter aligned with the whole book. Its word times are the reference for planted changes."""

    def __init__(self, name: str) -> None:
        self.name, self.book = name, read_book(options.data / "audiobook/book.txt")
        if name == "librispeech":
            self.wave, text = librispeech()
            self.rate, self.book = RATE, f"{self.book}\n\n{BREAK}\n\n{text}\n\n{BREAK}"
        else:
            self.wave, self.rate = decode.decode(options.data / f"audiobook/{name}.mp3")
        self.recording = recording([(self.wave, self.rate)], self.book)
        self.clips = self.clips_of(self.book)
        # The chapter is all that lies between two headings.
        middle = self.clips[len(self.clips) // 2].offsets[0]
        self.start, self.end = self.book.rindex(BREAK, 0, middle), self.book.index(BREAK, middle)
        self.words = split_words(self.book, self.start, self.end)
        self.times = {
            word.core[0]: (timed.start, timed.end)
            for clip in self.clips
            for word, timed in zip(self.within(self.words, clip.offsets), clip.words, strict=False)
        }

    @staticmethod
    def within(words: list, offsets: tuple[int, int]) -> list:
        return [word for word in words if offsets[0] <= word.core[0] < offsets[1]]

    def clips_of(self, text: str) -> list:
        changed = self.recording._replace(text=store.put(text.encode()))
        return [
            cut for cut in align(engine, ENGLISH, [changed], MIN_S, MAX_S)[0].read(store) if not cut.reason
        ]

    def level_db(self, start: int, end: int) -> float:
        return 10 * np.log10(self.wave[start * self.rate // PER_S : end * self.rate // PER_S].var() + 1e-12)

    def scored(self, text: str) -> list:
        return scored(self.recording._replace(text=store.put(text.encode())), ENGLISH)


def scored(sound: Recording, settings: AlignSettings) -> list:
    alignments = align(engine, settings, [sound], MIN_S, MAX_S)
    return [found[1:] for found in judged(engine, settings, [sound], alignments) if not found[1].reason]


def edited(text: str, edits: list[tuple[int, int, str]]) -> tuple[str, np.ndarray]:
    """The text, and for each of its characters the offset that it had, or -1."""
    origins = list(range(len(text)))
    for start, end, new in sorted(edits, reverse=True):
        text, origins[start:end] = text[:start] + new + text[end:], [-1] * len(new)
    return text, np.array(origins)


def chapters() -> None:
    for chapter in map(Chapter, options.chapters):
        clips, total = chapter.scored(chapter.book), len(chapter.words)
        inside = [chapter.within(chapter.words, clip.offsets) for clip, _, _ in clips]
        kept = [words for words, (_, score, _) in zip(inside, clips, strict=True) if score >= MIN_SCORE]
        ends = Counter(words[-1].after for words in inside if words)
        print(
            f"{chapter.name}, {chapter.recording.frames / PER_S:.0f} s: "
            f"{sum(map(len, inside))} of {total} words in {len(clips)} clips, of which "
            f"{sum(not words for words in inside)} are outside the chapter, "
            f"{len(clips) - ends[Boundary.WORD]} end at punctuation and "
            f"{ends[Boundary.SENTENCE] + ends[Boundary.PARAGRAPH]} at a sentence's end. "
            f"The filter keeps {len(kept)} clips with {sum(map(len, kept))} words."
        )
        # Independent of the aligner: a cut inside a word would be about as loud as the clip.
        depths = [
            chapter.level_db(clip.start, clip.end) - chapter.level_db(max(0, edge - 1), edge + 1)
            for clip, _, _ in clips
            for edge in (clip.start, clip.end)
        ]
        print(
            f"  {sum(depth >= 15 for depth in depths)} of {len(depths)} cuts are 15 dB or more under their "
            f"clip's level, and the loudest is {min(depths):.0f} dB under."
        )
        for clip, score, departures in clips if options.verbose else ():
            for found in departures:
                book = " ".join(word.text for word in clip.words[found.first : found.last])
                print(f"  {clip.start / PER_S:.0f} s, {score}: {book!r} heard as {found.heard!r}")
            if score < MIN_SCORE and not departures:
                print(f"  {clip.start / PER_S:.0f} s, {score}: {clip.text}")


def sentence_spans(words: list) -> list[tuple[int, int]]:
    firsts = [at for at, word in enumerate(words) if not at or word.before >= Boundary.SENTENCE]
    return [(words[first].start, words[last - 1].end) for first, last in pairwise([*firsts, len(words)])]


def sentences() -> None:
    """Sentences of other chapters are added to the text, and the chapter's own are removed or replaced."""
    counts: Counter[str] = Counter()
    for chapter in map(Chapter, options.chapters):
        book, own = chapter.book, sentence_spans(chapter.words)
        others = [book[start:end] for start, end in sentence_spans(split_words(book, 0, 120_000))]
        others = [
            text
            for text in others[100:]
            if "\n" not in text and text not in book[chapter.start : chapter.end]
        ]
        short = [text for text in others if len(text.split()) <= 5]
        for seed in range(options.rounds):
            generator, edits = random.Random(seed), []
            for number, (start, end) in enumerate(own[seed % 5 :: 5]):
                kind = ("added", "removed", "replaced")[(number + seed // 5) % 3]
                foreign = generator.choice(generator.choice([others, short]))
                edits.append(
                    (start, start, foreign + " ")
                    if kind == "added"
                    else (start, end, foreign * (kind == "replaced"))
                )
                counts[kind] += 1
            text, origins = edited(book, edits)
            gone = [
                times for offset, times in chapter.times.items() if any(a <= offset < b for a, b, _ in edits)
            ]
            counts["words left"] += len(chapter.words) - len(gone)
            for clip in chapter.clips_of(text):
                unread = (origins[slice(*clip.offsets)] < 0).any()
                unwritten = any(clip.start < (start + end) / 2 < clip.end for start, end in gone)
                counts.update({"clips": 1, "words in clips": len(clip.words)})
                counts.update({"with unread text": int(unread), "with unwritten speech": int(unwritten)})
                if options.verbose and (unread or unwritten):
                    print(
                        chapter.name,
                        seed,
                        unread,
                        unwritten,
                        clip.text,
                        "|",
                        "".join(w.heard for w in clip.words),
                    )
    print(dict(counts))


def restarts() -> None:
    """Before every third clip, the reader says its first two to five words, stops, and starts again."""
    counts: Counter[str] = Counter()
    for chapter in map(Chapter, options.chapters):
        rate, parts, planted, done = chapter.rate, [], [], 0
        for number, clip in enumerate([clip for clip in chapter.clips if len(clip.words) > 6][::3]):
            start, end = (frame * rate // PER_S for frame in (clip.start, clip.words[1 + number % 4].end))
            parts.append(chapter.wave[done:end])
            planted.append((sum(map(len, parts)) - (end - start) / 2) * PER_S / rate)
            parts.append(np.zeros(rate // 2, np.float32))
            done = start
        sound = recording([(np.concatenate([*parts, chapter.wave[done:]]), rate)], chapter.book)
        clips = scored(sound, ENGLISH)
        counts.update({"false starts": len(planted), "words": len(chapter.words)})
        for clip, score, _ in clips:
            held = sum(clip.start < middle < clip.end for middle in planted)
            counts.update({"in clips": held, "after the filter": held * (score >= MIN_SCORE)})
            counts["words in clips"] += len(clip.words)
            if held and options.verbose:
                print(" ", score, clip.text, "|", "".join(word.heard for word in clip.words))
    print(dict(counts))


def wrong() -> None:
    """Each chapter with each other one's text, and with the book from which its own was removed."""
    found = list(map(Chapter, options.chapters))
    pairs = [(own, other.book[other.start : other.end]) for own, other in permutations(found, 2)]
    pairs += [(own, own.book[: own.start] + own.book[own.end :]) for own in found]
    sounds = [own.recording._replace(text=store.put(text.encode())) for own, text in pairs]
    shares = [
        aligned.matched_words / min(aligned.heard_words, aligned.text_words)
        for aligned in align(engine, ENGLISH, sounds, MIN_S, MAX_S)
    ]
    print(f"Of {len(shares)} wrong texts, the closest matches {max(shares):.1%} of the words.")


def words() -> None:
    """One word of the text is changed in each clip that passes the filter, so that the reader departs."""
    planted: Counter[str] = Counter()
    caught: Counter[str] = Counter()
    for chapter in map(Chapter, options.chapters):
        clean = [clip for clip, score, _ in chapter.scored(chapter.book) if score >= MIN_SCORE]
        vocabulary = [
            word.spoken for word in chapter.words if word.spoken.isalpha() and word.spoken.islower()
        ]
        for seed in range(3):
            generator, edits, marks = random.Random(seed), [], []
            for number, clip in enumerate(clean):
                inner = chapter.within(chapter.words, clip.offsets)[1:-1]
                if not (plain := [word for word in inner if (word.start, word.end) == word.core]):
                    continue
                word, kind = generator.choice(plain), ("adds", "drops", "changes")[(number + seed) % 3]
                other = generator.choice([text for text in vocabulary if text != word.spoken])
                # The reader adds a word that the text loses, and drops one that it gains.
                new = {"adds": "", "drops": f"{other} {word.spoken} ", "changes": f"{other} "}[kind]
                edits.append((word.start, word.end + 1, new))
                size = len(other if kind == "drops" else word.spoken)
                marks.append((f"{kind} a word of {'1 to 3' if size <= 3 else '4 or more'} letters", word))
            kept = [
                clip
                for clip, score, _ in chapter.scored(edited(chapter.book, edits)[0])
                if score >= MIN_SCORE
            ]
            for (label, word), edit in zip(marks, edits, strict=True):
                middle = sum(chapter.times[word.core[0]]) / 2
                missed = any(clip.start < middle < clip.end for clip in kept)
                planted[label] += 1
                caught[label] += not missed
                if options.verbose and missed:
                    print(f"  missed at {middle / PER_S:.0f} s: {word.spoken!r} written as {edit[2]!r}")
    for label in sorted(planted):
        print(f"The reader {label}: {caught[label]} of {planted[label]} kept out")
    print(f"In all: {caught.total()} of {planted.total()}")


def languages() -> None:
    """Seven FLEURS clips are joined. The text lacks the third, and has an unread sentence after the fifth."""
    for language in options.languages:
        paths = sorted((options.data / "languages").glob(f"fleurs-{language}-*.ogg"))
        waves = [pcm.resample(*decode.decode(path), RATE) for path in paths]
        waves = [wave * np.float32(0.5 / pcm.peak(wave)) for wave in waves]
        edges = np.cumsum([0, *map(len, waves)]) * PER_S / RATE
        texts = [path.with_suffix(".txt").read_text("utf-8").strip() for path in paths]
        unread = " ".join(reversed(texts[0].split()))
        settings = AlignSettings(language=language, model=WHISPER)
        order = [0, 1, 3, 4, None, 5, 6]
        lines = [unread if number is None else texts[number] for number in order]
        text = reflow("\n\n".join(f"{line[0].upper()}{line[1:].rstrip('.')}." for line in lines))
        starts = np.cumsum([0, *(len(paragraph) + 2 for paragraph in text.split("\n\n"))])
        counts = Counter({"words": sum(len(split_words(texts[n])) for n in order if n is not None)})
        for clip, score, departures in scored(recording([(np.concatenate(waves), RATE)], text), settings):
            first, last = (order[np.searchsorted(starts, offset, "right") - 1] for offset in clip.offsets)
            wrong = None in (first, last) or clip.start < edges[first] - 30 or clip.end > edges[last + 1] + 30
            counts.update({"clips": 1, "in clips": len(clip.words), "wrong clips": int(wrong)})
            counts["after the filter"] += len(clip.words) * (score >= MIN_SCORE)
            if options.verbose:
                print(" ", clip.start, clip.end, edges[first or 0], score, clip.normalized_text, departures)
        print(language, dict(counts))


def numbers() -> None:
    """Piper says each written form in each of its readings, in one recording for each voice."""
    from seamline.models.tts.backend import Request
    from seamline.models.tts.piper import Piper

    folder = options.data / "speech/ljspeech"
    with (folder / "metadata.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    blocks = [decode.decode(folder / row["file_name"]) for row in rows]
    clips = scored(recording(blocks, " ".join(row["text"] for row in rows)), ENGLISH)
    print("LJ Speech:", *(clip.normalized_text for clip, _, _ in clips if "1455" in clip.text))

    frames = [
        "The letter mentions {} and nothing more.",
        "She wrote {} on the wall.",
        "We heard about {} last week.",
    ]
    pairs = [(written, spoken) for written, forms in READINGS.items() for spoken in forms]
    written, spoken = ([frames[n % 3].format(pair[side]) for n, pair in enumerate(pairs)] for side in (0, 1))
    for voice in ("en_US-ljspeech-medium", "en_US-john-medium"):
        speaker = Piper(voices=(voice,)).open(())
        takes = [speaker.speak(Request((text,), 0, voice), None) for text in spoken]
        blocks = [(np.pad(take.samples, take.rate // 2).astype(np.float32), take.rate) for take in takes]
        alignment = align(engine, ENGLISH, [recording(blocks, " ".join(written))], 1, MAX_S)[0]
        found = letters(" ".join(cut.normalized_text or "" for cut in alignment.read(store)))
        wrong = [text for text in spoken if letters(text) not in found]
        print(f"{voice}: {len(spoken) - len(wrong)} of {len(spoken)} readings are right", *wrong, sep="\n  ")


def scale() -> None:
    """A whole build of one chapter repeated, in a book of a million words.

    The model hears each distinct two minutes once, so this leaves its time out, and shows all the rest.
    """
    book = (options.data / "audiobook/book.txt").read_text("utf-8-sig")
    wave = pcm.resample(*decode.decode(options.data / "audiobook/29.mp3"), RATE)
    wave = pcm.to_int16(wave[: len(wave) // RATE * RATE] * np.float32(0.9))
    lines, generator = book.splitlines(), random.Random(0)
    filler = [" ".join(generator.sample(line.split(), len(line.split()))) for _ in range(9) for line in lines]
    large = "\n".join([*filler, book])
    for hours, text in ((1 / 6, book), (options.hours / 10, large), (options.hours, large)):
        copies = -int(-hours * 3600 * RATE // len(wave))
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            (folder / "audio").mkdir()
            with soundfile.SoundFile(folder / "audio/long.wav", "w", RATE, 1, "PCM_16") as file:
                for _ in range(copies):
                    file.write(wave)
            (folder / "book.txt").write_text(text, "utf-8")
            source = {"kind": "recordings", "path": "audio", "license": "cc0-1.0"}
            recipe = {
                "name": "long",
                "builder": "clips",
                "license": "cc0-1.0",
                "language": "en",
                "source": source,
            }
            (folder / "long.yaml").write_text(json.dumps(recipe | {"align": {"text": "book.txt"}}))
            command = ["build", "long.yaml", "-o", "out", "--workers", "1"]
            process = subprocess.Popen([sys.executable, "-m", "seamline", *command], cwd=folder)
            usage = os.wait4(process.pid, 0)[2]
            print(
                f"{copies * len(wave) / RATE / 3600:.2f} h, {len(text.split())} words: "
                f"{usage.ru_utime + usage.ru_stime:.0f} CPU s, {usage.ru_maxrss / 1024:.0f} MB"
            )


def speed() -> None:
    """Two minutes of each chapter, with nothing cached, and beside it the usual way to run the model."""
    model = load_ctc(ENGLISH.locate(), "cpu", "bfloat16")
    model.scores(np.zeros(RATE, np.float32), RATE)
    book, spent, seconds = read_book(options.data / "audiobook/book.txt"), Counter(), 120
    with tempfile.TemporaryDirectory() as scratch:
        fresh = Engine(Path(scratch), workers=1)
        fresh.map(Convert(), [ENGLISH.second().locate()])
        for name in options.chapters:
            samples, rate = decode.decode(options.data / f"audiobook/{name}.mp3")
            samples, marks = samples[60 * rate :][: seconds * rate], [time.process_time()]
            for start in range(0, seconds, 16):
                model.scores(samples[max(0, start - 2) * rate : (start + 18) * rate], rate)
            marks.append(time.process_time())
            sections = list(store_sections(fresh.store, [(samples, rate)]))
            sound = Recording(sections, seconds * PER_S, fresh.store.put(book.encode()))
            alignments = align(fresh, ENGLISH, [sound], MIN_S, MAX_S)
            marks.append(time.process_time())
            list(judged(fresh, ENGLISH, [sound], alignments))
            marks.append(time.process_time())
            spent.update(
                dict(zip(("16 s chunks with 2 s of context", "align", "check"), np.diff(marks), strict=True))
            )
    spent["align and check"] = spent["align"] + spent["check"]
    for part, used in spent.items():
        print(f"{part}: {len(options.chapters) * seconds / used:.1f} s of audio for each CPU second")


if __name__ == "__main__":
    for part in options.parts:
        globals()[part]()
