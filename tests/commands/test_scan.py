import csv
import io
import json
import os
import pty
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from filterd.cli.rows import FIELDS
from filterd.cli.scan import scan
from filterd.mailboxes.sources import Sources
from filterd.measures import summarize
from tests.mailboxes.test_mbox import BODIES
from tests.support.mail import SAMPLE, gtube, ham, mbox, message, picture_bytes, spam
from tests.support.processes import FILTERD, filterd, scan_rows


def test_the_sample_mailbox():
    rows = scan_rows(SAMPLE)
    assert [row["verdict"] for row in rows] == "ham ham spam ham spam ham spam spam".split()
    assert list(rows[0]) == FIELDS
    assert rows[0]["image_score"] is None
    assert rows[6]["image_score"] > 0.5
    assert filterd("scan", SAMPLE).stdout.endswith(b"8 messages: 4 ham, 4 spam\n")


def test_many_workers_a_pipe_and_one_worker_give_the_same_rows(tmp_path):
    content = mbox(*(make(n) + b"filler\n" * 600 for n in range(600) for make in (ham, spam)))
    (tmp_path / "box").write_bytes(content)
    (tmp_path / "one.yaml").write_text("workers: 1")
    (tmp_path / "three.yaml").write_text("workers: 3")
    rows = scan_rows(tmp_path / "box", "--config", tmp_path / "three.yaml")
    assert [row["index"] for row in rows] == list(range(1200))
    assert scan_rows(tmp_path / "box", "--config", tmp_path / "one.yaml") == rows
    assert scan_rows("-", stdin=content) == [row | {"source": "-"} for row in rows]


@settings(max_examples=25)
@given(st.lists(st.tuples(st.booleans(), BODIES), min_size=1))
def test_splitting_loses_and_alters_nothing(tmp_path, drafts):
    raws = [(gtube() if is_spam else ham()) + body for is_spam, body in drafts]
    box, outs = tmp_path / "box", {label: tmp_path / label for label in ("ham", "spam")}
    quoted = (
        b"\n".join(b">" + x if x.lstrip(b">").startswith(b"From ") else x for x in raw.split(b"\n"))
        for raw in raws
    )
    box.write_bytes(b"".join(b"From a@b Mon Jan  1 10:00:00 2024\n%b\n" % raw for raw in quoted))
    options = [f"--{label}-out={path}" for label, path in outs.items()]
    result = CliRunner().invoke(scan, [str(box), "--format=jsonl", "--overwrite", *options])
    labels = [json.loads(line)["verdict"] for line in result.stdout.splitlines()]
    for label, path in outs.items():
        expected = [raw for raw, given in zip(raws, labels, strict=True) if given == label]
        assert [stored.raw for stored in Sources([path])] == expected
    assert sum(path.stat().st_size for path in outs.values()) == box.stat().st_size


def test_a_tagged_copy_differs_only_by_headers(tmp_path):
    filterd("scan", SAMPLE, "--tagged-out", tmp_path / "tagged")
    for copy, original in zip(Sources([tmp_path / "tagged"]), Sources([SAMPLE]), strict=True):
        assert copy.raw.startswith(b"X-Spam-")
        assert (copy.separator, copy.raw[-len(original.raw) :]) == (
            original.separator,
            original.raw,
        )


def test_nothing_is_overwritten_unasked_and_input_never(tmp_path):
    box, other = tmp_path / "box", tmp_path / "other"
    box.write_bytes(mbox(ham()))
    other.write_bytes(b"keep")
    os.link(box, tmp_path / "alias")
    assert b"--overwrite" in filterd("scan", box, "--ham-out", other, status=1).stderr
    for source, out in ((box, box), (box, tmp_path / "alias"), (tmp_path, tmp_path / "new")):
        refused = filterd("scan", source, "--ham-out", out, "--overwrite", status=1)
        assert b"part of the input" in refused.stderr
    assert (box.read_bytes(), other.read_bytes()) == (mbox(ham()), b"keep")


def test_bad_input_is_named_and_the_rest_is_scanned(tmp_path):
    assert b"typo: no such file" in filterd("scan", tmp_path / "typo", status=1).stderr
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.eml").write_text("shopping list")
    (tmp_path / "in/b.eml").write_bytes(ham())
    done = filterd("scan", tmp_path / "in", status=1)
    assert b"a.eml: not mail" in done.stderr
    assert b"1 message: 1 ham" in done.stdout
    filterd("scan", tmp_path / "in", "--ham-out", tmp_path / "out", status=1)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in"]


@pytest.mark.parametrize("command", [["scan"], ["scan", "--format=csv"], ["explain"]])
def test_mail_cannot_drive_the_terminal(command):
    raw = b"Subject: =?utf-8?q?a=1B]0;x=07=C2=9B=E2=80=AE?=\n\n\x1b[2J"
    shown = filterd(*command, "-", stdin=raw).stdout.decode()
    assert not set(shown) & set("\x1b\x07\x9b\u202e")


def test_a_csv_cell_cannot_be_a_formula():
    output = filterd("scan", "-", "--format=csv", stdin=message(subject='=SUM(1,"2")')).stdout
    (row,) = csv.DictReader(io.StringIO(output.decode()))
    assert row["subject"] == '\'=SUM(1,"2")'


