import re
import shutil
import time
from datetime import datetime

import pytest

from tests.imap.support import JUNK, Mailbox, delivered
from tests.support.lab import Dovecot
from tests.support.mail import gtube, ham, message, spam
from tests.support.processes import filterd, wait_until
from tests.support.state import status

SEEN = [b"\\Seen"]


def test_a_first_start_fetches_only_unread_mail_and_a_dry_run_changes_nothing(box, tap):
    large = [message(attach=[("a", bytes(300_000))], Message_ID=f"<{it}@a>") for it in range(3)]
    for folder, raw in zip(("INBOX", JUNK, "Archive"), large, strict=True):
        box.add(folder, raw, flags=SEEN)
    box.add("INBOX", spam(1), flags=SEEN)
    box.add("INBOX", ham(), spam(2), flags=[b"\\Flagged", b"work"])
    before = box.contents("INBOX")
    assert box.once("--dry-run") == ["kept", "would-move"]
    assert box.contents("INBOX") == before and not (box.folder / "state").exists()
    assert b"SELECT" not in tap.commands

    assert box.once() == ["kept", "moved"] and tap.bytes_down < 100_000
    assert box.contents("INBOX") == before[:3]
    assert box.contents(JUNK)[1][1:] == before[3][1:]
    assert box.once() == []
    assert box.once("--existing") == ["kept", "moved"]
    assert "2 found" in filterd("history", "--outcome=moved", *box.options).stdout.decode()


def test_idle_tells_of_new_mail_and_of_filing(box):
    with box.daemon(poll_seconds=600) as daemon:
        for number in range(5):
            box.add("INBOX", spam(number))
            wait_until(lambda count=number + 1: len(box.shown(JUNK)) == count)
        box.file(spam(0), JUNK, "INBOX")
        wait_until(lambda: "learned=ham" in daemon.log)
        started = time.monotonic()
        assert daemon.stop() == 0 and time.monotonic() - started < 20
    assert box.shown("INBOX") == [spam(0)]


@pytest.mark.parametrize("how", ["move", "flag", "upload"])
def test_filing_teaches_and_a_rescue_is_final(box, how):
    good, bad, other, binned = map(delivered, (ham(), gtube(), spam(1), spam(2)))
    box.add("INBOX", good, bad, other, binned)
    assert box.once() == ["kept", "moved", "moved", "moved"]
    box.file(good, "INBOX", JUNK, how)
    box.file(bad, JUNK, "INBOX", how)
    box.file(other, JUNK, 'Проекты/仕事 & "co"', how)
    box.file(binned, JUNK, "Trash", how)
    box.add(JUNK, delivered(spam(3)))  # as the provider's own filter does
    assert box.once() == ["ham", "ham", "spam"]
    assert (learned := status(*box.options)[box.user])["ham"] == 2 and learned["spam"] == 1
    (rescued,) = box.shown("INBOX")
    box.file(rescued, "INBOX", "Archive")
    box.file(rescued, "Archive", "INBOX")
    assert box.once() == [] and box.shown("INBOX") == [rescued]


def test_neither_a_label_nor_a_second_delivery_is_a_rescue(box):
    box.once()
    box.add("INBOX", raw := delivered(spam()))
    for label in ("Work", "Everything"):
        box.file(raw, "INBOX", label, "copy")
    assert box.once() == ["moved"]
    box.add("INBOX", delivered(spam()))
    assert box.once() == ["moved"]
    box.client.rename_folder("Work", "Play")
    assert box.once() == []


def test_a_copy_out_of_junk_waits_for_the_original_to_go(box):
    box.add("INBOX", gtube())
    box.once()
    box.file(gtube(), JUNK, "INBOX", "copy")
    assert box.once() == []
    box.client.delete_messages(box.client.search())
    assert box.once() == ["ham"]


def test_whom_the_user_writes_to_becomes_a_correspondent(box):
    box.add("Sent", message(To="old@example.org"))
    box.once()
    box.add("Sent", message(To="new@example.org", From=box.user))
    box.once()
    assert status(*box.options)[box.user]["correspondents"] == 1


