"""Under each recipe for Postfix, a site's own checks and mappings run once, and nothing bounces."""

import re
import smtplib
from contextlib import contextmanager

import pytest

from filterd.config import Config
from tests.frontends.clients import Server
from tests.support.lab import Dovecot, Postfix, snippet
from tests.support.mail import gtube, ham
from tests.support.processes import filterd, free_port, wait_until

RECIPES = {
    "after the queue": ("postfix.md", "content_filter=filterd"),
    "before the queue": ("postfix.md", "smtpd_proxy_filter=127"),
    "milter": ("milter.md", "no_milters"),
}
STAGES = ("client", "helo", "sender", "recipient", "data")
SIZE_LIMIT, HOP_LIMIT = 100_000, 50


def site_settings():
    """A second run shows: checks leave a header, and only a mapped address maps to twice@."""
    marks = "".join(
        f"smtpd_{stage}_restrictions = check_client_access static:{{PREPEND X-Ran: {stage}}}\n"
        for stage in STAGES
    )
    return f"""{marks}
smtpd_end_of_data_restrictions = check_client_access inline:{{127.0.0.1=REJECT}}
header_checks = regexp:{{ {{/^X-Bad:/ REJECT bad header}}, {{/^To:/ PREPEND X-Ran: header}} }}
body_checks = regexp:{{ {{/^bad line/ REJECT bad body}} }}
smtp_header_checks = regexp:{{ {{/^To:/ PREPEND X-Ran: outgoing}} }}
virtual_mailbox_maps = regexp:{{ {{!/^unknown@/ known}} }}
virtual_alias_maps = inline:{{ {{team@example.test = team@example.test, member@example.test}} }}
recipient_bcc_maps = inline:{{team@example.test=copy@example.test}}
recipient_canonical_maps = regexp:{{ {{/^member@/ twice@example.test}} }}
always_bcc = archive@example.test
message_size_limit = {SIZE_LIMIT}
hopcount_limit = {HOP_LIMIT}
"""


class Site:
    def __init__(self, recipe, server, postfix, dovecot):
        self.recipe, self.server, self.postfix, self.dovecot = recipe, server, postfix, dovecot

    def send(self, raw, *users):
        """From another address than filterd's, as a stranger's mail is."""
        stranger = ("127.0.0.2", 0)
        with smtplib.SMTP("127.0.0.1", self.postfix.port, "client.example", 20, stranger) as client:
            client.sendmail("ann@example.org", [f"{user}@example.test" for user in users], raw)

    def release(self):
        wait_until(self._is_idle)
        filterd("quarantine", "release", "--all", *self.server.options)

    def delivered(self, user):
        wait_until(self._is_idle)
        assert "status=bounced" not in self.postfix.log_file.read_text()
        return [raw.replace(b"\n", b"\r\n") for raw in self.dovecot.delivered(user)]

    def _is_idle(self):
        queue = self.postfix.log_file.with_name("queue")
        # In the order that mail moves, and twice, as reinjection starts it over.
        return not any(any((queue / name).iterdir()) for name in ("incoming", "active") * 2)


@contextmanager
def running_site(folder, recipe):
    entry, back = free_port(), free_port()
    settings = {"actions": {"quarantine_points": 500}, "proxy": {"relay": f"127.0.0.1:{back}"}}
    with (
        Dovecot(folder) as dovecot,
        Server(folder, "milter" if recipe == "milter" else "proxy", **settings) as server,
    ):
        master, main = snippet(*RECIPES[recipe]), site_settings()
        if recipe == "milter":
            master += "smtp inet n - y - - smtpd\n"
            main += snippet("milter.md", "milter_default_action").replace("10027", str(server.port))
        elif recipe == "after the queue":
            main += snippet("postfix.md", "filterd_destination")
        ports = {"smtp inet": f"127.0.0.1:{entry} inet", "10025": server.port, "10026": back}
        master = re.sub("|".join(ports), lambda found: str(ports[found[0]]), master)
        with Postfix(folder, dovecot, entry, master.replace(" y ", " n "), main) as postfix:
            yield Site(recipe, server, postfix, dovecot)


