import os

import pytest

from corpora import write
from seamline.io.files import FileTree
from seamline.sources.layouts import read_corpus
from seamline.sources.layouts.speakers import guess_pattern, speakers_of
from seamline.sources.layouts.splits import folder_subsets


@pytest.mark.parametrize(
    ("paths", "speakers"),
    [
        ("ann/1 bob/1 dev/1", "ann bob dev"),
        ("03/a 08/a 1995/a", "03 08 1995"),
        ("ann/1", "ann"),
        ("wav48/p225/1 wav48/p226/1", "p225 p226"),
        ("ann/session1/1 bob/session2/1", "ann bob"),
        ("id10001/x7Yq/1 id10002/Zk2/1", "id10001 id10002"),
        ("dev-clean/03/100/03-100-0 test-clean/08/9/08-9-0", "03 08"),
        ("1 2", ""),
        ("clips/1 clips/2", ""),
        ("train/1 test/1", ""),
        ("train/cat/1 train/dog/1 test/cat/1", ""),
        ("north/ann/1 south/bob/1", ""),
        ("ann/book1/1 ann/book2/1", ""),
        ("happy/happy_1 bored/bored_1", ""),
        ("2024-01-05/1 2024-01-06/1", ""),
        ("en/1 de/1", ""),
        ("Sitzung1/1 Sitzung2/1", ""),
        ("giorno1/1 giorno2/1", ""),
        ("день_1/1 день_2/1 прочее/1", ""),
        ("día_1/1 día_2/1", ""),
        ("ann1/1 ann2/1 bob1/1", ""),
        ("Sprecher1/1 Sprecher2/1", "Sprecher1 Sprecher2"),
        ("FAB01/1 FAB02/1", "FAB01 FAB02"),
        ("dia/1 tag/1", "dia tag"),
        ("train/audio/10087/9/10087_9_0 dev/audio/252/8/252_8_0", "10087 252"),
        ("ABA/wav/arctic_a0001 ZHAA/wav/arctic_a0001", "ABA ZHAA"),
        ("TRAIN/DR1/FCJF0/SA1 TEST/DR2/MABW0/SX14", "FCJF0 MABW0"),
        ("AudioWAV/1001_DFA_ANG_XX AudioWAV/1002_IEO_SAD_HI", "1001 1002"),
        ("OAF_angry/OAF_back_angry YAF_sad/YAF_bar_sad", "OAF YAF"),
        ("data/0/0_1_d0 data/1/0_0_d1", "1 0"),
        ("recordings/0_ann_0 recordings/1_bob_3", "ann bob"),
        ("amicorpus/ES2002a/audio/ES2002a.Mix-Headset amicorpus/IS1000b/audio/IS1000b.Mix-Headset", ""),
        ("Bmr001/chan0 Bmr002/chan1", ""),
        ("monday/monday tuesday/tuesday", ""),
        ("basic5000/wav/BASIC5000_0001 travel1000/wav/TRAVEL1000_0001", ""),
        ("weather/wav/0001 sport/wav/0001", ""),
        ("bird/0a7c2a8d_0 cat/0a7c2a8d_0", ""),
        ("zero/1 one/1", ""),
        ("Ses01F_impro01/Ses01F_impro01_F000 Ses01M_impro02/Ses01M_impro02_M000", ""),
        ("en/clips/about/common_voice_en_1 en/clips/house/common_voice_en_1", ""),
        ("slices/0 slices/1", ""),
        ("AudioWAV/a AudioWAV/b", ""),
    ],
)
def test_folders_are_speakers_only_where_they_can_be_nothing_else(paths, speakers):
    names = [f"{path}.wav" for path in paths.split()]
    found = speakers_of(names, guess_pattern(names) or "unknown")
    assert list(found.values()) == speakers.split()


@pytest.mark.parametrize(
    ("pattern", "speaker"),
    [
        ("*/{speaker}/", "b"),
        ("{speaker}", "a"),
        ("a/*/{speaker}_", "c"),
        ("*/*/*_*_{speaker}", "e"),
        ("x{speaker}", None),
    ],
)
def test_a_pattern_finds_the_speaker_in_a_path(pattern, speaker):
    assert speakers_of(["a/b/c_d_e.wav"], pattern).get("a/b/c_d_e.wav") == speaker


@pytest.mark.parametrize(
    ("paths", "splits"),
    [
        ("data/TRAIN/1 data/dev-other/x/1", ["TRAIN", "dev-other"]),
        ("train/1 extra/1 1", ["train", "extra", None]),
        ("ann/1 val/1", []),
        ("ann/test/1 bob/train/1", []),
    ],
)
def test_folders_that_are_splits(paths, splits):
    assert list(folder_subsets(paths.split()).values()) == splits


def test_all_that_is_not_read_is_named(tmp_path, monkeypatch):
    outputs = [
        "out/provenance.json",
        "out/SHA256SUMS",
        "out/report/a.mp3",
        "lj/seamline-export.json",
        "lj/a.wav",
    ]
    for name in [
        "ann/1.wav",
        "ann/1.eaf",
        "ann/2.pitch",
        "README.md",
        "locked/1.wav",
        "c/blobs/a",
        "c/steps/a",
    ]:
        write(tmp_path / name)
    for name in outputs:
        write(tmp_path / name)
    (tmp_path / "bob").symlink_to(tmp_path / "gone")
    (tmp_path / "ann/up").symlink_to(tmp_path.parent)
    scandir = os.scandir

    def as_a_user(path):  # the tests may run as root, whom no mode stops
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied", path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", as_a_user)
    corpus = read_corpus(FileTree.of(tmp_path))
    assert [entry.row["file_name"] for entry in corpus.entries] == ["ann/1.wav"]
    assert corpus.notes[0].endswith("ann/1.eaf; ann/2.pitch")
    assert [note.split(",")[0] for note in corpus.notes[1:]] == [
        "ann/up leads to a folder that holds the source",
        "bob is a link to nothing",
        "c is Seamline's cache",
        "lj is a Seamline export",
        "locked cannot be read (Permission denied)",
        "out is a Seamline release",
    ]
