import re
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import filterd
from filterd.checks import impersonation
from filterd.checks.facts import FACTS
from filterd.rules.patterns import Pattern, PatternSet
from filterd.rules.tests import MARKS, TESTS
from filterd.schema import SchemaError
from tests.rules.support import configured

MISTAKES = [
    ("{name: A}", "does nothing"),
    ("{points: 1}", "name"),
    ("{name: 'a b', points: 1}", "letters, digits and underscores"),
    ("{name: LURE, points: 1}", "has a test of that name"),
    ("{name: EYES, points: 1}", "Sieve"),
    ("{name: A, points: 1}, {name: a, points: 2}", "two rules"),
    ("{name: A, points: 1000}", "between"),
    ("{name: A, points: .nan}", "points"),
    ('{name: A, points: 1, description: "a\\nb"}', "one line"),
    ("{name: A, when: {subjet: x}, points: 1}", "did you mean .*subject"),
    ("{name: A, when: {subject: []}, points: 1}", "subject"),
    ("{name: A, when: {subject: null}, points: 1}", "subject is empty"),
    ("{name: A, when: {subject: '(a'}, points: 1}", "RE2.*missing \\)"),
    (r"{name: A, when: {subject: '(a)\1'}, points: 1}", "RE2"),
    ("{name: A, when: {subject: '/cheap/i'}, points: 1}", "without its slashes"),
    (r"{name: A, when: {text: 'a\nb'}, points: 1}", "never match"),
    (r"{name: A, when: {text: '[^\s\S]'}, points: 1}", "never match"),
    ("{name: A, when: {text: 'a^b'}, points: 1}", "text beyond"),
    ("{name: A, when: {text: 'only $100'}, points: 1}", "for the sign"),
    ("{name: A, when: {header: {'X-A:': x}}, points: 1}", "not the name of a header"),
    ("{name: A, when: {recipient: bob}, points: 1}", "neither a whole address nor a domain"),
    ("{name: A, when: {sender: '<>'}, points: 1}", "only envelope_sender"),
    ("{name: A, when: {link_domain: 'a@b.example'}, points: 1}", "not a domain"),
    ("{name: A, when: {link_domain: 'http://b.example/'}, points: 1}", "link_domain"),
    ("{name: A, when: {test: LURES}, points: 1}", "did you mean LURE"),
    ("{name: A, when: {test: B}, points: 1}, {name: B, points: 1}", "rule above this one"),
    ("{name: A, test_points: {NOPE: 1}}", "neither a test"),
    ("{name: A, when: {points_from: 5, points_below: 5}, points: 1}", "never match"),
    ("{name: A, when: {sender: a@b.example}, unless: {sender: b.example}, points: 1}", "never"),
    ("{name: A, when: {sender: b.example}, verdict: allow}", "anyone can claim"),
    ("{name: A, when: {sender: b.example, direction: incoming}, verdict: allow}", "anyone can"),
    ("{name: A, when: {envelope_sender: b.example, verified: true}, verdict: allow}", "about From"),
    ("{name: A, when: null, verdict: block}", "when is empty"),
    ("{name: A, when: {header: null}, verdict: block}", "header is empty"),
    ("{name: A, when: {subject: 'casino|'}, verdict: block}", "matches everything"),
    ("{name: A, when: {subject: 'a  b'}, points: 1}", "spaces in a row"),
    (r'{name: A, when: {subject: "\bfree\b"}, points: 1}', "single quotes"),
    (r"{name: A, when: {subject: '\b(gagné|won)\b'}, points: 1}", "only A to Z"),
    ("{name: A, actions: {quarantine_points: 3}}", "at least its required"),
    (
        "{name: A, when: {recipient: a@b.example}, required_points: 6},"
        "{name: B, when: {recipient: a+x@b.example}, required_points: 7}",
        "never reached",
    ),
    ("{name: A, when: {direction: outgoing}, verdict: block}", "can never act"),
    ("{name: A, required_points: 9, actions: {reject_points: 6}}", "at least its required"),
    (
        "{name: A, when: {recipient: b.example}, required_points: 6},"
        "{name: B, when: {recipient: a@b.example, subject: x}, required_points: 7}",
        r"rules\[B\]: its required_points is never reached, as A",
    ),
    (
        "{name: A, when: {client: 10.0.0.0/8}, verdict: allow},"
        "{name: B, when: {client: 10.1.0.0/16}, verdict: block}",
        "never reached",
    ),
]


@pytest.mark.parametrize(("rules", "cause"), MISTAKES)
def test_a_mistake_is_named(rules, cause):
    with pytest.raises(SchemaError, match=cause):
        configured(f"rules: [{rules}]")


def test_verified_needs_something_that_verifies():
    with pytest.raises(SchemaError, match="nothing verifies"):
        configured("rules: [{name: A, when: {verified: true}, points: 1}]", dns={"enabled": False})


@pytest.mark.parametrize(
    "text", ["^a", "a$", "^a$|^b$", r"\$100", "[$^]a", "(^| )a( |$)", "$", "é"]
)
def test_a_pattern_that_can_match_is_taken(text):
    assert Pattern.parse(text).text == text


@given(st.text(r"ab ^$|()*?[]\.", max_size=7), st.text("ab $^", max_size=4))
def test_no_pattern_that_matches_something_is_said_never_to(pattern, text):
    try:
        Pattern.parse(pattern)
    except ValueError as error:
        with suppress(ValueError):
            assert not str(error).endswith("never match") or not PatternSet([pattern]).found_in(
                text
            )


def test_the_list_of_tests_has_every_name_that_the_code_gives_and_no_other():
    paths = Path(filterd.__file__).parent.rglob("*.py")
    source = "".join(path.read_text() for path in paths if path.parent.name != "rules")
    built = {f"{a}_{b}" for a in ("ATTACHMENT", "PICTURE_TEXT") for b in ("SPAM", "UNSURE")}
    assert {name for name in TESTS if f'"{name}"' not in source} == built
    given = re.findall(r'(?:Reason|Anomaly)\(\s*"(\w+)"', source)
    assert {*given, *FACTS, *impersonation.TESTS} <= TESTS | MARKS
