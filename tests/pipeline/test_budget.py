"""A message that spins, allocates or crashes costs only itself, in every way in."""

import asyncio
import gc
import io
import json
import os
import re
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import psutil
import pytest
from PIL import Image

from benchmarks.documents import pdf, pdf_of
from filterd.budget import charged_at
from filterd.config import Config
from filterd.errors import LateError
from filterd.mail.limits import Depth
from filterd.runtime.pool import FOR_VERIFYING, HURRIED, Pool, run_once
from filterd.submission import Submission
from tests.frontends.clients import exchange, spamd_request
from tests.proxy.peers import Client, Sink
from tests.support.mail import HAM_TEXT, SPAM_TEXT, gtube, ham, mbox, message, picture_bytes, spam
from tests.support.processes import Daemon, filterd, free_port, scan_rows, wait_until
from tests.watch.support import deliver, make_folder

FAULTY = (sys.executable, str(Path(__file__).with_name("faulty.py")))
MESSAGES = 500 if os.environ.get("FILTERD_FULL_SIZE") else 60


def troublesome(fault, sender="ann@example.org"):
    return message(SPAM_TEXT, fault, From=sender)


def names_in(raw):
    return re.search(rb"tests=(.*(?:\n\t.*)*)", raw)[1].decode().split()[0].split(",")


@pytest.mark.parametrize("fault", ["spin", "allocate", "crash", "raise"])
def test_one_bad_message_in_ten_costs_no_other_its_score(tmp_path, classifier, fault):
    raws = [
        troublesome(f"{fault} in body {n}", "x@blocked.example") if n % 10 == 3 else spam(n)
        for n in range(MESSAGES)
    ]
    port, config = free_port(), {"workers": 2, "block": ["blocked.example"]}
    with Sink() as sink:
        addresses = ("--listen", f"127.0.0.1:{port}", "--relay", f"127.0.0.1:{sink.port}")
        with (
            Daemon(tmp_path, "proxy", *addresses, config=config, command=FAULTY) as proxy,
            ThreadPoolExecutor(20) as senders,
        ):
            replies = list(senders.map(lambda raw: Client(port).send(raw), raws))
    assert {reply[:3] for reply in replies} == {b"250"}
    tagged = {received.original: received.raw for received in sink.received}
    for raw, verdict in zip(raws, classifier.classify(raws), strict=True):
        if b"in body" in raw:  # judged on its headers
            assert names_in(tagged[raw])[0] == "BLOCKED"
            assert "BODY_UNREAD" in names_in(tagged[raw])
        else:
            assert f"X-Spam-Score: {verdict.shown_points}\r".encode() in tagged[raw]
    cause = {"spin": "out of CPU time", "allocate": "out of memory", "crash": "crashed"}.get(fault)
    assert cause in proxy.log if cause else "replacing a worker" not in proxy.log


def test_a_scan_gives_every_other_row_as_it_would_have(tmp_path):
    faults = {7: "spin in body", 8: "allocate in body", 900: "crash in body", 1100: "crash"}
    raws = [troublesome(faults[n]) if n in faults else ham(n) + b"x\n" * 2000 for n in range(1200)]
    (tmp_path / "box").write_bytes(mbox(*raws))
    done = subprocess.run(
        [*FAULTY, "scan", "--format=jsonl", tmp_path / "box"], capture_output=True
    )
    rows = {row["index"]: row for row in map(json.loads, done.stdout.splitlines())}
    usual = [row for row in scan_rows(tmp_path / "box") if row["index"] not in faults]
    assert ["BODY_UNREAD" in rows.pop(n)["tests"] for n in (7, 8, 900)] == [True] * 3
    assert list(rows.values()) == usual
    assert done.returncode == 1
    assert b"box: a message could not be scored: it crashed" in done.stderr


def test_in_a_scan_costly_mail_that_is_within_its_budget_is_read_only_once():
    box = mbox(*[troublesome("toil")] * 8)
    done = subprocess.run([*FAULTY, "scan", "-"], input=box, capture_output=True, check=True)
    readers = re.findall(rb"read by \d+", done.stderr)
    assert (len(readers), len(set(readers))) == (8, 1)


