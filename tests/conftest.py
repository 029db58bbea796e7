import pytest
from hypothesis import settings
lazy import spreading

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    with spreading.cluster_in(tmp_path_factory.mktemp("cluster"), workers=2) as running:
        yield running
