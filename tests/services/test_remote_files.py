import os
import pickle
import random
import shutil
import time
import traceback

import pytest

import seamline
from corpora import write
from fakes.file_servers import KEY, SECRET, s3_server, web_server
from seamline.engine.store import Store
from seamline.errors import InputError, ServiceError
from seamline.io.files import FileTree
from seamline.services import remote_files, retry
from seamline.services.locations import open_tree, shown
from support import write_recordings

NAMES = [*(f"ann/{number}.wav" for number in range(9)), "b ö&b/50% #1?.wav", "metadata.csv", ".git/x"]
BIG = random.Random(0).randbytes(3 << 20)


@pytest.fixture(autouse=True)
def _no_waits(monkeypatch):
    monkeypatch.setattr(retry, "FIRST_BACKOFF_S", 0.001)


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "cache")


@pytest.fixture
def corpus(tmp_path):
    for name in NAMES:
        write(tmp_path / "served/corpus" / name, name)
    (tmp_path / "served/big.bin").write_bytes(BIG)
    return tmp_path / "served/corpus"


@pytest.fixture
def web(corpus):
    with web_server(corpus.parent) as server:
        yield server


@pytest.fixture
def s3(monkeypatch):
    with s3_server(monkeypatch) as server:
        yield server


def contents(tree):
    folder = tree.fetch(tree)
    return {name: (folder / name).read_bytes() for name in tree}


def fetched(url, store):
    tree = open_tree(url, store)
    return tree.path(tree.chosen).read_bytes()


def test_a_web_folder_is_fetched_once_and_again_where_it_changed(web, corpus, store):
    assert contents(open_tree(f"{web.url}/corpus", store)) == contents(FileTree.of(corpus))
    web.requests.clear()
    os.utime(write(corpus / "ann/1.wav", "ann/X.wav"), (0, 0))
    assert contents(open_tree(f"{web.url}/corpus/", store)) == contents(FileTree.of(corpus))
    assert web.downloads() == ["/corpus/ann/1.wav"]


def test_a_page_of_links_leads_to_no_other_folder(web, corpus, store):
    links = ["?C=N;O=D", "../", "/big.bin", "%2e%2e/big.bin", "//127.0.0.1:1/corpus/x.wav", "./metadata.csv"]
    write(corpus / "index.html", *(f'<a class="x" href="{link}">' for link in [*links, "/corpus/ann/"]))
    assert list(open_tree(f"{web.url}/corpus/", store)) == [*NAMES[:9], "metadata.csv"]


def test_a_file_with_no_version_is_never_taken_from_an_earlier_run(web, corpus, store):
    web.dated = False
    assert fetched(f"{web.url}/corpus/metadata.csv", store) == b"metadata.csv\n"
    write(corpus / "metadata.csv", "METADATA.CSV")
    assert fetched(f"{web.url}/corpus/metadata.csv", store) == b"METADATA.CSV\n"


@pytest.mark.parametrize("ranges", [True, False])
def test_a_download_outlives_dropped_connections(web, store, ranges):
    web.ranges, web.cuts, web.after_sending = ranges, [1 << 20, 0, 1 << 19], lambda: time.sleep(0.05)
    assert fetched(f"{web.url}/big.bin", store) == BIG
    assert not web.cuts and any(span for _, _, span in web.requests)


def test_a_stopped_download_resumes_in_the_next_run(web, store):
    web.cuts, web.after_sending = [1 << 20, *[0] * 5], lambda: time.sleep(0.05)
    with pytest.raises(ServiceError, match="Run it again to resume"):
        fetched(f"{web.url}/big.bin", store)
    web.requests.clear()
    assert fetched(f"{web.url}/big.bin", store) == BIG
    assert [bool(span) for verb, _, span in web.requests if verb == "GET"] == [True]


def test_pieces_of_two_versions_are_never_joined(web, corpus, store):
    def replace():
        web.after_sending = lambda: None
        time.sleep(0.05)
        (corpus.parent / "big.bin").write_bytes(BIG[::-1])
        os.utime(corpus.parent / "big.bin", (0, 0))

    web.cuts, web.after_sending = [1 << 20], replace
    with pytest.raises(ServiceError, match="changed while it was read"):
        fetched(f"{web.url}/big.bin", store)
    assert fetched(f"{web.url}/big.bin", store) == BIG[::-1]


def test_an_archive_at_an_address_with_no_suffix_and_a_folder_inside_one(web, corpus, store):
    packed = shutil.make_archive(corpus, "zip", corpus.parent, "corpus")
    shutil.copy(packed, corpus.parent / "download")
    assert contents(open_tree(f"{web.url}/download?id=3", store)) == contents(FileTree.of(corpus))
    assert contents(open_tree(f"{web.url}/corpus.zip/ann?id=3", store)) == contents(
        FileTree.of(corpus / "ann")
    )


