"""What a file's name says about it, in a folder or in an archive."""

import re

from filterd.mailboxes.folders import flags_of

# What mail programs keep beside the mail.
_BOOKKEEPING = re.compile(
    r"\.|dovecot[-.](?:uid|keywords|index|list\.index|mailbox\.log|acl|s(?:ieve|vbin|hared)|orig\."
    r"|virtual|attributes|lda-dupes|vsize)|courier(?:imap|pop3)|maildir(?:folder|size)$"
    r"|cyrus\.(?:index|header|cache|squat|seen|annotations|expunge)|Thumbs\.db$|desktop\.ini$"
    r"|(?:msgFilterRules|popstate)\.dat$|filterlog\.html$|table_of_contents$|archive_browser\.html$"
)
_BOOKKEEPING_ENDINGS = (".msf", ".lock", ".plist", ".emlxpart")
# Apple Mail's indexes and detached attachments, and Thunderbird's copies for desktop search.
_BOOKKEEPING_FOLDER = re.compile(
    r"(?:^|/)(?:Data(?:/\d){0,9}+/Attachments|V\d++/MailData|__MACOSX)/|\.mbox/Attachments/|\.mozmsgs/"
)
_REMOVED_FROM_MH = re.compile(r"[,#]\d++")
_DELIVERY = re.compile(r"\d{9,}+\.")
_MBOX_ENDINGS = (".mbox", ".mbx")
_PACKED_ENDINGS = tuple(".zip .tar .tgz .tbz .tbz2 .txz .tzst .gz .bz2 .xz .zst .lz4".split())


def is_bookkeeping(name: str, beside_maildir: bool = False) -> bool:
    if name == "subscriptions":  # elsewhere it may be a folder of newsletters
        return beside_maildir
    return bool(_BOOKKEEPING.match(name)) or name.endswith(_BOOKKEEPING_ENDINGS)


def is_bookkeeping_folder(path: str) -> bool:
    return bool(_BOOKKEEPING_FOLDER.search(path + "/"))


def is_deleted(name: str, in_maildir: bool) -> bool:
    return "T" in flags_of(name) if in_maildir else bool(_REMOVED_FROM_MH.fullmatch(name))


def is_packed(path: str) -> bool:
    """A guess, for planning the work. What is done with a file depends on its content."""
    return path.lower().endswith(_PACKED_ENDINGS)


def suggests_mail(name: str) -> bool:
    return name.isdigit() or name.lower().endswith(
        (*_MBOX_ENDINGS, "mbox", ".eml", ".emlx", ".msg")
    )


def maildir_part(path: str) -> str | None:
    """cur, new or tmp, for a member of an archive, whose neighbours are not known."""
    folder, _, name = path.rpartition("/")
    part = folder.rpartition("/")[2]
    if part == "cur" or (part in ("new", "tmp") and _DELIVERY.match(name)):
        return None if name.lower().endswith(_MBOX_ENDINGS) else part
    return None
