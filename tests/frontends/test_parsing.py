from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from filterd.frontends.milter import wire
from filterd.frontends.spamd.request import HEAD_BYTES, Request
from filterd.frontends.stream_server import ProtocolError
from tests.frontends.clients import offer, packet, spamd_request

PACKETS = st.lists(st.tuples(st.sampled_from(wire.Command), st.binary(max_size=40)), max_size=8)
SPAMD_WORDS = [
    *(b"CHECK", b"TELL", b"PING", b" SPAMC/1.5", b"\r\n", b"\n", b"Content-length:", b"12", b"-"),
    *(b"Set: local", b"Remove: local", b"Message-class: spam", b"Compress: zlib", b"\xb2", b" "),
]


def split(stream, step):
    splitter, found = wire.Splitter(), []
    for start in range(0, len(stream), step):
        splitter.feed(stream[start : start + step])
        found += iter(splitter.take, None)
    return found


@given(PACKETS, st.integers(1, 100))
def test_packets_come_out_whole_however_the_stream_is_cut(packets, step):
    stream = b"".join(packet(bytes([command.value]), payload) for command, payload in packets)
    assert split(stream, step) == packets


@given(st.binary(max_size=30))
def test_any_payload_is_read_or_refused(payload):
    assert all(b"\0" not in name + value for name, value in wire.macros(payload).items())
    with suppress(ProtocolError):
        assert 2 <= wire.Dialect.choose(payload).version <= 6
    with suppress(ProtocolError):
        name, value = wire.Dialect(2, 0).read_header(payload)
        assert payload == name + b"\0" + value[1:] + b"\0"


@given(st.integers(2, 99), st.integers(0, 2**32 - 1))
def test_only_offered_options_are_chosen(version, options):
    dialect = wire.Dialect.choose(offer(version, options=options)[5:])
    assert dialect.version <= version
    assert not dialect.options & ~options


@given(st.binary(max_size=60))
def test_a_request_is_complete_exactly_at_its_blank_line(raw):
    data = spamd_request("REPORT", raw, "User: bob", "X-New: ignored")
    head = len(data) - len(raw)
    assert not any(Request.parse(data[:cut]) for cut in range(head))
    assert Request.parse(data) == (Request("REPORT", (1, 5), len(raw)), raw)


@given(st.sampled_from([b"", b"TELL SPAMC/1.5\r\n"]), st.lists(st.sampled_from(SPAMD_WORDS)))
def test_any_request_is_read_or_refused(opening, words):
    data = opening + b"".join(words) + b"\r\n\r\n"
    with suppress(ProtocolError):
        request, rest = Request.parse(data)
        assert data.endswith(rest)
        assert (request.length or 0) >= 0
        assert not (request.teach_as and request.forget)


@pytest.mark.parametrize("opening", [b"", b"CHECK SPAMC/1.5\r\nUser: "])
def test_an_endless_request_is_refused(opening):
    with pytest.raises(ProtocolError, match="over"):
        Request.parse(opening + b"x" * HEAD_BYTES)
