import pytest

from filterd.classifier import Classifier
from filterd.config import Config
from filterd.training.recorded import RECEIVER, with_receiver_named
from tests.support.mail import message

PASS = "dkim=pass\r\n header.d=example.org"


@pytest.mark.parametrize(
    ("fields", "proved"),
    [
        ([f"mx.a.example 1; {PASS}"], "example.org"),
        ([f"spf=none (no record); {PASS}"], "example.org"),
        (["mx.a.example; spf=none", f"mx.a.example; {PASS}"], "example.org"),
        (["mx.a.example; spf=none", f"forger.example; {PASS}"], None),
        ([], None),
    ],
)
def test_only_the_receiving_server_s_results_are_taken_as_verified(fields, proved):
    raw = "".join(f"Authentication-Results: {it}\r\n" for it in fields).encode() + message()
    classifier = Classifier(Config(trusted_authserv_ids=(RECEIVER,)))
    assert classifier.classify([with_receiver_named(raw)])[0].identity.proved == proved
