"""From an assessment to one recipient's verdict, and the actions that apply to it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from filterd.addresses import names_for
from filterd.assessment import Assessment
from filterd.checks.impersonation import TESTS
from filterd.config import Config
from filterd.decision import Ruling
from filterd.policy.rules import RuleIndex, Tally
from filterd.policy.senders import ALLOWED, BLOCKED, Lists, StoredLists
from filterd.rules.syntax import Rule, Trait
from filterd.users import Addressee, Users, as_stored, is_maildir
from filterd.verdict import Reason, largest_first

_CONVICTING_POINTS = 3.0  # at least
_TRAP = ("SPAM_TRAP", "it was sent to a trap")
_ROLES = frozenset({"postmaster", "abuse"})  # RFC 5321 4.5.1, RFC 2142 4
_HIDING = ("quarantine_points", "reject_points")


class Policy:
    def __init__(self, config: Config) -> None:
        self._config, self._users = config, Users(config)
        self._lists, self._rules = Lists(config), RuleIndex(config.rules)
        self._test_points = {name.upper(): it for name, it in config.test_points.items()}

    def ruling(
        self,
        assessment: Assessment,
        findings: Sequence[Reason],
        stored: StoredLists,
        addressee: Addressee,
    ) -> Ruling:
        """`findings` are from what was learned."""
        verdict, config = assessment.verdict, self._config
        tally = Tally([*verdict.reasons, *findings], self._test_points)
        convictions = self._apply_lists(tally, assessment, stored, addressee)
        addresses = self._addresses_of(addressee)
        roles = {it for it in addresses if (it.rpartition("@")[0] or it) in _ROLES}
        fired, settings = [], dict[str, Any]()
        if config.rules:
            traits = {*assessment.traits, *_as_recipient(addresses)}
            for rule in self._rules.firing(traits, tally):
                fired.append(rule.name.name)
                _apply(rule, tally, settings, roles)
        settings = dict.fromkeys(_HIDING if roles else ()) | settings
        required = settings.pop("required_points", config.required_points)
        settings.pop("verdict", None)
        # A higher threshold is for doubtful wording, and no welcome for a forgery.
        raised = max(required - config.required_points, 0)
        reasons = [
            it._replace(points=it.points + raised)
            if it.name in convictions and it.name not in tally.test_points
            else it
            for it in tally.reasons
        ]
        if fired or reasons != verdict.reasons:
            verdict = replace(
                verdict,
                points=sum(reason.points for reason in reasons),
                reasons=largest_first(reasons),
                required_points=required,
                rules=tuple(fired),
            )
        actions = replace(config.actions, **settings) if settings else config.actions
        held_from = settings.get("quarantine_points", -math.inf)
        return Ruling(verdict, actions, held_from is not None and verdict.points >= held_from)

    def _apply_lists(
        self, tally: Tally, assessment: Assessment, stored: StoredLists, addressee: Addressee
    ) -> list[str]:
        """Gives the tests that convict it."""
        verdict, impersonation = assessment.verdict, assessment.impersonation
        if "GTUBE" in verdict.tests:
            return []
        if listed := self._lists.reason_for(
            assessment.senders, verdict.identity, bool(impersonation), stored, addressee.user
        ):
            tally.add(listed)
            return []
        convictions = [(impersonation, TESTS[impersonation])] if impersonation else []
        if addressee.address and self._users.is_trap(addressee.address):
            convictions.append(_TRAP)
        for test, description in convictions:
            # It is spam whatever it says, but this alone should not get it rejected.
            lacking = verdict.required_points - tally.points
            tally.add(Reason(test, max(lacking + 1, _CONVICTING_POINTS), description))
        return [test for test, _ in convictions]

    def _addresses_of(self, addressee: Addressee) -> set[str]:
        names = {as_stored(it) for it in addressee if it and not is_maildir(it)}
        return names | set(map(self._users.without_extension, names))


def _as_recipient(addresses: Iterable[str]) -> set[Trait]:
    return {("recipient", name) for address in addresses for name in names_for(address)}


def _apply(rule: Rule, tally: Tally, settings: dict[str, Any], roles: set[str]) -> None:
    name, description = rule.name.name, (rule.description or "").strip()
    if rule.test_points:
        tally.override(rule.test_points)
    if rule.points is not None:
        tally.add(Reason(name, rule.points, description or "one of the site's rules"))
    is_test = any(reason.name == "GTUBE" for reason in tally.reasons)
    if rule.verdict and "verdict" not in settings and not is_test:
        tally.remove(ALLOWED.name, BLOCKED.name)
        reason = ALLOWED if rule.verdict == "allow" else BLOCKED
        tally.add(reason._replace(description=description or f"the rule {name} {rule.verdict}s it"))
    is_too_wide = roles and roles.isdisjoint(it.name for it in rule.when.recipient)
    for key, value in rule.settings.items():
        if not (is_too_wide and key in _HIDING):
            settings.setdefault(key, value)
