"""`probe --train`, for two steps of a tiny model, on a release in MUStARD's layout."""

import json
import shutil
import socket
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import seamline
from fakes import tiny_models
from seamline.errors import InputError
from seamline.studies.probe.curriculum import make_curriculum
from seamline.studies.probe.curves import best_phase
from seamline.studies.probe.study import make_study
from support import build, cli, write_audio

TINY = Path(__file__).parents[2] / "models/kept/tiny-chat"
OPTIONS = {"gold": None, "question": None, "seeds": None, "limit": None, "contrast": False}


@pytest.fixture(scope="module")
def mustard(tmp_path_factory):
    """Four speakers, who say one line both ways and four lines once. Sarcasm is high."""
    folder, entries = tmp_path_factory.mktemp("mustard"), {}
    for voice in range(4):
        for at in range(6):
            key, sarcasm = f"{voice + 1}_{60 + at}", at % 2 == 0
            hz = (100 + 20 * voice + 4 * at) * (1 + sarcasm * (0.4 + voice / 7))
            wave = np.sin(2 * np.pi * hz * np.arange(3200) / 8000)
            write_audio(folder / f"utterances_final/{key}.wav", 0.2 * wave, 8000)
            line = "Oh, sure!" if at < 2 else f"Line {voice}{at}."
            entries[key] = {"utterance": line, "speaker": f"P{voice}", "sarcasm": sarcasm, "show": "SHOW"}
            entries[key] |= {"context": ["Hi."], "context_speakers": ["A"]}
    (folder / "sarcasm_data.json").write_text(json.dumps(entries))
    tiny_models.whisper(folder / "whisper")
    source, embed = {"kind": "mustard", "path": "sarcasm_data.json"}, {"kind": "whisper", "model": "whisper"}
    build(folder, builder="clips", source=source, embed=embed)
    return folder / "out"


@pytest.fixture(scope="module")
def study(mustard):
    return make_study(seamline.open_release(mustard), label="sarcasm", **OPTIONS)


@pytest.fixture(scope="module")
def trained(mustard, tmp_path_factory):
    from trl.trainer import base_trainer

    out, contacts = tmp_path_factory.mktemp("trained"), []
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("CI", raising=False)  # where TRL keeps quiet anyway
        patch.setattr(base_trainer, "send_telemetry", lambda *_, **said: contacts.append(said))
        patch.setattr(socket, "getaddrinfo", lambda *where, **_: contacts.append(where))
        done = cli(
            "probe", mustard, "--model", TINY, "--label", "sarcasm", "--train", "--steps", 2, "-o", out
        )
    assert (done.code, contacts) == (0, []), done.err
    return out, json.loads((out / "results.json").read_bytes()), done.out


