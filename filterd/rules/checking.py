"""Finding rules that cannot match, cannot be reached, or would do what nobody means."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from ipaddress import IPv4Network, IPv6Network
from itertools import chain
from typing import NamedTuple

from filterd.addresses import names_for, without_extension
from filterd.rules.syntax import Conditions, Rule, Trait, check_prefix
from filterd.rules.tests import MARKS, TESTS
from filterd.schema import SchemaError, brief

MOST_RULES = 10_000

_FIELD_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,199}")
_LONGEST_DESCRIPTION = 200
_NESTED_KINDS = ("sender", "envelope_sender", "recipient", "link_domain")
_NEED_PROOF = frozenset({"SENDER_VERIFIED", "SENDER_ESTABLISHED", "SENDER_SIGNS"})
_ROLES = ("postmaster@", "abuse@")


class Site(NamedTuple):
    """The other settings, as far as they bear on the rules."""

    can_verify: bool
    filters_outgoing: bool
    dns_list_tests: frozenset[str]
    required_points: float
    aliases: Mapping[str, str]  # to each one's user
    recipient_delimiter: str


def check_rules(rules: Sequence[Rule], test_points: Mapping[str, float], site: Site) -> None:
    if len(rules) > MOST_RULES:
        raise SchemaError(f"rules: there may be {MOST_RULES:,}, and one can list many senders")
    built_in = TESTS | site.dns_list_tests
    scored = {*built_in, *(rule.name.name for rule in rules if rule.points is not None)}
    _check_known(test_points, scored, "test_points")
    may_filter = site.filters_outgoing or any(it.actions.outgoing == "filter" for it in rules)
    known, earlier = set(built_in), _Earlier(site)
    lowest = min(site.required_points, *(it.required_points or math.inf for it in rules), math.inf)
    for rule in rules:
        try:
            _check_name(rule.name.name, built_in, known)
            _check_effects(rule, may_filter, lowest)
            _check_known(rule.test_points, scored, "test_points")
            for conditions in rule.conditions:
                _check_conditions(conditions, known)
            _check_possible(rule, site)
            earlier.check_reachable(rule)
        except SchemaError as error:
            raise SchemaError(f"rules[{rule.name.name}]: {error}") from None
        known.add(rule.name.name)
        earlier.add(rule)


def _check_name(name: str, built_in: frozenset[str], known: set[str]) -> None:
    if name in built_in or name in MARKS:
        raise SchemaError("filterd has a test of that name; test_points changes its points")
    if name in known:
        raise SchemaError("there are two rules of that name")
    if "YES" in name:
        raise SchemaError('a name cannot hold "yes", which Sieve looks for in X-Spam-Status')


def _check_known(names: Sequence[str] | Mapping[str, float], known: set[str], key: str) -> None:
    for name in names:
        if name.upper() not in known:
            near = get_close_matches(name.upper(), known, n=1, cutoff=0.8)
            hint = f" (did you mean {near[0]}?)" if near else ""
            what = "a rule with points" if key == "test_points" else "a rule above this one"
            raise SchemaError(f"{key}: {brief(name)} is neither a test nor {what}{hint}")


def _check_effects(rule: Rule, may_filter_outgoing: bool, lowest_required: float) -> None:
    if rule.points is None and not (rule.settings or rule.test_points):
        raise SchemaError(
            "it does nothing: give points, verdict, test_points, required_points or actions"
        )
    text = rule.description or ""
    if len(text) > _LONGEST_DESCRIPTION or not text.strip().isprintable():
        raise SchemaError(f"description must be one line of {_LONGEST_DESCRIPTION} characters")
    check_prefix(rule.actions.subject_prefix)
    if rule.required_points and round(rule.required_points, 1) != rule.required_points:
        raise SchemaError("required_points may have one decimal place")
    acts = [key for key, value in rule.settings.items() if value not in (None, "allow", "pass")]
    for key in ("quarantine_points", "reject_points"):
        points = getattr(rule.actions, key)
        if key in acts and points < (rule.required_points or lowest_required):
            raise SchemaError(f"actions.{key} must be at least its required_points")
    is_idle = rule.when.direction == "outgoing" and not may_filter_outgoing
    if is_idle and set(acts) - {"required_points"}:
        raise SchemaError(
            "it can never act, as outgoing mail is passed: add actions: {outgoing: filter}"
        )


def _check_conditions(conditions: Conditions, known: set[str]) -> None:
    _check_known([it.name for it in (*conditions.test, *conditions.all_tests)], known, "test")
    for name in conditions.header:
        if not _FIELD_NAME.fullmatch(name):
            raise SchemaError(f"header: {brief(name)} is not the name of a header")
    if any(it.name == "<>" for it in (*conditions.sender, *conditions.recipient)):
        raise SchemaError("only envelope_sender can be <>")
    if bad := [it.name for it in conditions.link_domain if "@" in it.name or it.name == "<>"]:
        raise SchemaError(f"link_domain: {brief(bad[0])} is not a domain")
    if bad := [it.name for it in conditions.recipient if not {"@", "."} & set(it.name)]:
        raise SchemaError(f"recipient: {brief(bad[0])} is neither a whole address nor a domain")
    low, high = conditions.points_from, conditions.points_below
    if low is not None and high is not None and low >= high:
        raise SchemaError(f"it can never match, as no points are from {low:g} and below {high:g}")


def _check_possible(rule: Rule, site: Site) -> None:
    when = rule.when
    needs_proof = when.test and _NEED_PROOF.issuperset(it.name for it in when.test)
    if (when.verified is True or needs_proof) and not site.can_verify:
        raise SchemaError(
            "it can never match, as nothing verifies senders: turn DNS on, or set "
            "trusted_authserv_ids"
        )
    if any(_covers(exception, when, site) for exception in rule.unless):
        raise SchemaError("it can never match, as `unless` holds wherever `when` does")
    if rule.verdict != "allow" or when.client or when.direction == "outgoing":
        return
    if when.sender and when.verified in (None, False):
        raise SchemaError(
            "anyone can claim to be that sender: add verified: true, or verified: any to risk it"
        )
    if when.envelope_sender and not when.sender and when.verified != "any":
        raise SchemaError(
            "anyone can claim that envelope_sender, and `verified` is about From: add a client or "
            "a verified sender, or verified: any to risk it"
        )


class _Earlier:
    """The rules so far that decide a setting, by the traits of their first condition."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._by_trait: defaultdict[Trait | None, list[Rule]] = defaultdict(list)

    def add(self, rule: Rule) -> None:
        if rule.settings and not rule.unless:
            for trait in rule.when.clauses[0] if rule.when.clauses else [None]:
                self._by_trait[trait].append(rule)

    def check_reachable(self, rule: Rule) -> None:
        traits = chain.from_iterable(
            _with_wider(next(iter(it)), self._site) for it in rule.when.clauses
        )
        for trait in (None, *traits) if rule.settings else ():
            for first in self._by_trait.get(trait, ()):
                taken = [key for key in rule.settings if key in first.settings]
                if _names_role(rule):  # for which a wider rule cannot turn these on
                    taken = [it for it in taken if it not in ("quarantine_points", "reject_points")]
                if taken and _covers(first.when, rule.when, self._site):
                    raise SchemaError(
                        f"its {taken[0]} is never reached, as {first.name.name} always decides "
                        "that first: put the narrower rule above the wider one"
                    )


