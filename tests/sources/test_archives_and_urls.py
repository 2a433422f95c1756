"""A corpus gives the same release from a folder, an archive and a URL."""

import shutil
import tarfile

import pytest
import yaml

import corpora
import seamline
from fakes import foreign
from fakes.file_servers import KEY, SECRET, s3_server, web_server
from support import build, cli, write_csv, write_pairs, write_recipe, write_recordings


def packed(folder, kind="zip"):
    return folder.parent / shutil.make_archive(folder, kind, folder.parent, folder.name)


def started(source, home, builder="clips"):
    options = ["--license", "cc0-1.0", "--models", "none", "--builder", builder, "--json"]
    run = cli("init", source, "-o", home / "recipe.yaml", *options)
    assert run.code == 0, run.err
    return run, yaml.safe_load((home / "recipe.yaml").read_text("utf-8"))


def digest(home, recipe="recipe.yaml", output="out", **options):
    return seamline.build(home / recipe, output=home / output, workers=1, **options)["digest"]


@pytest.fixture(scope="module")
def libri(tmp_path_factory):
    """The folder, and the digest of its release."""
    home = tmp_path_factory.mktemp("libri")
    corpora.librispeech(home / "served/Libri")
    started(home / "served/Libri", home)
    return home / "served/Libri", digest(home)


@pytest.mark.parametrize("layout", corpora.LAYOUTS)
def test_init_and_audit_see_in_an_archive_what_they_see_in_its_folder(tmp_path, layout):
    corpora.LAYOUTS[layout][0](tmp_path / "speech")
    run, recipe = started(tmp_path / "speech", tmp_path / "a")
    archive = packed(tmp_path / "speech", "gztar" if len(layout) % 2 else "zip")
    shutil.rmtree(tmp_path / "speech")  # NeMo's manifest has absolute paths into it
    again, same = started(archive, tmp_path / "b")
    assert (again.json["found"], again.json["unread"]) == (run.json["found"], run.json["unread"])
    assert same == recipe | {"source": recipe["source"] | {"path": f"../{archive.name}"}}
    if layout in ("librispeech", "kaldi"):
        assert seamline.audit_dataset(archive, workers=1).samples == {"train": 4, "validation": 4}


def test_a_tarball_in_a_bucket(tmp_path, libri, monkeypatch):
    folder, expected = libri
    with s3_server(monkeypatch) as s3:
        url = s3.upload(packed(folder, "gztar"), "Libri.tar.gz")
        fresh = write_recipe(tmp_path / "dry", builder="clips", source={"kind": "recordings", "path": url})
        guess = seamline.build(fresh, dry_run=True)
        assert "rough guess" in guess["notes"][0] and not s3.downloads()
        assert {"kind": "extra", "what": "s3"} in guess["needs"]
        assert started(url, tmp_path)[1]["source"]["path"] == url
        assert seamline.build(tmp_path / "recipe.yaml", dry_run=True, workers=1)["candidates"] == 8
        assert digest(tmp_path) == expected and len(s3.downloads()) == 1
        assert cli("verify", tmp_path / "out", "--deep", "--sources", url).code == 0
        assert len(s3.downloads()) == 2
    stored = b"".join(path.read_bytes() for path in (tmp_path / "out").rglob("*") if path.is_file())
    assert not any(word.encode() in stored for word in (KEY, SECRET, "s3://"))


def test_a_folder_on_a_web_server_with_a_password(tmp_path, libri):
    folder, expected = libri
    with web_server(folder.parent) as web:
        web.login = "ann:hush"
        url = web.url.replace("//", "//ann:hush@") + "/Libri/?key=hushed"
        fresh = write_recipe(tmp_path / "dry", builder="clips", source={"kind": "recordings", "path": url})
        runs = [cli("build", fresh, "--dry-run", "--json")]
        assert runs[0].json["candidates"] == 8 and not any(".flac" in path for path in web.downloads())
        runs.append(started(url, tmp_path)[0])  # which listens to some files, for calls
        assert digest(tmp_path) == expected
        runs.append(cli("audit", url, "-o", tmp_path / "pins.yaml", "--workers", 1))
        runs.append(
            cli("verify", tmp_path / "out", "--sources", url.replace("Libri/", "Libri/dev-clean/19/"))
        )
        assert len(set(web.downloads())) == len(web.downloads()) == 12
    assert [run.code for run in runs] == [0, 0, 1, 2] and "8 samples" in runs[2].out
    assert "hush" not in "".join(run.out + run.err for run in runs) + (tmp_path / "pins.yaml").read_text()


