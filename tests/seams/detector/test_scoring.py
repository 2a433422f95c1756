import subprocess
import sys
from itertools import product

import numpy as np
import pytest

import seamline
from seamline.seams.detector import fit
from support import RATE, build, cli, speech, write_audio, write_csv, write_pairs, write_recordings

CUES = ["seam", "noise_floor", "timbre", "pitch", "pace", "level"]


@pytest.fixture
def files(tmp_path):
    take = speech(2.2)
    parts = {"a": take[:17_000], "b": take[17_000:], "other": speech(1, 5, voice=2)}
    return [write_audio(tmp_path / f"{name}.wav", samples) for name, samples in parts.items()]


def test_the_command_prints_what_the_function_returns(files):
    a, b, other = files
    result = cli("score", a, other, "--json").json
    assert result == seamline.score(a, other)
    assert list(result) == ["p_edit", "evidence", "cues", "notes"]
    assert list(result["cues"]) == CUES
    assert seamline.score(a, b)["p_edit"] < 0.5 < result["p_edit"]
    lines = cli("score", a, other).out.splitlines()
    assert lines == [f"p_edit {result['p_edit']:.3f}", *(f"  {line}" for line in result["evidence"])]


def test_a_table_is_scored_in_row_order(files, tmp_path):
    rows = [("007", "a.wav", "other.wav"), ("NA", "A.WAV", ".\\b.wav"), ("003", "a.wav", "other.wav")]
    table = write_csv(
        tmp_path / "t.csv", [dict(zip(("uid", "partA", "partB"), row, strict=True)) for row in rows]
    )
    results = cli("score", "--pairs", table, "--json").json
    assert results == seamline.score_pairs(table)
    assert [(result["uid"], result["partA"], result["partB"]) for result in results] == rows
    assert [result["p_edit"] for result in results] == [
        seamline.score(files[0], files[n])["p_edit"] for n in (2, 1, 2)
    ]
    assert [line.split()[0] for line in cli("score", "--pairs", table).out.splitlines()] == [
        "007",
        "NA",
        "003",
    ]


def test_every_bad_row_is_named(files, tmp_path):
    write_audio(tmp_path / "silent.wav", np.zeros(RATE))
    write_audio(tmp_path / "tiny.wav", speech()[2000:2100])
    rows = [("a.wav", "b.wav"), ("gone.wav", "silent.wav"), ("tiny.wav", "")]
    run = cli("score", "--pairs", write_csv(tmp_path / "t.csv", [{"partA": a, "partB": b} for a, b in rows]))
    assert (run.code, run.out) == (2, "")
    for words in (
        "3: partA gone.wav: missing",
        "3: partB silent.wav: silent",
        "4: partA tiny.wav: too short",
    ):
        assert f"t.csv line {words}" in run.err
    assert "t.csv line 4: partB: none is given" in run.err


@pytest.mark.parametrize(
    ("a", "rate", "words"),
    [
        (speech(), None, "give sample_rate"),
        (speech(), 16, "rate of 16 Hz"),
        (np.r_[speech(), np.nan], RATE, "A: holds NaN"),
        (np.empty(0), RATE, "A: too short"),
        (np.full(RATE, 0.5), RATE, "A: silent: it holds only a constant"),
        (np.r_[speech(), np.full(31 * RATE, -0.1)], RATE, "A: .* constant.* next to the seam"),
        (np.r_[speech(), np.zeros(31 * RATE)], RATE, "A: silent.* next to the seam"),
    ],
)
def test_bad_arrays_are_refused(a, rate, words):
    with pytest.raises(seamline.InputError, match=words):
        seamline.score(a, speech(), sample_rate=rate)


@pytest.mark.parametrize(
    "arguments",
    [
        "",
        "a",
        "a b c",
        "a b --pairs t",
        "--pairs t --fit r",
        "a b -o m",
        "a b --target x",
        "--fit r --model m",
    ],
)
def test_mixed_modes_are_refused(arguments):
    run = cli("score", *arguments.split())
    assert run.code == 2
    assert "--fit" in run.err


def test_scoring_imports_nothing_heavy(files):
    code = "import seamline, sys; seamline.score(*sys.argv[1:]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, *files[:2]], text=True).split()
    assert not {"torch", "sklearn", "matplotlib", "huggingface_hub"} & set(modules)


@pytest.fixture(scope="module")
def rated(tmp_path_factory):
    """A release whose ratings fall with the step in level, and depend on nothing else."""
    folder = tmp_path_factory.mktemp("rated")
    rows = write_pairs(folder, 30)
    for index, row in enumerate(rows):
        step = index * 7 % 5
        write_audio(folder / row["partA"], speech(0.8, index, level=0.05))
        write_audio(folder / row["partB"], speech(0.8, 50 + index, level=0.05 * 1.7**step))
        row |= {"planted": 5 - step, "usable": step < 2, "rare": index == 0, "same": 1}
        row |= {"few": index if index < 8 else None, "noise": np.random.default_rng(index).normal()}
    write_csv(folder / "pairs.csv", rows)
    write_csv(folder / "ratings.csv", [{"uid": row["uid"], "score": row["planted"]} for row in rows])
    build(folder, labels=[{"path": "ratings.csv", "by": "model"}])
    return folder / "out"


