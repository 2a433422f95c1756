import numpy as np
import pytest

import seamline
from seamline.builders.recipe import load_recipe
from seamline.engine.runner import Engine
from seamline.pages.review.listing import listing
from seamline.pages.review.settled import Settled
from seamline.stages.clean.screen import Screen
from seamline.stages.correct.record import RecordCorrections
from seamline.stages.transcribe.stage import UNTRANSCRIBED
from seamline.versions.exclude import RecordExclusions
from support import cli, write_audio, write_csv
from talk import clip, recipe

KEYS = {"language": "en", "quality": {}, "transcribe": {"model": "openai/whisper-tiny"}}
# `filler_rate` needs a text, and is the first of the rules.
RULES = {"lufs": {"min": -40}, "filler_rate": {"max": 1}}


@pytest.fixture
def folder(tmp_path, data):
    texts = {"loud": "", "faint": "", "told": "a given text"}
    for number, (name, gain) in enumerate(zip(texts, (1, 0.1, 0.1), strict=True)):
        write_audio(tmp_path / f"raw/{name}.wav", gain * clip(data, 121, 3 + number, 2.4))
    rows = [{"file_name": f"{name}.wav", "uid": name, "text": text} for name, text in texts.items()]
    write_csv(tmp_path / "raw/metadata.csv", rows)
    return tmp_path


def build(folder, name, **keys):
    path = recipe(folder, **KEYS, **keys)
    summary = seamline.build(path, output=folder / name, cache=folder / "cache", workers=1)
    rows = seamline.open_release(folder / name).table("candidates").to_pylist()
    return summary, {row["uid"]: row for row in rows}


def test_whisper_skips_what_the_filter_rejects_until_it_is_wanted(folder, monkeypatch):
    summary, rows = build(folder, "strict", filter=RULES)
    assert summary["steps"]["transcribe-int8"] == {"computed": 1, "cached": 0}
    assert (rows["faint"]["text"], rows["faint"]["text_source"]) == (None, None)
    assert rows["told"]["text_source"] == "given"
    assert rows["faint"]["rejection"].startswith("filter: lufs") and "null" not in rows["faint"]["rejection"]
    assert cli("verify", folder / "strict", "--deep").code == 0

    with Engine(folder / "cache", 1) as engine:
        run = load_recipe(recipe(folder, **KEYS, filter=RULES)).start()
        measured = run.run(engine, through=RecordExclusions)
        samples = run.run(engine, through=RecordCorrections)
    page = listing(samples, measured, Settled(samples, []))
    # So review offers the clip under a looser `lufs`, and says that its text may yet fail.
    assert page["rules"][0]["failing"] == {"filler_rate": []} and "not written yet" in page["laterSteps"]

    looser, rows = build(folder, "loose", filter=RULES | {"lufs": {"min": -60}})
    assert looser["steps"]["transcribe-int8"] == {"computed": 1, "cached": 1}
    assert rows["faint"]["selected"] and rows["faint"]["text"]

    write_csv(folder / "fixes.csv", [{"uid": "faint", "keep": "yes"}])
    assert build(folder, "kept", filter=RULES, corrections="fixes.csv")[1]["faint"] == rows["faint"]

    monkeypatch.setattr(Screen, "instances", lambda *_: [])
    unscreened, rows = build(folder, "unscreened", filter=RULES)
    assert rows["faint"]["text"] and unscreened["funnel"] == summary["funnel"]
    assert len({(folder / name / "manifest.parquet").read_bytes() for name in ("strict", "unscreened")}) == 1


@pytest.mark.parametrize(
    ("keys", "skipped"),
    [({}, ["faint"]), ({"gates": {"fidelity": {}}}, []), ({"exclude": "gone.csv"}, [])],
)
def test_nothing_is_skipped_where_every_text_is_read_before_the_filter(folder, keys, skipped):
    write_csv(folder / "gone.csv", [{"text": "words that Whisper may yet hear"}])
    with Engine(folder / "cache", 1) as engine:
        run = load_recipe(recipe(folder, **KEYS, **keys, filter=RULES)).start()
        samples = run.run(engine, through=Screen)
    assert samples.take(np.flatnonzero(samples[UNTRANSCRIBED]))["uid"] == skipped
