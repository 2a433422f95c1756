import re
import shutil

import numpy as np
import pyloudnorm
import pytest

import seamline
from seamline.audio.normalize import gain_db, scaled
from seamline.errors import InputError
from seamline.stages.clean.quality import EstimateConditions
from support import RATE, build, speech, write_audio, write_csv
from tampering import assert_named, forge, problems, rehash, replace_text


def candidates(folder):
    return {row["uid"]: row for row in seamline.open_release(folder).table("candidates").to_pylist()}


def test_each_planted_fault_is_rejected_with_its_figures(cleaned):
    rows = candidates(cleaned.out)
    assert [uid for uid, row in rows.items() if row["selected"]] == ["clean", "original", "padded"]
    assert rows["noisy"]["snr_db"] == pytest.approx(6, abs=2)
    assert (
        rows["noisy"]["rejection"]
        == f"filter: snr_db is {rows['noisy']['snr_db']:g}, under the minimum of 15"
    )
    planted = np.mean(np.abs(cleaned.clips["clipped"]) == 1)
    assert rows["clipped"]["clipped_share"] == pytest.approx(planted, rel=0.01)
    assert "bored" not in rows  # `mood` is a column of the source
    assert {uid: row["duplicate_of"] for uid, row in rows.items() if row["duplicate_of"]} == {
        "excerpt": "original"
    }


def test_columns_describe_the_released_audio_and_quality_the_source(cleaned):
    release, meter = seamline.open_release(cleaned.out), pyloudnorm.Meter(RATE)
    for row in release:
        samples, _ = release.audio(row["uid"])
        assert meter.integrated_loudness(samples) == pytest.approx(-26, abs=0.5)
        assert row["duration_s"] == pytest.approx(len(samples) / RATE, abs=1e-3)
    clean, padded = release["clean"], release["padded"]
    assert clean["lufs"] == pytest.approx(meter.integrated_loudness(cleaned.clips["clean"]), abs=0.5)
    expected = cleaned.clips["clean"][clean["start"] : clean["end"]] * 10 ** (clean["normalize_db"] / 20)
    assert np.abs(release.audio("clean")[0] - expected).max() < 1e-4
    assert 0.8 < padded["start"] / 22_050 < 1.05
    assert 0.3 < (len(cleaned.clips["padded"]) - padded["end"]) / 22_050 < 0.6


def test_the_peak_holds_the_gain_back():
    samples = speech(level=0.1)
    gain, limited = gain_db(samples, RATE, -5, 0.95)
    assert limited and 0.945 < np.abs(scaled(samples, gain)).max() / 32768 <= 0.95


def test_the_funnel_adds_up_and_is_shown_everywhere(cleaned):
    release = seamline.open_release(cleaned.out)
    seconds = {uid: len(clip) / (22_050 if uid == "padded" else RATE) for uid, clip in cleaned.clips.items()}
    kept = sum(row["duration_s"] for row in release)
    expected = [
        ("found", 7, sum(seconds.values())),
        ("clipped_share", 1, seconds["clipped"]),
        ("mood", 1, seconds["bored"]),
        ("snr_db", 1, seconds["noisy"]),
        ("duplicate", 1, seconds["excerpt"]),
        ("trimmed silence", 0, sum(seconds[row["uid"]] for row in release) - kept),
        ("kept", 3, kept),
    ]
    assert [
        (line.get("column", line["step"]), line["samples"], pytest.approx(3600 * line["hours"], abs=0.01))
        for line in release.provenance["funnel"]
    ] == expected
    card, page = ((cleaned.out / name).read_text("utf-8") for name in ("README.md", "report/index.html"))
    for text in (cleaned.printed, card, page):
        assert re.search(rf"fails snr_db ≥ 15\D+1\D+{seconds['noisy'] / 60:.2f} min", text)
    for text in (card, page):
        assert "plots/filter-3.svg" in text and "<b>" not in text
    assert "snr_db ≥ 15: 1 of 6 fail" in (cleaned.out / "report/plots/filter-3.svg").read_text("utf-8")


def test_rejected_audio_is_neither_in_the_release_nor_beside_it(cleaned):
    assert len(list(cleaned.out.rglob("*.flac"))) == 3 and not list(cleaned.folder.glob("*.html"))


def test_another_threshold_measures_nothing_again(cleaned, tmp_path):
    shutil.copytree(cleaned.folder / "raw", tmp_path / "raw")
    rules = {"SNR_dB": {"min": 0}, "mood": cleaned.recipe["filter"]["mood"]}
    result = build(tmp_path, **cleaned.recipe | {"filter": rules})
    measured = ("parts", "quality", "normalize", "prosody", "sensors", "fingerprints")
    assert [result["steps"][name]["computed"] for name in measured] == [0] * 6
    assert result["rejected"] == {"duplicate": 2} and result["funnel"][-1]["samples"] == 4


def test_a_release_builds_again_from_its_own_recipe(cleaned, tmp_path):
    options = {"sources": cleaned.folder / "raw", "output": tmp_path / "again", "workers": 1}
    again = seamline.build(cleaned.out / "recipe.yaml", **options)
    assert again["digest"] == seamline.verify(cleaned.out, deep=True).digest


