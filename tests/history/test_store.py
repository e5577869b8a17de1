import time
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from filterd.config import Config
from filterd.schema import build
from filterd.state.history import History, dialects
from filterd.state.history.rows import Query, Row
from filterd.state.history.terms import SearchError
from filterd.verdict import Reason

NOW = time.time()
INVOICE = Row(
    NOW - 7200,
    "proxy",
    "delivered",
    "ham",
    -2.5,
    reasons=(Reason("TEXT_HAM", -2.5, "it reads well"),),
    rules=("SALES",),
    sender="bounce@mail.acme.example",
    recipients=("Bob+shop@example.test", "cat@example.test"),
    author="Zoë Müller <zoe@acme.example>",
    subject="Invoices for März: 请求书 100% 'done'",
    message_id="<4711.a@acme.example>",
    client="2001:db8::1",
    queue_id="3B7C9",
    reply="250 2.0.0 Ok: queued as 4F1A2",
)
PRIZE = Row(NOW, "milter", "rejected", "spam", 9, sender="", recipients=("jobob@example.net",))


@pytest.fixture
def opened(tmp_path, database):
    stores = []

    def opening(**settings):
        given = {"state_dir": str(tmp_path), "database": database, "history": settings}
        aliases = {"bob@example.test": ["robert@example.test"], "rob@x.test": ["cat@example.test"]}
        stores.append(History(build(Config, given | {"aliases": aliases})))
        return stores[-1]

    yield opening
    for store in stores:
        store.close()


def test_what_finds_a_row_and_what_does_not(opened):
    (history := opened()).add([INVOICE, PRIZE])
    words = (
        "INVOICE|invoices marz|zoe muller|acme|请求|'done' 100%|bob|cat@example.test"
        "|zoe@acme.example|<4711.a@acme.example>|4711.a@acme.example|2001:DB8:0::1|3b7c9|4F1A2"
    )
    for query in (
        *map(Query, words.split("|")),
        *(Query(recipient=it) for it in ("bob@example.test", "example.test", "rob@x.test")),
        *(Query(sender=it) for it in ("acme.example", "Bounce@mail.acme.example")),
        *(Query(test="text_ham"), Query(test="SALES"), Query(verdict="ham", outcome="delivered")),
        *(Query(before=NOW), Query("invoice", since=NOW - 7200, before=NOW - 7199)),
    ):
        assert list(history.all(query)) == [INVOICE], query
        assert history.totals(query) == {("ham", "delivered"): 1}
    assert list(history.all(Query(sender="<>", since=NOW))) == [PRIZE]
    assert list(history.all(Query())) == [PRIZE, INVOICE]
    for query in (
        *map(Query, ("invoice prize", "voice", "%", "a OR b", "verdict_ham", '" OR "', "\0")),
        *(Query(recipient="ob@example.test"), Query(verdict="spam", outcome="delivered")),
        *(Query(test="x' | y"), Query("cat", is_private=True), Query(since=NOW + 1)),
        Query("cat@example.test", is_private=True),
    ):
        assert not history.latest(query, 9), query
    with pytest.raises(SearchError, match="24 words"):
        history.latest(Query("a " * 25), 9)


@pytest.mark.parametrize("recent, few", [(1000, 10), (40, 10), (40, 1000)])
def test_pages_miss_nothing_across_blocks(opened, monkeypatch, recent, few):
    monkeypatch.setattr(dialects, "_BLOCK_BITS", 5)
    monkeypatch.setattr(dialects, "_RECENT_ROWS", recent)
    monkeypatch.setattr(dialects, "_FEW_MATCHES", few)
    rows = [INVOICE._replace(size=it, subject="odd" if it % 2 else "even") for it in range(500)]
    (history := opened()).add(rows)
    assert [row.size for row in history.all(Query("odd"))] == list(range(499, 0, -2))
    assert not history.latest(Query("odd even"), 9)
    assert history.row(7) == rows[6] and history.row(501) is None


def test_old_rows_go_and_then_those_that_take_too_much_room(opened):
    opened().add([INVOICE._replace(time=NOW - 3 * 86_400)] * 2500 + [INVOICE] * 1000 + [PRIZE])
    history = opened(keep_days=2)
    while history.trim():
        pass
    assert history.totals(Query("invoice")).total() == 1000
    assert sum(it[-1] for it in history.traffic(0)) == 1001
    history = opened(max_bytes=100_000)
    assert history.trim() and not history.trim()
    assert 20 < history.totals(Query()).total() < 100
    assert next(history.all(Query())) == PRIZE


def test_reading_makes_nothing_and_nor_does_a_history_that_is_off(opened, tmp_path):
    opened(enabled=False).add([INVOICE])
    history = opened()
    assert not (history.latest(Query(), 1) or history.traffic(0) or history.trim())
    assert not list(tmp_path.iterdir())


def test_any_text_is_stored_whole_and_any_can_be_searched_for(opened):
    history, texts = opened(), st.text(st.characters(codec=None), max_size=20)

    @settings(max_examples=60)
    @given(texts, texts)
    def check(text, other):
        row = PRIZE._replace(subject=text, author=other, recipients=(other,), message_id=text)
        history.add([row])
        assert next(history.all(Query())).as_stored == row.as_stored
        history.latest(Query(text, recipient=other, sender=text, test=other), 1)

    with closing(history):
        check()
