import os
from pathlib import Path

import pytest
from hypothesis import settings

from support.models import Models

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def test_data():
    folder = os.environ.get("MEMREPRO_TEST_DATA")
    if not folder:
        pytest.skip("needs real datasets and published results: set MEMREPRO_TEST_DATA to their folder")
    return Path(folder).resolve()


@pytest.fixture(autouse=True)
def private_cache(request, tmp_path_factory, monkeypatch):
    """Tests of real services share the user's cache, since it holds gigabytes. The rest get their own."""
    if not any(
        request.node.get_closest_marker(name) for name in ("services", "containers", "llamacpp", "install")
    ):
        monkeypatch.setenv("MEMREPRO_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture
def models():
    with Models() as provider:
        yield provider