def test_a_new_uidvalidity_has_nothing_judged_or_learned_again(box, dovecot):
    kept, rescued, junked, late = map(delivered, (ham(), gtube(), spam(1), gtube()))
    box.add("INBOX", kept, rescued, junked)
    box.add("INBOX", spam(9), flags=SEEN)
    box.once()
    box.file(rescued, JUNK, "INBOX")
    box.once()
    box.add("INBOX", late)
    validity = box.client.select_folder("INBOX")[b"UIDVALIDITY"]
    for folder in ("INBOX", JUNK):
        dovecot.doveadm("mailbox", "update", "-u", box.user, "--uid-validity", validity + 9, folder)
    assert box.once() == ["moved"]
    box.log_in()
    box.file(junked, JUNK, "INBOX")
    assert box.once() == ["ham"]
    assert box.shown("INBOX") == sorted([kept, rescued, junked, spam(9)])


def test_junk_is_made_under_the_servers_prefix_in_any_script(open_folder, tmp_path):
    prefixed = "namespace inbox {\ninbox = yes\nprefix = INBOX.\nseparator = .\n}"
    with Dovecot(open_folder, prefixed) as dovecot:
        for name, made in ((None, "INBOX.Junk"), ("Фильтр/迷惑", "INBOX.Фильтр.迷惑")):
            box = Mailbox(dovecot, tmp_path, junk_folder=name)
            box.add("INBOX", gtube())
            assert box.once() == ["moved"] and box.shown(made) == [gtube()]
            assert made in [it[2] for it in box.client.list_sub_folders()]
            box.file(gtube(), made, "INBOX")
            assert box.once() == ["ham"]


def test_a_refused_move_and_a_message_that_cannot_be_fetched_cost_no_other(box, tap):
    box.add("INBOX", ham(), spam(1), spam(2))
    tap.fault = lambda it: (
        (b"UID MOVE" in it and b"NO [OVERQUOTA] Full")
        or (re.search(rb"FETCH (\d+,)*2[, ].*PEEK\[\]", it) and b"NO Broken")
        or None
    )
    assert box.once(status=1) == ["deferred", "kept"]
    assert "OVERQUOTA" in box.log and "Broken" in box.log and len(box.shown("INBOX")) == 3
    tap.fault = lambda _: None
    assert box.once() == [] and box.shown(JUNK) == [spam(2)]


def test_a_message_that_the_server_withholds_is_reported(box, tap):
    box.add("INBOX", spam())
    tap.fault = lambda it: b"OK Done" if b"PEEK[]" in it else None
    assert box.once(status=1) == [] and "lists UID 1 but withholds it" in box.log


def test_it_waits_as_long_as_a_throttling_server_asks(box, tap):
    box.add("INBOX", spam())
    times, answer = [], b"BAD Request is throttled. Suggested Backoff Time: 1500 milliseconds"

    def fault(command):
        if b"FETCH" in command:
            times.append(time.monotonic())
        return answer if b"FETCH" in command and len(times) == 1 else None

    tap.fault = fault
    assert box.once() == ["moved"] and times[1] - times[0] >= 1.5


def test_one_failing_account_stops_no_other_and_a_reload_tries_it_again(box, dovecot, tmp_path):
    (folder := tmp_path / "other").mkdir()
    other = Mailbox(dovecot, folder)
    (folder / "password").unlink()
    for each in (box, other):
        each.add("INBOX", spam())
    with box.daemon(imap={"accounts": [other.account, box.account]}) as daemon:
        wait_until(lambda: box.shown(JUNK))
        assert f"{folder}/password: No such file" in daemon.log
        shutil.copy(tmp_path / "password", folder)
        daemon.reload()
        wait_until(lambda: other.shown(JUNK))


def test_renaming_teaches_nothing_but_filing_old_mail_does(box):
    box.add("Work", ham(1), flags=SEEN)
    box.add("INBOX", spam())
    box.once()
    box.client.rename_folder(JUNK, "Old stuff")
    box.client.rename_folder("Work", "Spam")
    assert box.once() == []
    box.client.rename_folder("Spam", "Work")
    assert box.once() == []
    box.add("Trash")
    box.client.append("Trash", ham(3), msg_time=datetime(2020, 1, 1))
    box.file(ham(3), "Trash", JUNK)
    assert box.once() == ["spam"]


def test_a_server_without_plain_takes_an_odd_login(box, tap):
    tap.rewrite = lambda answer: answer.replace(b"AUTH=PLAIN", b"AUTH=OTHER")
    tap.fault = lambda command: b"NO Unknown" if b"LOGIN" in command else None
    box.account["user"] = 'DOM\\a "b"'
    box.once(status=1)
    assert rb'LOGIN "DOM\\a \"b\"" "test"' in tap.commands
