import shutil
import sys
from dataclasses import replace
from types import ModuleType

import numpy as np
import pyarrow.parquet as pq
import pytest

import seamline
from seamline.builders.recipe import load_recipe
from seamline.stages.diarize import clustering
from seamline.stages.diarize.clustering import Likeness, assess, cluster
from seamline.stages.diarize.stage import Diarize, DiarizeSettings, name_groups, name_voices
from seamline.stages.measure.speakers.ge2e import Ge2e
from support import RATE, build, cli, write_audio, write_csv
from talk import clip, joined, overlap, recipe, run

LIKENESS = Likeness(threshold=0.75, spread=0.06, related=0.61)


def planted(voices, clips, noise=0.05):
    rng = np.random.default_rng(0)
    centres, truth = rng.standard_normal((voices, 32)) / 32**0.5, np.arange(clips) % voices
    vectors = centres[truth] + noise * rng.standard_normal((clips, 32))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True), truth


def same_groups(found, truth):
    return len({*zip(found, truth, strict=True)}) == len({*found}) == len({*truth})


@pytest.mark.parametrize("count", [None, 12])
def test_voices_are_found_across_blocks_and_comparisons_stay_linear(monkeypatch, count):
    monkeypatch.setattr(clustering, "BLOCK", 100)
    merge, pairs = clustering._merge, []
    monkeypatch.setattr(
        clustering, "_merge", lambda sums, *rest: pairs.append(len(sums) ** 2) or merge(sums, *rest)
    )
    vectors, truth = planted(12, 1_200)
    assert same_groups(cluster(vectors, np.full(1_200, 5), LIKENESS, count), truth)
    assert sum(pairs) < 3 * 100 * 1_200


def test_a_stray_clip_joins_its_voice_and_a_stranger_does_not():
    vectors = np.array([[1, 0, 0]] * 5 + [[0.72, 0.69, 0], [0.5, 0, 0.87]])
    assert same_groups(cluster(vectors, np.full(7, 6), LIKENESS), [0] * 6 + [1])
    assert cluster(vectors[:1], np.ones(1), LIKENESS).tolist() == [0]


def test_long_clips_must_be_more_alike_than_short_ones_to_be_one_voice():
    vectors = np.array([[1, 0]] * 5 + [[0.76, 0.65]] * 5)
    likeness = replace(Ge2e.likeness, emotions=None)
    voices = [cluster(vectors, np.full(10, seconds), likeness).max() + 1 for seconds in (3, 10)]
    assert voices == [1, 2]


