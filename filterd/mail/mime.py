"""MIME as a mail client reads it, damage included.

Parts are found as offsets into the raw bytes and decoded only on request, so an attachment that
nobody reads costs one search for the next boundary. No input raises, and what lies past a limit is
still given out as text.
"""

import heapq
import re
from collections.abc import Iterator
from dataclasses import replace

from filterd.mail import limits, signed_data
from filterd.mail.anomalies import Anomaly
from filterd.mail.charsets import BYTE_ORDER_MARKS, OTHER_BYTE_ORDER, decode_text, encoding_named
from filterd.mail.entity import Part, body_offsets, entity, parse
from filterd.mail.field_values import decode_field, parse_addresses, parse_mailbox
from filterd.mail.folding import FILLER
from filterd.mail.transfer import decode_base64

__all__ = [
    "Part",
    "Walk",
    "decode_base64",
    "decode_field",
    "decode_text",
    "encoding_named",
    "parse",
    "parse_addresses",
    "parse_mailbox",
]

_Span = tuple[int, int]

_DELIMITER_END = re.compile(rb"(--)?+([ \t\r]*+(?:\n|\Z))?+")
_NOT_SPACE = re.compile(rb"\S")
_BLANK_TEXT = re.compile(f"[{FILLER}]*+")
_BLANK_PAGE = re.compile(
    rf"(?:[{FILLER}]++|<(?!(?i:img))[^<>]*+>?+|&(?:nbsp|shy|zwn?j|#160|#173|#8203|#8288);)*+"
)
_GLANCE_BYTES, _LOOK_BYTES = 256, 64 * 1024
_ATTACHED_MESSAGES = frozenset({"message/rfc822", "message/global"})
_ALTERNATIVES_SHOWN = ("text/plain", "text/html", "multipart/")
_SIGNED_TYPES = ("pkcs7-mime", "/octet-stream")
_BOUNDARIES_TRIED = 4

_TOO_DEEP = Anomaly("OVER_LIMIT", "parts nested far deeper than any mail needs")
_BURIED = Anomaly("BODY_UNREAD", "parts that lie too deep to be decoded")
_TOO_MANY = Anomaly("OVER_LIMIT", "far more parts than any mail needs")
_TWO_BOUNDARIES = Anomaly("AMBIGUOUS_BUILD", "a part that can be divided in two ways")
_TWO_ROOTS = Anomaly("AMBIGUOUS_BUILD", "two texts, of which programs show one or the other")


