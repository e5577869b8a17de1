import pytest

from tests.imap.support import SPECIAL_USE, Mailbox, Tap
from tests.support.lab import Dovecot


@pytest.fixture(scope="module")
def dovecot(shared_folder):
    with Dovecot(shared_folder, SPECIAL_USE) as running:
        yield running


@pytest.fixture
def tap(dovecot):
    with Tap(dovecot.imap_port) as running:
        yield running


@pytest.fixture
def box(dovecot, tap, tmp_path):
    return Mailbox(dovecot, tmp_path, tap.port)
