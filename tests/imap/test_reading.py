import json
import mailbox
import re

from filterd.config import Account
from filterd.mailboxes.imap import connection
from filterd.schema import build
from tests.imap.support import JUNK, Mailbox
from tests.support.mail import gtube, ham, message, spam
from tests.support.processes import filterd, scan_rows

SEEN = [b"\\Seen"]


def test_one_command_with_no_config_reports_on_the_account_and_changes_nothing(box, tap, tmp_path):
    box.add("INBOX", ham(1), spam(1))
    box.add("INBOX", ham(2), flags=[b"\\Deleted"])
    box.add("Büro/請求", ham(3))
    box.add("Everything", ham(1), ham(3))
    before, report = box.contents("INBOX"), tmp_path / "report.html"
    rows = scan_rows(box.url, "--report", report, stdin=b"test\n")
    assert [(it["source"].removeprefix(box.url), it["index"], it["verdict"]) for it in rows] == [
        ("/INBOX", 1, "ham"),
        ("/INBOX", 2, "spam"),
        ("/Büro/請求", 1, "ham"),
    ]
    assert rows[1]["points"] == scan_rows("-", stdin=spam(1))[0]["points"]
    assert box.url in report.read_text() and box.contents("INBOX") == before
    assert not re.search(rb" (SELECT|STORE|COPY|MOVE|CREATE)|BODY\[", tap.commands)

    filterd("scan", f"{box.url}/büro/請求", "--ham-out", tmp_path / "out", *box.options)
    assert [it["Message-ID"] for it in mailbox.mbox(tmp_path / "out")] == ["<ham-3@example.org>"]
    assert "Büro/請求" in filterd("scan", f"{box.url}/Nope", *box.options, status=1).stderr.decode()


def test_gmail_is_read_through_all_mail(box, tap):
    tap.rewrite = lambda answer: answer.replace(b" IDLE", b" IDLE X-GM-EXT-1")
    for folder, raws in {"INBOX": [1], "Work": [1], "Everything": [1, 2], JUNK: [3]}.items():
        box.add(folder, *map(ham, raws))
    assert sorted(it["message_id"][5] for it in scan_rows(box.url, *box.options)) == list("123")


def test_learn_and_evaluate(box):
    box.add("INBOX", ham(1), flags=SEEN)
    box.add("INBOX", ham(2))
    box.add(JUNK, spam(1), spam(2))
    box.add("Trash", spam(3), flags=SEEN)
    box.add("Sent", ham(4))
    labelled = ("--ham", f"{box.url}/INBOX", "--spam", f"{box.url}/{JUNK}")
    report = json.loads(filterd("evaluate", *labelled, "--format=json", stdin=b"test").stdout)
    assert (report["ham"], report["spam"], report["auc"]["value"]) == (2, 2, 1)
    assert filterd("learn", box.url, stdin=b"test").stdout == b"4 learned, 0 corrected, 0 known\n"
    assert filterd("learn", *labelled, stdin=b"test").stdout == b"1 learned, 0 corrected, 3 known\n"


def test_forgetting_an_account_covers_its_trash_and_its_correspondents(box):
    def points():
        return scan_rows("-", stdin=message("Tuesday works", From="pal@example.net"))[0]["points"]

    box.add("Sent", message("See you then", From="me@example.org", To="pal@example.net"))
    box.add("Trash", spam())
    before = points()
    filterd("learn", box.url, stdin=b"test")
    assert points() < before - 1
    filterd("learn", "--spam", "-", stdin=spam())
    assert filterd("learn", "--forget", box.url, stdin=b"test").stdout.startswith(b"2 forgotten")
    assert points() == before


def test_a_scan_goes_on_after_a_cut_and_names_what_it_could_not_read(box, tap):
    box.add("INBOX", *map(ham, range(4)), message(attach=[("a", bytes(9000))]))
    cuts = ["cut after", "cut"]

    def fault(command):
        if b"PEEK[]" not in command:
            return None
        return cuts.pop() if cuts else b"NO Broken" if re.search(rb"[ ,]2[ ,]", command) else None

    tap.fault = fault
    options = box.daemon(limits={"message_bytes": 5000}).options
    done = filterd("scan", box.url, "--format=jsonl", *options, status=1)
    assert [json.loads(it)["index"] for it in done.stdout.splitlines()] == [1, 3, 4]
    assert b"UID 2: " in done.stderr and b"UID 5 is larger" in done.stderr


def test_a_folder_is_listed_in_windows_with_no_gap(dovecot, tmp_path, monkeypatch):
    monkeypatch.setattr(connection, "_LISTED_AT_ONCE", 4)
    (box := Mailbox(dovecot, tmp_path)).add("INBOX", *[gtube()] * 30)
    box.client.select_folder("INBOX")
    box.client.move([1, 2, 9, 10, 11, 12, 13, 30], JUNK)
    opened = connection.Connection(build(Account, box.account), lambda: "test")
    opened.open("INBOX")
    for first in (1, 5, 12, 29, 31):
        windows = list(opened.uids(first, "ALL"))
        assert sum(windows, []) == [it for it in box.client.search() if it >= first]  # noqa: RUF017
        assert max(map(len, windows), default=0) <= 4
