import threading
from contextlib import ExitStack

import pytest

import seamline
from seamline.pages.rating.items import Study
from seamline.pages.rating.server import RatingServer
from seamline.pages.rating.sheet import Sheet
from support import small_release


@pytest.fixture(scope="session")
def four(tmp_path_factory):
    """A release of four samples, with its sources beside it. Read only."""
    return small_release(tmp_path_factory.mktemp("four"), 4)


@pytest.fixture
def study(four):
    return Study(seamline.open_release(four), None, 0)


@pytest.fixture
def serve(study, tmp_path):
    """Start a rating server on tmp_path/ratings.csv. Its `stop` ends it early."""
    with ExitStack() as stack:

        def start(study=study, port=0, rater=None, name="ratings.csv"):
            server = RatingServer(study, Sheet(tmp_path / name, study), rater, port)
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            server.stop = lambda: (server.shutdown(), server.server_close())
            stack.callback(server.stop)
            return server

        yield start
