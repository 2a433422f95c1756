import os
import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Set before any library reads them: two test processes share the cores, and `datasets` counts downloads.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ["HF_UPDATE_DOWNLOAD_COUNTS"] = "0"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _session_cache(tmp_path_factory):
    """No test reads or fills the user's own caches. A test that counts work passes a cache of its own."""
    os.environ["SEAMLINE_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def _no_lazy_speechbrain():
    """Hypothesis looks into every module, which makes speechbrain's lazy ones import what is absent."""
    for name, module in list(sys.modules.items()):
        if type(module).__module__.startswith("speechbrain"):
            del sys.modules[name]


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("SEAMLINE_TEST_DATA") or Path(__file__).parents[2] / "shared" / "data")
    if not folder.is_dir():
        pytest.skip("the real speech is absent: put it in ../shared/data, or set SEAMLINE_TEST_DATA")
    return folder


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """A small model-free release, to read only. Its sources and recipe lie beside it."""
    import support

    return support.small_release(tmp_path_factory.mktemp("built"))


@pytest.fixture
def release(built, tmp_path):
    """A copy of `built` that a test may damage."""
    return Path(shutil.copytree(built, tmp_path / "release"))


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    from support import chromium

    with sync_playwright() as playwright, chromium(playwright) as launched:
        yield launched


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    from firefox import started

    with started(tmp_path_factory.mktemp("firefox")) as browser:
        yield browser
