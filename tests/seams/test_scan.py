"""These readers were held out of the fit."""

import subprocess
import sys

import numpy as np
import pytest
import soundfile
import soxr
from scipy.signal import fftconvolve, istft, stft

import seamline
from seamline.audio.level import level
from seamline.seams.detector import scanner
from seamline.seams.detector.finds import Find, merged
from seamline.seams.detector.reverb import reverb
from seamline.seams.detector.texture import texture
from seamline.seams.detector.track import HOP, Frames
from support import RATE, cli, speech, write_audio
from talk import cut_in_two


@pytest.fixture(scope="module")
def halves(data):
    paths = [min((data / "speech-extra" / name).iterdir()) for name in ("3729", "7729", "8230")]
    return [cut_in_two(*soundfile.read(path, 8 * RATE, dtype="float32")) for path in paths]


@pytest.fixture(scope="module")
def edited(halves, tmp_path_factory):
    """A file in which the reader changes twice, and the times at which that is."""
    parts = halves[0][0], halves[1][1], halves[2][1]
    path = write_audio(tmp_path_factory.mktemp("scan") / "<b>&take.wav", np.concatenate(parts))
    return path, np.cumsum([len(part) / RATE for part in parts[:2]])


def times(result):
    return [seam["time_s"] for seam in result["seams"]]


def test_edits_are_found_listed_and_labelled_in_the_order_of_the_files(edited, halves, tmp_path):
    path, seams = edited
    whole = write_audio(tmp_path / path.name, np.concatenate(halves[1]))
    results = cli("scan", path, whole, "--threshold", 0.6, "--labels", tmp_path / "labels", "--json").json
    assert results == seamline.scan([path, whole], threshold=0.6)
    assert [list(result) for result in results] == [["file", "duration_s", "seams"]] * 2
    assert (results[0]["file"], results[0]["duration_s"]) == (
        str(path),
        pytest.approx(soundfile.info(path).duration),
    )
    assert times(results[0]) == pytest.approx(seams, abs=0.25)
    assert results[1]["seams"] == []
    assert all("sign of an edit" in seam["evidence"][0] for seam in results[0]["seams"])
    lines = (tmp_path / "labels/<b>&take.seams.txt").read_text().splitlines()
    assert [[float(cell) for cell in line.split("\t")[:2]] for line in lines] == [
        [time] * 2 for time in times(results[0])
    ]
    assert (tmp_path / "labels/<b>&take-2.seams.txt").read_text() == ""
    assert f"00:{times(results[0])[0]:05.2f}"[:-1] in cli("scan", path).out


@pytest.mark.parametrize("rate", [RATE, 48_000])
def test_a_vocoded_word_is_listed_with_both_its_ends_and_a_vocoded_take_is_not(halves, rate, tmp_path):
    take, word = np.concatenate(halves[1]), slice(int(1.5 * RATE), int(2.1 * RATE))
    sizes = np.abs(stft(take, nperseg=512, noverlap=384)[2])
    phases = np.random.default_rng(0).uniform(0, 7, sizes.shape)
    for _ in range(10):
        vocoded = istft(sizes * np.exp(1j * phases), nperseg=512, noverlap=384)[1][: len(take)]
        phases = np.angle(stft(vocoded, nperseg=512, noverlap=384)[2])
    take[word] = vocoded[word]
    paths = [
        write_audio(tmp_path / name, soxr.resample(samples, RATE, rate), rate)
        for name, samples in (("word.wav", take), ("whole.wav", vocoded))
    ]
    (seam,), none = (result["seams"] for result in seamline.scan(paths, threshold=0.6, labels=tmp_path))
    assert (seam["time_s"], seam["end_s"]) == pytest.approx((1.5, 2.1), abs=0.15)
    assert none == []
    assert any("in texture" in sentence for sentence in seam["evidence"])
    assert (tmp_path / "word.seams.txt").read_text().startswith(f"{seam['time_s']:f}\t{seam['end_s']:f}\t")
    assert f" to 00:{seam['end_s']:05.2f}"[:-1] in cli("scan", paths[0]).out


def test_a_word_of_another_reader_is_found_at_8_khz(halves, tmp_path):
    takes, word = [np.concatenate(both) for both in halves], slice(int(1.5 * RATE), int(2.1 * RATE))
    for take, other in zip(takes, takes[1:] + takes[:1], strict=True):
        edited = np.r_[take[: word.start], other[word], take[word.stop :]]
        (result,) = seamline.scan(write_audio(tmp_path / "call.wav", soxr.resample(edited, RATE, 8000), 8000))
        spans = [(seam["time_s"], seam["end_s"]) for seam in result["seams"]]
        assert pytest.approx((1.5, 2.1), abs=0.25) in spans


