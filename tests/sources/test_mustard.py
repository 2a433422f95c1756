import json

import av
import numpy as np
import pytest

import seamline
from seamline.errors import InputError
from seamline.io.files import FileTree
from seamline.sources.mustard import find_annotations, read_annotations
from support import cli, speech


def write_video(path, samples):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as file:
        video, audio = (
            file.add_stream("mpeg4", 5, width=16, height=16),
            file.add_stream("aac", 16_000, layout="stereo"),
        )
        sound = av.AudioFrame.from_ndarray(np.stack([samples, samples]), format="fltp", layout="stereo")
        sound.sample_rate, sound.pts = 16_000, 0
        picture = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8), format="rgb24")
        for stream, frame in ((video, picture), (video, None), (audio, sound), (audio, None)):
            file.mux(stream.encode(frame))


@pytest.fixture
def corpus(tmp_path):
    entries = {}
    for at in range(6):
        key = f"{1 + at % 2}_{60 + at}"
        entries[key] = {
            "utterance": f"Oh, line {at}!",
            "speaker": f"P{at % 3}",
            "show": "SHOW",
            "sarcasm": at < 3,
        }
        entries[key] |= {"context": ["Hi.", "Café?"], "context_speakers": ["A", "B"]}
        write_video(tmp_path / f"corpus/data/videos/utterances_final/{key}.mp4", speech(0.64, at))
    write_video(tmp_path / "corpus/data/videos/context_final/1_60_c.mp4", speech(0.64))
    (tmp_path / "corpus/data/sarcasm_data.json").write_text(json.dumps(entries, indent=4), "utf-8-sig")
    return tmp_path / "corpus"


def built(corpus, *flags):
    recipe = corpus.parent / "recipe.yaml"
    assert cli("init", corpus, "--license", "other", "--models", "none", "-o", recipe).code == 0
    return cli("build", recipe, "-o", corpus.parent / "out", "--workers", 1, "--json", *flags)


def test_init_build_and_rebuild(corpus, tmp_path):
    digest = built(corpus).json["digest"]
    release = seamline.open_release(tmp_path / "out")
    row = release["1_60"]
    assert (len(release), row["text"], row["speaker"], row["sarcasm"]) == (6, "Oh, line 0!", "P0", True)
    assert json.loads(row["context"]) == ["Hi.", "Café?"]
    assert np.corrcoef(release.audio("1_60")[0][:10_000], speech(0.64, 0)[:10_000])[0, 1] > 0.95
    again = seamline.build(
        tmp_path / "out/recipe.yaml", output=tmp_path / "again", sources=corpus / "data", workers=1
    )
    assert again["digest"] == digest


@pytest.mark.parametrize(("flags", "code"), [((), 2), (("--skip-bad",), 0)])
def test_a_missing_clip_is_named(corpus, flags, code):
    (corpus / "data/videos/utterances_final/2_61.mp4").unlink()
    done = built(corpus, *flags)
    assert (done.code, "videos/utterances_final/2_61.mp4" in done.out) == (code, True)


def test_annotations_with_no_clips_say_where_the_clips_go(corpus):
    (corpus / "data/videos").rename(corpus.parent / "elsewhere")
    assert "source.audio" in built(corpus).err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"a": {"utterance": "x"},\n}', "line [12]: not valid JSON"),
        ('{"a": {"utterance": "x"}, "a": {"utterance": "y"}}', "twice in one object:\n  - a"),
        ('{"a": {"utterance": "x"}, "b": {"text": "y"}, "c": 1}', "- b\n  - c"),
        ('[{"utterance": "x"}]', "keyed by id"),
    ],
)
def test_bad_annotations(tmp_path, text, message):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(InputError, match=message):
        read_annotations(tmp_path / "a.json")


def test_other_json_is_not_taken_for_annotations(tmp_path):
    (tmp_path / "info.json").write_text('{"name": {"en": "x"}}')
    (tmp_path / "lines.json").write_text("{}\n{}\n")
    assert find_annotations(FileTree.of(tmp_path)) is None
