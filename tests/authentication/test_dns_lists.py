import asyncio
import subprocess
import sys
from pathlib import Path

import pytest

from filterd.checks import dns_lists
from filterd.checks.dns_lists import DnsLists
from filterd.dns.lists import READY, DnsList
from filterd.schema import SchemaError, build
from filterd.verdict import Reason
from tests.authentication.support import with_resolver
from tests.support.dns import SERVFAIL

ZEN = DnsList("spamhaus-zen", "secret.zen.test")
URIBL = DnsList("uribl", "uribl.test")
OWN = {"name": "own", "zone": "bl.test", "checks": "client", "codes": {"127.0.0.2": 3}}


def listing(*codes):
    return {"A": list(codes)}


@pytest.fixture(autouse=True)
def zone(dns):
    dns.zone = {
        "2.0.0.127.secret.zen.test": listing("127.0.0.2"),
        "1.2.0.192.secret.zen.test": listing("127.0.0.10", "127.0.0.4"),
        "test.uribl.com.uribl.test": listing("127.0.0.14"),
    }


def asked(dns, method, *subjects):
    async def use(resolver):
        lists = DnsLists([ZEN, URIBL], resolver.lookups)
        found = [await getattr(lists, method)(it, resolver.lookups()) for it in subjects]
        return found, lists.faults

    return with_resolver(dns, use)


def test_a_listed_client_counts_once_by_its_weightiest_code(dns):
    dns.zone["1." + "0." * 23 + "8.b.d.0.1.0.0.2.secret.zen.test"] = listing("127.0.0.3")
    dns.zone["3.2.0.192.secret.zen.test"] = listing("127.0.0.99", "198.51.100.2")
    found, _ = asked(dns, "client", "192.0.2.1", "2001:db8::1", "192.0.2.2", "192.0.2.3")
    reason = Reason("LISTED_SPAMHAUS_ZEN", 4.0, "the client is listed by spamhaus-zen")
    assert found == [[reason], [reason._replace(points=3.0)], [], []]


def test_private_addresses_and_other_text_are_not_asked_about(dns):
    assert asked(dns, "client", "10.1.1.1", "127.0.0.2", "fe80::1", "x", None)[0] == [[]] * 5
    assert asked(dns, "domains", ["192.0.2.1", "a b.test", "localhost"])[0] == [[]]
    assert dns.queries == []


def test_domains_are_bounded_and_read_by_their_bits(dns):
    dns.zone |= {
        "1.test.uribl.test": listing("127.0.0.4"),
        "2.test.uribl.test": listing("127.0.0.6"),
    }
    found, _ = asked(dns, "domains", [f"{number}.TEST" for number in range(500)])
    assert found == [[Reason("LISTED_URIBL", 3.0, "2.test is listed by uribl")]]
    assert sum(name[0].isdigit() for name, _ in dns.queries) == dns_lists.MOST_DOMAINS


def test_a_refusal_never_counts_and_is_logged_once(dns, caplog):
    dns.zone["*.bad.test.uribl.test"] = listing("127.0.0.255")
    found, faults = asked(dns, "domains", ["a.bad.test"], ["b.bad.test"], ["c.bad.test"])
    assert found == [[]] * 3
    assert "refuses" in faults["uribl"]
    assert len(caplog.records) == 1


@pytest.mark.parametrize(
    ("name", "codes", "fault"),
    [
        ("1.0.0.127", ["127.0.0.2"], "lists everything"),
        ("2.0.0.127", [], "test entry is missing"),
        ("2.0.0.127", ["127.255.255.254"], "refuses"),
        ("2.0.0.127", None, "does not answer"),
    ],
)
def test_a_list_that_fails_its_test_counts_for_nothing(dns, caplog, name, codes, fault):
    if codes is None:
        dns.failing[f"{name}.secret.zen.test"] = SERVFAIL
    dns.zone[f"{name}.secret.zen.test"] = {"A": codes}
    found, faults = asked(dns, "client", "192.0.2.1", "192.0.2.7")
    assert found == [[], []]
    assert fault in faults["spamhaus-zen"]
    assert fault in caplog.text
    assert "secret" not in caplog.text + repr(ZEN)
    assert ("7.2.0.192.secret.zen.test", "A") not in dns.queries


def test_a_list_counts_again_once_it_passes(dns, monkeypatch):
    monkeypatch.setattr(dns_lists, "_RETRY_SECONDS", 0)
    dns.failing["zen.test"] = SERVFAIL

    async def use(resolver):
        lists = DnsLists([ZEN], resolver.lookups)
        assert await lists.test() == {"spamhaus-zen": "it does not answer"}
        dns.failing.clear()
        async with asyncio.timeout(5):
            while not await lists.client("192.0.2.1", resolver.lookups()):
                await asyncio.sleep(0.01)
        return lists.faults

    assert with_resolver(dns, use) == {"spamhaus-zen": None}


def test_entries_are_built_from_the_settings():
    zen = build(DnsList, {"name": "spamhaus-zen", "codes": {"127.0.0.10-11": 0}})
    assert zen.zone == "zen.spamhaus.org"
    assert [zen.points_for(f"127.0.0.{last}") for last in (2, 11)] == [4.0, 0.0]
    assert build(DnsList, OWN).points_for("127.0.0.2") == 3.0
    dnswl = DnsList("dnswl")
    assert list(map(dnswl.points_for, ["127.0.5.3", "127.0.0.255", "127.0.10.3"])) == [-2.5, 0, 0]


@pytest.mark.parametrize(
    ("entry", "complaint"),
    [
        ({"name": "spamhaus"}, "or name one of spamhaus-zen"),
        ({"name": "spamcop", "checks": "domains"}, "it checks client"),
        ({"name": "spamcop", "codes": {"127.0.0.3": 1}}, "its codes are 127.0.0.2"),
        (OWN | {"name": "eyes"}, "no name for a list"),
        (OWN | {"zone": "secret..test"}, "must be domain names"),
        (OWN | {"checks": "domains", "codes": {"127.0.0.2": -1}}, "cannot take points off"),
        *(
            (OWN | {"codes": {code: 1}}, "is not a code")
            for code in ("2", "10.0.0.2", "127.0.0.256", "127.0.0.7-4", "127.0.0.&0", "127.0.2")
        ),
    ],
)
def test_a_bad_entry_is_explained(entry, complaint):
    with pytest.raises(SchemaError, match=complaint) as raised:
        build(DnsList, entry)
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize("name", READY)
def test_the_manual_has_each_ready_entry(name):
    manual = (Path(__file__).parents[2] / "docs/identity.md").read_text()
    (row,) = (line for line in manual.splitlines() if line.startswith(f"| `{name}` | `"))
    entry = DnsList(name)
    assert entry.zone in row
    assert all(f"`{code}` {points:g}" in row for code, points in entry.codes.items())


def test_the_plain_types_load_no_library():
    script = (
        "import sys, filterd.dns.lists, filterd.checks.results, filterd.checks.dns_lists\n"
        "print(*{'dkim', 'idna', 'nacl', 'pycares'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).split() == []
