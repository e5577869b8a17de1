"""Each property says what must be read as well as what must be refused."""

import re
import struct

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from filterd.frontends.milter import wire
from filterd.frontends.spamd.request import HEAD_BYTES, Request
from filterd.frontends.stream_server import ProtocolError
from tests.frontends.clients import offer, packet, spamd_request

PACKETS = st.lists(st.tuples(st.sampled_from(wire.Command), st.binary(max_size=40)), max_size=8)
STRINGS = st.binary(max_size=12).map(lambda string: string.replace(b"\0", b""))
NUMBERS = st.integers(0, 2**32 - 1)
# From libmilter's mfdef.h and mfapi.h.
ADD_HEADERS, CHANGE_HEADERS, LEADING_SPACE, NO_REPLY_TO_BODY = 0x01, 0x10, 0x100000, 0x80000

METHODS = st.sampled_from("CHECK SYMBOLS REPORT REPORT_IFSPAM HEADERS PROCESS TELL".split())
LINE_ENDS = st.sampled_from(["\r\n", "\n"])
LESSONS = [
    ([], {}),
    (["Set: local", "Message-class: spam"], {"learn_as": "spam"}),
    (["Set: local, remote", "Message-class: ham"], {"learn_as": "ham"}),
    (["Set: remote", "Message-class: spam"], {}),
    (["Remove: local"], {"forget": True}),
    (["Set: remote", "Remove: local", "Message-class: ham"], {"forget": True}),
]
# Each follows the other headers of a sound TELL, and spoils it.
FLAWS = [
    *(f"Content-length: {length}" for length in ("", "-1", "+1", "1 2", "\xb2", "9" * 16)),
    *("Compress: gzip", "no colon", ": no name", "a space: in the name"),
    "Set: local\r\nRemove: local",
    "Set: local\r\nMessage-class: eggs",
]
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


def test_the_largest_packet_is_read():
    payload = b"x" * (wire.PACKET_BYTES - 1)
    assert split(packet(b"B", payload), 1 << 16) == [(wire.Command.BODY, payload)]


@pytest.mark.parametrize("stream", [bytes(4), (wire.PACKET_BYTES + 1).to_bytes(4), packet(b"?")])
def test_what_is_no_packet_is_refused(stream):
    with pytest.raises(ProtocolError):
        split(stream, 1)


@given(st.dictionaries(st.from_regex(rb"\w{1,9}", fullmatch=True), STRINGS), st.booleans())
def test_macros_are_read_with_or_without_braces(macros, has_braces):
    form = b"{%b}\0%b\0" if has_braces else b"%b\0%b\0"
    assert wire.macros(b"M" + b"".join(form % pair for pair in macros.items())) == macros


@given(STRINGS, STRINGS, st.binary(max_size=30))
def test_junk_after_a_macro_does_not_cost_it(name, value, junk):
    name = b"a name that is longer than any in the junk " + name.strip(b"{}")
    macros = wire.macros(b"M%b\0%b\0%b" % (name, value, junk))
    assert macros[name] == value
    assert not any(b"\0" in name + value for name, value in macros.items())


@given(st.lists(STRINGS, max_size=5), st.booleans())
@example([b"Subject", b"hello", b""], False)
@example([b"Subject", b" hello", b""], True)
def test_a_header_is_read_exactly_if_it_is_two_strings(pieces, has_space):
    dialect, payload = wire.Dialect(6, LEADING_SPACE * has_space), b"\0".join(pieces)
    if len(pieces) == 3 and not pieces[2]:
        value = pieces[1] if has_space else b" " + pieces[1]
        assert dialect.read_header(payload) == (pieces[0], value)
    else:
        with pytest.raises(ProtocolError):
            dialect.read_header(payload)


@given(st.integers(2, 99) | NUMBERS.filter(lambda number: number > 1), NUMBERS, NUMBERS)
@example(6, 0, 2**32 - 1)
def test_what_is_wanted_of_an_offer_is_chosen_and_nothing_else(version, actions, options):
    actions |= ADD_HEADERS | CHANGE_HEADERS
    dialect = wire.Dialect.choose(offer(version, actions, options)[5:])
    agreed_version, agreed_actions, agreed_options = struct.unpack("!III", dialect.agreement[5:])
    assert agreed_version == min(version, 6)
    assert not agreed_actions & ~actions
    assert not agreed_options & ~options
    assert agreed_options & LEADING_SPACE == options & LEADING_SPACE
    assert dialect.awaits_reply(wire.Command.BODY) == (not options & NO_REPLY_TO_BODY)


