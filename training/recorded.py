"""Taking what a message's receiving server recorded as if filterd had verified it.

Stored mail cannot be verified again: its keys are gone, and its recipients were rewritten.
"""

import re

from filterd.mail.comments import authserv_id
from filterd.mail.headers import header_block

RECEIVER = "receiver.invalid"  # for `trusted_authserv_ids`
_FIELD = re.compile(rb"^Authentication-Results:(.*+(?:\n[ \t].*+)*+)", re.IGNORECASE | re.MULTILINE)


def with_receiver_named(raw: bytes) -> bytes:
    """The fields of the server that wrote the topmost get one name. Some servers give none."""
    head = header_block(raw)
    if not (topmost := _FIELD.search(head)):
        return raw
    server = authserv_id(topmost[1])

    def renamed(field: re.Match[bytes]) -> bytes:
        if authserv_id(field[1]) != server:
            return field[0]
        results = field[1].partition(b";")[2] if server else field[1]
        return b"Authentication-Results: %s;%s" % (RECEIVER.encode(), results)

    return raw.replace(head, _FIELD.sub(renamed, head), 1)
