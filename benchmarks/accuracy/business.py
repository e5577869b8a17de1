"""Letters from strangers to a small firm, as verified mail, and under other people's names."""

import json
import re
from email.headerregistry import Address
from email.message import EmailMessage
from pathlib import Path

from benchmarks.accuracy.outcomes import RATE_HEADINGS, Outcomes
from benchmarks.accuracy.trial import Trial
from benchmarks.corpus import Item, write_messages
from benchmarks.tables import Target, at_least, at_most, print_heading, print_table
from filterd.training.recorded import RECEIVER

Letter = dict[str, str]

_NAMES = (
    "John Smith, Peter Wong, Chinedu Okafor, Fatima Al-Hassan, Olga Ivanova, Priya Raman, "
    "José García, Mary Price, Nguyen Van Minh, Tevita Fifita, Moshe Goldberg, Grace Abubakar"
).split(", ")
_TWO_NAMES = re.compile(r"[^\W\d_]+ [^\W\d_]+")


def from_strangers(trial: Trial) -> list[Target]:
    lines = (trial.corpus / "business.jsonl").read_text(encoding="utf-8").splitlines()
    letters = list(map(json.loads, lines))
    items = [Item(Path(), it["label"] == "spam", "business", "") for it in letters]
    personal = [it for it in letters if _is_from_person(it)]
    with trial.fresh_filterd(trusted_authserv_ids=[RECEIVER]) as filterd:
        files = write_messages(filterd.folder / "mail", map(_verified, letters))
        filters = {"filterd": Outcomes(items, filterd.score(files))}
        for kind in trial.peers:
            with kind.trained(trial) as peer:
                filters[kind.title()] = Outcomes(items, peer.score(files))
        renamed = (_verified(_renamed(it, name)) for it in personal for name in _NAMES)
        rows = filterd.rows(write_messages(filterd.folder / "renamed", renamed))
    points = [row["points"] for row in rows]
    each = [points[first : first + len(_NAMES)] for first in range(0, len(points), len(_NAMES))]
    spreads = sorted(max(own) - min(own) for own in each)
    print_heading(
        "Business letters",
        f"As plain text with a pass for the sender's domain. The {len(personal)} from a person "
        f"were also sent under {len(_NAMES)} names: the points then differ by "
        f"{spreads[len(spreads) // 2]:.2f} for the median letter, and {spreads[-1]:.2f} at most.",
    )
    print_table(("Filter", *RATE_HEADINGS), ([it, *filters[it].rate_cells()] for it in filters))
    flagged, caught = (filters["filterd"].called_spam(of_spam=it)[0] for it in (False, True))
    return [
        at_most("business: ham flagged", flagged, 1, "{}"),
        at_least("business: spam caught", caught, 24, "{}"),
        at_most("business: points that a name moves", spreads[-1], 0.5, "{:.2f}"),
    ]


def _is_from_person(letter: Letter) -> bool:
    """Who signs with their first name, where a firm or a department would not."""
    first = letter["name"].partition(" ")[0]
    return bool(_TWO_NAMES.fullmatch(letter["name"])) and first in letter["body"][-200:].split()


def _renamed(letter: Letter, name: str) -> Letter:
    first, last = letter["name"].split()
    swaps = {letter["name"]: name, first: name.split()[0], last: name.split()[-1]}
    old = re.compile(rf"\b(?:{'|'.join(swaps)})\b")
    shown = ("name", "subject", "body")
    return letter | {key: old.sub(lambda it: swaps[it[0]], letter[key]) for key in shown}


def _verified(letter: Letter) -> bytes:
    user, _, domain = letter["address"].rpartition("@")
    message = EmailMessage()
    passes = f"dkim=pass header.d={domain}; dmarc=pass header.from={domain}"
    message["Authentication-Results"] = f"{RECEIVER}; {passes}"
    message["From"] = Address(letter["name"], user, domain)
    message["To"], message["Subject"] = "office@example.org", letter["subject"]
    message["Date"], message["Message-ID"] = "Tue, 03 Mar 2026 10:15:00 +0000", f"<1@{domain}>"
    message.set_content(letter["body"])
    return bytes(message)
