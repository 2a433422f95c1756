import io
import os
import random
import shutil
import stat
import tarfile
import zipfile

import pyarrow as pa
import pytest

from corpora import write
from fakes.foreign import write_tar
from seamline.engine import upkeep
from seamline.engine.store import Store
from seamline.errors import InputError
from seamline.io.files import FileTree, archives
from seamline.services.locations import open_tree

NAMES = ["Ann/1.wav", "Ann/Café.wav", "metadata.csv", ".git/x", "out/provenance.json", "out/SHA256SUMS"]


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "cache")


def contents(tree):
    return {name: tree.path(name).read_bytes() for name in tree}


def write_zip(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as packed:
        for name, data in members:
            packed.writestr(name, data)
    return path


def with_link(path, name, target, kind=tarfile.SYMTYPE):
    if path.suffix == ".zip":
        link = zipfile.ZipInfo(name)
        link.external_attr = (stat.S_IFLNK | 0o777) << 16
        return write_zip(path, [("a.wav", "audio"), (link, target)])
    with tarfile.open(write_tar(path, [("a.wav", "audio")]), "a") as tar:
        link = tarfile.TarInfo(name)
        link.type, link.linkname = kind, target
        tar.addfile(link)
    return path


@pytest.mark.parametrize("inside", [False, True])
@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "bztar", "xztar", "zstd"])
def test_an_archive_has_the_names_and_bytes_of_its_folder(tmp_path, store, kind, inside):
    for name in NAMES:
        write(tmp_path / "corpus" / name, name)
    where = (tmp_path / "corpus", ".") if inside else (tmp_path, "corpus")
    path = tmp_path / shutil.make_archive(tmp_path / "packed", kind.replace("zstd", "tar"), *where)
    if kind == "zstd":
        data, path = path.read_bytes(), tmp_path / "packed.tar.zst"
        path.write_bytes(pa.compress(data, "zstd", asbytes=True))
    tree, folder = open_tree(path, store), FileTree.of(tmp_path / "corpus")
    assert contents(tree) == contents(folder) and len(tree.names) == 3
    assert tree.passed == folder.passed == {"out": "is a Seamline release"}
    assert tree.find("ann\\CAFE\u0301.wav") == "Ann/Café.wav"
    assert not tree.has("../corpus/metadata.csv") and not tree.has(str(tmp_path / "corpus/metadata.csv"))


def test_where_names_start(tmp_path, store):
    def names(packed, members, inner="", **options):
        path = write_zip(tmp_path / packed, [(name, "x") for name in members.split()])
        return " ".join(open_tree(path / inner, store, **options))

    assert names("a.zip", "LJ/wavs/1.wav __MACOSX/LJ/._wavs .DS_Store") == "wavs/1.wav"
    assert names("b.zip", "dev-clean/84/1.wav") == "dev-clean/84/1.wav"
    assert names("dev-clean.zip", "dev-clean/84/1.wav") == "84/1.wav"
    assert names("c.zip", "L/dev/1.wav L/x.txt", "L/dev") == names("c.zip", "L/dev/1.wav", "dev") == "1.wav"
    assert names("d.zip", "L/dev/1.wav", expected="L/dev/1.wav") == "L/dev/1.wav"
    assert names("d.zip", "L/dev/1.wav", expected="1.wav") == "1.wav"
    with pytest.raises(InputError, match=r"e\.zip holds no test"):
        names("e.zip", "L/dev/1.wav", "test")


def test_names_as_macos_and_powershell_write_them(tmp_path, store):
    path = write_zip(tmp_path / "a.zip", [("x\\CafXX.wav", "1"), ("b.csv", "2")])
    path.write_bytes(path.read_bytes().replace(b"XX", "é".encode()))
    assert contents(open_tree(path, store)) == {"x/Café.wav": b"1", "b.csv": b"2"}


@pytest.mark.parametrize("pack", [write_zip, write_tar])
@pytest.mark.parametrize("name", ["../x.wav", "a/../../x.wav", "..\\x.wav", "C:/x.wav", "{tmp}/x.wav"])
def test_a_member_that_leaves_the_archive_is_refused(tmp_path, store, pack, name):
    name = name.format(tmp=tmp_path)
    path = pack(tmp_path / ("a.zip" if pack is write_zip else "a.tar"), [("a.wav", "1"), (name, "2")])
    with pytest.raises(InputError, match="leads out of the archive"):
        open_tree(path, store)
    assert not list(tmp_path.rglob("*x.wav"))


@pytest.mark.parametrize("packed", ["a.zip", "a.tar"])
def test_a_link_is_followed_only_inside_the_archive(tmp_path, store, packed):
    assert (
        contents(open_tree(with_link(tmp_path / packed, "s/b.wav", "../a.wav"), store))["s/b.wav"] == b"audio"
    )
    assert list(open_tree(with_link(tmp_path / packed, "loop", "loop"), store).passed) == ["loop"]
    for target in ("../../secret.wav", str(write(tmp_path / "secret.wav"))):
        with pytest.raises(InputError, match=r"the link 's/b\.wav', which leads out"):
            open_tree(with_link(tmp_path / packed, "s/b.wav", target), store)
    assert not any(path.is_symlink() for path in store.root.rglob("*"))


