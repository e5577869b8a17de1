import pytest

from filterd.classifier import Classifier
from tests.rules.support import configured


@pytest.fixture(scope="package")
def classifier(tmp_path_factory):
    state = str(tmp_path_factory.mktemp("untaught"))
    identity = "{trusted_authserv_ids: [mx.example.test], own_domains: [example.test]}"
    return Classifier(configured(identity, state_dir=state))
