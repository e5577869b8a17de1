"""Which of the things that the rules ask about are true of a message. It runs in the workers."""

import ipaddress
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache

from filterd.addresses import names_for
from filterd.assessment import Senders
from filterd.checks.domains import link_target
from filterd.config import Config
from filterd.errors import ConfigError
from filterd.mail.attachments.kinds import MEDIA_TYPES
from filterd.mail.folding import squeezed
from filterd.mail.headers import FieldParser, header_block
from filterd.mail.message import Message
from filterd.mail.mime import decode_field
from filterd.rules.patterns import PatternSet
from filterd.rules.syntax import PATTERN_CONDITIONS, Trait
from filterd.scoring.evidence import Evidence
from filterd.submission import Submission

_HEADER = "header "
_TEXTS: dict[str, Callable[[Message], Iterable[str]]] = {
    "subject": lambda it: [it.subject],
    "text": lambda it: [it.subject, it.body, *_other_texts(it)],
    "attachment_name": lambda it: it.attachments,
    "attachment_type": lambda it: {
        *it.attachment_types,
        *(MEDIA_TYPES[file.kind] for file in it.documents if file.kind in MEDIA_TYPES),
    },
}


class TraitFinder:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._asked = {
            trait
            for rule in config.rules
            for conditions in rule.conditions
            for clause in conditions.clauses
            for trait in clause
        }
        self._values: defaultdict[str, list[object]] = defaultdict(list)
        for kind, value in self._asked:
            self._values[kind].append(value)
        try:
            self._patterns = {
                kind: PatternSet(map(str, values))
                for kind, values in self._values.items()
                if kind in PATTERN_CONDITIONS or kind.startswith(_HEADER)
            }
        except ValueError as error:
            raise ConfigError(f"rules: {error}") from None
        names = [kind.removeprefix(_HEADER) for kind in self._values if kind.startswith(_HEADER)]
        self._headers = FieldParser(*names) if names else None
        networks = (it for rule in config.rules for each in rule.conditions for it in each.client)
        self._prefixes = frozenset(it.addresses.prefixlen for it in networks)

    def find(self, submission: Submission, evidence: Evidence, senders: Senders) -> list[Trait]:
        if not self._asked:
            return []
        found = self._asked.intersection(self._of_parties(submission, evidence, senders))
        for kind, text in self._texts(submission, evidence):
            found.update((kind, it) for it in self._patterns[kind].found_in(_as_read(text)))
        return list(found)

    def _of_parties(
        self, submission: Submission, evidence: Evidence, senders: Senders
    ) -> Iterator[Trait]:
        asked = self._values
        yield "verified", bool(evidence.identity.proved) and senders.is_plain
        yield from (("sender", name) for it in senders.addresses for name in names_for(it))
        if "direction" in asked:
            yield "direction", "outgoing" if submission.is_outgoing(self._config) else "incoming"
        if "envelope_sender" in asked and (sender := submission.origin.sender) is not None:
            yield from (("envelope_sender", it) for it in names_for(sender.lower() or "<>"))
        if "client" in asked and (client := submission.origin.client):
            yield from _networks_of(client, self._prefixes)
        if "link_domain" in asked:
            for host in {link_target(url).host for url in evidence.urls}:
                yield from (("link_domain", name) for name in names_for(host))

    def _texts(self, submission: Submission, evidence: Evidence) -> Iterator[tuple[str, str]]:
        for kind in self._patterns.keys() & _TEXTS.keys():
            yield from ((kind, text) for text in _TEXTS[kind](evidence.message))
        if "text" in self._patterns:  # with the words in pictures
            yield from (("text", it.document.whole_text) for it in evidence.documents)
        if self._headers:
            for name, values in self._headers.by_name(header_block(submission.raw)).items():
                yield from ((_HEADER + name, decode_field(value)) for value in values)


def _other_texts(message: Message) -> list[str]:
    """Hidden words can split a phrase, so it is also read without what may be hidden."""
    return [*filter(None, [message.sure_body]), *message.other_bodies]


def _as_read(text: str) -> str:
    """On one line, and without the characters that draw nothing."""
    if not text.isascii():
        text = squeezed(unicodedata.normalize("NFKC", text))
    return " ".join(text.split())


@lru_cache(4096)
def _networks_of(client: str, prefixes: frozenset[int]) -> list[Trait]:
    whole = ipaddress.ip_network(client)
    return [("client", whole.supernet(new_prefix=it)) for it in prefixes if it <= whole.prefixlen]
