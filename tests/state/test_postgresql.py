"""Several hosts on one database, which can fail."""

import json
import os
import random
import signal
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import psutil
import pytest

from filterd.addresses import DatabaseUrl
from tests.learning.support import BOB, campaign
from tests.proxy.peers import Client, Sink, running_proxy
from tests.support.mail import ham, spam
from tests.support.postgresql import PASSWORD
from tests.support.processes import FILTERD, filterd, wait_until
from tests.support.state import held_bytes

MESSAGES = 10_000 if os.environ.get("FILTERD_FULL_SIZE") else 900


@pytest.fixture
def sink():
    with Sink() as sink:
        yield sink


@pytest.fixture
def url(postgresql):
    return postgresql.new_database()


@pytest.fixture
def hosts(tmp_path, sink, url):
    config = {"actions": {"quarantine_points": 5}, "proxy": {"relay_timeout_seconds": 0.3}}
    with ExitStack() as stack:
        for name in "ab":
            (tmp_path / name).mkdir()
        yield [
            stack.enter_context(
                running_proxy(tmp_path / name, sink.port, database=url, workers=1, **config)
            )
            for name in "ab"
        ]


def send(host, raw):
    client = Client(host.port)
    try:
        return client.send(raw)
    finally:
        client.close()


def test_hosts_share_lessons_and_the_quarantine(hosts, sink):
    a, b = hosts
    filterd("learn", "--spam", "-", "--user", BOB, *a.options, stdin=campaign("Monday"))
    large = campaign("Friday") + (b"\0\xff" + b"." * 900 + b"\r\n") * 3000
    wait_until(lambda: b"quarantined" in send(b, campaign("Friday")), 3)
    assert b"quarantined" in send(b, large := spam() + large)
    listed = filterd("quarantine", "list", "--format=jsonl", "--sender=example.net", *a.options)
    name = json.loads(listed.stdout)["id"]
    sink.received.clear()
    releases = [
        subprocess.Popen([FILTERD, "quarantine", "release", name, *it.options]) for it in hosts
    ]
    assert 0 in [release.wait() for release in releases]
    assert [received.original for received in sink.received] == [large]
    assert not any(host.state.exists() for host in hosts)


@pytest.mark.parametrize("fault", ["down", "frozen"])
def test_mail_flows_without_the_database(postgresql, hosts, sink, fault):
    a, b = hosts
    filterd("learn", "--spam", "-", *a.options, stdin=campaign("Monday"))
    wait_until(lambda: b"quarantined" in send(a, campaign("Friday")), 3)
    sink.received.clear()
    with getattr(postgresql, fault)():
        assert send(a, campaign("Sunday")) == b"250 2.0.0 queued as 42"
        assert b"LEARNED_SPAM" in sink.received[0].raw and b"Flag: YES" in sink.received[0].raw
        wait_until(lambda: "filtering goes on with older lessons" in a.log)
        assert send(a, ham()).startswith(b"250")
        piped = filterd("pipe", *b.options, stdin=spam())
        assert piped.stdout.startswith(b"X-Spam-Flag: YES")
        listed = filterd("quarantine", "list", *b.options, status=1)
    wait_until(lambda: b"quarantined" in send(a, spam()))
    assert PASSWORD not in a.log + (piped.stderr + listed.stderr).decode()
    assert b"postgresql://127.0.0.1" in listed.stderr


def test_nothing_acknowledged_is_lost(postgresql, hosts, sink, url, tmp_path):
    rng, faults = random.Random(0), [b"451 no", b"554 no", b"421 no", "stall", "hang up"]
    sink.fault = lambda line: rng.choice(faults) if rng.random() < 0.01 else None
    raws = [(ham, spam)[n % 2](n) + b"-" * rng.randrange(6000) + b"\r\n" for n in range(MESSAGES)]
    replies, restarting = {}, threading.Lock()

    def send_somewhere(raw):
        with restarting:  # or on a busy machine most mail would pass while the database is down
            pass
        for _ in range(600):
            with suppress(OSError):
                if reply := send(rng.choice(hosts), raw):
                    replies[raw] = reply
                    time.sleep(0.05)  # so that there is mail left for each fault
                    return
            time.sleep(0.05)

    def wait_for(count):
        wait_until(lambda: len(replies) >= min(count, MESSAGES), 60)

    with ThreadPoolExecutor(8) as pool:
        sending = pool.map(send_somewhere, raws)
        for step, mark in enumerate(range(50, MESSAGES - 100, 130)):
            wait_for(mark)
            host = rng.choice(hosts)
            if step % 3 == 0:
                rng.choice(psutil.Process(host.process.pid).children()).kill()
            elif step % 3 == 1:
                postgresql.crash()
                try:
                    wait_for(len(replies) + 30)
                finally:
                    with restarting:
                        postgresql.start()
            else:
                host.stop(signal.SIGKILL)
                host.start()
        list(sending)

    held = set(held_bytes(tmp_path, database=DatabaseUrl(url)))
    delivered = {received.original for received in sink.received}
    accepted = {raw for raw, reply in replies.items() if reply.startswith(b"250")}
    acknowledged = {raw for raw, reply in replies.items() if b"quarantined" in reply}
    print(len(accepted), "accepted;", Counter(reply[:14] for reply in replies.values()))
    assert len(replies) == MESSAGES and len(acknowledged) > MESSAGES / 5
    assert acknowledged <= held <= set(raws)
    assert accepted - acknowledged <= delivered <= set(raws)
    assert delivered & set(raws[1::2]), "spam must have come while the database was down"


def test_doctor_names_a_database_that_cannot_be_used(tmp_path, postgresql):
    wrong = postgresql.url("postgres").replace(PASSWORD, "mistyped")
    (config := tmp_path / "c.yaml").write_text(f"database: {wrong}\ndns: {{enabled: false}}")
    output = filterd("doctor", "--config", config, status=1).stdout
    assert b"authentication failed" in b" ".join(output.split()) and b"mistyped" not in output