@pytest.fixture(scope="module", params=RECIPES)
def site(request, shared_folder):
    folder = shared_folder / request.param.split()[0]
    folder.mkdir()
    with running_site(folder, request.param) as site:
        yield site


@pytest.mark.parametrize(
    ("raw", "cause"),
    [(b"X-Bad: yes\r\n" + ham(), "bad header"), (ham() + b"bad line\r\n", "bad body")],
    ids=["header", "body"],
)
def test_content_checks_refuse_in_the_first_session(site, raw, cause):
    with pytest.raises(smtplib.SMTPDataError, match=f"550.*{cause}"):
        site.send(raw, "refused")
    assert site.delivered("refused") == []


def test_an_unknown_recipient_is_refused_in_the_first_session(site):
    with pytest.raises(smtplib.SMTPRecipientsRefused, match="550"):
        site.send(ham(), "unknown")


@pytest.mark.parametrize("fate", ["passed", "released"])
def test_checks_aliases_and_bcc_run_once(site, fate):
    raw = f"X-Case: {fate}\r\n".encode() + (ham() if fate == "passed" else gtube())
    site.send(raw, "team")
    if fate == "released":
        site.release()
    for user in ("team", "member", "copy", "archive"):
        (copy,) = (mail for mail in site.delivered(user) if f"X-Case: {fate}".encode() in mail)
        ran = re.findall(r"^X-Ran: (\w+)", copy.decode(), re.MULTILINE)
        assert sorted(ran) == sorted([*STAGES, "header"])
        # Postfix completes only the headers of mail that it takes for its own users'.
        assert b"\nDate:" not in copy
    assert site.delivered("twice") == []


def test_a_message_to_many_is_scored_and_archived_once(site):
    scored = site.server.log.count("verdict=")
    site.send(b"X-Case: many\r\n" + ham(), *(f"user{number}" for number in range(51)))
    assert sum(b"X-Case: many" in mail for mail in site.delivered("archive")) == 1
    assert site.server.log.count("verdict=") == scored + 1


@pytest.mark.parametrize("limit", ["size", "hops"])
def test_a_message_just_within_a_limit_is_refused_at_once_or_delivered(site, limit):
    if limit == "size":
        lines = (SIZE_LIMIT - len(gtube())) // 25 + 1
        raws = [gtube() + (b"x" * 23 + b"\r\n") * (lines - fewer) for fewer in range(100)]
    else:
        hop = b"Received: by relay.example.org; Mon, 1 Jan 2024 10:00:00 +0000\r\n"
        raws = [hop * count + gtube() for count in range(HOP_LIMIT, HOP_LIMIT - 5, -1)]
    # GTUBE takes the milter's mail through reinjection. The proxy's goes there anyway.
    if site.recipe != "milter":
        raws = [raw.replace(gtube(), ham()) for raw in raws]

    def is_accepted(raw):
        try:
            site.send(raw, limit)
        except smtplib.SMTPResponseException:
            return False
        return True

    assert not is_accepted(raws[0])
    assert any(map(is_accepted, raws[1:]))
    if site.recipe == "milter":
        site.release()
    assert len(site.delivered(limit)) == 1


@pytest.mark.parametrize(
    ("recipe", "setting"),
    [("after the queue", "smtp_data_done_timeout"), ("before the queue", "smtpd_proxy_timeout")],
)
def test_postfix_waits_longer_than_the_proxy(recipe, setting):
    (seconds,) = re.findall(rf"-o {setting}=(\d+)s\n", snippet(*RECIPES[recipe]))
    config = Config()
    assert int(seconds) > 10 * config.proxy.relay_timeout_seconds + config.actions.deadline_seconds
