"""The loopback Hub answers the real client, so the tests that rely on it mean something."""

from pathlib import Path

import pytest
from huggingface_hub import CommitOperationAdd, HfApi, HfFileSystem, snapshot_download
from huggingface_hub.errors import HfHubHTTPError

from fakes.hub_server import Hub


@pytest.mark.filterwarnings("ignore:Use 'content=:DeprecationWarning")
def test_the_real_client_uploads_in_parts_lists_in_pages_and_downloads(tmp_path):
    files = {f"data/{n}.tar": bytes([n]) * 2500 for n in range(9)} | {"README.md": b"hello"}
    with Hub(part_size=1000) as hub, hub.connected(tmp_path):
        api = HfApi()
        api.create_repo("me/set", repo_type="dataset")
        first = hub.head("me/set")

        def commit(files):
            additions = [CommitOperationAdd(name, data) for name, data in files.items()]
            return api.create_commit(
                "me/set", additions, commit_message="Add", repo_type="dataset", parent_commit=first
            )

        assert commit(files).oid == hub.head("me/set")
        with pytest.raises(HfHubHTTPError, match="412"):
            commit({"late.txt": b"late"})
        folder = Path(snapshot_download("me/set", repo_type="dataset"))
        assert {name: (folder / name).read_bytes() for name in files} == files == hub.files("me/set")
        with HfFileSystem().open("datasets/me/set/data/3.tar") as file:
            file.seek(2490)
            assert file.read() == b"\3" * 10