@pytest.mark.parametrize("command", [["pipe"], ["explain", "-"], ["learn", "--spam", "-"]], ids=str)
def test_one_message_commands_have_a_budget_too(command):
    done = subprocess.run(
        [*FAULTY, *command], input=troublesome("spin in body"), capture_output=True
    )
    assert done.returncode == 0
    assert b"BODY_UNREAD" in done.stdout or done.stdout.startswith(b"1 learned")


def test_costly_markup_is_judged_on_its_words():
    html = f'<p>{SPAM_TEXT}<p><b title="{"x" * 100_000}">' + "<p>x" * 19_000
    (row,) = scan_rows("-", stdin=message(html=html))
    assert (row["verdict"], {"TEXT_SPAM", "OVER_LIMIT"} <= set(row["tests"])) == ("spam", True)


def test_a_costly_picture_leaves_the_text_judged_in_full():
    Image.new("L", (7000, 7000)).save(saved := io.BytesIO(), "JPEG", progressive=True)
    jpeg = saved.getvalue()
    endless = jpeg[:-2] + jpeg[jpeg.rindex(b"\xff\xda") : -2] * 3000 + jpeg[-2:]
    plain, costly = scan_rows(
        "-", stdin=mbox(ham(), message(HAM_TEXT + "\nRoom 0", attach=[("a", endless)]))
    )
    assert (costly["verdict"], costly["points"]) == ("ham", pytest.approx(plain["points"] + 3))
    assert "OVER_LIMIT" in costly["tests"]


def test_a_costly_document_leaves_the_text_judged_in_full():
    endless = pdf_of([b"0 0 m 595 842 l 0 842 l f\n" * 2_000_000])
    plain, costly = scan_rows(
        "-", stdin=mbox(ham(), message(HAM_TEXT + "\nRoom 0", attach=[("a", endless)]))
    )
    assert (costly["verdict"], costly["points"]) == ("ham", pytest.approx(plain["points"] + 1.5))
    assert "ATTACHMENT_UNREAD" in costly["tests"]


def test_a_long_honest_document_is_within_the_budget():
    (row,) = scan_rows("-", stdin=message(attach=[("a", pdf(f"{HAM_TEXT}\n" * 20_000))]))
    assert row["tests"] == ["TEXT_HAM"]


def test_large_honest_pictures_are_within_the_budget():
    photo = picture_bytes(Image.effect_noise((4000, 3000), 20).convert("RGB"), "JPEG")
    screenshot = picture_bytes(Image.linear_gradient("L").resize((3840, 2160)).convert("RGBA"))
    raw = message(
        attach=[(f"{n}", data + bytes(n)) for n in range(3) for data in (photo, screenshot)]
    )
    report = json.loads(filterd("explain", "-", "--format=json", stdin=raw).stdout)
    assert [image["skipped"] for image in report["images"]] == [None] * 6


@pytest.mark.parametrize("depth", [Depth.NO_ATTACHMENTS, Depth.PLAIN_TEXT, Depth.HEADERS])
def test_reading_less_deeply_convicts_no_plain_note_and_misses_no_gtube(classifier, depth):
    raws = [ham(), message(html=f"<p>{HAM_TEXT}"), gtube()]
    verdicts = [it.verdict for it in classifier.assess(raws, depth=depth)]
    assert [verdict.label for verdict in verdicts] == ["ham", "ham", "spam"]


def spamd(tmp_path, **config):
    port = free_port()
    arguments = ("spamd", "--allow-tell", "--listen", f"127.0.0.1:{port}")
    daemon = Daemon(tmp_path, *arguments, config={"workers": 1} | config, command=FAULTY)
    daemon.connect = lambda: socket.create_connection(("127.0.0.1", port), 30)
    return daemon


def test_learning_never_starves_scoring(tmp_path, monkeypatch):
    monkeypatch.setenv("LEARNING_SECONDS", "2")
    told = ("Set: local", "Message-class: spam")
    with spamd(tmp_path, actions={"deadline_seconds": 1}) as daemon, ThreadPoolExecutor() as users:
        lessons = [
            users.submit(exchange, daemon, spamd_request("TELL", spam(n), *told)) for n in (1, 2)
        ]
        while not all(lesson.done() for lesson in lessons):
            assert b"Spam: True" in exchange(daemon, spamd_request("CHECK", gtube()))
            time.sleep(0.05)
        assert all(b"DidSet" in lesson.result() for lesson in lessons)


