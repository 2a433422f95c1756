import time

import pytest

from fakes.hub_server import Hub


@pytest.fixture
def hub(tmp_path):
    with Hub() as server, server.connected(tmp_path):
        yield server


@pytest.fixture
def waits(monkeypatch):
    """The pauses between retries, ours and the client's, recorded instead of slept."""
    recorded = []
    monkeypatch.setattr(time, "sleep", recorded.append)
    return recorded
