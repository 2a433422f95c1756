import hashlib
import json
import logging
import shutil
import subprocess
import sys
import threading

import pytest

import seamline
from fakes.hub_server import ROUTES, TOKEN
from support import build, cli, small_release, write_csv, write_pairs

pytestmark = pytest.mark.filterwarnings("ignore:Use 'content=:DeprecationWarning")

REPO = "me/set"
MOVING = "--allow-moved-splits"
WRITES = r"^PUT|/commit/|/tag/|/repos/create|/lfs/"


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    """Nine samples in two splits."""
    return small_release(tmp_path_factory.mktemp("first"), 9, split={"by": "task", "test": 0.3})


@pytest.fixture(scope="module")
def second(tmp_path_factory):
    """Four samples in one split, so it has fewer files. It does not keep the splits of `first`."""
    return small_release(tmp_path_factory.mktemp("second"), 4)


def content(folder):
    return {p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def history(hub):
    """All that any reader could ever have seen."""
    return [hub.files(REPO, commit) for commit in hub.repos[REPO].commits]


def test_a_first_release_is_one_commit_with_a_tag_and_a_pinned_line(hub, first):
    run = cli("publish", first, REPO, "--tag", "v1")
    assert run.code == 0 and "%|" not in run.err, run.err  # no progress bar in a log
    assert history(hub) == [{}, content(first)]
    assert hub.head(REPO, "v1") == hub.head(REPO)
    assert f'load_dataset("me/set", revision="{hub.head(REPO)}")' in run.out
    check = run.out.splitlines()[-1].split()
    assert check[-1] == hashlib.sha256((first / "SHA256SUMS").read_bytes()).hexdigest()
    assert cli(*check[1:]).code == 0


def test_a_smaller_release_removes_the_stale_files_and_the_old_tag_still_verifies(hub, first, second):
    seamline.publish(first, REPO, tag="v1")
    done = seamline.publish(second, f"hf://datasets/{REPO}", tag="v2", allow_moved_splits=True)
    assert done.removed == sorted(content(first).keys() - content(second).keys())
    assert "data/transitions-test-0000.tar" in done.removed
    assert history(hub) == [{}, content(first), content(second)]
    assert [cli("verify", f"hf://datasets/{REPO}@{tag}").code for tag in ("v1", "v2")] == [0, 0]


LOAD = """
import io, json, sys
import datasets, soundfile
from datasets import Audio, load_dataset

datasets.config.USE_PARQUET_EXPORT = False

def describe(rows):
    return {row["uid"]: len(soundfile.read(io.BytesIO(row["concat"]["bytes"]))[0]) for row in rows}

def undecoded(dataset):
    for name in ("partA", "partB", "concat"):
        dataset = dataset.cast_column(name, Audio(decode=False))
    return dataset

print(json.dumps({
    "pinned": {name: describe(rows) for name, rows in undecoded(eval(sys.argv[1])).items()},
    "head": {name: describe(rows) for name, rows in undecoded(load_dataset("me/set")).items()},
    "streamed": describe(load_dataset("me/set", revision="v1", split="test", streaming=True).decode(False)),
    "manifest": list(load_dataset("me/set", "manifest", split="train")["uid"]),
}))
"""


def test_the_real_load_dataset_loads_both_releases(hub, first, second, tmp_path):
    line = cli("publish", first, REPO, "--tag", "v1", "--json").json["load_dataset"]
    seamline.publish(second, REPO, allow_moved_splits=True)
    environment = hub.environment(tmp_path / "reader") | {"USE_TORCH": "0"}
    run = subprocess.run([sys.executable, "-c", LOAD, line], env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr

    def lengths(folder):
        """From the source files: both parts, less the 25 ms that they overlap."""
        splits = {}
        for row in seamline.open_release(folder):
            sizes = [(folder.parent / row[f"file{side}"]).stat().st_size for side in "AB"]
            splits.setdefault(row["split"], {})[row["uid"]] = sum((size - 44) // 2 for size in sizes) - 400
        return splits

    assert json.loads(run.stdout) == {
        "pinned": lengths(first),
        "head": lengths(second),
        "streamed": lengths(first)["test"],
        "manifest": ["u000", "u001", "u002", "u003"],
    }


def test_publishing_again_sends_nothing(hub, second):
    commit = seamline.publish(second, REPO, tag="v1").commit
    hub.requests.clear()
    run = cli("publish", second, REPO, "--tag", "v1")
    assert (run.code, hub.count(WRITES)) == (0, 0)
    assert "holds this release already" in run.out and commit in run.out


def test_a_dry_run_lists_the_changes_and_makes_none(hub, first, second):
    planned = cli("publish", first, REPO, "--dry-run", "--json").json
    assert (planned["added"], planned["commit"], hub.repos) == (sorted(content(first)), None, {})
    assert planned["added_bytes"] == sum(map(len, content(first).values()))
    hub.put_folder(REPO, first)
    run = cli("publish", second, REPO, "--dry-run", "--tag", "v2", MOVING)
    assert "- parquet/test-0000.parquet" in run.out and "+ manifest.parquet" in run.out
    assert hub.count(WRITES) == 0


def test_a_lost_race_publishes_nothing_and_the_rerun_uploads_nothing_twice(hub, first, second):
    hub.on("/commit/", lambda: hub.put_folder(REPO, first))
    run = cli("publish", second, REPO, "--tag", "v2")
    assert run.code == 3 and "Someone else committed" in run.err
    assert (history(hub), hub.repos[REPO].tags) == ([{}, content(first)], {})
    hub.requests.clear()
    assert cli("publish", second, REPO, "--tag", "v2").code == 1  # it is held to the new head
    assert cli("publish", second, REPO, "--tag", "v2", MOVING).code == 0
    assert (hub.files(REPO), hub.count("^PUT")) == (content(second), 0)


def test_an_upload_killed_halfway_leaves_the_old_release_and_resumes(hub, first, second, tmp_path):
    hub.put_folder(REPO, second)
    command = [sys.executable, "-m", "seamline", "publish", first, REPO, MOVING]
    pause = threading.Event()

    def kill():
        while len(hub.uploaded) < 2 and process.poll() is None:
            pause.wait(0.01)
        process.kill()
        raise ConnectionError

    hub.on("^PUT", kill, skip=2, times=99)
    with subprocess.Popen(command, env=hub.environment(tmp_path), stderr=subprocess.DEVNULL) as process:
        assert process.wait(120) == -9
    assert (len(hub.uploaded), hub.files(REPO)) == (2, content(second))

    hub.mend()
    seamline.publish(first, REPO, allow_moved_splits=True)
    large = {data for name, data in content(first).items() if name.endswith((".tar", ".parquet"))}
    assert len(hub.uploaded) == len(set(hub.uploaded)) >= len(large)
    assert history(hub) == [{}, content(second), content(first)]


@pytest.mark.parametrize("fault", [429, 503, "drop", "lose reply"])
def test_every_kind_of_call_is_retried(hub, second, waits, fault):
    calls = ("/repos/create", "/set$", "/tree/", "/preupload/", "/batch", "^PUT", "/validate-yaml")
    for call in (*calls, "/commit/", "/resolve/", "/tag/"):
        hub.on(call, fault)
    hub.part_size = 50_000
    done = seamline.publish(second, REPO, tag="v1")
    assert history(hub) == [{}, content(second)]
    assert done.commit == hub.head(REPO, "v1")
    assert len(waits) >= 10
    assert fault != 429 or min(waits) >= 2  # the Hub's Retry-After


def test_an_outage_is_exit_3_and_shows_no_secret(hub, second, waits, caplog, tmp_path, monkeypatch):
    monkeypatch.setattr(logging.getLogger("huggingface_hub"), "propagate", True)
    hub.on("^PUT", 503, times=10_000)
    run = cli("publish", second, REPO, "--json")
    assert run.code == 3 and "Run it again to resume" in run.err
    assert history(hub) == [{}]
    assert "/lfs/" in caplog.text
    written = b"".join([*content(tmp_path).values(), *content(second).values()]).decode("latin-1")
    assert TOKEN not in run.out + run.err + caplog.text + written


@pytest.mark.parametrize("token", ["hf_wrongTokenOfTheUsualLength0000", "hf_withé_accent"])
def test_a_bad_token_is_named_as_the_cause_and_never_shown(hub, second, waits, monkeypatch, token):
    monkeypatch.setenv("HF_TOKEN", token)
    run = cli("publish", second, REPO)
    assert run.code == 2 and "hf auth login" in run.err
    assert token not in run.err + run.out and hub.repos == {}


def test_foreign_files_are_named_before_the_commit_and_stay(hub, first, second):
    hub.put_folder(REPO, first)
    theirs = {"NOTES.md": b"mine", "data/transitions-test-0000.parquet": b"edited since"}
    hub.commit(REPO, theirs | {"README.md": b"edited since"})
    named = cli("publish", second, REPO, "--dry-run", MOVING).err
    assert all(f"{name} is of no release" in named for name in (*theirs, "README.md"))
    assert cli("publish", second, REPO, "--json", MOVING).json["foreign"] == sorted(theirs)
    assert hub.files(REPO) == content(second) | theirs


def test_someone_elses_list_of_hashes_gives_no_right_to_delete(hub, second):
    sums = f"{hashlib.sha256(b'keep').hexdigest()}  keep.txt\n".encode()
    hub.commit(REPO, {"SHA256SUMS": sums, "provenance.json": b"{}", "keep.txt": b"keep"})
    assert seamline.publish(second, REPO).removed == []
    assert hub.files(REPO)["keep.txt"] == b"keep"


@pytest.mark.parametrize(
    ("files", "named"),
    [
        ({"parquet/train-0007.parquet": b"stray"}, "parquet/train-0007.parquet"),
        ({".gitignore": b"*.tar\n"}, "data/transitions-0000.tar"),
    ],
)
def test_what_would_give_readers_a_mixed_release_is_refused(hub, second, files, named):
    hub.commit(REPO, files)
    run = cli("publish", second, REPO)
    assert (run.code, hub.files(REPO)) == (1, files)
    assert named in run.err


def test_a_signature_stays_with_its_release_and_goes_with_it(hub, first, second, tmp_path):
    signed = shutil.copytree(second, tmp_path / "signed")
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / "key"], check=True)
    seamline.publish(second, REPO, tag="v1")
    assert cli("sign", signed, "--key", tmp_path / "key").code == 0
    assert seamline.publish(signed, REPO).added == ["SHA256SUMS.sig"]
    assert seamline.publish(second, REPO).removed == []
    assert "SHA256SUMS.sig" in seamline.publish(first, REPO, allow_moved_splits=True).removed


def test_a_tag_is_never_moved(hub, first, second):
    tagged = seamline.publish(first, REPO, tag="v1").commit
    hub.requests.clear()
    run = cli("publish", second, REPO, "--tag", "v1")
    assert (run.code, hub.count(WRITES)) == (2, 0) and "never moved" in run.err

    hub.on("/tag/", lambda: hub.repos[REPO].tags.update(v2=tagged))
    run = cli("publish", second, REPO, "--tag", "v2", MOVING)
    assert run.code == 2 and "v2 already names other content" in run.err
    assert hub.repos[REPO].tags == {"v1": tagged, "v2": tagged}


def test_wrong_bytes_on_the_hub_are_found_by_reading_back_and_never_tagged(hub, second):
    shard = (second / "data/transitions-0000.tar").read_bytes()
    hub.objects[hashlib.sha256(shard).hexdigest()] = shard[:-1] + b"x"
    for _ in range(2):  # the rerun has nothing to commit, and must fail too
        run = cli("publish", second, REPO, "--tag", "v1")
        assert run.code == 1 and "data/transitions-0000.tar: is served with" in run.err
    assert hub.repos[REPO].tags == {}
    assert cli("publish", second, REPO, "--no-download").code == 0


def test_a_release_that_changes_during_the_upload_is_not_committed(hub, release):
    hub.on("/batch", lambda: (release / "README.md").write_text("rebuilt"))
    run = cli("publish", release, REPO)
    assert run.code == 1 and "README.md" in run.err and history(hub) == [{}]


def test_a_damaged_release_never_reaches_the_hub(hub, release):
    (release / "extra.txt").write_text("stray")
    run = cli("publish", release, REPO)
    assert (run.code, hub.requests) == (1, []) and "extra.txt" in run.err


def test_private_makes_a_private_repository_and_refuses_a_public_one(hub, second):
    assert cli("publish", second, REPO, "--private").code == 0
    assert hub.repos[REPO].private
    hub.commit("me/open", {})
    run = cli("publish", second, "me/open", "--private")
    assert (run.code, hub.files("me/open")) == (2, {}) and "is public" in run.err


def test_a_pull_request_leaves_main_alone_and_is_never_opened_twice(hub, first, second, waits):
    hub.put_folder(REPO, first)
    done = cli("publish", second, REPO, "--create-pr", "--json", MOVING).json
    assert done["pull_request"].endswith("/discussions/1") and done["commit"] == hub.head(REPO, "refs/pr/1")
    assert (hub.files(REPO), hub.files(REPO, "refs/pr/1")) == (content(first), content(second))
    hub.on("/commit/", "lose reply")
    run = cli("publish", second, REPO, "--create-pr", MOVING)
    assert (run.code, len(hub.repos[REPO].requests)) == (3, 2) and "may have been opened" in run.err


def test_a_conflicting_licence_is_refused_unless_told_otherwise(hub, tmp_path):
    folder = small_release(tmp_path / "work", 2, license="cc-by-4.0", source={"license": "cc-by-nc-4.0"})
    run = cli("publish", folder, REPO)
    assert (run.code, hub.requests) == (1, []) and "forbids commercial use" in run.err
    run = cli("publish", folder, REPO, "--ignore-license")
    assert run.code == 0 and "forbids commercial use" in run.err


@pytest.mark.parametrize(
    "arguments",
    [
        ["set"],
        ["me/set/more"],
        ["me/set@v1"],
        ["hf://spaces/me/set"],
        [REPO, "--tag", "main"],
        [REPO, "--tag", "two words"],
        [REPO, "--tag", ""],
        [REPO, "--tag", "v1", "--create-pr"],
    ],
)
def test_bad_usage_is_exit_2_before_any_call(hub, second, arguments):
    assert (cli("publish", second, *arguments).code, hub.requests) == (2, [])


@pytest.mark.parametrize("flags", [[], ["--dry-run"]])
def test_a_card_that_the_hub_refuses_stops_it_before_anything_is_sent(hub, second, monkeypatch, flags):
    refusal = (400, {}, json.dumps({"errors": [{"message": '"license" must be one of'}]}).encode())
    monkeypatch.setitem(ROUTES, "POST /api/validate-yaml", lambda hub, call: refusal)
    run = cli("publish", second, REPO, *flags)
    assert run.code == 2 and '"license" must be one of' in run.err
    assert hub.count(WRITES) == 0


def test_a_change_of_split_is_refused_or_else_named_before_the_upload(hub, first, second):
    head = hub.put_folder(REPO, first)
    held_out = {row["uid"]: row["task"] for row in seamline.open_release(first) if row["split"] == "test"}
    expected = [("task", *set(held_out.values())), *(("uid", uid) for uid in held_out if uid < "u004")]
    for flags in ([], ["--dry-run"], ["--create-pr"]):
        run = cli("publish", second, REPO, *flags)
        assert (run.code, hub.count(WRITES)) == (1, 0)
        assert MOVING in run.err and f"{expected[1][1]}: test -> train" in run.err
    run = cli("publish", second, REPO, "--dry-run", "--json", MOVING)
    assert run.json["moved"] == [
        {"column": c, "value": v, "old": "test", "new": "train"} for c, v in expected
    ]
    assert f"`previous: hf://datasets/{REPO}@{head}`" in run.err and run.json["warnings"][0] in run.err
    assert hub.count(r"GET .*\.tar|GET .*/parquet/") == 0

    hub.on("/preupload/", 403)
    run = cli("publish", second, REPO, MOVING)
    assert run.code == 2 and "would change split" in run.err


def test_it_says_who_can_read_the_release_and_which_names_go_out(hub, tmp_path):
    rows = write_pairs(tmp_path, 3)
    write_csv(tmp_path / "pairs.csv", [row | {"email": "someone@example.org"} for row in rows])
    write_csv(
        tmp_path / "people.csv", [{"uid": r["uid"], "rater": f"rater-{r['uid']}", "score": 3} for r in rows]
    )
    write_csv(tmp_path / "model.csv", [{"uid": "u000", "rater": "a-model", "score": 3}])
    labels = [{"path": "people.csv", "by": "human"}, {"path": "model.csv", "by": "model"}]
    build(tmp_path, labels=labels, select={"count": 2, "buckets": 1})

    run = cli("publish", tmp_path / "out", REPO, "--dry-run")
    assert "me/set is public" in run.out and "email" in run.out and "`source.drop`" in run.out
    assert "rater-u000, rater-u001, rater-u002" in run.out and "a-model" not in run.out
    hub.commit(REPO, {}, private=True)
    hub.on("/preupload/", 403)
    run = cli("publish", tmp_path / "out", REPO)  # it says so before the upload
    assert "me/set is private" in run.out and "email" in run.out and "rater-u001" in run.out
    done = cli("publish", tmp_path / "out", REPO, "--json", "--no-download").json
    assert (done["public"], "email" in done["columns"], len(done["raters"])) == (False, True, 3)


def test_a_samples_own_stricter_licence_is_refused(hub, tmp_path):
    rows = write_pairs(tmp_path, 3)
    own = ["CC BY-NC 4.0", "cc-by-4.0", ""]
    write_csv(tmp_path / "pairs.csv", [row | {"license": cell} for row, cell in zip(rows, own, strict=True)])
    build(tmp_path, license="cc-by-4.0", source={"license": "cc-by-4.0"})
    run = cli("publish", tmp_path / "out", REPO)
    assert (run.code, hub.requests) == (1, []) and "cc-by-nc-4.0 for 1 sample: it forbids" in run.err