@pytest.mark.parametrize(
    ("status", "error", "said"),
    [(403, InputError, "refused"), (404, InputError, "does not exist"), (503, ServiceError, "HTTP 503")],
)
def test_a_password_and_a_signature_are_sent_and_never_shown(web, corpus, store, caplog, status, error, said):
    web.login = "ann:hush/word"
    url = web.url.replace("//", "//ann:hush%2Fword@") + "/corpus?sig=hushed"
    tree = open_tree(url, store)
    assert contents(tree) == contents(FileTree.of(corpus))
    assert all(path.endswith("?sig=hushed") for _, path, _ in web.requests)
    assert b"hush" not in pickle.dumps(tree["metadata.csv"])
    web.status = status
    with pytest.raises(error, match=said) as caught:
        open_tree(url, store)
    stored = [f"{path}{path.read_bytes() if path.is_file() else ''}" for path in store.root.rglob("*")]
    assert "hush" not in "".join([*traceback.format_exception(caught.value), caplog.text, *stored])


@pytest.mark.parametrize(
    ("url", "public"),
    [
        ("s3://key:ab/cd+e@bucket/x", "s3://bucket/x"),
        ("https://ann:p@ss@host:81/a@b.zip?sig=1#x", "https://host:81/a@b.zip"),
        ("https://ann:p?s#s@host/a.zip", "https://host/a.zip"),
        ("http://[::1]:80/a@b", "http://[::1]:80/a@b"),
    ],
)
def test_an_address_as_it_is_shown(url, public):
    assert shown(url) == public


def test_an_unknown_protocol_is_bad_input(store):
    with pytest.raises(InputError, match="Cannot open nosuch://host/x: Protocol not known"):
        open_tree("nosuch://ann:hush@host/x", store)


def test_a_bucket_is_listed_in_pages_and_fetched_once(s3, corpus, store):
    s3.upload(corpus / "metadata.csv", "corpus-2/other.csv")
    for marker in ("corpus/", "corpus/ann/", "corpus/ann"):
        s3.client.put_object(Bucket="corpora", Key=marker, Body=b"")
    url = s3.upload(corpus, "corpus")
    s3.drops = [False, False, True, False, False, False, True]
    assert contents(open_tree(url, store)) == contents(FileTree.of(corpus))
    assert not s3.drops and sum("continuation-token" in path for _, path, _ in s3.requests) >= 2
    s3.upload(write(corpus / "ann/1.wav", "ann/X.wav"), "corpus/ann/1.wav")
    assert contents(open_tree(url + "/", store)) == contents(FileTree.of(corpus))
    assert s3.downloads() == ["/corpora/corpus/ann/1.wav"]


def test_a_large_object_comes_in_ranges(s3, corpus, store, monkeypatch):
    monkeypatch.setattr(remote_files, "RANGE_BYTES", 1 << 20)
    url = s3.upload(corpus.parent / "big.bin", "big.bin")
    s3.drops = [False, True]
    assert fetched(url, store) == BIG
    assert [int(span[6:].split("-")[0]) >> 20 for _, _, span in s3.requests if span] == [0, 1, 1, 2]


def test_with_no_key_a_public_object_is_read_and_no_role_is_looked_up(s3, corpus, store, monkeypatch):
    from aiobotocore.credentials import AioInstanceMetadataProvider
    from botocore.credentials import InstanceMetadataProvider

    public = s3.upload(corpus / "metadata.csv", "public.csv", ACL="public-read")
    private = s3.upload(corpus / "metadata.csv", "private.csv")
    asked = []
    # Replaced first, so that even a faulty client asks no other address.
    for provider in (InstanceMetadataProvider, AioInstanceMetadataProvider):
        monkeypatch.setattr(provider, "load", lambda self: asked.append(self))
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    assert fetched(public, store) == b"metadata.csv\n"
    with pytest.raises(InputError, match=r"private\.csv was refused\. Set AWS_ACCESS_KEY_ID"):
        fetched(private, store)
    assert not asked


def test_what_is_wrong_with_a_bucket_is_bad_input(s3, store):
    cases = {
        "s3://corpora/nothing": "s3://corpora/nothing does not exist",
        "s3://corpora/nothing/": "holds no files",
        "s3://no-bucket/x.zip": "does not exist",
        f"s3://{KEY}:{SECRET}@corpora/x": "The address of s3://corpora/x cannot hold its keys",
    }
    for url, said in cases.items():
        with pytest.raises(InputError, match=said):
            list(open_tree(url, store))


def test_a_recipe_that_holds_a_password_is_readable_only_by_its_owner(web, corpus, tmp_path, monkeypatch):
    monkeypatch.setenv("SEAMLINE_CACHE", str(tmp_path / "cache"))
    write_recordings(corpus.parent / "speech", 2, 1, seconds=0.5)
    web.login = "ann:hush"
    url = web.url.replace("//", "//ann:hush@") + "/speech"
    seamline.init(url, license="cc0-1.0", builder="clips", models="none", output=tmp_path / "r.yaml")
    assert "hush" in (tmp_path / "r.yaml").read_text() and (tmp_path / "r.yaml").stat().st_mode & 0o077 == 0