def test_a_terminal_gets_a_progress_bar():
    ours, theirs = pty.openpty()
    command, terminal = [FILTERD, "scan", SAMPLE], os.environ | {"TERM": "xterm"}
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=theirs, env=terminal)
    assert b"Scanning" in os.read(ours, 10_000)
    assert b"8 messages" in done.stdout


def test_explain_shows_text_words_and_pictures():
    pictures = [("a.png", picture_bytes(Image.new("RGB", (side, side)))) for side in (1, 200)]
    raw = message("Clаim your lottery prize", "You wоn", attach=pictures)
    report = json.loads(filterd("explain", "-", "--format=json", stdin=raw).stdout)
    assert report["text"] == "You wоn\nClаim your lottery prize"
    assert [image["size"] for image in report["images"]] == [[1, 1], [200, 200]]
    assert [image["score"] is None for image in report["images"]] == [True, False]
    assert next(word for word in report["words"] if word["word"] == "lottery")["points"] > 0
    assert b"--index" in filterd("explain", SAMPLE, status=1).stderr


def test_evaluate(tmp_path):
    (tmp_path / "ham").write_bytes(mbox(ham(1), ham(2), ham(3), gtube()))
    (tmp_path / "spam").write_bytes(mbox(spam(1), spam(2)))
    arguments = ("evaluate", "--ham", tmp_path / "ham", "--spam", tmp_path / "spam")
    report = json.loads(filterd(*arguments, "--format=json").stdout)
    assert (report["auc"]["value"], report["spam_caught"]["value"]) == (0.75, 1)
    assert report["ham_flagged"] == pytest.approx({"value": 0.25, "low": 0.046, "high": 0.7}, 0.01)
    assert [mistake["index"] for mistake in report["flagged_ham"]] == [3]
    assert len(report["sources"]) == 2
    assert b"Worst flagged ham" in filterd(*arguments, "--plot", tmp_path / "roc.png").stdout
    assert Image.open(tmp_path / "roc.png").format == "PNG"


@pytest.fixture
def scanning(tmp_path):
    """A scan with a copy to write, stopped near its start because nobody reads its rows."""
    (tmp_path / "out").mkdir()
    (tmp_path / "one.yaml").write_text("workers: 1")
    (box := tmp_path / "box").write_bytes(mbox(ham() + b"filler\n" * 1000) * 4000)
    options = (
        "--format=jsonl",
        "--ham-out",
        tmp_path / "out/ham",
        "--config",
        tmp_path / "one.yaml",
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([FILTERD, "scan", box, *options], **pipes) as process:
        process.stdout.readline()
        yield process


def replace(box):
    box.with_name("compacted").write_bytes(box.read_bytes()[len(mbox(ham())) :])
    box.with_name("compacted").replace(box)


def rewrite_as_mutt_does(box):
    status = box.stat()
    with box.open("r+b") as file:
        file.write(box.read_bytes().replace(b"filler", b"Filler"))
    os.utime(box, ns=(status.st_atime_ns, status.st_mtime_ns))


def append(box):
    with box.open("ab") as file:
        file.write(mbox(spam()))


@pytest.mark.parametrize(
    "change",
    [replace, rewrite_as_mutt_does, append, Path.unlink, lambda box: os.truncate(box, 20_000_000)],
)
def test_a_mailbox_that_changes_during_a_scan_gives_no_partial_copy(tmp_path, scanning, change):
    change(tmp_path / "box")
    assert b"box changed while it was being read" in scanning.communicate()[1]
    assert (scanning.returncode, list((tmp_path / "out").iterdir())) == (1, [])


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGINT", "SIGKILL"])
def test_a_stopped_scan_leaves_no_hidden_copy_and_no_worker(tmp_path, scanning, name):
    scanning.send_signal(getattr(signal, name))
    assert b"Traceback" not in scanning.communicate(timeout=20)[1]  # workers hold these pipes too
    assert scanning.returncode
    assert list((tmp_path / "out").iterdir()) == []


@pytest.mark.parametrize("redirection", [">/dev/full", ">&-", "<&-", "| true"])
@pytest.mark.parametrize("command", ["scan", "explain"])
def test_trouble_with_a_standard_stream_is_at_most_one_line(monkeypatch, command, redirection):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    line = f"{FILTERD} {command} - {redirection}"
    done = subprocess.run(line, shell=True, input=ham(), capture_output=True)
    is_reported = redirection != "| true"
    assert (done.returncode, done.stderr.count(b"\n")) == (is_reported, is_reported)


def test_copies_keep_mail_that_is_marked_as_deleted(tmp_path):
    mail = mbox(b"X-Mozilla-Status: 0009\n" + ham(), ham())
    assert [row["index"] for row in scan_rows("-", stdin=mail)] == [1]
    rows = scan_rows("-", "--ham-out", tmp_path / "ham", stdin=mail)
    assert [row["index"] for row in rows] == [0, 1]
    assert b"X-Mozilla-Status: 0009" in (tmp_path / "ham").read_bytes()


def test_a_flood_of_unknown_headers_is_still_mail():
    (row,) = scan_rows("-", stdin=b"X-Filler: nothing\n" * 5000 + spam())
    assert row["verdict"] == "spam"


def test_a_small_sample_without_mistakes_proves_little():
    summary = summarize(np.zeros(5), np.ones(5), 0.5)
    assert summary["auc"].value == 1 and summary["auc"].low < 0.6
    assert summary["caught_at_1%"].low < 0.6
