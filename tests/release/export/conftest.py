import pytest

import seamline
from support import build, speech, write_audio, write_csv

# uid, speaker, text. The speakers' names sort badly for Kaldi, and `007` is a number to a careless reader.
CLIPS = [
    ("a1", "007", "Plain words."),
    ("a2", "007", "left | right\nand below"),
    ("z1", "ann", '"Open, and never closed'),
    ("b1", "ann-b", "Grüße, 世界"),
    ("c1", "Ann Lee", "<s> no\u00a0break #0"),
    ("c2", "Ann Lee", ""),
]


@pytest.fixture(scope="package")
def clips(tmp_path_factory):
    """A clips release in two splits, to read only."""
    folder = tmp_path_factory.mktemp("clips")
    rows = []
    for index, (uid, speaker, text) in enumerate(CLIPS):
        write_audio(folder / f"raw/{uid}.wav", speech(0.4 + index / 77, index, voice=index))
        rows.append({"file_name": f"{uid}.wav", "uid": uid, "speaker": speaker, "text": text})
    write_csv(folder / "raw/metadata.csv", rows)
    source = {"kind": "recordings", "path": "raw"}
    build(folder, builder="clips", source=source, split={"by": "speaker", "test": 0.3})
    return seamline.open_release(folder / "out")
