"""The domains in a message that a DNS list is asked about."""

from filterd.checks.domains import link_target, registered
from filterd.checks.known_names import KnownNames
from filterd.config import Config
from filterd.scoring.evidence import Evidence
from filterd.submission import Submission

_MOST = 50
_PRIVATE_SUFFIXES = (".arpa", ".corp", ".home", ".internal", ".lan", ".local", ".localdomain")


def named_domains(
    submission: Submission, evidence: Evidence, known: KnownNames, config: Config
) -> tuple[str, ...]:
    """The sender's first. Established ones come last, so that they cannot crowd out a bad one."""
    message = evidence.message
    senders = (message.sender_address, submission.origin.sender, message.address("reply-to"))
    hosts = (*filter(None, senders), *(link_target(url).host for url in evidence.urls))

    names = dict.fromkeys(map(registered, filter(None, dict.fromkeys(hosts))))
    own = {registered(it.name) for it in config.own_domains}
    public = (it for it in names if it not in own and not it.endswith(_PRIVATE_SUFFIXES))
    return tuple(sorted(public, key=known.has_established)[:_MOST])
