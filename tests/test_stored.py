"""What an earlier release stored must open in this one. Add to tests/stored; never remake it."""

import shutil
from pathlib import Path

import pytest

from filterd import Classifier, Config, load_config
from filterd.mailboxes.sources import fail
from filterd.state.quarantine import Quarantine
from tests.support.mail import ham, spam


@pytest.fixture
def state(tmp_path):
    return shutil.copytree(Path(__file__).parent / "stored" / "1", tmp_path / "state")


def test_config(state):
    assert load_config(state / "config.yaml").proxy.listen.port == 10025


def test_learned_state(state):
    classifier = Classifier(Config(state_dir=state))
    assert classifier.classify([ham()])[0].reasons[0].name == "LEARNED_SPAM"
    assert classifier.teach(classifier.lessons([ham()], "spam")) == {"known": 1}


def test_quarantine(state):
    (entry,) = Quarantine(state).entries(fail)
    with Quarantine(state).open(entry.id) as (held, raw):
        assert (held.envelope.recipients, raw) == (["bob@example.test"], spam())