def test_a_worker_that_hangs_is_replaced_in_time_for_the_rest(tmp_path):
    with spamd(tmp_path, actions={"deadline_seconds": 2}) as daemon, ThreadPoolExecutor() as users:
        hanging = users.submit(exchange, daemon, spamd_request("SYMBOLS", troublesome("hang")))
        assert hanging.result().endswith(b"UNSCANNED")
        assert b"Spam: True" in exchange(daemon, spamd_request("CHECK", gtube()))
        wait_until(lambda: "gave no answer" in daemon.log)


def test_a_flood_of_costly_mail_lets_no_spam_through_and_convicts_no_ham(tmp_path, classifier):
    raws = [troublesome("spin in markup")] * 6 + [gtube(), ham()]
    with (
        spamd(tmp_path, actions={"deadline_seconds": 4}) as daemon,
        ThreadPoolExecutor(99) as users,
    ):
        replies = list(
            users.map(lambda raw: exchange(daemon, spamd_request("REPORT", raw)), raws * 12)
        )
    usual = f"False ; {classifier.classify([ham()])[0].shown_points} ".encode()
    assert not any(b"UNSCANNED" in reply for reply in replies)
    assert all(b"Spam: True" in reply for reply in replies[6::8])
    assert all(usual in reply for reply in replies[7::8])
    assert any(b"HURRIED" in reply for reply in replies[7::8])


def test_a_flood_of_pictures_costs_only_their_ocr_and_holds_up_no_other_mail(tmp_path):
    shades = [picture_bytes(Image.new("L", (200, 200), number)) for number in range(24)]
    raws = [message("", attach=[("a", it) for it in shades[n : n + 2]]) for n in range(0, 24, 2)]
    with (
        spamd(tmp_path, actions={"deadline_seconds": 8}) as daemon,
        ThreadPoolExecutor(99) as users,
    ):
        flood = [users.submit(exchange, daemon, spamd_request("REPORT", raw)) for raw in raws]
        wait_until(lambda: any(it.done() for it in flood))
        assert b"HURRIED" not in exchange(daemon, spamd_request("REPORT", ham()))
        assert not all(it.done() for it in flood)
        replies = [it.result() for it in flood]
    read = [reply for reply in replies if b"HURRIED" not in reply]
    assert 0 < len(read) < len(replies)
    assert all(b"PICTURE_TEXT" in reply for reply in read)
    assert all(b"pictures were not read" in reply for reply in replies if reply not in read)
    assert "replacing a worker" not in daemon.log


@pytest.mark.parametrize("command", [["pipe"], ["scan", "-", "--format=jsonl"]], ids=str)
def test_a_failure_of_ocr_costs_only_the_words(tmp_path, command):
    raw = message("", attach=[("a", picture_bytes(Image.effect_noise((201, 201), 99)))])
    (config := tmp_path / "c.yaml").write_text("ocr: false")
    done = subprocess.run([*FAULTY, *command], input=raw, capture_output=True, check=True)
    assert done.stdout == filterd(*command, "--config", config, stdin=raw).stdout


def test_small_signed_mail_is_verified_ahead_of_a_flood_of_large():
    async def verify(*raws):
        with closing(Pool(None, Config(workers=1))) as pool:
            runs = [pool.run(time_read, Submission(it), route=FOR_VERIFYING) for it in raws]
            return await asyncio.gather(*runs)

    *large, small = asyncio.run(verify(*[bytes(3 << 20)] * 4, b"small"))
    assert small < min(large)


def time_read(_, submissions, depth):
    return [time.monotonic()] * len(submissions)


def test_a_burst_of_mail_that_is_within_its_budget_costs_no_worker(tmp_path):
    with spamd(tmp_path) as daemon, ThreadPoolExecutor(8) as users:
        requests = [spamd_request("SYMBOLS", troublesome("toil"))] * 8
        assert all(b"TEXT_SPAM" in it for it in users.map(partial(exchange, daemon), requests))
    assert daemon.log.count("read by") == 8
    assert "replacing a worker" not in daemon.log


