"""A release with more files than one commit can take."""

import hashlib

import pytest

import seamline
from fakes.hub_server import USER
from seamline.errors import ServiceError
from seamline.services.hub.remote import HubRepo
from seamline.versions.publish import pull_request, transfer
from seamline.versions.publish.changes import Changes, Payload
from support import cli

pytestmark = pytest.mark.filterwarnings("ignore:Use 'content=:DeprecationWarning")

REPO = "me/set"


def content(folder):
    return {p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def seen_on_main(hub):
    return [hub.files(REPO, commit) for commit in hub.repos[REPO].history()]


def statuses(hub):
    return [discussion.status for discussion in hub.repos[REPO].discussions.values()]


def test_a_thousand_shards_replace_a_thousand_others_in_one_step(hub, tmp_path, monkeypatch, waits):
    def shards(numbers):
        names = ("data/clips-{:04d}.tar", "data/clips-{:04d}.parquet", "parquet/train-{:04d}.parquet")
        return {name.format(number): b"%d" % (number % 7) for number in numbers for name in names}

    old, new = shards(range(1000)), shards(range(1000, 2000)) | {"SHA256SUMS": b"new"}
    for name, data in new.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(data)
    payload = Payload(tmp_path, {name: hashlib.sha256(data).hexdigest() for name, data in new.items()})
    hub.page_size, parent = 1000, hub.commit(REPO, old)
    arguments = HubRepo(REPO), payload, Changes(sorted(new), sorted(old)), parent, "Publish", False

    with monkeypatch.context() as patch, pytest.raises(ServiceError, match="504"):
        patch.setattr(pull_request, "FILES_PER_COMMIT", 10_000)
        patch.setattr("seamline.services.hub.calls.RETRIES", 0)
        transfer.commit(*arguments)
    hub.files_in_time = 100
    assert transfer.commit(*arguments) == (hub.head(REPO), None)
    assert seen_on_main(hub) == [{}, old, new]


@pytest.fixture
def large(built, hub, monkeypatch):
    """With these limits, the small release takes several commits."""
    monkeypatch.setattr(pull_request, "FILES_PER_COMMIT", 12)
    monkeypatch.setattr(pull_request, "_FEWEST_FILES", 3)
    hub.page_size, hub.files_in_time = 1000, 12
    hub.commit(REPO, {})
    return built


def test_it_is_merged_read_back_and_tagged(hub, large):
    done = seamline.publish(large, REPO, tag="v1")
    assert hub.commits_taken[REPO] > 1 and seen_on_main(hub) == [{}, {}, content(large)]
    assert (done.commit, done.pull_request, statuses(hub)) == (hub.head(REPO, "v1"), None, ["merged"])


def test_create_pr_leaves_it_open(hub, large):
    done = seamline.publish(large, REPO, create_pr=True, download=False)
    assert (hub.files(REPO), hub.files(REPO, done.commit), statuses(hub)) == ({}, content(large), ["open"])
    assert done.pull_request.endswith("/discussions/1")


def test_commits_shrink_until_the_hub_takes_them_in_time(hub, large, waits):
    hub.files_in_time = 4
    seamline.publish(large, REPO, download=False)
    assert seen_on_main(hub)[2:] == [content(large)]


@pytest.mark.parametrize("fault", [429, 503, "lose reply"])
def test_every_call_is_retried_and_none_takes_effect_twice(hub, large, waits, fault):
    for call in ("/whoami", "GET .*/discussions$", "POST .*/discussions$", "/status", "/merge"):
        hub.on(call, fault)
    hub.on("/commit/", fault, times=3)
    done = seamline.publish(large, REPO, download=False)
    assert (seen_on_main(hub)[2:], statuses(hub), done.commit) == (
        [content(large)],
        ["merged"],
        hub.head(REPO),
    )


def test_a_rerun_goes_on_in_the_same_pull_request(hub, large, waits):
    hub.on("/commit/", 429, skip=1, times=10_000)
    assert (cli("publish", large, REPO).code, hub.files(REPO), statuses(hub)) == (3, {}, ["draft"])
    hub.mend()
    assert cli("publish", large, REPO, "--no-download").code == 0
    assert (hub.files(REPO), statuses(hub)) == (content(large), ["merged"])
    assert hub.commits_taken[REPO] == -(-len(content(large)) // 12)


@pytest.mark.parametrize("moment", ["/commit/", "/status", "/merge"])
def test_another_release_that_arrives_meanwhile_is_not_overwritten(hub, large, waits, moment):
    hub.on(moment, lambda: hub.commit(REPO, {"SHA256SUMS": b"theirs"}))
    run = cli("publish", large, REPO)
    assert run.code == 3 and "Someone else committed" in run.err
    assert (hub.files(REPO), statuses(hub)) == ({"SHA256SUMS": b"theirs"}, ["closed"])


def test_only_the_users_own_pull_request_is_resumed_and_only_with_the_releases_changes(hub, large, waits):
    hub.on("/commit/", 403)
    assert cli("publish", large, REPO).code == 2
    repo = hub.repos[REPO]
    repo.commit({"extra.txt": hub._blob("extra.txt", b"added")}, "refs/pr/1")
    run = cli("publish", large, REPO)
    assert (run.code, hub.files(REPO)) == (1, {}) and "extra.txt" in run.err

    repo.discussions[1].author = f"not-{USER}"
    assert cli("publish", large, REPO, "--no-download").code == 0
    assert (hub.files(REPO), statuses(hub)) == (content(large), ["draft", "merged"])