def _names_role(rule: Rule) -> bool:
    return any(it.name.startswith(_ROLES) for it in rule.when.recipient)


def _covers(wide: Conditions, narrow: Conditions, site: Site) -> bool:
    """Whether the first hold for every message that the second do."""
    low, high = narrow.points_from, narrow.points_below
    if wide.points_from is not None and (low is None or low < wide.points_from):
        return False
    if wide.points_below is not None and (high is None or high > wide.points_below):
        return False
    return all(
        any(
            all(not wanted.isdisjoint(_with_wider(it, site)) for it in had)
            for had in narrow.clauses
        )
        for wanted in wide.clauses
    )


def _with_wider(trait: Trait, site: Site) -> Iterator[Trait]:
    """It, and those that a message with it must have too."""
    kind, value = trait
    if kind == "recipient" and "@" in (address := str(value)):
        bare = without_extension(address, site.recipient_delimiter)
        names = (address, bare, site.aliases.get(address) or site.aliases.get(bare) or bare)
        yield from ((kind, name) for it in names for name in names_for(it))
    elif kind in _NESTED_KINDS:
        yield from ((kind, name) for name in names_for(str(value)))
    elif isinstance(value, IPv4Network | IPv6Network):
        yield from ((kind, value.supernet(bits)) for bits in range(value.prefixlen))
    else:
        yield trait
