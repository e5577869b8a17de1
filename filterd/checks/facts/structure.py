"""Facts about how a message is built."""

import re
from collections.abc import Iterator

from filterd.checks.facts.author import Author
from filterd.checks.facts.links import Links
from filterd.mail.folding import VARIATION_SELECTORS
from filterd.mail.message import Message

_RISKY_FILE = re.compile(
    r"\.(?:exe|scr|com|pif|bat|cmd|vb[se]|jse?|wsf|hta|lnk|jar|msi|cpl|chm|reg|ps1|iso|img|vhdx?"
    r"|ace|arj|cab|r\d\d|one|xll|(?:doc|xls|ppt)m|[sx]?html?|svg)[\s.]*+$|\u202e"
    r"|\.(?:pdf|docx?|xlsx?|jpe?g)[\s_]*+\.(?:zip|rar|7z|gz|z)$",
    re.IGNORECASE,
)
_FOREIGN = (
    "\u0251\u0261\u0269\u027e\u0391-\u03a8\u03b1-\u03bb\u03bd-\u03c9\u0400-\u052f\u13a0-\u13ff"
)
_SYMBOLS = "ΓΔΘΛΞΠΣΦΨβγδζθλξπσφψ"  # no disguise for a Latin letter, and scientists write Δmax
_MIXED_WORD = re.compile(
    f"[{_FOREIGN}](?:(?<=[A-Za-z].)[A-Za-z{_FOREIGN}]|(?<![{_SYMBOLS}])[A-Za-z]{{2}})"
)
_DRESSED_UP = re.compile(
    "[\U0001d400-\U0001d7ff]{3}|(?:[A-Za-z][\u00ad\u034f\u200b-\u200f\u2060-\u2064\ufeff]++){2}"
    f"|[A-Za-z][{VARIATION_SELECTORS}]"  # no Latin letter has a variant
)
_SHOUTS = re.compile(r"[!$ ](?:(?<=!)!|(?<=\$)\$|(?<=\S ) {5,}+\S{4,12}$)")
_CAPITALS = re.compile(r"(?<![^/])(?>[^/]*?[A-Z]{3})(?>[^/]*? [A-Z]{3})")  # once between slashes
_LONG_WORD = re.compile(r"[^\W\d_]{4,}+")
_HIDDEN_WORDS = 40  # a preview line has fewer
_FEW_WORDS, _WORDS_OF_A_LETTER, _WORDS_OF_A_NOTE = 25, 10, 3
_TEXT_SEARCHED = 3000


def structure_facts(message: Message, author: Author, links: Links) -> Iterator[str]:
    heading = f"{message.sender_name} {message.subject}"
    if not heading.isascii() and (_DRESSED_UP.search(heading) or _MIXED_WORD.search(heading)):
        yield "DISGUISED_HEADING"
    if _SHOUTS.search(heading) or (message.subject.isupper() and _CAPITALS.search(message.subject)):
        yield "SHOUTING"
    opening = message.body[:_TEXT_SEARCHED]
    if not opening.isascii() and len(_MIXED_WORD.findall(opening)) >= 3:
        yield "MIXED_SCRIPTS"
    if len(message.hidden_text) > 4 * _HIDDEN_WORDS:
        # Templates hide a second copy for another screen size, which says nothing new.
        unseen = set(_LONG_WORD.findall(message.hidden_text[:20_000]))
        if len(unseen) >= _HIDDEN_WORDS:
            seen = set(_LONG_WORD.findall(message.body[:20_000]))
            if len(unseen - seen) >= max(_HIDDEN_WORDS, len(seen) / 4):
                yield "HIDDEN_TEXT"
    if sum(bool(_RISKY_FILE.search(name)) for name in message.attachments) > message.sequels:
        yield "RISKY_ATTACHMENT"
    if links.buttons and (message.pictures or message.remote_pictures) and len(message.body) < 200:
        # A person's short note has a logo in its signature, which leads to their employer.
        is_employer = links.own + links.well_known == links.total
        least = _WORDS_OF_A_NOTE if is_employer else _WORDS_OF_A_LETTER
        if len(message.body.split()) < (least if author.is_person else _FEW_WORDS):
            yield "PICTURE_ONLY"