def test_a_fit_to_ratings_predicts_them_and_leaves_p_edit_alone(rated, tmp_path):
    model = tmp_path / "mine.json"
    report = cli("score", "--fit", rated, "-o", model, "--json").json
    assert (report["target"], report["samples"], report["grouped_by"]) == ("score", 30, "task")
    assert report["fitted"]["spearman"] > 0.8
    for level, rating in ((0.05, 5), (0.05 * 1.7**4, 1)):
        parts = speech(0.8, 98, level=0.05), speech(0.8, 99, level=level)
        result = seamline.score(*parts, sample_rate=RATE, model=model)
        assert result["predicted"]["score"] == pytest.approx(rating, abs=0.6)
        assert result["p_edit"] == seamline.score(*parts, sample_rate=RATE)["p_edit"]


def test_a_fit_finds_a_planted_yes_or_no_and_nothing_in_noise(rated, tmp_path):
    assert seamline.fit_detector(rated, tmp_path / "m.json", target="usable")["fitted"]["auc"] > 0.95
    assert seamline.fit_detector(rated, tmp_path / "m.json", target="noise")["fitted"]["spearman"] < 0.35


def test_a_fit_to_known_truth_refits_p_edit_and_repeats(tmp_path):
    write_recordings(tmp_path / "takes")
    build(tmp_path, source={"kind": "recordings", "path": "takes"})
    first, second = tmp_path / "first.json", tmp_path / "second.json"
    assert (
        "Fitted to true_continuous on 36 samples" in cli("score", "--fit", tmp_path / "out", "-o", first).out
    )
    seamline.fit_detector(tmp_path / "out", second)
    assert first.read_bytes() == second.read_bytes()

    release, scores = seamline.open_release(tmp_path / "out"), []
    for row in release:
        parts = (release.audio(row["uid"], column)[0] for column in ("partA", "partB"))
        scores.append(seamline.score(*parts, sample_rate=RATE, model=first)["p_edit"])
    # A logistic fit gives back the share of edits in its labels.
    assert np.mean(scores) == pytest.approx(2 / 3, abs=0.01)


@pytest.mark.parametrize(
    ("task", "speakers", "grouped_by", "speakers_held_out"),
    [
        (lambda n: n % 2, lambda n: (n % 2, n % 2 + 2 * (n % 3)), "task", True),
        (lambda n: n % 3, lambda n: (n % 4, n % 4), "speaker", True),
        (lambda n: 0, lambda n: (n % 8, n // 8), "speaker", True),
        (lambda n: n // 16, lambda n: (0, 0), "task", False),
        (lambda n: 0, lambda n: (None, None), "partA", False),
    ],
    ids=["two tasks", "speakers in every task", "everyone with everyone", "one narrator", "nothing known"],
)
def test_a_fold_shares_no_audio_and_if_possible_no_speaker_with_its_training_samples(
    task, speakers, grouped_by, speakers_held_out
):
    parts = np.array([(n // 2, 100 + (n + 1) // 2) for n in range(64)])
    voices = np.array([speakers(n) for n in range(64)])
    columns = ("task", "speakerA", "speakerB", "partA_pcm_sha256", "partB_pcm_sha256")
    rows = [dict(zip(columns, (task(n), *voices[n], *parts[n]), strict=True)) for n in range(64)]
    if speakers_held_out:  # one part is never by two speakers
        for row, side in product(rows, "AB"):
            row[f"part{side}_pcm_sha256"] += 1000 * row[f"speaker{side}"]
    held_out, folds = fit._folds(rows, np.arange(64), "score")
    assert held_out == {"grouped_by": grouped_by, "speakers_held_out": speakers_held_out}
    assert (sum(test for _, test in folds) == 1).all()
    kept_apart = voices if speakers_held_out else parts
    assert not any(set(kept_apart[train].flat) & set(kept_apart[test].flat) for train, test in folds)


@pytest.mark.parametrize(
    ("target", "words"),
    [
        ("plantd", "Did you mean planted"),
        ("textA", "holds text"),
        ("same", "nothing to fit"),
        ("rare", "5 samples of each value of rare, and one has 1"),
        ("few", "needs 20 samples with few.* has 8"),
    ],
)
def test_labels_that_cannot_be_fitted(rated, tmp_path, target, words):
    with pytest.raises(seamline.InputError, match=words):
        seamline.fit_detector(rated, tmp_path / "m.json", target=target)
    assert not (tmp_path / "m.json").exists()


def test_a_release_without_labels_says_how_to_get_them(built, tmp_path):
    with pytest.raises(seamline.InputError, match=r"has no labels.*`judge`"):
        seamline.fit_detector(built, tmp_path / "m.json")


def test_a_fit_harms_no_other_file(rated, tmp_path):
    (tmp_path / "notes.json").write_text("{}")
    assert "is not a detector" in cli("score", "--fit", rated, "-o", tmp_path / "notes.json").err
    assert (tmp_path / "notes.json").read_text() == "{}"
    assert "lies in the release" in cli("score", "--fit", rated, "-o", rated / "m.json").err
