import os
import shutil
import subprocess
import sys

import pytest

import seamline
from seamline.release.writer import HashAudio
from seamline.stages import join
from support import (
    ROOT,
    build,
    cli,
    speech,
    write_audio,
    write_csv,
    write_pairs,
    write_recipe,
    write_recordings,
)


def test_the_digest_ignores_folder_row_order_spelling_workers_and_umask(tmp_path):
    rows = write_pairs(tmp_path / "one")
    keys = {"select": {"count": 9}, "split": {"test": 0.3}, "release": {"shard_mb": 0.3}}
    first = seamline.build(
        write_recipe(tmp_path / "one", **keys), output=tmp_path / "a", cache=tmp_path / "c1", workers=1
    )

    other = shutil.copytree(tmp_path / "one", tmp_path / "elsewhere/two")
    lines = [";".join(reversed(row.values())) for row in reversed(rows)]
    header = ";".join(reversed(rows[0])).upper()
    (other / "pairs.csv").write_text(
        "\r\n".join(["Pairs", "", header, *lines]).replace("audio/", "Audio\\"), "utf-8-sig"
    )
    umask = os.umask(0o077)
    try:
        second = seamline.build(
            other / "recipe.yaml", output=tmp_path / "b", cache=tmp_path / "c2", workers=2
        )
    finally:
        os.umask(umask)
    assert first["digest"] == second["digest"]
    assert first["samples"] == 9
    assert not any(
        str(tmp_path).encode() in path.read_bytes() for path in (tmp_path / "a").rglob("*") if path.is_file()
    )


def test_absolute_paths_leave_no_trace(tmp_path, built):
    rows = write_pairs(tmp_path)
    write_csv(tmp_path / "pairs.csv", [row | {"partA": tmp_path / row["partA"]} for row in rows])
    assert build(tmp_path)["digest"] == seamline.open_release(built).digest


def test_only_what_changed_is_computed_again(tmp_path):
    def computed():
        result = seamline.build(recipe, output=tmp_path / "out", cache=tmp_path / "cache", workers=1)
        return result["written"], [result["steps"][name]["computed"] for name in ("parts", "join")]

    rows = write_pairs(tmp_path, 4)
    write_csv(tmp_path / "ratings.csv", [{"uid": "u000", "score": 1}])
    recipe = write_recipe(tmp_path, labels=[{"path": "ratings.csv", "by": "human"}])
    assert computed() == (True, [8, 4])
    assert computed() == (False, [0, 0])
    write_audio(tmp_path / rows[2]["partB"], speech(seed=99))
    assert computed() == (True, [1, 1])
    write_csv(tmp_path / "ratings.csv", [{"uid": "u000", "score": 2}])
    assert computed() == (True, [0, 0])
    (tmp_path / "out/manifest.parquet").write_bytes(b"damaged")
    assert computed() == (True, [0, 0])


