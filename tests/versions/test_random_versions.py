"""Six versions of random changes, against an oracle that tracks the audio itself."""

import random
from dataclasses import replace

import pytest

import seamline
from corpus_of_takes import TAKE_S, Heard

SURELY_S, HARDLY_S = 0.08, 0.02  # overlaps on either side of the limit of 50 ms


class Changes:
    """Speakers are known by their person, which a renamed folder does not change."""

    def __init__(self, corpus, dice):
        self.corpus, self.dice, self.count = corpus, dice, 0
        self.withdrawn, self.banned, self.rows = [], set(), []

    def _name(self):
        self.count += 1
        return f"n{self.count}"

    def _file(self):
        return self.dice.choice(sorted(self.corpus.files))

    def _speaker(self):
        return self.dice.choice(sorted({file.speaker for file in self.corpus.files.values()} - self.banned))

    def rename_file(self):
        self.corpus.files[f"{self._name()}.flac"] = self.corpus.files.pop(self._file())

    def rename_speaker(self):
        old, new = self.corpus.files[self._file()].speaker, self._name()
        self.corpus.rename_speaker(old, new)
        self.banned |= {new} if old in self.banned else set()

    def copy(self):
        self.corpus.files[f"{self._name()}.wav"] = replace(
            self.corpus.files[self._file()], speaker=self._speaker()
        )

    def cut(self):
        at = round(self.dice.uniform(1.2, 2), 2)
        self.corpus.files[self._file()].cuts = [(0, at), (at, TAKE_S)]

    def resample(self):
        self.corpus.files[self._file()].rate = self.dice.choice([8_000, 22_050, 44_100])

    def trim(self):
        self.corpus.files[self._file()].trimmed_s = round(self.dice.uniform(0.01, 0.4), 3)

    def change_speaker(self):
        self.corpus.files[self._file()].speaker = self._speaker()

    def reuse_name(self):
        self.corpus.add(self._speaker(), name=self._file())

    def add(self):
        self.corpus.add(self._name(), 2)

    def withdraw(self):
        """By a label of the last version."""
        last = self.corpus.versions[-1]
        row, column = self.dice.choice(last.rows), self.dice.choice(["uid", "file", "speaker"])
        side = "" if "file" in row or column == "uid" else "A"
        self.rows.append({column: row[column + side]})
        if column == "uid":
            self.withdrawn += last.parts(row)
        elif column == "file":
            self.withdrawn.append(Heard(next(last.parts(row)).take, 0, TAKE_S))
            self.withdrawn[-1] = replace(
                self.withdrawn[-1], start_s=self.corpus.files[row[column + side]].trimmed_s
            )
        else:
            self.banned.add(row[column + side])
            self.withdrawn += [
                part
                for file in self.corpus.files.values()
                if file.speaker in self.banned
                for part in listed(file)
            ]


def listed(file):
    return [Heard(file.take, max(start or 0, file.trimmed_s), end or TAKE_S) for start, end in file.cuts]


@pytest.mark.parametrize(("builder", "seed"), [("clips", 0), ("clips", 8), ("transitions", 2)])
def test_nothing_withdrawn_returns_nothing_else_is_lost_and_nothing_changes_split(corpus, builder, seed):
    dice, released = random.Random(seed), []
    changes = Changes(corpus, dice)
    corpus.keys |= {
        "builder": builder,
        "seed": seed,
        "split": {"by": "speaker" if builder == "clips" else "task", "test": 0.3},
    }
    for number in range(6):
        corpus.add(f"s{number}", 2)
    edits = [
        "rename_file",
        "rename_speaker",
        "copy",
        "cut",
        "resample",
        "trim",
        "change_speaker",
        "reuse_name",
        "add",
    ]
    for number in range(6):
        if number:
            if number % 2:
                changes.withdraw()
            for edit in dice.choices(edits, k=6):
                getattr(changes, edit)()
        version = corpus.build(**{"exclude": corpus.exclude(*changes.rows)} if changes.rows else {})
        now = [(part, row["split"]) for row in version.rows for part in version.parts(row)]
        released += now
        for part, split in now:
            assert not [gone for gone in changes.withdrawn if part.overlaps(gone, SURELY_S)], part
            assert {other for heard, other in released if part.overlaps(heard, SURELY_S)} == {split}

        found = {part for row in version.candidates for part in version.parts(row)}
        for file in corpus.files.values():
            for part in listed(file):
                if file.speaker in changes.banned:
                    changes.withdrawn.append(part)
                elif not any(part.overlaps(gone, HARDLY_S) for gone in changes.withdrawn):
                    assert any(part.overlaps(other, 0.3) for other in found)
        for row in version.candidates if builder == "clips" else ():
            if row["rejection"]:  # only audio that another split has, or had, gives way
                (part,) = version.parts(row)
                assert {split for heard, split in released if part.overlaps(heard, HARDLY_S)} - {row["split"]}
        if number:
            seamline.verify(version.folder, previous=corpus.versions[-2].folder)
    corpus.check_last()