def test_verify_says_which_measures_an_older_network_made(cleaned, monkeypatch):
    monkeypatch.setattr(EstimateConditions, "version", EstimateConditions.version + 1)
    report = seamline.verify(cleaned.out, sources=cleaned.folder / "raw")
    assert "3 parts replay" in report.shown[-1] and "of the step conditions" in report.not_repeated[-1]


def test_verify_replays_each_clip_from_its_source(cleaned, tmp_path):
    release, raw = shutil.copytree(cleaned.out, tmp_path / "out"), cleaned.folder / "raw"
    assert "3 parts replay" in seamline.verify(release, sources=raw).shown[-1]
    gain = seamline.open_release(release)["padded"]["normalize_db"]
    forge(release, "padded", {"normalize_db": gain + 0.1})
    forge(release, "clean", {"snr_db": 99.0})
    found = problems(release, sources=raw)
    assert_named(found, "padded", "not what its source")
    assert_named(found, "clean", "snr_db", "measured on the source")


def test_verify_holds_the_samples_to_the_filter(cleaned, tmp_path):
    release = shutil.copytree(cleaned.out, tmp_path / "out")
    replace_text(release / "recipe.yaml", "min: 15.0", "max: 15.0")
    replace_text(release / "provenance.json", '"step": "duplicate"', '"step": "silence"')
    rehash(release)
    found = problems(release, deep=True)
    assert_named(found, "clean: should have been filtered out")
    assert_named(found, "noisy: was filtered out")
    assert_named(found, "funnel has 0 as duplicate, not 1")


def test_a_filter_on_a_step_that_is_off_names_the_step(cleaned, tmp_path):
    shutil.copytree(cleaned.folder / "raw", tmp_path / "raw")
    with pytest.raises(InputError, match=r"snr_db: it needs `quality` in the recipe"):
        build(tmp_path, **cleaned.recipe | {"quality": False})


def test_each_part_of_a_pair_is_measured_filtered_and_deduplicated(takes, tmp_path):
    a, b, c, d = takes[:4]
    for name, samples in {"a": a, "b": b, "c": c, "d": (10 * d).clip(-1, 1), "b2": b[2000:] / 2}.items():
        write_audio(tmp_path / f"{name}.wav", samples)
    pairs = {"first": "a b", "reuse": "a c", "copy": "c b2", "twice": "a b", "clipped": "b d"}
    sides = {uid: [f"{name}.wav" for name in names.split()] for uid, names in pairs.items()}
    write_csv(tmp_path / "pairs.csv", [{"uid": u, "partA": a, "partB": b} for u, (a, b) in sides.items()])
    result = build(tmp_path, quality={}, dedupe={}, filter={"clipped_share": {"max": 0.001}})
    rows = candidates(tmp_path / "out")
    assert [uid for uid, row in rows.items() if row["selected"]] == ["first", "reuse"]
    assert rows["clipped"]["rejection"].startswith("filter: clipped_shareB is 0.")
    assert "part B repeats first" in rows["copy"]["rejection"] and rows["twice"]["duplicate_of"] == "first"
    assert [line["samples"] for line in result["funnel"]] == [5, 1, 2, 2]


def test_a_new_version_keeps_its_old_copy_and_forgets_what_was_withdrawn(takes, tmp_path):
    def write(name, samples):  # in the second channel
        write_audio(tmp_path / f"raw/{name}.wav", np.stack([0 * samples, samples], axis=1))

    keys = {"builder": "clips", "source": {"kind": "recordings", "path": "raw"}, "audio": {"channel": 1}}
    keys |= {"quality": {}, "dedupe": {}}
    write("old", takes[0][3000:-3000])
    write("secret", takes[1])
    build(tmp_path, **keys)
    (tmp_path / "out").rename(tmp_path / "v1")
    write("longer", takes[0])
    write("secret-too", takes[1] / 2)
    write_csv(tmp_path / "gone.csv", [{"file": "secret.wav"}, {"file": "secret-too.wav"}])
    result = build(tmp_path, **keys, previous="v1", exclude="gone.csv")
    assert [row["file"] for row in seamline.open_release(tmp_path / "out")] == ["old.wav"]
    assert [line["samples"] for line in result["funnel"]] == [2, 1, 1]
    assert "1 part replays" in seamline.verify(tmp_path / "out", sources=tmp_path / "raw").shown[-1]


def test_real_dnsmos_hears_planted_noise(takes, tmp_path):
    clean = np.resize(takes[0], round(2.3 * RATE))  # repeated, it fills one window of the model
    write_audio(tmp_path / "raw/clean.wav", clean)
    hiss = clean.std() * np.random.default_rng(0).standard_normal(len(clean))
    write_audio(tmp_path / "raw/noisy.wav", clean + hiss / 2)
    keys = {"quality": {"mos": "DNSMOS"}, "filter": {"dnsmos_bak": {"min": 3}}}
    build(tmp_path, builder="clips", source={"kind": "recordings", "path": "raw"}, **keys)
    [kept] = seamline.open_release(tmp_path / "out")
    assert kept["file"] == "clean.wav" and kept["dnsmos"] > 2.8
    checked = seamline.verify(tmp_path / "out", deep=True)
    assert "snr_db" in " ".join(checked.shown) and "quality: its model" in " ".join(checked.not_repeated)
