import os
import select
import signal
import subprocess
from pathlib import Path

import pytest
import yaml

from filterd.mail.splice import with_verdict_headers
from filterd.verdict import verdict_headers
from tests.support.mail import gtube, ham, mbox, message, qr_code
from tests.support.processes import FILTERD, filterd, wait_until

AWKWARD = mbox(ham()) + b"From here\r\n\0\xff\rno last line end"
UNSCANNED = verdict_headers(0, ["UNSCANNED"])


@pytest.fixture
def config(tmp_path):
    def write(**settings):
        (tmp_path / "config.yaml").write_text(yaml.safe_dump(settings))
        return "--config", tmp_path / "config.yaml"

    return write


def test_only_the_verdict_headers_change(classifier):
    raw = AWKWARD.replace(b"\nTo:", b"\nX-Spam-Flag: YES\nTo:")
    done = filterd("pipe", stdin=raw)
    assert done.stdout == with_verdict_headers(AWKWARD, classifier.classify([raw])[0].headers())
    assert done.stderr == b""


@pytest.mark.parametrize(
    "arguments",
    [["--bogus"], ["--config"], ["--config", "/nonexistent"], ["--quarantine-for", "/nonexistent"]],
    ids=" ".join,
)
def test_a_bad_command_line_gives_the_mail_back_with_75(arguments):
    done = filterd("pipe", *arguments, stdin=AWKWARD, status=75)
    assert (done.stdout, done.stderr.count(b"\n")) == (AWKWARD, 1)


def test_a_bad_config_gives_the_mail_back_with_75(config):
    done = filterd("pipe", *config(treshold=1), stdin=AWKWARD, status=75)
    assert (done.stdout, b"treshold" in done.stderr) == (AWKWARD, True)


def test_a_damaged_model_passes_or_defers_as_configured(config, tmp_path):
    (tmp_path / "bundle.json").write_text("{")
    done = filterd("pipe", "--model", tmp_path, stdin=AWKWARD)
    assert done.stdout == with_verdict_headers(AWKWARD, UNSCANNED)
    assert b"scoring failed" in done.stderr
    defer = config(model=str(tmp_path), actions={"on_failure": "defer"})
    assert filterd("pipe", *defer, stdin=AWKWARD, status=75).stdout == AWKWARD


def test_a_late_score_passes_the_mail_unscanned(config):
    slow = b"Content-Type: text/html\n\n" + b"<p>a b" * 20_000
    done = filterd("pipe", *config(actions={"deadline_seconds": 0.001}), stdin=slow)
    assert done.stdout == with_verdict_headers(slow, UNSCANNED)


def test_a_full_disk_gives_75():
    with Path("/dev/full").open("wb") as full:
        assert subprocess.run([FILTERD, "pipe"], input=ham(), stdout=full).returncode == 75


def test_a_pause_in_non_blocking_input_is_not_its_end():
    reading, writing = os.pipe()
    os.set_blocking(reading, False)
    os.write(writing, ham()[:99])
    with subprocess.Popen([FILTERD, "pipe"], stdin=reading, stdout=subprocess.PIPE) as process:
        with os.fdopen(writing, "wb") as rest:
            wait_until(lambda: not select.select([reading], [], [], 0)[0])
            rest.write(ham()[99:])
        assert process.stdout.read().endswith(ham())
    os.close(reading)


def test_being_told_to_stop_gives_75():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([FILTERD, "pipe"], **pipes) as process:
        process.stdin.write(ham() + bytes(1 << 20))  # more than a pipe holds, so it is reading
        process.send_signal(signal.SIGTERM)
        assert (process.communicate()[0], process.returncode) == (b"", 75)


def test_nothing_is_held_unless_the_caller_asks(config, tmp_path):
    actions = {"subject_prefix": "[SPAM]", "quarantine_points": 5, "reject_points": 6}
    done = filterd("pipe", *config(actions=actions), "--state-dir", tmp_path, stdin=gtube())
    assert done.stdout.endswith(gtube().replace(b"Subject: ", b"Subject: [SPAM] "))
    assert not (tmp_path / "quarantine").exists()


def test_held_mail_is_released_to_the_maildir(config, tmp_path):
    maildir = tmp_path / "Maildir"
    for name in ("cur", "new", "tmp"):
        (maildir / name).mkdir(parents=True)
    options = (*config(actions={"reject_points": 100}), "--state-dir", tmp_path / "state")
    filterd("pipe", *options, "--quarantine-for", maildir, stdin=mbox(gtube()), status=99)
    assert not list(tmp_path.glob("state/*-wal")), "a log that is left grows with each message"
    filterd("quarantine", "release", "--all", *options)
    (released,) = maildir.glob("*/*")
    assert released.read_bytes().endswith(mbox(gtube()).partition(b"\n")[2])
    assert not released.read_bytes().startswith(b"From ")


def test_a_library_that_does_not_load_is_named(tmp_path, monkeypatch):
    (tmp_path / "zxingcpp.py").write_text("raise ImportError('libzxing is missing')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    done = filterd("pipe", stdin=message(attach=[("a.png", qr_code("hello"))]))
    assert b"libzxing is missing" in done.stderr and b"ATTACHMENT_UNREAD" in done.stdout


def test_mail_that_cannot_be_held_comes_back_with_75(config, tmp_path):
    (tmp_path / "new").mkdir()
    (tmp_path / "quarantine").touch()
    options = (*config(actions={"quarantine_points": 100}), "--state-dir", tmp_path)
    done = filterd("pipe", *options, "--quarantine-for", tmp_path, stdin=gtube(), status=75)
    assert done.stdout == gtube()
