"""How much of one message is read. What lies past a limit is left unread; the rest is scored."""

from enum import IntEnum


class Depth(IntEnum):
    """A message that exceeds its budget is read again, each time less deeply."""

    HEADERS = 0
    PLAIN_TEXT = 1  # HTML has its tags dropped, and is not laid out
    NO_ATTACHMENTS = 2  # nor pictures
    NO_PDFS = 3  # nor OCR: the two whose cost cannot be counted beforehand
    EVERYTHING = 4


MESSAGE_BYTES = 128 * 1024 * 1024
HEAD_BYTES = 256 * 1024  # where only the headers are wanted
FIELD_BYTES = 8 * 1024
LONG_FIELD_BYTES = 128 * 1024  # of one that a client displays or obeys; Postfix cuts at 100 KiB
FIELDS = 200  # of one name, in one header block
TRACE_FIELDS = 50  # Received and envelope fields that can be the site's own
NESTING = 32
PARTS = 2000
PART_HEAD_BYTES = 1024 * 1024  # of all parts together
BOUNDARY_SEARCHES = 50_000
SEARCHED_BYTES = 64 * 1024 * 1024  # for boundaries, on top of four times the message

TEXT_CHARACTERS = 100_000
SCORED_CHARACTERS = 12_000  # of one text, which is as far as the text network looks
DILUTING_CHARACTERS = 400  # less doubtful text than this is tried only whole or not at all
OTHER_READINGS = 32  # of one body
HTML_BYTES = 8 * 1024 * 1024  # roomy, because data: pictures count
LINKS = 500

PICTURES = 100
PICTURES_SCORED = 40
PICTURE_BYTES = 32 * 1024 * 1024
PICTURE_PIXELS = 25_000_000  # each weighed by what it costs, which for JPEG can be 1/16
MESSAGE_PIXELS = 32_000_000
PICTURE_SIDE = 65_535
JPEG_SCANS = 100
ANIMATION_FRAMES = 30
