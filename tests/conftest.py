import os

import hypothesis
import pytest
from postgres import Postgres, find_binaries

pytest.register_assert_rewrite("support", "running")

from support import Clinic, unavailable  # noqa: E402

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=40
)
hypothesis.settings.load_profile("seeded")

# No test may find its way to a real archive.
os.environ.pop("PACI_DATABASE_URL", None)
os.environ.pop("PACI_HOME", None)


@pytest.fixture(scope="session")
def postgres():
    if not (binaries := find_binaries()):
        unavailable("PostgreSQL is not installed, so its tests did not run")
    with Postgres(binaries) as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def new_url(request):
    """Makes a new database of each kind in turn, and gives its URL; None is the default SQLite."""
    return (
        request.getfixturevalue("postgres").new_database
        if request.param != "sqlite"
        else lambda: None
    )


@pytest.fixture
def new_clinic(tmp_path_factory):
    made = []

    def make(url=None):
        made.append(Clinic(tmp_path_factory.mktemp("clinic"), url))
        return made[-1]

    yield make
    for clinic in made:
        clinic.close()


@pytest.fixture
def clinic(new_clinic, new_url):
    """On each database."""
    return new_clinic(new_url())
