import gzip
import io
import time
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from filterd.config import Config
from filterd.frontends.scan import units
from filterd.frontends.scan.scanning import run_on_all
from filterd.mailboxes import mbox
from filterd.mailboxes.sources import Sources

SEPARATOR = b"From ann@example.org Mon Jan  1 10:00:00 2024\n"
LINES = st.sampled_from([SEPARATOR, b">" + SEPARATOR, b">>From x\n", b"From \n", b"\n", b"\r\n"])
BODIES = st.lists(LINES | st.binary(max_size=20).map(lambda text: text + b"\n")).map(b"".join)
ONE_PROCESS = SimpleNamespace(config=Config(workers=1))


def read(content):
    return [entry.raw for entry in mbox.Reader.from_top(content[:100], io.BytesIO(content[100:]))]


@given(st.lists(BODIES, min_size=1))
def test_what_is_written_is_read_back(bodies):
    raws, file = [b"Subject: x\n\n" + body for body in bodies], io.BytesIO()
    for raw in raws:
        mbox.write_entry(file, SEPARATOR, raw)
    assert read(file.getvalue()) == raws


def raws_of(_, submissions, depth):
    return [submission.raw for submission in submissions]


def counted(bodies):
    return [b"Content-Length: %d\n\n%b" % (len(body), body) for body in bodies]


@given(st.lists(BODIES, min_size=1))
def test_content_length_protects_any_body(bodies):
    assert read(b"".join(SEPARATOR + raw + b"\n" for raw in counted(bodies))) == counted(bodies)


@given(st.lists(BODIES, min_size=1), st.integers(20, 400))
def test_spans_cut_anywhere_give_each_message_once(tmp_path, monkeypatch, bodies, size):
    monkeypatch.setattr(units, "UNIT_BYTES", size)
    path = tmp_path / "box"
    path.write_bytes(b"".join(SEPARATOR + raw + b"\n" for raw in counted(bodies)))
    results = run_on_all(raws_of, ONE_PROCESS, Sources([path]))
    assert [(stored.position, raw) for stored, raw in results] == list(enumerate(counted(bodies)))


@pytest.mark.parametrize(
    "separator",
    [
        "From - Mon Jan 01 10:00:00 2024",
        "From 1790000000000000000@xxx Mon Jan 01 10:00:00 +0000 2024",
        "From ann at example.org  Mon Jan  1 10:00:00 2024",
        "From zoë@example.org Mon Jan  1 10:00 CET 2024 remote from x",
        "From ann@example.org 2024-01-01T10:00:00Z",
        "From MAILER-DAEMON Mon, 1 Jan 2024 10:00:00 +0000",
        "From ann@example.org",
        "From ",
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("save", [bytes, gzip.compress, lambda text: b"\xef\xbb\xbf\n" + text])
def test_mailboxes_as_programs_save_them(tmp_path, separator, newline, save):
    body = "Subject: x\n\nFrom 9:00 to 10:00 in 2024\nNote: bring tea\n"
    text = f"{separator}\n{body}\n" * 2
    (tmp_path / "box").write_bytes(
        save(text.encode()).replace(b"\n", newline.encode())
        if save is not gzip.compress
        else save(text.replace("\n", newline).encode())
    )
    raws = [stored.raw.replace(b"\r\n", b"\n") for stored in Sources([tmp_path / "box"])]
    assert raws == [body.encode()] * 2


def test_a_sender_s_content_length_cannot_swallow_delivered_mail():
    following = SEPARATOR + b"Return-Path: <a@b>\nSubject: y\n\nsecond\n"
    first = b"Content-Length: %d\n\nfirst\n" % len(b"first\n\n" + following)
    assert len(read(SEPARATOR + first + b"\n" + following + b"\n" + following)) == 3


def test_counts_that_all_reach_past_delivered_mail_cost_linear_time():
    entry = SEPARATOR + b"Content-Length: %09d\n\nx\n\n"
    last, size = SEPARATOR + b"Received: by b\n\ny\n", len(entry % 0)
    entries = (entry % (left * size + 3 + len(last)) for left in reversed(range(20_000)))
    started = time.process_time()
    assert len(read(b"".join(entries) + last)) == 20_001
    assert time.process_time() - started < 5
