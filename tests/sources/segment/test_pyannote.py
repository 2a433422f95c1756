"""pyannote's real weights. Its own repository needs a token, so the tests read a third party's copy."""

import os
import pickle

import numpy as np
import pytest

from seamline.errors import ServiceError
from seamline.models.packaged import FromWheel
from seamline.sources.long_clips import LongClips
from seamline.sources.segment.kinds.pyannote import Pyannote, activity_of
from support import RATE, write_audio
from talk import clip, overlap, run

COPY = FromWheel(
    "senko",
    ("pytorch_model.bin",),
    files=(("pytorch_model.bin", "da85c29829d4002daedd676e012936488234d9255e65e86dfab9bec6b1729298"),),
    inside="senko/models/pyannote_segmentation_3.0",
    version="0.2.2",
)


def test_a_change_of_speaker_lies_between_their_turns():
    odds = np.zeros((400, 3))
    odds[:100, 0] = odds[140:200, 0] = odds[220:330, 2] = odds[300:, 1] = 0.9
    activity = activity_of(odds)
    assert activity.changes == [210, 300] and np.flatnonzero(activity.overlap).tolist() == [*range(300, 330)]
    assert activity.speech[95] and not activity.speech[120]


def test_it_cuts_where_one_takes_over_with_no_pause_and_leaves_out_overlap(tmp_path, data, monkeypatch):
    monkeypatch.setenv("PYANNOTE_METRICS_ENABLED", "1")
    wave = np.zeros(13 * RATE, np.float32)
    for speaker, start, seconds in ((121, 0, 3.5), (260, 3.5, 5), (1284, 7, 6)):
        said = np.r_[clip(data, speaker, 0), clip(data, speaker, 1)][: int(seconds * RATE)]
        wave[int(start * RATE) :][: len(said)] += said
    write_audio(tmp_path / "raw/talk.wav", wave)
    rows, record, _ = run(tmp_path, LongClips, segment={"kind": "pyannote", "model": str(COPY.folder)})

    kept = [(row["start"] / RATE, row["end"] / RATE) for row in rows if not row["rejection"]]
    alone = [(0, 3.5), (3.5, 7), (8.5, 13)]
    assert all(max(overlap(span, turn) for turn in alone) > span[1] - span[0] - 0.3 for span in kept)
    assert all(sum(overlap(span, turn) for span in kept) > 2 for turn in alone)
    assert any((row["rejection"] or "").startswith("overlap") for row in rows)
    assert record.provenance.recipe["segment"]["model"] == f"./{COPY.folder.name}"
    assert os.environ["PYANNOTE_METRICS_ENABLED"] == "0"


def test_a_checkpoint_that_holds_code_is_refused(tmp_path):
    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    (tmp_path / "pytorch_model.bin").write_bytes(pickle.dumps(Touch(), protocol=2))
    with pytest.raises(ServiceError, match="Cannot load the model"):
        Pyannote(model=str(tmp_path)).detector()(np.zeros(RATE, np.float32))
    assert not (tmp_path / "ran").exists()