@given(
    st.builds(offer, st.integers(0, 1))
    | st.builds(offer, actions=NUMBERS.map(lambda actions: actions & ~ADD_HEADERS))
    | st.builds(offer, actions=NUMBERS.map(lambda actions: actions & ~CHANGE_HEADERS))
    | st.integers(1, 12).map(lambda missing: offer()[:-missing])
)
def test_an_offer_that_is_too_old_poor_or_short_is_refused(offered):
    with pytest.raises(ProtocolError):
        wire.Dialect.choose(offered[5:])


@st.composite
def requests(draw, methods=METHODS):
    """The lines of a sound request's head, and what they ask for."""
    method, minor = draw(methods), draw(st.integers(0, 9))
    length, is_compressed = draw(st.none() | st.integers(0, 10**12)), draw(st.booleans())
    lesson_headers, lesson = draw(st.sampled_from(LESSONS))
    headers = [*lesson_headers, "X-New: ignored", *["Compress: zlib"] * is_compressed]
    headers += [] if length is None else [f"Content-length: {length}"]
    spell = st.sampled_from([str, str.lower, str.upper, lambda line: line.replace(": ", ":")])
    lines = [draw(spell)(header) for header in draw(st.permutations(headers))]
    fields = {"length": length, "is_compressed": is_compressed}
    request = Request(method, (1, minor), **fields, **lesson if method == "TELL" else {})
    return [f"{method} SPAMC/1.{minor}", *lines], request


def head(lines, line_end="\r\n"):
    return line_end.join([*lines, "", ""]).encode("latin-1")


@given(requests(), LINE_ENDS, st.binary(max_size=30))
def test_a_sound_request_is_read(sound, line_end, raw):
    lines, request = sound
    assert Request.parse(head(lines, line_end) + raw) == (request, raw)


@pytest.mark.parametrize("method", ["PING", "SKIP"])
def test_a_request_without_a_message_needs_no_blank_line(method):
    assert Request.parse(f"{method} SPAMC/1.2\r\n".encode()) == (Request(method, (1, 2)), b"")


@pytest.mark.parametrize("flaw", FLAWS)
@given(sound=requests(st.just("TELL")))
def test_one_flaw_in_a_sound_request_has_it_refused(flaw, sound):
    lines, request = sound
    assert Request.parse(head(lines)) == (request, b"")
    with pytest.raises(ProtocolError):
        Request.parse(head([*lines, flaw]))


@pytest.mark.parametrize("line", ["", "GET / HTTP/1.0", "LEARN SPAMC/1.5", "CHECK SPAMC/1"])
def test_another_protocol_is_refused_at_its_first_line(line):
    with pytest.raises(ProtocolError):
        Request.parse(f"{line}\r\n".encode())


@given(st.binary(max_size=60))
def test_a_request_is_complete_exactly_at_its_blank_line(raw):
    data = spamd_request("REPORT", raw, "User: bob", "X-New: ignored")
    head = len(data) - len(raw)
    assert not any(Request.parse(data[:cut]) for cut in range(head))
    assert Request.parse(data) == (Request("REPORT", (1, 5), len(raw)), raw)


def test_jumbled_requests_are_read_or_refused_and_never_crash_the_parser():
    outcomes = set()

    @given(st.sampled_from([b"", b"TELL SPAMC/1.5\r\n"]), st.lists(st.sampled_from(SPAMD_WORDS)))
    def parse(opening, words):
        data = opening + b"".join(words) + b"\r\n\r\n"
        try:
            request, rest = Request.parse(data)
        except ProtocolError:
            outcomes.add("refused")
            return
        outcomes.add("read")
        assert data.startswith(request.method.encode())
        assert request.method == "PING" or rest == re.split(rb"\n\r?\n", data, maxsplit=1)[1]
        assert request.length is None or b"Content-length:" in data
        assert not (request.learn_as and request.forget)

    parse()
    assert outcomes == {"read", "refused"}


@pytest.mark.parametrize("opening", [b"", b"CHECK SPAMC/1.5\r\nUser: "])
def test_an_endless_request_is_refused_only_at_the_limit(opening):
    data = opening.ljust(HEAD_BYTES, b"x")
    assert Request.parse(data[:-1]) is None
    with pytest.raises(ProtocolError, match="over"):
        Request.parse(data)


def test_the_longest_request_is_read_whatever_follows_it():
    data = b"CHECK SPAMC/1.5\r\nX-New: ".ljust(HEAD_BYTES - 4, b"x") + b"\r\n\r\n"
    assert Request.parse(data + b"mail") == (Request("CHECK", (1, 5)), b"mail")