def test_a_hall_is_recognised_and_most_of_its_false_alarms_are_dropped(data, monkeypatch):
    folders = [data / "speech-extra" / name for name in ("3729", "7729", "8230")]
    dry = [soundfile.read(path, dtype="float32")[0] for one in folders for path in sorted(one.iterdir())[:4]]
    tail = np.random.default_rng(0).normal(size=24_000) * np.logspace(0, -3, 24_000)
    wet = [take + fftconvolve(take, tail / np.linalg.norm(tail))[: len(take)] / 2 for take in dry]

    def typical(takes):
        return np.median([reverb(Frames(take), np.array([len(take) // HOP // 2])) for take in takes])

    def alarms():
        return sum(1 for take in wet for _ in scanner.shipped().finds([(take, RATE)], scanner.THRESHOLD))

    assert typical(dry) == 0 < typical(wet)
    left = alarms()
    monkeypatch.setattr("seamline.seams.detector.long.reverb", lambda track, frames: 0 * frames)
    assert left < alarms() / 2


def test_what_lies_far_under_the_speech_in_an_empty_band_does_not_change_the_texture():
    take = speech(3)
    spectrum = np.fft.rfft(take * np.hanning(len(take)))
    spectrum[len(spectrum) // 3 :] = 0
    emptied = np.fft.irfft(spectrum, len(take))
    hiss = np.random.default_rng(0).normal(0, level(emptied, RATE) * 10 ** (-90 / 20), len(take))
    one, other = (texture(Frames(samples))[0][:, -4:] for samples in (emptied, emptied + hiss))
    assert np.abs(one - other).mean() < 0.03


def test_a_stretch_and_the_points_at_its_ends_are_one_edit():
    def listed(p_edit):
        found = [
            Find(3, 3, 0.9, []),
            Find(3.1, 4.4, p_edit, []),
            Find(4.5, 4.5, 0.7, []),
            Find(6, 6, 0.3, []),
        ]
        return [(find.time_s, find.end_s, find.p_edit) for find in merged(found)]

    assert listed(0.95) == [(3.1, 4.4, 0.95), (6, 6, 0.3)]
    assert listed(0.4) == [(3, 3, 0.9), (4.5, 4.5, 0.7), (6, 6, 0.3)]


def test_neither_the_rate_nor_the_gain_nor_the_assembler_hides_an_edit(halves, tmp_path):
    a, b = halves[0][0], halves[1][1]
    takes = {
        "faded.flac": (0.1 * soxr.resample(seamline.join(a, b, sample_rate=RATE), RATE, 44_100), 44_100, 0),
        "apart.wav": (np.r_[a, np.zeros(3 * RATE), b], RATE, 1.5),
    }
    for name, (samples, rate, later) in takes.items():
        (result,) = seamline.scan(write_audio(tmp_path / name, samples, rate, "PCM_24"), threshold=0.6)
        assert times(result) == pytest.approx([len(a) / RATE + later], abs=0.25)


def test_pieces_find_what_the_whole_finds_and_hold_little(halves, monkeypatch):
    samples = np.concatenate([half for both in halves for half in both])
    blocks = [(block, RATE) for block in np.array_split(samples, 30)]

    def found():
        return [seam.time_s for seam in scanner.shipped().finds(blocks, 0.6)]

    whole = found()
    monkeypatch.setattr(scanner, "_PIECE", 10 * RATE)
    assert len(whole) == 2
    assert found() == whole
    pieces = list(scanner._pieces(blocks * 5))
    assert max(len(piece) for piece, _, _ in pieces) <= (10 + 2 * 8) * RATE
    assert np.array_equal(np.concatenate([piece[within] for piece, _, within in pieces]), np.tile(samples, 5))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "samples", [np.zeros(RATE), np.full(RATE, 0.5), np.array([0.1]), speech(0.1)], ids=len
)
@pytest.mark.parametrize("rate", [RATE, 96_000])
def test_audio_without_speech_on_two_sides_has_no_seams(samples, rate, tmp_path):
    assert seamline.scan(write_audio(tmp_path / "odd.wav", samples, rate), threshold=0)[0]["seams"] == []


def test_bad_input_is_named(edited, tmp_path):
    (tmp_path / "text.wav").write_text("not audio")
    run = cli("scan", edited[0], tmp_path / "gone.wav", tmp_path / "text.wav")
    assert (run.code, run.out) == (2, "")
    assert "gone.wav: missing" in run.err and "text.wav: undecodable" in run.err
    assert "from 0 to 1" in cli("scan", edited[0], "--threshold", 50).err
    assert "must end in .html" in cli("scan", edited[0], "--page", edited[0]).err


def test_the_page_plays_each_seam(edited, tmp_path, browser):
    (result,) = seamline.scan(edited[0], threshold=0.6, page=tmp_path / "seams.html")
    page, errors = browser.new_page(), []
    page.on("pageerror", lambda error: errors.append(error))
    page.goto((tmp_path / "seams.html").as_uri())
    assert page.locator("h2").inner_text() == str(edited[0])
    assert page.locator(".marks a").count() == page.locator("article").count() == len(result["seams"]) == 2
    page.get_by_label("Order").select_option("time")
    page.evaluate("document.addEventListener('playing', (e) => (window.began = e.target.currentTime), true)")
    page.get_by_label("Play from the seam").first.click()
    assert page.wait_for_function("() => window.began").json_value() == pytest.approx(
        times(result)[0], abs=0.3
    )
    assert not errors


def test_an_empty_list_says_what_the_scan_cannot_see(tmp_path):
    path, page = write_audio(tmp_path / "quiet.wav", np.zeros(RATE)), tmp_path / "seams.html"
    run, as_json = cli("scan", path, "--page", page), cli("scan", path, "--json")
    assert "no likely edits" in run.out and as_json.json[0]["seams"] == []
    for text in (run.out, as_json.err, page.read_text("utf-8")):
        assert "cannot see most deleted words, or a new word in a take that was then generated anew" in text


def test_scanning_imports_nothing_heavy(edited):
    code = "import seamline, sys; seamline.scan(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, edited[0]], text=True).split()
    assert not {"torch", "sklearn", "matplotlib"} & set(modules)