class Walk:
    """The leaves of a message that a client shows or offers, in order.

    An attached message is yielded too, before its own leaves, so that its subject can be read.
    """

    def __init__(self, root: Part) -> None:
        self._root = root
        self._parts_left = limits.PARTS
        self._searches_left = limits.BOUNDARY_SEARCHES
        self._search_bytes_left = limits.SEARCHED_BYTES + 4 * root.end
        self._head_bytes_left = limits.PART_HEAD_BYTES
        self._look_bytes_left = 16 * _LOOK_BYTES
        self._bytes_left = limits.HTML_BYTES + root.end  # for decoding attached messages
        self.cut_short = False
        self.anomalies: list[Anomaly] = list(root.anomalies)  # complete once the walk has ended

    def __iter__(self) -> Iterator[Part]:
        return self._leaves(self._root, 0)

    def _note(self, anomaly: Anomaly) -> None:
        self.cut_short |= anomaly.test == "OVER_LIMIT"
        if anomaly not in self.anomalies:
            self.anomalies.append(anomaly)

    def _leaves(self, part: Part, depth: int) -> Iterator[Part]:
        is_message = part.media_type in _ATTACHED_MESSAGES
        if depth < limits.NESTING and (inner := self._signed_content(part)):
            yield from self._leaves(inner, depth + 1)
        elif not is_message and not part.media_type.startswith("multipart/"):
            charset = OTHER_BYTE_ORDER.get(part.charset.strip().lower())
            if charset and not part.opening(4).startswith(BYTE_ORDER_MARKS):
                label = {"content-type": [b"text/plain; charset=" + charset]}
                yield replace(part, fields=part.fields | label, is_rival=True)
            yield part
        elif depth >= limits.NESTING or self._search_bytes_left < 0:
            self._note(_TOO_DEEP)
            self._note(_BURIED)
            yield _as_text(part)
        elif is_message:
            inner = self._attached_message(part)
            yield Part(inner.fields, "message/rfc822", b"", 0, 0)
            yield from self._leaves(inner, depth + 1)
        else:
            children, rest = self._children(part)
            if not (children or rest):
                yield _as_text(part)
            elif part.media_type == "multipart/alternative":
                yield from self._shown_alternative(children, depth + 1)
            else:
                if part.media_type == "multipart/related" and _has_false_root(part, children):
                    self._note(_TWO_ROOTS)
                    children.append(children.pop(0))
                rest = children + rest
            for child in rest:
                yield from self._leaves(child, depth + 1)

    def _shown_alternative(self, children: list[Part], depth: int) -> Iterator[Part]:
        """RFC 2046 5.1.4: the last one that can be displayed. A blank one hides no other.

        Many clients prefer HTML wherever it stands, so plain text after it is only its rival.
        """
        shown = [child for child in children if child.media_type.startswith(_ALTERNATIVES_SHOWN)]
        waiting = sorted(shown, key=lambda child: child.media_type != "text/plain")
        leaves: list[Part] = []
        while waiting:
            leaves += (found := list(self._leaves(waiting.pop(), depth)))
            if waiting and not all(map(self._is_blank, found)):
                break
        if waiting and waiting[-1] is shown[-1]:
            yield from (replace(leaf, is_rival=True) for leaf in self._leaves(shown[-1], depth))
        yield from leaves
        for child in children:
            kind = child.media_type
            is_offered = kind == "text/calendar" or not kind.startswith(("text/", "multipart/"))
            if is_offered or not shown:
                yield from self._leaves(child, depth)

    def _is_blank(self, leaf: Part) -> bool:
        if leaf.media_type not in ("text/plain", "text/html"):
            return not leaf.media_type.startswith("image/")
        blank = _BLANK_PAGE if leaf.media_type == "text/html" else _BLANK_TEXT
        # Nearly always the opening settles it.
        for most in (_GLANCE_BYTES, 8 * _GLANCE_BYTES, _LOOK_BYTES):
            text = decode_text(leaf.content(most), leaf.charset)
            is_whole = leaf.end - leaf.start <= most
            self._look_bytes_left -= len(text)
            cut = 0 if is_whole else 8  # the end may be part of a character
            if not blank.fullmatch(text, 0, max(len(text) - cut, 0)):
                return False
            if is_whole or self._look_bytes_left < 0:
                break
        return True

    def _attached_message(self, part: Part) -> Part:
        # RFC 2046 5.2.1 forbids encoding an attached message, but clients do it and open it.
        if not part.transfer_encoding:
            return self._entity(part.raw, part.start, part.end)
        if part.end - part.start > self._bytes_left:
            self._note(_TOO_DEEP)
        content = part.content(max(self._bytes_left, 0))
        self._bytes_left -= part.end - part.start
        if self._head_bytes_left < 0:
            return self._entity(content, 0, len(content))
        return self._counted(parse(content), 0)

    def _signed_content(self, part: Part) -> Part | None:
        """A signed message is read as if it were not. So is a signed file, under its own name."""
        if not part.media_type.endswith(_SIGNED_TYPES) or self._bytes_left < 0:
            return None
        if not signed_data.is_signed_data(part.opening(signed_data.OPENING_BYTES)):
            return None
        self._bytes_left -= part.end - part.start
        if not (content := signed_data.content_in(part.content(limits.MESSAGE_BYTES))):
            return None
        if "content-type" in (inner := self._entity(content, 0, len(content))).fields:
            return inner
        fields = part.fields | {"content-transfer-encoding": [b""]}
        return Part(fields, "application/octet-stream", content, 0, len(content))

    def _entity(self, raw: bytes, start: int, end: int, default_type: str = "text/plain") -> Part:
        if self._head_bytes_left < 0:
            self._note(_TOO_MANY)
            return Part({}, "text/plain", raw, start, end)
        return self._counted(entity(raw, start, end, default_type), start)

    def _counted(self, part: Part, start: int) -> Part:
        self._head_bytes_left -= min(part.start - start, limits.PART_HEAD_BYTES // 2)
        for anomaly in part.anomalies:
            self._note(anomaly)
        return part

    def _children(self, part: Part) -> tuple[list[Part], list[Part]]:
        """Its parts, and then what is to be read whichever of them is shown."""
        named = dict.fromkeys(it.rstrip() for it in part.parameter("content-type", b"boundary"))
        found: list[tuple[list[_Span], list[_Span]]] = []
        for boundary in list(filter(None, named))[:_BOUNDARIES_TRIED]:
            if any(division := self._divide(part, boundary)):
                found.append(division)
        if not found:
            return [], []
        spans, unread = found[0]
        if len(found) > 1:
            self._note(_TWO_BOUNDARIES)
            unread += found[-1][0]
        # Half of the room is kept for the parts inside these.
        if len(spans) > (room := self._parts_left // 2):
            self._note(_TOO_MANY)
            spans, crowded_out = _largest(part.raw, spans, room)
            unread = crowded_out + unread
        self._parts_left -= len(spans)
        # RFC 2046 5.1.5
        default_type = "message/rfc822" if part.media_type == "multipart/digest" else "text/plain"
        children = [self._entity(part.raw, start, end, default_type) for start, end in spans]
        if not unread:
            return children, []
        text = b"\n".join(part.raw[start:end] for start, end in unread)[: limits.HTML_BYTES]
        self._search_bytes_left -= 16 * len(text)  # reading costs far more than searching
        return children, [Part({}, "text/plain", text, 0, len(text))]

    def _divide(self, part: Part, boundary: bytes) -> tuple[list[_Span], list[_Span]]:
        """What lies between the delimiters, and what is left undivided."""
        raw, delimiter = part.raw, b"\n--" + boundary
        position, opened, end = max(part.start - 1, 0), None, part.end
        spans: list[_Span] = []
        self._search_bytes_left -= part.end - part.start
        while (found := raw.find(delimiter, position, part.end)) >= 0:
            self._searches_left -= 1
            if self._searches_left < 0:
                self._note(_TOO_MANY)
                return spans, [(part.start if opened is None else opened, part.end)]
            previous, position = position, found + len(delimiter)
            tail = _DELIMITER_END.match(raw, position, part.end)
            before = found - (raw[found - 1] == ord("\r"))
            if not tail or (not tail[1] and tail[2] is None):
                continue  # a longer boundary that begins like this one
            if tail[2] is None:  # a close with junk after it, unless another delimiter follows
                end = min(end, before)
                continue
            if tail[1] and opened is not None:
                # The line also opens an inner part whose boundary is this one and two dashes.
                inner_end = raw.find(delimiter + b"----", position, part.end)
                if inner_end >= 0 and raw.find(boundary + b"--", previous, found) >= 0:
                    position = inner_end + len(delimiter)
                    continue
            if opened is not None:
                spans.append((opened, max(opened, before)))
            if tail[1]:
                return spans, []
            opened, end = tail.end(), part.end
        if opened is not None:  # RFC 2046 5.1.2: the outer part's end closes this one
            spans.append((opened, max(opened, end)))
        return spans, []


def _largest(raw: bytes, spans: list[_Span], room: int) -> tuple[list[_Span], list[_Span]]:
    """The parts with the longest bodies, and the others. Empty ones are in neither."""
    sizes = {}
    for start, end in spans:
        head_end, body = body_offsets(raw, start, min(end, start + limits.FIELD_BYTES))
        if head_end == body or _NOT_SPACE.search(raw, body, end):
            sizes[start, end] = end - (start if head_end == body else body)
    kept = set(heapq.nlargest(room, sizes, key=sizes.__getitem__))
    return sorted(kept), [span for span in sizes if span not in kept]


def _has_false_root(related: Part, children: list[Part]) -> bool:
    """RFC 2387 3.2: `start` names the part to show, but some clients show the first anyway."""
    starts = {it.strip(b"<> ") for it in related.parameter("content-type", b"start")}
    if not (starts and children and children[0].media_type in ("text/plain", "text/html")):
        return False
    is_named = [child.field("content-id").strip(b"<> ") in starts for child in children]
    return any(is_named) and not is_named[0]


def _as_text(part: Part) -> Part:
    return Part(part.fields, "text/plain", part.raw, part.start, part.end)