def test_a_release_is_held_to_its_pins_in_any_copy(tmp_path, libri):
    folder, expected = libri
    release, copy = folder.parents[1] / "out", shutil.copytree(folder, tmp_path / "all/copy")
    archive = packed(copy.parent)  # with one more folder around it
    assert digest(tmp_path, release / "recipe.yaml", sources=archive) == expected
    seamline.verify(release, sources=archive)
    changed, gone = sorted(copy.rglob("*.flac"))[-2:]
    changed.write_bytes(gone.read_bytes())
    gone.unlink()
    rebuilt = cli(
        "build", release / "recipe.yaml", "-o", tmp_path / "again", "--sources", packed(copy.parent)
    )
    assert rebuilt.code == 2 and f"{changed.name}: changed" in rebuilt.err
    verified = cli("verify", release, "--sources", archive)
    assert verified.code == 1
    assert f"{changed.name}: has changed" in verified.err and f"{gone.name}: is missing" in verified.err


def test_pairs_and_their_cuts_come_from_a_zip(tmp_path):
    write_pairs(tmp_path / "pairs", 2)
    expected = build(tmp_path, source={"path": "pairs/pairs.csv"}, quality={})["digest"]
    archive = packed(tmp_path / "pairs")
    source = started(archive, tmp_path / "b", "transitions")[1]["source"]
    assert source["path"] == "../pairs.zip/pairs.csv"
    assert build(tmp_path / "b", source=source, quality={})["digest"] == expected
    assert "4 parts replay" in " ".join(seamline.verify(tmp_path / "b/out", sources=archive).shown)


def test_a_table_in_an_archive_names_no_file_outside_it(tmp_path):
    rows = write_recordings(tmp_path / "speech", 1, 2, seconds=0.6)
    outside = shutil.move(tmp_path / "speech/s0/1.wav", tmp_path / "private.wav")
    (tmp_path / "speech/metadata.csv").unlink()
    climbing = "../" * 12 + str(outside).lstrip("/")
    rows = [
        rows[0] | {"file_name": tmp_path / "speech/s0/0.wav"},
        {"file_name": outside},
        {"file_name": climbing},
    ]
    write_csv(tmp_path / "speech/list.csv", rows)
    source = started(packed(tmp_path / "speech") / "list.csv", tmp_path)[1]["source"]
    assert (source["path"], source["metadata"]) == ("speech.zip", "speech.zip/list.csv")
    run = cli("build", tmp_path / "recipe.yaml", "-o", tmp_path / "out", "--workers", 1)
    assert run.code == 2 and run.err.count("missing: no such file") == 2 and "s0/0.wav" not in run.err


@pytest.mark.parametrize(
    ("members", "in_folders", "kind"),
    [
        ("0.flac 0.json 1.flac 1.json", False, "dataset"),
        ("README.md 0.partA.flac 0.partB.flac", True, "dataset"),
        ("0.flac 0.txt 1.flac 1.txt", False, "recordings"),
        ("ann/take.1.flac bob/take.2.flac", True, "recordings"),
    ],
)
def test_a_tar_is_a_shard_only_where_it_looks_like_one(tmp_path, members, in_folders, kind):
    flac = foreign.encoded(foreign.voice(0, 0.3))
    files = [(name, flac if name.endswith("flac") else "{}") for name in members.split()]
    path = foreign.write_tar(tmp_path / "a.tar", files)
    if in_folders:
        with tarfile.open(path, "a") as tar:
            tar.add(tmp_path, "ann", recursive=False)
    assert started(path, tmp_path)[1]["source"]["kind"] == kind


def test_a_packed_corpus_is_never_read_as_a_shard(tmp_path, libri):
    (tmp_path / "downloads").mkdir()
    shutil.copy(packed(libri[0], "gztar"), tmp_path / "downloads")
    run = cli("init", tmp_path / "downloads", "--license", "cc0-1.0", "-o", tmp_path / "a.yaml")
    assert run.code == 2 and "Libri.tar.gz" in run.err
    recipe = write_recipe(tmp_path, builder="clips", source={"kind": "dataset", "path": "downloads"})
    run = cli("build", recipe, "-o", tmp_path / "out", "--skip-bad", "--workers", 1)
    assert run.code == 2 and "Libri.tar.gz is a packed corpus" in run.err
    build(tmp_path, builder="clips", source={"kind": "dataset", "path": "downloads/Libri.tar.gz"})
    found = [(row["text"], row["speaker"], row["split"]) for row in seamline.open_release(tmp_path / "out")]
    assert sorted(found) == corpora.expected("librispeech")


def test_shards_at_a_url_and_a_release_in_a_zip(tmp_path):
    foreign.write_corpus(tmp_path / "theirs")
    expected = build(tmp_path, builder="clips", source={"kind": "dataset", "path": "theirs"})["digest"]
    with web_server(tmp_path) as web:
        source = started(f"{web.url}/theirs", tmp_path / "b")[1]["source"]
        assert cli("build", tmp_path / "b/recipe.yaml", "--dry-run").code == 0
        assert not any(".parquet" in path for path in web.downloads())
        assert build(tmp_path / "b", builder="clips", source=source)["digest"] == expected
    findings = seamline.audit_dataset(packed(tmp_path / "out"), workers=1).findings
    assert any("passes `seamline verify`" in finding.summary for finding in findings)
