import json

import pytest

from filterd.users import SITE
from tests.rules.support import BOB, PASS, configured, ruling
from tests.support.lab import snippet
from tests.support.mail import gtube, ham, message, spam
from tests.support.processes import filterd

CAT = "cat@example.test"
FORGED = message(
    From="Boss <boss@example.test>", Authentication_Results="mx.example.test; dmarc=fail"
)


def test_points_are_added_under_the_rules_name_and_can_be_overridden(classifier):
    usual = ruling(classifier, configured(""), spam()).verdict
    config = configured(
        """
        test_points: {text_spam: 1, MINE: 2}
        rules:
          - {name: CATS, when: {recipient: cat@example.test}, test_points: {MINE: -3}}
          - {name: MINE, description: it is mine, points: 9}
        """
    )
    rest = usual.points - next(it.points for it in usual.reasons if it.name == "TEXT_SPAM")
    for user, mine in ((BOB, 2), (CAT, -3)):
        verdict = ruling(classifier, config, spam(), user).verdict
        assert ("MINE", mine, "it is mine") in verdict.reasons
        assert verdict.points == pytest.approx(rest + 1 + mine)
        assert "MINE" in dict(verdict.headers())["X-Spam-Status"]


def test_the_first_rule_to_give_a_setting_decides_it(classifier):
    config = configured(
        """
        actions: {subject_prefix: '[SPAM]', quarantine_points: 10}
        rules:
          - {name: BOB, when: {recipient: bob@example.test}, required_points: 9}
          - name: DOMAIN
            when: {recipient: example.test}
            required_points: 3
            actions: {quarantine_points: null}
        """
    )
    rulings = [ruling(classifier, config, ham(), to) for to in (BOB, CAT, "dan@example.net")]
    assert [it.verdict.required_points for it in rulings] == [9, 3, 5]
    assert [it.actions.quarantine_points for it in rulings] == [None, None, 10]
    assert {it.actions.subject_prefix for it in rulings} == {"[SPAM]"}


def test_gtube_comes_before_a_rule_and_a_rule_before_the_lists(classifier):
    config = configured(
        """
        block: [example.net]
        rules:
          - {name: OPEN, when: {recipient: bob@example.test}, verdict: allow}
          - {name: SHUT, when: {subject: '.'}, verdict: block}
        """
    )
    assert not ruling(classifier, config, spam()).verdict.is_spam
    assert ruling(classifier, config, gtube()).verdict.is_spam
    assert ruling(classifier, config, ham(), CAT).verdict.is_spam


@pytest.mark.parametrize(
    ("lists", "is_spam"),
    [
        ({SITE: {"example.org": "block"}}, True),
        ({SITE: {"example.org": "block"}, BOB: {"example.org": "allow"}}, False),
        ({SITE: {"ann@example.org": "block"}, BOB: {"example.org": "allow"}}, True),
        ({CAT: {"example.org": "block"}}, False),
    ],
)
def test_the_closest_entry_wins_and_of_equals_the_users(classifier, lists, is_spam):
    raw = f"Authentication-Results: {PASS}\r\n".encode() + ham()
    assert ruling(classifier, configured(""), raw, lists=lists).verdict.is_spam == is_spam


def test_neither_a_high_threshold_nor_a_click_admits_a_forgery(classifier):
    config = configured("rules: [{name: LAX, required_points: 50}]")
    lists = {BOB: {"boss@example.test": "allow unauthenticated"}}
    assert ruling(classifier, config, FORGED, lists=lists, client="192.0.2.1").verdict.is_spam


def test_postmaster_and_abuse_get_their_mail_unless_a_rule_names_them(classifier):
    config = configured(
        """
        actions: {quarantine_points: 5, reject_points: 9}
        rules:
          - {name: DOMAIN, when: {recipient: example.test}, actions: {reject_points: 8}}
          - {name: NAMED, when: {recipient: abuse@example.test}, actions: {quarantine_points: 7}}
        """
    )
    for address, expected in {
        "Postmaster": (None, None),
        "POSTMASTER+x@example.test": (None, None),
        "abuse@example.net": (None, None),
        "abuse@example.test": (7, None),
        "abuser@example.test": (5, 8),
    }.items():
        verdict, actions, _ = ruling(classifier, config, gtube(), address)
        assert verdict.is_spam and (actions.quarantine_points, actions.reject_points) == expected


def test_explain_shows_the_rules_of_the_manuals_first_example(tmp_path):
    (config := tmp_path / "c.yaml").write_text(snippet("rules.md", "SALES_INBOX"))
    raw = message("Please update my direct\r\ndeposit before Friday.")
    command = ("explain", "-", "--config", config, "--user", "sales@example.org")
    details = json.loads(filterd(*command, "--format=json", stdin=raw).stdout)
    assert (details["rules"], details["required_points"]) == (["SALES_INBOX", "PAYROLL_CHANGE"], 8)
    text = filterd(*command, stdin=raw).stdout.decode()
    assert "a stranger asks to change bank details" in text
    assert "SALES_INBOX" in text.partition("Rules that fired")[2]


@pytest.mark.parametrize(
    ("arguments", "rules"),
    [
        ({"raw": spam(), "to": "help@example.org"}, "HELPDESK_TAKES_ALL"),
        ({"raw": message(From="scanner@example.org"), "client": "192.0.2.3"}, "SCANNER"),
        ({"raw": message(subject="Lottery", X_Mailer="MassMail")}, "BULK_MAILER BULK_LOTTERY"),
        ({"raw": message(attach=[("a.xlsm", b"x")])}, "NO_MACROS"),
        ({"raw": message("https://www.watches.example/a")}, "BAD_SHOP"),
        ({"raw": ham(), "to": "ann@legal.example.org"}, "LAWYERS"),
        ({"raw": message(subject="Lottery", From="scanner@example.org")}, ""),
    ],
)
def test_the_manuals_translations(classifier, arguments, rules):
    config = configured(snippet("rules.md", "BULK_LOTTERY"))
    assert ruling(classifier, config, **arguments).verdict.rules == tuple(rules.split())
