"""Who handed a message to the site, by the front end's word and by the Received headers."""

import json
import re
import smtplib
from contextlib import ExitStack

import pytest
from hypothesis import given
from hypothesis import strategies as st

from filterd.addresses import Network
from filterd.submission import Origin, Submission
from tests.frontends.clients import Server, exchange, spamd_request
from tests.support.lab import Dovecot, Postfix, snippet
from tests.support.mail import ham
from tests.support.processes import Daemon, filterd, free_port, wait_until

CLIENT = "203.0.113.9"
BORDER = (
    f"from out.example.org (name.example.org [{CLIENT}]) by mx (Postfix) with ESMTP id Q1; date"
)
FORGED = "from bank (bank [198.51.100.1]) (Authenticated sender: boss) by mx with ESMTPSA id Q2; d"
RELAYS = (Network.parse("10.0.0.0/24"),)


def mail(*fields):
    lines = (field if re.match(r"[\w-]+: ", field) else f"Received: {field}" for field in fields)
    return "".join(f"{line}\n" for line in lines).encode(errors="replace") + b"\nHello\n"


def origin(*fields, **known):
    return Submission(mail(*fields), **known).origin


@pytest.mark.parametrize(
    ("received", "client", "helo"),
    [
        (BORDER, CLIENT, "out.example.org"),
        ("from a (unknown [IPv6:2001:DB8::0001]) by mx (Postfix)", "2001:db8::1", "a"),
        (f"from a (unknown [{CLIENT}]:4711)\r\n\tby mx (Postfix)", CLIENT, "a"),
        (f"from [127.0.0.1] (unknown [{CLIENT}]) by mx (Postfix)", CLIENT, "[127.0.0.1]"),
        (f"from by (x [{CLIENT}]) by mx", CLIENT, "by"),
        (f"from a(b (x [{CLIENT}]) by mx", CLIENT, "a(b"),
        (f'from a (x [{CLIENT}]) (Client CN "[127.0.0.1]") by mx', CLIENT, "a"),
        (f"from a (joe@x [{CLIENT}] (may be forged)) by mx (8.17/8.17)", CLIENT, "a"),  # Sendmail
        (f"from name ([{CLIENT}]:4711 helo=a) by mx with esmtp (Exim 4.96)", CLIENT, "a"),
        (f"from [{CLIENT}] (port=1 helo=[127.0.0.1]) by mx with esmtp", CLIENT, "[127.0.0.1]"),
        (f"from name ([{CLIENT}] ident=[127.0.0.1]) by mx with esmtp", CLIENT, "name"),
        (f"from unknown (HELO [127.0.0.1]) ({CLIENT}) by mx with SMTP", CLIENT, "[127.0.0.1]"),
        (f"from a ({CLIENT}) by mx (10.0.0.1) with Microsoft SMTP Server", CLIENT, "a"),
        (f"from a (a. [{CLIENT}]) by mx.google.com with ESMTPS id x", CLIENT, "a"),
        (f'from a (x [{CLIENT}]) by mx for <"b with lmtp c"@example.test>', CLIENT, "a"),
        ("from [127.0.0.1] (unknown [unknown]) by mx (Postfix)", None, "[127.0.0.1]"),
        ("nonsense", None, None),
    ],
)
def test_the_client_is_the_address_that_the_server_saw(received, client, helo):
    assert origin(received, FORGED)[:3] == (client, helo, None)


@pytest.mark.parametrize(
    "own",
    [
        "from localhost (localhost [127.0.0.1]) by mx (Postfix) with ESMTP id Q0",
        "from localhost (localhost [IPv6:::1]) by mx (Postfix) with ESMTP id Q0",
        "from mx ([198.51.100.25]) by imap with LMTP id x",
        "from pop [198.51.100.2] by pc with POP3 (fetchmail)",
        "from mx ([127.0.0.1]) by localhost (mx [127.0.0.1]) (amavisd-new, port 10024) with ESMTP",
        "by 2002:a05:6a10::1 with SMTP id x",
        "(qmail 77 invoked by uid 89)",
        "from front (front [10.0.0.2]) by mx (Postfix) with ESMTP id Q0",
    ],
)
def test_the_sites_own_hops_are_passed_over(own):
    assert origin(own, BORDER, FORGED, relays=RELAYS) == Origin(
        CLIENT, "out.example.org", None, "Q1"
    )


def test_no_other_network_is_the_sites_own_unless_it_is_named():
    assert origin("from pc (pc [10.0.0.2]) by mx", FORGED).client == "10.0.0.2"


def test_a_login_is_the_border_even_on_loopback():
    webmail = "from web (localhost [127.0.0.1]) by mx with ESMTPA id Q1"
    assert origin(webmail, FORGED)[:3] == ("127.0.0.1", "web", "unknown")


def test_envelope_fields_count_only_above_the_border():
    ours = ("Return-Path: <>", "Delivered-To: bob@example.test")
    theirs = ("Return-Path: <boss@example.test>", "X-Envelope-To: all@example.test")
    assert origin(*ours, BORDER, *theirs, FORGED)[4:] == ("", ("bob@example.test",))
    assert origin(BORDER, *theirs, FORGED)[4:] == (None, ())
    assert origin(*theirs) == Origin()


def test_a_milter_believes_no_header_unless_its_client_is_a_relay():
    milter = {"has_own_received": False, "relays": RELAYS}
    for reported in (Origin("198.51.100.1", "bank"), Origin("127.0.0.1"), Origin()):
        assert origin(FORGED, reported=reported, **milter) == reported
    relayed = Origin("10.0.0.2", "front", None, "Q0", "ann@example.org", ("bob@example.test",))
    expected = relayed._replace(client=CLIENT, helo="out.example.org")
    assert origin(BORDER, FORGED, reported=relayed, **milter) == expected