def test_a_large_shard_that_was_edited_in_place_is_written_again(tmp_path):
    write_pairs(tmp_path, 7, seconds=12)
    build(tmp_path)
    shard = tmp_path / "out/data/transitions-0000.tar"
    before = shard.stat()
    assert before.st_size > 2**22 and not build(tmp_path)["written"]
    with shard.open("r+b") as file:
        file.write(b"x")
    os.utime(shard, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert build(tmp_path)["written"]


def test_a_release_rebuilds_and_names_a_changed_source(tmp_path):
    write_recordings(tmp_path / "speech")
    (tmp_path / "prose.md").write_text("Our own *words*.\n")
    first = build(
        tmp_path, source={"kind": "recordings", "path": "speech"}, card="prose.md", split={"test": 0.5}
    )
    assert "\nOur own *words*.\n" in (tmp_path / "out/README.md").read_text()
    command = ["build", tmp_path / "out/recipe.yaml", "-o", tmp_path / "again", "--workers", 1, "--json"]
    assert "--sources" in cli(*command).err
    assert cli(*command, "--sources", tmp_path / "speech").json["digest"] == first["digest"]
    write_audio(tmp_path / "speech/s1/2.wav", speech(2))
    run = cli(*command, "--sources", tmp_path / "speech")
    assert run.code == 2 and "s1/2.wav: changed" in run.err


def test_the_summary_tells_what_happened(tmp_path):
    write_pairs(tmp_path)
    run = cli("build", write_recipe(tmp_path, select={"count": 6}), "-o", tmp_path / "out", "--workers", 1)
    digest = seamline.open_release(tmp_path / "out").digest
    for line in ("Found     12", "Rejected  0", "Used      12", "Selected  6", "is uneven", digest):
        assert line in run.out


def test_a_part_that_two_splits_share_stays_with_the_test_side(tmp_path):
    rows = write_pairs(tmp_path, 6)
    write_csv(tmp_path / "pairs.csv", [row | {"partA": rows[0]["partA"]} for row in rows[:3]] + rows[3:])
    summary = build(tmp_path, split={"test": 0.3})
    assert summary["rejected"] == {"same audio in another split": 2}
    shared = [row for row in seamline.open_release(tmp_path / "out") if row["fileA"] == rows[0]["partA"]]
    assert [row["split"] for row in shared] == ["test"]
    assert "2 candidates had audio that a held-out split holds" in (tmp_path / "out/README.md").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["build", "pairs.csv"], "`seamline init` writes one"),
        (["build", "audio"], "`seamline init` writes one"),
        (["build", "pairs.csv", "--workers", "x"], "--workers"),
        (["init", "audio/000A.wav", "--license", "mit"], "is one audio file"),
        (["join", "audio/000A.wav", "audio/000B.wav", "-o", "audio/000A.wav"], "is one of the parts"),
    ],
)
def test_slips_are_explained_and_still_give_json(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    write_pairs(tmp_path, 1)
    run = cli(*arguments, "--json")
    assert run.code == 2 and message in run.err and run.json["error"]


def test_a_releases_parts_join_to_its_take(built):
    release = seamline.open_release(built)
    assert "u003" in release and "u999" not in release
    take = seamline.join(release.audio("u003", "partA"), release.audio("u003", "partB"))
    assert abs(take - release.audio("u003")[0]).max() <= 1 / 32768


def test_a_dry_run_writes_no_release(tmp_path):
    write_pairs(tmp_path, 4)
    recipe = write_recipe(tmp_path, select={"count": 3}, embed={"kind": "clap"})
    plan = cli("build", recipe, "-o", tmp_path / "out", "--workers", 1, "--dry-run", "--json").json
    assert (plan["candidates"], plan["samples"]) == (4, 3)
    assert {need["kind"] for need in plan["needs"]} >= {"extra", "model"}
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("source", ["pairs.csv", ".", "speech", "speech/metadata.csv"])
def test_a_new_recipe_builds_as_it_is(tmp_path, monkeypatch, source):
    monkeypatch.chdir(tmp_path)
    write_pairs(tmp_path, 12)
    write_recordings(tmp_path / "speech", 2, 2)
    command = ["init", source, "--license", "CC BY 4.0", "-o", "my recipes/r.yaml", "--models"]
    name = cli(*command, "none", "--json").json["name"]
    assert cli("build", "my recipes/r.yaml", "--workers", 1, "--json").json["samples"] == 12
    assert seamline.open_release(f"shards/{name}").provenance["license"] == "cc-by-4.0"
    assert "exists already" in cli(*command, "standard").err


def test_a_model_free_build_and_the_help_import_nothing_heavy(built, tmp_path):
    script = f"""
import sys
from seamline.cli.app import main
def heavy(*names): return [name for name in names if name in sys.modules]
try: main(["--help"])
except SystemExit: assert not heavy("numpy", "pydantic", "rich")
import seamline
seamline.build({str(built.parent / "recipe.yaml")!r}, output={str(tmp_path / "out")!r}, workers=1)
assert not heavy("torch", "sklearn", "matplotlib", "openai", "librosa"), "on a warm cache"
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


@pytest.mark.parametrize("value", [7.0, float("nan")])
def test_a_sample_that_breaks_the_schema_is_never_written(tmp_path, monkeypatch, value):
    gain = next(field for field in join.FIELDS if field.name == "peak_gain")
    monkeypatch.setattr(HashAudio, "open_ended", True)
    real = HashAudio.run
    monkeypatch.setattr(
        HashAudio, "run", lambda *given: given[0].output(real(*given).columns | {gain: [1, value]})
    )
    write_pairs(tmp_path, 2)
    with pytest.raises(seamline.CheckFailed, match="u001"):
        build(tmp_path)
    assert not (tmp_path / "out").exists()


def test_every_public_name_exists():
    assert all(callable(getattr(seamline, name)) for name in seamline.__all__)


def test_the_published_schemas_and_the_reference_are_current(tmp_path):
    subprocess.run([sys.executable, "-m", "scripts.tools.write_schemas", tmp_path], check=True, cwd=ROOT)
    written, published = (
        {path.name: path.read_text() for path in (*root.glob("schemas/*"), root / "docs/reference.md")}
        for root in (tmp_path, ROOT)
    )
    assert written == published, "run `make schemas`"
