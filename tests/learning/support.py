from filterd.classifier import Classifier
from filterd.config import Config
from filterd.schema import build
from tests.support.mail import message

BOB, CAT, DAN, EVE = (f"{name}@example.test" for name in ("bob", "cat", "dan", "eve"))
TRUSTING = {"trusted_authserv_ids": ["mx.example.test"]}

_PITCH = (
    "I had a look at the allotment society's minutes and wondered whether the committee would "
    "like to hear about our compost tumblers. Could I call in on {}?"
)


def campaign(day, sender="Tom <tom@tumblers.example>"):
    """Good mail to the shipped model."""
    return message(
        _PITCH.format(day), "Compost", From=sender, Message_ID=f"<{day}@tumblers.example>"
    )


def site(folder, **settings):
    return Classifier(build(Config, {"state_dir": str(folder)} | settings))


def arrived(raw, client="192.0.2.7", dmarc=None, domain=None):
    """As the site's server delivers it."""
    results = f"Authentication-Results: mx.example.test; dmarc={dmarc} header.from={domain}\r\n"
    received = f"Received: from a.example.net (a.example.net [{client}]) by mx.example.test\r\n"
    return (results * bool(dmarc) + received).encode() + raw


def names_of_tests(classifier, raw, user=None):
    return set(classifier.classify([raw], user=user)[0].tests)
