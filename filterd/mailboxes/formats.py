"""From the bytes of one file to its messages. The format is known by content.

Compression and UTF-16 are taken off first. What is left is a message, a mailbox, or an archive,
each of whose members is read in the same way.
"""

import codecs
import io
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import IO, TYPE_CHECKING, Literal, NamedTuple

from filterd.errors import FilterdError
from filterd.mail import headers, limits
from filterd.mailboxes import compression, emlx, mbox, mmdf, names, streams, unreadable
from filterd.mailboxes.deleted import is_marked_deleted
from filterd.mailboxes.streams import BombError, Readable, read_whole, rejoined, too_large

if TYPE_CHECKING:
    from filterd.mailboxes.archives import Member

OPENING_BYTES = 1 << 16
DEEPEST_ARCHIVE = 3
_MOST_COMPRESSIONS = 2
_LEAST_MESSAGE_BYTES = 2000  # what a smaller one counts as, or a bomb could hold millions
_MOST_HELD_ZIP_BYTES = 64 << 20

_ZIP = (b"PK\3\4", b"PK\5\6")
_TAR = (b"ustar\x0000", b"ustar  \0")
_UTF16 = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_MAIL_FIELDS = headers.FieldParser(
    *"from to subject date received return-path message-id mime-version content-type "
    "delivered-to".split()
)

Omission = Literal["deleted", "not mail", "hard link"]


class StoredMessage(NamedTuple):
    source: str
    position: int
    raw: bytes
    separator: bytes = mbox.DEFAULT_SEPARATOR


class NotMailError(FilterdError):
    """In an archive this is no fault, as most hold other files too."""


@dataclass
class Tally:
    """Where all that is not read is accounted for."""

    on_error: Callable[[FilterdError], None]
    omitted: Counter[Omission] = field(default_factory=Counter)


def live_messages(
    entries: Iterable[mbox.Entry], source: str, tally: Tally, with_deleted: bool
) -> Iterator[StoredMessage]:
    position = 0
    for entry in entries:
        if entry.is_too_large:
            tally.on_error(too_large(source))
            continue
        if not with_deleted and is_marked_deleted(entry.raw):
            tally.omitted["deleted"] += 1
        else:
            yield StoredMessage(source, position, entry.raw, entry.separator)
        position += 1


