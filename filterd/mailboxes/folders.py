"""What a mail folder is for, going by the names that clients and servers give them.

Such a name counts only at the top of the folder tree. Lower down it is the user's own choice:
"Clients/Spam" may be spam or a client, and "Spam/Ham" is surely not spam. Those are unclear, and
nothing may be concluded from the mail in them.
"""

import re
from itertools import dropwhile
from pathlib import Path
from typing import Literal

from filterd.mailboxes import imap_utf7

Role = Literal["junk", "sent", "trash", "drafts", "ordinary", "unclear"]

_NAMES: dict[Role, str] = {
    "trash": "trash|bin|deleted( items| messages)?|papierkorb|gelöschte (elemente|objekte)"
    "|corbeille|éléments supprimés|papelera|cestino|prullenbak|lixeira|kosz|корзина|удаленные"
    "|ゴミ箱|已删除",
    "junk": "junk([ -]?e?-?mail)?|spam|bulk mail|spamverdacht|(courrier )?indésirables?"
    "|pourriels?|(correo )?no deseado|posta indesiderata|ongewenste e-?mail|lixo eletrônico"
    "|skräppost|спам|迷惑メール|垃圾邮件",
    "drafts": "drafts?|templates|outbox|unsent messages|entwürfe|brouillons|borradores|bozze"
    "|concepten|rascunhos|черновики|下書き|草稿箱?",
    "sent": "sent([ -](items|mail|messages))?|gesendete?( elemente| objekte)?|(éléments )?envoyés"
    "|(elementos |itens )?enviados|(posta )?inviata|verzonden( items)?|wysłane|skickat|отправленные"
    "|送信済み|已发送",
}
# "Bulk" is spam at Yahoo, and newsletters elsewhere. "Old spam" and "Spam reports" may be anything.
_NAMES["unclear"] = (
    "bulk|quarant[äai]+ne|phishing|virus(es)?|unerwünscht.*"
    "|(?!(not?|non|kein|anti)[ _-]?(spam|junk))"
    rf".*(spam|junk|\b({_NAMES['junk']}))(?![^\W\d_]).*"
)
_PATTERNS = {role: re.compile(names) for role, names in _NAMES.items()}
_NAMESPACE = re.compile(r"inbox|\[g(oogle )?mail\]", re.IGNORECASE)
_DATE = re.compile(r"(19|20)\d\d([ _-]?\d\d){0,2}|\d\d")


def role_of(folder: Path, junk_name: str | None = None) -> Role:
    """For a path relative to the top maildir, such as ".INBOX.Junk" or "[Gmail]/Spam".

    `junk_name` is watch.junk_folder, which is junk wherever it lies.
    """
    levels = _levels(imap_utf7.decode(str(folder)))
    for name in (junk_name, imap_utf7.decode(junk_name)) if junk_name else ():
        if (named := _levels(name)) and levels[: len(named)] == named:
            return _role_below("junk", levels[len(named) :])
    top, *lower = _outside_namespace(levels) or [""]
    return _role_below(_role_by_name(top), lower)


def is_main_junk(folder: Path) -> bool:
    """Whether new spam may go there, which it may not to an archive such as "Junk/2023"."""
    levels = _outside_namespace(_levels(imap_utf7.decode(str(folder))))
    return [*map(_role_by_name, levels)] == ["junk"]


def _levels(name: str) -> list[str]:
    """Thunderbird keeps the subfolders of NAME in NAME.sbd."""
    return [level for level in re.split(r"\.sbd/|[./]", name) if level]


def _outside_namespace(levels: list[str]) -> list[str]:
    return list(dropwhile(_NAMESPACE.fullmatch, levels))


def _role_by_name(name: str) -> Role:
    matching = (role for role, known in _PATTERNS.items() if known.fullmatch(name.lower()))
    return next(matching, "ordinary")


def _role_below(top: Role, lower: list[str]) -> Role:
    if top == "trash":  # where deleted folders go, whatever they were
        return top
    if top == "junk":
        return top if all(map(_DATE.fullmatch, lower)) else "unclear"
    return top if {*map(_role_by_name, lower)} <= {top, "ordinary"} else "unclear"


def flags_of(file_name: str) -> str:
    """Maildir flags: S is seen, T is trashed, D is a draft. mbsync may use ; or ! for the colon."""
    found = re.search(r"[:;!]2,([A-Za-z]*)$", file_name)
    return found[1] if found else ""
