import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from filterd.classifier import Classifier
from filterd.mail.limits import Depth
from filterd.policy.rules import RuleIndex, Tally
from filterd.rules.syntax import Rule
from filterd.schema import build
from filterd.verdict import Reason
from tests.rules.support import PASS, configured, ruling
from tests.support.mail import ham, message, spam

VERIFIED = f"Authentication-Results: {PASS}\r\n".encode() + ham()
WRAPPED = "https://eur01.safelinks.protection.outlook.com/?url=https%3A%2F%2Fa.pills.example%2F"

# A condition, what it holds for, and what it does not. A dict changes the envelope.
CASES = [
    ("recipient: bob@example.test", {"to": "Bob+x@Example.test"}, {"to": "jobob@example.test"}),
    ("recipient: example.test", {"to": "a@sub.example.test"}, {"to": "a@anexample.test"}),
    ("recipient: bob@example.test", {"to": "robert@example.test"}, {"to": "cat@example.test"}),
    ("sender: example.org", ham(), message(From='"ann@example.org" <x@example.net>')),
    ("sender: [a@b.example, ann@example.org]", ham(), spam()),
    ("sender: bücher.example", message(From="a@xn--bcher-kva.example"), ham()),
    ("verified: true", VERIFIED, ham()),
    ("verified: true", VERIFIED, VERIFIED.replace(b"mx.example.test", b"mx.example.net")),
    ("verified: false", ham(), VERIFIED),
    ("envelope_sender: '<>'", {"sender": ""}, {"sender": None}),
    ("envelope_sender: example.net", {"sender": "A@Example.net"}, {"sender": "a@example.org"}),
    ("client: 192.0.2.0/25", {"client": "192.0.2.127"}, {"client": "192.0.2.128"}),
    ("client: '2001:db8::/48'", {"client": "2001:db8::1"}, {"client": "192.0.2.1"}),
    ("direction: outgoing", {"client": "192.0.2.1", "login": "bob"}, {"client": "192.0.2.1"}),
    ("header: {X-Mailer: '^mäss'}", message(X_Mailer="MÄSS 1"), message(X_Mailer="no mäss")),
    ("header: {List-Id: ''}", message(List_Id="<a.example>"), message("List-Id: in the body")),
    ("header: {X-A: two}", b"X-A: one\r\nx-a: two\r\n" + ham(), b"X-AB: two\r\n" + ham()),
    ("subject: '^größe'", message(subject="GRÖßE 44"), message("größe")),
    (
        "subject: '当選！ Rolex™…'",
        message(subject="当選！ Rolex™…"),
        message(subject="当選! RolexTMxyz"),
    ),
    ("text: 'new iban'", message("my new\r\n   IBAN is"), message(X_Note="new iban")),
    ("text: 'new iban'", message(html="<p>n<b>e</b>w&nbsp;i&#8203;ban"), message("newiban")),
    ("text: 'new iban'", message(html="new <i style='display:none'>x</i>iban"), ham()),
    ("text: 'new iban'", message(attach=[("a.txt", b"Use my new IBAN")]), ham()),
    ("link_domain: pills.example", message(WRAPPED), message("http://pills.example.org/")),
    (
        "link_domain: pills.example",
        message(html="<a href='http://u:p@PILLS.example.:80/'>x</a>"),
        message(html="<a href='http://pills.example@example.org/'>x</a>"),
    ),
    (
        r"attachment_name: '\.docm$'",
        message(attach=[("Résumé.DOCM", b"x")]),
        message(attach=[("a.docm.txt", b"x")]),
    ),
    ("attachment_type: octet-stream", message(attach=[("a", b"x")]), ham()),
    ("attachment_type: pdf", message(attach=[("a.bin", b"%PDF-1.4\n")]), ham()),
    ("test: [text_spam, LURE]", spam(), ham()),
    ("all_tests: [TEXT_SPAM, SHOUTING]", spam(), message(subject="READ THE SECOND DRAFT NOW")),
    ("points_from: 5", spam(), ham()),
    ("points_below: 5", ham(), spam()),
    ("sender: example.org, subject: draft", ham(), message(subject="Lunch")),
]


@pytest.mark.parametrize(("condition", "holding", "other"), CASES, ids=lambda it: str(it)[:20])
def test_each_condition(classifier, condition, holding, other):
    config = configured(
        f"rules: [{{name: IF, when: {{{condition}}}, points: 0}},"
        f" {{name: ELSE, unless: {{{condition}}}, points: 0}}]",
        aliases={"bob@example.test": ["robert@example.test"]},
    )
    for case, expected in ((holding, "IF"), (other, "ELSE")):
        arguments = {"raw": ham()} | (case if isinstance(case, dict) else {"raw": case})
        assert ruling(classifier, config, **arguments).verdict.rules == (expected,)


def test_a_pattern_that_would_backtrack_for_ever_does_not(classifier):
    config = configured("rules: [{name: SLOW, when: {text: '(a+)+$'}, points: 1}]")
    started = time.process_time()
    assert not ruling(classifier, config, message("a" * 90_000 + "!")).verdict.rules
    assert time.process_time() - started < 20


NAMES = [f"R{number}" for number in range(8)]
CONDITIONS = st.fixed_dictionaries(
    {},
    optional={
        "subject": st.lists(st.sampled_from("abc"), min_size=1, max_size=2),
        "test": st.lists(st.sampled_from(NAMES), min_size=1, max_size=2),
        "all_tests": st.lists(st.sampled_from(NAMES), min_size=1, max_size=2),
        "points_from": st.integers(0, 3),
    },
)


@given(st.lists(st.tuples(CONDITIONS, st.lists(CONDITIONS, max_size=1)), max_size=8), st.data())
def test_the_index_fires_what_trying_each_rule_in_turn_would(given_rules, data):
    rules = [
        build(
            Rule,
            {"name": name} | {key: it for key, it in (("when", when), ("unless", unless)) if it},
        )
        for name, (when, unless) in zip(NAMES, given_rules, strict=False)
    ]
    traits = {("subject", it) for it in data.draw(st.sets(st.sampled_from("abc")))}
    expected = []
    for rule in rules:
        if rule.fires_for(traits | {("test", it) for it in expected}, len(expected)):
            expected.append(rule.name.name)
    tally = Tally([], {})
    for rule in RuleIndex(rules).firing(traits, tally):
        tally.add(Reason(rule.name.name, 1, ""))
    assert [reason.name for reason in tally.reasons] == expected


def test_hurried_mail_still_shows_its_attachments_names_and_types():
    when = r"{attachment_name: '\.exe$', attachment_type: octet-stream}"
    classifier = Classifier(configured(f"rules: [{{name: EXE, when: {when}, points: 1}}]"))
    hurried = classifier.assess([message(attach=[("a.exe", b"MZ")])], depth=Depth.PLAIN_TEXT)
    assert classifier.conclude(hurried)[0].rules == ("EXE",)
