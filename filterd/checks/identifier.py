"""Who is proved to have sent a message. Facts, lists and learning go by this and nothing else.

The first of these that knows anything decides:

    filterd's own checks    unless they could not finish, or a trusted relay had the message first
    a trusted server's      its Authentication-Results
    any receiving server's  which anyone can forge, so they prove nothing: only failures count
"""

from collections.abc import Iterable

from filterd.checks.authentication_results import Clause, reports_in
from filterd.checks.authors import authors_in
from filterd.checks.domains import domain_of, registered
from filterd.checks.facts.names import name_fits
from filterd.checks.forwarding import list_domains, vouching_sealers
from filterd.checks.known_names import KnownNames
from filterd.checks.reported import authentication_in, receivers_clauses, trusted_clauses
from filterd.config import Config
from filterd.dns.names import dns_name, is_within
from filterd.identity import Authentication, Failure, Identity
from filterd.mail.headers import header_block
from filterd.mail.message import Message
from filterd.submission import Submission

_UNKNOWN = Authentication()


class Identifier:
    def __init__(self, config: Config, known: KnownNames, is_own_trusted: bool = False) -> None:
        """`is_own_trusted` is for lessons: filterd's own field tells what it proved on arrival."""
        self._config, self._known = config, known
        self._is_own_trusted = is_own_trusted
        self._trusted_ids = frozenset(name.lower() for name in config.trusted_authserv_ids)
        self._may_trust = bool(self._trusted_ids) or is_own_trusted

    def identity(self, submission: Submission, message: Message) -> Identity:
        if submission.identity:
            return submission.identity
        own, reports = submission.authentication, message.fields.get("authentication-results", ())
        has_reports = reports and (self._may_trust or b"fail" in b"".join(reports).lower())
        if own in (None, _UNKNOWN) and not has_reports:
            return Identity()
        author = dns_name(message.sender_address.rpartition("@")[2])
        found, is_trusted = self._authentication(submission, message, author)
        signers = found.signers if is_trusted else frozenset()
        if found.proved:
            authors = authors_in(header_block(submission.raw))
            is_proved = is_trusted and authors.is_single and found.proved == authors.first == author
            is_refuted = len(_registered(authors.domains)) > 1  # nothing proves the others
            return Identity(author if is_proved else None, signers, is_refuted=is_refuted)
        if found == _UNKNOWN or submission.is_outgoing(self._config):
            return Identity()
        return self._unproved(submission, message, author, found, is_trusted)._replace(
            signers=signers
        )

    def trusted_clauses(self, submission: Submission) -> list[Clause]:
        reports, _ = reports_in(header_block(submission.raw), submission.relays)
        # filterd writes one field, on top. Where it is verifying, it has not written that yet.
        own = [it for it in reports if it.server == self._config.own_authserv_id]
        forged = own if submission.authentication else own[1:]
        trusted = self._trusted_ids
        if self._is_own_trusted and own and not own[0].depth:  # no sender gets above the border
            trusted |= {self._config.own_authserv_id}
        return trusted_clauses(
            [it for it in reports if not any(it is each for each in forged)], trusted
        )

    def _authentication(
        self, submission: Submission, message: Message, author: str | None
    ) -> tuple[Authentication, bool]:
        """And whether its passes can be believed."""
        own = submission.authentication
        # A gateway may change a message after it has verified it.
        if own and (own.proved or (own.is_conclusive and not submission.was_relayed)):
            return own, True
        head = header_block(submission.raw)
        if self._may_trust and (clauses := self.trusted_clauses(submission)):
            return authentication_in(clauses, author, head), True
        if own and own != _UNKNOWN:
            return own, True
        reports, _ = reports_in(head, submission.relays)
        clauses = receivers_clauses(reports, bool(list_domains(message, head)))
        return authentication_in(clauses, author, head), False

    def _unproved(
        self,
        submission: Submission,
        message: Message,
        author: str | None,
        found: Authentication,
        is_trusted: bool,
    ) -> Identity:
        """Anyone can seal or pose as a list, which excuses a failure but proves nothing."""
        head, sealers = header_block(submission.raw), vouching_sealers(found.arc_sets, author)
        verified = _registered([*found.signers, found.envelope_domain])
        shown = _registered((authors := authors_in(head)).domains)
        # Without a DMARC record, only the public suffix list tells which names are one owner's.
        is_aligned = bool(shown) and shown <= verified and not found.dmarc_failed
        if is_aligned or (sealers and all(map(self._is_trusted, sealers))):
            return Identity(
                author if is_trusted and authors.is_single and authors.first == author else None
            )
        if not (found.is_conclusive or found.other_failed):
            return Identity()
        if sealers and all(map(self._is_known, sealers)):
            return Identity(dmarc_failed=found.dmarc_failed)
        last_sealer = _registered(it.sealer for it in found.arc_sets[-1:])
        reply = domain_of(message.address("reply-to"))
        is_listed = bool(list_domains(message, head) & (verified | last_sealer)) and not (
            reply and self._known.is_free_mailbox(reply) and reply.name not in shown
        )
        failure = self._failure(message, found, is_listed, bool(sealers))
        return Identity(failure=failure, dmarc_failed=found.dmarc_failed, is_refuted=not is_listed)

    def _failure(
        self, message: Message, found: Authentication, is_listed: bool, is_sealed: bool
    ) -> Failure | None:
        if not (is_listed or is_sealed):
            if found.dmarc_failed:
                return "policy" if found.is_enforced else "dmarc"
            return "other" if found.other_failed else None
        domain = domain_of(message.sender_address)
        if not (found.is_enforced and domain and self._known.is_established(domain)):
            return None
        if self._known.is_free_mail(domain):
            return None
        # Such a name is worth posing as a list for. A bank's staff post to lists; it does not.
        name = message.sender_name[:100]
        return "dmarc" if is_listed and name and not name_fits(name, domain) else "policy"

    def _is_trusted(self, sealer: str) -> bool:
        return any(is_within(sealer, it.name) for it in self._config.trusted_arc_sealers)

    def _is_known(self, sealer: str) -> bool:
        domain = domain_of(sealer)
        is_established = domain and not domain.is_rented and self._known.is_established(domain)
        return bool(is_established) or self._is_trusted(sealer)


def _registered(names: Iterable[str | None]) -> set[str]:
    return {registered(name) for name in names if name}
