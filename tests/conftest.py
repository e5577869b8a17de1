import os
import shutil
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from filterd.classifier import Classifier
from filterd.config import Config
from tests.support.browser import Browser
from tests.support.offline import is_offline
from tests.support.postgresql import Postgresql

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_configure(config):
    if not is_offline() and not os.environ.get("FILTERD_TEST_ONLINE"):
        raise pytest.UsageError(
            "the tests keep off the network by making a namespace with only loopback, which this "
            "system does not allow. Run them as root, in a container with no network, or with "
            "FILTERD_TEST_ONLINE=1, which lets the programs that they start ask your resolver."
        )


@pytest.fixture(autouse=True)
def private_state(tmp_path, monkeypatch):
    """No test reads or writes the state or settings of whoever runs it."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "xdg-state"))
    for name in ("STATE_DIRECTORY", "FILTERD_CONFIG", "NOTIFY_SOCKET"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def classifier(tmp_path_factory):
    """The shipped model, with nothing learned."""
    return Classifier(Config(state_dir=tmp_path_factory.mktemp("untaught")))


def _open_folder():
    """Like tmp_path, but other users, such as the mail servers', can reach into it."""
    folder = Path(tempfile.mkdtemp(prefix="filterd-test-"))
    folder.chmod(0o755)
    yield folder
    shutil.rmtree(folder, ignore_errors=True)


open_folder = pytest.fixture(_open_folder, name="open_folder")
shared_folder = pytest.fixture(_open_folder, name="shared_folder", scope="module")


@pytest.fixture(scope="session")
def postgresql():
    for folder in _open_folder():
        with Postgresql(folder) as server:
            yield server


@pytest.fixture(scope="session")
def chromium(tmp_path_factory):
    with closing(Browser(tmp_path_factory.mktemp("profile"))) as browser:
        yield browser


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request):
    """The setting, for each kind."""
    is_shared = request.param == "postgresql"
    return request.getfixturevalue("postgresql").new_database() if is_shared else None
