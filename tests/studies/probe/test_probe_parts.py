from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from seamline.errors import InputError
from seamline.studies.probe.accuracy import baselines, score_labels
from seamline.studies.probe.clips import Clip, hold_out, pivots
from seamline.studies.probe.conditions import Wording, derangement, most_contrasting, overlap
from seamline.studies.probe.fitted import with_head
from seamline.studies.probe.paired import paired
from seamline.studies.probe.reward import label_reward, read_choice
from seamline.studies.probe.similarity import lexical
from seamline.studies.probe.study import Study


def clip(uid, label="x", *, text=None, speaker="s", pitch="usual", split="train"):
    return Clip(str(uid), "", text or str(uid), f"pitch {pitch} (+0.0 st); no pauses", speaker, split, label)


@given(st.integers(2, 30), st.integers(0, 99))
def test_every_clip_lends_its_cues_once_and_never_to_itself(count, seed):
    clips = [clip(at) for at in range(count)]
    for donors in (derangement(clips, seed), most_contrasting(clips)):
        assert (
            sorted(donor.uid for donor in donors.values()) == sorted(donors) == sorted(c.uid for c in clips)
        )
        assert all(uid != donor.uid for uid, donor in donors.items())
    assert derangement(clips[::-1], seed) == derangement(clips, seed)


def test_the_most_contrasting_cues_and_their_overlap():
    clips = [clip(at, pitch, pitch=pitch, text="t") for at, pitch in enumerate(["high", "low"] * 3)]
    shares = overlap(clips, [most_contrasting(clips)])
    assert shares == {"cue_words": 0.5, "all_cue_words": 0, "label": 0, "text": 1}


def test_independent_clips_get_the_paired_t_interval():
    first, second = np.random.default_rng(0).random((2, 20))
    clips = [clip(at) for at in range(20)]
    got = paired(
        clips, *({c.uid: v for c, v in zip(clips, values, strict=True)} for values in (first, second))
    )
    assert got["interval"] == pytest.approx(list(stats.ttest_rel(first, second).confidence_interval()))


def test_repeating_a_text_does_not_narrow_the_interval():
    gaps = [0.1, 0.5, -0.2, 0.3, 0.0, 0.4]
    clips = [clip(at, text=f"t{at % 6}") for at in range(60)]
    got = paired(clips, {c.uid: gaps[int(c.uid) % 6] for c in clips}, {c.uid: 0 for c in clips})
    assert got["grouped_by"] == "text"
    assert got["interval"] == pytest.approx(list(stats.ttest_1samp(gaps, 0).confidence_interval()))


def test_equal_scores_are_not_certainty():
    clips = [clip(at) for at in range(100)]
    scores = {clip.uid: 1 for clip in clips}
    assert paired(clips, scores, scores)["interval"] == pytest.approx([-3 / 100, 3 / 100], abs=0.001)


def test_four_clips_get_no_interval():
    clips = [clip(at) for at in range(4)]
    assert paired(clips, dict.fromkeys("0123", 1), dict.fromkeys("0123", 0))["interval"] is None


def test_baselines_and_pivots():
    held = [clip(at, label, speaker="a") for at, label in enumerate("yyyn")]
    held += [clip(4, "n", speaker="b", text="0"), clip(5, "n", speaker="b"), clip(6, "y", speaker="c")]
    assert [clip.uid for clip in pivots(held)] == ["0", "4"]
    assert baselines(held, [clip(at, label) for at, label in enumerate("nny")], "ny") == pytest.approx(
        {
            "chance": 1 / 2,
            "majority": 3 / 7,
            "speaker_only": 6 / 7,
            "speaker_only_left_out": 5 / 7,
            "words_only": 6 / 7,
        }
    )


def test_always_naming_the_commonest_label_fails_the_check():
    clips = [clip(at, "yes" if at else "no") for at in range(10)]
    study = Study("", Wording("?", "x", ("no", "yes")), ("own_cues", "gold"), range(2), clips, 0, clips)
    scores = score_labels(study, {trial.key: "yes" for trial in study.trials})
    assert scores["held_out"]["conditions"]["gold"]["accuracy"] == 0.9
    assert (scores["check"]["informative"], scores["check"]["gold"]) == (False, 0.5)


def test_the_head_never_meets_the_speaker_that_it_describes():
    def heard(clips, vector):
        release = SimpleNamespace(embeddings=lambda uid: [vector(int(uid))])
        training, held_out, scores = with_head(release, clips[:12], clips[12:])
        return [clip.heard for clip in (*training, *held_out)], scores

    def true(at):
        return [at % 2, at / 100]

    clips = [clip(at, "ab"[at % 2], speaker=f"s{at // 4}") for at in range(16)]
    said, scores = heard(clips, true)
    assert set(scores.values()) == {1} and [entry[0] for entry in said] == ["a", "b"] * 8
    for speaker in range(4):
        flipped = [replace(c, label="ba"[at % 2]) if at // 4 == speaker else c for at, c in enumerate(clips)]
        changed = [at // 4 for at, entry in enumerate(heard(flipped, true)[0]) if entry != said[at]]
        assert set(changed) == (set() if speaker == 3 else {0, 1, 2, 3} - {speaker})


def test_speakers_are_held_out_whole_or_not_at_all():
    clips = [clip(at, speaker=f"s{at % 8}") for at in range(24)]
    training, held, by = hold_out(clips)
    assert (len(training), len(held), by) == (18, 6, "probe")
    assert not {clip.speaker for clip in training} & {clip.speaker for clip in held}
    with pytest.raises(InputError, match="- s3"):
        hold_out([*clips, clip(99, speaker="s3", split="test")])


@pytest.mark.parametrize(
    ("reply", "choice"),
    [
        ("Yes", "yes"),
        ("**No.**", "no"),
        ("The answer is 'no'", "no"),
        ("Yes, there is no doubt.", "yes"),
        ("<think>yes, maybe</think>\nno", "no"),
        ("No idea", None),
        ("yes or no", None),
        ("yes, no", None),
        ("It is not yes.", None),
        ("A piano.", None),
        ("", None),
    ],
)
def test_reading_an_answer(reply, choice):
    assert read_choice(reply, ["yes", "no"]) == choice


def test_a_choice_inside_another_is_not_confused_with_it():
    choices = ["sarcastic", "not sarcastic", "non-native", "native", "c++"]
    assert [read_choice(f"It is {choice}.", choices) for choice in choices] == choices


def test_the_reward_takes_text_and_conversations():
    completions = ["yes", [{"role": "assistant", "content": "No."}], "yes, no"]
    rewards = label_reward(
        completions, ["yes", "no", "yes"], [["no", "yes"]] * 3, prompts=[], trainer_state=None
    )
    assert rewards == [1.0, 1.0, 0.0]


def test_lexical_similarity():
    assert lexical("That is good, good news!", "that is bad news") == 3 / 5
