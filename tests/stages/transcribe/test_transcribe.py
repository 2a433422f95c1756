import json

import numpy as np
import pytest
import soundfile

from seamline.models.aligner import force, spell
from seamline.stages.gates.fidelity import FidelityGate
from support import RATE, cli, write_audio, write_csv
from talk import clip, joined, recipe, run

TINY = {"model": "openai/whisper-tiny"}


def test_forced_alignment_finds_the_planted_frames():
    vocabulary = {"_": 0, "A": 1, "L": 2, "E": 3}
    assert spell("“allé,", vocabulary) == [1, 2, 2, 3] and spell("-", vocabulary) == []
    scores = np.log(np.eye(4)[[0, 1, 1, 2, 0, 2, 0, 0, 3, 0]] * 0.96 + 0.01)
    planted = [[1, 3], [3, 4], [5, 6], [8, 9]]
    assert force(scores, spell("alle", vocabulary), 0).tolist() == planted
    assert force(scores, spell("all3", vocabulary), 0).tolist() == planted
    assert force(scores[:4], spell("alle", vocabulary), 0) is None  # the two Ls need a blank between them


@pytest.fixture(scope="module")
def folder(tmp_path_factory, data):
    folder, noise = tmp_path_factory.mktemp("heard"), np.random.default_rng(0).standard_normal(2 * RATE)
    speech = joined(np.zeros(RATE, np.float32), clip(data, 121, 3, 2.4), pause=0)[0]
    for name, wave in {"bare": speech, "told": speech, "noise": 0.02 * noise}.items():
        write_audio(folder / f"raw/{name}.wav", wave)
    texts = {"bare": "", "noise": "", "told": "SOMEONE ELSE told a story, not particularly"}
    write_csv(
        folder / "raw/metadata.csv", [{"file_name": f"{n}.wav", "text": text} for n, text in texts.items()]
    )
    return folder


def test_texts_are_filled_marked_and_timed(folder):
    gates = {"fidelity": TINY | {"max_wer": 1, "max_added_words": 5}}
    (bare, noise, told), record, engine = run(
        folder, FidelityGate, language="en-GB", transcribe=TINY | {"words": True}, gates=gates
    )
    assert "else told a story" in bare["text"] and (bare["text_source"], bare["text_language"]) == (
        "model",
        "en",
    )
    assert (told["text"], told["text_source"]) == ("SOMEONE ELSE told a story, not particularly", "given")
    assert 0.3 < bare["text_confidence"] < 1 and told["text_confidence"] is None
    assert noise["rejection"].startswith("transcribe: no ") and noise["text"] is None
    assert (engine.computed["transcribe-int8"], engine.computed["transcribe"]) == (2, 1)  # the gate's
    assert record.provenance.facts["transcribe"]["contexts"]["window"] >= 1  # the noise is heard twice
    assert record.provenance.recipe["transcribe"]["precision"] == "int8"
    assert record.provenance.recipe["gates"]["fidelity"]["precision"] == "float32"
    assert bare["wer"] is None and told["wer"] is not None  # a model is no judge of its own text
    assert any("no person checked" in caveat for caveat in record.card.caveats)

    words = json.loads(told["words"])
    assert [word["text"] for word in words] == told["text"].split()
    assert 0.95 < words[0]["start_s"] < 1.2 and words[-1]["end_s"] <= 3.4


def test_each_part_of_a_transition_is_transcribed(folder):
    rows = [
        {"partA": "raw/told.wav", "textA": "mine", "partB": f"raw/{name}.wav", "uid": name}
        for name in ("bare", "noise")
    ]
    write_csv(folder / "pairs.csv", rows)
    source = {"kind": "pairs", "path": "pairs.csv"}
    keys = {"builder": "transitions", "source": source, "transcribe": TINY | {"language": "en"}}
    good, bad = run(folder, FidelityGate, **keys)[0]
    assert (good["textA"], good["text_sourceA"], good["text_sourceB"]) == ("mine", "given", "model")
    assert "else told a story" in good["textB"] and bad["rejection"].startswith("transcribe: part B: no ")


def test_speech_in_another_language_is_rejected_and_not_translated(folder, data):
    source = {"kind": "pairs", "path": "german.csv"}
    write_audio(folder / "german.wav", soundfile.read(data / "speech/emodb/03/03a01Nc.flac")[0])
    rows = [
        {"uid": name[:3], "partA": "raw/bare.wav", "partB": name} for name in ("german.wav", "raw/bare.wav")
    ]
    write_csv(folder / "german.csv", rows)
    german, english = run(
        folder, FidelityGate, builder="transitions", source=source, language="en", transcribe=TINY
    )[0]
    assert "another language: de, not en" in german["rejection"] and german["textB"] is None
    assert english["rejection"] is None


def test_word_times_in_a_language_that_the_aligner_lacks_are_refused(folder):
    result = cli(
        "build", recipe(folder, language="de", transcribe=TINY | {"words": True}), "-o", folder / "out"
    )
    assert result.code == 2 and "transcribe.aligner" in result.err
