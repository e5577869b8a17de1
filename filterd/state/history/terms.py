"""The terms that a row is indexed by, and those that a query looks for.

A word stands for itself. Any other term has a prefix with an underscore, which no word holds, so
nothing that a sender writes can file a message under someone else.
"""

import hashlib
import re
from functools import lru_cache

from filterd.addresses import ip_address_in
from filterd.errors import FilterdError
from filterd.mail.field_values import parse_mailbox
from filterd.mail.folding import fold
from filterd.state.history.rows import Query, Row
from filterd.users import BOUNCES, Users, as_stored

Terms = list[list[str]]  # one of each list

MOST_WORDS = 24  # of a query

_WITHOUT_SPACES = "\u0e00-\u0eff\u3040-\u9fff"
_WORD = re.compile(rf"[{_WITHOUT_SPACES}]|(?:[^\W_{_WITHOUT_SPACES}]|[\u0900-\u0dff]){{1,40}}")
_BEGINNINGS = range(4, 9)  # so that "invoice" finds "invoices"
_NOTHING = "no_word"


class SearchError(FilterdError):
    pass


class Indexer:
    def __init__(self, users: Users) -> None:
        self._users = users
        self._of_party = lru_cache(4096)(self._party_terms)

    def of_row(self, row: Row) -> str:
        author = parse_mailbox(row.author.encode(errors="replace"))[1]
        sender = BOUNCES if row.sender == "" else row.sender
        exact = (row.message_id, row.client, row.login)
        names = (*(reason.name for reason in row.reasons), *row.rules)
        codes = (row.message_id, row.queue_id, row.quarantine_id, row.reply.rpartition(" ")[2])
        terms = {
            f"verdict_{row.verdict}",
            f"outcome_{row.outcome}",
            *(f"test_{name.lower()}" for name in names),
            *(_exact(it) for it in exact if it),
            *(self._of_party("from", it) for it in (author, sender) if it),
            *(self._of_party("to", it) for it in (*row.recipients, row.maildir) if it),
            *map(_with_beginnings, _words(f"{row.subject} {row.author}")),
            *map(_spelt, _words(" ".join(codes))),
        }
        return " ".join(terms)

    def of_query(self, query: Query) -> Terms:
        named = {"verdict": query.verdict, "outcome": query.outcome, "test": query.test}
        terms = [[f"{kind}_{_spelt(name.lower())}"] for kind, name in named.items() if name]
        for role, wanted in (("to", query.recipient), ("from", query.sender)):
            if wanted is not None:
                terms.append([_hashed(role, it) for it in self._users.searched_as(wanted)])
        found: Terms = []
        for token in query.words.split():
            if address := ip_address_in(token):
                found.append([_exact(address)])
            elif all(token.strip("<>").rpartition("@")):
                roles = ("exact", "from") if query.is_private else ("exact", "from", "to")
                found.append([_hashed(it, as_stored(token.strip("<>"))) for it in roles])
            else:
                prefixes = ("",) if query.is_private else ("", "for_")
                found += ([it + _spelt(word) for it in prefixes] for word in _words(token))
        if len(found) > MOST_WORDS:
            raise SearchError(f"a search may have {MOST_WORDS} words")
        return terms + (found or [[_NOTHING]] * bool(query.words.strip()))

    def _party_terms(self, role: str, name: str) -> str:
        prefix = "for_" if role == "to" else ""
        hashed = (_hashed(role, it) for it in self._users.found_under(name))
        return " ".join((*hashed, *(prefix + _spelt(word) for word in _words(name))))


def _words(text: str) -> list[str]:
    return _WORD.findall(fold(text))


def _spelt(word: str) -> str:
    """In ASCII, which both databases split and compare alike."""
    return word if word.isascii() and word.replace("_", "a").isalnum() else _hashed("word", word)


@lru_cache(16_384)
def _with_beginnings(word: str) -> str:
    lengths = _BEGINNINGS if word.isalpha() else ()
    return " ".join(map(_spelt, {word, *(word[:length] for length in lengths)}))


def _exact(text: str) -> str:
    return _hashed("exact", as_stored(text.strip(" <>")))


def _hashed(kind: str, text: str) -> str:
    return f"{kind}_{hashlib.blake2b(text.encode(errors='replace'), digest_size=8).hexdigest()}"