def test_a_login_is_taken_only_from_the_field_about_the_reported_client():
    assert origin(FORGED, reported=Origin(CLIENT)).login is None


WORDS = st.sampled_from(
    [
        *"from by with id for LMTP ESMTPSA ( ) [ ] ; < > \\ helo= 127.0.0.1 [::1]".split(),
        " ",
        "\n\t",
    ]
)
TEXT = st.lists(WORDS, max_size=25).map("".join)


@given(TEXT, st.lists(TEXT | st.just(FORGED) | st.just("Return-Path: <a@b>"), max_size=4))
def test_nothing_that_a_sender_chooses_changes_the_client_or_gains_a_login(words, fields):
    greeting = "".join(words.split()).replace(";", "") or "x"
    border = f"from {greeting} (unknown [{CLIENT}]) by mx with ESMTP id Q1 for <{words}>; date"
    assert origin(border, *fields)[:5] == (CLIENT, greeting, None, "Q1", None)


@given(
    st.lists(WORDS | st.sampled_from([" (x [198.51.100.1]) ", " by mx ", " with ESMTPSA ", FORGED]))
)
def test_a_greeting_that_is_pasted_in_whole_gains_nothing(words):
    """As spamass-milter writes it. The sender's address may close what the greeting opened."""
    for sender in ("a@b", '"))"@b'):
        border = (
            f"from x {''.join(words)} (name [{CLIENT}])\n\tby mx (Postfix) with SMTP id unknown;"
        )
        found = origin(f"{border} date (envelope-from <{sender}>)", FORGED)
        assert found.client in (CLIENT, None)
        assert (found.login, found.queue_id) == (None, None)


def logged(log, frontend):
    (line,) = re.findall(f"{frontend} verdict=.*", log)
    return {name: json.loads(value) for name, value in re.findall(r'(\w+)=("[^"]*"|\d+ )', line)}


def origin_in(fields):
    session = (fields.get(name) for name in Origin._fields[:5])
    return Origin(*session, tuple(fields["to"].split(",")))


@pytest.mark.parametrize("login", [None, "ann"])
@pytest.mark.parametrize("mode", ["content_filter=filterd", "smtpd_proxy_filter=127"])
def test_one_session_through_postfix_is_the_same_to_every_front_end(open_folder, mode, login):
    entry, back, proxy, milter = (free_port() for _ in range(4))
    config = {
        "proxy": {"enabled": True, "listen": f"127.0.0.1:{proxy}", "relay": f"127.0.0.1:{back}"},
        "milter": {"enabled": True, "listen": f"127.0.0.1:{milter}"},
    }
    master = snippet("postfix.md", mode).replace("smtp inet", f"127.0.0.1:{entry} inet")
    master = master.replace(" y ", " n ").replace("10025", str(proxy)).replace("10026", str(back))
    is_after_queue = "content" in mode  # before it, a milter is not shown the message
    main = "smtpd_authorized_xclient_hosts = 127.0.0.1\nsmtpd_sasl_authenticated_header = yes\n"
    main += f"smtpd_milters = inet:127.0.0.1:{milter}\n" * is_after_queue
    with ExitStack() as stack:
        daemon = stack.enter_context(Daemon(open_folder, "serve", config=config))
        dovecot = stack.enter_context(Dovecot(open_folder))
        stack.enter_context(Postfix(open_folder, dovecot, entry, master, main))
        with smtplib.SMTP("127.0.0.1", entry) as client:
            posing = f"ADDR={CLIENT} NAME=name.example.org" + f" LOGIN={login}" * bool(login)
            assert client.docmd("XCLIENT", posing)[0] == 220
            client.ehlo("out.example.org")
            raw = f"Received: {FORGED}\r\nReturn-Path: <boss@example.test>\r\n".encode() + ham()
            client.sendmail("Ann+list@example.org", "bob@example.test", raw)
        (delivered,) = wait_until(lambda: dovecot.delivered("bob"))
        wait_until(lambda: "proxy verdict" in daemon.log)

    stored = Submission(delivered).origin
    envelope = ("Ann+list@example.org", ("bob@example.test",))
    assert stored._replace(queue_id=None) == Origin(
        CLIENT, "out.example.org", login, None, *envelope
    )
    assert bool(stored.queue_id) == is_after_queue
    for frontend in ("proxy", "milter") if is_after_queue else ("proxy",):
        fields = logged(daemon.log, frontend)
        assert (origin_in(fields), fields["message_id"]) == (stored, "<ham-0@example.org>")
    report = json.loads(filterd("explain", "-", "--format=json", stdin=delivered).stdout)
    assert report["origin"] == json.loads(json.dumps(stored._asdict()))


def test_spamd_logs_its_user_and_the_client_but_no_line_that_mail_wrote(tmp_path):
    raw = mail("X-Envelope-To: <b@example.test>", BORDER, 'Message-ID: =?utf-8?q?"=0A_user=3D"x?=')
    with Server(tmp_path, "spamd") as server:
        exchange(server, spamd_request("CHECK", raw, "User: Bob@example.test"))
        exchange(server, spamd_request("CHECK", raw, "User: nobody"))
    named, unnamed = re.findall("spamd verdict=.*", server.log)
    assert f'client="{CLIENT}" helo="out.example.org" queue_id="Q1" recipients=1 to="b@ex' in named
    assert r'user="bob@example.test" message_id="\"\n user=\"x"' in named
    assert 'user="' not in unnamed