def toil_at_a_discount(_, submissions, depth):
    until = time.process_time() + 0.2
    with charged_at(float(submissions[0].raw)):
        while time.process_time() < until:
            pass
    return [signal.getitimer(signal.ITIMER_PROF)[0]]


def test_a_discounted_step_uses_up_only_its_part_of_the_budget():
    left = [run_once(toil_at_a_discount, None, Config(), Submission(it)) for it in (b"1", b"0.25")]
    assert left == pytest.approx([0.8, 0.95], abs=0.05)


def doze(_):
    time.sleep(1)


def test_a_message_whose_caller_has_given_up_is_not_kept_in_memory():
    async def give_up():
        with closing(Pool(None, Config(workers=1))) as pool:
            busy = asyncio.create_task(pool.call(doze))
            await asyncio.sleep(0.01)
            before = sys.getrefcount(raw := bytes(99))
            with suppress(LateError):
                await pool.run(depth_reached, Submission(raw), 0.01)
            await asyncio.sleep(0)
            gc.collect()
            assert (sys.getrefcount(raw), busy.done()) == (before, False)
            await busy

    asyncio.run(give_up())


def depth_reached(_, submissions, depth):
    if depth > Depth.HEADERS and any(it.raw == b"bad" for it in submissions):
        raise RuntimeError
    return [depth] * len(submissions)


def test_hurried_mail_is_not_blamed_for_its_company():
    async def hurry(*raws):
        with closing(Pool(None, Config())) as pool:
            runs = (pool.run(depth_reached, Submission(it), route=HURRIED) for it in raws)
            return await asyncio.gather(*runs)

    depths = asyncio.run(hurry(b"good", b"bad", b"good"))
    assert depths == [Depth.PLAIN_TEXT, Depth.HEADERS, Depth.PLAIN_TEXT]


def test_the_watcher_judges_a_backlog_in_full_however_long_it_takes(tmp_path):
    inbox = make_folder(tmp_path / "Maildir")
    for number in range(8):
        deliver(inbox, troublesome(f"toil in markup {number}"))
    config = {"workers": 1, "actions": {"deadline_seconds": 1}}
    with Daemon(tmp_path, "watch", inbox, config=config, command=FAULTY) as daemon:
        wait_until(lambda: daemon.log.count("verdict=") == 8)
    assert daemon.log.count("read by") == 8
    assert "HURRIED" not in daemon.log


def test_a_slow_lesson_keeps_the_watcher_from_no_inbox(tmp_path, monkeypatch):
    monkeypatch.setenv("LEARNING_SECONDS", "60")
    inboxes = [make_folder(tmp_path / f"user{number}") for number in range(6)]
    junk_folders = [make_folder(inbox / ".Junk") for inbox in inboxes]
    with Daemon(tmp_path, "watch", *inboxes, command=FAULTY) as daemon:
        for folder in junk_folders:
            deliver(folder, ham(), "S")
        wait_until(lambda: daemon.log.count("learned=spam") == len(inboxes))
        deliver(inboxes[0], gtube())
        wait_until(lambda: "outcome=moved" in daemon.log, 10)
        for worker in psutil.Process(daemon.process.pid).children():
            worker.kill()


def test_a_locked_ledger_holds_up_no_other_server(tmp_path):
    inbox, port = make_folder(tmp_path / "Maildir"), free_port()
    spamd = {"enabled": True, "allow_tell": True, "listen": f"127.0.0.1:{port}"}
    config = {"spamd": spamd, "watch": {"maildirs": [str(inbox)]}}
    with (
        Daemon(tmp_path, "serve", config=config) as daemon,
        closing(sqlite3.connect(daemon.state / "watch/ledger.sqlite")) as ledger,
    ):
        daemon.connect = lambda: socket.create_connection(("127.0.0.1", port), 10)
        ledger.execute("BEGIN IMMEDIATE")
        deliver(inbox, gtube())
        time.sleep(0.3)
        told = spamd_request("TELL", ham(), "Set: local", "Message-class: ham")  # which forks
        assert b"DidSet" in exchange(daemon, told)
