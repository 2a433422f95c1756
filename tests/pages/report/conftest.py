import pytest

from seamline.pages.report import playable
from support import small_release


@pytest.fixture(scope="session")
def sharded(tmp_path_factory):
    """A built release of six joins in three tars, whose report carries the audio of two. Read only."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(playable, "MAX_SAMPLES", 2)
        return small_release(tmp_path_factory.mktemp("sharded"), 6, release={"shard_mb": 0.2})
