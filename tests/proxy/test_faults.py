"""Every message that was answered 250 is found whole, whatever breaks meanwhile."""

import os
import random
import signal
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest

from tests.proxy.peers import Client, running_proxy
from tests.support.lab import program
from tests.support.mail import ham, spam
from tests.support.state import held_bytes

MESSAGES = 10_000 if os.environ.get("FILTERD_FULL_SIZE") else 1000
SENDERS = 16


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "state").mkdir()
    mount = [program("mount", needs_root=True), "-t", "tmpfs", "-o", f"size={MESSAGES // 2}k"]
    subprocess.run([*mount, "tmpfs", disk], check=True)
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.mark.parametrize("command", ["proxy", "lmtp"])
def test_no_accepted_message_is_lost(tmp_path, small_disk, sink, command):
    sink.is_lmtp = command == "lmtp"
    recipients = [b"bob@example.test", b"open@example.test"]
    rng, faults = random.Random(0), [b"451 no", b"554 no", b"421 no", "stall", "hang up"]
    sink.fault = lambda line: rng.choice(faults) if rng.random() < 0.02 else None
    bases = (ham(), ham(), spam())
    raws = [
        bases[n % 3] + b"%d\r\n.dot\r\n" % n + b"-" * rng.randrange(6000) + b"\r\n"
        for n in range(MESSAGES)
    ]
    config = {"actions": {"quarantine_points": 5}, command: {"relay_timeout_seconds": 0.3}}
    config["rules"] = [
        {"name": "A", "when": {"recipient": "open@example.test"}, "verdict": "allow"}
    ]
    replies = {}

    def send(raw):
        for _ in range(600):  # until the proxy is back and gives an answer
            with suppress(OSError):
                client = Client(proxy.port, b"LHLO" if sink.is_lmtp else b"EHLO")
                first = second = client.send(raw, recipients)
                if sink.is_lmtp and client.has_sent:
                    second = client.reply()
                client.close()
                if first and second:
                    replies[raw] = first, second
                    return
            time.sleep(0.05)

    with (
        running_proxy(tmp_path, sink.port, command, **config) as proxy,
        ThreadPoolExecutor(SENDERS) as pool,
    ):
        sending = pool.map(send, raws)
        for step, mark in enumerate(range(50, MESSAGES - 50, 110)):
            while len(replies) < mark:
                time.sleep(0.002)
            if step % 2:
                proxy.stop(signal.SIGKILL)
                proxy.start()
            else:
                rng.choice(psutil.Process(proxy.process.pid).children()).kill()
        list(sending)

    found = {
        (it.original, line[9:-1]) for it in sink.received for line in it.commands if b"RCPT" in line
    }
    found |= {(raw, recipients[0]) for raw in held_bytes(small_disk)}
    answers = {
        (raw, to): it for raw in replies for to, it in zip(recipients, replies[raw], strict=True)
    }
    accepted = {key for key, reply in answers.items() if reply.startswith(b"250")}
    kinds = Counter(reply[:9] for reply in answers.values())
    print(len(accepted), "accepted;", kinds)
    assert len(replies) == MESSAGES
    assert accepted <= found <= answers.keys()
    assert len(accepted) > MESSAGES
    assert kinds[b"452 4.3.1"] and kinds[b"451 4.4.1"], "the faults must really have happened"
    assert {kind for kind in kinds if kind.startswith(b"5")} <= {b"554 no"}
