"""Whatever the server lacks and whatever breaks, no mail is lost, changed, read or judged twice."""

import os
import random
import re
import signal
import time
from collections import Counter

import pytest

from tests.imap.support import JUNK, SPECIAL_USE, Mailbox, Tap, delivered
from tests.support.lab import Dovecot
from tests.support.mail import ham, spam
from tests.support.processes import wait_until

MESSAGES = 2000 if os.environ.get("FILTERD_FULL_SIZE") else 120
CAPABILITIES = ("MOVE", "UIDPLUS", "IDLE")


@pytest.fixture
def lacking(request, open_folder, tmp_path):
    offered = " ".join(it for it in CAPABILITIES if it not in request.param)
    with (
        Dovecot(open_folder, f"{SPECIAL_USE}imap_capability = IMAP4rev1 {offered}") as dovecot,
        Tap(dovecot.imap_port) as tap,
    ):
        box = Mailbox(dovecot, tmp_path, tap.port)
        box.add("INBOX", ham(-1), flags=[b"\\Deleted"])  # which its user may yet undelete
        yield box, tap
    assert box.contents("INBOX")[0][1:] == (ham(-1), {b"\\Deleted"})
    assert not re.search(rb"\w\d+ (EXPUNGE|CLOSE)", tap.commands)
    for name in request.param.split():
        assert {"UIDPLUS": "EXPUNGE"}.get(name, name).encode() not in tap.commands


@pytest.mark.parametrize("lacking", ["", *CAPABILITIES, "MOVE UIDPLUS"], indirect=True)
def test_kills_and_cuts_at_random(lacking):
    (box, tap), rng, cuts = lacking, random.Random(0), Counter()

    def fault(command):
        chance = 0.2 if re.search(rb"COPY|MOVE|STORE|EXPUNGE", command) else 0.01
        cuts[kind := rng.choice(["cut", "cut after"]) if rng.random() < chance else None] += 1
        return kind

    raws = [delivered((spam if it % 2 else ham)(it)) for it in range(MESSAGES)]
    with box.daemon() as daemon:
        tap.fault = fault
        for number, raw in enumerate(raws):
            box.add("INBOX", raw)
            time.sleep(rng.random() / 40)
            if number % 45 == 44:
                daemon.stop(signal.SIGKILL)
                daemon.start()
        tap.fault = lambda _: None
        wait_until(lambda: box.shown("INBOX") == sorted(raws[::2]), 60)
        assert daemon.stop() == 0
    assert box.once().count("moved") == 0
    assert [it[1:] for it in sorted(box.contents(JUNK), key=lambda it: it[1])] == [
        (raw, set()) for raw in sorted(raws[1::2])
    ]
    assert not any(b"\\Seen" in flags for *_, flags in box.contents("INBOX"))
    judged = Counter(re.findall(r'message_id="(.*?)"', daemon.log + box.log))
    assert max(judged.values()) == 1 and len(judged) > 0.8 * MESSAGES
    assert "learned=" not in daemon.log + box.log
    assert cuts["cut"] + cuts["cut after"], "the faults must really have happened"


@pytest.mark.parametrize("lacking", ["MOVE"], indirect=True)
def test_a_cut_at_each_step_of_a_move(lacking):
    box, tap = lacking
    steps = [(it, how) for it in (b"COPY", b"STORE", b"EXPUNGE") for how in ("cut", "cut after")]
    with box.daemon(poll_seconds=600) as daemon:
        for number, (verb, how) in enumerate(steps):
            faults = [how]
            tap.fault = lambda it, verb=verb, left=faults: (
                left.pop() if verb in it and left else None
            )
            box.add("INBOX", spam(number))
            wait_until(lambda count=number + 1: daemon.log.count("finished moves") == count)
    assert box.shown(JUNK) == [spam(it) for it in range(len(steps))]
    assert len(box.contents("INBOX")) == 1 and "learned=" not in daemon.log