def trials(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def test_both_adapters_and_their_base_are_probed_on_speakers_that_none_has_met(trained):
    out, results, said = trained
    plan = results["plan"]
    sides = [plan["held_out_speakers"], *(plan["training"][k]["speakers"] for k in ("taught", "validation"))]
    assert sorted(name for side in sides for name in side) == ["P0", "P1", "P2", "P3"]
    assert [probe["pivot"]["clips"] for probe in results["probes"].values()] == [2, 2, 2]
    own, control = (
        np.mean(
            [t["reply"] == t["label"] for t in trials(out / f"trials/{name}.jsonl") if t["condition"] == name]
        )
        for name in ("own_cues", "shuffled_cues")
    )
    assert results["test"]["difference"] == pytest.approx(own - control)
    assert f"{plan['held_out_speakers'][0]} (6 clips) {own:.3f} against {control:.3f}." in said
    assert "head_cues" in said and "the head on the embeddings" in said
    assert said.startswith("**This run is uninformative.**")
    for name, history in results["history"].items():
        assert [(entry["phase"], "validation" in entry) for entry in history] == [
            (phase, True) for phase in (None, "warm_start", "grpo")
        ]
        assert "Reward, GRPO" in (out / f"training-{name}.svg").read_text()


def test_the_adapter_is_the_phase_that_validation_prefers(trained):
    out, results, said = trained
    _, warm, grpo = (phase["validation"] for phase in results["phases"]["own_cues"])
    best = "grpo" if grpo > warm else "warm_start"
    weights = {path.parent.name: path.read_bytes() for path in out.glob("adapters/*/*.safetensors")}
    assert weights["own_cues"] == weights[f"own_cues-{best}"]
    assert weights["own_cues-grpo"] != weights["own_cues-warm_start"]
    assert results["kept_phase"]["own_cues"] == best
    assert results["adapter_minus"]["held_out"][best]["difference"] == 0
    assert "One validation speaker makes that choice uncertain." in said


@pytest.mark.parametrize(
    ("accuracies", "best"),
    [((0.3, 0.8, 0.3), "warm_start"), ((0.3, 0.6, 0.7), "grpo"), ((0.9, 0.5, 0.5), "warm_start")],
)
def test_grpo_is_kept_only_where_it_validates_better(accuracies, best):
    ends = zip((None, "warm_start", "grpo"), accuracies, strict=True)
    assert best_phase([{"phase": phase, "reward": 1, "validation": value} for phase, value in ends]) == best


@pytest.mark.parametrize(("speakers", "validating"), [(2, 1), (4, 2), (6, 3), (9, 3), (20, 5)])
def test_validation_has_several_speakers_where_half_are_left_to_learn_from(study, speakers, validating):
    clips = [
        replace(clip, uid=f"{clip.uid}-{n}", speaker=f"S{n}")
        for clip in study.training[:2]
        for n in range(speakers)
    ]
    record = make_curriculum(replace(study, training=clips), 2, 1).record
    counts = [len(record[side]["speakers"]) for side in ("validation", "taught")]
    assert counts == [validating, speakers - validating]


def test_an_adapter_names_its_release_and_probe_loads_it(trained, mustard, tmp_path):
    out, _, _ = trained
    adapter, digest = out / "adapters/own_cues", seamline.open_release(mustard).digest
    record = json.loads((adapter / "seamline.json").read_bytes())
    assert (record["format_version"], record["release_digest"]) == (1, digest)
    assert digest in (adapter / "README.md").read_text()
    assert len({path.read_bytes() for path in out.glob("adapters/*/*.safetensors")}) == 3

    again = seamline.probe(
        mustard, model=str(adapter), label="sarcasm", output=tmp_path / "o", cache=tmp_path
    )
    assert trials(tmp_path / "o/trials.jsonl") == trials(out / "trials/own_cues.jsonl")
    assert "trained_on_speakers" not in again["model"]
    everyone = cli(
        "probe",
        mustard,
        "--model",
        adapter,
        "--embedding-model",
        "none",
        "--max-tokens",
        1,
        "-o",
        tmp_path / "o",
    )
    assert "This is no held-out result" in everyone.out


def test_the_held_out_speakers_shape_nothing_that_is_taught(study, mustard):
    release = seamline.open_release(mustard)
    held = {clip.uid for clip in study.held_out}

    class Altered:
        digest, provenance = release.digest, release.provenance
        rows = tuple(
            row | {"sarcasm": not row["sarcasm"], "cues": "no pauses"} if row["uid"] in held else row
            for row in map(dict, release)
        )

        def __iter__(self):
            return iter(self.rows)

        def __len__(self):
            return len(self.rows)

        def embeddings(self, uid):
            return release.embeddings(uid) + 5 * (uid in held)

    altered = make_study(Altered(), label="sarcasm", **OPTIONS)
    assert altered.held_out != study.held_out
    for name in ("own_cues", "shuffled_cues"):
        assert make_curriculum(altered, 12, 9).lessons(name) == make_curriculum(study, 12, 9).lessons(name)


def test_labels_that_cannot_be_taught_are_named_and_validation_stays_small(study):
    def curriculum(clips):
        return make_curriculum(replace(study, training=clips), 2, 1)

    with pytest.raises(InputError, match="has the label 'no'"):
        curriculum([replace(clip, label="no") for clip in study.training])
    renamed = [replace(clip, label=clip.label.replace("yes", "perhaps")) for clip in study.training]
    assert curriculum(renamed).record["labels_not_taught"] == ["yes"]
    many = curriculum([replace(clip, uid=f"{clip.uid}-{n}") for clip in study.training for n in range(30)])
    assert (len(many.taught), len(many.validation)) == (360, 100)


def test_the_control_differs_only_in_whose_cues_it_sees(study):
    curriculum = make_curriculum(study, 40, 30)
    own, control = (
        [
            example
            for phase in curriculum.lessons(name).phases.values()
            for batch in phase
            for example in batch
        ]
        for name in ("own_cues", "shuffled_cues")
    )
    assert len(own) == 160
    pairs = {clip.cues: clip for clip in curriculum.taught}
    agreeing = []
    for ours, theirs in zip(own, control, strict=True):
        first, second = (example.prompt.splitlines() for example in (ours, theirs))
        true, borrowed = (lines.pop(1).removeprefix("How it sounds: ") for lines in (first, second))
        for lines, cues in ((first, true), (second, borrowed)):
            if ours.aside and cues in pairs:
                assert lines.pop(1) == f"A voice classifier suggests: {pairs[cues].heard}"
        assert (first, ours.answer) == (second, theirs.answer)
        if true.startswith("Sarcasm"):
            assert ours.aside and true == borrowed == f"Sarcasm: {ours.answer}"
        else:
            assert pairs[true].label == ours.answer and pairs[true].flat in first[0]
            agreeing.append(pairs[borrowed].label == ours.answer)
    assert 0.3 < np.mean(agreeing) < 0.6


def test_bad_usage_is_refused_and_loses_no_adapter(trained, mustard, tmp_path):
    out, _, _ = trained
    usual = {"model": str(TINY), "label": "sarcasm", "train": True, "output": tmp_path / "o"}
    no_template = shutil.copytree(TINY, tmp_path / "base", ignore=shutil.ignore_patterns("*.jinja"))
    for options, message in [
        ({"label": None}, "needs --label"),
        ({"base_url": "http://127.0.0.1:9/v1"}, "cannot go with --base-url"),
        ({"train": False, "steps": 0}, "need --train"),
        ({"steps": 0}, "at least 1"),
        ({"steps": 2, "warm_steps": 3}, "from 0 to --steps"),
        ({"model": str(out / "adapters/own_cues"), "output": out}, "is an adapter"),
        ({"model": str(no_template), "output": out}, "no chat template"),
        ({"train": False, "output": out}, "holds trained adapters"),
    ]:
        with pytest.raises(InputError, match=message):
            seamline.probe(mustard, **usual | options)
    assert (out / "adapters/own_cues/adapter_model.safetensors").is_file()
