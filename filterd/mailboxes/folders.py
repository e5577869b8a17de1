"""What a mail folder is for, going by the names that clients and servers give them."""

import re
from pathlib import Path
from typing import Literal

from filterd.mailboxes import imap_utf7

Role = Literal["junk", "sent", "trash", "drafts", "ordinary"]

_NAMES: dict[Role, str] = {
    "trash": "trash|bin|deleted( items| messages)?|papierkorb|gelöschte (elemente|objekte)"
    "|corbeille|éléments supprimés|papelera|cestino|prullenbak|lixeira|kosz|корзина|удаленные"
    "|ゴミ箱|已删除",
    "junk": "junk([ -]?e?-?mail)?|spam|bulk( mail)?|spamverdacht|(courrier )?indésirables?"
    "|pourriels?|(correo )?no deseado|posta indesiderata|ongewenste e-?mail|lixo eletrônico"
    "|skräppost|спам|迷惑メール|垃圾邮件",
    "drafts": "drafts?|templates|outbox|unsent messages|entwürfe|brouillons|borradores|bozze"
    "|concepten|rascunhos|черновики|下書き|草稿箱?",
    "sent": "sent([ -](items|mail|messages))?|gesendete?( elemente| objekte)?|(éléments )?envoyés"
    "|(elementos |itens )?enviados|(posta )?inviata|verzonden( items)?|wysłane|skickat|отправленные"
    "|送信済み|已发送",
}
_PATTERNS = {role: re.compile(names) for role, names in _NAMES.items()}


def role_of(folder: Path) -> Role:
    """For a path relative to the top maildir, such as ".INBOX.Junk" or "[Gmail]/Spam"."""
    names = re.split(r"[./]", imap_utf7.decode(str(folder)).lower())
    matching = (role for role, known in _PATTERNS.items() if any(map(known.fullmatch, names)))
    return next(matching, "ordinary")


def flags_of(file_name: str) -> str:
    """Maildir flags: S is seen, T is trashed, D is a draft. mbsync may use ; or ! for the colon."""
    found = re.search(r"[:;!]2,([A-Za-z]*)$", file_name)
    return found[1] if found else ""