def test_a_hard_link_and_a_device(tmp_path, store):
    tree = open_tree(with_link(tmp_path / "a.tar", "s/b.wav", "a.wav", tarfile.LNKTYPE), store)
    assert contents(tree) == {"a.wav": b"audio", "s/b.wav": b"audio"}
    tree = open_tree(with_link(tmp_path / "b.tar", "b.wav", "", tarfile.FIFOTYPE), store)
    assert tree.passed == {"b.wav": "is not a regular file"}


@pytest.mark.parametrize("packed", ["a.zip", "a.tar.gz"])
def test_what_unpacks_past_the_limit_is_refused_unwritten(tmp_path, store, monkeypatch, packed):
    monkeypatch.setattr(archives, "ALWAYS_ALLOWED", 1 << 20)
    path = (write_zip if packed == "a.zip" else write_tar)(tmp_path / packed, [("a.wav", bytes(2 << 20))])
    with pytest.raises(InputError, match="unpacks to more than 1 MiB"):
        open_tree(path, store)
    assert upkeep.usage(store)["bytes"] == 0


def test_a_tar_is_read_once_and_again_only_for_what_the_cache_lost(tmp_path, store, monkeypatch):
    passes, tar_members = [], archives.tar_members
    monkeypatch.setattr(archives, "tar_members", lambda *given: passes.append(1) or tar_members(*given))
    members = {f"{number}.wav": bytes([number]) for number in range(20)}
    path = write_tar(tmp_path / "a.tar.gz", members.items())
    assert contents(open_tree(path, store)) == members
    tree = open_tree(path, store)
    assert contents(tree) == members
    assert len(passes) == 1
    kept = tree.path("0.wav").stat().st_ino
    tree.path("3.wav").write_bytes(b"x")
    tree.path("9.wav").unlink()
    assert (tree.fetch(tree) / "3.wav").read_bytes() == b"\3" and contents(tree) == members
    assert len(passes) == 2 and tree.path("0.wav").stat().st_ino == kept

    write_tar(path, [("0.wav", "a"), ("0.wav", "b")])
    tree = open_tree(path, store)
    assert contents(tree) == {"0.wav": b"b"}
    assert os.listdir(tree.fetch(tree)) == ["0.wav"]  # noqa: PTH208
    assert upkeep.prune(store, unused_days=1)["files"] == 0 < upkeep.prune(store)["files"]
    assert upkeep.usage(store)["bytes"] == 0


def test_a_zip_is_unpacked_only_as_far_as_it_is_read(tmp_path, store):
    tree = open_tree(write_zip(tmp_path / "a.zip", [("a.wav", "123"), ("b.csv", "2")]), store)
    assert tree["a.wav"].size == 3 and [path.name for path in tree.fetch(["b.csv"]).iterdir()] == ["b.csv"]


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_an_archive_that_cannot_be_read_says_why(tmp_path, store):
    whole = write_zip(tmp_path / "a.zip", [("a.wav", "1")]).read_bytes()
    flag, method = (whole.index(b"PK\1\2") + offset for offset in (8, 10))
    cases = {
        "damaged or incomplete": whole[:-30],
        "has a password": whole[:flag] + b"\1" + whole[flag + 1 :],
        "compression method is not supported": whole[:method] + b"\x09" + whole[method + 1 :],
        "a web page": b"<html>Sign in</html>",
        "another kind of file": b"7z\xbc\xaf\x27\x1c",
        "twice": write_zip(io.BytesIO(), [("a", "1"), ("a", "2")]).getvalue(),
        "a file and a folder": write_zip(io.BytesIO(), [("a", "1"), ("a/b", "2")]).getvalue(),
    }
    for said, data in cases.items():
        (tmp_path / "a.zip").write_bytes(data)
        with pytest.raises(InputError, match=said):
            contents(open_tree(tmp_path / "a.zip", store))


@pytest.mark.parametrize("kind", ["zip", "gztar", "bztar", "xztar"])
def test_damage_is_refused_or_changes_no_byte(tmp_path, store, kind):
    rng = random.Random(0)
    for name in ("a.wav", "b.wav"):
        write(tmp_path / "corpus" / name, rng.randbytes(40).hex())
    path = tmp_path / shutil.make_archive(tmp_path / "packed", kind, tmp_path, "corpus")
    whole, expected, refused = path.read_bytes(), contents(FileTree.of(tmp_path / "corpus")), 0
    for turn in range(60):
        at = rng.randrange(len(whole))
        path.write_bytes(
            whole[:at] + (bytes([whole[at] ^ rng.randrange(1, 256)]) + whole[at + 1 :]) * (turn % 3 > 0)
        )
        try:
            assert contents(open_tree(path, store)) == expected, (turn, at)
        except InputError:
            refused += 1
    assert refused > 30
