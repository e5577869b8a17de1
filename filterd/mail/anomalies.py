"""What a reader of mail can find that honest mail never has. Ordinary damage is no anomaly."""

from typing import Literal, NamedTuple


class Anomaly(NamedTuple):
    # OVER_LIMIT: it reaches a limit far above honest mail's needs, so some of it went unread.
    # AMBIGUOUS_BUILD: it is built so that programs disagree on what it says or whom it is from.
    # BODY_UNREAD: what a client would show may be missing altogether.
    test: Literal["OVER_LIMIT", "AMBIGUOUS_BUILD", "BODY_UNREAD"]
    detail: str  # fixed words that follow "it has", with nothing from the message