class FileReader:
    """Reads one file. `only` is the source of the one member, or folder, wanted from an archive."""

    def __init__(
        self, file: IO[bytes], path: str, tally: Tally, only: str = "", with_deleted: bool = False
    ) -> None:
        self._with_deleted = with_deleted
        self._opening = file.read(OPENING_BYTES)
        self._file = streams.MeteredFile(file, path, len(self._opening))
        self._path, self._tally, self._only = path, tally, only
        self._mail_files = 0  # met in archives, whether or not they could be read

    def messages(self, in_maildir: bool) -> Iterator[StoredMessage]:
        return self._read(self._opening, self._file, self._path, in_maildir, 0)

    def _read(
        self, opening: bytes, rest: Readable, source: str, in_maildir: bool, depth: int
    ) -> Iterator[StoredMessage]:
        if opening.startswith(compression.COMPRESSED):
            opening, rest = self._decompressed(opening, rest, source)
        if opening.startswith(_ZIP) or _starts_tar(opening):
            return self._archive(opening, rest, source, depth + 1)
        if self._only.startswith(source + "/"):
            raise FilterdError(f"{self._only}: no such file or folder")
        if opening.startswith(unreadable.UNREADABLE):
            raise FilterdError(f"{source}: {unreadable.advice_for(opening)}")
        if not opening[:1].isascii() and (raw := _from_outlook(opening, rest, source)):
            return iter([StoredMessage(source, 0, raw)])
        if opening.startswith(_UTF16):
            opening, rest = _opened(streams.utf16_as_utf8(rejoined(opening, rest)))
        if not in_maildir:
            return self._mailbox(opening, rest, source)
        if unreadable.is_binary(opening):
            raise NotMailError(f"{source}: not mail: it is binary, and perhaps encrypted")
        return iter([_whole_message(opening, rest, source)])

    def _decompressed(self, opening: bytes, rest: Readable, source: str) -> tuple[bytes, Readable]:
        layers = 0
        while method := compression.method_of(opening):
            if (layers := layers + 1) > _MOST_COMPRESSIONS:
                raise FilterdError(f"{source}: compressed more than twice over: unpack it first")
            packed = rejoined(opening, rest)
            rest = compression.decompressed(packed, method, source, self._file.charge)
            opening = rest.read(OPENING_BYTES)
        return opening, rest

    def _mailbox(self, opening: bytes, rest: Readable, source: str) -> Iterator[StoredMessage]:
        if b"\n" not in opening and b"\r" in opening:
            opening, rest = _opened(streams.with_cr_as_newline(rejoined(opening, rest)))
        if mbox.starts_mbox(opening):
            yield from self._live(mbox.Reader.from_top(opening, rest), source)
        elif mmdf.starts_mmdf(opening):
            yield from self._live(mmdf.read_mmdf(opening, rest, source), source)
        elif emlx.starts_emlx(opening) and _starts_message(opening.partition(b"\n")[2]):
            raw, is_deleted = emlx.read_emlx(opening, rest, source)
            if is_deleted and not self._with_deleted:
                self._tally.omitted["deleted"] += 1
            else:
                yield StoredMessage(source, 0, raw)
        elif _starts_message(opening):
            yield _whole_message(opening, rest, source)
        elif opening.strip(b"\xef\xbb\xbf \t\r\n") or len(opening) == OPENING_BYTES:
            # An mbox with a damaged top must not pass for one of an archive's other files.
            error = FilterdError if mbox.has_separator(opening) else NotMailError
            raise error(f'{source}: not mail: it starts with neither headers nor a "From " line')

    def _live(self, entries: Iterable[mbox.Entry], source: str) -> Iterator[StoredMessage]:
        for message in live_messages(entries, source, self._tally, self._with_deleted):
            self._file.charge(max(0, _LEAST_MESSAGE_BYTES - len(message.raw)))
            yield message

    def _archive(
        self, opening: bytes, rest: Readable, source: str, depth: int
    ) -> Iterator[StoredMessage]:
        if depth > 1 and opening.startswith(_ZIP) and not names.is_packed(source):
            raise NotMailError(f"{source}: not mail")  # office documents are zip files too
        if depth > DEEPEST_ARCHIVE:
            raise FilterdError(
                f"{source}: archives are nested more than {DEEPEST_ARCHIVE} deep: unpack it first"
            )
        before = self._mail_files
        for member in self._members(opening, rest, source):
            if self._is_wanted(inner := f"{source}/{member.name}"):
                yield from self._member(member, inner, depth)
        if self._mail_files == before:
            raise NotMailError(f"{self._only or source}: no mail was found in the archive")

    def _members(self, opening: bytes, rest: Readable, source: str) -> "Iterator[Member]":
        from filterd.mailboxes import archives

        if not opening.startswith(_ZIP):
            return archives.tar_members(rejoined(opening, rest), source)
        if rest is self._file and self._file.seekable():
            return archives.zip_members(self._file, source, self._file.charge)
        if (held := read_whole(opening, rest, _MOST_HELD_ZIP_BYTES)) is None:
            raise FilterdError(
                f"{source}: a zip archive of more than {_MOST_HELD_ZIP_BYTES >> 20} MB cannot be "
                "read from a pipe or from inside another file: save it as a file of its own"
            )
        return archives.zip_members(io.BytesIO(held), source, self._file.charge)

    def _is_wanted(self, source: str) -> bool:
        source, only = source + "/", self._only + "/"
        return not self._only or source.startswith(only) or only.startswith(source)

    def _skips(self, member: str) -> bool:
        name, in_maildir = member.rpartition("/")[2], bool(names.maildir_part(member))
        return not self._with_deleted and names.is_deleted(name, in_maildir)

    def _member(self, member: "Member", source: str, depth: int) -> Iterator[StoredMessage]:
        name, in_maildir = member.name.rpartition("/")[2], bool(names.maildir_part(member.name))
        if _is_beside_mail(member.name):
            return
        before, self._mail_files = self._mail_files, self._mail_files + 1
        if self._skips(member.name) and source != self._only:
            self._tally.omitted["deleted"] += 1
            return
        try:
            if not member.same_as:
                yield from self._read(*_opened(member.open()), source, in_maildir, depth)
            elif self._only or _is_beside_mail(member.same_as) or self._skips(member.same_as):
                raise FilterdError(
                    f"{source}: a hard link to a file that was passed over: unpack the archive"
                )
            else:
                self._tally.omitted["hard link"] += 1
        except BombError:
            raise
        except FilterdError as error:
            if isinstance(error, NotMailError) and not (in_maildir or names.suggests_mail(name)):
                self._mail_files = before
                self._tally.omitted["not mail"] += 1
            else:
                self._tally.on_error(error)


def _opened(stream: Readable) -> tuple[bytes, Readable]:
    return stream.read(OPENING_BYTES), stream


def _is_beside_mail(member: str) -> bool:
    folder, _, name = member.rpartition("/")
    is_unfinished = names.maildir_part(member) == "tmp"
    return is_unfinished or names.is_bookkeeping(name) or names.is_bookkeeping_folder(folder)


def _starts_tar(opening: bytes) -> bool:
    """A sender can put the magic at that offset, but not keep line ends from coming before it."""
    return opening.startswith(_TAR, 257) and b"\n" not in opening[:257]


def _starts_message(opening: bytes) -> bool:
    head = headers.header_block(opening)
    fields = len(_MAIL_FIELDS.as_written(head))
    if headers.STARTS_WITH_FIELD.match(head):
        return fields >= 1 or _is_flood_of_fields(head)
    # After a junk line one field may be chance, and a separator means an mbox with a damaged top.
    return fields >= 2 and not mbox.has_separator(opening)


def _is_flood_of_fields(head: bytes) -> bool:
    """Headers fill the whole opening, so those that mail is known by may lie past it."""
    starts = [line for line in head.splitlines()[:-1] if not line.startswith((b" ", b"\t"))]
    return len(head) >= OPENING_BYTES - 3 and all(map(headers.STARTS_WITH_FIELD.match, starts))


def _whole_message(opening: bytes, rest: Readable, source: str) -> StoredMessage:
    is_all = len(opening) < OPENING_BYTES
    if (raw := opening if is_all else read_whole(opening, rest, limits.MESSAGE_BYTES)) is None:
        raise too_large(source)
    return StoredMessage(source, 0, raw)


def _from_outlook(opening: bytes, rest: Readable, source: str) -> bytes | None:
    from filterd.mail import outlook  # slow to import, and seldom needed

    if not outlook.is_msg(opening):
        return None
    try:
        return outlook.msg_as_mime(rejoined(opening, rest).read(outlook.MOST_BYTES + 1))
    except ValueError as error:  # it may be a Word or Excel file
        raise NotMailError(f"{source}: {error}") from error
