"""Suggesting `trusted_authserv_ids` from the operator's mail.

One's own server writes its result on all incoming mail, and a forger only on the forger's own.
Since a forger can send many messages under many names, the share is also counted by the address
that delivered them, and the lowest share decides.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from filterd.addresses import Network
from filterd.doctor.findings import Finding, Level, counted
from filterd.doctor.trace import Trace, read_trace

_FEWEST_MESSAGES = 20
_FEWEST_DOMAINS = 10
_LEAST_SHARE = 0.9
_SUBJECT = "trust"


@dataclass
class _Tally:
    messages: int = 0
    domains: set[str] = field(default_factory=set)
    clients: set[str] = field(default_factory=set)

    def add(self, trace: Trace) -> None:
        self.messages += 1
        self.domains.add(trace.sender_domain)
        self.clients.add(trace.client)

    def share_of(self, whole: "_Tally") -> float:
        return min(
            self.messages / whole.messages,
            len(self.domains) / len(whole.domains),
            len(self.clients) / len(whole.clients),
        )

    def __str__(self) -> str:
        return f"{counted(self.messages, 'message')} from {counted(len(self.domains), 'domain')}"


def check_trust(
    raws: Iterable[bytes], trusted_ids: Collection[str], relays: Sequence[Network] = ()
) -> Iterator[Finding]:
    incoming = _Tally()
    by_name: defaultdict[str, _Tally] = defaultdict(_Tally)
    carried_in: Counter[str] = Counter()
    for trace in filter(None, (read_trace(raw, relays) for raw in raws)):
        incoming.add(trace)
        carried_in.update(trace.carried_in)
        if trace.name is not None:
            by_name[trace.name].add(trace)
    if incoming.messages < _FEWEST_MESSAGES or len(incoming.domains) < _FEWEST_DOMAINS:
        advice = f"Give at least {_FEWEST_MESSAGES} messages from {_FEWEST_DOMAINS} domains."
        yield Finding(Level.WARNING, _SUBJECT, f"too little mail from outside: {incoming}", advice)
        return
    trusted = list(dict.fromkeys(name.lower() for name in trusted_ids))
    commonest = max(by_name, key=lambda name: by_name[name].messages, default=None)
    if commonest and by_name[commonest].share_of(incoming) >= _LEAST_SHARE:
        yield _suggestion(commonest, by_name[commonest], incoming, trusted)
        in_question = list(dict.fromkeys([*trusted, commonest]))
    else:
        yield _no_suggestion(commonest, incoming)
        in_question = trusted
    for name in in_question:
        if name not in by_name:
            text = f"{name} is trusted, but your server put it on top of none of this mail"
            advice = "Unless it is a server of yours, take it out: any sender can write that name."
            yield Finding(Level.WARNING, _SUBJECT, text, advice)
        elif carried_in[name]:
            text = (
                f"{counted(carried_in[name], 'message')} arrived with a result in the name {name}"
            )
            advice = "filterd would believe those too. Have your server remove them (RFC 8601, 5)."
            yield Finding(Level.WARNING, _SUBJECT, text, advice)


def _suggestion(name: str, tally: _Tally, incoming: _Tally, trusted: list[str]) -> Finding:
    text = f"{name} wrote the topmost result on {tally.messages:,} of {incoming}"
    if name in trusted:
        return Finding(Level.OK, _SUBJECT, f"{text}, and is trusted")
    names = ", ".join(f'"{each}"' for each in [*trusted, name])
    advice = (
        "If that is your server, and it removes incoming results that carry its name, set\n"
        f"trusted_authserv_ids: [{names}]"
    )
    return Finding(Level.OK, _SUBJECT, text, advice)


def _no_suggestion(commonest: str | None, incoming: _Tally) -> Finding:
    """Names no name, since it may be one that a sender planted."""
    if commonest is None:
        cause = "it has no Authentication-Results that are clearly your server's"
        advice = "filterd works without them. OpenDKIM and OpenDMARC can add them."
    elif not commonest:
        cause = "the topmost Authentication-Results do not name their server"
        advice = "filterd works without them, and cannot believe results that have no name."
    else:
        cause = "no one name is on top of nearly all of it, whoever sent it"
        advice = "Try recent mail alone, or take the name from your mail server's own settings."
    return Finding(Level.SKIPPED, _SUBJECT, f"nothing to suggest from {incoming}: {cause}", advice)
