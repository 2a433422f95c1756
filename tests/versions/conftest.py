import pytest

import seamline
from corpus_of_takes import Corpus
from support import speech, write_audio, write_csv, write_recipe


class Dataset:
    """A folder of short recordings that a test changes between versions."""

    def __init__(self, folder):
        self.folder, self.rows, self.made, self.count = folder, [], 0, 0

    def add(self, speaker, takes=1, seconds=1.0):
        for _ in range(takes):
            self.made += 1
            name = f"voice{speaker}x/take{self.made}x.wav"
            sound = speech(
                seconds + self.made % 5 / 20, self.made, voice=speaker % 4, level=0.1 + self.made % 4 / 20
            )
            write_audio(self.folder / "audio" / name, sound)
            self.rows.append(
                {"file_name": name, "speaker": f"voice{speaker}x", "text": f"line {self.made}x here"}
            )

    def build(self, output=None, **keys):
        """The summary of a build into the next folder, with `rows` by uid and the `folder`."""
        write_csv(self.folder / "audio/metadata.csv", self.rows)
        self.count += 1
        output = self.folder / (output or f"v{self.count}")
        recipe = write_recipe(self.folder, **{"source": {"kind": "recordings", "path": "audio"}} | keys)
        summary = seamline.build(recipe, output=output, workers=1)
        return summary | {
            "folder": output,
            "rows": {row["uid"]: row for row in seamline.open_release(output)},
        }

    def again(self, version):
        """The digest of a build from the release's own recipe."""
        options = {"sources": self.folder / "audio", "output": self.folder / "again", "workers": 1}
        return seamline.build(version["folder"] / "recipe.yaml", **options)["digest"]


@pytest.fixture
def dataset(tmp_path, monkeypatch):
    monkeypatch.setattr("seamline.stages.results.columns.MIN_SAMPLES", 1000)  # skip the slow analysis
    return Dataset(tmp_path)


@pytest.fixture
def corpus(tmp_path, data, monkeypatch):
    monkeypatch.setattr("seamline.stages.results.columns.MIN_SAMPLES", 1000)
    return Corpus(tmp_path, data, audio={"sample_rate": 8000})