def test_a_clip_between_two_voices_is_unsure_and_like_voices_form_a_group():
    ann, hoarse, bo, cy = np.array([[1, 0, 0, 0], [0.7, 0.714, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
    vectors = np.array([ann, ann, hoarse, hoarse, bo, bo, (ann + bo) / 2**0.5, cy])
    found = assess(vectors, np.full(8, 5.0), np.array([0, 0, 1, 1, 2, 2, 2, 3]), LIKENESS)
    assert same_groups(found.group, [0, 0, 0, 0, 1, 1, 1, 0])  # with 5 s, cy may be anyone
    assert found.confidence[6] < 0.6 and np.delete(found.confidence, 6).min() > 0.9  # the lone voice too
    assert found.certain.tolist() == [True] * 6 + [False] * 2


def with_cosines(cosines):
    """One clip of 30 s for each voice."""
    vectors = np.linalg.cholesky(np.array(cosines))
    return assess(vectors, np.full(len(vectors), 30.0), np.arange(len(vectors)), LIKENESS)


def test_a_voice_stays_with_its_nearest_although_that_one_is_nearer_to_a_stranger():
    # Ann on a bad line, Ann, a stranger who is like Ann, and two who are like no one.
    found = with_cosines(
        [
            [1, 0.63, 0.4, 0.3, 0.2],
            [0.63, 1, 0.7, 0.3, 0.2],
            [0.4, 0.7, 1, 0.55, 0.2],
            [0.3, 0.3, 0.55, 1, 0.35],
            [0.2, 0.2, 0.2, 0.35, 1],
        ]
    )
    assert same_groups(found.group, [0, 0, 0, 1, 2])
    assert found.isolation == pytest.approx([0.45, 0.45, 0.45, 0.45, 0.65])


def test_a_new_voice_takes_the_earlier_group_of_its_nearest():
    pairs = np.kron(np.eye(3), np.full((2, 2), 0.08)) + 0.62 + 0.3 * np.eye(6)
    found = with_cosines(pairs)
    assert same_groups(found.group, [0] * 6) and same_groups(found.kin, [0, 0, 1, 1, 2, 2])
    earlier = ["train's", "train's", "test's", None, None, None]
    assert name_groups(found, earlier, range(6)) == ["train's"] * 2 + ["test's"] * 2 + ["train's"] * 2


def test_the_default_model_is_the_measured_one_and_a_threshold_does_not_loosen_the_groups():
    assert isinstance(DiarizeSettings().sensor(), Ge2e)
    assert DiarizeSettings(kind="ge2e", threshold=0.9).likeness().related == Ge2e.likeness.related
    assert (DiarizeSettings().kind, DiarizeSettings(model="owner/name").kind) == ("ge2e", "ecapa")
    with pytest.raises(ValueError, match="give `kind` too"):
        DiarizeSettings(threshold=0.5)


def test_a_voice_keeps_its_id_when_others_come_and_takes_only_an_undisputed_name():
    alone = name_voices([0, 0], [None, None], [None, None], [("b", 5), ("b", 0)])
    places = [("a", 0), ("a", 1), ("b", 0), ("c", 0), ("c", 1), ("c", 2)]
    names = name_voices([0, 0, 1, 2, 2, 2], ["ann", None, None, "bo", "cy", None], [None] * 6, places)
    assert (
        names[0] == "ann" and names[1] == alone[0] and names[2].startswith("voice-") and names[2] != names[1]
    )


def test_one_real_voice_has_one_id_across_files_and_a_given_speaker_stays(tmp_path, data):
    order, turns = {"a.wav": [(121, 0), (260, 0), (1284, 0)], "b.wav": [(1284, 1), (121, 1), (260, 1)]}, {}
    for name, said in (order | {"named.wav": [(260, 2)]}).items():
        wave, times = joined(*(clip(data, *source, seconds=5) for source in said), pause=0.4)
        write_audio(tmp_path / "raw" / name, wave)
        turns[name] = dict(zip(times, (speaker for speaker, _ in said), strict=True))
    write_csv(
        tmp_path / "raw/metadata.csv", [{"file_name": n, "speaker": "bo" * (n == "named.wav")} for n in turns]
    )
    rows, record, _ = run(tmp_path, Diarize, segment={}, diarize={"kind": "ge2e"})

    rows = [row for row in rows if not row["rejection"]]
    truth = [
        turns[row["file"]][
            max(turns[row["file"]], key=lambda t: overlap(t, (row["start"] / RATE, row["end"] / RATE)))
        ]
        for row in rows
    ]
    assert same_groups([row["speaker"] for row in rows], truth)
    assert {row["speaker"] for row, who in zip(rows, truth, strict=True) if who == 260} == {"bo"}
    assert all((row["speaker_source"] == "given") == (row["file"] == "named.wav") for row in rows)
    assert all((row["speaker_confidence"] is None) == (row["file"] == "named.wav") for row in rows)
    assert (
        record.provenance.recipe["diarize"] == {"kind": "ge2e"}
        and record.provenance.models["diarization"]["model"] == "Resemblyzer"
    )

    rows = run(tmp_path, Diarize, segment={}, diarize={"kind": "spectral", "speakers": 2})[0]
    assert len({row["speaker"] for row in rows if row["speaker_source"] == "model"}) == 2


def test_an_actor_stays_on_one_side_whatever_the_emotion(tmp_path, data):
    def built(**split):
        path = recipe(tmp_path, diarize={}, split={"by": "speaker"} | split)
        summary = seamline.build(path, output=tmp_path / "out", workers=1)
        rows = seamline.open_release(tmp_path / "out")
        return summary, {(row["file"][:2], row["split"]) for row in rows}

    shutil.copytree(data / "speech/emodb/16", tmp_path / "raw")
    with pytest.raises(seamline.InputError, match="cannot tell these voices apart"):
        built()
    summary, sides = built(min_groups=2)
    assert sides == {("16", "train")}
    assert any("cannot tell these voices apart" in note for note in summary["notes"])

    shutil.copytree(data / "speech/emodb/12", tmp_path / "raw", dirs_exist_ok=True)
    assert built()[1] == {("16", "train"), ("12", "test")}
    assert cli("verify", tmp_path / "out", "--deep").code == 0


def test_a_person_with_a_label_in_each_file_stays_on_one_side(tmp_path, data):
    people, turns = {}, []
    guests = {who: joined(*(clip(data, who, n, 4) for n in range(3)))[0] for who in (260, 2300, 8224)}
    for number, guest in enumerate(guests):
        wave, times = joined(clip(data, 1284, number, 4), guests[guest], pause=0.5)
        write_audio(tmp_path / f"raw/show{number}.wav", wave)
        for label, (person, (start, end)) in enumerate(zip((1284, guest), times, strict=True)):
            people[f"show{number}/SPEAKER_0{label}"] = person
            turns.append(f"SPEAKER show{number} 1 {start} {end - start} <NA> <NA> SPEAKER_0{label} <NA> <NA>")
    (tmp_path / "raw/turns.rttm").write_text("\n".join(turns))
    for models in ("none", "standard"):  # without a speaker model, nothing can link the labels
        path = tmp_path / f"{models}.yaml"
        seamline.init(tmp_path / "raw", license="cc0-1.0", curate=True, models=models, output=path)
        assert bool(load_recipe(path).split) == (models == "standard")

    source = {"kind": "recordings", "path": "raw", "speakers": "voices"}
    for seed in range(3):
        keys = {"diarize": {"kind": "ge2e"}, "split": {"by": "speaker", "test": 0.4}, "seed": seed}
        seamline.build(recipe(tmp_path, source=source, **keys), output=tmp_path / "out", workers=1)
        sides = {(people[row["speaker"]], row["split"]) for row in seamline.open_release(tmp_path / "out")}
        assert len(sides) == 4 and len({split for _, split in sides}) == 2
    assert cli("verify", tmp_path / "out", "--deep").code == 0


def test_ge2e_fills_spk_sim_whatever_the_level(tmp_path, data):
    for name, wave in {
        "a": clip(data, 121, 0, 3),
        "same": clip(data, 121, 1, 3) / 8,
        "other": clip(data, 260, 0, 3),
    }.items():
        write_audio(tmp_path / f"{name}.wav", wave)
    write_csv(
        tmp_path / "pairs.csv", [{"uid": n, "partA": "a.wav", "partB": f"{n}.wav"} for n in ("same", "other")]
    )
    build(tmp_path, speaker={"kind": "ge2e"})
    similar = {row["uid"]: row["spk_sim"] for row in seamline.open_release(tmp_path / "out")}
    assert similar["same"] > 0.7 > similar["other"]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_our_ge2e_is_its_makers_on_the_same_input(data, monkeypatch):
    monkeypatch.setitem(sys.modules, "webrtcvad", ModuleType("unused"))  # it no longer imports
    from resemblyzer import VoiceEncoder

    wave = clip(data, 1284, 0, 4)  # with no long pause, which only we leave out
    theirs = VoiceEncoder("cpu", verbose=False).embed_utterance(wave * 10 ** (-26 / 20) / wave.std())
    assert Ge2e().encoder().embed([wave], RATE)[0] @ theirs > 0.97


def test_a_voice_keeps_its_id_in_the_next_version_and_can_be_withdrawn(tmp_path, data):
    def record(name, *said):
        write_audio(
            tmp_path / "raw" / name, joined(*(clip(data, *source, 2.5) for source in said), pause=2.1)[0]
        )

    def version(name, **keys):
        split = {"by": "speaker", "min_groups": 4}
        path = recipe(tmp_path, segment={}, diarize={"kind": "ge2e", "speakers": 2}, split=split, **keys)
        summary = seamline.build(path, output=tmp_path / name, workers=1)
        rows = sorted(seamline.open_release(tmp_path / name), key=lambda row: (row["file"], row["start"]))
        return summary, [row["speaker"] for row in rows]

    record("b.wav", (260, 0), (1284, 0))
    record("c.wav", (1284, 1))
    stays, goes, again = version("v1")[1]
    assert stays != goes == again
    card = (tmp_path / "v1/README.md").read_text()
    assert "There is no test split" in card and "source's table" not in card
    assert cli("verify", tmp_path / "v1", "--deep").code == 0
    record("a.wav", (260, 1), (1284, 2))  # it now holds each voice's first clip
    write_csv(tmp_path / "withdrawn.csv", [{"speaker": goes}])
    summary, speakers = version("v2", previous="v1", exclude="withdrawn.csv")
    assert speakers == [stays, stays] and summary["excluded"] == 3
    assert any("There is no test split" in note for note in summary["notes"])
    choices = pq.read_table(tmp_path / "v2/inputs/previous-choices.parquet")["choice"].to_pylist()
    assert choices and goes not in choices
    seamline.build(tmp_path / "v2/recipe.yaml", output=tmp_path / "same", sources=tmp_path / "raw", workers=1)
    assert (tmp_path / "same/SHA256SUMS").read_text() == (tmp_path / "v2/SHA256SUMS").read_text()
