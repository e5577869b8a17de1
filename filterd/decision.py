"""What to do with a message. The front ends carry it out, each in its own protocol."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from filterd.config import Actions, Config
from filterd.errors import FilterdError
from filterd.mail.splice import spliced
from filterd.verdict import Verdict, verdict_headers

Action = Literal["deliver", "quarantine", "reject", "defer"]
# How far a front end can treat the recipients of one message differently.
Splitting = Literal["not at all", "by quarantining", "into copies", "for each"]

_SEVERITY = ("deliver", "quarantine", "reject")


class Ruling(NamedTuple):
    """What holds for one recipient, once the rules have run."""

    verdict: Verdict
    actions: Actions
    may_quarantine: bool = True  # or else not even a watcher that quarantines all spam does


@dataclass(frozen=True, slots=True)
class Decision:
    action: Action
    required_points: float
    verdict: Verdict | None = None  # None if it could not be scored
    subject_prefix: str | None = None
    quarantine_id: str | None = None  # once it is safely stored
    error: FilterdError | None = None  # why it is unscanned or deferred
    is_exempt: bool = False  # it is outgoing, and goes on untagged whatever its verdict
    own_authserv_id: str | None = None  # if results in that name are to be removed
    results: tuple[str, str] | None = None  # filterd's own Authentication-Results
    recipients: tuple[str, ...] = ()  # whom it is for, if not for all
    may_quarantine: bool = True
    own_verdicts: tuple[tuple[str, Verdict], ...] = ()  # by recipient, if they had to share this

    @property
    def is_spam(self) -> bool:
        """Whether it is to be treated so."""
        return bool(self.verdict and self.verdict.is_spam) and not self.is_exempt

    @property
    def headers(self) -> list[tuple[str, str]]:
        if self.is_exempt:
            return []
        if not self.verdict:
            return verdict_headers(0, ["UNSCANNED"], self.required_points)
        return [*self.verdict.headers(), *filter(None, [self.results])]

    def spliced(self, raw: bytes) -> tuple[bytes, memoryview]:
        """The message as it is to be delivered: its header block, and the rest."""
        return spliced(raw, self.headers, self.subject_prefix, self.own_authserv_id)


def decide(ruling: Ruling, is_outgoing: bool, may_quarantine: bool, may_reject: bool) -> Decision:
    """The severest action that the points call for and the front end is able to take."""
    verdict, actions, _ = ruling
    if is_outgoing and actions.outgoing == "pass":
        return Decision("deliver", verdict.required_points, verdict, is_exempt=True)
    is_unwanted = _reaches(verdict, actions.reject_points)
    action: Action = "deliver"
    if is_unwanted and may_reject:
        action = "reject"
    elif is_unwanted or _reaches(verdict, actions.quarantine_points):
        action = "quarantine" if may_quarantine and ruling.may_quarantine else action
    prefix = actions.subject_prefix if verdict.is_spam else None
    return Decision(
        action, verdict.required_points, verdict, prefix, may_quarantine=ruling.may_quarantine
    )


def decide_for_each(
    rulings: Sequence[Ruling], is_outgoing: bool, may_quarantine: bool, may_reject: bool
) -> list[Decision]:
    """SMTP can refuse a message only for all its recipients, so for some it is merely spam."""
    decisions = [decide(it, is_outgoing, may_quarantine, may_reject) for it in rulings]
    if len({it.action == "reject" for it in decisions}) == 1:
        return decisions
    spared = (it._replace(actions=replace(it.actions, reject_points=None)) for it in rulings)
    return [decide(it, is_outgoing, may_quarantine, may_reject) for it in spared]


def merged(decisions: Sequence[Decision], splitting: Splitting) -> list[Decision]:
    """Of decisions for one recipient each. Those who must share one get the mildest of theirs."""
    groups: dict[Hashable, list[Decision]] = {}
    for decision in decisions:
        groups.setdefault(_shared_by(decision, splitting), []).append(decision)
    return [
        replace(
            min(group, key=_severity),
            recipients=tuple(it.recipients[0] for it in group if len(groups) > 1),
            own_verdicts=tuple((it.recipients[0], it.verdict) for it in group if it.verdict),
        )
        for group in groups.values()
    ]


def sharing_a_copy(decisions: Sequence[Decision]) -> list[Decision]:
    """With all that are to deliver made into one."""
    others = [it for it in decisions if it.action != "deliver"]
    group = [it for it in decisions if it.action == "deliver"]
    shared = replace(
        min(group, key=_severity),
        recipients=tuple(to for it in group for to in it.recipients),
        own_verdicts=tuple(own for it in group for own in it.own_verdicts),
    )
    return [*others, shared]


def _shared_by(decision: Decision, splitting: Splitting) -> Hashable:
    if splitting == "not at all" or not (verdict := decision.verdict):
        return None
    if decision.action == "reject" or (decision.action, splitting) == (
        "deliver",
        "by quarantining",
    ):
        return decision.action
    if decision.action == "deliver" and splitting == "for each":
        return *decision.headers, decision.subject_prefix
    # Lessons alone make no separate copy. Rules and lists do, as they are nobody else's business.
    listed = [reason for reason in verdict.reasons if reason.name in ("ALLOWED", "BLOCKED")]
    treatment = decision.action, decision.is_spam, decision.is_exempt, decision.subject_prefix
    return *treatment, verdict.rules, *listed


def _severity(decision: Decision) -> tuple[int, bool, float]:
    excess = decision.verdict.points - decision.required_points if decision.verdict else 0
    return _SEVERITY.index(decision.action), decision.is_spam, excess


def unscanned(error: FilterdError, config: Config) -> Decision:
    action: Action = "defer" if config.actions.on_failure == "defer" else "deliver"
    return Decision(action, config.required_points, error=error)


def _reaches(verdict: Verdict, points: float | None) -> bool:
    return points is not None and verdict.is_spam and verdict.points >= points
