"""All that the shipped model makes of a message, before local learning and policy have a say."""

from dataclasses import dataclass
from typing import NamedTuple

from filterd.identity import Identity
from filterd.mail.attachments.document import Document
from filterd.mail.message import Message
from filterd.scoring.text import Wording
from filterd.scoring.tokens import Hashes
from filterd.verdict import Picture, Reason


class ScoredDocument(NamedTuple):
    document: Document
    wording: Wording | None  # unless it has too few words to judge
    picture: Picture | None = None  # that its words were read from


@dataclass(slots=True)
class Evidence:
    message: Message
    words: Hashes  # those that the local model goes by
    text_log_odds: float  # of the body
    pictures: list[Picture]
    identity: Identity
    facts: list[str]
    reasons: list[Reason]
    documents: list[ScoredDocument]
    deciding: Document | None  # the one that outweighed the body
    is_from_free_mail: bool

    @property
    def points(self) -> float:
        return sum(reason.points for reason in self.reasons)

    @property
    def urls(self) -> list[str]:
        """Of all links and QR codes, also in attachments."""
        message = self.message
        urls = [url for picture in self.pictures for url in picture.qr_links]
        urls += (*message.qr_links, *(link.url for link in message.links))
        for document in message.documents:
            urls += (*document.qr_links, *(link.url for link in document.links))
        return urls
