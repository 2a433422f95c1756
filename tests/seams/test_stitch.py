import numpy as np
import pytest
import soundfile

import seamline
from seamline.models.asr import AsrSettings
from seamline.stages.gates import fidelity
from seamline.stages.transcribe.words import word_errors, words
from support import RATE, cli, speech, write_audio, write_csv
from talk import cut_in_two


@pytest.fixture(scope="module")
def folder(tmp_path_factory, data):
    """true1 to true3 are one recording. The others are of three more readers."""
    folder = tmp_path_factory.mktemp("takes")
    readers = [min((data / "speech-extra" / name).iterdir()) for name in ("3729", "7729", "8230", "4507")]
    head, rest = cut_in_two(*soundfile.read(readers[0], 8 * RATE))
    for part, samples in enumerate((head, *cut_in_two(rest, RATE)), 1):
        write_audio(folder / f"true{part}.wav", samples)
        write_audio(folder / f"other{part}.wav", soundfile.read(readers[part], 2 * RATE)[0])
    write_audio(folder / "silent.wav", np.zeros(RATE))
    return folder


def table(folder, *rows):
    columns = ("part", "file_name", "text")
    return write_csv(folder / "takes.csv", [dict(zip(columns, row, strict=False)) for row in rows])


def test_the_true_chain_wins_and_every_other_take_has_a_reason(folder, tmp_path):
    rows = [
        (label, f"{name}{part}.wav")
        for part, label in ((3, 10), (1, 2), (2, 9))
        for name in ("other", "true")
    ]
    out = tmp_path / "out.flac"
    result = cli(
        "stitch", table(folder, *rows, (9, "silent.wav")), "-o", out, "--pause-ms", 300, "--json"
    ).json
    assert result["takes"] == ["true1.wav", "true2.wav", "true3.wav"]
    paths = [folder / name for name in result["takes"]]
    joined = cli("join", *paths, "-o", tmp_path / "joined.flac", "--pause-ms", 300, "--json").json
    assert out.read_bytes() == (tmp_path / "joined.flac").read_bytes()
    for index, seam in enumerate(result["seams"]):
        assert seam["time_s"] == joined["seams"][index]["seam_s"]
        assert seam["p_edit"] == pytest.approx(seamline.score(*paths[index : index + 2])["p_edit"], abs=1e-4)
    reasons = {entry["file_name"]: entry["reason"] for entry in result["rejected"]}
    assert reasons.pop("silent.wav").startswith("silent")
    assert list(reasons) == ["other1.wav", "other2.wav", "other3.wav"]
    assert all("joins worse" in reason and name in reason for name, reason in reasons.items())


@pytest.mark.parametrize("labels", [("1.9", "1.10"), ("open", "close"), ("1.0", "2"), ("2a", "10")])
def test_parts_go_by_their_numbers_or_else_as_they_come(folder, tmp_path, labels):
    rows = [(labels[0], "true1.wav"), (labels[1], "true2.wav")]
    takes = table(folder, *(rows if labels[0] == "open" else rows[::-1]))
    assert seamline.stitch(takes, tmp_path / "out.wav")["takes"] == ["true1.wav", "true2.wav"]


def test_by_default_a_take_that_lacks_one_word_loses_however_well_it_joins(folder, tmp_path, monkeypatch):
    transcripts, models = (
        ["good morning", "your clock is broken at all", "your clock is not broken at all"],
        [],
    )

    def compare_with_text(engine, settings, audio, texts):
        models.append(settings.model)
        errors = [
            word_errors(words(text), words(said)) for text, said in zip(texts, transcripts, strict=True)
        ]
        return [
            fidelity.TranscriptComparison(said, "en", error)
            for said, error in zip(transcripts, errors, strict=True)
        ]

    monkeypatch.setattr(fidelity, "compare_with_text", compare_with_text)
    monkeypatch.setattr(AsrSettings, "prepare", lambda self: None)
    line = "Your clock is not broken at all."
    takes = table(folder, (1, "true1.wav", "Good morning."), (2, "true2.wav", line), (2, "other2.wav"))
    result = seamline.stitch(takes, tmp_path / "out.wav")
    assert result["takes"][1] == "other2.wav"
    assert result["rejected"][0]["reason"] == (
        'it was heard as "your clock is broken at all", with 1 word error in 7 words, against 0 in other2.wav'
    )
    assert seamline.stitch(takes, tmp_path / "out.wav", asr="openai/whisper-tiny") == result
    assert models == ["openai/whisper-small", "openai/whisper-tiny"]


def test_without_whisper_texts_are_refused_unless_they_are_ignored(folder, tmp_path, monkeypatch):
    monkeypatch.setattr("seamline.errors.is_installed", lambda module: module != "transformers")
    takes = table(folder, (1, "true1.wav", "Good morning."), (2, "other2.wav", "Hello."), (2, "true2.wav"))
    run = cli("stitch", takes, "-o", tmp_path / "out.wav")
    assert (run.code, list(tmp_path.iterdir())) == (2, [])
    assert 'pip install ".[models]"' in run.err and "--ignore-text" in run.err
    result = cli("stitch", takes, "-o", tmp_path / "out.wav", "--ignore-text", "--json").json
    assert result["takes"] == ["true1.wav", "true2.wav"]


def test_takes_of_two_rates_and_a_tie(tmp_path):
    write_audio(tmp_path / "a.wav", speech(rate=8000), 8000)
    for name in "bc":
        write_audio(tmp_path / f"{name}.wav", speech(1, 1))
    run = cli("stitch", table(tmp_path, (1, "A.WAV"), (2, "b.wav"), (2, "c.wav")), "-o", tmp_path / "out.wav")
    assert "c.wav: it ties with b.wav" in run.out
    assert soundfile.info(tmp_path / "out.wav").samplerate == RATE
    assert "A.WAV was resampled from 8000 Hz to 16000 Hz" in run.out


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ([(1, "gone.wav"), (2, "true2.wav")], [], "line 2: gone.wav: missing"),
        ([(1, "true1.wav"), ("", "true2.wav")], [], "line 3: it has no part"),
        ([(1, "true1.wav"), (1, "true2.wav")], [], "one part only"),
        ([(1, "true1.wav"), (2, "silent.wav")], [], "part 2: silent.wav: silent"),
        ([(1, "true1.wav"), (2, "true2.wav")], ["--asr", "openai/whisper-tiny"], "has no text"),
        ([(1, "true1.wav"), (2, "true2.wav")], ["--ignore-text", "--language", "de"], "takes no --asr"),
        ([(1, "true1.wav"), (2, "true2.wav")], ["--crossfade-ms", -5], "crossfade_ms must be"),
    ],
)
def test_bad_input_is_named_and_writes_nothing(folder, tmp_path, rows, options, message):
    run = cli("stitch", table(folder, *rows), "-o", tmp_path / "out.wav", *options)
    assert (run.code, list(tmp_path.iterdir())) == (2, [])
    assert message in run.err


def test_no_take_is_written_over_even_one_that_loses(folder):
    takes = table(folder, (1, "true1.wav"), (2, "true2.wav"), (2, "other2.wav"))
    with pytest.raises(seamline.InputError, match="one of the parts"):
        seamline.stitch(takes, folder / "other2.wav")
